"""The standardised values of a batch of variables, and what is known of their kernel matrices."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from kernsens import _core
from kernsens._base.schedule import SERIAL, Scheduler, checkpoint, spans
from kernsens._base.types import Floats, Indices
from kernsens._core import CELL, Factor, Layout
from kernsens.kernels import Kernel
from kernsens.matrices.described import Matrices
from kernsens.matrices.lowrank import evenly_spaced
from kernsens.matrices.moments import (
    Estimator,
    Moments,
    factored_moments,
    pairwise_moments,
    weighted_row_means,
)
from kernsens.matrices.sweeps import Sweep

_TRANSPOSED_RUNS = 4096  # at a time
QUANTILES, _PRODUCT_RUNS = 24, 160  # enough for the leading eigenvalues of a kernel


@dataclass(eq=False, kw_only=True)
class Sample(ABC):
    """Its matrices leave out `weight`. What is derived from them is kept once it is known."""

    kernels: list[list[Kernel]]  # of each variable's columns, as a result records them
    weight: float = 1.0
    dense: list[Floats] | None = field(default=None, init=False)  # centred (rank, n) factors
    _moments: Moments | None = field(default=None, init=False)
    _factors: list[Factor] | None = field(default=None, init=False)

    @property
    def count(self) -> int:
        return len(self.kernels)

    @property
    @abstractmethod
    def n(self) -> int: ...

    @property
    @abstractmethod
    def seconds_per_entry(self) -> float:
        """Of all its matrices."""

    @abstractmethod
    def matrices(self, whole: bool = False) -> Matrices:
        """Up to offsets, unless `whole`: a Cholesky factor needs the positive definite kernel."""

    @abstractmethod
    def representatives(self) -> Matrices:
        """On a few runs that are chosen by value, so that the order of the runs plays no part."""

    @abstractmethod
    def subset(self, which: Sequence[int] | Indices) -> Self:
        """Some of the variables."""

    @abstractmethod
    def split(self, blocks: Iterable[Indices]) -> Iterator[Self]:
        """On each of some sets of runs, in the same units."""

    @property
    def sortable(self) -> "ColumnSample | None":
        """Itself, if sorted values give its sums. Its moments then list the runs in that order."""
        return None

    @property
    def layout(self) -> Layout | None:
        """Of its factors, if it has any."""
        return None if self.dense is None else Layout.DENSE

    @property
    def moments(self) -> Moments:
        return self._moments or self.find_moments(SERIAL).moments

    def find_moments(self, scheduler: Scheduler, dense: list[Floats] | None = None) -> Self:
        """From sorted values, from `dense` factors, which it keeps, or else from all pairs."""
        if column := self.sortable:
            self._moments = column.sweep.moments(column.ascending)
        elif dense is None:
            self._moments = pairwise_moments(self.matrices(), scheduler)
        else:
            self._moments, self.dense = factored_moments(dense), dense
            for factor in dense:
                checkpoint()
                factor -= factor.mean(axis=1, keepdims=True)
        return self

    def factors(self) -> list[Factor]:
        """As a sweep reads them."""
        if self._factors is None:
            self._factors = [self._factor(i) for i in range(self.count)]
        return self._factors

    def forget_factors(self) -> None:
        self.dense = self._factors = None

    def diagonals(self) -> Floats:
        """Of HKH, in the order of the runs."""
        return self._in_run_order(self.moments.diagonal)

    def centred(self, estimator: Estimator) -> Matrices:
        return self.matrices().shifted(self._in_run_order(self.moments.offsets(estimator)))

    def anova_means(self) -> Floats:
        """Of the entries of each zero-mean kernel k, if these are the inputs of an ANOVA."""
        return np.asarray(self.moments.row_means.mean(axis=1))

    def _in_run_order(self, values: Floats) -> Floats:
        return _core.unsort(values, column.order) if (column := self.sortable) else values

    def _factor(self, i: int) -> Factor:
        diagonal = self.moments.diagonal[i]
        if (column := self.sortable) and self.layout is not None:
            values, order = column.ascending[i], column.order[i]
            return _core.make_factor(self.layout, values, order, diagonal, None, checkpoint)
        assert self.dense is not None
        factor, runs = self.dense[i], np.arange(self.n)
        rows = np.zeros((self.n, (len(factor) // CELL + 1) * CELL))
        for some in spans(self.n, _TRANSPOSED_RUNS):
            checkpoint()
            rows[some, : len(factor)] = factor[:, some].T
        return _core.make_factor(Layout.DENSE, diagonal, runs, diagonal, rows, checkpoint)


@dataclass(eq=False)
class ColumnSample(Sample):
    """Variables of one column each, with one kind of kernel, as sorted values."""

    kernel: Kernel
    ascending: Floats  # (count, n)
    order: Indices
    unit_ends: Floats | None = None  # in an ANOVA, 0 and 1 standardised; NaN for a discrete column

    @property
    def n(self) -> int:
        return int(self.ascending.shape[1])

    @property
    def seconds_per_entry(self) -> float:
        return self.count * self.kernel._form().seconds_per_entry

    @property
    def sortable(self) -> "ColumnSample | None":
        return self if self.kernel._sweep() else None

    @property
    def sweep(self) -> Sweep:
        sweep = self.kernel._sweep()
        assert sweep is not None
        return sweep

    @property
    def layout(self) -> Layout | None:
        return self.kernel._layout if self.sortable else super().layout

    def values(self) -> Floats:
        """In the order of the runs."""
        return _core.unsort(self.ascending, self.order)

    def matrices(self, whole: bool = False) -> Matrices:
        values = self.values()
        return Matrices.of(self.kernel._form(), values, self._own(values, whole))

    def representatives(self) -> Matrices:
        quantiles = self.ascending[:, evenly_spaced(self.n, QUANTILES)]
        return Matrices.of(self.kernel._form(), quantiles)

    def anova_matrices(self) -> Matrices:
        """weight · k, where k has zero mean under the uniform law or else the sample's own."""
        values = self.values()
        offsets = self._uniform_offsets(values)
        if (discrete := np.isnan(offsets[:, 0])).any():
            means = self._row_means(self.ascending[discrete])
            centring = means.mean(axis=1, keepdims=True) / 2 - means
            offsets[discrete] = _core.unsort(centring, self.order[discrete])
        matrices = Matrices.of(self.kernel._form(), values, self.weight * offsets, self.weight)
        return matrices.zeroed(self.ascending[:, 0] == self.ascending[:, -1])

    def anova_means(self) -> Floats:
        if self.unit_ends is None:
            return super().anova_means()
        offsets = self._uniform_offsets(self.ascending) - self._own(self.ascending)
        means = super().anova_means() + 2 * offsets.mean(axis=1)
        return np.where(np.isnan(means), 0.0, means)  # a discrete column is centred on the sample

    def subset(self, which: Sequence[int] | Indices) -> Self:
        if len(which) == self.count:
            return self
        kernels, ascending = [self.kernels[j] for j in which], self.ascending[which]
        some = replace(
            self, kernels=kernels, ascending=ascending, order=self.order[which], unit_ends=None
        )
        some._moments = self._moments and Moments(*(part[which] for part in self._moments))
        some.dense = self.dense and [self.dense[j] for j in which]
        return some

    def split(self, blocks: Iterable[Indices]) -> Iterator[Self]:
        values = self.values()
        for rows in blocks:
            order, ascending = _core.sort(values.take(rows, axis=1))
            yield replace(self, ascending=ascending, order=order)

    def _own(self, values: Floats, whole: bool = False) -> Floats | float:
        """A sweep gives the moments of the pair part alone; a dense factor those of the whole."""
        return 0.0 if self.sortable and not whole else self.kernel._own(values)

    def _uniform_offsets(self, values: Floats) -> Floats:
        assert self.unit_ends is not None
        return self.kernel._uniform_offsets(values, self.unit_ends[:, :1], self.unit_ends[:, 1:])

    def _row_means(self, ascending: Floats) -> Floats:
        """Of the pair part, for discrete columns: their distinct values are few."""
        if self.sortable:
            return self.sweep.moments(ascending).row_means
        means = np.empty_like(ascending)
        for row, out in zip(ascending, means, strict=True):
            values, inverse, counts = np.unique(row, return_inverse=True, return_counts=True)
            matrix = Matrices.of(self.kernel._form(), values[None])
            out[:] = weighted_row_means(matrix, counts / len(row), SERIAL)[0, inverse]
        return means


