"""The law of each input, as it was given or else as the runs show it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from kernsens._base.types import Floats
from kernsens.models.format import QUANTILE_SCORES
from kernsens.models.inputs.domain import Domain
from kernsens.models.inputs.placement import LAWS, Placement, placement, quantile_levels
from kernsens.runs.table import Table

_FEWEST_VALUES = 20  # of a continuous input, unless there are hardly more runs
_MOST_TIED = 0.1  # the share of runs at any one value
_MISFIT, _MOMENTS = 1e-3, 4  # a p-value, and the polynomials tested
_PLAIN_PREFERRED = 3.0  # in log-likelihood
_ROUND_ODDS = 50.0  # at which both bounds are taken to be round numbers


class Marginal(NamedTuple):
    """Quantiles of the input or its logarithm, between which a usual law is exactly linear."""

    knots: Floats  # at QUANTILE_SCORES; or the values of a discrete input
    shares: Floats  # of those values; empty for a continuous input
    logarithmic: bool
    bounded: bool  # whether it is linear in the probability, or in its normal score
    runs: int  # from which it was estimated; 0 if it is known

    @classmethod
    def of_domain(cls, domain: Domain, j: int) -> "Marginal":
        """A domain doesn't know how common each level of a category is."""
        if count := len(domain.levels[j]):
            return as_seen(np.arange(count, dtype=float))._replace(runs=0)
        scaled = 2 * quantile_levels() - 1 if domain.bounded[j] else QUANTILE_SCORES
        scaled = scaled if np.isnan(domain.quantiles[j, 0]) else domain.quantiles[j]
        knots = domain.centre[j] + domain.scale[j] * scaled
        return cls(knots, np.empty(0), bool(domain.logarithmic[j]), bool(domain.bounded[j]), 0)

    def summarised(self) -> "Marginal":
        """By its quantiles, if it lists many of the runs' own values."""
        if len(self.shares) < _FEWEST_VALUES:
            return self
        return Marginal(self.quantile(quantile_levels()), np.empty(0), False, True, self.runs)

    def quantile(self, u: Floats) -> Floats:
        if len(self.shares):
            return self.knots[np.searchsorted(self.shares.cumsum()[:-1], u)]
        if self.bounded:
            t = np.interp(u, quantile_levels(), self.knots)
        else:
            t = np.interp(scipy.special.ndtri(u), QUANTILE_SCORES, self.knots)
        return np.exp(t) if self.logarithmic else t

    def level(self, values: Floats) -> Floats:
        """The inverse of `quantile`."""
        if len(self.shares):
            return np.asarray(np.interp(values, self.knots, self.shares.cumsum() - self.shares / 2))
        t = np.log(np.maximum(values, 1e-300)) if self.logarithmic else values
        if self.bounded:
            return np.interp(t, self.knots, quantile_levels())
        return scipy.special.ndtr(np.interp(t, self.knots, QUANTILE_SCORES))

    def redrawn(self, rng: np.random.Generator) -> "Marginal":
        """As other runs might have shown it."""
        if not self.runs:
            return self
        if len(self.shares):
            return self._replace(shares=rng.multinomial(self.runs, self.shares) / self.runs)
        values = np.sort(self.quantile(rng.random(self.runs)))
        scale = quantile_levels() if self.bounded else QUANTILE_SCORES
        if not np.allclose(slopes := np.diff(self.knots) / np.diff(scale), slopes[0], 1e-3, 0):
            return _empirical(values)
        return _fitted(values, Placement(self.logarithmic, self.bounded), rounding=False)


def marginals_of(table: Table, laws: Sequence[Any], related: bool) -> list[Marginal]:
    """A law of None is estimated. `related` runs repeat values, which then count once."""
    return [
        _marginal(np.sort(column), law, name, levels is not None, related)
        for column, law, name, levels in zip(
            table.by_column(), laws, table.names, table.levels, strict=True
        )
    ]


def as_seen(values: Floats) -> Marginal:
    distinct, counts = np.unique(values, return_counts=True)
    return Marginal(distinct, counts / len(values), False, True, len(values))


