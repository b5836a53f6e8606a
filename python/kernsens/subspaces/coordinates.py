"""The two ways to choose coordinates vᵀz(x) on Fourier features, for given settings."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy

from kernsens import _core
from kernsens._base import interruptible
from kernsens._base.eigen import eigenpairs, leading_eigenpairs, oriented
from kernsens._base.schedule import Scheduler, checkpoint
from kernsens._base.types import Floats
from kernsens._core import Quantity
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.scaled import ScaledRuns

_ALL_EIGENVALUES = 128  # for this many features or fewer
_EXTRA_EIGENVALUES = 4
_STORED_VALUES = 2**23  # of the pseudo-gradients; above that, only their covariance is kept
_STRIP_RUNS = 1024
_MULTIPLY_ADD = 2.5e-11


class Variant(NamedTuple):
    """Of the aligned method.

    Any function of a perfect coordinate is aligned as well as it is, even one that folds it over
    and so loses y. `monotone` rules that out, by counting ∇g·∇f with its sign.
    """

    ridge: float
    monotone: bool


class Coordinates(NamedTuple):
    eigenvalues: Floats
    eigenvectors: Floats  # (D, at least dim)


def pseudo_inverse(
    runs: ScaledRuns,
    features: FourierFeatures,
    dim: int,
    scheduler: Scheduler,
    tolerance: float = 1e-9,
) -> Coordinates:
    """The leading eigenvectors of the pseudo-gradients (Romor, Tezzele, Lario and Rozza)."""
    count, rows = len(features.bias), runs.n * runs.q
    wanted = min(dim + _EXTRA_EIGENVALUES, count)
    if count > _ALL_EIGENVALUES and rows * count <= _STORED_VALUES:
        jacobians = runs.jacobians() / runs.total_weight**0.5
        p = features._each(Quantity.PSEUDO_GRADIENTS, runs.points(), jacobians, scheduler).reshape(
            rows, -1
        )

        def multiply(vectors: Floats) -> Floats:
            panels = np.hsplit(vectors, vectors.shape[1] // _core.VECTORS)
            return np.hstack([_core.normal_product(p, np.ascontiguousarray(v)) for v in panels])

        return Coordinates(*leading_eigenpairs(multiply, count, wanted, tolerance, dim))
    seconds = (
        features._seconds(Quantity.PSEUDO_GRADIENTS) + _MULTIPLY_ADD * count**2 / 2 * rows / runs.n
    )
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


def _pseudo_sum(runs: ScaledRuns, features: FourierFeatures) -> Floats:
    total = np.zeros((len(features.bias),) * 2)
    for strip in runs.strips(max(_STRIP_RUNS // runs.q, 8)):
        p = features._evaluate(Quantity.PSEUDO_GRADIENTS, strip.points(), strip.jacobians())
        total += interruptible.squares(p.reshape(-1, len(total)))
    return total


def aligned(
    runs: ScaledRuns,
    features: FourierFeatures,
    dim: int,
    variants: Sequence[Variant],
    scheduler: Scheduler,
    tolerance: float = 1e-9,
) -> list[Coordinates]:
    """For each variant, the g that maximise Σ (∇g·r)² / Σ ‖∇g‖² ‖r‖², one after another.

    r is the gradient of f. For later coordinates both r and ∇g lose their parts along the earlier
    coordinates' gradients, so that a coordinate is judged by what it adds.
    """
    count, q = len(features.bias), runs.q

    def quotient(earlier: Floats) -> Floats:
        seconds = _MULTIPLY_ADD * count**2 / 2 * (1 + q + earlier.shape[1])
        options: dict[str, Any] = {"least": 2048, "label": "Alignment", "scheduler": scheduler}
        return runs.mean(_quotient_sums, features, earlier, seconds=seconds, **options)

    first, results = quotient(np.empty((count, 0))), []
    for ridge, group in groupby(variants, lambda variant: variant.ridge):
        shared = _Quotient(first, ridge)
        for _, monotone in group:
            values, vectors = np.empty(dim), np.empty((count, dim))
            for j in range(dim):
                checkpoint()
                problem = _Quotient(quotient(vectors[:, :j]), ridge) if j else shared
                values[j], vectors[:, j] = problem.maximise(monotone, tolerance)
            results.append(Coordinates(values, oriented(vectors)))
    return results


def coordinate_gradients(sines: Floats, features: FourierFeatures, vectors: Floats) -> Floats:
    """(n, d, coordinates)."""
    return np.stack([sines @ (v[:, None] * features.weights) for v in vectors.T], axis=2)


def _quotient_sums(runs: ScaledRuns, features: FourierFeatures, earlier: Floats) -> Floats:
    """The numerator's matrix A, over the denominator's B, over each output's Σ ∇z·r."""
    count, weights = len(features.bias), features.weights
    sums = np.zeros((2 * count + runs.q, count))
    numerator, denominator, signed = np.split(sums, [count, 2 * count])
    for strip in runs.strips(_STRIP_RUNS):
        sines, residual = features._evaluate(Quantity.SINES, strip.points()), strip.jacobians()
        basis = np.empty((strip.n, runs.domain.d, 0))
        if earlier.size:
            basis = np.linalg.qr(coordinate_gradients(sines, features, earlier)).Q
            residual -= residual @ basis @ basis.mT
        for gradient, total in zip(residual.swapaxes(0, 1), signed, strict=True):
            products = gradient @ weights.T
            products *= sines
            numerator += interruptible.squares(products)
            total += products.sum(axis=0)
        sines *= np.linalg.norm(residual, axis=(1, 2))[:, None]
        denominator += interruptible.squares(sines) * interruptible.squares(weights.T)
        for direction in basis.transpose(2, 0, 1):
            denominator -= interruptible.squares(
                sines * (np.ascontiguousarray(direction) @ weights.T)
            )
    return sums


class _Quotient:
    """vᵀAv / vᵀ(B + ridge)v, with the ridge relative to B's mean eigenvalue.

    Its best values λ crowd just below 1. The eigenvalues λ / (1 − λ) of A against the misfit
    B + ridge − A are far apart, so the work is done on that matrix's Cholesky factor.
    """

    def __init__(self, sums: Floats, ridge: float) -> None:
        count = sums.shape[1]
        self._a, b, self._signed = np.split(sums, [count, 2 * count])
        ridge *= b.trace() / count if b.trace() > 0 else 1.0
        cholesky = partial(scipy.linalg.cholesky, lower=True, overwrite_a=True, check_finite=False)
        while True:  # more than once only if rounding in B − A exceeds the ridge
            misfit = (b - self._a).T
            misfit[np.diag_indices(count)] += ridge
            try:
                self._factor = interruptible.call(cholesky, misfit, multiply_adds=count**3 / 5)
                break
            except np.linalg.LinAlgError:
                ridge *= 100

    def maximise(self, monotone: bool, tolerance: float) -> tuple[float, Floats]:
        if monotone:
            whitened = np.linalg.svd(self._solve(self._signed.T, 0), full_matrices=False).U[:, :1]
        else:
            whitened = leading_eigenpairs(self._multiply, len(self._a), 1, tolerance)[1]
        vector = self._solve(whitened, 1)[:, 0]
        odds = float(vector @ self._a @ vector)
        return odds / (1 + odds), vector / np.linalg.norm(vector)

    def _multiply(self, columns: Floats) -> Floats:
        return self._solve(self._a @ self._solve(columns, 1), 0)

    def _solve(self, columns: Floats, transposed: Literal[0, 1]) -> Floats:
        return scipy.linalg.solve_triangular(
            self._factor, columns, transposed, lower=True, check_finite=False
        )
