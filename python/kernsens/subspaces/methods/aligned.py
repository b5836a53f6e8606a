"""The g = vᵀz that maximise Σ (∇g·r)² / Σ ‖∇g‖² ‖r‖², one after another.

r is the gradient of f. For later coordinates both r and ∇g lose their parts along the earlier
coordinates' gradients, so that a coordinate is judged by what it adds.

Any function of a perfect coordinate is aligned as well as it is, even one that folds it over and
so loses y. A `monotone` variant rules that out, by counting ∇g·r with its sign.
"""

import math
from functools import partial
from itertools import groupby

import numpy as np
import scipy

from kernsens._base import interruptible
from kernsens._base.costs import COSTS
from kernsens._base.eigen import Eigenpairs, oriented, top_eigenvector
from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats
from kernsens._core import Quantity
from kernsens.models.inputs.scaled import ScaledRuns, Work
from kernsens.models.search import descend
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.methods import base
from kernsens.subspaces.methods.base import BestOf, Problem, Trial, Variant, lowest

_RIDGES = [10.0**k for k in range(-11, 0, 2)]
_FOLDING_RISK = 2.0  # how much lower a squared error must be to justify a variant that may fold
_WORTHWHILE_GAIN = -math.log(0.9)  # in the logarithm of the error, for another step to be tried
_MOST_OCTAVES = 5


class Aligned(base.Method):
    matrices = 24

    def most_coordinates(self, features: FourierFeatures) -> int:
        return int(min(features.weights.shape))

    def variants(self, ridge: float | None, monotone: bool | None) -> list[Variant]:
        if ridge is not None:
            return [Variant(ridge, bool(monotone))]
        every = [v for r in _RIDGES for v in (Variant(r, True), Variant(r, False, _FOLDING_RISK))]
        return [variant for variant in every if monotone in (None, variant.monotone)]

    def fit(self, problem: Problem, variants: list[Variant]) -> list[Eigenpairs]:
        count, dim = len(problem.features.bias), problem.dim
        first, results = _means(problem, np.empty((count, 0))), []
        for ridge, group in groupby(variants, lambda variant: variant.ridge):
            shared = _Quotient(first, ridge)
            for variant in group:
                values, vectors = np.empty(dim), np.empty((count, dim))
                for j in range(dim):
                    checkpoint()
                    quotient = _Quotient(_means(problem, vectors[:, :j]), ridge) if j else shared
                    values[j], vectors[:, j] = quotient.maximise(variant, problem.tolerance)
                results.append(Eigenpairs(values, oriented(vectors)))
        return results

    def search(self, best_of: BestOf, starts: list[Floats], variants: list[Variant]) -> Trial:
        """By whole octaves, since a fit is dear and the error changes slowly."""
        coarse = sorted({variant.ridge for variant in variants})[::2]
        origin = best_of(starts, [variant for variant in variants if variant.ridge in coarse])
        trials = {0.0: origin}

        def cost(octaves: float) -> float:
            if octaves not in trials:
                ridge = lowest(trials.values()).variant.ridge  # it and its neighbours in _RIDGES
                near = [variant for variant in variants if 1e-3 < variant.ridge / ridge < 1e3]
                trials[octaves] = best_of([origin.lengthscale * 2**octaves], near)
            return math.log(trials[octaves].score) if trials[octaves].score else -math.inf

        for step in (1, -1):
            if lowest(trials.values()) is origin:
                descend(cost, 0, step, _WORTHWHILE_GAIN, _MOST_OCTAVES)
        return lowest(trials.values())


def _means(problem: Problem, earlier: Floats) -> Floats:
    runs, features = problem.runs, problem.features
    seconds = COSTS.blas * len(features.bias) ** 2 / 2 * (1 + runs.q + earlier.shape[1])
    work = Work("Alignment", seconds, base.FEWEST_TASK_RUNS)
    return runs.mean(work, problem.scheduler, _sums, features, earlier)


def _parts(sums: Floats) -> list[Floats]:
    """Views of the numerator's matrix A, the denominator's B, and each output's Σ ∇z·r."""
    count = sums.shape[1]
    return np.split(sums, [count, 2 * count])


def _sums(runs: ScaledRuns, features: FourierFeatures, earlier: Floats) -> Floats:
    """The `_parts` in one array, so that tasks can be added up."""
    count, weights = len(features.bias), features.weights
    numerator, denominator, signed = _parts(sums := np.zeros((2 * count + runs.q, count)))
    overlaps = interruptible.squares(weights.T)
    for strip in runs.strips(base.STRIP_RUNS):
        sines, residual = features._evaluate(Quantity.SINES, strip.points()), strip.jacobians()
        basis = np.empty((strip.n, runs.domain.d, 0))
        if earlier.size:
            basis = features._gradient_basis(sines, earlier)
            residual -= residual @ basis @ basis.mT
        for gradient, total in zip(residual.swapaxes(0, 1), signed, strict=True):
            products = gradient @ weights.T
            products *= sines
            numerator += interruptible.squares(products)
            total += products.sum(axis=0)
        sines *= np.linalg.norm(residual, axis=(1, 2))[:, None]
        denominator += interruptible.squares(sines) * overlaps
        for direction in basis.transpose(2, 0, 1):
            along = np.ascontiguousarray(direction) @ weights.T
            denominator -= interruptible.squares(sines * along)
    return sums


class _Quotient:
    """vᵀAv / vᵀ(B + ridge)v, with the ridge relative to B's mean eigenvalue.

    Its best values λ crowd just below 1. The eigenvalues λ / (1 − λ) of A against the misfit
    B + ridge − A are far apart, so the work is done on that matrix's Cholesky factor.
    """

    def __init__(self, sums: Floats, ridge: float) -> None:
        self._a, b, self._signed = _parts(sums)
        ridge *= b.trace() / len(b) if b.trace() > 0 else 1.0
        cholesky = partial(scipy.linalg.cholesky, lower=True, overwrite_a=True, check_finite=False)
        while True:  # more than once only if rounding in B − A exceeds the ridge
            misfit = (b - self._a).T
            misfit[np.diag_indices(len(b))] += ridge
            try:
                factor = interruptible.call(cholesky, misfit, multiply_adds=len(b) ** 3 / 5)
                break
            except np.linalg.LinAlgError:
                ridge *= 100
        self._solve = partial(scipy.linalg.solve_triangular, factor, lower=True, check_finite=False)

    def maximise(self, variant: Variant, tolerance: float) -> tuple[float, Floats]:
        if variant.monotone:
            whitened = np.linalg.svd(self._solve(self._signed.T), full_matrices=False).U[:, 0]
        else:
            whitened = top_eigenvector(self._multiply, len(self._a), tolerance)
        vector = self._solve(whitened, trans="T")
        odds = float(vector @ self._a @ vector)
        return odds / (1 + odds), vector / np.linalg.norm(vector)

    def _multiply(self, columns: Floats) -> Floats:
        return np.asarray(self._solve(self._a @ self._solve(columns, trans="T")))
