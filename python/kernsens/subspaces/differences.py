"""Gradients of a callable."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.schedule import spans
from kernsens._base.types import Data, Floats
from kernsens._base.validate import floats, listing, positive
from kernsens.models.inputs.domain import Bounds, as_bounds, require_inside
from kernsens.runs.table import as_table

_BATCH_VALUES = 2**22


def finite_difference(
    function: Callable[[Floats], ArrayLike], X: Data, bounds: Bounds = None, *, step: float = 6e-6
) -> Floats:
    """Second-order gradients of a function that can be evaluated anywhere within its bounds.

    Parameters
    ----------
    function : callable
        From (m, d) points to (m,) or (m, q) values. It gets large batches, 2d points per run.
    X : array_like or data frame of shape (n, d)
        Where the gradients are wanted.
    bounds : (lower, upper), optional
        No point lies outside them: near them the differences are one-sided and cost one more.
    step : float
        Relative to the width of the bounds, or else to the spread of X. The default, the cube
        root of the machine's precision, suits a function that is exact to rounding.

    Returns
    -------
    ndarray of shape (n, d) or (n, q, d)

    Examples
    --------
    >>> finite_difference(lambda x: x[:, 0] * x[:, 1], [[2.0, 3.0]]).round(6)
    array([[3., 2.]])
    """
    table = as_table(X)
    if any(table.categorical):
        names = listing(np.array(table.names)[table.categorical])
        raise ValueError(f"differences need continuous inputs, but these are categorical: {names}")
    x, d = table.by_row(), table.d
    seen = np.array([x.min(axis=0), x.max(axis=0)])
    if limits := as_bounds(bounds, table.names, table.named):
        require_inside(table.names, seen, *limits, slack=0.0)
        lower, upper = limits
        width = upper - lower
    else:
        lower, upper, size = np.full(d, -np.inf), np.full(d, np.inf), np.abs(seen).max(axis=0)
        spread = seen[1] - seen[0]  # of a column that hardly varies, its size must do
        width = np.where(spread > 1e-9 * size, spread, np.where(size, size, 1))
    h = np.maximum(positive("step", step, 0.25) * width, 4 * np.spacing(np.abs(seen).max(axis=0)))
    batches = spans(table.n, max(_BATCH_VALUES // (2 * d * d), 1))
    return np.concatenate([_batch(function, x[rows], h, lower, upper) for rows in batches])


def _batch(
    function: Callable[[Floats], ArrayLike], x: Floats, h: Floats, lower: Floats, upper: Floats
) -> Floats:
    n, d = x.shape
    too_low, too_high = x - h < lower, x + h > upper
    moved = x + h * np.array([np.where(too_high, -2, 1), np.where(too_low, 2, -1)])
    moved = np.clip(moved, lower, upper)
    points = np.broadcast_to(x[:, None], (2, n, d, d)).copy()
    points[:, :, range(d), range(d)] = moved
    edge = (too_low | too_high).any(axis=1)
    batch = np.concatenate([points.reshape(-1, d), x[edge]])
    values = floats("the function's result", function(batch), (1, 2))
    if len(values) != len(batch):
        raise ValueError(f"the function gave {len(values)} values for {len(batch)} points")
    first, second = values[: 2 * n * d].reshape(2, n, d, -1)
    a, b = (moved - x)[..., None]  # the steps as they were rounded
    gradients = (first - second) / (a - b)
    centre = values[2 * n * d :].reshape(-1, 1, gradients.shape[2])
    a, b = a[edge], b[edge]  # the slope at x of the parabola through the three points
    gradients[edge] = ((first[edge] - centre) * b / a - (second[edge] - centre) * a / b) / (b - a)
    return np.asarray(gradients[..., 0] if values.ndim == 1 else gradients.swapaxes(1, 2))
