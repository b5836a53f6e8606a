"""Pairs columns with kernels, and puts values in the units that the compiled loops expect."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from kernsens._base.types import Floats
from kernsens.kernels import Categorical, Gaussian, Kernel, Sobolev, Stationary
from kernsens.kernels.bandwidths import Outliers, bandwidths
from kernsens.matrices.described import Matrices
from kernsens.runs.frames import in_column_order
from kernsens.runs.table import Table

Kernels: TypeAlias = Kernel | Sequence[Kernel]


def kernels_for(table: Table, kernel: Kernels, argument: str) -> tuple[Kernel, ...]:
    """One kernel per column. A single kernel leaves categorical columns to `Categorical`."""
    if isinstance(kernel, Kernel):
        return tuple(Categorical() if flag else kernel for flag in table.categorical)
    kernel = in_column_order(kernel, table.names, table.named, argument)
    if not isinstance(kernel, list | tuple) or not all(isinstance(k, Kernel) for k in kernel):
        raise TypeError(
            f"{argument} must be a kernel such as kernsens.Gaussian(), or a list with one per "
            f"column; got {kernel!r}"
        )
    if len(kernel) != table.d:
        raise ValueError(f"{argument} lists {len(kernel)} kernels for {table.d} columns")
    for j, flag in enumerate(table.categorical):
        if flag and table.levels[j] != (False, True) and kernel[j] != Categorical():
            raise ValueError(
                f"column {table.names[j]!r} is categorical, so it can't take {kernel[j]}"
            )
    return tuple(kernel)


class Units(NamedTuple):
    """Standardised values are (x − centre) / scale, row by row."""

    centre: Floats  # (columns, 1)
    scale: Floats
    kernels: list[Kernel]  # with their bandwidths as numbers

    def apply(self, values: Floats) -> Floats:
        """In place."""
        values -= self.centre
        values /= self.scale
        return values


def choose_units(
    kernel: Kernel,
    ascending: Floats,
    siblings: int,
    centred: bool,
    outliers: Outliers = Outliers.ALL,
) -> Units:
    """For sorted columns that belong to variables of `siblings` columns each.

    `centred` says that only the double-centred matrix matters, which no shift of x changes.
    """
    count, n = ascending.shape
    centre, scale, kernels = ascending[:, [n // 2]], np.ones(count), [kernel] * count
    if isinstance(kernel, Stationary):
        if isinstance(kernel.bandwidth, str):
            scale = bandwidths(kernel.bandwidth, ascending, siblings, outliers)
            kernels = [replace(kernel, bandwidth=value) for value in scale.tolist()]
        else:
            scale *= kernel.bandwidth
    elif isinstance(kernel, Sobolev):
        centre[:] = 0.5
    elif isinstance(kernel, Categorical) or not centred:
        centre[:] = 0.0
    return Units(centre, scale[:, None], kernels)


def require_unit_interval(names: Sequence[str], low: Floats, high: Floats, reason: str) -> None:
    for j in np.flatnonzero((low < 0) | (high > 1)).tolist():
        raise ValueError(
            f"column {names[j]!r} runs from {low[j]:g} to {high[j]:g}, but {reason} needs [0, 1]"
        )


def columns_by_kernel(kernels: Sequence[Kernel]) -> dict[Kernel, list[int]]:
    batches: dict[Kernel, list[int]] = {}
    for j, kernel in enumerate(kernels):
        batches.setdefault(kernel, []).append(j)
    return batches


def product_matrix(factors: Sequence[tuple[Kernel, Floats]]) -> Matrices:
    """The product of kernels, each on some rows of standardised values."""
    parts = [
        Matrices.radial(values)
        if isinstance(kernel, Gaussian)
        else Matrices.of(kernel._form(), values, kernel._offsets(values), kernel._weight())
        for kernel, values in factors
    ]
    columns = Matrices.concatenate(parts)
    return columns.combine([range(columns.count)], "times") if columns.count > 1 else columns
