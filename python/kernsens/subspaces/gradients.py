"""Gradients for runs that have none, and a check on gradients that were given."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import scipy

from kernsens._base import interruptible
from kernsens._base.types import Floats
from kernsens._base.validate import require_memory, warn
from kernsens.models import gaussian_process
from kernsens.models.inputs.scaled import ScaledRuns

_SURROGATE = gaussian_process.Effort(rank=400, shapes=8, step=0.1)
_LOCAL_CENTRES = 2048
_CHECKED_RUNS, _FEWEST_CHECKED = 256, 10
_STRIP_RUNS = 1024

# Times, in multiply-adds.
_LSTSQ_WORK = 5  # per m³, for m unknowns
_TREE_WORK = 60  # per coordinate of a run, on each level of the tree
_DISTANCE_WORK = 50  # per coordinate of a run; at worst a search visits them all
_GATHER_WORK = 2000  # per coordinate of a neighbour; generous, to keep their copies small


@dataclass(frozen=True)
class GradientMethod(ABC):
    name: str

    @abstractmethod
    def _fewest_runs(self, d: int) -> int: ...

    @abstractmethod
    def _estimate(self, runs: ScaledRuns) -> ScaledRuns: ...

    def complete(self, runs: ScaledRuns) -> ScaledRuns:
        """The runs with gradients: their own, or else estimates, maybe at only some of them."""
        return self._estimate(self._enough(runs)) if runs.gradients is None else runs

    def covariance_root(self, runs: ScaledRuns) -> Floats | None:
        """Rows R with C = RᵀR, if it can average its estimate over the inputs' law exactly."""
        return None

    def _enough(self, runs: ScaledRuns) -> ScaledRuns:
        if runs.n < (needed := self._fewest_runs(runs.domain.d)):
            raise ValueError(
                f"gradient_method={self.name!r} needs at least {needed} runs to fit on with "
                f"{runs.domain.d} inputs; it has {runs.n}"
            )
        return runs


class _Surrogate(GradientMethod):
    def _fewest_runs(self, d: int) -> int:
        return 4  # one each for the level, the signal, the noise and the scale

    def _estimate(self, runs: ScaledRuns) -> ScaledRuns:
        z = runs.points()
        process = gaussian_process.fit(z, runs.outputs(), _SURROGATE, whiten=False)
        return runs.with_scaled_gradients(process.gradients(z))


class _LocalLinear(GradientMethod):
    def _fewest_runs(self, d: int) -> int:
        return d + 1

    def _estimate(self, runs: ScaledRuns) -> ScaledRuns:
        some = runs.sample(_LOCAL_CENTRES)
        slopes = _local_slopes(runs.points(), runs.outputs(), some.points())
        return some.with_scaled_gradients(slopes)


@dataclass(frozen=True)
class _Polynomial(GradientMethod):
    quadratic: bool

    def _fewest_runs(self, d: int) -> int:
        return 1 + d + self.quadratic * d * (d + 1) // 2

    def _estimate(self, runs: ScaledRuns) -> ScaledRuns:
        slope, hessian = self._fit(runs)
        gradients = np.tile(slope, (runs.n, 1, 1))
        if self.quadratic:
            changes = interruptible.product(runs.points(), np.hstack(list(hessian)))
            gradients += changes.reshape(gradients.shape)
        return runs.with_scaled_gradients(gradients)

    def covariance_root(self, runs: ScaledRuns) -> Floats:
        slope, hessian = self._fit(self._enough(runs))
        slope = slope + hessian @ runs.domain.mean
        rows = np.concatenate([slope[:, None], np.sqrt(runs.domain.variance)[:, None] * hessian], 1)
        if runs.metric_root is not None:
            rows = np.tensordot(runs.metric_root, rows, 1)
        return rows.reshape(-1, runs.domain.d)

    def _fit(self, runs: ScaledRuns) -> tuple[Floats, Floats]:
        """b (q, d) and H (q, d, d) of the least-squares fit c + bᵀz + zᵀHz/2."""
        d, q, size = runs.domain.d, runs.q, self._fewest_runs(runs.domain.d)
        require_memory(f"a fit of {size:,} coefficients", 40 * size**2)
        i, j = np.triu_indices(d if self.quadratic else 0)
        normal, level = np.zeros((size + q, size + q)), runs.outputs().mean(axis=0)
        for strip in runs.strips(_STRIP_RUNS):
            z = strip.points()
            rows = np.column_stack([np.ones(len(z)), z, z[:, i] * z[:, j], strip.outputs() - level])
            if strip.weights is not None:
                rows *= np.sqrt(strip.weights)[:, None]
            normal += interruptible.squares(rows)
        equations, work = (normal[:size, :size], normal[:size, size:]), _LSTSQ_WORK * size**3
        fitted = interruptible.call(np.linalg.lstsq, *equations, multiply_adds=work)[0].T
        hessian = np.zeros((q, d, d))
        hessian[:, i, j] = fitted[:, 1 + d :]
        return fitted[:, 1 : 1 + d], hessian + hessian.swapaxes(1, 2)


