"""How often runs share values, beside how often independent columns would make them."""

import math
from functools import cached_property, lru_cache

import numpy as np
import scipy

from kernsens import _core
from kernsens._base.types import Floats, Indices
from kernsens.runs.design.ranks import centred_ranks, unit_scores
from kernsens.runs.table import Table

FALSE_ALARM = 1e-6

# If each run has a relative, a sample of 4√n holds 8 such pairs.
_FEWEST_RUNS, _MOST_RUNS, _RUNS_PER_ROOT = 96, 2048, 4
_UNSEEN_TIES = 2  # that a column may have without showing them in a sample
_EXCESS = 10  # times what chance gives, which mere correlation between columns doesn't reach
_NEAR_MISS = 3  # columns
_COPY = 0.9  # a rank correlation
_MOST_COMPARED = 1024  # columns


class Coincidences:
    """Among a sample of the runs, in the columns that vary there."""

    def __init__(self, columns: Floats) -> None:
        self.columns, n = columns[columns.min(axis=1) < columns.max(axis=1)], columns.shape[1]
        self.pairs = n * (n - 1) // 2
        self.agreeing, self.ties = _core.count_agreements(self.columns)

    @classmethod
    def of(cls, table: Table) -> "Coincidences":
        return cls(table.by_column(_sampled_rows(table.n)))

    @property
    def d(self) -> int:
        return len(self.ties)

    @property
    def tie_rates(self) -> Floats:
        return np.asarray((self.ties + _UNSEEN_TIES) / (self.pairs + _UNSEEN_TIES))

    def by_chance(self) -> Floats:
        """How many pairs would agree in 0, 1, ... d columns."""
        law = np.ones(1)
        for rate in self.tie_rates:
            law = np.convolve(law, [1 - rate, rate])
        return np.asarray(law * self.pairs)

    def chance_of_equal_rows(self) -> float:
        """Dependent columns make more, but then also rows that narrowly miss being equal."""
        near_misses = self.agreeing[-1 - _NEAR_MISS : -1].sum() / self.pairs
        return float(max(self.tie_rates.prod(), near_misses * self.tie_rates.mean()))

    @cached_property
    def without_copies(self) -> "Coincidences":
        """A column in other units ties with its original, and that says nothing of the runs."""
        return Coincidences(self.columns[originals(self.columns)])


def originals(columns: Floats) -> Indices:
    """The columns that don't nearly repeat the order of an earlier one."""
    scores = unit_scores(centred_ranks(columns[:_MOST_COMPARED]))
    return np.flatnonzero(~np.tril(np.abs(scores @ scores.T) > _COPY, -1).any(axis=1))


def beyond_chance(seen: Floats | float, expected: Floats | float) -> bool:
    """Whether any count is far, and surely, above its expectation."""
    far = np.greater(seen, _EXCESS * expected)
    return bool(far.any() and (far & (scipy.special.gammainc(seen, expected) < FALSE_ALARM)).any())


@lru_cache(16)
def _sampled_rows(n: int) -> Indices:
    count = min(max(round(_RUNS_PER_ROOT * math.sqrt(n)), _FEWEST_RUNS), _MOST_RUNS, n)
    return np.sort(np.random.default_rng(0).choice(n, count, replace=False))
