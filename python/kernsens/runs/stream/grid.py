"""The levels to which each column of a stream is rounded. A pilot sample fixes them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernsens import _core
from kernsens._base.types import Floats, Indices
from kernsens._core import CELLS, LAST_PLACE, LEVELS, PLACE_BITS, SEARCHED
from kernsens.runs.table import Table

MOST_LABELS = 2**16

_INNER = 128  # levels: half by the pilot's ranks, and half by its values
_MOST_VALUES = 110  # of a column that has a level for each, and one for each gap
_OUTER, _GROWTH = 12, 3.0  # on either side, each so many times as wide as the last
_REACH = 10.0  # interquartile ranges from the median, beyond which levels go by rank alone
_ATOM = 1 / 64  # the share of runs at which a value gets a level to itself
_CELLS_PER_LEVEL = 2  # below which it is narrow
_LEAST_WIDTH = 1e-3  # of a constant column, beside its value
_LARGEST = 1e307


@dataclass(frozen=True, eq=False)
class Grid:
    edges: Floats  # (columns, LEVELS + 1): each level's lower one, the last upper one, and then ∞
    labels: NDArray[np.int64]  # how many each column has; 0 for a number
    seen: Floats  # (2, columns): the pilot's range
    bulk: Floats  # the same without any far tails
    runs: int  # of the pilot

    def __post_init__(self) -> None:
        """The core trusts these, and they may come from a file."""
        most = np.where(self.labels, MOST_LABELS, LEVELS - 1)
        if self.edges.shape[1] != LEVELS + 1 or ((self.sizes < 1) | (self.sizes > most)).any():
            raise ValueError("a column has no levels, or too many")

    @classmethod
    def of(cls, *pilot: Table) -> "Grid":
        """For the columns of each table in turn."""
        ascending = np.sort(np.concatenate([table.by_column() for table in pilot]))
        labels = np.array([len(own or ()) for table in pilot for own in table.levels], np.int64)
        names = [name for table in pilot for name in table.names]
        for j in np.flatnonzero(labels > MOST_LABELS):
            raise ValueError(f"column {names[j]!r} has over {MOST_LABELS:,} different labels")
        ascending = ascending.clip(-_LARGEST, _LARGEST)
        edges, bulk = np.full((len(labels), LEVELS + 1), np.inf), np.array([*map(_bulk, ascending)])
        for j in np.flatnonzero(labels == 0):
            own = _edges(ascending[j], *bulk[j])
            edges[j, : len(own)] = own
        return cls(edges, labels, ascending[:, [0, -1]].T, bulk.T, ascending.shape[1])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and all(
            np.array_equal(getattr(self, name), getattr(other, name))
            for name in ("edges", "labels")
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Grid, (self.edges, self.labels, self.seen, self.bulk, self.runs)

    @cached_property
    def sizes(self) -> Indices:
        return np.where(self.labels, self.labels, np.isfinite(self.edges).sum(axis=1) - 1)

    @cached_property
    def starts(self) -> Indices:
        """Of each column's levels among those of all, and then their end."""
        return np.concatenate([[0], self.sizes.cumsum()]).astype(np.intp)

    @cached_property
    def scales(self) -> NDArray[np.void]:
        """As the core reads it."""
        scales = np.zeros(len(self.labels), _core.SCALE)
        scales["labels"] = self.labels
        with np.errstate(all="ignore"):  # of a level one bit wide, or a range near overflow
            for j in np.flatnonzero(self.labels == 0):
                _fill_scale(scales[j], self.edges[j, : self.sizes[j] + 1], *self.bulk[:, j])
        return scales

    def code(self, table: Table, first: int, out: NDArray[np.uint16]) -> bool:
        """Its columns are ours from the `first` on. False if a value is missing."""
        scales, columns = self.scales[first : first + table.d], table.columns
        if isinstance(columns, np.ndarray):
            return _core.code_values(scales, np.require(columns, np.float64, "A"), out)
        return all(
            _core.code_values(
                scales[j, None], np.require(column, np.float64, "A")[None], out[j, None]
            )
            for j, column in enumerate(columns)
        )


def _fill_scale(scale: np.void, edges: Floats, low: float, high: float) -> None:
    """A cell has the code of its middle, unless it is outermost or meets a narrow level."""
    lower, densities = edges[:-1], np.nan_to_num(2 * LAST_PLACE / np.diff(edges), posinf=0)
    per_unit, cells = np.nan_to_num(CELLS / (high - low), posinf=0), np.arange(CELLS)
    scale["low"], scale["cells_per_unit"], scale["edges"] = low, per_unit, np.inf
    scale["edges"][: len(lower)], scale["densities"][: len(lower)] = lower, densities

    cell_of_edge = np.floor(np.nan_to_num((lower[1:] - low) * per_unit).clip(0, CELLS - 1))
    first, last = (cell_of_edge.searchsorted(cells, side) for side in ("left", "right"))
    scale["first_step"] = 2 ** int((last - first).max() or 1).bit_length() // 2
    narrow = np.cumsum(~(np.diff(edges) * per_unit >= _CELLS_PER_LEVEL))
    is_plain = np.append(0, narrow)[first] == narrow[last]
    is_plain[[0, -1]] = False
    middles = np.nan_to_num(low + (cells + 0.5) / per_unit)
    levels = (lower.searchsorted(middles, "right") - 1).clip(0)
    places = np.rint((middles - lower[levels]) * densities[levels] / 2).clip(0, LAST_PLACE)
    scale["codes"] = np.where(is_plain, (levels << PLACE_BITS) + places, SEARCHED + first)


def _bulk(ascending: Floats) -> tuple[float, float]:
    distinct = np.unique(ascending)
    low, middle, high = distinct[np.arange(1, 4) * len(distinct) // 4].tolist()
    reach = _REACH * (high - low)
    return max(distinct[0], middle - reach), min(distinct[-1], middle + reach)


def _edges(ascending: Floats, low: float, high: float) -> Floats:
    """Equal ranks suit a Sobolev kernel, and equal widths any other. Few values are all kept."""
    distinct, counts = np.unique(ascending, return_counts=True)
    n, width = len(ascending), (high - low) or _LEAST_WIDTH * (abs(high) or 1.0)
    if len(distinct) <= min(_MOST_VALUES, n / 4):
        inner = atoms = distinct
        spare = np.linspace(low, high, max(_INNER - 2 * len(distinct), 0) // 2)
    else:
        merit = (counts.cumsum() - counts / 2) / n + (distinct.clip(low, high) - low) / width
        inner = np.interp(np.linspace(merit[0], merit[-1], _INNER), merit, distinct)
        atoms, spare = distinct[counts > max(_ATOM * n, 2)][: _INNER // 3], np.empty(0)
    steps = width / _INNER * (_GROWTH ** np.arange(1, _OUTER + 1) - 1)
    beyond = np.nextafter([*atoms, distinct[-1]], np.inf)
    with np.errstate(over="ignore"):
        edges = np.concatenate([inner, spare, atoms, beyond, low - steps, high + steps])
        ends = distinct[[0, -1]] + [-steps[-1], steps[-1]]
    return np.unique(np.append(edges, ends).clip(-2 * _LARGEST, 2 * _LARGEST))
