"""The g = vᵀz that maximise Σ (∇g·r)² / Σ ‖∇g‖² ‖r‖², one after another.

r is the gradient of f. For later coordinates both r and ∇g lose their parts along the earlier
coordinates' gradients, so that a coordinate is judged by what it adds.

Any function of a perfect coordinate is aligned as well as it is, even one that folds it over and
so loses y. A `monotone` variant rules that out, by counting ∇g·r with its sign.

The best single coordinate need not be one of the best two, so a `joint` variant goes on to improve
them together.
"""

import math
from functools import partial
from itertools import groupby

import numpy as np
import scipy

from kernsens._base import interruptible
from kernsens._base.costs import COSTS
from kernsens._base.eigen import Eigenpairs, leading_eigenpairs, oriented, top_eigenvector
from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats
from kernsens._core import Quantity
from kernsens.models.inputs.scaled import ScaledRuns, Work
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.methods import base
from kernsens.subspaces.methods.base import BestOf, Problem, Request, Trial, Variant, lowest
from kernsens.subspaces.methods.descent import descend
from kernsens.subspaces.methods.joint import MOST_WEIGHTS, JointLoss

_RIDGES = 1e-11, 1e-9, 1e-7, 1e-5, 1e-3, 1e-2, 1e-1
_COARSE_RIDGES = 1e-11, 1e-7, 1e-3
_FOLDING_RISK = 2.0  # how much lower a squared error must be to justify a variant that may fold
_WORTHWHILE_GAIN = -math.log(0.9)  # in the logarithm of the error, for another step to be tried
_MOST_OCTAVES = 5
_POOR = 0.03  # a relative error above which the larger ridges are all tried


class Aligned(base.Method):
    matrices, takes_structure = 24, True

    def most_coordinates(self, features: FourierFeatures) -> int:
        return int(min(features.weights.shape))

    def variants(self, request: Request, dim: int) -> list[Variant]:
        ridge, monotone, joint = request
        if ridge is not None:
            return [Variant(ridge, bool(monotone), dim * bool(joint))]
        kinds = [
            (kind, 1.0 if kind else _FOLDING_RISK)
            for kind in (True, False)
            if monotone in (None, kind)
        ]
        alone = [Variant(r, kind, 0, risk) for r in _RIDGES for kind, risk in kinds]
        together = [Variant(r, kinds[0][0], dim, _FOLDING_RISK) for r in _COARSE_RIDGES[::2]]
        wanted = together if joint else alone + together * (joint is None and dim > 1)
        return sorted(wanted, key=lambda variant: variant.ridge)  # so that they share a factor

    def affordable(self, variants: list[Variant], features: int, request: Request) -> list[Variant]:
        return [v for v in variants if request.joint or (v.joint or 0) * features <= MOST_WEIGHTS]

    def firmer(self, variant: Variant, variants: list[Variant]) -> list[Variant]:
        alike = [v for v in variants if v.joint == variant.joint and v != variant]
        safest = any(v.monotone for v in alike)
        return [v for v in alike if v.monotone == safest and v.ridge >= variant.ridge]

    def fit(self, problem: Problem, variants: list[Variant]) -> list[Eigenpairs]:
        first, results = _means(problem, np.empty((len(problem.features.bias), 0))), []
        for ridge, group in groupby(variants, lambda variant: variant.ridge):
            quotient = _Quotient(first, ridge)
            for variant in group:
                value, vector = quotient.maximise(variant, problem.tolerance)
                pairs = Eigenpairs(np.array([value]), vector[:, None])
                if variant.joint:
                    starts = [_extended(problem, variant, pairs, variant.joint).vectors]
                    starts.append(quotient.leading(variant.joint))
                    pairs = Eigenpairs(*JointLoss(problem, ridge).minimised(starts))
                values, vectors = _extended(problem, variant, pairs, problem.dim)
                results.append(Eigenpairs(values, oriented(vectors)))
        return results

    def start(self, best_of: BestOf, scales: list[Floats], variants: list[Variant]) -> Trial:
        return best_of(scales, [v for v in variants if v.ridge in _COARSE_RIDGES] or variants)

    def improve(
        self, best_of: BestOf, origin: Trial, starts: list[Floats], variants: list[Variant]
    ) -> Trial:
        """By whole octaves, since a fit is dear and the error changes slowly."""
        kind = [v for v in variants if v._replace(ridge=0) == origin.variant._replace(ridge=0)]
        trials = {0.0: origin}

        def near() -> list[Variant]:
            """The best ridge so far, and its neighbours."""
            ridge = lowest(trials.values()).variant.ridge
            return [variant for variant in kind if 1e-3 < variant.ridge / ridge < 1e3]

        def cost(octaves: float) -> float:
            if octaves not in trials:
                trials[octaves] = best_of([origin.lengthscale * 2**octaves], near())
            return math.log(trials[octaves].score) if trials[octaves].score else -math.inf

        either = best_of([origin.lengthscale * 2, origin.lengthscale / 2], near())
        step = 1.0 if either.lengthscale[0] > origin.lengthscale[0] else -1.0
        trials[step] = either
        descend(cost, 0, step, _WORTHWHILE_GAIN, _MOST_OCTAVES)
        if (best := lowest(trials.values())).score < _POOR**2:
            return best
        return lowest([best, best_of([best.lengthscale], self.firmer(best.variant, variants))])


def _extended(problem: Problem, variant: Variant, pairs: Eigenpairs, dim: int) -> Eigenpairs:
    """To `dim` coordinates, one at a time."""
    values, vectors = pairs
    while len(values) < dim:
        checkpoint()
        quotient = _Quotient(_means(problem, vectors), variant.ridge)
        value, vector = quotient.maximise(variant, problem.tolerance)
        values, vectors = np.append(values, value), np.column_stack([vectors, vector])
    return Eigenpairs(values, vectors)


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

    def leading(self, count: int) -> Floats:
        """Roughly, the eigenvectors with the best values."""
        whitened = leading_eigenpairs(self._multiply, len(self._a), count, 1e-3).vectors
        return np.asarray(self._solve(whitened, trans="T"))

    def _multiply(self, columns: Floats) -> Floats:
        return np.asarray(self._solve(self._a @ self._solve(columns, trans="T")))
