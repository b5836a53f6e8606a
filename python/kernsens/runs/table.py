"""Arrays, memory maps and data frames behind one interface, checked once and never copied whole."""

import numbers
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernsens._base.types import Data, Floats, Indices, Mask
from kernsens._base.validate import Gap, integer, listing, refuse_gaps, suggestion, surely_finite
from kernsens.kernels import Kernel
from kernsens.kernels.columns import Kernels, kernel_of_each
from kernsens.runs.frames import (
    in_column_order,
    is_declared_categorical,
    labelled_columns,
    require_same_order,
)

_NO_LEVEL = -1
_MOST_LEVELS = 0.5  # per run; beyond that, labels hardly repeat and say nothing
_TRANSPOSE_ROWS = 2048  # rows gathered at a time, so that their cache lines serve every column


@dataclass(frozen=True)
class Table:
    """Named columns of numbers. Text, boolean and category columns hold level codes.

    Until its gaps have been refused or left out, a missing number is NaN and a missing code −1.
    """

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

    @cached_property
    def ranges(self) -> Floats:
        """(2, d): the least and greatest finite value of each column, or NaN if it has none."""
        if isinstance(self.columns, list):
            ends = np.array([(column.min(), column.max()) for column in self.columns], float).T
        else:
            ends = np.array([self.columns.min(axis=1), self.columns.max(axis=1)], float)
        for j in np.flatnonzero(~np.isfinite(ends).all(axis=0)):
            finite = self.columns[j][np.isfinite(self.columns[j])]
            ends[:, j] = (finite.min(), finite.max()) if finite.size else np.nan
        return ends

    def kernels(self, given: Kernels, argument: str) -> tuple[Kernel, ...]:
        """One for each column, from the argument of that name."""
        given = in_column_order(given, self.names, self.named, argument)
        return kernel_of_each(given, self.names, self.levels, argument)

    def gaps(self, label: str = "X") -> Iterator[Gap]:
        """Of the columns that have any. `label` is the argument's name."""
        if isinstance(self.columns, np.ndarray) and surely_finite(self.columns):
            return
        for j, (column, levels) in enumerate(zip(self.columns, self.levels, strict=True)):
            if levels is not None or not surely_finite(column):
                rows = ~np.isfinite(column) if levels is None else column == _NO_LEVEL
                if rows.any():
                    yield Gap(j, _place(self.names[j], label, self.named or not self.flat), rows)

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

    def arranged_like(self, other: "Table") -> "Table":
        """With columns of the same names in the same order, and equal codes for equal levels.

        Levels that the other table lacks get −1.
        """
        if self.names != other.names and sorted(self.names) == sorted(other.names):
            reordered = self.select([self.names.index(name) for name in other.names])
            return reordered.arranged_like(other)
        if not any(other.levels) and not any(self.levels):
            return self
        columns = list(self.columns)
        for j, (own, known) in enumerate(zip(self.levels, other.levels, strict=False)):
            if (own is None) != (known is None):
                raise ValueError(f"column {self.names[j]!r} is categorical in only one sample")
            if own and known:
                codes = {level: code for code, level in enumerate(known)}
                recoded = np.array([codes.get(level, _NO_LEVEL) for level in own])
                columns[j] = recoded[columns[j].astype(np.intp)]  # a switch's codes are booleans
        return replace(self, columns=columns)

    def take(self, rows: slice | Indices) -> "Table":
        if isinstance(self.columns, list):
            return replace(self, columns=[column[rows] for column in self.columns])
        return replace(self, columns=self.columns.T[rows].T)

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

    With `check=False` it may still have gaps. That is for a caller who leaves such runs out, or
    who will notice them in a pass that it makes anyway.
    """
    table = data if isinstance(data, Table) else _read(data, label)
    if check:
        refuse_gaps(table.gaps(label))
    return table


def _read(data: Data, label: str) -> Table:
    named, flat = True, False
    names: Sequence[str]
    columns: NDArray[Any] | list[Any]
    if (labelled := labelled_columns(data)) is not None:
        require_same_order({label: data})
        names, columns = [name for name, _ in labelled], [column for _, column in labelled]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"{label} has more than one column named {listing(repeated)}")
    elif hasattr(data, "to_numpy") and len(getattr(data, "shape", [0])) == 1:  # Arrow's have none
        named, flat = getattr(data, "name", None) not in (None, ""), True
        columns, names = [data], [str(data.name)] if named else _default_names(label, 1, flat)
    else:
        array = _as_array(data, label)
        named, flat = False, array.ndim == 1
        columns = array[None] if flat else array.T
        names = _default_names(label, len(columns), flat)
    if not names or not len(columns[0]):
        raise ValueError(f"{label} is empty: it needs at least one row and one column")

    if type(columns) is np.ndarray and columns.dtype.kind in "fiu":
        return Table(columns, tuple(names), (None,) * len(names), named, flat)
    if len(lengths := {len(column) for column in columns}) > 1:
        raise ValueError(f"the columns of {label} have different lengths: {sorted(lengths)}")
    places = [_place(name, label, named or not flat) for name in names]
    values, levels = zip(*map(_as_column, columns, places), strict=True)
    return Table(list(values), tuple(names), levels, named, flat)


def require_repeated_labels(table: Table) -> None:
    for name, levels in zip(table.names, table.levels, strict=True):
        if levels and len(levels) > max(_MOST_LEVELS * table.n, 10):
            raise ValueError(
                f"column {name!r} has {len(levels)} different labels in {table.n} runs, such "
                f"as {levels[0]!r}: convert it if it holds numbers, and otherwise leave it out"
            )


def indicators(columns: Floats, level_counts: Indices) -> Floats:
    """A column of 0 and 1 for each level of those (n, d) columns that have levels."""
    out, coded = np.zeros((len(columns), level_counts.sum())), level_counts > 0
    starts = (level_counts.cumsum() - level_counts)[coded]
    np.put_along_axis(out, starts + columns[:, coded].astype(np.intp), 1.0, axis=1)
    return out


def position(names: Sequence[str], key: object, argument: str) -> int:
    """Of a column given by name or by index."""
    if isinstance(key, numbers.Integral) and not isinstance(key, bool):
        return integer(f"an index in {argument}", key, 0, len(names) - 1)
    if key not in names:
        raise ValueError(f"{argument} names {key!r}, which is unknown{suggestion(key, names)}")
    return names.index(key)


def _place(name: str, label: str, by_name: bool) -> str:
    return f"column {name!r} of {label}" if by_name else label


@lru_cache(8)
def _default_names(label: str, count: int, flat: bool) -> tuple[str, ...]:
    if label == "y" and flat:
        return ("y",)
    return tuple(f"{'y' if label == 'y' else 'x'}{j + 1}" for j in range(count))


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
    if type(column) is np.ndarray and column.ndim == 1 and column.dtype.kind in "fiu":
        return column, None
    declared = is_declared_categorical(column)
    if declared and hasattr(column, "cat") and hasattr(column, "factorize"):  # pandas' own
        codes, labels = column.factorize(sort=True)
        return codes, tuple(labels)
    if declared and hasattr(column, "type"):  # Arrow, whose dictionaries lose their nulls in NumPy
        column = column.cast(column.type.value_type)
    values, missing = _present(column, declared, place)
    values, levels = _coded(values, declared, place, missing)
    if missing is None:
        return values, levels
    filled = np.full(len(missing), np.nan if levels is None else _NO_LEVEL)
    filled[~missing] = values
    return filled, levels


def _present(column: Any, declared: bool, place: str) -> tuple[NDArray[Any], Mask | None]:
    """The values that are there, and the runs that are marked as having none, if any are."""
    values = _as_array(column, place)
    if values.ndim != 1:
        raise ValueError(f"{place} must hold one value per run; got shape {values.shape}")
    if isinstance(values, np.ma.MaskedArray):
        missing, values = np.ma.getmaskarray(values), values.data
    elif hasattr(column, "isna") and (values.dtype.kind == "O" or declared):
        missing = np.asarray(column.isna())
    elif values.dtype.kind == "O":
        missing = np.fromiter(map(_is_missing, values), bool, len(values))
    elif declared and values.dtype.kind == "f":
        missing = np.isnan(values)
    else:
        return values, None
    return (values[~missing], missing) if missing.any() else (values, None)


def _is_missing(value: Any) -> bool:
    """None, NaN, or pandas' NA, which has no truth value to compare by."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _coded(
    values: NDArray[Any], declared: bool, place: str, missing: Mask | None
) -> tuple[NDArray[Any], tuple[Any, ...] | None]:
    if values.dtype.kind == "O":
        types = set(map(type, values))
        if types and all(issubclass(kind, str) for kind in types):  # hashing beats sorting text
            codes = {level: code for code, level in enumerate(sorted(set(values)))}
            return np.fromiter(map(codes.get, values), np.intp, len(values)), tuple(codes)
        is_boolean = types and all(issubclass(kind, bool | np.bool_) for kind in types)
        values = values.astype(bool) if is_boolean else _as_numbers(values, place, missing)
    if values.dtype.kind not in "fiubUST":
        raise TypeError(f"{place} holds {values.dtype} values, not real numbers or categories")
    if values.dtype.kind == "b":
        return values, (False, True)
    if declared or values.dtype.kind in "UST":
        levels, inverse = np.unique(values, return_inverse=True)
        return inverse, tuple(levels.tolist())
    return values, None


def _as_numbers(objects: NDArray[Any], place: str, missing: Mask | None) -> Floats:
    for at, value in enumerate(objects):
        if not isinstance(value, numbers.Number):
            row = at if missing is None else np.flatnonzero(~missing)[at]
            raise ValueError(
                f"{place} must be all numbers or all text, but row {row} (from 0) is {value!r}"
            )
    return objects.astype(np.float64)
