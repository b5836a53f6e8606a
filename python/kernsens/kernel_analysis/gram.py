"""Gram matrices of the user's points."""

from dataclasses import dataclass

import numpy as np

from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Data, Floats, Progress, Workers
from kernsens._base.validate import require_memory
from kernsens._loops import tiles
from kernsens.kernels import Kernel, Sobolev
from kernsens.kernels.columns import (
    Kernels,
    Units,
    choose_units,
    columns_by_kernel,
    kernels_for,
    product_matrix,
    require_unit_interval,
)
from kernsens.matrices.described import BLOCK, Matrices, Packed, blocks_of
from kernsens.runs.table import Table, as_table

_TASK_ENTRIES = 2**21


@dataclass(frozen=True)
class FittedKernel:
    """A product kernel whose bandwidths were chosen on one sample, ready for any other."""

    factors: list[tuple[Kernel, list[int], Units]]

    @classmethod
    def of(cls, kernel: Kernels, table: Table) -> "FittedKernel":
        factors = []
        for member, which in columns_by_kernel(kernels_for(table, kernel, "kernel")).items():
            ascending = np.sort(table.select(which).by_column())
            factors.append((member, which, choose_units(member, ascending, table.d, False)))
        return cls(factors)

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        placed = {j: units.kernels[i] for _, js, units in self.factors for i, j in enumerate(js)}
        return tuple(placed[j] for j in range(len(placed)))

    def matrix(self, table: Table) -> Matrices:
        if table.d != (d := sum(len(which) for _, which, _ in self.factors)):
            raise ValueError(f"the points have {table.d} columns, but the kernel was given {d}")
        parts = []
        for kernel, which, units in self.factors:
            columns = table.select(which)
            values = columns.by_column()
            if isinstance(kernel, Sobolev):
                require_unit_interval(columns.names, values.min(1), values.max(1), "Sobolev")
            parts.append((kernel, units.apply(values)))
        return product_matrix(parts)


def gram(
    kernel: Kernels,
    x: Data,
    z: Data | None = None,
    out: Floats | None = None,
    *,
    workers: Workers = None,
    progress: Progress = None,
) -> Floats:
    """The matrix of kernel(x[a], z[b]); z defaults to x.

    Points are (n,) or (n, columns); several columns multiply their kernels. A bandwidth rule is
    applied to x. `out` is a C-ordered float64 array of the right shape to fill and return.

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
    columns = rows if z is None else fitted.matrix(right.arranged_like(left))
    packed_rows, packed_columns = rows.pack(), columns.pack()
    strips = spans(left.n, max(_TASK_ENTRIES // right.n // BLOCK, 1) * BLOCK)
    Scheduler(workers, progress).fill(
        out,
        _strip,
        strips,
        lambda strip: (rows.between(packed_rows[blocks_of(strip)], packed_columns),),
        seconds=out.size * rows.seconds_per_entry,
        label="Gram matrix",
    )
    return out


def _strip(out: Floats, matrix: Packed) -> None:
    tiles.gram(matrix, out[None])
