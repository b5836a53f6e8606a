"""Draws a random sample from all partitions, of which each sends only its own small share."""

import math
from collections.abc import Callable, Sequence, Sized
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats
from kernsens.runs.design.arrangement import Arrangement
from kernsens.runs.stream.labels import concatenated
from kernsens.runs.stream.partitions import Batches, Partitions
from kernsens.runs.table import Table

Reader: TypeAlias = Callable[..., Sequence[Table]]  # from a batch's arguments to unchecked tables

FEW_KEPT = 2**13  # runs, where counts do nearly all

_KEPT_VALUES, _MOST_KEPT = 2**22, 2**16
_MARGIN = 4  # standard deviations, by which a partition sends more than its expected share


class Drawn(NamedTuple):
    """Every run has a random key, and these are all the runs whose keys are below `bar`."""

    tables: list[Table]  # with all the labels of all runs
    keys: Floats
    bar: float
    n: int  # of all the runs
    ranges: Floats | None  # (2, d), of the first table over all of them, if asked
    arrangement: Arrangement  # of the first runs

    def below(self, bar: float) -> "Drawn":
        rows = np.flatnonzero(self.keys < bar)
        tables = [table.take(rows) for table in self.tables]
        return self._replace(tables=tables, keys=self.keys[rows], bar=min(bar, self.bar))

    def at_most(self, count: int) -> "Drawn":
        return self.below(np.partition(self.keys, count)[count]) if len(self.keys) > count else self

    @property
    def is_whole(self) -> bool:
        return len(self.keys) == self.n


class Sampling(NamedTuple):
    read: Reader
    size: Callable[[int], int]  # of the sample, given the number of columns
    seed: int
    with_ranges: bool = False

    def drawn(self, partitions: Partitions, scheduler: Scheduler) -> Drawn:
        """In the order of the runs. Very uneven partitions take a second pass."""
        task = partial(_drawn, self, partitions.count, 1.0)
        if not (drawn := partitions.reduce(task, _joined, scheduler, "Sampling")):
            raise ValueError("the partitions hold no runs")
        wanted = min(self.size(sum(table.d for table in drawn.tables)), drawn.n)
        if len(drawn.keys) < (wanted if wanted == drawn.n else wanted / 2):
            task = partial(_drawn, self, 1, wanted / drawn.n)
            drawn = partitions.reduce(task, _joined, scheduler, "Sampling") or drawn
        return drawn.at_most(wanted)


def _drawn(
    sampling: Sampling, among: int, bar: float, number: int, batches: Batches
) -> Drawn | None:
    rng, drawn = np.random.default_rng([sampling.seed, number]), None
    for batch in filter(has_runs, batches):
        tables = list(sampling.read(*batch))
        share = sampling.size(sum(table.d for table in tables)) / among
        n, is_first = tables[0].n, not (number or drawn)
        arrangement = Arrangement.of(tables[0]) if is_first else Arrangement()
        ranges = tables[0].ranges if sampling.with_ranges else None
        own = Drawn(tables, rng.random(n), 1.0, n, ranges, arrangement)
        most = math.ceil(share + _MARGIN * (math.sqrt(share) + 1))
        own = own.at_most(most).below(drawn.bar if drawn else bar)  # in this order, few are copied
        drawn = _together([drawn, own]).at_most(most) if drawn else own
    return drawn


def usually_kept(columns: int) -> int:
    return int(np.clip(_KEPT_VALUES // columns, FEW_KEPT, _MOST_KEPT))


def has_runs(batch: Sequence[Data]) -> bool:
    """False only if all its arguments are empty; other faults are for their readers to name."""
    return any(not isinstance(data, Sized) or len(data) for data in batch if data is not None)


def _joined(parts: Sequence[Drawn | None]) -> Drawn | None:
    return _together(some) if (some := list(filter(None, parts))) else None


def _together(parts: Sequence[Drawn]) -> Drawn:
    each, ranges = zip(*(part.tables for part in parts), strict=True), parts[0].ranges
    if ranges is not None:
        ends: NDArray[np.float64] = np.array([part.ranges for part in parts])
        ranges = np.array([np.fmin.reduce(ends[:, 0]), np.fmax.reduce(ends[:, 1])])
    return Drawn(
        [concatenated(tables, "a partition") for tables in each],
        np.concatenate([part.keys for part in parts]),
        1.0,
        sum(part.n for part in parts),
        ranges,
        parts[0].arrangement,
    ).below(min(part.bar for part in parts))
