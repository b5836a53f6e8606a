"""Runs in many files, or in one too large to hold, read a sheet at a time."""

import glob
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kernsens._base.validate import listing
from kernsens.cli.reading.cells import clean
from kernsens.cli.reading.formats import PARQUET, blamed, opened_text
from kernsens.cli.reading.sheet import Sheet, Source, distinct
from kernsens.cli.reading.text import text_sheets

_TEXT, _PACKED = (".csv", ".tsv", ".txt", ".dat"), (".gz", ".bz2", ".xz", ".zip")
_BYTES_PER_VALUE, _PACKING = 10, 3  # of text, roughly
_BUFFER_BYTES = 2**18  # for each column, in place of a whole row group


@dataclass(frozen=True)
class Piece:
    """A text file, or a row group of a Parquet file."""

    source: Source
    values: int  # about
    keys: dict[str, str]  # from folders named like key=value
    group: int | None = None
    first_row: int = 0

    def sheets(self, rows: int, names: Collection[str] | None = None) -> Iterator[Sheet]:
        """Of about so many rows each, with at least the columns named."""
        with blamed(self.source):
            for sheet in self._of_text(rows) if self.group is None else self._of_group(rows, names):
                table = sheet.table
                for key in self.keys.keys() - set(table.column_names):
                    table = table.append_column(key, pa.repeat(self.keys[key], len(table)))
                yield replace(sheet, table=table)

    def _of_text(self, rows: int) -> Iterator[Sheet]:
        with opened_text(self.source) as text:
            yield from text_sheets(text, self.source, most_rows=rows)

    def _of_group(self, rows: int, names: Collection[str] | None) -> Iterator[Sheet]:
        with pq.ParquetFile(self.source.path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            own = (name for name in file.schema_arrow.names if not name.startswith("__"))
            columns, first = [n for n in own if names is None or clean(n) in names], self.first_row
            for batch in file.iter_batches(rows, [self.group], columns, use_threads=False):
                table = pa.table(batch.columns, distinct(list(map(clean, batch.schema.names))))
                yield Sheet(self.source, table, np.arange(first + 1, first + 1 + len(table)))
                first += len(table)


def files_of(path: Path) -> list[Path]:
    """Of a folder or a pattern; or the path itself. Markers such as _SUCCESS are passed over."""
    if path.is_dir():
        found = (own for own in path.rglob("*") if own.is_file())
        files = [f for f in found if not any(p[0] in "._" for p in f.relative_to(path).parts)]
        files = [f for f in files if is_parquet(f)] or [f for f in files if _is_text(f)]
    elif path.exists() or not glob.has_magic(str(path)):
        return [path]
    else:
        files = [Path(own) for own in glob.glob(str(path), recursive=True) if Path(own).is_file()]
    if not files:
        raise ValueError(f"there is no Parquet or CSV file in {path}")
    return sorted(files)


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in PARQUET


def can_be_pieces(path: Path) -> bool:
    return path.is_file() and (is_parquet(path) or _is_text(path))


def pieces_of(sources: Sequence[Source], folder: Path | None) -> list[Piece]:
    pieces = []
    for source in sources:
        path, size = source.path, source.path.stat().st_size
        folders = path.relative_to(folder).parts[:-1] if folder else ()
        keys = dict(name.split("=", 1) for name in folders if "=" in name)
        if not is_parquet(path):
            size *= _PACKING if path.suffix.lower() in _PACKED else 1
            pieces.append(Piece(source, size // _BYTES_PER_VALUE, keys))
            continue
        with blamed(source):
            metadata, first = pq.read_metadata(path), 0
        for group in range(metadata.num_row_groups):
            if rows := metadata.row_group(group).num_rows:
                pieces.append(Piece(source, rows * metadata.num_columns, keys, group, first))
                first += rows
    if not pieces:
        raise ValueError(f"there are no runs in {listing(source.path for source in sources)}")
    return pieces


def _is_text(path: Path) -> bool:
    unpacked = path.with_suffix("") if path.suffix.lower() in _PACKED else path
    return unpacked.suffix.lower() in _TEXT
