"""Scores sets of features and their settings on held-out runs."""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Floats
from kernsens._core import Quantity
from kernsens.models.inputs.scaled import ScaledRuns
from kernsens.models.process.fitting import FIT_SECONDS, QUICK
from kernsens.subspaces.dimension import EXACT, held_out_squares
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.methods.base import Method, Problem, Request, Trial, Variant
from kernsens.subspaces.projection import Projection
from kernsens.subspaces.response import Response
from kernsens.subspaces.structures import Structure

_TOLERANCE = 1e-4  # of eigenvectors
_TEMPERED = 0.97  # the quantile at which squared errors are cut


class Fold(NamedTuple):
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


@dataclass(frozen=True)
class Scorer:
    """Of `size` coordinates."""

    method: Method
    request: Request
    size: int
    folds: list[Fold]
    scheduler: Scheduler

    @property
    def variants(self) -> list[Variant]:
        return self.method.variants(self.request, self.size)

    @property
    def training(self) -> ScaledRuns:
        return self.folds[0].training

    def best_of(self, structure: Structure, scales: list[Floats], variants: list[Variant]) -> Trial:
        sets = list(map(structure.features, scales))
        if not (variants := self.method.affordable(variants, len(sets[0].bias), self.request)):
            return Trial(math.inf, scales[0], Variant(), np.empty(0))
        tasks = [(self.method, self.size, variants, *pair) for pair in product(sets, self.folds)]
        seconds = FIT_SECONDS * len(tasks)
        parts = self.scheduler.map(
            _squares, tasks, count=len(tasks), seconds=seconds, label="Tuning", blas=True
        )
        squares = np.hstack(parts).reshape(len(variants), len(scales), -1)
        handicaps = np.array([[variant.handicap] for variant in variants])
        # Among exact fits, a risk counts for more than the last digits do.
        scores = tempered(squares) * handicaps + EXACT**2 * (handicaps - 1)
        i, j = np.unravel_index(scores.argmin(), scores.shape)
        return Trial(scores[i, j], scales[j], variants[i], squares[i, j])

    def unexplained(self, structure: Structure, trial: Trial) -> Floats:
        """What that fit leaves of the gradients of `training`."""
        features = structure.features(trial.lengthscale)
        problem = Problem(self.training, features, self.size, _TOLERANCE, SERIAL)
        vectors = self.method.fit(problem, [trial.variant])[0].vectors
        return unexplained_gradients(self.training, features, vectors[:, : self.size])


def tempered(squares: Floats) -> Floats:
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


def _squares(
    method: Method, size: int, variants: list[Variant], features: FourierFeatures, fold: Fold
) -> Floats:
    """(variants, held-out runs)."""
    fits = method.fit(Problem(fold.training, features, size, _TOLERANCE, SERIAL), variants)
    return np.array([fold.squares(features, fit.vectors[:, :size]) for fit in fits])
