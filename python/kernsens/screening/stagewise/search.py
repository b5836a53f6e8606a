"""Admits what is significant, drops what no longer is, and goes on until nothing changes."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from kernsens._base.types import Floats, Indices
from kernsens.runs.design.balance import Balance
from kernsens.screening.inference.selection import benjamini_hochberg
from kernsens.screening.stagewise import proposals, scores
from kernsens.screening.stagewise.points import Points
from kernsens.screening.stagewise.stage import Found, Response, Stage, Tuned
from kernsens.screening.stagewise.tails import kurtosis

LEVEL = 0.05

_MOST_ROUNDS = 20
_KEPT_VALUES = 2**22  # in the matrices of the stages
_FEWEST_ADMITTED = 4  # at a time, if so many are significant
_FEW_POINTS, _GAIN_SHARE = 120, 0.1  # up to which the likelihood has that share of the level
_PROMISING, _TRIED = 0.2, 3  # p-values below which so many inputs get a fit of their own
_CAUTION = 1.1
_NOTABLE_GAIN = 8.0
_BEYOND_DOUBT = 1e-3  # times the bar


class Search:
    """For one response. The `proven` variables have their p-values already: 1, or decisive."""

    def __init__(
        self,
        points: Points,
        response: Response,
        proven: dict[int, float],
        tuning: int,
        near: Tuned | None,
    ) -> None:
        self.points, self.response, self.proven = points, response, proven
        self._tuning, self._near = tuning, near
        self._stages: dict[Found, Stage] = {}
        self._pvalues: dict[Found, Floats] = {}  # NaN until tested
        self._compared: set[tuple[Found, Found]] = set()

    def run(self, start: Found) -> Found:
        found = joined(start, tuple(v for v, p in self.proven.items() if p < 1))
        tried: set[Found] = set()
        while found not in tried and len(tried) < _MOST_ROUNDS:
            tried.add(found)
            if (more := self._admitted(found)) != found:
                more = self._pruned(more, thorough=False)
            if more in tried and (more := self._pruned(found, thorough=True)) == found:
                more = self._tried_together(found)
            found = more
        return self._pruned(found, thorough=True)

    def pvalues(self, found: Found) -> Floats:
        """Of each variable, given the others that were found."""
        pvalues = self._outside(found)
        for v in found:
            pvalues[v] = self._inside(v, found)
        return pvalues

    def tested(self, variables: Indices, given: Found, near: Found | None = None) -> Floats:
        """Their p-values. A stage that is new takes its first settings from the one `near`."""
        pvalues = self._pvalues.setdefault(given, np.full(self.points.count, np.nan))
        if (untested := variables[np.isnan(pvalues[variables])]).size:
            pvalues[untested] = scores.pvalues(self.stage(given, near), untested)
        return pvalues[variables]

    def stage(self, found: Found, near: Found | None = None) -> Stage:
        if found not in self._stages:
            tuned = self._near if near is None else self.stage(near).tuned
            self._stages[found] = Stage(self.points, self.response, found, tuned, self._tuning)
        self._stages[found] = stage = self._stages.pop(found)  # the last is the last used
        for old in list(self._stages.values())[: -max(_KEPT_VALUES // self.points.n**2, 2)]:
            old.shrink()
        return stage

    def _admitted(self, found: Found) -> Found:
        pvalues = self._outside(found)
        passing = np.flatnonzero(benjamini_hochberg(pvalues, LEVEL))
        new = [v for v in passing[np.argsort(pvalues[passing])].tolist() if v not in found]
        more = joined(found, tuple(new[: max(_FEWEST_ADMITTED, len(found))]))
        self.stage(more, found)
        return more

    def _tried_together(self, found: Found) -> Found:
        for new in self._proposals(found):
            if not (new and self._earns(more := joined(found, new), found)):
                continue
            if self._earns(more := self._pruned(more, thorough=True), found):
                return more
        return found

    def _proposals(self, found: Found) -> Iterator[Found]:
        stage, others = self.stage(found), self._others(found)
        if len(others) > 1:
            for propose in proposals.best_sum, proposals.best_pair, proposals.regression:
                yield propose(stage, others, LEVEL)
        if self._by_likelihood and len(others):
            pvalues = self.tested(others, found)
            best = others[
                np.argsort(pvalues)[: min(np.count_nonzero(pvalues < _PROMISING), _TRIED)]
            ]
            yield from ((v,) for v in best.tolist())
            yield tuple(best.tolist())

    def _earns(self, more: Found, found: Found) -> bool:
        new, among = len(set(more) - set(found)), self.points.count - len(found)
        return new > 0 and self._gain(more, found) > proposals.price(new, among, LEVEL)

    def _gain(self, more: Found, fewer: Found) -> float:
        """In −2 log L. A search that went on from another may just have found better settings."""
        larger, smaller = self.stage(more, fewer), self.stage(fewer)
        if smaller.cost - larger.cost > _NOTABLE_GAIN and (more, fewer) not in self._compared:
            self._compared.add((more, fewer))
            again = Stage(self.points, self.response, fewer, larger.tuned, self._tuning)
            if again.cost < smaller.cost - 1:
                smaller = self._stages[fewer] = again
                self._pvalues.pop(fewer, None)
        return smaller.cost - larger.cost

    @cached_property
    def _by_likelihood(self) -> bool:
        """Whether it counts as evidence too. Tied outputs can be fitted exactly by chance."""
        points = self.points
        plain = points.relation is None and points.balance is not Balance.QUASI_RANDOM
        return points.n <= _FEW_POINTS and plain and self.response.is_continuous

    def _pruned(self, found: Found, thorough: bool) -> Found:
        failing = self._failing(found, thorough)
        if self.points.balance is Balance.ORTHOGONAL:
            # Any one of a set of aliases can go. Main effects are likelier than interactions.
            worst = min(failing, key=self._main_effect, default=None)
        else:
            worst = next(failing, None)
        return found if worst is None else self._pruned(without(found, worst), thorough)

    def _main_effect(self, v: int) -> float:
        modes = self.points.modes.select(self.points.sheets_of((v,)))
        return float(np.abs(modes.sums(self.points.levels, self.response.values[None])).max())

    def _failing(self, found: Found, thorough: bool) -> Iterator[int]:
        """The least used are tried first. Unless `thorough`, a clear pass speaks for the rest."""
        rates, members = (self.stage(found).tuned or Tuned({}, 0, 0)).rates, self.points.members
        bar = LEVEL * len(found) / self.points.count
        for v in sorted(found, key=lambda v: max(rates[j] for j in members[v])):
            if (pvalue := self._inside(v, found)) > bar:
                yield v
            elif not thorough and v not in self.proven and pvalue < _BEYOND_DOUBT * bar:
                return

    def _outside(self, found: Found) -> Floats:
        """With 0 for those found."""
        pvalues, others = np.ones(self.points.count), self._others(found)
        pvalues[list(found)] = 0
        pvalues[others] = self.tested(others, found)
        return pvalues

    def _inside(self, v: int, found: Found) -> float:
        if v in self.proven:
            return self.proven[v]
        pvalue = float(self.tested(np.array([v]), rest := without(found, v), found)[0])
        if not self._by_likelihood or pvalue < _BEYOND_DOUBT * LEVEL / self.points.count:
            return pvalue
        # A score can't exceed the root of the freedom that the others leave. The likelihood can.
        # Its gains scatter more widely if the residuals have heavy tails (Box 1953).
        gain, stages = self._gain(found, rest), map(self.stage, (found, rest))
        peak = kurtosis(np.array([stage.weights / stage.precisions**0.5 for stage in stages])).max()
        by_gain = np.exp(-max(gain, 0) / max(peak - 1, 2) / _CAUTION) / _GAIN_SHARE
        return float(min(pvalue / (1 - _GAIN_SHARE), by_gain, 1))

    def _others(self, found: Found) -> Indices:
        return np.delete(np.arange(self.points.count), (*found, *self.proven))


def joined(first: Found, second: Found) -> Found:
    return tuple(sorted({*first, *second}))


def without(found: Found, v: int) -> Found:
    return tuple(other for other in found if other != v)
