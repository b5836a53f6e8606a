"""Finds the inputs that would explain the runs as well as one that was found."""

import numpy as np

from kernsens.screening.stagewise.modes import LOW_MODES
from kernsens.screening.stagewise.search import LEVEL, Search, joined, without
from kernsens.screening.stagewise.stage import Found

_CLOSE, _SAME = 0.8, 1 - 1e-9  # correlations between modes
# The p-value of an input, given its rival, that tells them apart. A weak rival gets less benefit
# of the doubt, since each one selected is likely a false discovery.
_TOLD_APART, _TOLD_FROM_WEAK, _STRONG = 0.001, 0.25, 1e-9


def rivals(search: Search, found: Found, dependent: list[set[int]]) -> list[tuple[int, ...]]:
    """Sets of variables, each led by one that was found."""
    sets: list[tuple[int, ...]] = []
    bar = LEVEL * len(found) / search.points.count
    for v in found:
        if any(v in earlier for earlier in sets):
            continue
        likeness, rest = _likeness(search, v), without(found, v)
        alike = [other for other in np.flatnonzero(likeness > _SAME).tolist() if other != v]
        near = set(np.flatnonzero(likeness > _CLOSE).tolist()).union(
            *(s for s in dependent if v in s)
        )
        if (others := np.array(sorted(near - {*found, *alike}))).size and search.proven.get(v) != 0:
            pvalues = search.tested(others, rest, found)
            for k in np.argsort(pvalues)[: np.count_nonzero(pvalues <= bar)]:
                other, least = (
                    int(others[k]),
                    _TOLD_APART if pvalues[k] < _STRONG else _TOLD_FROM_WEAK,
                )
                if search.tested(np.array([v]), joined(rest, (other,)), found)[0] < least:
                    break
                alike.append(other)
        if alike:
            sets.append((v, *alike))
    return sets


def _likeness(search: Search, v: int) -> np.ndarray:
    """Of each variable: 1 if its order is that of v, or the reverse."""
    points = search.points
    sheet = points.sheets_of((v,))[:1]
    own = points.modes.values(points.levels, sheet.repeat(LOW_MODES), np.arange(LOW_MODES))
    correlations = np.abs(points.modes.sums(points.levels, own))[..., :LOW_MODES] / points.n
    by_sheet = np.maximum(correlations[:, 0, 0], np.minimum(correlations.max(axis=(1, 2)), _SAME))
    likeness = np.zeros(points.count)
    np.maximum.at(likeness, points.variable, by_sheet)
    return likeness
