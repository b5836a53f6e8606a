"""Arrays, memory maps and data frames behind one interface, checked once and never copied whole."""

import numbers
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernsens._types import Data, Floats, Indices
from kernsens._validate import integer, listing, refuse_missing, suggestion, surely_finite

_TRANSPOSE_ROWS = 2048  # rows gathered at a time, so that their cache lines serve every column


@dataclass(frozen=True)
class Table:
    """Named columns of finite numbers. Text, boolean and category columns hold level codes."""

    columns: NDArray[Any] | list[NDArray[Any]]  # a (d, n) view, or d vectors
    names: tuple[str, ...]
    levels: tuple[tuple[Any, ...] | None, ...]  # what a categorical column's codes stand for
    named: bool  # whether the names are the user's own
    flat: bool  # whether the user gave a single vector

    @property
    def n(self) -> int:
        return len(self.columns[0])

    @property
    def d(self) -> int:
        return len(self.names)

    @property
    def categorical(self) -> list[bool]:
        return [levels is not None for levels in self.levels]

    def select(self, which: Sequence[int]) -> "Table":
        """Some columns, as views: pickling the result ships these alone."""
        columns: NDArray[Any] | list[NDArray[Any]]
        if isinstance(which, range):
            columns = self.columns[which.start : which.stop : which.step]
        else:
            columns = [self.columns[j] for j in which]
        names = tuple(self.names[j] for j in which)
        levels = tuple(self.levels[j] for j in which)
        return Table(columns, names, levels, self.named, self.flat)

    def coded_like(self, other: "Table") -> "Table":
        """With equal codes for the levels that both tables have, and −1 for the rest."""
        if not any(other.levels) and not any(self.levels):
            return self
        columns = list(self.columns)
        for j, (own, known) in enumerate(zip(self.levels, other.levels, strict=False)):
            if (own is None) != (known is None):
                raise ValueError(f"column {self.names[j]!r} is categorical in only one sample")
            if own and known:
                codes = {level: code for code, level in enumerate(known)}
                columns[j] = np.array([codes.get(level, -1) for level in own])[columns[j] + 0]
        return replace(self, columns=columns)

    def take(self, rows: slice | Indices) -> "Table":
        if isinstance(self.columns, list):
            return replace(self, columns=[column[rows] for column in self.columns])
        return replace(self, columns=self.columns.T[rows].T)

    def refuse_nonfinite(self, label: str = "X") -> None:
        for name, column in zip(self.names, self.columns, strict=True):
            refuse_missing(f"column {name!r} of {label}", ~np.isfinite(column))

    def by_column(self, rows: slice | Indices = slice(None)) -> Floats:
        """A new (d, rows) array."""
        if isinstance(self.columns, list):
            return np.array([column[rows] for column in self.columns], dtype=np.float64)
        source = self.columns[:, rows]
        out = np.empty(source.shape)
        step = _TRANSPOSE_ROWS if self.d > 1 else max(source.shape[1], 1)
        for start in range(0, source.shape[1], step):
            out[:, start : start + step] = source[:, start : start + step]
        return out

    def by_row(self, rows: slice | Indices = slice(None)) -> Floats:
        """A C-ordered (rows, d) array, which may be a view of the user's data."""
        source = self.by_column(rows) if isinstance(self.columns, list) else self.columns[:, rows]
        return np.ascontiguousarray(source.T, dtype=np.float64)


def as_table(data: Data, label: str = "X", *, check: bool = True) -> Table:
    """Check the argument called `label`. A vector is one column.

    With `check=False`, numbers may still be NaN or infinite. That saves a pass over them for a
    caller who will notice, and then call `Table.refuse_nonfinite`.
    """
    if isinstance(data, Table):
        return data
    named, flat = True, False
    columns: NDArray[Any] | list[Any]
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        keys = list(data if isinstance(data, Mapping) else data.columns)
        names = [str(key) for key in keys]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"{label} has more than one column named {listing(repeated)}")
        columns = [data[key] for key in keys]
    elif hasattr(data, "to_numpy") and len(data.shape) == 1:
        named, flat = getattr(data, "name", None) not in (None, ""), True
        columns, names = [data], [str(data.name)] if named else _default_names(label, 1, flat)
    else:
        array = _as_array(data, label)
        named, flat = False, array.ndim == 1
        columns = array[None] if flat else array.T
        names = _default_names(label, len(columns), flat)
    if not names or not len(columns[0]):
        raise ValueError(f"{label} is empty: it needs at least one row and one column")

    numeric = type(columns) is np.ndarray and columns.dtype.kind in "fiu"
    if numeric and isinstance(columns, np.ndarray) and (not check or surely_finite(columns)):
        return Table(columns, tuple(names), (None,) * len(names), named, flat)
    if len(lengths := {len(column) for column in columns}) > 1:
        raise ValueError(f"the columns of {label} have different lengths: {sorted(lengths)}")
    places = [label if flat and not named else f"column {name!r} of {label}" for name in names]
    values, levels = zip(*map(_as_column, columns, places), strict=True)
    return Table(list(values), tuple(names), levels, named, flat)


