"""Finds runs that were made from one another, and so are not independent draws."""

import math
from enum import Enum

import numpy as np

from kernsens._base.types import Floats
from kernsens.runs.design.coincidences import (
    FALSE_ALARM,
    Coincidences,
    beyond_chance,
    originals,
)
from kernsens.runs.design.ranks import centred_ranks
from kernsens.runs.table import Table

_FEWEST_COLUMNS = 3
_NEARLY_ALL = 0.9
_FEW_VALUED = 0.1  # the chance that two runs tie
_FAR = 0.8  # of the gap between any two runs that differ
_MOST_LEVELS = 8  # of a Morris grid
_ONE_STEP, _EVEN_TURNS = 0.4, 0.45  # shares: of all steps, and of those that any one column takes
_CHAIN_RUNS, _CHAIN_COLUMNS, _LAG = 512, 11, 8
_STICKY, _STICKY_DEVIATIONS = 0.15, 3.3  # 0.15 is a correlation of about 0.4 from run to run
_NAMING_RUNS = 512


class Relation(Enum):
    """Each value completes "the runs ..."."""

    SALTELLI = "come in families that share all values but one or two, as in a Saltelli sample"
    MORRIS = "follow paths that change one input at each step, as in a Morris sample"
    ONE_AT_A_TIME = "vary the inputs one at a time about a base point"
    SCENARIOS = "repeat the same scenarios under several values of a few inputs, such as policies"
    CHAIN = "each lie close to the one before, as in a Markov chain or an optimiser's trace"
    TWINS = "include some that are nearly equal, as near repeats or a shuffled chain do"


def shared_values(table: Table, sample: Coincidences) -> Relation | None:
    """Among distinct runs."""
    if sample.d < _FEWEST_COLUMNS or not sample.agreeing.any():
        return None
    rates = sample.tie_rates
    if rates.min() > _FEW_VALUED and _about_a_base(sample.columns):
        return Relation.ONE_AT_A_TIME
    if _takes_turns(table.by_row(slice(_CHAIN_RUNS))):
        return Relation.MORRIS
    samples = [sample]
    if 1 < (many_valued := rates < _FEW_VALUED).sum() < sample.d:  # a policy may hide the others
        samples.append(Coincidences(sample.columns[many_valued]))
    if any(_share_too_much(some) and _share_too_much(some.without_copies) for some in samples):
        return _kind_of_family(sample.columns)
    return None


def is_chain(table: Table) -> bool:
    """Whether most columns move in small steps. Sorting the runs does that to a few only."""
    if table.d < _FEWEST_COLUMNS or table.n <= 2 * _LAG:
        return False
    some = table.select(range(0, table.d, -(-table.d // _CHAIN_COLUMNS)))
    columns = some.by_column(
        slice(max(table.n - _CHAIN_RUNS, 0) // 2, (table.n + _CHAIN_RUNS) // 2)
    )
    return _stick(columns) and _stick(columns[originals(columns)])


def _stick(columns: Floats) -> bool:
    """By how often the next run is nearer than a later one.

    Columns whose steps have few sizes have no say: levels, sweeps, lattices and Halton sequences.
    """
    here = columns[:, :-_LAG] / 2
    near, far = np.abs(columns[:, 1 : 1 - _LAG] / 2 - here), np.abs(columns[:, _LAG:] / 2 - here)
    least = max(_STICKY, _STICKY_DEVIATIONS / math.sqrt(here.shape[1]))
    sticky = np.sign(far - near).mean(axis=1) > least
    if sticky.sum() < _FEWEST_COLUMNS:
        return False
    sizes = np.count_nonzero(np.diff(np.sort(near)) > 1e-6 * near.max(axis=1)[:, None], axis=1)
    varied = sizes > columns.shape[1] / 4
    return bool((sticky & varied).sum() >= max(varied.sum() / 2, _FEWEST_COLUMNS))


def _share_too_much(sample: Coincidences) -> bool:
    """Whether too many pairs agree in more than half of the columns."""
    most = slice(sample.d, sample.d // 2, -1)
    return sample.d > 1 and beyond_chance(
        sample.agreeing[most].cumsum(), sample.by_chance()[most].cumsum()
    )


def _about_a_base(columns: Floats) -> bool:
    """Indicators of a category look the same, but leave their base for one value only."""
    base = np.median(columns, axis=1, keepdims=True)
    moved = columns != base
    if np.mean(moved.sum(axis=0) <= 1) < _NEARLY_ALL:
        return False
    rates = moved.mean(axis=1)
    by_chance = np.prod(1 - rates) * (1 + (rates / np.maximum(1 - rates, 1e-9)).sum())
    swept = np.count_nonzero(np.diff(np.sort(columns)), axis=1) > 1
    surely = by_chance ** (_NEARLY_ALL * columns.shape[1]) < FALSE_ALARM
    return bool(surely and swept.sum() >= min(len(columns) / 2, _FEWEST_COLUMNS))


def _takes_turns(rows: Floats) -> bool:
    """Whether most steps change one column, and not mostly the same one, as on a sorted grid."""
    if len(rows) <= 2 * _LAG:
        return False
    changed, later = rows[1:] != rows[:-1], rows[_LAG:] != rows[:-_LAG]
    single = changed[changed.sum(axis=1) == 1]
    excess = len(single) / len(changed) - np.mean(later.sum(axis=1) == 1)
    surely = excess > max(_ONE_STEP, _STICKY_DEVIATIONS / math.sqrt(len(rows)))
    return bool(surely and single.mean(axis=0).max() < _EVEN_TURNS)


def _kind_of_family(columns: Floats) -> Relation | None:
    """By each run's closest relative. None if runs share values only by being close.

    That happens to correlated inputs of few values, and with two values there is no telling.
    """
    runs = centred_ranks(columns).T
    gaps = []
    for a, run in enumerate(runs[:_NAMING_RUNS]):
        shared = (runs == run).sum(axis=1)
        shared[(shared == len(columns)) | (np.arange(len(runs)) == a)] = 0
        if shared.max() > len(columns) / 2:
            gaps.append(np.abs(runs[shared.argmax()] - run))
    levels = np.median(np.count_nonzero(np.diff(np.sort(columns)), axis=1) + 1)
    if not gaps or levels <= 2:
        return None
    near, usual = np.array(gaps), np.abs(runs - np.random.default_rng(0).permutation(runs))
    if (near > 0).mean(axis=0).max() > _NEARLY_ALL:
        return Relation.SCENARIOS
    by_level = np.mean(usual == 0) > _FEW_VALUED
    if by_level and _typical_gap(near) < _FAR * _typical_gap(usual):
        return None
    return Relation.MORRIS if by_level and levels <= _MOST_LEVELS else Relation.SALTELLI


def _typical_gap(gaps: Floats) -> float:
    """Of those that aren't zero, with each column counting once."""
    counts = np.count_nonzero(gaps, axis=0)
    return float(np.mean(gaps.sum(axis=0)[counts > 0] / counts[counts > 0]))
