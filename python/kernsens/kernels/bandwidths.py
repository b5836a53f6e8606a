"""The rules that choose a bandwidth from a sample."""

import math
from enum import Enum, auto

import numpy as np

from kernsens import _core
from kernsens._base.types import Floats
from kernsens.matrices.lowrank import evenly_spaced

_MEDIAN_RUNS = 4096  # the median distance of more runs is taken on this many order statistics

# A second regime is at least this many runs, and this share of them. Fewer are taken for accidents.
_REGIME_RUNS, _REGIME_SHARE = 4, 0.03
_REGIME_GAP = 3.0  # it begins this many times further out than the other runs end
_REGIME_TAIL = 30.0  # and its largest value is within this factor of its typical one


class Rule(Enum):
    AUTO = "auto"
    STD = "std"
    MEDIAN = "median"


class Outliers(Enum):
    """Which far values the "auto" rule passes over, lest they flatten the kernel for the rest."""

    ALL = auto()  # of an input, whose far values a narrow kernel still tells from the others
    STRAY = auto()  # of an output: not a second regime, which is then most of what happens
    NONE = auto()  # of a target, whose far values are what was asked about


def bandwidths(rule: Rule, ascending: Floats, siblings: int, outliers: Outliers) -> Floats:
    """Of each sorted row. Any bandwidth does for a constant one, which gets 1."""
    if rule is Rule.AUTO:
        spreads = _trimmed_deviations(ascending, outliers) * math.sqrt(siblings)
    elif rule is Rule.MEDIAN:
        thinned = ascending.take(evenly_spaced(ascending.shape[1], _MEDIAN_RUNS), axis=1)
        thinned[:, 0], thinned[:, -1] = ascending[:, 0], ascending[:, -1]
        spreads = _core.median_distances(thinned)
    else:
        spreads = _core.deviations(ascending)
    return np.where(spreads > 0, spreads, 1.0)


def _trimmed_deviations(ascending: Floats, outliers: Outliers) -> Floats:
    if outliers is Outliers.NONE:
        return _core.deviations(ascending)
    spreads = _core.trimmed_deviations(ascending)
    if outliers is Outliers.STRAY:
        whole = _core.deviations(ascending)
        for j in np.flatnonzero(whole > 2 * spreads):
            if _is_smooth_indicator(ascending[j]) or _has_second_regime(ascending[j]):
                spreads[j] = whole[j]
    return spreads


def _is_smooth_indicator(ascending: Floats) -> bool:
    """Weights from 0 to 1, made by the user, are a target in all but name."""
    in_range = ascending[0] >= 0 and 0.99 <= ascending[-1] <= 1
    return bool(in_range and np.count_nonzero(ascending >= 0.5) >= _REGIME_RUNS)


def _has_second_regime(ascending: Floats) -> bool:
    """Whether many runs lie beyond a gap. If they share one value, it may be a placeholder."""
    n = len(ascending)
    distances = np.sort(np.abs(ascending / 2 - ascending[n // 2] / 2))
    outer = distances[n // 2 : n + 1 - max(_REGIME_RUNS, math.ceil(_REGIME_SHARE * n))]
    gaps = np.flatnonzero((outer[1:] / _REGIME_GAP > outer[:-1]) & (outer[:-1] > 0))
    if not gaps.size:
        return False
    far = distances[n // 2 + gaps[-1] + 1 :]
    distinct = np.count_nonzero(np.diff(far)) + 1
    return bool(distinct >= _REGIME_RUNS and far[-1] / _REGIME_TAIL <= far[len(far) // 2])
