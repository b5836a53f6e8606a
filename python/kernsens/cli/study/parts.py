"""A study whose runs are in many files, or are too many to hold."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from kernsens._base.platform import memory_limit
from kernsens._base.schedule import Scheduler, checkpoint
from kernsens._base.types import Data, Indices
from kernsens._base.validate import counted, listing
from kernsens.cli.reading.pieces import Piece, can_be_pieces, files_of, is_parquet, pieces_of
from kernsens.cli.reading.sheet import Column, Sheet, Source
from kernsens.cli.report.delivery import check_destinations
from kernsens.cli.study.bookkeeping import ONE_LABEL
from kernsens.cli.study.conversion import Conversion
from kernsens.cli.study.roles import Study
from kernsens.runs.failures import FailureRule
from kernsens.runs.stream.labels import concatenated
from kernsens.runs.stream.partitions import DaskPartitions, Merge, Partitions, Task, current_client
from kernsens.runs.stream.sampling import Sampling, usually_kept
from kernsens.runs.table import Table, as_table

T = TypeVar("T")

Columns = dict[str, Any]

_MOST_HELD, _COPIES = 2**28, 4  # values in memory, and how often reading them there needs each
_SHEET_VALUES, _HEAD_ROWS, _HEADS = 3 * 2**20, 2048, 4
_PART_VALUES, _FEWEST_PARTS = 2**26, 16


def open_study(options: Namespace, labelled_outputs: bool) -> Study:
    given, can_stream = options.files, options.command == "screen"
    files = [file for path in given for file in files_of(path)]
    check_destinations(options, [*given, *files, options.bounds])
    is_many = len(given) > 2 or (len(given) == 1 and files != given)
    if not (is_many or (len(given) == 1 and can_be_pieces(given[0]))):
        if getattr(options, "scheduler", None):
            raise ValueError("--scheduler needs Parquet or CSV files with both inputs and outputs")
        return Study(options, labelled_outputs, given)
    folder = given[0] if len(given) == 1 and given[0].is_dir() else None
    values = sum(piece.values for piece in pieces_of([Source(f, True) for f in files], folder))
    is_large = values > min(_MOST_HELD, memory_limit() // (8 * _COPIES))
    streamed = can_stream and bool(is_large or options.scheduler)
    if streamed or (is_many and not (folder and is_parquet(files[0]))):
        return PartedStudy(options, labelled_outputs, files, folder, streamed)
    return Study(options, labelled_outputs, given)


@dataclass(frozen=True)
class Part:
    """Some pieces, whose batches are what `arranged` makes of the named columns."""

    pieces: list[Piece]
    header: list[str]  # for files that have none
    names: Sequence[str]
    conversion: Conversion
    arranged: Callable[[Columns], Sequence[Data]]
    is_head: bool = False

    def __iter__(self) -> Iterator[Sequence[Data]]:
        for columns in self.columns():
            yield self.arranged({own.name: self.conversion.values(own) for own in columns})

    def columns(self) -> Iterator[list[Column]]:
        """Those named, of each sheet."""
        rows = _HEAD_ROWS if self.is_head else max(_SHEET_VALUES // len(self.names), _HEAD_ROWS)
        for piece in self.pieces:
            for sheet in islice(piece.sheets(rows, set(self.names)), 1 if self.is_head else None):
                checkpoint()
                if not sheet.named and sheet.table.num_columns == len(self.header):
                    sheet = replace(sheet, table=sheet.table.rename_columns(self.header))
                columns, path = sheet.columns(), sheet.source.path
                if missing := listing(name for name in self.names if name not in columns):
                    raise ValueError(f"{path} has no column {missing}, as the first file does")
                yield [columns[name] for name in self.names]


@dataclass
class FilePartitions(Partitions):
    parts: list[Part]

    def __post_init__(self) -> None:
        self.count = len(self.parts)
        self.values = sum(piece.values for part in self.parts for piece in part.pieces)

    def heads(self) -> Partitions:
        some = np.unique(np.linspace(0, self.count - 1, _HEADS).astype(int))
        parts = (self.parts[k] for k in some)
        return FilePartitions([replace(p, pieces=p.pieces[:1], is_head=True) for p in parts])

    def reduce(self, task: Task[T], merge: Merge[T], scheduler: Scheduler, label: str) -> T:
        if current_client() and not self.parts[0].is_head:
            return DaskPartitions.of(self.parts, self.values).reduce(task, merge, scheduler, label)
        results: list[T] = []

        def collect(result: T) -> None:
            results[:] = [merge([*results, result])]

        scheduler.each(
            task, enumerate(self.parts), collect, count=self.count, seconds=self.seconds,
            label=label, blas=True,
        )  # fmt: skip
        return results[0]


class PartedStudy(Study):
    """Its sheet is the start of the first file, which settles the columns and their roles."""

    _excused = (ONE_LABEL,)

    def __init__(
        self,
        options: Namespace,
        labelled_outputs: bool,
        files: list[Path],
        folder: Path | None,
        streamed: bool,
    ) -> None:
        self._files, self._folder, self.streamed = files, folder, streamed
        super().__init__(options, labelled_outputs, files)

    def _read_first(self, expected: Sequence[str]) -> Sheet:
        sources = [self.source_of_runs(file, expected) for file in self._files]
        self._pieces = pieces_of(sources, self._folder)
        return self.noted(next(self._pieces[0].sheets(_HEAD_ROWS)))

    def _has_outputs_apart(self) -> bool:
        return False

    def frame(self, names: Sequence[str]) -> pd.DataFrame:
        """Of the first runs only, if it is streamed."""
        if self.streamed:
            return super().frame(names)
        tables = [own for (own,) in self._part(self._pieces, names, _as_tables)]
        return as_frame(concatenated(tables, "a file"))

    def partitions(
        self, names: Sequence[str], arranged: Callable[[Columns], Sequence[Data]]
    ) -> Partitions:
        ends = np.cumsum([piece.values for piece in self._pieces])
        number = (ends - 1) // max(min(_PART_VALUES, ends[-1] // _FEWEST_PARTS), 1)
        groups = np.split(np.arange(len(ends)), np.flatnonzero(np.diff(number)) + 1)
        return FilePartitions(
            [self._part([self._pieces[k] for k in own], names, arranged) for own in groups]
        )

    def sample(self, inputs: list[str], outputs: list[str], rule: FailureRule) -> pd.DataFrame:
        """A random one, of the runs that did not fail."""
        options, partitions = self.options, self.partitions(inputs + outputs, _alone)
        sampling = Sampling(_as_tables, usually_kept, options.seed)
        (table,) = sampling.drawn(partitions, Scheduler(options.workers, options.progress)).tables
        x, y = table.select(range(len(inputs))), table.select(range(len(inputs), table.d))
        return as_frame(table.take(np.flatnonzero(~rule.lost(x, y, rule.codes_in(y)))))

    def refuse_gaps(self, frame: pd.DataFrame) -> None:
        """By reading the files again, which spares good ones a search."""
        part = self._part(self._pieces, list(map(str, frame)), _alone)
        for column in chain.from_iterable(part.columns()):
            column.refuse_gaps(part.conversion.values(column))

    def note_left_out(self, rows: Indices, of_output: str = "") -> None:
        if len(rows):
            self.note(
                f"dropped {counted(len(rows), 'run')}" + f" for {of_output}" * bool(of_output)
            )

    def _part(
        self,
        pieces: list[Piece],
        names: Sequence[str],
        arranged: Callable[[Columns], Sequence[Data]],
    ) -> Part:
        labelled = frozenset(n for n in names if self.conversion.holds_labels(self.columns[n]))
        conversion = replace(self.conversion, labelled=labelled)
        if getattr(self.options, "scheduler", None):  # whose workers may be in other folders
            pieces = [
                replace(p, source=replace(p.source, path=p.source.path.absolute())) for p in pieces
            ]
        return Part(pieces, list(self.columns), names, conversion, arranged)


def as_frame(table: Table) -> pd.DataFrame:
    columns: Columns = {}
    for name, column, levels in zip(table.names, table.columns, table.levels, strict=True):
        if levels is None or (levels == (False, True) and column.min() >= 0):
            columns[name] = column.astype(bool) if levels else column
        else:
            columns[name] = pd.Categorical.from_codes(column.astype(np.intp), pd.Index(levels))
    return pd.DataFrame(columns, copy=False)


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """To a Dask scheduler, if there is an address."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'kernsens[dask]'") from None
    with Client(address):
        yield


def _alone(columns: Columns) -> list[Columns]:
    return [columns]


def _as_tables(columns: Columns) -> list[Table]:
    return [as_table(columns, check=False)]
