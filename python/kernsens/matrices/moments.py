"""What HSIC needs to know about one kernel matrix K, with H the centring matrix."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval

from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Floats
from kernsens._loops import moments
from kernsens.kernels import Gaussian, Kernel
from kernsens.matrices.described import Form, Matrices
from kernsens.matrices.pairs import column_sums, pair_sums

_ROUNDING = 3e-14  # of a centred sum of squares, relative to the uncentred one


class Moments(NamedTuple):
    """Each field has one row, or entry, per matrix."""

    row_means: Floats  # of K
    diagonal: Floats  # of HKH
    trace: Floats
    diagonal_norm: Floats  # Σ diagonal²
    norm: Floats  # ‖HKH‖²
    u_norm: Floats  # ‖K̃‖², for the U-centred matrix

    def offsets(self, estimator: str) -> Floats:
        """The o for which K + o_a + o_b is HKH ("v"), or K̃ off the diagonal ("u")."""
        n = self.diagonal.shape[1]
        offsets: Floats = self.row_means.mean(axis=1, keepdims=True) / 2 - self.row_means
        if estimator == "u":
            offsets += (self.diagonal - self.trace[:, None] / (2 * (n - 1))) / (n - 2)
        return offsets


def u_product(product: Floats, diagonals: Floats, traces: Floats, n: int) -> Floats:
    """⟨K̃, L̃⟩ from ⟨HKH, HLH⟩, the inner product of their diagonals and the product of traces."""
    return product - n / (n - 2) * diagonals + traces / ((n - 1) * (n - 2))


def is_sortable(kernel: Kernel) -> bool:
    """Whether sorted values give the kernel's sums in linear time."""
    return isinstance(kernel, Gaussian) or kernel._running() is not None


def sorted_moments(kernel: Kernel, ascending: Floats) -> Moments:
    diagonal: Floats | float = 1.0
    if (running := kernel._running()) is None:
        sums, squares = moments.gaussian(ascending)
    else:
        sums, squares = moments.running(ascending, *running)
        if not running.rate:
            flipped, size = running.table[::-1], len(running.table)
            coefficients = np.trim_zeros(
                np.array([flipped.trace(k) for k in range(1 - size, 1)]), "b"
            )
            diagonal = polyval(ascending, coefficients) if coefficients.size else 0.0
    return _centred(sums, squares, diagonal)


def sorted_row_means(kernel: Kernel, ascending: Floats) -> Floats:
    if is_sortable(kernel):
        return sorted_moments(kernel, ascending).row_means
    means = np.empty_like(ascending)
    for row, out in zip(ascending, means, strict=True):  # ties make the distinct values few
        values, inverse, counts = np.unique(row, return_inverse=True, return_counts=True)
        matrix = Matrices.of(kernel._form(), values[None])
        out[:] = weighted_row_means(matrix, counts / len(row), SERIAL)[0, inverse]
    return means


def tiled_moments(matrices: Matrices, scheduler: Scheduler) -> Moments:
    ones = Matrices.of(Form("nothing"), np.zeros((1, matrices.n)), 0.5)
    panels = column_sums("squares", matrices, ones, scheduler, diagonal=True)
    sums, squares = np.split(np.concatenate(panels, axis=-1)[:, 0], 2)
    return _centred(sums, squares.sum(axis=1), matrices.diagonals())


def factored_moments(factors: list[Floats]) -> Moments:
    """Of K = factor.T @ factor."""
    return _centred(
        np.array([factor.sum(axis=1) @ factor for factor in factors]),
        np.array([np.square(factor @ factor.T).sum() for factor in factors]),
        np.array([np.einsum("ja,ja->a", factor, factor) for factor in factors]),
    )


def weighted_row_means(matrices: Matrices, p: Floats, scheduler: Scheduler) -> Floats:
    """K p, where p is positive; zero elsewhere."""
    outer = Matrices.of(Form("product"), p[None])
    panels = column_sums("plain", matrices, outer, scheduler, diagonal=True)
    sums = np.concatenate(panels, axis=-1)[:, 0]
    return np.divide(sums, p, out=np.zeros_like(sums), where=p > 1e-150)


def weighted_norms(centred: Matrices, p: Floats, scheduler: Scheduler) -> Floats:
    """Σ p_a p_b K_ab²."""
    outer = Matrices.of(Form("product"), np.sqrt(p)[None])
    return pair_sums("squares", centred, outer, scheduler, diagonal=True)[centred.count :, 0]


def _centred(row_sums: Floats, squares: Floats, raw_diagonal: Floats | float) -> Moments:
    n = row_sums.shape[1]
    means = np.divide(row_sums, n, out=row_sums)
    overall = means.mean(axis=1, keepdims=True)
    diagonal = means - overall
    norm = squares - n * (2 * np.vecdot(diagonal, diagonal) + n * overall[:, 0] ** 2)
    diagonal *= -2
    diagonal += raw_diagonal - overall
    constant = norm <= _ROUNDING * squares
    diagonal[constant] = norm[constant] = 0.0
    trace, diagonal_norm = diagonal.sum(axis=1), np.vecdot(diagonal, diagonal)
    u_norm = u_product(norm, diagonal_norm, trace**2, max(n, 3))
    u_norm[u_norm <= 10 * _ROUNDING * squares] = 0.0  # as when one run alone differs
    return Moments(means, diagonal, trace, diagonal_norm, norm, u_norm)
