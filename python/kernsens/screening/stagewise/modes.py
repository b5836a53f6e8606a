"""The patterns that are looked for in each column: Sobolev modes of a rank, or single levels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernsens import _core
from kernsens._base.schedule import spans
from kernsens._base.types import Floats, Indices, Mask
from kernsens._core import LEVELS, SHEET
from kernsens.runs.design.ranks import sorted_columns
from kernsens.runs.table import Table

Levels = NDArray[np.uint8]  # (n, d): of each value in its column

LOW_MODES = 2  # which are also tried times the inputs found

_SHARES = np.array([0.52, 0.24, 0.08, 0.08, 0.02, 0.02, 0.02, 0.02])  # of the level, by mode
_STRIP_VALUES = 2**18
_MOST_CATEGORIES = 6 * SHEET  # beyond which neighbouring codes are pooled


class Modes(NamedTuple):
    """A number has one sheet of them, and a category as many as its levels fill."""

    edges: Floats  # (d, LEVELS): between the levels
    tables: Floats  # (sheets, levels, SHEET): the modes at each level
    column: Indices  # (sheets,)
    shares: Floats  # (sheets, SHEET): of its column's significance level; 0 where there is no mode
    ordered: Mask  # (sheets,): whether it is a number's
    kurtosis: Floats  # (sheets, SHEET), once they are standardised

    @classmethod
    def of(cls, sample: Table) -> "Modes":
        """Levels go by the rank among distinct values, so that ties take up no room."""
        ascending = sorted_columns(sample.by_column())[1]
        are_labels = np.array([len(labels or ()) > 2 for labels in sample.levels])
        rises = ascending[:, 1:] > ascending[:, :-1]
        distinct = rises.sum(axis=1) + 1
        counts = np.minimum(distinct, np.where(are_labels, _MOST_CATEGORIES, LEVELS))
        # An edge is the least value of a level.
        above_the_least, firsts = np.append(ascending[:, 1:][rises], 0), np.cumsum(distinct - 1)
        level = np.arange(1, LEVELS + 1)
        places = (firsts - distinct)[:, None] + level * distinct[:, None] // counts[:, None]
        edges = np.where(level < counts[:, None], above_the_least.take(places, mode="clip"), np.inf)

        sheets = np.where(are_labels, -(-counts // SHEET), 1)
        column = np.repeat(np.arange(sample.d), sheets)
        ordered, counts = ~are_labels[column], counts[column]
        numbers = SHEET * (np.arange(len(column)) - (sheets.cumsum() - sheets)[column])
        numbers = numbers[:, None] + np.arange(SHEET)
        kinds, kind = np.unique(counts, return_inverse=True)
        tables = _sobolev_modes(kinds)[kind]
        tables[~ordered] = np.arange(kinds[-1])[:, None] == numbers[~ordered, None]
        shares = np.where(ordered[:, None], _SHARES, 1.0) * (numbers < (counts - ordered)[:, None])
        totals = np.bincount(column, shares.sum(axis=1))[column, None]
        shares /= np.where(totals > 0, totals, 1)
        return cls(edges, tables, column, shares, ordered, np.full(shares.shape, np.nan))

    def levels_of(self, table: Table) -> Levels:
        return _core.find_levels(table.by_row(), self.edges)

    def select(self, sheets: Indices) -> "Modes":
        return Modes._make([self.edges, *(field[sheets] for field in self[1:])])

    def standardised(self, levels: Levels) -> "Modes":
        """With a mean of 0 and a variance of 1 on these runs. A mode that doesn't vary is gone."""
        shares = self._frequencies(levels)[:, None]
        tables = self.tables - shares @ self.tables
        spreads = np.sqrt(shares @ np.square(tables))
        tables /= np.where(spreads > 1e-9, spreads, np.inf)
        return self._replace(
            tables=tables,
            shares=self.shares * (spreads[:, 0] > 1e-9),
            kurtosis=(shares @ np.square(np.square(tables)))[:, 0],
        )

    def _frequencies(self, levels: Levels) -> Floats:
        """(sheets, levels)."""
        (n, d), count = levels.shape, self.tables.shape[1]
        counts = sum(
            np.bincount((levels[rows] + count * np.arange(d)).ravel(), minlength=d * count)
            for rows in spans(n, max(_STRIP_VALUES // d, count))
        )
        return np.asarray(np.reshape(counts, (d, count))[self.column] / n)

    def sums(self, levels: Levels, weights: Floats) -> Floats:
        """(sheets, weights, SHEET): each mode's product with each row of weights."""
        return _core.sum_modes(self.tables, self.column, levels, np.ascontiguousarray(weights))

    def values(self, levels: Levels, sheets: Indices, numbers: Indices) -> Floats:
        """Of some modes, (modes, n)."""
        starts = sheets * self.tables[0].size + numbers
        return np.asarray(
            self.tables.take(starts[:, None] + levels.T[self.column[sheets]] * np.intp(SHEET))
        )


def _sobolev_modes(counts: Indices) -> Floats:
    """For so many levels each. The first is a line, which fits more effects than a cosine."""
    u = (np.arange(counts.max())[:, None] + 0.5) / counts[:, None, None]
    modes = np.cos(np.pi * u * np.arange(1, SHEET + 1))
    modes[..., 0] = u[..., 0]
    return modes
