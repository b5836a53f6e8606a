"""One output of a model, with all that is uncertain about it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import checkpoint, spans
from kernsens._base.types import Floats
from kernsens.models.inputs.population import Population
from kernsens.models.predictor import Predictor
from kernsens.models.scatter import Scatter
from kernsens.models.surface import Surface
from kernsens.runs.table import as_table

_STRIP_VALUES = 2**19
_NORMAL_END = 3.1  # deviations, within which an unbounded input is taken to stay


class Belief(NamedTuple):
    """About the output at some points."""

    mean: Floats
    error: Floats  # the deviation of the model's own error, which more runs would reduce
    noise: Floats  # that of a run about the truth: its noise, and what the model leaves out

    @property
    def deviation(self) -> Floats:
        return np.hypot(self.error, self.noise)

    def take(self, rows: np.ndarray) -> "Belief":
        return Belief._make(field[rows] for field in self)


@dataclass(frozen=True)
class Outcome:
    """Points are (n, d) arrays in the user's units, with level codes."""

    name: str
    predictor: Predictor  # of this output alone
    scatter: Scatter
    population: Population
    runs: int

    def mean(self, x: Floats) -> Floats:
        return self.predictor.at(x)[:, 0]

    def mean_and_deviation(self, x: Floats) -> Floats:
        """(2, n), as `predict` gives them. A user's regressor needn't have a deviation."""
        if isinstance(self.predictor.surface, Surface):
            return self.predictor.mean_and_deviation(as_table(x, check=False)).T
        return np.array([(belief := self.belief(x)).mean, belief.deviation])

    def belief(self, x: Floats) -> Belief:
        parts = [
            self._belief(x[rows]) for rows in spans(len(x), max(_STRIP_VALUES // x.shape[1], 1))
        ]
        return Belief._make(np.concatenate(parts, axis=1) if parts else np.empty((3, 0)))

    def correlations(self, a: Floats, b: Floats) -> Floats:
        """Of the model's errors between two sets of points. A user's regressor has none."""
        surface, reduction = self.predictor.surface, self.predictor.reduction
        if not isinstance(surface, Surface):
            return np.asarray((a[:, None] == b).all(axis=2), float)
        return surface.correlations(*(reduction(as_table(x, check=False)) for x in (a, b)))

    def errors(self, x: Floats, belief: Belief, count: int, rng: np.random.Generator) -> Floats:
        """(count, n): ways in which the model may be wrong at some points."""
        values, vectors = np.linalg.eigh(self.correlations(x, x))
        root = vectors * np.sqrt(values.clip(0))
        root *= (belief.error / np.maximum(np.linalg.norm(root, axis=1), 1e-300))[:, None]
        return np.asarray(rng.standard_normal((count, len(x))) @ root.T)

    @cached_property
    def box(self) -> Floats:
        """(2, d): the bounds within which to propose a point."""
        domain = self.predictor.reduction.domain
        ends = domain.limits.clip(*np.where(domain.bounded, np.inf, _NORMAL_END) * [[-1], [1]])
        box = domain.unscaled(ends)
        box[1, domain.categorical] = domain.level_counts[domain.categorical] - 1
        return box

    def _belief(self, x: Floats) -> Belief:
        checkpoint()
        surface, calibration = self.predictor.surface, self.predictor.calibration
        mean, variance = self.predictor.mean_and_variance(table := as_table(x, check=False)).T
        deviation = calibration.deviation(variance[:, None])[:, 0] if calibration else variance**0.5
        deviation = deviation * self.scatter.scale(mean)
        own = np.full(len(x), 1 / self.runs)  # of which a user's regressor says nothing
        if isinstance(surface, Surface):
            noise = surface.noise_at(self.predictor.reduction(table))[:, 0]
            own = (1 - noise / np.maximum(variance, 1e-300)).clip(0)
        return Belief(mean, deviation * np.sqrt(own), deviation * np.sqrt(1 - own))
