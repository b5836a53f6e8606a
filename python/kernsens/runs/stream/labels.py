"""Keeps the codes of labels the same from batch to batch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernsens._base.validate import listing, suggestion
from kernsens.runs.table import Table

NEW_LABEL = "(not in the pilot)"

_SWITCH = False, True


def with_room_for_new(table: Table) -> Table:
    levels = (own if own in (None, _SWITCH) else (*(own or ()), NEW_LABEL) for own in table.levels)
    return replace(table, levels=tuple(levels))


def in_order_of(template: Table, table: Table, argument: str) -> Table:
    """With the template's columns, found by name if both have names."""
    if template.named and table.named and table.names != template.names:
        if missing := [name for name in template.names if name not in table.names]:
            hint = suggestion(missing[0], set(table.names) - set(template.names))
            raise ValueError(f"{argument} has no column {listing(missing)}, as other runs do{hint}")
        table = table.select([table.names.index(name) for name in template.names])
    if table.d != template.d:
        raise ValueError(f"{argument} has {table.d} columns, but other runs have {template.d}")
    return Table(table.columns, template.names, table.levels, template.named, template.flat)


def like(template: Table, table: Table, argument: str) -> Table:
    """With its codes too. Labels that it lacks become `NEW_LABEL`."""
    if (table := in_order_of(template, table, argument)).levels == template.levels:
        return table
    each = zip(template.names, table.columns, table.levels, template.levels, strict=True)
    return replace(template, columns=[_recoded(*column) for column in each])


def concatenated(tables: Sequence[Table], argument: str) -> Table:
    """With the labels of them all."""
    first, levels = tables[0], []
    for each in zip(*(in_order_of(first, table, argument).levels for table in tables), strict=True):
        labels = list(dict.fromkeys(label for own in each for label in own or ()))
        is_text = all(isinstance(label, str) for label in labels)
        levels.append(tuple(sorted(labels) if is_text else labels) or None)
    template = replace(first, levels=tuple(levels))
    parts = [like(template, table, argument).columns for table in tables]
    if all(isinstance(part, np.ndarray) for part in parts):
        return replace(template, columns=np.concatenate([np.transpose(part) for part in parts]).T)
    return replace(template, columns=[np.concatenate(own) for own in zip(*parts, strict=True)])


def without_unused(table: Table) -> Table:
    """Labels that no run has."""
    if not any(table.levels):
        return table
    columns, levels = list(table.columns), list(table.levels)
    for j, labels in enumerate(levels):
        if labels and labels != _SWITCH:
            used, codes = np.unique(columns[j], return_inverse=True)
            columns[j] = codes - (used[0] < 0)  # which keeps a missing one so
            levels[j] = tuple(labels[k] for k in used[used >= 0])
    return replace(table, columns=columns, levels=tuple(levels))


def _recoded(
    name: str, column: NDArray[Any], own: tuple[Any, ...] | None, known: tuple[Any, ...] | None
) -> NDArray[Any]:
    """Labels match by value, or else as they print."""
    if own == known or (known is None and own == _SWITCH):
        return column
    if known is None:
        raise _mismatch(name, f"labels such as {listing(own or (), 1)}", "numbers")
    if own is None:
        values, column = np.unique(column, return_inverse=True)
        own = tuple(values.tolist())
    codes = {str(label): k for k, label in enumerate(known)} | {v: k for k, v in enumerate(known)}
    recoded = [
        -1 if label != label else codes.get(label, codes.get(str(label), codes.get(NEW_LABEL)))
        for label in own
    ]
    if None in recoded:
        raise _mismatch(name, repr(own[recoded.index(None)]), listing(known))
    return np.array([*recoded, -1])[column.astype(np.intp)]


def _mismatch(name: str, here: str, elsewhere: str) -> ValueError:
    return ValueError(f"column {name!r} holds {here}, but other runs have {elsewhere} there")
