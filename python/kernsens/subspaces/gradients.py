"""Gradients for runs that have none."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import scipy

from kernsens._base import interruptible
from kernsens._base.types import Floats
from kernsens._base.validate import require_memory
from kernsens.models.inputs.scaled import ScaledRuns
from kernsens.models.process.fitting import SURROGATE
from kernsens.models.surface import Examples, fit_surface

_LOCAL_CENTRES = 2048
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
    def fewest_runs(self, d: int) -> int: ...

    @abstractmethod
    def _estimate(self, runs: ScaledRuns) -> ScaledRuns: ...

    def complete(self, runs: ScaledRuns) -> ScaledRuns:
        """The runs with gradients: their own, or else estimates, maybe at only some of them."""
        return self._estimate(runs) if runs.gradients is None else runs

    def covariance_root(self, runs: ScaledRuns) -> Floats | None:
        """Rows R with C = RᵀR, if it can average its estimate over the inputs' law exactly."""
        return None

    def require_enough(self, runs: ScaledRuns) -> None:
        """Of all the runs. A fold or a replicate may have fewer, and then does what it can."""
        d = int((~runs.domain.categorical).sum())
        if runs.gradients is None and runs.n < (needed := self.fewest_runs(d)):
            raise ValueError(
                f"gradient_method={self.name!r} needs at least {needed} runs to fit on with "
                f"{d} inputs; it has {runs.n}"
            )


class _Surrogate(GradientMethod):
    def fewest_runs(self, d: int) -> int:
        return 4  # one each for the level, the signal, the noise and the scale

    def _estimate(self, runs: ScaledRuns) -> ScaledRuns:
        columns, counts = runs.inputs().by_row(), runs.domain.level_counts
        examples = Examples(columns, counts, runs.outputs())
        surface, _ = fit_surface(examples, SURROGATE)
        return replace(runs, gradients=surface.gradients(columns))


class _LocalLinear(GradientMethod):
    def fewest_runs(self, d: int) -> int:
        return d + 1

    def _estimate(self, runs: ScaledRuns) -> ScaledRuns:
        some = runs.sample(_LOCAL_CENTRES)
        z, centres = (np.hstack([part.points(), part.indicators()]) for part in (runs, some))
        slopes = _local_slopes(z, runs.outputs(), centres)
        return some.with_scaled_gradients(slopes[..., : runs.domain.d])


@dataclass(frozen=True)
class _Polynomial(GradientMethod):
    quadratic: bool

    def fewest_runs(self, d: int) -> int:
        return 1 + d + self.quadratic * d * (d + 1) // 2

    def _estimate(self, runs: ScaledRuns) -> ScaledRuns:
        slope, hessian = self._fit(runs)
        gradients = np.tile(slope, (runs.n, 1, 1))
        if self.quadratic:
            changes = interruptible.product(runs.points(), np.hstack(list(hessian)))
            gradients += changes.reshape(gradients.shape)
        return runs.with_scaled_gradients(gradients)

    def covariance_root(self, runs: ScaledRuns) -> Floats:
        slope, hessian = self._fit(runs)
        slope = slope + hessian @ runs.domain.mean
        rows = np.concatenate([slope[:, None], np.sqrt(runs.domain.variance)[:, None] * hessian], 1)
        return runs.in_metric(rows.reshape(runs.q, -1)).reshape(-1, runs.domain.d)

    def _fit(self, runs: ScaledRuns) -> tuple[Floats, Floats]:
        """b (q, d) and H (q, d, d) of the least-squares fit c + bᵀz + zᵀHz/2.

        Each level of a categorical input has a constant of its own.
        """
        d, q = runs.domain.d, runs.q
        size = self.fewest_runs(d) + int(runs.domain.level_counts.sum())
        require_memory(f"a fit of {size:,} coefficients", 40 * size**2)
        i, j = np.triu_indices(d if self.quadratic else 0)
        normal, level = np.zeros((size + q, size + q)), runs.outputs().mean(axis=0)
        for strip in runs.strips(_STRIP_RUNS):
            z = strip.points()
            terms = np.ones(len(z)), z, z[:, i] * z[:, j], strip.indicators()
            rows = np.column_stack([*terms, strip.outputs() - level])
            if strip.weights is not None:
                rows *= np.sqrt(strip.weights)[:, None]
            normal += interruptible.squares(rows)
        equations, work = (normal[:size, :size], normal[:size, size:]), _LSTSQ_WORK * size**3
        fitted = interruptible.call(np.linalg.lstsq, *equations, multiply_adds=work)[0].T
        hessian = np.zeros((q, d, d))
        hessian[:, i, j] = fitted[:, 1 + d : 1 + d + len(i)]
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
