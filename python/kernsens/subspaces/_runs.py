"""The user's runs, checked once and then read in scaled blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernsens._schedule import Scheduler, checkpoint, spans
from kernsens._table import Table, as_table
from kernsens._types import Data, Floats, Indices
from kernsens._validate import floats, listing, refuse_nonfinite, same_runs, warn
from kernsens.subspaces._domain import BLOCK_VALUES, Bounds, Domain, Laws, domain_of, numeric_table

_TASK_SECONDS = 0.01
_KEPT_RUNS = 2**16  # of a larger sample, a result keeps this many for its response surface


@dataclass(frozen=True)
class Runs:
    n: int
    domain: Domain
    table: Table | None
    y: Floats | None  # (n, q)
    gradients: NDArray[Any] | None  # (n, q, d), in the user's units and type
    weights: Floats | None  # in proportion
    metric_root: Floats | None  # (q, q), with root.T @ root the metric

    @property
    def q(self) -> int:
        return int((self.outputs() if self.gradients is None else self.gradients).shape[1])

    def take(self, rows: slice | Indices) -> "Runs":
        table = self.table and self.table.take(rows)
        y, gradients, weights = (
            a if a is None else a[rows] for a in (self.y, self.gradients, self.weights)
        )
        n = len(range(self.n)[rows]) if isinstance(rows, slice) else len(rows)
        return Runs(n, self.domain, table, y, gradients, weights, self.metric_root)

    def sample(self, most: int = _KEPT_RUNS) -> "Runs":
        """All runs or a fixed random subset, copied in case the user's arrays change."""
        rows = np.random.default_rng(0).choice(self.n, min(self.n, most), False, shuffle=False)
        return self.take(np.sort(rows))

    def blocks(self, size: int | None = None) -> Iterator["Runs"]:
        for rows in spans(self.n, size or max(BLOCK_VALUES // (self.q * self.domain.d), 256)):
            checkpoint()
            yield self.take(rows)

    def points(self) -> Floats:
        """(n, d), scaled."""
        assert self.table is not None
        return self.domain.scaled(self.table.by_row())

    def outputs(self) -> Floats:
        assert self.y is not None
        return self.y

    def scaled_gradients(self) -> Floats:
        """(n, q, d), with respect to the scaled inputs."""
        assert self.gradients is not None
        slopes = self.domain.slopes(self.table)[:, None]
        return np.ascontiguousarray(self.gradients * slopes, np.float64)

    def jacobians(self) -> Floats:
        """The scaled gradients J, times the roots of the metric and the weights: C ∝ Σ JᵀJ."""
        jacobians = self.scaled_gradients()
        if self.metric_root is not None:
            jacobians = self.metric_root @ jacobians
        if self.weights is not None:
            jacobians *= np.sqrt(self.weights)[:, None, None]
        return jacobians

    def with_scaled_gradients(self, gradients: Floats) -> "Runs":
        slopes = self.domain.slopes(self.table)[:, None]
        return replace(self, gradients=gradients / np.where(slopes > 0, slopes, np.inf))

    @property
    def total_weight(self) -> float:
        return self.n if self.weights is None else float(self.weights.sum())

    def mean(
        self,
        function: Callable[..., Floats],
        *arguments: object,
        seconds: float,
        least: int,
        label: str,
        scheduler: Scheduler,
    ) -> Floats:
        """Of the sums function(piece, *arguments), over `least` or more runs of `seconds` each."""
        pieces = spans(self.n, max(int(_TASK_SECONDS / seconds), least))
        total: list[Floats] = []
        scheduler.each(
            function,
            ((self.take(rows), *arguments) for rows in pieces),
            lambda part: np.add(total[0], part, out=total[0]) if total else total.append(part),
            count=len(pieces),
            seconds=seconds * self.n,
            label=label,
            blas=True,
        )
        total[0] /= self.total_weight
        return total[0]


def checked_runs(
    X: Data,
    y: Data,
    gradients: Data,
    bounds: Bounds,
    marginals: Laws,
    weights: ArrayLike | None,
    metric: ArrayLike | None,
    scheduler: Scheduler,
) -> tuple[Runs, Table | None]:
    """The runs, and the table of y. Gradients are checked for NaN when first summed."""
    if gradients is None and (X is None or y is None):
        raise ValueError("give gradients, or X and y to estimate them from")
    if X is None and y is not None:
        raise ValueError("y needs X: give both, or the gradients alone")
    table = None if X is None else numeric_table(X)
    array = None if gradients is None else _as_gradients(gradients, table)
    shape = () if array is None else array.shape
    n, d = (table.n, table.d) if table else shape[::2]
    names = list(table.names) if table else [f"x{j + 1}" for j in range(d)]
    outputs = None if y is None else as_table(y, "y")
    values = None if outputs is None else _as_outputs(outputs, n)
    q = outputs.d if outputs and not shape else shape[1]
    if values is not None and values.shape[1] != q:
        raise ValueError(f"y has {values.shape[1]} columns, but the gradients are of {q} outputs")
    root = None if metric is None else _metric_root(metric, q)
    shares = None if weights is None else _as_weights(weights, n)
    counted = np.ones(n, bool) if shares is None else shares > 0
    if values is not None and (failed := _failed_runs(values) & counted).any():
        warn(
            f"left out row {listing(np.flatnonzero(failed))} (from 0), where y is "
            f"{np.abs(values[failed]).max():g}: it looks like the code of a failed run"
        )
        counted &= ~failed
    if not counted.all():  # checked first, so that an error can name the user's own rows
        if table:
            table.refuse_nonfinite()
        if array is not None:
            refuse_nonfinite("gradients", array, names)
        rows = np.flatnonzero(counted)
        n, table = len(rows), table and table.take(rows)
        values, array, shares = (a if a is None else a[rows] for a in (values, array, shares))
    if values is not None and n > 1 and (values == values[0]).all():
        raise ValueError(
            f"the output is constant (y runs from {values.min():g} to {values.max():g})"
        )
    domain = domain_of(table, names, bounds, marginals, scheduler)
    return Runs(n, domain, table, values, array, shares, root), outputs


def _failed_runs(y: Floats) -> NDArray[np.bool_]:
    """Where a few huge outputs, such as 1e30, stand a factor of 1e8 clear of all the others."""
    failed = np.zeros(len(y), bool)
    for sizes in np.abs(y.T[np.maximum(y.max(axis=0), -y.min(axis=0)) >= 1e9]):
        top = np.sort(sizes)[-(len(y) // 4 + 1) :]
        for gap in np.flatnonzero((top[1:] > 1e8 * top[:-1]) & (top[:-1] > 0))[:1]:
            failed |= sizes > top[gap]
    return failed


def require_gradient_signal(runs: Runs, total: float) -> None:
    """Given a sum of squares over all the scaled gradients."""
    if not np.isfinite(total):
        assert runs.gradients is not None
        refuse_nonfinite("gradients", runs.gradients, runs.domain.names)
        raise ValueError("the gradients are so large that their squares overflow; rescale y")
    if total == 0:
        raise ValueError("the gradients are all zero, so no direction is more active than another")


def _as_gradients(gradients: Data, table: Table | None) -> NDArray[Any]:
    if (
        table
        and table.named
        and sorted(map(str, getattr(gradients, "columns", ()))) == sorted(table.names)
    ):
        by_name = {str(key): key for key in gradients.columns}
        gradients = gradients[[by_name[name] for name in table.names]]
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


def _as_outputs(outputs: Table, n: int) -> Floats:
    same_runs(n, "y", outputs.n)
    if any(outputs.categorical):
        raise ValueError("a subspace needs a numeric output, but y is categorical")
    return outputs.by_row()


def _as_weights(weights: ArrayLike, n: int) -> Floats:
    shares = floats("weights", weights, (1, 2)).reshape(-1)
    same_runs(n, "weights", len(shares))
    if shares.min() < 0 or not shares.any():
        raise ValueError("weights must be non-negative, and not all zero")
    return np.asarray(shares / shares.max())


def _metric_root(metric: ArrayLike, q: int) -> Floats:
    matrix = floats("metric", metric, (1, 2))
    matrix = np.diag(matrix) if matrix.ndim == 1 else matrix
    if matrix.shape != (q, q):
        raise ValueError(f"metric must be ({q}, {q}), one row per output; got {matrix.shape}")
    values, vectors = np.linalg.eigh(matrix)
    rounding = 1e-10 * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > rounding or values[0] < -rounding or values[-1] <= 0:
        raise ValueError("metric must be symmetric and positive semi-definite, and not zero")
    return np.asarray(np.sqrt(np.maximum(values, 0))[:, None] * vectors.T)
