"""The low-rank factor of a kernel matrix, shared by HSIC, kernel spectra and Gaussian processes."""

from typing import NamedTuple

import numpy as np
import scipy

from kernsens import _core
from kernsens._base.platform import memory_limit
from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats, Indices
from kernsens.matrices.described import Matrices

FACTOR_COPIES = 3  # at most: the factor, its layout for the core, and temporaries

_EXACT = 1e-12  # the tolerance at which a factor stands for its matrix
_MOST_FACTOR_BYTES = 2**31
_PROBE_RUNS_PER_RANK = 4


class LowRank(NamedTuple):
    """K ≈ factor.T @ factor."""

    factor: Floats  # (rank, n)
    pivots: Indices
    converged: bool

    def whitener(self) -> Floats:
        """The matrix that extends the factor to new points: whitener @ K(pivots, new)."""
        triangle = self.factor[:, self.pivots]
        inverse: Floats = scipy.linalg.solve_triangular(triangle, np.eye(len(triangle)), trans=1)
        return inverse


def pivoted_cholesky(matrix: Matrices, tolerance: float, max_rank: int) -> LowRank:
    """Factor one positive semi-definite matrix in n·rank² steps, without forming it.

    Stops when no entry is off by more than `tolerance` times the largest, or at `max_rank`.
    """
    packed = matrix.packed()
    residual = _core.diagonals(packed, matrix.n)[0]
    tolerance *= residual.max()
    factor = np.empty((min(max_rank, matrix.n), matrix.n))  # unused rows are never paged in
    pivots: list[int] = []
    for rank, new in enumerate(factor):
        pivot = int(residual.argmax())
        if residual[pivot] <= tolerance:
            break
        _core.fill_gram(packed._replace(rows=_core.pack(matrix.slots[:, [pivot]])), new[None, None])
        new -= factor[:rank, pivot] @ factor[:rank]
        new *= residual[pivot] ** -0.5
        residual -= new * new
        residual[pivot] = 0.0
        pivots.append(pivot)
        checkpoint()
    converged = bool(residual.max() <= tolerance)
    return LowRank(factor[: len(pivots)], np.array(pivots, np.intp), converged)


def dense_factors(matrices: Matrices, max_rank: int) -> list[Floats] | None:
    """A (rank, n) factor of each positive semi-definite matrix, unless one needs a higher rank."""
    max_rank = min(max_rank, factor_bytes() // (8 * matrices.n * matrices.count))
    factors = []
    for i in range(matrices.count):
        matrix = matrices.select(i)
        # A few of the runs are a cheap way to fail.
        probe = matrix.take(evenly_spaced(matrix.n, _PROBE_RUNS_PER_RANK * (max_rank + 1)))
        for points in (probe, matrix) if 4 * probe.n < matrix.n else (matrix,):
            low_rank = pivoted_cholesky(points, _EXACT, max_rank)
            if not low_rank.converged:
                return None
        factors.append(low_rank.factor)
    return factors


def factor_bytes() -> int:
    """What one call's dense factors may take, so that their copies leave half of our memory."""
    return min(_MOST_FACTOR_BYTES, memory_limit() // (2 * FACTOR_COPIES))


def evenly_spaced(n: int, most: int) -> Indices:
    """At most `most` of range(n), at the midpoints of equal strata."""
    count = min(n, most)
    return (2 * np.arange(count) + 1) * n // (2 * count)
