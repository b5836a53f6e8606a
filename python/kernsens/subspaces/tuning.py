"""Chooses the length scales and the ridge, and measures the error, on runs kept apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Floats, Indices
from kernsens._base.validate import warn
from kernsens._core import Quantity
from kernsens.models.gaussian_process import QUICK
from kernsens.models.surface import Regressor, fit_surface, rrmse
from kernsens.subspaces.coordinates import (
    Coordinates,
    Variant,
    aligned,
    coordinate_gradients,
    pseudo_inverse,
)
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.gradients import with_gradients
from kernsens.subspaces.linear import spectrum
from kernsens.subspaces.results import Reduction, Validation
from kernsens.subspaces.scaled import ScaledRuns

FEWEST_RUNS = 8
VARIANTS = [Variant(10.0**k, monotone) for k in range(-11, 0, 2) for monotone in (True, False)]

_TUNING_RUNS = 3000
_TUNING_FOLDS = 3
_FOLDING_RISK = 2.0  # how much lower a squared error must be to justify a variant that may fold
_REPORTED_SHARE = 0.25
_MOST_REPORTED = 4000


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


@dataclass(frozen=True)
class Fitter:
    """What stays fixed while the settings are tuned."""

    name: str
    dim: int
    gradient_method: str
    base: FourierFeatures  # at length scales of 1

    def features(self, lengthscale: Floats | None) -> FourierFeatures:
        if lengthscale is None:
            return self.base
        return FourierFeatures(self.base.weights / lengthscale, self.base.bias)

    def fit(
        self,
        runs: ScaledRuns,
        features: FourierFeatures,
        variants: Sequence[Variant],
        scheduler: Scheduler,
        tolerance: float = 1e-9,
    ) -> list[Coordinates]:
        """For each variant; "pinv" has one, which it ignores."""
        if self.name == "pinv":
            return [pseudo_inverse(runs, features, self.dim, scheduler, tolerance)]
        return aligned(runs, features, self.dim, variants, scheduler, tolerance)


class Setting(NamedTuple):
    score: float
    lengthscale: Floats | None
    variant: Variant


class _Fold(NamedTuple):
    training: ScaledRuns  # with gradients
    held_out: ScaledRuns


def tune(
    method: Fitter,
    runs: ScaledRuns,
    lengthscale: Floats | str | None,
    variants: Sequence[Variant],
    scheduler: Scheduler,
) -> Setting:
    """A compass search on the cross-validated error, over the length scale's size and shape.

    The shapes are isotropic, and stretched along the inputs that matter little.
    """
    tasks = [
        (runs, rows, method.gradient_method)
        for rows in np.array_split(range(runs.n), _TUNING_FOLDS)
    ]
    folds = scheduler.map(
        _fold,
        tasks,
        count=len(tasks),
        seconds=float(runs.gradients is None),
        label="Gradients",
        blas=True,
    )

    def best_of(scales: Sequence[Floats | None], variants: Sequence[Variant]) -> Setting:
        errors = scheduler.map(
            _errors,
            ((method, fold, scale, variants) for scale in scales for fold in folds),
            count=len(scales) * len(folds),
            seconds=1.0,
            label="Tuning",
            blas=True,
        )
        totals = np.reshape(errors, (len(scales), len(folds), len(variants), -1)).sum(axis=1)
        scores = totals.prod(axis=2) ** (1 / totals.shape[2])
        scores *= [1 if variant.monotone else _FOLDING_RISK for variant in variants]
        i, j = np.unravel_index(scores.argmin(), scores.shape)
        return Setting(scores[i, j], scales[i], variants[j])

    if not isinstance(lengthscale, str):
        return best_of([lengthscale], variants)
    activity = folds[0].training.activity()
    shapes = [np.ones(runs.domain.d)]
    if lengthscale == "auto" and runs.domain.d > 1 and activity.any():
        shapes.append(np.maximum(activity / activity.max(), 1e-6) ** -0.25)
    # Each shape is sized so that a typical feature turns by the same angle across the inputs.
    starts = [shape * math.sqrt(runs.domain.variance @ shape**-2.0) for shape in shapes]
    if method.name == "pinv":  # its useful window is narrow, and a fit is cheap
        best = best_of([start * 2 ** (k / 2) for start in starts for k in range(-5, 5)], variants)
        assert best.lengthscale is not None
        return min(
            best, best_of([best.lengthscale * 2**k for k in (-0.25, 0.25)], variants), key=_score
        )

    coarse = sorted({variant.ridge for variant in variants})[::2]
    best = best_of(starts, [variant for variant in variants if variant.ridge in coarse])
    for factor in (2.0, 0.5):
        origin = best
        for _ in range(5):
            assert best.lengthscale is not None
            near = [v for v in variants if 1e-3 < v.ridge / best.variant.ridge < 1e3]
            moved = best_of([best.lengthscale * factor], near)
            gained = moved.score < 0.9 * best.score
            best = min(best, moved, key=_score)
            if not gained:
                break
        if best is not origin:
            break
    return best


def _score(setting: Setting) -> float:
    return setting.score


def _fold(runs: ScaledRuns, rows: Indices, gradient_method: str) -> _Fold:
    """Estimated gradients carry y, so they must come from the training runs alone."""
    training = runs.take(np.delete(np.arange(runs.n), rows))
    return _Fold(with_gradients(training, gradient_method), runs.take(rows))


def _errors(
    method: Fitter, fold: _Fold, scale: Floats | None, variants: Sequence[Variant]
) -> Floats:
    """Per variant: the held-out squared error of y or, without y, of the gradients.

    With several coordinates the first is also judged alone. Otherwise it may be a poor one that
    the others patch up, and such a surface fails just outside the runs.
    """
    features, held_out = method.features(scale), fold.held_out
    fits = method.fit(fold.training, features, variants, SERIAL, tolerance=1e-4)
    errors = []
    for vectors in (fit.eigenvectors[:, :k] for fit in fits for k in sorted({1, method.dim})):
        if held_out.y is None:
            sines, residual = (
                features._evaluate(Quantity.SINES, held_out.points()),
                held_out.jacobians(),
            )
            basis = np.linalg.qr(coordinate_gradients(sines, features, vectors)).Q
            residual -= residual @ basis @ basis.mT
        else:
            reduction = Reduction(held_out.domain, features, vectors)
            residual = held_out.y - _predictions(reduction, fold, None, quick=True)
            if held_out.metric_root is not None:
                residual = residual @ held_out.metric_root.T
            if held_out.weights is not None:
                residual *= np.sqrt(held_out.weights)[:, None]
        errors.append(np.square(residual).sum())
    return np.array(errors)


def _predictions(
    reduction: Reduction, fold: _Fold, regressor: Regressor | None, quick: bool = False
) -> Floats:
    training, held_out = fold
    assert training.table is not None and held_out.table is not None  # noqa: PT018
    active, y = reduction(training.table), training.outputs()
    surface = fit_surface(active, y, None, QUICK) if quick else fit_surface(active, y, regressor)
    return surface.mean(reduction(held_out.table))


def validate(
    method: Fitter,
    features: FourierFeatures,
    variant: Variant,
    runs: ScaledRuns,
    folds: list[Indices],
    regressor: Regressor | None,
    scheduler: Scheduler = SERIAL,
) -> Validation:
    tasks = [(method, features, variant, runs, rows, regressor) for rows in folds]
    parts = scheduler.map(
        _both, tasks, count=len(tasks), seconds=1.0, label="Validation", blas=True
    )
    nonlinear, linear = np.concatenate(parts, axis=1)
    y = runs.outputs()[np.concatenate(folds)]
    noise = (np.quantile(np.abs(y - nonlinear), 0.95, axis=0) / 1.96) ** 2
    if (y == y[0]).all():
        warn("y is the same in all the held-out runs, so cv_error is NaN")
        return Validation(math.nan, math.nan, noise)
    return Validation(rrmse(y, nonlinear), rrmse(y, linear), noise)


def _both(
    method: Fitter,
    features: FourierFeatures,
    variant: Variant,
    runs: ScaledRuns,
    rows: Indices,
    regressor: Regressor | None,
) -> Floats:
    """The held-out predictions of the nonlinear subspace and of the linear one."""
    fold = _fold(runs, rows, method.gradient_method)
    nonlinear = method.fit(fold.training, features, [variant], SERIAL)[0].eigenvectors
    linear = spectrum(fold.training, method.gradient_method, SERIAL)[1]
    return np.array([
        _predictions(Reduction(runs.domain, basis, vectors[:, : method.dim]), fold, regressor)
        for basis, vectors in ((features, nonlinear), (None, linear))
    ])  # fmt: skip
