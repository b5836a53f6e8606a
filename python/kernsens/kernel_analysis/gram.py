"""Gram matrices of the user's points."""

from typing import NamedTuple

import numpy as np

from kernsens import _core
from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Data, Floats, Progress, Workers
from kernsens._base.validate import require_memory
from kernsens._core import PACK
from kernsens.kernels import Kernel
from kernsens.kernels.base import Role, Takes, Units
from kernsens.kernels.columns import Kernels, product_matrix, require_unit_interval
from kernsens.matrices.described import Matrices, Packed
from kernsens.runs.table import Table, as_table

_TASK_ENTRIES = 2**21


class FittedKernel(NamedTuple):
    """A product kernel whose bandwidths were chosen on one sample, ready for any other."""

    columns: dict[Kernel, list[int]]  # that have each kernel
    units: dict[Kernel, Units]
    kernels: tuple[Kernel, ...]  # of each column, as used

    @classmethod
    def of(cls, kernels: Kernels, table: Table) -> "FittedKernel":
        columns: dict[Kernel, list[int]] = {}
        for j, kernel in enumerate(table.kernels(kernels, "kernel")):
            columns.setdefault(kernel, []).append(j)
        units, used = {}, dict[int, Kernel]()
        for kernel, which in columns.items():
            ascending = np.sort(table.select(which).by_column())
            units[kernel] = kernel._units(ascending, Role(siblings=table.d))
            used.update(zip(which, units[kernel].kernels, strict=True))
        return cls(columns, units, tuple(used[j] for j in range(table.d)))

    def matrix(self, table: Table) -> Matrices:
        if table.d != (d := len(self.kernels)):
            raise ValueError(f"the points have {table.d} columns, but the kernel was given {d}")
        factors = []
        for kernel, which in self.columns.items():
            some = table.select(which)
            values = some.by_column()
            if kernel._takes is Takes.UNIT_INTERVAL:
                name = type(kernel).__name__
                require_unit_interval(some.names, values.min(axis=1), values.max(axis=1), name)
            factors.append((kernel, self.units[kernel].apply(values)))
        return product_matrix(factors)


def gram(
    kernel: Kernels,
    x: Data,
    z: Data | None = None,
    out: Floats | None = None,
    *,
    workers: Workers = None,
    progress: Progress = None,
) -> Floats:
    """The matrix of kernel(x[a], z[b]).

    Parameters
    ----------
    kernel : Kernel or list of Kernel
        One, or one per column; those of several columns multiply. A bandwidth rule is applied to x.
    x : array_like or data frame of shape (n,) or (n, columns)
        The points of the rows.
    z : array_like or data frame, optional
        The m points of the columns; by default x.
    out : ndarray of shape (n, m), optional
        A C-ordered float64 array to fill and return.
    workers, progress : optional
        As in `hsic`.

    Returns
    -------
    ndarray of shape (n, m)

    Examples
    --------
    >>> from kernsens import Linear
    >>> gram(Linear(), [1, 2], [3, 4, 5])
    array([[ 3.,  4.,  5.],
           [ 6.,  8., 10.]])
    """
    left = as_table(x, "x")
    right = left if z is None else as_table(z, "z")
    shape = (left.n, right.n)
    if out is None:
        require_memory(f"a {left.n:,} × {right.n:,} Gram matrix", 8 * left.n * right.n)
        out = np.empty(shape)
    elif not (isinstance(out, np.ndarray) and out.dtype == np.float64 and out.flags.carray):
        raise ValueError("out must be a writable, C-ordered float64 array")
    elif out.shape != shape:
        raise ValueError(f"out must have the shape {shape}; got {out.shape}")

    fitted = FittedKernel.of(kernel, left)
    rows = fitted.matrix(left)
    packed = rows.packed(None if z is None else fitted.matrix(right.arranged_like(left)))
    Scheduler(workers, progress).fill(
        out,
        _fill_strip,
        spans(left.n, max(_TASK_ENTRIES // right.n // PACK, 1) * PACK),
        lambda strip: (packed.within(strip),),
        seconds=out.size * rows.seconds_per_entry,
        label="Gram matrix",
    )
    return out


def _fill_strip(out: Floats, matrix: Packed) -> None:
    _core.fill_gram(matrix, out[None])
