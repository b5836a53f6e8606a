"""A random sample of a stream, in constant memory: the runs whose keys are least.

A key is a hash of the run's values, so the sample doesn't depend on the order of the runs. But
equal runs would then stay or go together. Where they are likely, the key also has the run's place.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernsens import _core
from kernsens._base.types import Floats, Indices
from kernsens.runs.table import Table

Keys = NDArray[np.uint64]

_DISTINCT_KEYS = 1e10  # that the hashed columns must be able to make
_SLACK = 1.25  # times the capacity, at which the greatest keys are dropped


class Keying(NamedTuple):
    columns: Indices  # that are hashed
    by_place: bool

    @classmethod
    def of(cls, pilot: Floats) -> "Keying":
        """A column whose n values all differ has at least about n²/2 of them."""
        n, counts = len(pilot), np.count_nonzero(np.diff(np.sort(pilot.T)), axis=1) + 1
        order = np.argsort(-counts, kind="stable")
        room = np.log(np.where(counts == n, n * n / 2, counts))[order].cumsum()
        columns = np.sort(order[: 1 + room.searchsorted(math.log(_DISTINCT_KEYS))])
        repeated = len(np.unique(pilot[:, columns], axis=0)) < n
        return cls(columns, bool(repeated or room[-1] < math.log(_DISTINCT_KEYS)))

    def keys(self, tables: Sequence[Table], first: int) -> Keys:
        """Of a batch, whose first run has that place in the stream."""
        values, d = np.empty((tables[0].n, len(self.columns) + self.by_place)), tables[0].d
        for k, j in enumerate(self.columns.tolist()):
            values[:, k] = tables[j >= d].columns[j - d * (j >= d)]
        if self.by_place:
            values[:, -1] = np.arange(first, first + len(values))
        return _core.hash_rows(values)


class Runs(NamedTuple):
    values: Floats  # (runs, columns)
    keys: Keys
    places: NDArray[np.int64]  # in the stream

    def take(self, rows: slice | Indices) -> "Runs":
        return Runs(self.values[rows], self.keys[rows], self.places[rows])


class Kept:
    def __init__(self, capacity: int, runs: Runs) -> None:
        self.capacity, self._held, self._count = capacity, runs, len(runs.keys)
        self._bar = runs.keys.max() if self._count >= capacity else np.uint64(2**64 - 1)

    @classmethod
    def empty(cls, capacity: int, columns: int) -> "Kept":
        return cls(
            capacity, Runs(np.empty((0, columns)), np.empty(0, np.uint64), np.empty(0, np.int64))
        )

    @classmethod
    def restored(
        cls, capacity: int, values: Floats, keys: NDArray[np.int64], places: NDArray[np.int64]
    ) -> "Kept":
        return cls(capacity, Runs(values, keys.view(np.uint64), places))

    def stored(self) -> tuple[int, Floats, NDArray[np.int64], NDArray[np.int64]]:
        values, keys, places = self.runs()
        return self.capacity, values, keys.view(np.int64), places

    def __reduce__(self) -> tuple[type["Kept"], tuple[int, Runs]]:
        return Kept, (self.capacity, self.runs())

    def candidates(self, tables: Sequence[Table], keys: Keys, first: int) -> Runs:
        """Those of a batch that may be kept."""
        (rows,) = (keys <= self._bar).nonzero()
        if len(rows) > self.capacity:
            rows = np.sort(rows[np.argpartition(keys[rows], self.capacity)[: self.capacity]])
        values = np.concatenate([table.by_row(rows) for table in tables], axis=1)
        return Runs(values, keys[rows], first + rows)

    def add(self, runs: Runs) -> None:
        room = int(_SLACK * self.capacity) + 1
        if len(self._held.keys) < room:
            held = self._held.take(slice(self._count))
            self._held = Runs._make(np.empty((room, *a.shape[1:]), a.dtype) for a in held)
            self._put(0, held)
        while len(runs.keys) > (free := room - self._count):
            self._put(self._count, runs.take(slice(free)))
            self._drop()
            runs = runs.take(free + np.flatnonzero(runs.keys[free:] <= self._bar))
        self._put(self._count, runs)

    def runs(self) -> Runs:
        """A copy, in an order that looks random and depends on the values alone."""
        self._drop()
        held = self._held.take(slice(self._count))
        return held.take(np.argsort(_core.hash_rows(held.values))) if self._count else held

    def _put(self, start: int, runs: Runs) -> None:
        self._count = start + len(runs.keys)
        for field, new in zip(self._held, runs, strict=True):
            field[start : self._count] = new

    def _drop(self) -> None:
        """Only the newcomers move, into the places of those that go."""
        if self._count <= self.capacity:
            return
        stay, go = np.split(
            np.argpartition(self._held.keys[: self._count], self.capacity), [self.capacity]
        )
        for field in self._held:
            field[go[go < self.capacity]] = field[stay[stay >= self.capacity]]
        self._count, self._bar = self.capacity, self._held.keys[: self.capacity].max()


def as_tables(values: Floats, like: Sequence[Table]) -> list[Table]:
    """Rows of values and level codes, as the columns of each of those tables in turn."""
    tables, parts = [], np.split(values.T, np.cumsum([table.d for table in like])[:-1])
    for table, part in zip(like, parts, strict=True):
        each = zip(part, table.categorical, strict=True)
        coded = [column.astype(np.intp) if are_codes else column for column, are_codes in each]
        tables.append(replace(table, columns=coded if any(table.categorical) else part))
    return tables
