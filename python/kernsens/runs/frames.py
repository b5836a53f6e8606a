"""What labels mean: the columns of pandas, Polars and Arrow frames, and pandas' indexes."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from kernsens._base.types import Data
from kernsens._base.validate import listing, suggestion


def labelled_columns(data: Data) -> list[tuple[str, Any]] | None:
    """The name and values of each column, or None if the columns have no names."""
    if isinstance(data, Mapping) and not hasattr(data, "nnz"):  # as a sparse matrix may be
        return [(str(key), column) for key, column in data.items()]
    if hasattr(data, "column_names"):  # Arrow, whose `columns` are the values
        return list(zip(data.column_names, data.columns, strict=True))
    if hasattr(data, "columns"):
        return [(str(key), data[key]) for key in data.columns]
    if isinstance(data, np.ndarray) and data.dtype.names:
        return [(name, data[name]) for name in data.dtype.names]
    return None


def columns_by_name(data: Data, names: Sequence[str]) -> Data:
    """A frame whose columns have just these names, as an array in their order; or else `data`."""
    columns = dict(labelled_columns(data) or [])
    if sorted(columns) != sorted(names):
        return data
    return np.column_stack([np.asarray(columns[name]) for name in names])


def is_declared_categorical(column: Any) -> bool:
    """Whether the column's type says that its values are labels, even if they are numbers."""
    kind = str(getattr(column, "dtype", None) or getattr(column, "type", ""))
    return kind.lower().startswith(("categor", "enum", "dictionary"))


def is_series(value: object) -> bool:
    return _index(value) is not None and getattr(value, "ndim", None) == 1


def require_same_order(arguments: Mapping[str, Data]) -> None:
    """Refuse pandas objects whose indexes say that their rows don't belong together.

    Rows go together by position. Labels that differ altogether, as after a `reset_index` of one
    side, say nothing against that; the same labels in another order do.
    """
    indexes: list[tuple[str, Any]] = []
    for name, data in arguments.items():
        parts = data.items() if isinstance(data, Mapping) else [(None, data)]
        for key, part in parts:
            index = _index(part)
            if index is not None and not any(index.equals(seen) for _, seen in indexes):
                indexes.append((name if key is None else f"column {key!r} of {name}", index))
    for (first, a), (second, b) in combinations(indexes, 2):
        shared_a, shared_b = a[a.isin(b)], b[b.isin(a)]
        same_labels = len(shared_a) == len(a) == len(b) == len(shared_b)
        if len(a) != len(b) or shared_a.equals(shared_b):
            continue
        if same_labels or not (_counts_rows(a) or _counts_rows(b)):
            raise ValueError(
                f"the indexes of {first} and {second} hold the same labels in another order. "
                "Reindex one like the other, or if their rows do go together by position, drop "
                "the labels with reset_index(drop=True)"
            )


def in_column_order(value: Any, names: Sequence[str], named: bool, argument: str) -> Any:
    """One entry per column, as a list, if `value` is a dict or Series; otherwise `value` itself.

    `named` says that the names are the user's own. If they aren't, or if a Series has no labels
    of its own, its entries are taken in order.
    """
    if not (isinstance(value, Mapping) or is_series(value)):
        return value
    entries = {str(key): entry for key, entry in value.items()}
    if len(entries) < len(value):
        raise ValueError(f"{argument} has more than one entry under the same name")
    missing = [name for name in names if name not in entries]
    if not missing:
        return [entries[name] for name in names]
    if is_series(value) and (not named or _counts_rows(value.index)):
        return list(value)
    hint = suggestion(missing[0], set(entries) - set(names))
    raise ValueError(f"{argument} has no entry for {listing(missing)}{hint}")


def _index(data: object) -> Any:
    index = getattr(data, "index", None)
    return index if hasattr(index, "isin") else None  # a list has an `index` too


def _counts_rows(index: Any) -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))
