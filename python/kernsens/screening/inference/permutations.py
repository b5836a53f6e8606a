"""p-values from counting the permutations whose statistic reaches the sample's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from kernsens._base.types import Floats, Indices, Mask
from kernsens.screening.sums.draws import TIE, Draws

_EXCEEDANCES = 20  # after which the sequential test stops
_GROWTH = 4  # of its rounds of draws
_DRAWS_AT_ONCE = 2**14

# Given the indices of the inputs still wanted, their statistics as (inputs, draws).
Statistics: TypeAlias = Callable[[Indices, Draws], Floats]


@dataclass(frozen=True)
class Permutations:
    count: int
    seed: int
    sequential: bool
    # In place of an asymptotic tail, any valid statistic will do, and so the cheapest is taken.
    any_statistic: bool = False

    def pvalues(self, statistics: Statistics, wanted: Mask, null_deviation: Floats) -> Floats:
        """(1 + exceedances) / (count + 1), or 1 for the inputs that aren't wanted.

        A sequential test gives exceedances / draws as soon as it has enough (Besag and Clifford).
        """
        pvalues, counts = np.ones(len(wanted)), np.zeros(len(wanted), int)
        active, done, bar = np.flatnonzero(wanted), 0, np.zeros(len(wanted))
        while active.size and done <= self.count:
            stop = _GROWTH * max(done, _EXCEEDANCES) if self.sequential else done + _DRAWS_AT_ONCE
            draws = Draws((self.seed,), done, min(stop, self.count + 1))
            values = statistics(active, draws)
            if not done:  # the first draw is the sample itself
                bar[active] = values[:, 0] - TIE * null_deviation[active]
                values[:, 0] = -np.inf
            running = counts[active, None] + np.cumsum(values >= bar[active, None], axis=1)
            counts[active] = running[:, -1]
            pvalues[active] = (1 + counts[active]) / (self.count + 1)
            if self.sequential:
                over = counts[active] >= _EXCEEDANCES
                needed = done + (running[over] >= _EXCEEDANCES).argmax(axis=1)
                pvalues[active[over]], active = _EXCEEDANCES / needed, active[~over]
            done = draws.stop
        return pvalues
