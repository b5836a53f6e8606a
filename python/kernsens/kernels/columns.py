"""Gives each column its kernel, and multiplies the kernels of several."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from kernsens._base.types import Floats
from kernsens._core import Join
from kernsens.kernels.base import Kernel, Takes
from kernsens.kernels.scale_free import Categorical
from kernsens.matrices.described import Matrices

Kernels: TypeAlias = Kernel | Sequence[Kernel]


def single(kernels: Kernels) -> Kernel | None:
    """The kernel, if one was given for all columns."""
    return kernels if isinstance(kernels, Kernel) else None


def kernel_of_each(
    kernels: Kernels, names: Sequence[str], levels: Sequence[Any], argument: str
) -> tuple[Kernel, ...]:
    """A single kernel leaves the columns that have levels to `Categorical`."""
    if kernel := single(kernels):
        return tuple(kernel if own is None else Categorical() for own in levels)
    if not isinstance(kernels, list | tuple) or not all(map(single, kernels)):
        raise TypeError(
            f"{argument} must be a kernel such as kernsens.Gaussian(), or a list with one per "
            f"column; got {kernels!r}"
        )
    if len(kernels) != len(names):
        raise ValueError(f"{argument} lists {len(kernels)} kernels for {len(names)} columns")
    for name, own, kernel in zip(names, levels, kernels, strict=True):
        if own not in (None, (False, True)) and kernel._takes is not Takes.LABELS:
            raise ValueError(f"column {name!r} is categorical, so it can't take {kernel}")
    return tuple(kernels)


def product_matrix(factors: Iterable[tuple[Kernel, Floats]]) -> Matrices:
    """The product of kernels, each on some rows of standardised values."""
    each = Matrices.concatenate([kernel._factors(values) for kernel, values in factors])
    return each.combine([range(each.count)], Join.TIMES)


def require_unit_interval(names: Sequence[str], low: Floats, high: Floats, reason: str) -> None:
    for j in np.flatnonzero((low < 0) | (high > 1)).tolist():
        raise ValueError(
            f"column {names[j]!r} runs from {low[j]:g} to {high[j]:g}, but {reason} needs [0, 1]"
        )
