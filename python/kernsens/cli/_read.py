"""Reads a file of runs into named columns, still as the file has them. pandas does the parsing."""

import codecs
import csv
import io
import re
import warnings
import zipfile
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
from python_calamine import CalamineError

from kernsens._validate import listing, suggestion
from kernsens.cli._cells import clean, decimal_mark, folded, is_comment, is_number
from kernsens.cli._layout import WHITESPACE, Layout, choose_separator, find_table, split

_HEAD_LINES = 200
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SUMMARIES = ("mean", "average", "median", "total", "sum", "std", "min", "max")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class Sheet:
    path: Path
    frame: pd.DataFrame  # indexed by line, or by row from 1
    unit: str  # what the index counts
    named: bool
    decimal: str = "."
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def place(self, name: str, row: int) -> str:
        return f"{self.path}, {self.unit} {self.frame.index[row]}, column {name!r}"


def read(path: Path, options: Namespace, prefix: str = "x", expected: Sequence[str] = ()) -> Sheet:
    """Columns that have no name are called by `prefix` and their number.

    The `expected` names help to tell the header from a title.
    """
    path.open("rb").close()  # for the system's own word on a missing file
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            frame = pd.read_parquet(path)
            return _sheet(path, frame.reset_index() if any(frame.index.names) else frame)
        if suffix == ".npy":
            return _array(path, prefix)
        if suffix in _WORKBOOKS:
            return _workbook(path, options, prefix, expected)
        return _text(path, options, prefix, expected)
    except (ValueError, OSError, EOFError, csv.Error, CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"can't read {path}: {error}") from None


def _array(path: Path, prefix: str) -> Sheet:
    array = np.lib.format.open_memmap(path, "r")
    if array.ndim not in (1, 2):
        raise ValueError(f"it has the shape {array.shape}, not one row per run")
    frame = pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False), copy=False)
    if not array.dtype.names:
        frame.columns = _numbered(prefix, frame.shape[1])
    return _sheet(path, frame, named=bool(array.dtype.names))


def _sheet(path: Path, frame: pd.DataFrame, named: bool = True) -> Sheet:
    frame.columns = _distinct([clean(name) for name in frame.columns])
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    if frame.empty:
        raise ValueError("there are no runs in it")
    return Sheet(path, frame, "row", named)


def _workbook(path: Path, options: Namespace, prefix: str, expected: Sequence[str]) -> Sheet:
    sheets = pd.read_excel(
        path, None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    if options.sheet and options.sheet not in sheets:
        raise ValueError(f"it has no sheet {options.sheet!r}{suggestion(options.sheet, sheets)}")
    tables = [name for name, cells in sheets.items() if _has_runs(cells)] or list(sheets)[:1]
    if len(tables) > 1 and not options.sheet:
        raise ValueError(f"it has tables on the sheets {listing(tables)}; choose with --sheet")
    cells = sheets[options.sheet or tables[0]].replace("", None)
    cells.index += 1
    cells = cells.drop(index=list(options.skip), errors="ignore").dropna(axis=1, how="all")
    head = cells.head(_HEAD_LINES)
    rows = {at: [clean(cell) for cell in row] for at, *row in head.itertuples()}
    layout = find_table(rows, options.header, expected)
    typed = (
        clean(cell)
        for cell in head.loc[layout.first_run :].to_numpy().flat
        if isinstance(cell, str)
    )
    frame = cells.loc[layout.first_run :].infer_objects()
    sheet = _named(path, frame, "row", layout, options.decimal or decimal_mark(typed), prefix)
    blank = frame.loc[: sheet.frame.index[-1]].index.difference(sheet.frame.index)
    note = f"passed over row {listing(blank)} of {path}, which is empty or all errors"
    return replace(sheet, notes=(*sheet.notes, note)) if len(blank) else sheet


def _has_runs(cells: pd.DataFrame) -> bool:
    return (
        sum(any(is_number(clean(c)) for c in row) for row in cells.head(_HEAD_LINES).to_numpy()) > 3
    )


def _text(path: Path, options: Namespace, prefix: str, expected: Sequence[str]) -> Sheet:
    encodings = [options.encoding] if options.encoding else _ENCODINGS
    match = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1.0).best()
    if match is None:
        raise ValueError(f"it is not text in {listing(encodings)}; give --encoding")
    with path.open(encoding=match.encoding) as file:
        lines = {at: line.lstrip("\ufeff") for at, line in enumerate(islice(file, _HEAD_LINES), 1)}
        comments = {
            at for at, line in enumerate(chain(lines.values(), file), 1) if is_comment(line)
        }
    lines = {at: line for at, line in lines.items() if at not in options.skip}
    separator = {"tab": "\t", "\\t": "\t", "space": WHITESPACE}.get(options.sep, options.sep)
    if separator is not None and len(separator) != 1:
        raise ValueError(f"--sep must be one character, tab or space; got {separator!r}")
    separator = separator or choose_separator(lines, options.decimal)
    rows = split(lines, separator)
    layout = find_table(rows, options.header, expected)
    comments = {at for at in comments if at > layout.first_run}
    runs = [row for at, row in rows.items() if at >= layout.first_run and at not in comments]
    decimal = options.decimal or decimal_mark(cell for row in runs for cell in row[:200])
    blanked = comments | options.skip | set(range(1, layout.first_run))
    with (
        path.open(encoding=match.encoding) as file,
        warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning),
    ):
        # Lines are blanked rather than skipped, so that a quote in one can't reach the next.
        kept = (b"\n" if at in blanked else line.encode() for at, line in enumerate(file, 1))
        frame = pd.read_csv(
            io.BytesIO(b"".join(kept).removeprefix(codecs.BOM_UTF8)),
            sep=r"\s+" if separator == WHITESPACE else separator,
            names=[str(j) for j in range(max(map(len, runs)))],
            decimal=decimal,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
        )
    frame.index += 1
    for _, column in frame.select_dtypes(["object", "string"]).items():
        swallowed = column.astype(str).str.contains(
            rf"\n(?:.*{re.escape(separator)}){{{frame.shape[1] - 1}}}"
        )
        if swallowed.any():
            raise ValueError(
                f"a quote in line {swallowed.idxmax()} runs on over other runs; mend it"
            )
    sheet = _named(path, frame, "line", layout, decimal, prefix, sorted(comments))
    if separator == WHITESPACE and (short := sheet.frame.iloc[:, -1].isna()).any():
        raise ValueError(
            f"line {short.idxmax()} has fewer values than there are columns; mend it, or pass over "
            "it with --skip"
        )
    return sheet


