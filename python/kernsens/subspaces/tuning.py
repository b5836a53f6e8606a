"""Chooses the features and the settings of nonlinear coordinates, by cross-validation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from kernsens._base.eigen import Eigenpairs
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Floats
from kernsens._core import Quantity
from kernsens.models.inputs.scaled import ScaledRuns
from kernsens.models.process.fitting import FIT_SECONDS, QUICK
from kernsens.models.validation import Folds
from kernsens.subspaces.covariance import spectrum
from kernsens.subspaces.dimension import EXACT, cannot_tell, held_out_squares
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.gradients import GradientMethod
from kernsens.subspaces.methods.base import Method, Problem, Request, Trial, Variant
from kernsens.subspaces.projection import Projection
from kernsens.subspaces.response import Response
from kernsens.subspaces.structures import (
    Additive,
    Dense,
    Structure,
    pairs_structure,
    simple_structures,
)

FEWEST_RUNS = 8

_TUNING_RUNS, _TUNING_FOLDS, _ENOUGH_HELD_OUT = 3000, 3, 100
_TOLERANCE, _FINAL_TOLERANCE = 1e-4, 1e-9  # of eigenvectors
_NOTHING_LEFT = 1e-9  # of the squared gradient
_TEMPERED = 0.97
_UNSTEADY = 1.2  # the ratio of squared errors by which a fit to all runs may exceed the tuned one
_CHECKED_RUNS = 1000
_HOPELESS = 100.0  # times the best squared error, from which no length scale would catch up
_SIMPLER_BY = 0.9  # the ratio of squared errors below which a later structure wins


class Tuned(Enum):
    """Which length scales are searched."""

    PER_INPUT = "auto"  # isotropic ones, and ones stretched along the inputs that matter little
    ISOTROPIC = "isotropic"


class Choice(NamedTuple):
    structure: Structure
    trial: Trial
    size: int  # how many coordinates

    def features(self) -> FourierFeatures:
        return self.structure.features(self.trial.lengthscale)


class _Fold(NamedTuple):
    training: ScaledRuns  # with gradients
    held_out: ScaledRuns

    def squares(self, features: FourierFeatures, vectors: Floats) -> Floats:
        """Of the held-out runs' errors: in y or, without y, in the gradients."""
        held = self.held_out
        if held.y is None:
            residual = unexplained_gradients(held, features, vectors)
            return np.asarray(np.square(residual).sum(axis=(1, 2)) / self.training.activity().sum())
        projection = Projection(held.domain, features, np.ascontiguousarray(vectors))
        return held_out_squares(Response(projection, QUICK), self.training, held)


def _simplest_best(choices: list[Choice]) -> Choice:
    least = min(choice.trial.score for choice in choices)
    return next(choice for choice in choices if _SIMPLER_BY * choice.trial.score <= least)


def _tempered(squares: Floats) -> Floats:
    """Their means along the last axis, with the greatest few cut down.

    Those are runs beyond the others, whose errors are the surface's and not the coordinates'.
    """
    most = np.quantile(squares, _TEMPERED, axis=-1, keepdims=True)
    return np.asarray(np.minimum(squares, most).mean(axis=-1))


def unexplained_gradients(runs: ScaledRuns, features: FourierFeatures, vectors: Floats) -> Floats:
    """(n, q, d): their parts across the coordinates' own gradients."""
    basis = features._gradient_basis(features._evaluate(Quantity.SINES, runs.points()), vectors)
    jacobians = runs.jacobians()
    return np.asarray(jacobians - jacobians @ basis @ basis.mT)


