"""How many runs have each level of an input together with each level of an output.

All that it holds are sums of integers, so the order of the runs plays no part.
"""

import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernsens import _core
from kernsens._base.costs import COSTS
from kernsens._base.schedule import SERIAL, Scheduler, checkpoint, spans
from kernsens._base.types import Floats, Indices, Mask
from kernsens._base.validate import require_memory
from kernsens._core import LAST_PLACE, PLACE_BITS
from kernsens.runs.stream.grid import Grid
from kernsens.runs.table import Table

Integers = NDArray[np.int64]

# Codes wait until there are enough to repay bringing each table into the cache.
_WAITING_CODES, _WAITING_RUNS = 2**23, (2**12, 65_535)


class MissingValueError(ValueError):
    """Some runs were not counted, since one lacks a value."""


class Histogram(NamedTuple):
    """Of one column, over the levels that any run has."""

    levels: Indices
    counts: Floats
    means: Floats
    edges: Floats  # (2, levels)
    exact: Mask  # whether all the runs of a level have its lower edge

    def quantiles(self, count: int) -> Floats:
        """At evenly spaced ranks, with each level's runs spread evenly about their mean."""
        ends = self.counts.cumsum()
        ranks = (np.arange(count) + 0.5) * ends[-1] / count
        at = ends.searchsorted(ranks)
        room = np.minimum(self.means - self.edges[0], self.edges[1] - self.means)
        return np.asarray(
            self.means[at] + room[at] * (1 + 2 * (ranks - ends[at]) / self.counts[at])
        )


class Counts:
    """The grid's first d columns are the inputs."""

    def __init__(self, grid: Grid, d: int, cells: Integers | None = None) -> None:
        self.grid, self.d = grid, d
        rows, outputs = int(grid.starts[d]), grid.sizes[d:].tolist()
        # The sums of the places in all levels; the outputs' own counts; a table for each output.
        ends = np.cumsum([grid.starts[-1], sum(outputs), *(rows * size for size in outputs)])
        require_memory(
            f"the counts of {d:,} inputs against {len(outputs):,} outputs", 24 * ends[-1]
        )
        self._cells = np.zeros(ends[-1], np.int64) if cells is None else cells
        if self._cells.shape != (ends[-1],):
            raise ValueError("the counts don't fit their levels")
        self._places, self._of_outputs, *tables = np.split(self._cells, ends[:-1])
        self._tables = [table.reshape(rows, -1) for table in tables]
        self._room = int(np.clip(_WAITING_CODES // len(grid.sizes), *_WAITING_RUNS))
        self._flushed = int(self._of_outputs[: outputs[0]].sum())
        self._codes, self._waiting = np.empty((len(grid.sizes), 0), np.uint16), 0

    def __reduce__(self) -> tuple[Any, ...]:
        """In about a byte for each cell that isn't empty."""
        places, others = np.split(self.cells, [len(self._places)])
        narrow = others.astype(np.min_scalar_type(others.max()))
        return _unpacked, (self.grid, self.d, places, narrow.dtype, zlib.compress(narrow.data, 1))

    @property
    def cells(self) -> Integers:
        """Adding those of another to them merges the two."""
        self._flush()
        return self._cells

    @property
    def n(self) -> int:
        return self._flushed + self._waiting

    def add(self, inputs: Table, outputs: Table, scheduler: Scheduler = SERIAL) -> None:
        """All of these runs or, if it raises, none."""
        n = inputs.n
        if n <= self._room:
            self._add_few(inputs, outputs)
            return
        pieces = spans(n, max(-(-n // scheduler.width), self._room))
        for part in scheduler.map(
            _counts_of,
            ((self.grid, inputs.take(rows), outputs.take(rows)) for rows in pieces),
            count=len(pieces),
            seconds=n * inputs.d * (3 + outputs.d) * COSTS.stream,
            label="Counting",
        ):
            self.merge(part)

    def settled(self) -> "Counts":
        """The same cells, without the room for codes."""
        return Counts(self.grid, self.d, self.cells)

    def merge(self, other: "Counts") -> None:
        self._cells += other.cells
        self._flushed += other.n

    def table(self, j: int, output: int) -> Integers:
        """(levels of input j, levels of that output)."""
        self._flush()
        return self._tables[output][slice(*self.grid.starts[j : j + 2])]

    def histogram(self, column: int) -> Histogram:
        self._flush()
        grid, own = self.grid, slice(*self.grid.starts[column : column + 2])
        if column < self.d:
            counts = self.table(column, 0).sum(axis=1)
        else:
            counts = self._of_outputs[
                slice(*grid.starts[column : column + 2] - grid.starts[self.d])
            ]
        levels = np.flatnonzero(counts)
        places, runs = self._places[own][levels], counts[levels].astype(np.float64)
        edges = np.array([levels, levels], float)
        if not grid.labels[column]:
            edges = grid.edges[column, [levels, levels + 1]]
        means = edges[0] + (edges[1] - edges[0]) * (places / (LAST_PLACE * runs))
        return Histogram(levels, runs, means, edges, places == 0)

    def _add_few(self, inputs: Table, outputs: Table) -> None:
        if self._waiting + inputs.n > self._room:
            self._flush()
        if not self._codes.size:
            self._codes = np.empty((len(self._codes), self._room), np.uint16)
        out, grid = self._codes[:, self._waiting : self._waiting + inputs.n], self.grid
        if not (grid.code(inputs, 0, out[: self.d]) and grid.code(outputs, self.d, out[self.d :])):
            raise MissingValueError
        self._waiting += inputs.n

    def _flush(self) -> None:
        (labels, starts), d = (self.grid.labels, self.grid.starts), self.d
        if not (count := self._waiting):
            return
        self._flushed, self._waiting = self.n, 0
        of_inputs, of_outputs = np.split(self._places, [starts[d]])
        for o, table in enumerate(self._tables):
            levels = self._codes[d + o, :count] >> np.uint16(0 if labels[d + o] else PLACE_BITS)
            places = None if o else of_inputs
            _core.count_levels(self._codes[:d], labels[:d], starts[: d + 1], levels, table, places)
        alone, own = np.zeros(count, np.uint16), starts[d:] - starts[d]
        _core.count_levels(
            self._codes[d:], labels[d:], own, alone, self._of_outputs[:, None], of_outputs
        )


def _counts_of(grid: Grid, inputs: Table, outputs: Table) -> Counts:
    counts = Counts(grid, inputs.d)
    for rows in spans(inputs.n, counts._room):
        checkpoint()
        counts._add_few(inputs.take(rows), outputs.take(rows))
    return counts.settled()


def _unpacked(grid: Grid, d: int, places: Integers, kind: np.dtype[Any], packed: bytes) -> Counts:
    others = np.frombuffer(zlib.decompress(packed), kind)
    return Counts(grid, d, np.concatenate([places, others], dtype=np.int64, casting="unsafe"))
