"""Chooses the length scales and the ridge, and measures the error, on runs kept apart."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import partial
from itertools import product
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kernsens._base.eigen import Eigenpairs
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Floats, Indices
from kernsens._base.validate import warn
from kernsens._core import Quantity
from kernsens.models.gaussian_process import FIT_SECONDS, QUICK, THOROUGH, Effort
from kernsens.models.inputs.scaled import ScaledRuns
from kernsens.models.surface import Regressor, fit_surface, rrmse
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.gradients import GradientMethod
from kernsens.subspaces.linear import spectrum
from kernsens.subspaces.methods.base import Method, Problem, Trial, Variant
from kernsens.subspaces.parts import Reduction, Validation

T = TypeVar("T")

FEWEST_RUNS = 8  # two to report on, and two in each fold
_TUNING_RUNS = 3000
_TUNING_FOLDS = 3
_REPORTED_SHARE = 0.25
_MOST_REPORTED = 4000
_FINAL_TOLERANCE, _TUNING_TOLERANCE = 1e-9, 1e-4  # of eigenvectors
_NORMAL_95 = 1.96


class Tuned(Enum):
    """Which length scales are searched."""

    PER_INPUT = "auto"  # isotropic ones, and ones stretched along the inputs that matter little
    ISOTROPIC = "isotropic"


class Split(NamedTuple):
    """The runs that tuning may see, and the folds of the others, on which the error is reported."""

    tuning: Indices
    reported: list[Indices]

    @classmethod
    def of(cls, n: int, rng: np.random.Generator, report: bool) -> "Split":
        rows = rng.permutation(n)
        held = min(round(_REPORTED_SHARE * n), _MOST_REPORTED) if report else 0
        folds = 1 if held == _MOST_REPORTED else 2
        return cls(rows[held:][:_TUNING_RUNS], np.array_split(rows[:held], folds))


class _Fold(NamedTuple):
    training: ScaledRuns  # with gradients
    held_out: ScaledRuns

    def predict(self, reduction: Reduction, regressor: Regressor | None, effort: Effort) -> Floats:
        active, y = reduction(self.training.inputs()), self.training.outputs()
        return fit_surface(active, y, regressor, effort).mean(reduction(self.held_out.inputs()))

    def squared_error(self, features: FourierFeatures, vectors: Floats) -> float:
        """On the held-out runs: of y or, without y, of the gradients."""
        runs = self.held_out
        if runs.y is None:
            sines = features._evaluate(Quantity.SINES, runs.points())
            basis, residual = features._gradient_basis(sines, vectors), runs.jacobians()
            residual -= residual @ basis @ basis.mT
        else:
            predicted = self.predict(Reduction(runs.domain, features, vectors), None, QUICK)
            residual = runs.weighted((runs.y - predicted)[..., None])
        return float(np.square(residual).sum())


@dataclass(frozen=True)
class Fitter:
    """What stays fixed while the settings are tuned."""

    method: Method
    dim: int
    gradient_method: GradientMethod
    unscaled: FourierFeatures  # at length scales of 1
    regressor: Regressor | None

    def features(self, lengthscale: Floats) -> FourierFeatures:
        unscaled = self.unscaled
        return FourierFeatures(unscaled.weights / lengthscale, unscaled.bias, unscaled.amplitude)

    def fit(self, runs: ScaledRuns, chosen: Trial, scheduler: Scheduler = SERIAL) -> Eigenpairs:
        features = self.features(chosen.lengthscale)
        problem = Problem(runs, features, self.dim, _FINAL_TOLERANCE, scheduler)
        return self.method.fit(problem, [chosen.variant])[0]

    def tune(
        self,
        runs: ScaledRuns,
        scales: Floats | Tuned,
        variants: list[Variant],
        scheduler: Scheduler,
    ) -> Trial:
        """The settings with the least cross-validated error."""
        tasks = [(runs, rows) for rows in np.array_split(range(runs.n), _TUNING_FOLDS)]
        folds = _fits(self._fold, tasks, "Gradients", scheduler, dear=runs.gradients is None)

        def best_of(tried: list[Floats], variants: list[Variant]) -> Trial:
            task = partial(self._errors, variants=variants)
            errors = _fits(task, list(product(tried, folds)), "Tuning", scheduler)
            totals = np.reshape(errors, (len(tried), len(folds), len(variants), -1)).sum(axis=1)
            scores = totals.prod(axis=2) ** (1 / totals.shape[2])
            scores *= [variant.handicap for variant in variants]
            i, j = np.unravel_index(scores.argmin(), scores.shape)
            return Trial(scores[i, j], tried[i], variants[j])

        if not isinstance(scales, Tuned):
            return best_of([scales], variants)
        activity, shapes = folds[0].training.activity(), [np.ones(runs.domain.d)]
        if scales is Tuned.PER_INPUT and runs.domain.d > 1 and activity.any():
            # Half-way, in logarithms, to the inverse of the gradients' size; at most 32 times.
            shapes.append(np.maximum(activity / activity.max(), 1e-6) ** -0.25)
        # Each shape is sized so that a typical feature turns by the same angle across the inputs.
        starts = [shape * math.sqrt(runs.domain.variance @ shape**-2.0) for shape in shapes]
        return self.method.search(best_of, starts, variants)

    def validate(
        self, runs: ScaledRuns, folds: list[Indices], chosen: Trial, scheduler: Scheduler = SERIAL
    ) -> Validation:
        tasks = [(runs, rows, chosen) for rows in folds]
        nonlinear, linear = np.concatenate(_fits(self._both, tasks, "Validation", scheduler), 1)
        y = runs.outputs()[np.concatenate(folds)]
        noise = (np.quantile(np.abs(y - nonlinear), 0.95, axis=0) / _NORMAL_95) ** 2
        if (y == y[0]).all():
            warn("y is the same in all the held-out runs, so cv_error is NaN")
            return Validation(math.nan, math.nan, noise)
        return Validation(rrmse(y, nonlinear), rrmse(y, linear), noise)

    def _fold(self, runs: ScaledRuns, rows: Indices) -> _Fold:
        """Estimated gradients carry y, so they must come from the training runs alone."""
        training = runs.take(np.delete(np.arange(runs.n), rows))
        return _Fold(self.gradient_method.complete(training), runs.take(rows))

    def _errors(self, lengthscale: Floats, fold: _Fold, variants: list[Variant]) -> list[float]:
        """For each variant. With several coordinates the first is also judged alone.

        It might otherwise be a poor one that the others patch up, and such a surface fails just
        outside the runs.
        """
        features = self.features(lengthscale)
        problem = Problem(fold.training, features, self.dim, _TUNING_TOLERANCE, SERIAL)
        fits, sizes = self.method.fit(problem, variants), sorted({1, self.dim})
        return [fold.squared_error(features, fit.vectors[:, :k]) for fit in fits for k in sizes]

    def _both(self, runs: ScaledRuns, rows: Indices, chosen: Trial) -> list[Floats]:
        """The held-out predictions of the nonlinear subspace and of the linear one."""
        fold, features = self._fold(runs, rows), self.features(chosen.lengthscale)
        nonlinear = self.fit(fold.training, chosen).vectors[:, : self.dim]
        linear = spectrum(fold.training, self.gradient_method).vectors[:, : self.dim]
        both = Reduction(runs.domain, features, nonlinear), Reduction(runs.domain, None, linear)
        return [fold.predict(reduction, self.regressor, THOROUGH) for reduction in both]


def _fits(
    fit: Callable[..., T], tasks: list[Any], label: str, scheduler: Scheduler, dear: bool = True
) -> list[T]:
    seconds = dear * FIT_SECONDS * len(tasks)
    return scheduler.map(fit, tasks, count=len(tasks), seconds=seconds, label=label, blas=True)
