"""Reads a batch of columns: sorts it, maps it to [0, 1] if need be, and standardises it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernsens._base.types import Floats, Indices
from kernsens._loops import ordering
from kernsens.kernels import Categorical, Distance, Gaussian, Kernel, Linear
from kernsens.kernels.columns import choose_units, product_matrix, require_unit_interval
from kernsens.matrices.described import Matrices, form_seconds
from kernsens.matrices.moments import is_sortable, sorted_row_means
from kernsens.runs.rounding import only_last_digits
from kernsens.screening.inputs.variables import Columns, in_order

_MANY_COLUMNS = 24
_DISCRETE = 0.1  # with more than this share of tied runs, a column has no continuous law


@dataclass(frozen=True)
class Scalars:
    """Variables of one column each, with one kind of kernel, as sorted standardised values.

    Their matrices leave out `weight`, and offsets that centring would remove.
    """

    kernel: Kernel
    ascending: Floats  # (count, n)
    order: Indices
    weight: float
    kernels: list[Kernel]  # for the record
    unit_ends: Floats | None = None  # (count, 2): 0 and 1 standardised; NaN for a discrete column

    @property
    def shape(self) -> tuple[int, ...]:
        return self.ascending.shape

    def in_run_order(self, values: Floats) -> Floats:
        return ordering.unsort(values, self.order)

    def matrices(self, positive: bool = False) -> Matrices:
        values = self.in_run_order(self.ascending)
        return Matrices.of(self.kernel._form(), values, self.offsets(values, positive))

    def offsets(self, values: Floats, positive: bool = False) -> Floats | float:
        """Sorted sums are of the bare form, but a Cholesky factor needs the positive kernel."""
        if is_sortable(self.kernel) and not positive:
            return 0.0
        return self.kernel._offsets(values) / self.kernel._weight()

    def uniform_offsets(self, values: Floats) -> Floats:
        """What centres the form under the uniform law: ∫∫k / 2 − ∫k(x, t) dt."""
        assert self.unit_ends is not None
        low, high = self.unit_ends[:, :1], self.unit_ends[:, 1:]
        length, moment = high - low, self.kernel._radial_moment
        half = moment(0, length) - moment(1, length) / length
        return (half - moment(0, values - low) - moment(0, high - values)) / length

    def anova_matrices(self) -> Matrices:
        """weight · k, where k has zero mean under the uniform law or else the sample's own."""
        values = self.in_run_order(self.ascending)
        offsets = self.uniform_offsets(values)
        if (discrete := np.isnan(offsets[:, 0])).any():
            means = sorted_row_means(self.kernel, self.ascending[discrete])
            own = means.mean(axis=1, keepdims=True) / 2 - means
            offsets[discrete] = ordering.unsort(own, self.order[discrete])
        matrices = Matrices.of(self.kernel._form(), values, self.weight * offsets, self.weight)
        constant = self.ascending[:, 0] == self.ascending[:, -1]  # k is 0, not 0 up to rounding
        matrices.terms["weight"][constant] = 0.0
        matrices.slots[np.repeat(constant, 2)] = 0.0
        return matrices

    def subset(self, which: Sequence[int] | Indices) -> "Scalars":
        kernels = [self.kernels[j] for j in which]
        return Scalars(self.kernel, self.ascending[which], self.order[which], self.weight, kernels)

    def seconds_per_entry(self) -> float:
        return len(self.order) * form_seconds(self.kernel._form())

    def split(self, blocks: Iterable[Indices]) -> Iterator["Scalars"]:
        """On each of some sets of runs."""
        values = self.in_run_order(self.ascending)
        for rows in blocks:
            order, ascending = ordering.sort(values.take(rows, axis=1))
            yield replace(self, ascending=ascending, order=order)


@dataclass(frozen=True)
class Product:
    """One variable of several columns."""

    matrix: Matrices
    kernels: list[Kernel]
    weight: float = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, self.matrix.n

    def in_run_order(self, values: Floats) -> Floats:
        return values

    def matrices(self, positive: bool = True) -> Matrices:
        return self.matrix

    def seconds_per_entry(self) -> float:
        return self.matrix.seconds_per_entry

    def subset(self, which: Sequence[int] | Indices) -> "Product":
        return self

    def split(self, blocks: Iterable[Indices]) -> Iterator["Product"]:
        return (replace(self, matrix=self.matrix.take(rows)) for rows in blocks)


Sample = Scalars | Product


def read(columns: Columns) -> Sample:
    """One of `Columns.batches`."""
    sample: Sample = (
        _read_product(columns) if columns.count < columns.table.d else read_scalars(columns)
    )
    return restricted(sample, columns.rows)


def kernels_by_variable(sample: Sample) -> list[list[Kernel]]:
    return [sample.kernels] if isinstance(sample, Product) else [[k] for k in sample.kernels]


def restricted(sample: Sample, rows: Indices | None) -> Sample:
    parts: Iterator[Sample] = iter([sample]) if rows is None else sample.split([rows])
    return next(parts)


