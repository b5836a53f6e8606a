"""Reads a file by the ending of its name."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy
from pandas.io.common import get_handle  # type: ignore[import-not-found]

from kernsens._base.validate import listing
from kernsens.cli.reading.cells import clean
from kernsens.cli.reading.sheet import Sheet, Source, distinct
from kernsens.cli.reading.text import read_text
from kernsens.cli.reading.workbook import read_workbook

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FRAMES: dict[str, Callable[[Path], Any]] = {
    **dict.fromkeys([".parquet", ".pq"], pd.read_parquet),
    **dict.fromkeys([".feather", ".arrow"], pd.read_feather),
    ".dta": pd.read_stata,
}
_ARRAYS: dict[str, Callable[[Path], dict[str, Any]]] = {
    ".npy": lambda path: {"": np.lib.format.open_memmap(path, "r")},
    ".npz": lambda path: dict(np.lib.npyio.NpzFile(io.BytesIO(path.read_bytes()))),
    ".mat": lambda path: scipy.io.loadmat(str(path), squeeze_me=True),
}


_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_SAMPLE_BYTES = 2**22  # from which the encoding is told


def read(source: Source) -> Sheet:
    path, suffix = source.path, source.path.suffix.lower()
    path.stat()  # for the system's own word on a missing file
    try:
        if path.is_dir() or suffix in _FRAMES:
            return _from_frame(_FRAMES.get(suffix, pd.read_parquet)(path), source)
        if suffix in _ARRAYS:
            return _from_arrays(_ARRAYS[suffix](path), source)
        if suffix in _WORKBOOKS:
            return read_workbook(source)
        # As pandas opens a CSV: unpacked, if it ends like .gz or .zip.
        with (
            get_handle(path, "rb", compression="infer", is_text=False) as file,
            io.BufferedReader(file.handle, _SAMPLE_BYTES) as stream,
            _decoded(stream, source) as text,
        ):
            return read_text(text, source)
    except UnicodeError as error:
        way = source.option("--encoding")
        raise ValueError(f"can't read {path}: {error}; name its encoding with {way}") from None
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        kind = ", as a folder of Parquet files" * path.is_dir()
        raise ValueError(f"can't read {path}{kind}: {error}") from None


def _decoded(stream: io.BufferedReader, source: Source) -> io.TextIOWrapper:
    found = chardet.detect(stream.peek(), include_encodings=_ENCODINGS, max_bytes=_SAMPLE_BYTES)
    if not (encoding := source.encoding or found["encoding"]):
        raise ValueError(f"it is not text but {found['mime_type']}; unpack it, or export it as CSV")
    return io.TextIOWrapper(stream, "utf-8" if encoding == "ascii" else encoding)


def _from_arrays(arrays: dict[str, Any], source: Source) -> Sheet:
    """A vector is a column, and a matrix X the columns X1, X2 and so on."""
    arrays = {name: np.asarray(a) for name, a in arrays.items() if not name.startswith("__")}
    largest = max(arrays.values(), key=np.size)
    if largest.ndim not in (1, 2):
        raise ValueError(f"it holds the shape {largest.shape}, not one row per run")
    frames, others = [], []
    for name, array in arrays.items():
        if array.ndim > 2 or array.shape[:1] != largest.shape[:1]:
            others.append(name)
            continue
        frame = pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False), copy=False)
        if not array.dtype.names:
            numbered = [f"{name or source.prefix}{j + 1}" for j in range(frame.shape[1])]
            frame.columns = [name] if name and len(numbered) == 1 else numbered
        frames.append(frame)
    sheet = _from_frame(pd.concat(frames, axis=1), source, any(arrays) or bool(largest.dtype.names))
    if others:
        sheet.notes.append(f"passed over {listing(others)} in {source.path}: not one row per run")
    return sheet


def _from_frame(frame: pd.DataFrame, source: Source, named: bool = True) -> Sheet:
    frame = frame.reset_index() if any(frame.index.names) else frame
    frame.columns = distinct([clean(str(name)) for name in frame.columns])
    if frame.empty:
        raise ValueError("there are no runs in it")
    table, lines = pa.Table.from_pandas(frame, preserve_index=False), np.arange(1, len(frame) + 1)
    if source.skip:
        lines = np.setdiff1d(lines, list(source.skip))
        table = table.take(lines - 1)
    return Sheet(source, table, lines, named=named)
