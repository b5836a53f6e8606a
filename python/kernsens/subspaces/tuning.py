"""Chooses the features, the settings and the number of nonlinear coordinates."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import NamedTuple

import numpy as np

from kernsens._base.eigen import Eigenpairs
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats
from kernsens.models.inputs.scaled import ScaledRuns
from kernsens.models.process.fitting import FIT_SECONDS
from kernsens.models.validation import Folds
from kernsens.subspaces.covariance import spectrum
from kernsens.subspaces.dimension import EXACT, cannot_tell
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.gradients import GradientMethod
from kernsens.subspaces.methods.base import Method, Problem, Request, Trial
from kernsens.subspaces.scoring import Fold, Scorer, tempered
from kernsens.subspaces.structures import (
    Additive,
    Dense,
    Structure,
    pairs_structure,
    simple_structures,
)

FEWEST_RUNS = 8

_TUNING_RUNS, _TUNING_FOLDS, _ENOUGH_HELD_OUT = 3000, 3, 100
_CHECKED_RUNS = 1000
_TOLERANCE = 1e-9  # of the final eigenvectors
_NOTHING_LEFT = 1e-9  # of the squared gradient

# Ratios of squared errors:
_HOPELESS = 100.0  # to the best, from which no length scale would catch up
_SIMPLER_BY = 0.9  # below which a less simple structure wins
_UNSTEADY = 1.2  # of a fit on its own runs to the tuned ones on others, above which it has failed


class Tuned(Enum):
    """Which length scales are searched."""

    PER_INPUT = "auto"  # isotropic ones, and ones stretched along the inputs that matter little
    ISOTROPIC = "isotropic"


class Candidate(NamedTuple):
    structure: Structure
    trial: Trial
    size: int  # how many coordinates

    def features(self) -> FourierFeatures:
        return self.structure.features(self.trial.lengthscale)


@dataclass(frozen=True)
class Tuner:
    """What stays fixed while the rest is tuned."""

    method: Method
    gradient_method: GradientMethod
    dense: Dense
    scales: Floats | Tuned
    structured: bool  # whether other features than the dense ones may be tried
    request: Request
    most: int  # coordinates
    exactly: bool  # whether there must be that many, useful or not
    seed: int

    @property
    def has_choices(self) -> bool:
        several = len(self.method.variants(self.request, self.most)) > 1
        return isinstance(self.scales, Tuned) or several or not self.exactly

    def choose(self, runs: ScaledRuns, scheduler: Scheduler) -> Candidate:
        """With the fewest coordinates that are as good as any more.

        Each number starts from the one before, so asking for more never gives a worse model.
        """
        if not isinstance(self.scales, Tuned) and not self.has_choices:
            variant = self.method.variants(self.request, self.most)[0]
            return Candidate(
                self.dense, Trial(math.nan, self.scales, variant, np.empty(0)), self.most
            )
        folds, earlier, best = self._folds(runs, scheduler), dict[str, Trial](), None
        for size in range(1 if runs.y is not None else self.most, self.most + 1):
            tried = self._search(Scorer(self.method, self.request, size, folds, scheduler), earlier)
            earlier |= {candidate.structure.name: candidate.trial for candidate in tried}
            latest = _simplest_best(tried)
            if best is None or not cannot_tell(best.trial.squares, latest.trial.squares):
                best = latest
            if best.trial.score < EXACT**2 or (best is not latest and not self.exactly):
                break
        assert best is not None
        return best

    def fit(
        self, runs: ScaledRuns, chosen: Candidate, scheduler: Scheduler
    ) -> tuple[Candidate, Eigenpairs]:
        """To all the runs, which have gradients.

        Gradients can't see a jump between runs, so a fit can fail where the tuned ones did not.
        That shows on its own runs, and firmer variants are then tried.
        """
        features, tuned = chosen.features(), chosen.trial.variant
        problem = Problem(runs, features, self.dim(chosen), _TOLERANCE, scheduler)
        fits = self.method.fit(problem, [tuned])
        firmer = self.method.firmer(tuned, self.method.variants(self.request, chosen.size))
        if not firmer or runs.y is None:
            return chosen, fits[0]
        some = runs.sample(_CHECKED_RUNS)

        def error(fit: Eigenpairs) -> float:
            return float(
                tempered(Fold(some, some).squares(features, fit.vectors[:, : chosen.size]))
            )

        if error(fits[0]) < _UNSTEADY * chosen.trial.score + EXACT**2:
            return chosen, fits[0]
        fits += self.method.fit(problem, firmer)
        best = int(np.argmin(list(map(error, fits))))
        trial = chosen.trial._replace(variant=[tuned, *firmer][best])
        return chosen._replace(trial=trial), fits[best]

    def dim(self, chosen: Candidate) -> int:
        return self.most if self.exactly else chosen.size

    def _folds(self, runs: ScaledRuns, scheduler: Scheduler) -> list[Fold]:
        """Estimated gradients carry y, so they must come from the training runs alone."""
        sample = runs.sample(_TUNING_RUNS)
        splits = Folds.of(sample, self.seed, _TUNING_FOLDS, _ENOUGH_HELD_OUT).splits(sample)
        if not splits[0][0].n:
            raise ValueError("tuning needs runs at different points, and all are at the same")
        completed = scheduler.map(
            self.gradient_method.complete,
            [(training,) for training, _ in splits],
            count=len(splits),
            seconds=(runs.gradients is None) * FIT_SECONDS * len(splits),
            label="Gradients",
            blas=True,
        )
        return [Fold(training, held) for training, (_, held) in zip(completed, splits, strict=True)]

    def _search(self, scorer: Scorer, earlier: dict[str, Trial]) -> list[Candidate]:
        """The best of each structure. After the first size, only the leader's scales move."""
        tried = list(self._first_looks(scorer, earlier))
        if not isinstance(self.scales, Tuned):
            return tried
        for number in np.argsort([candidate.trial.score for candidate in tried]):
            (structure, origin, _), best = tried[number], _simplest_best(tried).trial.score
            promising = origin.score <= best * (1 if earlier else _HOPELESS)
            if promising and structure.scalable and best > EXACT**2:
                starts = (
                    [origin.lengthscale] if earlier else self._starts(structure, scorer.training)
                )
                best_of = partial(scorer.best_of, structure)
                trial = self.method.improve(best_of, origin, starts, scorer.variants)
                tried[number] = Candidate(structure, trial, scorer.size)
        return tried

    def _first_looks(self, scorer: Scorer, earlier: dict[str, Trial]) -> Iterator[Candidate]:
        """At each structure, the simplest first, until one is exact."""
        training, variants, todo = scorer.training, scorer.variants, list[Structure]([self.dense])
        if self.structured:
            leading = spectrum(training, self.gradient_method).vectors
            todo[:0] = simple_structures(training, leading, len(self.dense.unscaled.bias))
        while todo:
            best_of = partial(scorer.best_of, structure := todo.pop(0))
            if before := earlier.get(structure.name):
                alike = [v for v in variants if v.joint or v.ridge == before.variant.ridge]
                trial = best_of([before.lengthscale], alike)
            elif isinstance(self.scales, Tuned):
                trial = self.method.start(best_of, self._starts(structure, training), variants)
            else:
                trial = best_of([self.scales], variants)
            yield Candidate(structure, trial, scorer.size)
            if not todo or trial.score <= EXACT**2:
                return
            left = scorer.unexplained(structure, trial)
            nothing = _NOTHING_LEFT * np.square(training.jacobians()).sum()
            if trial.variant.joint and np.square(left).sum() < nothing:
                return  # the error is the surface's
            if isinstance(structure, Additive):
                todo[:0] = filter(None, [pairs_structure(training, left, structure)])

    def _starts(self, structure: Structure, training: ScaledRuns) -> list[Floats]:
        activity, shapes = training.activity(), [np.ones(training.domain.d)]
        if self.scales is Tuned.PER_INPUT and training.domain.d > 1 and activity.any():
            # Half-way, in logarithms, to the inverse of the gradients' size; at most 32 times.
            shapes.append(np.maximum(activity / activity.max(), 1e-6) ** -0.25)
        return structure.starts(shapes, training.domain.variance)


def _simplest_best(tried: list[Candidate]) -> Candidate:
    least = min(candidate.trial.score for candidate in tried)
    return next(candidate for candidate in tried if _SIMPLER_BY * candidate.trial.score <= least)