def sorted_columns(values: Floats) -> tuple[Indices, Floats]:
    """The order of each row, and the sorted rows; constant where only rounding varies."""
    order, ascending = ordering.sort(values)
    if (constant := only_last_digits(ascending[:, 0], ascending[:, -1])).any():
        ascending[constant] = ascending[constant, :1]
    return order, ascending


def read_scalars(columns: Columns, siblings: int = 1) -> Scalars:
    kernel, anova = columns.kernels[0], columns.anova_weights is not None
    order, ascending = sorted_columns(columns.table.by_column())
    discrete = np.ones(len(order), bool)
    if isinstance(kernel, Categorical):
        np.cumsum(ascending[:, 1:] != ascending[:, :-1], axis=1, out=ascending[:, 1:])
        ascending[:, 0] = 0
    elif columns.marginals[0] is not None:
        ascending, discrete = _to_unit_interval(ascending, columns, anova)
    elif isinstance(kernel, Linear | Distance):
        _require_moderate(columns.table.names, ascending[:, -1] - ascending[:, 0], kernel)
    centred = siblings == 1 and not anova
    units = choose_units(kernel, ascending, siblings, centred, columns.outliers)
    if columns.anova_weights is None:
        return Scalars(kernel, units.apply(ascending), order, kernel._weight(), units.kernels)
    if kernel._form().formula == "product":
        units.centre[:] = 0.5
    ends = units.apply(np.where(discrete[:, None], np.nan, [0.0, 1.0]))
    weight = columns.anova_weights[0]
    return Scalars(kernel, units.apply(ascending), order, weight, units.kernels, ends)


def _read_product(columns: Columns) -> Product:
    single, anova = columns.separately(), columns.anova_weights is not None
    batches = single.batches()
    parts = [read_scalars(single.select(b), 1 if anova else single.count) for b in batches]
    if anova:
        members = Matrices.concatenate([part.anova_matrices() for part in parts])
        matrix = members.combine([range(members.count)], "compose")
    else:
        factors: dict[Kernel, list[Floats]] = {}
        for part in parts:
            factors.setdefault(part.kernel, []).append(part.in_run_order(part.ascending))
        stacked = [(kernel, np.concatenate(values)) for kernel, values in factors.items()]
        matrix = product_matrix(
            [(k, _principal(x) if isinstance(k, Gaussian) else x) for k, x in stacked]
        )
    return Product(matrix, in_order(batches, [part.kernels for part in parts]))


def _require_moderate(names: Sequence[str], spans: Floats, kernel: Kernel) -> None:
    """HSIC under an unbounded kernel has the data's units, to as much as the eighth power."""
    for j in np.flatnonzero((spans > 1e35) | ((spans > 0) & (spans < 1e-35))).tolist():
        raise ValueError(f"column {names[j]!r} spans {spans[j]:g}; rescale it for {kernel}")


def _principal(values: Floats) -> Floats:
    """The same distances between runs in fewer coordinates, as smooth curves and fields allow."""
    columns, n = values.shape
    if not _MANY_COLUMNS <= columns <= n / 2 or np.abs(values).max() > 10:  # outliers cost digits
        return values
    energies, axes = np.linalg.eigh(values @ values.T)
    kept: Floats = axes[:, energies > 1e-14 * energies[-1]]
    return kept.T @ values if 0 < kept.shape[1] < columns / 2 else values


def _to_unit_interval(ascending: Floats, columns: Columns, anova: bool) -> tuple[Floats, Any]:
    """The mapped columns, and which of them must be centred against their own law."""
    n = ascending.shape[1]
    unit = ordering.mid_ranks(ascending)
    ties = np.count_nonzero(ascending[:, 1:] == ascending[:, :-1], axis=1)
    discrete = ties > 0
    for j, law in enumerate(columns.marginals):
        if law == "rank":
            continue
        name = columns.table.names[j]
        mapped = ascending[j] if law == "uniform" else np.asarray(law.cdf(ascending[j]), float)
        if np.isnan(mapped).any():
            raise ValueError(f"the marginal of column {name!r} gives NaN; check its parameters")
        require_unit_interval([name], mapped[:1], mapped[-1:], "marginals='uniform'")
        if anova and ties[j] > _DISCRETE * n:
            continue
        # Off by much, and beyond doubt: the Dvoretzky–Kiefer–Wolfowitz bound is below 1e-9.
        gap = np.abs(mapped - unit[j]).max() if anova else 0.0
        if gap > max(0.05, math.sqrt(math.log(2e9) / (2 * n))):
            claim = "uniform on [0, 1]" if law == "uniform" else "from its given marginal"
            raise ValueError(
                f"column {name!r} is not {claim}: its distribution function is off by {gap:.2f}. "
                "Give its true law, or use marginals='rank'"
            )
        unit[j], discrete[j] = mapped, False
    return unit, discrete