def _named(
    path: Path,
    frame: pd.DataFrame,
    unit: str,
    layout: Layout,
    decimal: str,
    prefix: str,
    comments: Sequence[int] = (),
) -> Sheet:
    """Without blank rows, or the blank columns that trailing separators leave."""
    present = frame.notna()
    for j, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "O":
            present.iloc[:, j] &= column.astype(str).str.strip() != ""
    frame, present = frame[kept := present.any(axis=1)], present[kept]
    width = int(np.flatnonzero(present.any())[-1]) + 1
    names = list(layout.names or _numbered(prefix, width))
    while not names[-1] and len(names) > width:
        names.pop()
    if width == len(names) + 1 and present.iloc[:, width - 1].all() and frame.iloc[:, 0].is_unique:
        names.insert(0, "")  # as R writes its row names
    if width > len(names):
        at = present.iloc[:, len(names) :].any(axis=1).idxmax()
        raise ValueError(
            f"{unit} {at} has more values than the {len(names)} names of the header; check --sep"
        )
    frame = frame.set_axis(range(frame.shape[1]), axis=1).reindex(columns=range(len(names)))
    frame.columns = _distinct(names)
    closing = frame.iloc[-1, 0]
    if (
        folded(clean(closing)).rstrip(":") in _SUMMARIES
        and (frame.iloc[:, 0] == closing).sum() == 1
    ):
        at = frame.index[-1]
        raise ValueError(
            f"{unit} {at} looks like a summary, not a run; pass over it with --skip {at}"
        )
    notes = []
    if passed := [*layout.titles, *comments]:
        notes.append(f"passed over {unit} {listing(passed)} of {path}, as a title or comment")
    if layout.names and is_number(names[-1]):
        notes.append(f"took the numbers at the top of {path} for its header; else give --no-header")
    if not layout.names:
        notes.append(f"{path} has no header, so its columns are {names[0]} to {names[-1]}")
    return Sheet(path, frame, unit, bool(layout.names), decimal, tuple(notes))


def _numbered(prefix: str, count: int) -> Any:
    return [f"{prefix}{j + 1}" for j in range(count)]


def _distinct(names: list[str]) -> Any:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"more than one column is named {listing(repeated)}")
    return [name or f"Unnamed: {j}" for j, name in enumerate(names)]
