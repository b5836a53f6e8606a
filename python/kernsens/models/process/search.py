"""Finds the most probable settings of a process, by damped Newton steps."""

from typing import NamedTuple

import numpy as np

from kernsens._base.types import Floats
from kernsens.models.process.likelihood import Fit, Likelihood, Settings

ROUGHNESS, NOISE = -1.0, -8.0  # the prior means, and where a search starts

_SIZE = -0.3  # the prior mean of the rates' combined length, as a logarithm
_SIZE_DEVIATION, _ROUGHNESS_DEVIATION, _NOISE_DEVIATION = 4.0, 6.0, 10.0
_BEND_COST = 40.0  # in −2 log L, per mean square of the bending: a violent one can fit outliers
_SPREAD_WEIGHT = 2.0  # how many rates a prior spread counts for
_LOWEST, _HIGHEST = -32.0, 8.0
_MOST_STEPS, _LONGEST_STEP = 25, 2.5
_EXTRA = 1.3  # times the gain promised, above which the step was too short
_FRACTIONS = (1.0, 0.4, 0.1)  # of a step, tried in turn


class Rates(NamedTuple):
    """A normal prior that draws some logarithms of rates together.

    Few runs can't set many lengths. How far they truly spread is estimated too (MacKay's
    evidence), so that a function of a few inputs loses the others, and one of all keeps them.
    """

    means: Floats
    expected_spread: float
    spread: float

    @classmethod
    def like(cls, ratios: Floats, spread: float = 1.0) -> "Rates":
        """From the logarithms of the ratios expected between them."""
        return cls(ratios + _SIZE - np.log(np.exp(2 * ratios).sum()) / 2, spread, spread)

    def precision(self) -> Floats:
        count, variance = len(self.means), self.spread**2
        shared = _SIZE_DEVIATION**2 / (variance + count * _SIZE_DEVIATION**2)
        return (np.eye(count) - shared) / variance

    def updated(self, rates: Floats, covariance: Floats) -> "Rates":
        count = len(rates)
        known = count - 1 - (covariance.trace() - covariance.sum() / count) / self.spread**2
        squares = count * (rates - self.means).var() + _SPREAD_WEIGHT * self.expected_spread**2
        return self._replace(spread=np.sqrt(squares / (max(known, 0) + _SPREAD_WEIGHT)))


class Found(NamedTuple):
    fit: Fit
    priors: list[Rates]  # for consecutive rates
    surprise: float  # −2 log of the evidence, by Laplace's approximation


def search(
    likelihood: Likelihood, starts: list[Settings], priors: list[Rates], gain: float
) -> Found:
    """From the likeliest start, until a step promises less than that `gain` in −2 log L."""
    while not (fits := list(filter(None, map(likelihood.at, starts)))):
        starts = [start._replace(noises=start.noises + 3) for start in starts]
    fit = min(fits, key=lambda candidate: candidate.cost)
    start = fit.settings
    x, ends = start.flat(), np.cumsum([len(prior.means) for prior in priors]).tolist()
    blocks = [slice(*pair) for pair in zip([0, *ends], ends, strict=False)]
    mean, precision = _prior(likelihood, start, priors, blocks)
    bend = np.repeat([False, True, False, False], list(map(len, start)))
    lowest, highest = np.where(bend, 0, _LOWEST), np.where(bend, 1, _HIGHEST)

    def moved(to: Floats) -> Fit | None:
        return likelihood.at(start.like(np.clip(to, lowest, highest)))

    def total(tried: Fit | None) -> float:
        if tried is None:
            return np.inf
        offset = tried.settings.flat() - mean
        return float(tried.cost + offset @ precision @ offset)

    for _ in range(_MOST_STEPS):
        slope, curvature = fit.derivatives
        doubt = np.asarray(np.linalg.inv(curvature / 2 + precision), np.float64)
        priors = [prior.updated(x[b], doubt[b, b]) for prior, b in zip(priors, blocks, strict=True)]
        for prior, block in zip(priors, blocks, strict=True):
            precision[block, block] = prior.precision()
        slope = slope + 2 * precision @ (x - mean)
        # The information overlooks that a setting acts through its exponential, whose curvature
        # is as large as its slope.
        damped = curvature + 2 * precision + np.diag(np.abs(slope) / 2)
        free = np.flatnonzero(np.where(slope > 0, x > lowest, x < highest))
        step = np.zeros(len(x))
        step[free] = -np.linalg.solve(damped[free][:, free], slope[free])
        if (promised := abs(slope @ step) / 2) < gain:
            break
        step *= min(1, _LONGEST_STEP / np.abs(step).max())
        before = total(fit)
        tries = (moved(x + fraction * step) for fraction in _FRACTIONS)
        if not (better := next((tried for tried in tries if total(tried) < before), None)):
            break
        # Trying twice the step costs a third of what the next derivatives would.
        if before - total(better) > _EXTRA * promised > 0:
            better = min(better, moved(x + 2 * step) or better, key=total)
        fit, x = better, better.settings.flat()
    narrowing = np.linalg.slogdet(doubt @ precision)[1]
    return Found(fit, priors, total(fit) - float(narrowing))


def _prior(
    likelihood: Likelihood, settings: Settings, priors: list[Rates], blocks: list[slice]
) -> tuple[Floats, Floats]:
    """The mean and the precision of all the flat settings."""
    sizes, bends = list(map(len, settings)), np.square(likelihood.bending).mean(axis=0)
    mean = np.repeat([0, 0, ROUGHNESS, NOISE], sizes)
    precisions = np.repeat([1, 1, _ROUGHNESS_DEVIATION**-2, _NOISE_DEVIATION**-2], sizes)
    precision = np.diag(settings.like(precisions)._replace(bends=1 + _BEND_COST * bends).flat())
    for prior, block in zip(priors, blocks, strict=True):
        mean[block], precision[block, block] = prior.means, prior.precision()
    return mean, precision
