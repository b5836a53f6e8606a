"""Finds runs that are far closer than independent inputs would ever put them."""

import math

import numpy as np
import scipy

from kernsens._base.schedule import checkpoint, spans
from kernsens.matrices.lowrank import evenly_spaced
from kernsens.runs.design.coincidences import FALSE_ALARM
from kernsens.runs.design.ranks import centred_ranks
from kernsens.runs.table import Table

_MOST_RUNS, _MOST_COLUMNS, _FEWEST_COLUMNS = 2**13, 24, 6
_STRIP = 256


def has_twins(table: Table) -> bool:
    """In ranks, among columns that have many values."""
    some = table.select(evenly_spaced(table.d, _MOST_COLUMNS).tolist())
    # Among few columns only many twins do harm, and a sample shows those.
    most = _MOST_RUNS if table.d >= _MOST_COLUMNS else max(_STRIP, 4 * math.isqrt(table.n))
    columns = some.by_column(evenly_spaced(table.n, most))
    ranks = centred_ranks(columns).astype(np.float32)
    many_valued = (
        np.count_nonzero(np.diff(np.sort(ranks[:, :_STRIP])), axis=1) > min(table.n, _STRIP) / 2
    )
    d, n = (ranks := ranks[many_valued]).shape
    if d < _FEWEST_COLUMNS:
        return False
    # The chance of a pair within a distance is at most the volume of that ball.
    unit_ball = d / 2 * math.log(math.pi) - scipy.special.gammaln(d / 2 + 1)
    least = math.exp(2 * (math.log(2 * FALSE_ALARM / n**2) - unit_ball) / d)
    halves = np.vecdot(ranks.T, ranks.T) / 2
    ones = np.ones_like(halves)
    left, right = np.vstack([-ranks, halves, ones]).T, np.vstack([ranks, ones, halves])
    for strip in spans(n, _STRIP):
        checkpoint()
        half_squares = left[strip] @ right[:, strip.start :]
        np.fill_diagonal(half_squares, np.inf)
        if 2 * half_squares.min() < least:
            return True
    return False
