"""Finds runs that were repeated, by accident or with new seeds."""

from typing import NamedTuple

import numpy as np

from kernsens._base.types import Floats, Indices
from kernsens.runs.design.coincidences import Coincidences, beyond_chance
from kernsens.runs.design.families import numbered, row_hashes
from kernsens.runs.table import Table

_FEWEST_POINTS = 8
_CROWDED = 100  # runs that chance alone would put at each point
_FEWEST_APART = 3  # points at which a typical column is off its median


class Repeats(NamedTuple):
    """A point is a row of inputs, which may have been run several times."""

    point: Indices  # of each run
    first: Indices  # the first run of each point

    @classmethod
    def of(cls, point: Indices) -> "Repeats":
        return cls(point, np.unique(point, return_index=True)[1])

    @property
    def counts(self) -> Indices:
        return np.bincount(self.point)

    def means(self, values: Floats) -> Floats:
        """Of each row, at each point. Equal values give exactly that value."""
        firsts = values[:, self.first]
        shifts = [np.bincount(self.point, row) for row in values - firsts[:, self.point]]
        return np.asarray(firsts + np.array(shifts) / self.counts)


def find_repeats(table: Table, sample: Coincidences) -> Repeats | None:
    """None unless equal rows are too many to be independent draws of few-valued inputs."""
    if table.d == 1 or sample.chance_of_equal_rows() * table.n > _CROWDED:
        return None
    hashes = row_hashes(table)
    ascending = np.sort(hashes)
    if not (again := ascending[1:] == ascending[:-1]).any():
        return None
    counts = np.diff(np.flatnonzero(np.concatenate([[True], ~again, [True]])))
    equal_pairs, pairs = float(counts @ (counts - 1) / 2), table.n * (table.n - 1) / 2
    if (
        len(counts) < _FEWEST_POINTS
        or not beyond_chance(equal_pairs, pairs * sample.chance_of_equal_rows())
        or not beyond_chance(equal_pairs, pairs * sample.without_copies.chance_of_equal_rows())
    ):
        return None
    repeats = Repeats.of(numbered(hashes))
    return None if _are_indicators(table.take(repeats.first)) else repeats


def _are_indicators(points: Table) -> bool:
    """The levels of one category, each in a column of its own, make few distinct rows too."""
    if points.n > _FEWEST_APART * _FEWEST_POINTS * points.d:
        return False
    columns = points.by_column()
    apart = (columns != np.median(columns, axis=1, keepdims=True)).sum(axis=1)
    return bool(np.median(apart[apart > 0]) < _FEWEST_APART)
