"""The two ways to choose coordinates vᵀz(x) on Fourier features, for given settings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from kernsens._eigen import BLOCK, eigenpairs, leading_eigenpairs, oriented
from kernsens._loops import fourier
from kernsens._schedule import Scheduler, checkpoint
from kernsens._types import Floats
from kernsens.subspaces._fourier import FourierFeatures
from kernsens.subspaces._runs import Runs

_ALL_EIGENVALUES = 128  # for this many features or fewer
_EXTRA_EIGENVALUES = 4
_STORED_VALUES = 2**23  # of the pseudo-gradients; above that, only their covariance is kept
_BLOCK_RUNS = 1024
_MULTIPLY_ADD = 2.5e-11


class Coordinates(NamedTuple):
    eigenvalues: Floats
    eigenvectors: Floats  # (D, at least dim)


def pseudo_inverse(
    runs: Runs, features: FourierFeatures, dim: int, scheduler: Scheduler, tolerance: float = 1e-9
) -> Coordinates:
    """The leading eigenvectors of the pseudo-gradients (Romor, Tezzele, Lario and Rozza)."""
    count, rows = len(features.bias), np.size(runs.gradients) // runs.domain.d
    wanted = min(dim + _EXTRA_EIGENVALUES, count)
    if count > _ALL_EIGENVALUES and rows * count <= _STORED_VALUES:
        jacobians = runs.jacobians() / runs.total_weight**0.5
        p = features._each("pseudo_gradients", runs.points(), jacobians, scheduler).reshape(
            rows, -1
        )

        def multiply(vectors: Floats) -> Floats:
            blocks = np.hsplit(vectors, vectors.shape[1] // BLOCK)
            return np.hstack([fourier.normal_product(p, np.ascontiguousarray(v)) for v in blocks])

        return Coordinates(*leading_eigenpairs(multiply, count, wanted, tolerance, dim))
    seconds = features._seconds("pseudo_gradients") + _MULTIPLY_ADD * count**2 / 2 * rows / runs.n
    matrix = runs.mean(
        _pseudo_sum,
        features,
        seconds=seconds,
        least=2048,
        label="Pseudo-gradients",
        scheduler=scheduler,
    )
    if count <= _ALL_EIGENVALUES:
        return Coordinates(*eigenpairs(matrix))
    return Coordinates(*leading_eigenpairs(matrix.dot, count, wanted, tolerance, dim))


def _pseudo_sum(runs: Runs, features: FourierFeatures) -> Floats:
    total = np.zeros((len(features.bias),) * 2)
    for block in runs.blocks(max(_BLOCK_RUNS // np.shape(runs.gradients)[1], 8)):
        p = features._evaluate("pseudo_gradients", block.points(), block.jacobians())
        total += _squares(p.reshape(-1, len(total)))
    return total


def aligned(
    runs: Runs,
    features: FourierFeatures,
    dim: int,
    ridges: Sequence[float],
    scheduler: Scheduler,
    tolerance: float = 1e-9,
) -> list[Coordinates]:
    """For each ridge, the g that maximise Σ (∇g·r)² / Σ ‖∇g‖² ‖r‖², one after another.

    r is the gradient of f. For later coordinates both r and ∇g lose their parts along the earlier
    coordinates' gradients, so that a coordinate is judged by what it adds.
    """
    count, q = len(features.bias), np.shape(runs.gradients)[1]

    def quotient(earlier: Floats) -> Floats:
        seconds = _MULTIPLY_ADD * count**2 / 2 * (1 + q + earlier.shape[1])
        return runs.mean(
            _quotient_sums, features, earlier, seconds=seconds, least=2048, label="Alignment",
            scheduler=scheduler,
        )  # fmt: skip

    first, results = quotient(np.empty((count, 0))), []
    for ridge in ridges:
        values, vectors = np.empty(dim), np.empty((count, dim))
        for j in range(dim):
            checkpoint()
            values[j], vectors[:, j] = _maximise(
                quotient(vectors[:, :j]) if j else first, ridge, tolerance
            )
        results.append(Coordinates(values, oriented(vectors)))
    return results


def coordinate_gradients(sines: Floats, features: FourierFeatures, vectors: Floats) -> Floats:
    """(n, d, coordinates)."""
    return np.stack([sines @ (v[:, None] * features.weights) for v in vectors.T], axis=2)


def _quotient_sums(runs: Runs, features: FourierFeatures, earlier: Floats) -> Floats:
    """(2, D, D): the matrices of the numerator and of the denominator."""
    count, weights = len(features.bias), features.weights
    numerator, lengths, known = np.zeros((3, count, count))
    for block in runs.blocks(_BLOCK_RUNS):
        sines, residual = features._evaluate("sines", block.points()), block.jacobians()
        basis = np.empty((block.n, runs.domain.d, 0))
        if earlier.size:
            basis = np.linalg.qr(coordinate_gradients(sines, features, earlier)).Q
            residual -= residual @ basis @ basis.mT
        for gradient in residual.swapaxes(0, 1):
            numerator += _squares(sines * (gradient @ weights.T))
        sines *= np.linalg.norm(residual, axis=(1, 2))[:, None]
        lengths += _squares(sines)
        for direction in basis.transpose(2, 0, 1):
            known += _squares(sines * (np.ascontiguousarray(direction) @ weights.T))
    lengths *= weights @ weights.T
    lengths -= known
    return np.array([numerator, lengths])


def _maximise(quotient: Floats, ridge: float, tolerance: float) -> tuple[float, Floats]:
    """The top eigenpair of A v = λ (B + ridge) v, with the ridge relative to B's mean eigenvalue.

    The best λ crowd just below 1, but λ / (1 − λ), the eigenvalue of A against B + ridge − A, sets
    them far apart.
    """
    a, b = quotient
    misfit, floor = (b - a).T, max(b.trace() / len(b), 1e-300)
    misfit[np.diag_indices(len(b))] += ridge * floor
    factor, failed = scipy.linalg.lapack.dpotrf(misfit, lower=True, overwrite_a=True, clean=False)
    if failed:  # rounding in B − A exceeded the ridge
        return _maximise(quotient, 100 * ridge, tolerance)

    def solve(columns: Floats, transposed: int) -> Floats:
        solved: Floats = scipy.linalg.blas.dtrsm(1.0, factor, columns, lower=1, trans_a=transposed)
        return solved

    odds, vectors = leading_eigenpairs(lambda v: solve(a @ solve(v, 1), 0), len(b), 1, tolerance)
    vector = solve(vectors, 1)[:, 0]
    return odds[0] / (1 + odds[0]), vector / np.linalg.norm(vector)


def _squares(rows: Floats) -> Floats:
    return rows.T @ rows