@dataclass(frozen=True)
class Tuner:
    """What stays fixed while the rest is tuned."""

    method: Method
    gradient_method: GradientMethod
    dense: Dense
    scales: Floats | Tuned
    structured: bool  # whether other features than the dense ones may be tried
    request: Request
    seed: int

    def has_choices(self, most: int, exact: bool) -> bool:
        several = len(self.method.variants(self.request, most)) > 1
        return isinstance(self.scales, Tuned) or several or not exact

    def choose(self, runs: ScaledRuns, most: int, exact: bool, scheduler: Scheduler) -> Choice:
        """With the fewest coordinates, up to `most`, that are as good as any more.

        Each number starts from the one before, so asking for more never gives a worse model.
        Unless the number is to be `exact`, the search ends at the first that is no help.
        """
        if not self.has_choices(most, exact):
            assert not isinstance(self.scales, Tuned)
            variant = self.method.variants(self.request, most)[0]
            return Choice(self.dense, Trial(math.nan, self.scales, variant, np.empty(0)), most)
        sample = runs.sample(_TUNING_RUNS)
        tasks = Folds.of(sample, self.seed, _TUNING_FOLDS, _ENOUGH_HELD_OUT).tasks(sample)
        if not tasks[0][0].n:
            raise ValueError("tuning needs runs at different points, and all are at the same")
        seconds = (runs.gradients is None) * FIT_SECONDS * len(tasks)
        folds = scheduler.map(
            self._fold, tasks, count=len(tasks), seconds=seconds, label="Gradients", blas=True
        )
        earlier: dict[str, Trial] = {}
        best = None
        for size in range(1, most + 1) if runs.y is not None else [most]:
            latest = self._best(folds, size, earlier, scheduler)
            if best is None or not cannot_tell(best.trial.squares, latest.trial.squares):
                best = latest
            if best.trial.score < EXACT**2 or (best is not latest and not exact):
                break
        assert best is not None
        return best

    def fit(
        self, runs: ScaledRuns, chosen: Choice, dim: int, scheduler: Scheduler
    ) -> tuple[Choice, Eigenpairs]:
        """To all the runs, which have gradients.

        Gradients can't see a jump between runs, so a fit can fail where the tuned ones did not.
        That shows on its own runs, and firmer variants are then tried.
        """
        features, tuned = chosen.features(), chosen.trial.variant
        problem = Problem(runs, features, dim, _FINAL_TOLERANCE, scheduler)
        fits, variants = (
            self.method.fit(problem, [tuned]),
            self.method.variants(self.request, chosen.size),
        )
        firmer = self.method.firmer(tuned, variants)
        if not firmer or runs.y is None:
            return chosen, fits[0]
        own = _Fold(*[runs.sample(_CHECKED_RUNS)] * 2)

        def error(fit: Eigenpairs) -> float:
            return float(_tempered(own.squares(features, fit.vectors[:, : chosen.size])))

        if error(fits[0]) < _UNSTEADY * chosen.trial.score + EXACT**2:
            return chosen, fits[0]
        fits += self.method.fit(problem, firmer)
        best = int(np.argmin(list(map(error, fits))))
        return chosen._replace(trial=chosen.trial._replace(variant=[tuned, *firmer][best])), fits[
            best
        ]

    def _best(
        self, folds: list[_Fold], size: int, earlier: dict[str, Trial], scheduler: Scheduler
    ) -> Choice:
        """`earlier` has each structure's best trial so far, and is brought up to date."""
        training, variants = folds[0].training, self.method.variants(self.request, size)
        tried, first = list(self._first_looks(folds, size, earlier, scheduler)), not earlier
        for number in np.argsort([choice.trial.score for choice in tried]):
            (structure, origin, _), best = tried[number], _simplest_best(tried).trial
            promising = origin.score <= best.score * (_HOPELESS if first else 1)
            if (
                promising
                and best.score > EXACT**2
                and structure.scalable
                and isinstance(self.scales, Tuned)
            ):
                best_of = partial(self._best_of, folds, structure, size, scheduler)
                starts = self._starts(structure, training) if first else [origin.lengthscale]
                tried[number] = Choice(
                    structure, self.method.improve(best_of, origin, starts, variants), size
                )
        earlier.update((choice.structure.name, choice.trial) for choice in tried)
        return _simplest_best(tried)

    def _first_looks(
        self, folds: list[_Fold], size: int, earlier: dict[str, Trial], scheduler: Scheduler
    ) -> Iterator[Choice]:
        """At each structure, the simplest first, until one is exact."""
        training, variants = folds[0].training, self.method.variants(self.request, size)
        todo: list[Structure] = [self.dense]
        if self.structured:
            leading = spectrum(training, self.gradient_method).vectors
            todo[:0] = simple_structures(training, leading, len(self.dense.unscaled.bias))
        while todo:
            structure = todo.pop(0)
            best_of = partial(self._best_of, folds, structure, size, scheduler)
            if before := earlier.get(structure.name):
                alike = [v for v in variants if v.joint or v.ridge == before.variant.ridge]
                trial = best_of([before.lengthscale], alike)
            elif isinstance(self.scales, Tuned):
                trial = self.method.start(best_of, self._starts(structure, training), variants)
            else:
                trial = best_of([self.scales], variants)
            yield (latest := Choice(structure, trial, size))
            if not todo or trial.score <= EXACT**2:
                return
            left = self._unexplained(training, latest)
            if (
                trial.variant.joint
                and np.square(left).sum() < _NOTHING_LEFT * np.square(training.jacobians()).sum()
            ):
                return  # the error is the surface's
            if isinstance(structure, Additive):
                todo[:0] = filter(None, [pairs_structure(training, left, structure)])

    def _unexplained(self, training: ScaledRuns, choice: Choice) -> Floats:
        problem = Problem(training, features := choice.features(), choice.size, _TOLERANCE, SERIAL)
        vectors = self.method.fit(problem, [choice.trial.variant])[0].vectors
        return unexplained_gradients(training, features, vectors[:, : choice.size])

    def _starts(self, structure: Structure, training: ScaledRuns) -> list[Floats]:
        activity, shapes = training.activity(), [np.ones(training.domain.d)]
        if self.scales is Tuned.PER_INPUT and training.domain.d > 1 and activity.any():
            # Half-way, in logarithms, to the inverse of the gradients' size; at most 32 times.
            shapes.append(np.maximum(activity / activity.max(), 1e-6) ** -0.25)
        return structure.starts(shapes, training.domain.variance)

    def _best_of(
        self,
        folds: list[_Fold],
        structure: Structure,
        size: int,
        scheduler: Scheduler,
        tried: list[Floats],
        variants: list[Variant],
    ) -> Trial:
        count = len(structure.features(tried[0]).bias)
        if not (variants := self.method.affordable(variants, count, self.request)):
            return Trial(math.inf, tried[0], Variant(), np.empty(0))
        tasks = [
            (structure.features(scale), fold, size, variants)
            for scale, fold in product(tried, folds)
        ]
        seconds = FIT_SECONDS * len(tasks)
        parts = scheduler.map(
            self._squares, tasks, count=len(tasks), seconds=seconds, label="Tuning", blas=True
        )
        squares = np.hstack(parts).reshape(len(variants), len(tried), -1)
        errors, handicaps = _tempered(squares), np.array([[v.handicap] for v in variants])
        # Among exact fits, a risk counts for more than the last digits do.
        scores = errors * handicaps + EXACT**2 * (handicaps - 1)
        i, j = np.unravel_index(scores.argmin(), scores.shape)
        return Trial(scores[i, j], tried[j], variants[i], squares[i, j])

    def _fold(self, training: ScaledRuns, held_out: ScaledRuns) -> _Fold:
        """Estimated gradients carry y, so they must come from the training runs alone."""
        return _Fold(self.gradient_method.complete(training), held_out)

    def _squares(
        self, features: FourierFeatures, fold: _Fold, size: int, variants: list[Variant]
    ) -> Floats:
        """(variants, held-out runs)."""
        fits: list[Eigenpairs] = self.method.fit(
            Problem(fold.training, features, size, _TOLERANCE, SERIAL), variants
        )
        return np.array([fold.squares(features, fit.vectors[:, :size]) for fit in fits])
