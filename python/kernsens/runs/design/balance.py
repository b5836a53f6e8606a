"""Finds designs whose columns are more nearly orthogonal than chance would make them.

The price of that balance is aliasing: a pattern in one column equals a product of patterns in
others, so that an unused input can seem to have their effect.
"""

import math
from enum import Enum

import numpy as np
import scipy

from kernsens._base.types import Floats
from kernsens.matrices.lowrank import evenly_spaced
from kernsens.runs.design.coincidences import FALSE_ALARM
from kernsens.runs.design.ranks import centred_ranks, unit_scores
from kernsens.runs.table import Table

_FEWEST_COLUMNS, _GLANCED_COLUMNS = 4, 7
_GLANCE_SLACK = 0.7  # runs
_COLUMNS, _MOST_RUNS = 10, 2**14  # that are looked at; the start of a sequence is balanced too
_SMALL = 0.1  # n · correlation², which has a median of 0.45 on random and Latin hypercube runs
_BY_CHANCE = 0.27  # that it is so small
_LOPSIDED = 0.05  # a variance of ranks, of 1/12 without ties; rare values never meet anyway
_DEPENDENT = 0.25  # a squared correlation; symmetry alone then makes other ones small
_FEW_LEVELS = 8
_FULL_GRID = 0.75  # the share of all combinations from which none is aliased
_BETWEEN = 0.15, 0.97  # correlations


class Balance(Enum):
    """Each value completes "the runs are ..."."""

    QUASI_RANDOM = "quasi-random, as in a Sobol' sequence"
    ORTHOGONAL = "an orthogonal design, such as a fractional factorial"


def find_balance(table: Table) -> Balance | None:
    if table.d < _FEWEST_COLUMNS or not _hardly_correlate(table):
        return None
    some = table.select(evenly_spaced(table.d, _COLUMNS).tolist())
    ranks = centred_ranks(some.by_column(slice(_MOST_RUNS)))
    ranks = ranks[np.vecdot(ranks, ranks) > _LOPSIDED * ranks.shape[1]]
    count, n = ranks.shape
    scores = unit_scores(np.concatenate([np.abs(ranks), ranks]))
    squares = n * np.square(scores @ scores.T)
    two_valued = squares.diagonal()[:count] == 0
    # Linear correlations are often tuned away in Latin hypercubes, which aliases nothing.
    used = np.concatenate([~two_valued, np.ones(count, bool)])
    compared = np.triu(np.outer(used, used), 1)
    compared[count:, count:] &= two_valued | two_valued[:, None]
    compared &= np.tile(squares[count:, count:] < _DEPENDENT * n, (2, 2))
    small, pairs = np.count_nonzero(squares[compared] < _SMALL), np.count_nonzero(compared)
    if small <= pairs / 2 or scipy.special.bdtrc(small - 1, pairs, _BY_CHANCE) > FALSE_ALARM:
        return None
    levels = [len(np.unique(column[:_MOST_RUNS])) for column in table.columns]
    if sum(map(math.log, levels)) <= math.log(table.n / _FULL_GRID):
        return None
    return Balance.ORTHOGONAL if np.median(levels) <= _FEW_LEVELS else Balance.QUASI_RANDOM


def _hardly_correlate(table: Table) -> bool:
    """A quick look at a few columns, which spares nearly all random designs a sort."""
    step = max(table.d // _GLANCED_COLUMNS, 1)
    some = table.select(range(0, min(table.d, step * _GLANCED_COLUMNS), step))
    columns = some.by_column(slice(_MOST_RUNS))
    above = (columns > columns.mean(axis=1, keepdims=True)).astype(np.float32)
    both, n = above @ above.T, columns.shape[1]
    counts = both.diagonal().astype(np.float64)
    spreads, excess = counts * (1 - counts / n), both - np.outer(counts, counts / n)
    # Even a perfect net is off by a run or so.
    large = np.abs(excess) - _GLANCE_SLACK > np.sqrt(np.outer(spreads, spreads * _SMALL / 2 / n))
    return bool(np.count_nonzero(large) - some.d < some.d * (some.d - 1) / 2)


def are_aliases(first: Floats, second: Floats) -> bool:
    """Given two columns' ranks. A net's digits are equal or unrelated, and never in between."""
    digits = [unit_scores(np.sign([u, np.abs(u) - 0.25])) for u in (first, second)]
    agreement = np.abs(digits[0] @ digits[1].T)
    are_copies = np.allclose(np.abs(first), np.abs(second))
    return not are_copies and not ((agreement > _BETWEEN[0]) & (agreement < _BETWEEN[1])).any()
