"""Reads a file by the ending of its name."""

import io
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy
from pandas.io.common import get_handle  # type: ignore[import-not-found]

from kernsens._base.validate import listing
from kernsens.cli.reading.cells import clean, is_number
from kernsens.cli.reading.sheet import Sheet, Source, distinct
from kernsens.cli.reading.text import decimal_mark, read_text

PARQUET = ".parquet", ".pq"

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_SAMPLE_BYTES = 2**22  # from which the encoding is told
_FEWEST_ROWS = 4  # with numbers, in a sheet that is a table rather than a remark


def read(source: Source) -> Sheet:
    path = source.path
    path.stat()  # for the system's own word on a missing file
    with blamed(source):
        match ".parquet" if path.is_dir() else path.suffix.lower():
            case suffix if suffix in PARQUET:
                return _from_frame(pd.read_parquet(path), source)
            case ".feather" | ".arrow":
                return _from_frame(pd.read_feather(path), source)
            case ".dta":
                return _from_frame(pd.read_stata(path), source)
            case ".npy":
                return _from_arrays({"": np.lib.format.open_memmap(path, "r")}, source)
            case ".npz":
                return _from_arrays(np.lib.npyio.NpzFile(io.BytesIO(path.read_bytes())), source)
            case ".mat":
                return _from_arrays(scipy.io.loadmat(str(path), squeeze_me=True), source)
            case ".xlsx" | ".xlsm":  # only openpyxl tells an error from an empty cell
                return _from_workbook(source, "openpyxl")
            case ".xlsb" | ".xls" | ".ods":
                return _from_workbook(source, "calamine")
        with opened_text(source) as text:
            return read_text(text, source)


@contextmanager
def blamed(source: Source) -> Iterator[None]:
    """Names the file in any error from reading it."""
    path = source.path
    try:
        yield
    except UnicodeError as error:
        way = source.option("--encoding")
        raise ValueError(f"can't read {path}: {error}; name its encoding with {way}") from None
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        kind = ", as a folder of Parquet files" * path.is_dir()
        raise ValueError(f"can't read {path}{kind}: {error}") from None


@contextmanager
def opened_text(source: Source) -> Iterator[Iterable[str]]:
    """As pandas opens a CSV: unpacked, if it ends like .gz or .zip."""
    with get_handle(source.path, "rb", compression="infer", is_text=False) as file:
        stream = io.BufferedReader(file.handle, _SAMPLE_BYTES)
        found = chardet.detect(stream.peek(), include_encodings=_ENCODINGS, max_bytes=_SAMPLE_BYTES)
        if not (encoding := source.encoding or found["encoding"]):
            raise ValueError(f"it is not text but {found['mime_type']}; unpack it, or export a CSV")
        with io.TextIOWrapper(stream, "utf-8" if encoding == "ascii" else encoding) as text:
            yield text


def _from_workbook(source: Source, engine: Any) -> Sheet:
    """One sheet, as the text that it would export."""
    path, sheets = source.path, [source.sheet] if source.sheet else None
    book = pd.read_excel(path, sheets, header=None, dtype=object, na_filter=False, engine=engine)
    numeric = {name: cells.map(str).map(is_number).to_numpy() for name, cells in book.items()}
    tables = [name for name in book if numeric[name].any(axis=1).sum() >= _FEWEST_ROWS]
    if len(tables) > 1:
        ways = source.option(*(f"--sheet {shlex.quote(name)}" for name in tables))
        raise ValueError(f"it has tables on the sheets {listing(tables)}; choose with {ways}")
    cells = book[max(book, key=lambda name: numeric[name].sum())]
    cells = cells.loc[:, (cells != "").any()]
    if engine == "calamine":  # so an empty row below the first number may be a failed run
        below = cells.map(pd.api.types.is_float).any(axis=1).cummax()
        cells.loc[below & (cells == "").all(axis=1)] = "NaN"
    mark = decimal_mark((clean(c) for c in cells.to_numpy().flat if isinstance(c, str)), source)
    texts = cells.map(lambda c: clean(c) if isinstance(c, str) else str(c).replace(".", mark))
    lines = texts.to_csv(sep="\t", header=False, index=False).splitlines()
    return read_text(lines, replace(source, sep="\t", decimal=mark), "row")


def _from_arrays(arrays: Mapping[str, Any], source: Source) -> Sheet:
    """A vector is a column, and a matrix X the columns X1, X2 and so on."""
    arrays = {name: np.asarray(a) for name, a in arrays.items() if not name.startswith("__")}
    if (largest := max(arrays.values(), key=np.size)).ndim not in (1, 2):
        raise ValueError(f"it holds the shape {largest.shape}, not one row per run")
    frames = {}
    for name, array in arrays.items():
        if array.ndim <= 2 and array.shape[:1] == largest.shape[:1]:
            frame = pd.DataFrame(np.asarray(array, array.dtype.newbyteorder("=")), copy=False)
            numbered = [f"{name or source.prefix}{j + 1}" for j in range(frame.shape[1])]
            names = array.dtype.names or ([name] if name and len(numbered) == 1 else numbered)
            frames[name] = frame.set_axis(list(names), axis=1)
    named = any(arrays) or bool(largest.dtype.names)
    sheet = replace(_from_frame(pd.concat(frames.values(), axis=1), source), named=named)
    if others := listing(name for name in arrays if name not in frames):
        sheet.notes.append(f"passed over {others} in {source.path}: not one row per run")
    return sheet


def _from_frame(frame: pd.DataFrame, source: Source) -> Sheet:
    if (frame := frame.reset_index() if any(frame.index.names) else frame).empty:
        raise ValueError("there are no runs in it")
    frame.columns = distinct([clean(str(name)) for name in frame.columns])
    table = pa.Table.from_pandas(frame, preserve_index=False)
    rows = np.flatnonzero(~np.isin(np.arange(len(frame)) + 1, list(source.skip)))
    return Sheet(source, table.take(rows) if source.skip else table, rows + 1)
