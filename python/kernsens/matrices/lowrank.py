"""The low-rank factor of a kernel matrix, shared by HSIC, kernel spectra and Gaussian processes."""

from typing import NamedTuple

import numpy as np
import scipy

from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats, Indices
from kernsens._loops import tiles
from kernsens.matrices.described import Matrices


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
    residual, columns = matrix.diagonals()[0], matrix.pack()
    tolerance *= residual.max()
    factor = np.empty((min(max_rank, matrix.n), matrix.n))  # unused rows are never paged in
    pivots: list[int] = []
    for rank, new in enumerate(factor):
        pivot = int(residual.argmax())
        if residual[pivot] <= tolerance:
            break
        row = matrix.take(slice(pivot, pivot + 1)).pack()
        tiles.gram(matrix.between(row, columns), new[None, None])
        new -= factor[:rank, pivot] @ factor[:rank]
        new *= residual[pivot] ** -0.5
        residual -= new * new
        residual[pivot] = 0.0
        pivots.append(pivot)
        checkpoint()
    converged = bool(residual.max() <= tolerance)
    return LowRank(factor[: len(pivots)], np.array(pivots, np.intp), converged)


def evenly_spaced(n: int, most: int) -> Indices:
    """At most `most` of range(n), at the midpoints of equal strata."""
    count = min(n, most)
    return (2 * np.arange(count) + 1) * n // (2 * count)
