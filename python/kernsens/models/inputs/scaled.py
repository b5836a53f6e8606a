"""The user's runs, read in scaled strips."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernsens._base.schedule import Scheduler, checkpoint, spans
from kernsens._base.types import Floats, Indices
from kernsens.models.inputs.domain import STRIP_ROWS, STRIP_VALUES, Domain
from kernsens.runs.table import Table, indicators

_TASK_SECONDS = 0.01
_KEPT_RUNS = 2**16  # of a larger sample, a result keeps this many for its response surface


class Work(NamedTuple):
    """Of a sum over the runs."""

    label: str
    seconds: float  # per run
    fewest_runs: int  # in a task


def sampled_rows(n: int, most: int) -> Indices:
    return np.sort(np.random.default_rng(0).choice(n, min(n, most), False, shuffle=False))


def spreads(columns: Floats) -> Floats:
    """Their standard deviations, whatever their size, and exactly 0 for a constant one."""
    shifted = columns - columns[0]
    sizes = np.abs(shifted).max(axis=0)
    return np.asarray((shifted / np.where(sizes > 0, sizes, 1)).std(axis=0) * sizes)


@dataclass(frozen=True)
class ScaledRuns:
    n: int
    domain: Domain
    table: Table | None
    y: Floats | None  # (n, q)
    gradients: NDArray[Any] | None  # (n, q, d), in the user's units and type
    weights: Floats | None  # in proportion
    metric_root: Floats | None  # (q, q), with root.T @ root the metric; or its diagonal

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
        return self.take(sampled_rows(self.n, most))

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

    def indicators(self) -> Floats:
        """(n, all levels): 1 where a run has that level of a categorical input."""
        return indicators(self.inputs().by_row(), self.domain.level_counts)

    def shares(self) -> Floats:
        """The weights, with a sum of 1."""
        return (np.ones(self.n) if self.weights is None else self.weights) / self.total_weight

    def outputs(self) -> Floats:
        assert self.y is not None
        return self.y

    def scaled_gradients(self) -> Floats:
        """(n, q, d), with respect to the scaled inputs."""
        assert self.gradients is not None
        slopes = self.domain.slopes(self.table)[:, None]
        return np.ascontiguousarray(self.gradients * slopes, np.float64)

    def weighted(self, values: Floats) -> Floats:
        """(n, q, ·) values times the roots of the metric and the weights."""
        values = self.in_metric(values)
        return values if self.weights is None else values * np.sqrt(self.weights)[:, None, None]

    def in_metric(self, values: Floats) -> Floats:
        """(..., q, ·) values times the root of the metric."""
        if (root := self.metric_root) is None:
            return values
        return root @ values if root.ndim == 2 else root[:, None] * values

    def jacobians(self) -> Floats:
        """The J for which C ∝ Σ JᵀJ."""
        return self.weighted(self.scaled_gradients())

    def activity(self) -> Floats:
        """The diagonal of C."""
        with np.errstate(invalid="ignore", over="ignore"):  # callers look at the result
            sums = [np.square(strip.jacobians()).sum(axis=(0, 1)) for strip in self.strips()]
            return np.asarray(np.sum(sums, axis=0) / self.total_weight)

    def with_scaled_gradients(self, gradients: Floats) -> "ScaledRuns":
        return replace(self, gradients=self.domain.unscaled_gradients(self.table, gradients))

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
