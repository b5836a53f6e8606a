"""What centring needs to know about a kernel matrix K. src/kernels/centring.pxd defines it."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from kernsens import _core
from kernsens._base import interruptible
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats
from kernsens._core import Job
from kernsens.matrices.described import Matrices
from kernsens.matrices.pairs import column_sums


class Estimator(Enum):
    """V centres a matrix as HKH. U, which is unbiased, as K̃, which has no diagonal."""

    U = "u"
    V = "v"

    @property
    def has_diagonal(self) -> bool:
        return self is Estimator.V

    def divisor(self, n: int) -> float:
        """HSIC is the inner product of two centred matrices over this."""
        return _core.divisor(n, self is Estimator.U)


class Moments(NamedTuple):
    """Each field has one row, or entry, per matrix."""

    row_means: Floats  # of K
    diagonal: Floats  # of HKH
    trace: Floats
    diagonal_norm: Floats  # Σ diagonal²
    norm: Floats  # ‖HKH‖²; zero for a constant variable
    u_norm: Floats  # ‖K̃‖²; also zero if only one run differs

    @classmethod
    def of(cls, row_sums: Floats, squares: Floats, diagonal: Floats) -> "Moments":
        """From K's row sums, sum of squares and diagonal. It takes over their memory."""
        return cls(row_sums, diagonal, *_core.centre(row_sums, squares, diagonal))

    def offsets(self, estimator: Estimator) -> Floats:
        """The o for which K + o_a + o_b is centred."""
        return _core.centring_offsets(self.row_means, self.diagonal, estimator is Estimator.U)


def pairwise_moments(matrices: Matrices, scheduler: Scheduler) -> Moments:
    ones = Matrices.additive(np.full((1, matrices.n), 0.5))
    panels = column_sums(Job.SQUARES, matrices, ones, scheduler, diagonal=True)
    sums, squares = np.split(np.concatenate(panels, axis=-1)[:, 0], 2)
    return Moments.of(np.ascontiguousarray(sums), squares.sum(axis=1), matrices.diagonals())


def factored_moments(factors: list[Floats]) -> Moments:
    """Of K = factor.T @ factor."""
    return Moments.of(
        np.array([factor.sum(axis=1) @ factor for factor in factors]),
        np.array([np.square(interruptible.squares(factor.T)).sum() for factor in factors]),
        np.array([np.einsum("ja,ja->a", factor, factor) for factor in factors]),
    )


def weighted_row_means(matrices: Matrices, p: Floats, scheduler: Scheduler) -> Floats:
    """K p, where p is positive; zero elsewhere."""
    panels: list[Floats] = column_sums(
        Job.PLAIN, matrices, Matrices.outer(p), scheduler, diagonal=True
    )
    sums = np.concatenate(panels, axis=-1)[:, 0]
    return np.divide(sums, p, out=np.zeros_like(sums), where=p * p > np.finfo(float).tiny)