def _marginal(values: Floats, law: Any, name: str, labels: bool, related: bool) -> Marginal:
    if isinstance(law, Marginal):
        return law
    if not labels and hasattr(law, "cdf") and (given := _given(law, name)):
        return given
    distinct, counts = np.unique(values, return_counts=True)
    few = len(distinct) < min(_FEWEST_VALUES, len(values) / 2)
    if related and not labels and len(distinct) > _FEWEST_VALUES / 2:
        values, counts, few = distinct, np.ones_like(counts), False
    if not labels and isinstance(law, str) and law in LAWS and len(distinct) > 1:
        return _fitted(values, LAWS[law])
    if labels or few or counts.max() > max(_MOST_TIED * len(values), 2):
        return as_seen(values) if labels else as_seen(values).summarised()
    return _likeliest(values) if law is None else _empirical(values)


def _given(law: Any, name: str) -> Marginal | None:
    """None if it has no quantile function."""
    if not (quantile := getattr(law, "ppf", None) or getattr(law, "icdf", None)):
        return None
    knots = np.asarray(quantile(quantile_levels()), float)
    if len(values := np.unique(knots)) < len(knots):
        shares = np.diff(law.cdf(values[:-1]), prepend=0, append=1)
        return Marginal(values, shares, False, True, 0)
    logarithmic, bounded, *_ = placement(law, name, None)
    return Marginal(np.log(knots) if logarithmic else knots, np.empty(0), logarithmic, bounded, 0)


def _likeliest(values: Floats) -> Marginal:
    """Of the four usual laws, unless the runs contradict it."""

    def log_likelihood(family: Placement) -> float:
        t = np.log(values) if family.logarithmic else values / np.abs(values).max()
        width = np.ptp(t) if family.bounded else t.std() * math.sqrt(2 * math.pi * math.e)
        unit = t.mean() if family.logarithmic else math.log(np.abs(values).max())
        return -len(t) * float(np.log(width) + unit) - _PLAIN_PREFERRED * family.logarithmic

    families = [family for family in LAWS.values() if values[0] > 0 or not family.logarithmic]
    law, n = _fitted(values, max(families, key=log_likelihood)), len(values)
    u = law.level(values)
    # Neyman's test sees a smooth departure, and Kolmogorov's a sharp one.
    moments = np.polynomial.legendre.legvander(2 * u - 1, _MOMENTS).mean(axis=0)[1:]
    smooth = scipy.special.chdtrc(
        _MOMENTS, n * np.square(moments) @ np.arange(3, 2 * _MOMENTS + 2, 2)
    )
    step = np.unique(values, return_counts=True)[1].max() / n  # which rounding leaves
    sharp = scipy.special.kolmogorov((np.abs(u - (np.arange(n) + 0.5) / n).max() - step) * n**0.5)
    return law if min(smooth, sharp) > _MISFIT else _empirical(values)


def _fitted(values: Floats, family: Placement, rounding: bool = True) -> Marginal:
    t, runs = np.log(values) if family.logarithmic else values, len(values)
    if family.bounded:
        gap = np.ptp(t) / (runs - 1)
        ends = [t[0] - gap, t[-1] + gap]  # which are unbiased
        odds, rounded = zip(
            _round_end(t[0], -gap, family), _round_end(t[-1], gap, family), strict=True
        )
        if rounding and min(odds) > 1 and math.prod(odds) > _ROUND_ODDS:
            ends, runs = list(rounded), 0
        knots = ends[0] + quantile_levels() * (ends[1] - ends[0])
    else:
        unit = np.abs(t).max()
        knots = t.mean() + QUANTILE_SCORES * (t / unit).std(ddof=1) * unit
    return Marginal(knots, np.empty(0), family.logarithmic, family.bounded, runs)


def _round_end(last: float, gap: float, family: Placement) -> tuple[float, float]:
    """The likeliest round number for a bound, after the odds on it beside any other number.

    People choose round bounds, and a true one lies beyond the last run by about a `gap`.
    """
    value = math.exp(last) if family.logarithmic else last
    size, best, end = abs(gap) * (value if family.logarithmic else 1), 0.0, last
    for power in math.floor(math.log10(size)) + np.arange(4):
        for step in 10.0**power, 5 * 10.0**power:
            near = step * (math.ceil if gap > 0 else math.floor)(round(value / step, 9))
            odds = step / size * math.exp(-abs(near - value) / size)
            odds *= math.log(10) if family.logarithmic else 1  # where round numbers are sparser
            if odds > best and (near > 0 or not family.logarithmic):
                best, end = odds, math.log(near) if family.logarithmic else near
    return best, end


def _empirical(values: Floats) -> Marginal:
    knots = np.quantile(values, quantile_levels(), method="hazen")
    return Marginal(knots, np.empty(0), False, True, len(values))