@dataclass(eq=False)
class ProductSample(Sample):
    """One variable of several columns."""

    matrix: Matrices

    @property
    def n(self) -> int:
        return self.matrix.n

    @property
    def seconds_per_entry(self) -> float:
        return self.matrix.seconds_per_entry

    def matrices(self, whole: bool = False) -> Matrices:
        return self.matrix

    def representatives(self) -> Matrices:
        rows = evenly_spaced(self.n, _PRODUCT_RUNS)
        if len(rows) < self.n:
            rows = np.argsort(self.matrix.slots.sum(axis=0))[rows]
        return self.matrix.take(rows)

    def subset(self, which: Sequence[int] | Indices) -> Self:
        return self

    def split(self, blocks: Iterable[Indices]) -> Iterator[Self]:
        return (replace(self, matrix=self.matrix.take(rows)) for rows in blocks)


def one_by_one(samples: Iterable[Sample]) -> list[Sample]:
    return [sample.subset([i]) for sample in samples for i in range(sample.count)]


def restricted(sample: Sample, rows: Indices | None) -> Sample:
    return sample if rows is None else next(sample.split([rows]))


def in_blocks(samples: Sequence[Sample], blocks: Sequence[Indices]) -> Iterator[list[Sample]]:
    """All of them on each block in turn."""
    return map(list, zip(*(sample.split(blocks) for sample in samples), strict=True))
