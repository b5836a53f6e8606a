"""Checks the arguments that describe the runs, and leaves out those that failed."""

from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernsens._base.lazy import Lazy
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats, Indices, Mask
from kernsens._base.validate import array_gaps, choice, floats, refuse_gaps, same_runs
from kernsens.models.inputs.domain import Bounds, Domain, domain_of
from kernsens.models.inputs.marginals import Marginal
from kernsens.models.inputs.population import Population
from kernsens.models.inputs.scaled import ScaledRuns, sampled_rows, spreads
from kernsens.runs.curves import as_columns, output_table
from kernsens.runs.failures import DROP_ADVICE, FailureRule, any_of
from kernsens.runs.frames import columns_by_name, in_column_order, require_same_order
from kernsens.runs.laws import Marginals, law_of_each
from kernsens.runs.rounding import without_rounding_noise
from kernsens.runs.table import Table, as_table, require_repeated_labels

_POPULATION_VALUES, _POPULATION_RUNS = 2**19, 2**10  # that are kept for the inputs' law; at least


class Study(NamedTuple):
    """The checked arguments of a call."""

    runs: ScaledRuns
    outputs: Table | None  # for their names and shape
    left_out: Indices
    laws: list[Any]  # of the inputs, as `Population` takes them
    variables: int | None  # if y has an axis of them

    def fields(self) -> dict[str, Any]:
        """Those of a model that describe its runs."""
        outputs, runs = self.outputs, self.runs
        population = Lazy(partial(Population.of_domain, runs.domain))
        if runs.table and outputs:
            rows = sampled_rows(runs.n, max(_POPULATION_VALUES // runs.domain.d, _POPULATION_RUNS))
            population = Lazy(partial(Population.of, runs.table.take(rows), self.laws))
        return {
            "_population": population,
            "_table": None,
            "names": list(self.runs.domain.names),
            "output_names": outputs and list(outputs.names),
            "n": self.runs.n,
            "left_out": self.left_out,
            "_flat": bool(outputs and outputs.flat),
            "_variables": self.variables,
        }


def open_study(
    X: Data,
    y: Data,
    gradients: Data,
    gradient_units: str,
    bounds: Bounds,
    marginals: Marginals,
    weights: ArrayLike | None,
    metric: ArrayLike | None,
    rule: FailureRule,
    scheduler: Scheduler,
    seen: Floats | None = None,
) -> Study:
    """Unless runs are left out, gradients are checked for NaN only when first summed.

    `seen` are the inputs' ranges, if these runs are a sample of more.
    """
    scaled = choice("gradient_units", gradient_units, ("inputs", "scaled")) == "scaled"
    if gradients is None and (X is None or y is None):
        raise ValueError("give gradients, or X and y to estimate them from")
    if X is None and y is not None:
        raise ValueError("y needs X: give both, or the gradients alone")
    require_same_order({"X": X, "y": y, "gradients": gradients, "weights": weights})
    table = None if X is None else as_table(X, check=False)
    if table:
        require_repeated_labels(table)
    slopes = None if gradients is None else as_gradients(gradients, table)
    shape = () if slopes is None else slopes.shape
    n, d = (table.n, table.d) if table else shape[::2]
    names = list(table.names) if table else [f"x{j + 1}" for j in range(d)]
    outputs, variables = (None, None) if y is None else _as_outputs(y, n)
    q = outputs.d if outputs and not shape else shape[1]
    if outputs and outputs.d != q:
        raise ValueError(f"y has {outputs.d} columns, but the gradients are of {q} outputs")
    root = None if metric is None else _metric_root(metric, q, outputs)
    shares = None if weights is None else as_weights(weights, n, rule)

    lost = np.zeros(n, bool) if shares is None else shares == 0
    lost |= failed_runs(table, outputs, slopes, names, lost, rule)
    if lost.all():
        raise ValueError(f"all {n} runs failed or have no weight")
    shares = None if shares is None else shares / shares.max()
    if lost.any():
        rows = np.flatnonzero(~lost)
        n, table, outputs = len(rows), table and table.take(rows), outputs and outputs.take(rows)
        slopes, shares = (a if a is None else a[rows] for a in (slopes, shares))
    values = None if outputs is None else without_rounding_noise(outputs).by_row()
    if values is not None and n > 1 and (values == values[0]).all():
        raise ValueError(
            f"the output is constant (y runs from {values.min():g} to {values.max():g})"
        )
    domain = domain_of(table, names, bounds, marginals, scheduler, seen)
    runs = ScaledRuns(n, domain, table, values, slopes, shares, root)
    if scaled and slopes is not None:
        runs = runs.with_scaled_gradients(slopes)
    if root is None and q > 1:
        runs = replace(runs, metric_root=_equal_outputs(runs))
    laws = _laws(domain, marginals, bounds is not None)
    return Study(runs, outputs, np.flatnonzero(lost), laws, variables)


def _laws(domain: Domain, marginals: Marginals, has_bounds: bool) -> list[Any]:
    """Bounds settle a uniform or a log-uniform law. With neither, it is left to the runs."""
    laws = law_of_each(marginals, domain.names, domain.named, None)
    for j, law in enumerate(laws if has_bounds else ()):
        if not domain.levels[j] and (law is None or law in ("uniform", "log-uniform")):
            laws[j] = Marginal.of_domain(domain, j)
    return laws


def _equal_outputs(runs: ScaledRuns) -> Floats:
    """The root of the metric that divides each output by its spread, or else by its gradient's."""
    with np.errstate(invalid="ignore", over="ignore"):  # NaN is refused when first summed
        if runs.y is not None and runs.n > 1:
            sizes = spreads(runs.y)
        else:
            squares = sum(np.square(s.scaled_gradients()).sum(axis=(0, 2)) for s in runs.strips())
            sizes = np.sqrt(squares / runs.n)
        return np.divide(1, sizes, out=np.zeros(runs.q), where=sizes != 0)


def failed_runs(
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


def as_gradients(gradients: Data, table: Table | None) -> NDArray[Any]:
    """(n, q, d). Categorical inputs need no column, and get zeros whatever theirs."""
    numeric = np.flatnonzero(np.logical_not(table.categorical)) if table else np.empty(0, np.intp)
    if table and table.named:
        gradients = columns_by_name(gradients, table.names)
        gradients = columns_by_name(gradients, [table.names[j] for j in numeric])
    plain = type(gradients) in (np.ndarray, np.memmap) and gradients.dtype.kind in "fiu"
    axes = 1, 2, 3, 4
    array = np.asarray(gradients) if plain else floats("gradients", gradients, axes, check=False)
    array = as_columns(array) if array.ndim == 4 else array
    if array.ndim == 1 and len(numeric) == 1:
        array = array[:, None]
    if table and len(numeric) < table.d and array.shape[-1] in (len(numeric), table.d):
        given = array[..., numeric] if array.shape[-1] == table.d else array
        array = np.zeros((*array.shape[:-1], table.d))
        array[..., numeric] = given
    if array.ndim not in (2, 3) or not array.size or (table and array.shape[-1] != table.d):
        d = table.d if table else "d"
        raise ValueError(f"gradients must be (n, {d}) or (n, q, {d}); got {array.shape}")
    if table:
        same_runs(table.n, "gradients", len(array))
    return array if array.ndim == 3 else array[:, None]


def _as_outputs(y: Data, n: int) -> tuple[Table, int | None]:
    outputs, variables = output_table(y)
    same_runs(n, "y", outputs.n)
    if any(outputs.categorical):
        raise ValueError("a model needs a numeric output, but y is categorical")
    return outputs, variables


def as_weights(weights: ArrayLike, n: int, rule: FailureRule) -> Floats:
    """A run that may be left out for lack of a weight gets 0."""
    shares = floats("weights", weights, (1, 2), check=False).reshape(-1)
    same_runs(n, "weights", len(shares))
    for gap in rule.allowed(array_gaps("weights", shares), np.zeros(n, bool)):
        shares = np.where(gap.rows, 0.0, shares)
    if shares.min() < 0:
        raise ValueError("weights must be non-negative")
    return shares


def _metric_root(metric: Any, q: int, outputs: Table | None) -> Floats:
    if outputs is not None:
        by_name = partial(
            in_column_order, names=outputs.names, named=outputs.named, argument="metric"
        )
        if hasattr(metric, "iterrows"):  # a pandas frame, which becomes a Series of rows
            metric = metric.apply(by_name, axis=1, result_type="reduce")
        metric = by_name(metric)
    matrix = floats("metric", metric, (1, 2))
    if matrix.shape == (q,) and matrix.min() >= 0 < matrix.max():
        return np.sqrt(matrix)
    matrix = np.diag(matrix) if matrix.ndim == 1 else matrix
    if matrix.shape != (q, q):
        raise ValueError(f"metric must be ({q}, {q}), one row per output; got {matrix.shape}")
    values, vectors = np.linalg.eigh(matrix)
    rounding = 1e-10 * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > rounding or values[0] < -rounding or values[-1] <= 0:
        raise ValueError("metric must be symmetric and positive semi-definite, and not zero")
    return np.asarray(np.sqrt(np.maximum(values, 0))[:, None] * vectors.T)
