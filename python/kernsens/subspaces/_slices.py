"""Samples the inputs that have given active values: a slice of the box."""

import math

import numpy as np
from numpy.typing import NDArray

from kernsens._types import Floats

_TOLERANCE = 1e-9


def slice_points(
    directions: Floats,
    bounded: NDArray[np.bool_],
    active: Floats,
    n_points: int,
    rng: np.random.Generator,
) -> Floats:
    """(len(active) · n_points, d) scaled inputs z with z @ directions = active.

    They follow the inputs' law given that constraint. Each comes from a Gibbs chain of its own,
    whose moves change dim + 1 inputs along the one line that keeps the active values.
    """
    d, dim = directions.shape
    z = np.repeat(_centres(directions, bounded, active), n_points, axis=0).T.copy()
    if dim == d:
        return z.T
    # Inputs that weigh most can only move far together, so they are picked together more often.
    leverage = np.square(directions).sum(axis=1) / dim + 1 / d
    steps = math.ceil(40 * d * math.log(d + 2))
    chosen = np.argsort(rng.exponential(size=(steps, d)) / leverage, axis=1)[:, : dim + 1]
    lines = np.linalg.svd(directions[chosen])[0][:, :, -1:]
    for inputs, line in zip(chosen, np.where(np.abs(lines) < 1e-14, 1e-300, lines), strict=True):
        part, limit = z[inputs], np.ones((dim + 1, 1))
        if not bounded[inputs].all():  # a normal law is a mixture of uniform ones (slice sampling)
            drawn = np.sqrt(part**2 + 2 * rng.exponential(size=part.shape))
            limit = np.where(bounded[inputs, None], 1.0, drawn)
        along = part * np.sign(line)
        low = ((-limit - along) / np.abs(line)).max(axis=0)
        high = ((limit - along) / np.abs(line)).min(axis=0)
        part += line * (low + (high - low) * rng.random(len(low)))
        z[inputs] = np.clip(part, -limit, limit)
    return z.T


def _centres(directions: Floats, bounded: NDArray[np.bool_], active: Floats) -> Floats:
    """The analytic centre of each slice, by damped Newton steps on the dual problem."""
    duals, centres = np.zeros_like(active), np.empty((len(active), len(directions)))
    todo = np.arange(len(active))
    for _ in range(5000):
        t = duals[todo] @ directions.T
        z = np.where(bounded, t / (1 + np.sqrt(1 + t * t)), t)
        residual = active[todo] - z @ directions
        # No point of the box goes further along t than the sum of |t|.
        reach = np.abs(t) @ np.where(bounded, 1.0, 1e6)
        beyond = np.vecdot(duals[todo], active[todo]) > reach * (1 + _TOLERANCE)
        if beyond.any():
            todo = todo[beyond]
            break
        centres[todo] = z
        going = np.abs(residual).max(axis=1) > _TOLERANCE * (1 + np.abs(active[todo]).max(axis=1))
        if not going.any():
            return centres
        todo, z, residual = todo[going], z[going], residual[going]
        slopes = np.where(bounded, (1 - z * z) ** 2 / (2 + 2 * z * z), 1.0)
        hessians = (directions.T * slopes[:, None]) @ directions
        step = (np.linalg.pinv(hessians, 1e-16, hermitian=True) @ residual[..., None])[..., 0]
        duals[todo] += step / (1 + np.sqrt(np.abs(np.vecdot(step, residual))))[:, None]
    raise ValueError(
        f"no point within the bounds has the active value {active[todo[0]].round(6).tolist()} "
        f"(row {todo[0]})"
    )