GRADIENT_METHODS = {
    method.name: method
    for method in (
        _Surrogate("surrogate"),
        _LocalLinear("local_linear"),
        _Polynomial("linear", quadratic=False),
        _Polynomial("quadratic", quadratic=True),
    )
}


def _local_slopes(z: Floats, y: Floats, centres: Floats) -> Floats:
    n, d = z.shape
    count = min(n, max(3 * (d + 1), round(n**0.5)))  # three per coefficient, or more
    building = _TREE_WORK * n * math.log2(n) * (d + 10)
    tree = interruptible.call(scipy.spatial.KDTree, z, multiply_adds=building)
    searching, fitting = _DISTANCE_WORK * n * d, count * d * (d + _GATHER_WORK)  # for one centre
    slopes = []
    for some in interruptible.steps(len(centres), searching + fitting):
        near = np.asarray(tree.query(centres[some], count)[1])
        x, values = (a[near] - a[near].mean(axis=1, keepdims=True) for a in (z, y))
        normal = interruptible.squares(x)
        normal += np.eye(d) * (1e-12 * np.trace(normal, axis1=1, axis2=2) + 1e-300)[:, None, None]
        solved = interruptible.call(np.linalg.solve, normal, x.mT @ values, multiply_adds=d**3 / 2)
        slopes.append(solved.mT)
    return np.concatenate(slopes)


def check_against_outputs(runs: ScaledRuns) -> None:
    """Warn if, between neighbouring runs, y doesn't change as the gradients say.

    By the trapezoidal rule the change is Σ_k ḡ_k Δz_k. Regressing it on those terms must give
    coefficients of 1: the alarm needs a misfit that they remove, and that is large beside the
    signal, the scatter and the rule's own error.
    """
    if runs.y is None or runs.gradients is None or runs.n < _FEWEST_CHECKED:
        return
    some = runs.sample(_CHECKED_RUNS)
    z, y, gradients = some.points(), some.outputs(), some.scaled_gradients()
    distances = np.vecdot(z, z) - 2 * z @ z.T
    np.fill_diagonal(distances, np.inf)
    near = distances.argmin(axis=1)
    # Each pair of neighbours once, and a coefficient of its own for an input per eight pairs.
    a = np.flatnonzero((near[near] != np.arange(len(z))) | (near > np.arange(len(z))))
    b, own = near[a], min(len(a) // 8, 20)
    for o in range(y.shape[1]):
        start, end = (gradients[rows, o] * (z[b] - z[a]) for rows in (a, b))
        terms, change = (start + end) / 2, y[b, o] - y[a, o]
        predicted = terms.sum(axis=1)
        largest = terms[:, np.argsort(-np.square(terms).sum(axis=0))[:own]]
        bending = np.square((end - start).sum(axis=1) / 2).sum()
        least = max(0.1 * max(change @ change, predicted @ predicted), 2 * bending)
        designs = predicted[:, None], np.column_stack([predicted, largest])
        if any(_removable(design, change - predicted) > least for design in designs):
            warn(
                "the gradients disagree with y: check that they are in the units of X, and that "
                "their columns are in the same order"
            )
            return


def _removable(design: Floats, misfit: Floats) -> float:
    """The sum of squares that a regression removes, or 0 if chance could account for it."""
    coefficients, _, rank, _ = np.linalg.lstsq(design, misfit)
    removed = design @ coefficients
    scatter = np.square(misfit - removed).sum() / (len(misfit) - rank)
    by_chance = rank + 2 * np.sqrt(10 * rank) + 20  # χ² passes this with probability below e⁻¹⁰
    return float(removed @ removed) if removed @ removed > by_chance * scatter else 0.0
