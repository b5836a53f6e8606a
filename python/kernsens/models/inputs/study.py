"""Checks the arguments that describe the runs, and leaves out those that failed."""

from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats, Indices, Mask
from kernsens._base.validate import array_gaps, floats, refuse_gaps, same_runs
from kernsens.models.inputs.domain import Bounds, domain_of, numeric_table
from kernsens.models.inputs.scaled import ScaledRuns
from kernsens.runs.failures import DROP_ADVICE, FailureRule, any_of
from kernsens.runs.frames import columns_by_name, in_column_order, require_same_order
from kernsens.runs.laws import Marginals
from kernsens.runs.rounding import without_rounding_noise
from kernsens.runs.table import Table, as_table


class Study(NamedTuple):
    """The checked arguments of a call."""

    runs: ScaledRuns
    outputs: Table | None  # for their names and shape
    left_out: Indices


def open_study(
    X: Data,
    y: Data,
    gradients: Data,
    bounds: Bounds,
    marginals: Marginals,
    weights: ArrayLike | None,
    metric: ArrayLike | None,
    rule: FailureRule,
    scheduler: Scheduler,
) -> Study:
    """Unless runs are left out, gradients are checked for NaN only when first summed."""
    if gradients is None and (X is None or y is None):
        raise ValueError("give gradients, or X and y to estimate them from")
    if X is None and y is not None:
        raise ValueError("y needs X: give both, or the gradients alone")
    require_same_order({"X": X, "y": y, "gradients": gradients, "weights": weights})
    table = None if X is None else numeric_table(X)
    slopes = None if gradients is None else _as_gradients(gradients, table)
    shape = () if slopes is None else slopes.shape
    n, d = (table.n, table.d) if table else shape[::2]
    names = list(table.names) if table else [f"x{j + 1}" for j in range(d)]
    outputs = None if y is None else _as_outputs(y, n)
    q = outputs.d if outputs and not shape else shape[1]
    if outputs and outputs.d != q:
        raise ValueError(f"y has {outputs.d} columns, but the gradients are of {q} outputs")
    root = None if metric is None else _metric_root(metric, q, outputs)
    shares = None if weights is None else _as_weights(weights, n, rule)

    lost = np.zeros(n, bool) if shares is None else shares == 0
    lost |= _failed_runs(table, outputs, slopes, names, lost, rule)
    if lost.all():
        raise ValueError(f"all {n} runs failed or have no weight")
    if lost.any():
        rows = np.flatnonzero(~lost)
        n, table, outputs = len(rows), table and table.take(rows), outputs and outputs.take(rows)
        slopes, shares = (a if a is None else a[rows] for a in (slopes, shares))
    values = None if outputs is None else without_rounding_noise(outputs).by_row()
    if values is not None and n > 1 and (values == values[0]).all():
        raise ValueError(
            f"the output is constant (y runs from {values.min():g} to {values.max():g})"
        )
    domain = domain_of(table, names, bounds, marginals, scheduler)
    runs = ScaledRuns(n, domain, table, values, slopes, shares, root)
    return Study(runs, outputs, np.flatnonzero(lost))


def _failed_runs(
    table: Table | None,
    outputs: Table | None,
    gradients: NDArray[Any] | None,
    names: list[str],
    ignored: Mask,
    rule: FailureRule,
) -> Mask:
    n = len(ignored)
    failed = any_of(rule.failed_outputs(outputs, ignored).values() if outputs else [], n)
    excused = failed | ignored
    if rule.drop_missing or excused.any():  # later on, an error could not name the user's own rows
        gaps = chain(
            table.gaps() if table else [],
            [] if gradients is None else array_gaps("gradients", gradients, names),
        )
        failed |= any_of((gap.rows for gap in rule.allowed(gaps, excused)), n)
    return failed


def require_gradient_signal(runs: ScaledRuns, total: float) -> None:
    """Given a sum of squares over all the scaled gradients."""
    if not np.isfinite(total):
        if runs.gradients is not None:
            refuse_gaps(array_gaps("gradients", runs.gradients, runs.domain.names), DROP_ADVICE)
        raise ValueError("the gradients are so large that their squares overflow; rescale y")
    if total == 0:
        raise ValueError("the gradients are all zero, so no direction is more active than another")


def _as_gradients(gradients: Data, table: Table | None) -> NDArray[Any]:
    if table and table.named:
        gradients = columns_by_name(gradients, table.names)
    plain = type(gradients) in (np.ndarray, np.memmap) and gradients.dtype.kind in "fiu"
    array = (
        np.asarray(gradients) if plain else floats("gradients", gradients, (1, 2, 3), check=False)
    )
    if array.ndim == 1 and table and table.d == 1:
        array = array[:, None]
    if array.ndim not in (2, 3) or not array.size or (table and array.shape[-1] != table.d):
        d = table.d if table else "d"
        raise ValueError(f"gradients must be (n, {d}) or (n, q, {d}); got {array.shape}")
    if table:
        same_runs(table.n, "gradients", len(array))
    return array if array.ndim == 3 else array[:, None]


def _as_outputs(y: Data, n: int) -> Table:
    outputs = as_table(y, "y", check=False)
    same_runs(n, "y", outputs.n)
    if any(outputs.categorical):
        raise ValueError("a subspace needs a numeric output, but y is categorical")
    return outputs


def _as_weights(weights: ArrayLike, n: int, rule: FailureRule) -> Floats:
    """A run that may be left out for lack of a weight gets 0."""
    shares = floats("weights", weights, (1, 2), check=False).reshape(-1)
    same_runs(n, "weights", len(shares))
    for gap in rule.allowed(array_gaps("weights", shares), np.zeros(n, bool)):
        shares = np.where(gap.rows, 0.0, shares)
    if shares.min() < 0 or not shares.any():
        raise ValueError("weights must be non-negative, and not all zero")
    return np.asarray(shares / shares.max())


def _metric_root(metric: Any, q: int, outputs: Table | None) -> Floats:
    if outputs is not None:
        by_name = partial(
            in_column_order, names=outputs.names, named=outputs.named, argument="metric"
        )
        if hasattr(metric, "iterrows"):  # a pandas frame, which becomes a Series of rows
            metric = metric.apply(by_name, axis=1, result_type="reduce")
        metric = by_name(metric)
    matrix = floats("metric", metric, (1, 2))
    matrix = np.diag(matrix) if matrix.ndim == 1 else matrix
    if matrix.shape != (q, q):
        raise ValueError(f"metric must be ({q}, {q}), one row per output; got {matrix.shape}")
    values, vectors = np.linalg.eigh(matrix)
    rounding = 1e-10 * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > rounding or values[0] < -rounding or values[-1] <= 0:
        raise ValueError("metric must be symmetric and positive semi-definite, and not zero")
    return np.asarray(np.sqrt(np.maximum(values, 0))[:, None] * vectors.T)
