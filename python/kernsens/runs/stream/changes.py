"""Notices a stream that is no longer like its pilot, or like its own beginning."""

from collections.abc import Sequence

import numpy as np
import scipy

from kernsens._base.types import Indices
from kernsens._base.validate import listing
from kernsens.matrices.lowrank import evenly_spaced
from kernsens.runs.design.coincidences import FALSE_ALARM
from kernsens.runs.design.ranks import centred_ranks, unit_scores
from kernsens.runs.stream.counts import Counts
from kernsens.runs.stream.kept import Runs

_STRETCHES, _FEWEST_RUNS, _MOST_RUNS = 8, 64, 2**14
_OUTSIDE = 20  # a pilot of m runs leaves out a share above this over m once in 10⁷ times
_FAR = 2.0  # ranges of a pilot that has no heavy tail
_TAME = 4.0  # the most that such a range is, over that of the middle three quarters of the runs


def _drifting(runs: Runs) -> Indices:
    """The columns whose ranks differ, in level or in spread, between stretches of the stream."""
    if len(runs.places) < _FEWEST_RUNS:
        return np.empty(0, np.intp)
    order = np.argsort(runs.places)[evenly_spaced(len(runs.places), _MOST_RUNS)]
    ranks = centred_ranks(runs.values[order[: len(order) // _STRETCHES * _STRETCHES]].T)
    scores = unit_scores(np.array([ranks, ranks * ranks]))
    sums = scores.reshape(2, len(ranks), _STRETCHES, -1).sum(axis=3)
    pvalues = scipy.special.chdtrc(_STRETCHES - 1, _STRETCHES * np.vecdot(sums, sums))
    return np.flatnonzero(pvalues.min(axis=0) * pvalues.size < FALSE_ALARM)


def outside(counts: Counts, names: Sequence[str]) -> list[str]:
    """Words on each number that has left the pilot's range, further or oftener than by chance."""
    grid, found = counts.grid, []
    for j in np.flatnonzero(grid.labels == 0).tolist():
        own, (low, high) = counts.histogram(j), grid.seen[:, j]
        runs = own.counts[(own.edges[1] <= low) | (own.edges[0] > high)].sum()
        gap = max(low - own.means[0], own.means[-1] - high)
        is_tame = high - low <= _TAME * np.ptp(own.quantiles(4))
        is_far = is_tame and gap > _FAR * (high - low)
        if runs > _OUTSIDE * (counts.n / grid.runs + 1) or (runs and is_far):
            found.append(f"{names[j]} in {runs:,.0f} (the pilot had {low:.4g} to {high:.4g})")
    return found


def drift_doubts(runs: Runs, names: Sequence[str]) -> list[str]:
    if not (columns := listing(names[j] for j in _drifting(runs))):
        return []
    return [
        f"the runs drift, or are sorted, in {columns}. The results describe all of them pooled, in "
        "which columns that drift together seem related"
    ]