def position(names: Sequence[str], key: object, argument: str) -> int:
    """Of a column given by name or by index."""
    if isinstance(key, numbers.Integral) and not isinstance(key, bool):
        return integer(f"an index in {argument}", key, 0, len(names) - 1)
    if key not in names:
        raise ValueError(f"{argument} names {key!r}, which is unknown{suggestion(key, names)}")
    return names.index(key)


def per_column(names: Sequence[str], value: Any, argument: str, default: object) -> list[Any]:
    """From one value for all columns, a list, or a dict of those that differ from the default."""
    if isinstance(value, Mapping):
        given = {position(names, key, argument): item for key, item in value.items()}
        return [given.get(j, default) for j in range(len(names))]
    if not isinstance(value, list | tuple | np.ndarray):
        return [value] * len(names)
    if len(value) != len(names):
        raise ValueError(f"{argument} has {len(value)} entries for {len(names)} columns")
    return list(value)


def _default_names(label: str, count: int, flat: bool) -> list[str]:
    if label == "y":
        return ["y"] if flat else [f"y{j + 1}" for j in range(count)]
    return [f"x{j + 1}" for j in range(count)]


def _as_array(data: Data, label: str) -> NDArray[Any]:
    try:
        array: NDArray[Any] = data if np.ma.is_masked(data) else np.asarray(data)
    except ValueError:
        raise ValueError(f"the rows of {label} have different lengths") from None
    if array.dtype.kind == "U" and not isinstance(data, np.ndarray):
        array = np.array(data, dtype=object)  # or NumPy would turn the numbers into text too
    if array.ndim not in (1, 2):
        raise ValueError(f"{label} must have one row per run, in 1 or 2 axes; got {array.shape}")
    return array


def _as_column(column: Any, place: str) -> tuple[NDArray[Any], tuple[Any, ...] | None]:
    """The column's numbers, or its level codes and levels."""
    declared = str(getattr(column, "dtype", "")).lower().startswith(("categor", "enum"))
    if hasattr(column, "isna") and (declared or column.dtype.kind not in "fiu"):  # pandas
        refuse_missing(place, np.asarray(column.isna()))
        if declared:
            numbered, labels = column.factorize(sort=True)
            return numbered, tuple(labels)
    elif isinstance(column, np.ma.MaskedArray):
        refuse_missing(place, np.ma.getmaskarray(column))
    values = _as_array(column, place)
    if values.ndim != 1:
        raise ValueError(f"{place} must hold one value per run; got shape {values.shape}")
    if values.dtype.kind == "O":
        types = set(map(type, values))
        if all(issubclass(kind, str) for kind in types):  # hashing is faster than sorting text
            codes = {level: code for code, level in enumerate(sorted(set(values)))}
            return np.fromiter(map(codes.get, values), np.intp, len(values)), tuple(codes)
        is_boolean = all(issubclass(kind, bool | np.bool_) for kind in types)
        values = values.astype(bool) if is_boolean else _as_numbers(values, place)
    if values.dtype.kind not in "fiubUST":
        raise TypeError(f"{place} holds {values.dtype} values, not real numbers or categories")
    if not surely_finite(values):
        refuse_missing(place, ~np.isfinite(values))
    if values.dtype.kind == "b":
        return values, (False, True)
    if declared or values.dtype.kind in "UST":
        levels, inverse = np.unique(values, return_inverse=True)
        return inverse, tuple(levels.tolist())
    return values, None


def _as_numbers(objects: NDArray[Any], place: str) -> Floats:
    refuse_missing(place, np.array([value is None or value != value for value in objects]))
    is_number = np.array([isinstance(value, numbers.Number) for value in objects])
    if not is_number.all():
        row = int(np.argmin(is_number))
        raise ValueError(
            f"{place} must be all numbers or all text, but row {row} (from 0) is {objects[row]!r}"
        )
    return objects.astype(np.float64)
