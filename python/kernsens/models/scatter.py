"""The law of a run about its prediction, in deviations, as the held-out runs show it.

What a subspace leaves out is seldom normal, or as large at one end of the output as at the other.
"""

from typing import NamedTuple

import numpy as np
import scipy

from kernsens._base.types import Floats
from kernsens.models.format import QUANTILE_SCORES

_KNOTS = 9
_WINDOW, _FEWEST_RUNS = 0.08, 8  # the width of a local scale: as a share of the runs, and at least
_PRIOR_RUNS = 4, 30  # as many as the overall scale counts for, and the normal shape


class Scatter(NamedTuple):
    """Each field has a row for each output, or is that row."""

    means: Floats  # ascending predictions
    scales: Floats  # by which the deviation is multiplied there
    shape: Floats  # the quantiles, at QUANTILE_SCORES, of the residual over that

    @classmethod
    def normal(cls, q: int) -> "Scatter":
        return cls(np.zeros((q, 1)), np.ones((q, 1)), np.tile(QUANTILE_SCORES, (q, 1)))

    @classmethod
    def of(cls, y: Floats, mean: Floats, deviation: Floats) -> "Scatter":
        each = map(_of_one, mean.T, ((y - mean) / np.maximum(deviation, 1e-300)).T)
        return cls._make(map(np.array, zip(*each, strict=True)))

    def of_output(self, output: int) -> "Scatter":
        return Scatter._make(field[output] for field in self)

    def scale(self, mean: Floats) -> Floats:
        return np.interp(mean, self.means, self.scales)

    def quantile(self, u: Floats) -> Floats:
        return np.interp(scipy.special.ndtri(u), QUANTILE_SCORES, self.shape)

    def below(self, residual: Floats) -> Floats:
        """The chance of a residual under that."""
        return scipy.special.ndtr(np.interp(residual, self.shape, QUANTILE_SCORES, -np.inf, np.inf))


def _of_one(mean: Floats, residuals: Floats) -> tuple[Floats, Floats, Floats]:
    n, order = len(mean), np.argsort(mean)
    mean, residuals = mean[order], residuals[order]
    places, overall = np.linspace(0, n - 1, _KNOTS), np.abs(residuals).mean() or 1.0
    weights = np.exp(
        -np.square((np.arange(n) - places[:, None]) / max(_WINDOW * n, _FEWEST_RUNS)) / 2
    )
    sizes = weights @ np.abs(residuals) / overall + _PRIOR_RUNS[0]
    scales, means = (
        sizes / (weights.sum(axis=1) + _PRIOR_RUNS[0]),
        weights @ mean / weights.sum(axis=1),
    )
    seen = np.sort(residuals / np.interp(mean, means, scales))
    scores = scipy.special.ndtri((np.arange(n) + 0.5) / n)
    beyond = QUANTILE_SCORES - QUANTILE_SCORES.clip(scores[0], scores[-1])
    trust = n / (n + _PRIOR_RUNS[1])
    shape = np.interp(QUANTILE_SCORES, scores, seen - seen.mean()) + beyond
    return means, scales, trust * shape + (1 - trust) * QUANTILE_SCORES
