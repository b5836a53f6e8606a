"""Runs that lie in partitions, as those of a Dask collection do, and are reduced where they lie."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count, pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np

from kernsens._base.blas import serial_blas
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data

T = TypeVar("T")

Batches: TypeAlias = Iterable[Sequence[Data]]  # of one partition: each has X, y and so on
Task: TypeAlias = Callable[[int, Batches], T]  # given also the partition's number
Merge: TypeAlias = Callable[[Sequence[T]], T]  # which must leave its arguments as they are

_FAN_IN = 8
_READ_SECONDS = 4e-9  # of a value, roughly, from a file or a generator


class Partitions(ABC):
    count: int
    values: int  # about how many there are; 0 if that is unknown

    @abstractmethod
    def reduce(self, task: Task[T], merge: Merge[T], scheduler: Scheduler, label: str) -> T: ...

    def heads(self) -> "Partitions | None":
        """The first runs of some partitions, if those can be had without reading the rest."""
        return None

    @property
    def seconds(self) -> float:
        """Of a pass over them."""
        return _READ_SECONDS * max(self.values, 10**6 * self.count * (not self.values))


@dataclass
class DaskPartitions(Partitions):
    parts: list[Any]  # delayed `Batches`
    values: int = 0

    @classmethod
    def of(cls, parts: Sequence[Batches], values: int) -> "DaskPartitions":
        from dask import delayed

        return cls([delayed(part, traverse=False) for part in parts], values)

    def __post_init__(self) -> None:
        self.count = len(self.parts)

    def reduce(self, task: Task[T], merge: Merge[T], scheduler: Scheduler, label: str) -> T:
        """By the current client, if there is one."""
        from dask import delayed

        shared = delayed([task], traverse=False)  # so that each worker gets it once
        leaves = level = [delayed(_run)(shared, k, part) for k, part in enumerate(self.parts)]
        while len(level) > 1:
            level = [delayed(merge)(level[k : k + _FAN_IN]) for k in range(0, len(level), _FAN_IN)]
        client = current_client()
        width = sum(client.nthreads().values()) if client else None
        with scheduler.stage(label, self.count, self.seconds, width) as report:
            run = partial(_on_cluster, client) if client else partial(_here, scheduler)
            result: T = run(level[0], leaves, report)
        return result


def as_partitions(**arguments: Data) -> Partitions | None:
    """If any of them is a Dask collection. The others are cut to match, and may be None."""
    first = next(iter(arguments.values()))
    if isinstance(first, Partitions):
        return first
    lazy = {name: data for name, data in arguments.items() if _is_lazy(data)}
    if not lazy:
        return None
    import dask

    lengths = next(filter(None, map(_known_lengths, lazy.values())), None)
    arrays = {name: _by_rows(data, lengths) for name, data in lazy.items() if _is_array(data)}
    # Together, or what they share would be computed once for each.
    arrays = dict(zip(arrays, dask.optimize(*arrays.values()), strict=True))
    # Frames stay as they are: optimised one by one, they would each get their own partitions.
    pieces = {
        name: list(arrays[name].to_delayed(False).ravel())
        if name in arrays
        else data.to_delayed(optimize_graph=False)
        for name, data in lazy.items()
    }
    if len(counts := {len(own) for own in pieces.values()}) > 1:
        found = " and ".join(f"{name} has {len(own)}" for name, own in pieces.items())
        raise ValueError(f"each partition must hold the same runs in all arguments, but {found}")
    for name, data in arguments.items():
        if name not in lazy and data is not None:
            lengths = lengths or dask.compute(*map(dask.delayed(len), next(iter(pieces.values()))))
            pieces[name] = [dask.delayed(own, traverse=False) for own in _cut(name, data, lengths)]
    nothing = [None] * counts.pop()
    rows = zip(*(pieces.get(name, nothing) for name in arguments), strict=True)
    values = sum(data.size for data in arrays.values())
    return DaskPartitions([[list(row)] for row in rows], 0 if np.isnan(values) else int(values))


def _is_lazy(data: Data) -> bool:
    return "dask" in sys.modules and hasattr(data, "to_delayed")


def _is_array(data: Data) -> bool:
    return hasattr(data, "chunks")


def _known_lengths(data: Data) -> tuple[int, ...] | None:
    return tuple(data.chunks[0]) if _is_array(data) and not np.isnan(data.shape[0]) else None


def _by_rows(array: Any, lengths: tuple[int, ...] | None) -> Any:
    """With each chunk holding whole runs."""
    chunks: dict[int, Any] = dict.fromkeys(range(1, array.ndim), -1)
    if lengths and _known_lengths(array):
        if len(array) != sum(lengths):
            raise ValueError(f"the arguments have {sum(lengths):,} and {len(array):,} runs")
        chunks[0] = lengths
    return array.rechunk(chunks)


def _cut(name: str, data: Data, lengths: Sequence[int]) -> list[Data]:
    if len(data) != sum(lengths):
        raise ValueError(f"the partitions have {sum(lengths):,} runs but {name} has {len(data):,}")
    rows: Any = getattr(data, "iloc", data)
    return [rows[start:stop] for start, stop in pairwise(np.cumsum([0, *lengths]).tolist())]


def _run(shared: list[Task[T]], number: int, batches: Batches) -> T:
    with serial_blas():
        try:
            return shared[0](number, batches)
        except ValueError as error:
            error.args = (f"in partition {number}: {error}",)
            raise


def current_client() -> Any:
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].get_client()
    return None


def _on_cluster(client: Any, root: Any, leaves: list[Any], report: Callable[[int], object]) -> Any:
    """Progress goes by a task after each leaf, since asking for a leaf would keep it in memory."""
    from dask import delayed
    from distributed import as_completed

    result, *marks = client.compute([root, *map(delayed(bool), leaves)])
    for done, _ in enumerate(as_completed(marks, with_results=True), 1):
        report(done)
    return result.result()


def _here(
    scheduler: Scheduler, root: Any, leaves: list[Any], report: Callable[[int], object]
) -> Any:
    keys, done = {leaf.key for leaf in leaves}, count(1)

    def after_task(key: object, *_: object) -> None:
        if key in keys:
            report(next(done))

    workers = scheduler.arguments["workers"]
    how = {"scheduler" if isinstance(workers, Executor) else "num_workers": workers}
    return root.compute(callbacks=[(None, None, None, after_task, None)], **how)
