"""The user's runs, read in scaled strips."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernsens._base.schedule import Scheduler, checkpoint, spans
from kernsens._base.types import Floats, Indices
from kernsens.models.inputs.domain import STRIP_ROWS, STRIP_VALUES, Domain
from kernsens.runs.table import Table

_TASK_SECONDS = 0.01
_KEPT_RUNS = 2**16  # of a larger sample, a result keeps this many for its response surface


class Work(NamedTuple):
    """Of a sum over the runs."""

    label: str
    seconds: float  # per run
    fewest_runs: int  # in a task


@dataclass(frozen=True)
class ScaledRuns:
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

    def take(self, rows: slice | Indices) -> "ScaledRuns":
        table = self.table and self.table.take(rows)
        y, gradients, weights = (
            a if a is None else a[rows] for a in (self.y, self.gradients, self.weights)
        )
        n = len(range(self.n)[rows]) if isinstance(rows, slice) else len(rows)
        return ScaledRuns(n, self.domain, table, y, gradients, weights, self.metric_root)

    def sample(self, most: int = _KEPT_RUNS) -> "ScaledRuns":
        """All runs or a fixed random subset, copied in case the user's arrays change."""
        rows = np.random.default_rng(0).choice(self.n, min(self.n, most), False, shuffle=False)
        return self.take(np.sort(rows))

    def strips(self, size: int | None = None) -> Iterator["ScaledRuns"]:
        for rows in spans(
            self.n, size or max(STRIP_VALUES // (self.q * self.domain.d), STRIP_ROWS)
        ):
            checkpoint()
            yield self.take(rows)

    def inputs(self) -> Table:
        assert self.table is not None
        return self.table

    def points(self) -> Floats:
        """(n, d), scaled."""
        return self.domain.scaled(self.inputs().by_row())

    def outputs(self) -> Floats:
        assert self.y is not None
        return self.y

    def scaled_gradients(self) -> Floats:
        """(n, q, d), with respect to the scaled inputs."""
        assert self.gradients is not None
        slopes = self.domain.slopes(self.table)[:, None]
        return np.ascontiguousarray(self.gradients * slopes, np.float64)

    def weighted(self, values: Floats) -> Floats:
        """(n, q, ·) values times the roots of the metric and the weights, maybe in place."""
        if self.metric_root is not None:
            values = self.metric_root @ values
        if self.weights is not None:
            values *= np.sqrt(self.weights)[:, None, None]
        return values

    def jacobians(self) -> Floats:
        """The J for which C ∝ Σ JᵀJ."""
        return self.weighted(self.scaled_gradients())

    def activity(self) -> Floats:
        """The diagonal of C."""
        with np.errstate(invalid="ignore", over="ignore"):  # callers look at the result
            sums = [np.square(strip.jacobians()).sum(axis=(0, 1)) for strip in self.strips()]
            return np.asarray(np.sum(sums, axis=0) / self.total_weight)

    def with_scaled_gradients(self, gradients: Floats) -> "ScaledRuns":
        slopes = self.domain.slopes(self.table)[:, None]
        return replace(self, gradients=gradients / np.where(slopes > 0, slopes, np.inf))

    @property
    def total_weight(self) -> float:
        return self.n if self.weights is None else float(self.weights.sum())

    def mean(
        self, work: Work, scheduler: Scheduler, function: Callable[..., Floats], *arguments: object
    ) -> Floats:
        """Of the sums function(piece, *arguments) over pieces of the runs."""
        pieces = spans(self.n, max(int(_TASK_SECONDS / work.seconds), work.fewest_runs))
        total: list[Floats] = []
        scheduler.each(
            function,
            ((self.take(rows), *arguments) for rows in pieces),
            lambda part: np.add(total[0], part, out=total[0]) if total else total.append(part),
            count=len(pieces),
            seconds=work.seconds * self.n,
            label=work.label,
            blas=True,
        )
        total[0] /= self.total_weight
        return total[0]
