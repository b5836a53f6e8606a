"""The leading eigenvectors of the pseudo-gradients (Romor, Tezzele, Lario and Rozza)."""

from collections.abc import Callable

import numpy as np

from kernsens._base import interruptible
from kernsens._base.costs import COSTS
from kernsens._base.eigen import Eigenpairs, eigenpairs, leading_eigenpairs
from kernsens._base.types import Floats
from kernsens._core import VECTORS, Quantity, normal_product
from kernsens.models.inputs.scaled import ScaledRuns, Work
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.methods.base import FEWEST_TASK_RUNS, STRIP_RUNS, Method, Problem, Variant

_ALL_EIGENVALUES = 128  # for this many features or fewer
_EXTRA_EIGENVALUES = 4  # otherwise, to show the gap after `dim`
_STORED_VALUES = 2**23  # of the pseudo-gradients; above that, only their covariance is kept


class PseudoInverse(Method):
    matrices = 3

    def most_coordinates(self, features: FourierFeatures) -> int:
        features._require_full_rank()
        return len(features.bias)

    def fit(self, problem: Problem, variants: list[Variant]) -> list[Eigenpairs]:
        runs, count = problem.runs, len(problem.features.bias)
        if count <= _ALL_EIGENVALUES:
            return [eigenpairs(_covariance(problem))]
        few = runs.n * runs.q * count <= _STORED_VALUES
        multiply = _matrix_free(problem) if few else _covariance(problem).dot
        wanted = min(problem.dim + _EXTRA_EIGENVALUES, count)
        return [leading_eigenpairs(multiply, count, wanted, problem.tolerance, problem.dim)]


def _matrix_free(problem: Problem) -> Callable[[Floats], Floats]:
    """Applies the covariance PᵀP of the pseudo-gradients P, without forming it."""
    runs, features = problem.runs, problem.features
    jacobians = runs.jacobians() / runs.total_weight**0.5
    p = features._each(Quantity.PSEUDO_GRADIENTS, runs.points(), jacobians, problem.scheduler)
    p = p.reshape(-1, len(features.bias))

    def multiply(vectors: Floats) -> Floats:
        panels = np.hsplit(vectors, vectors.shape[1] // VECTORS)
        return np.hstack([normal_product(p, np.ascontiguousarray(v)) for v in panels])

    return multiply


def _covariance(problem: Problem) -> Floats:
    runs, features = problem.runs, problem.features
    seconds = features._seconds(Quantity.PSEUDO_GRADIENTS)
    seconds += COSTS.blas * runs.q * len(features.bias) ** 2 / 2
    work = Work("Pseudo-gradients", seconds, FEWEST_TASK_RUNS)
    return runs.mean(work, problem.scheduler, _outer_sum, features)


def _outer_sum(runs: ScaledRuns, features: FourierFeatures) -> Floats:
    total = np.zeros((len(features.bias),) * 2)
    for strip in runs.strips(max(STRIP_RUNS // runs.q, VECTORS)):
        p = features._evaluate(Quantity.PSEUDO_GRADIENTS, strip.points(), strip.jacobians())
        total += interruptible.squares(p.reshape(-1, len(total)))
    return total
