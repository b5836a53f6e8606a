"""Pairs the runs of a file of inputs with those of a file of outputs."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from kernsens._base.types import Indices
from kernsens._base.validate import listing
from kernsens.cli.reading.header import is_numbering
from kernsens.cli.reading.sheet import Column, Sheet
from kernsens.cli.study.bookkeeping import is_whole
from kernsens.cli.study.names import Names

Keys = list[float | str]  # what identifies each run of a file
_EXACT_INTEGERS = 2**53  # below which a float holds every digit


@dataclass(frozen=True)
class Joined:
    inputs: Sheet
    outputs: Sheet  # the same runs in the same order, without the columns of `inputs`
    run_column: str | None  # the one that only served to join them
    notes: list[str]


def join(inputs: Sheet, outputs: Sheet, ignore: Collection[str]) -> Joined:
    """By a column that both have and that tells the runs apart, or else by position."""
    shared = _shared_columns(inputs, outputs)
    for key, twin in shared:
        first, second = _keys(key), _keys(twin)
        if _identify_runs(first, second) and not _only_count_rows(key, first, second):
            only_joins = is_whole(key) and twin.name == outputs.table.field(0).name
            run_column = key.name if only_joins else None
            break
    else:
        first, second = _positions(inputs, outputs)
        run_column = None
    row_in_second = {value: row for row, value in enumerate(second)}
    first_rows = np.flatnonzero([value in row_in_second for value in first])
    second_rows = np.array([row_in_second[first[row]] for row in first_rows])

    names = Names(inputs.table.column_names)
    ignored = {name for pattern in ignore for name in names.matching(pattern)}
    for column, twin in shared:
        if column.name not in ignored:
            _require_equal(column, first_rows, twin, second_rows)
    notes = [
        f"left out {len(lost)} failed runs, which {other.source.path} lacks: "
        f"{sheet.unit} {listing(lost)} of {sheet.source.path}"
        for sheet, rows, other in ((inputs, first_rows, outputs), (outputs, second_rows, inputs))
        if len(lost := np.delete(sheet.lines, rows))
    ]
    outputs = replace(outputs, table=outputs.table.drop_columns([twin.name for _, twin in shared]))
    return Joined(_taken(inputs, first_rows), _taken(outputs, second_rows), run_column, notes)


def _shared_columns(inputs: Sheet, outputs: Sheet) -> list[tuple[Column, Column]]:
    """Columns that pandas merely numbered are not the same for having the same number."""
    columns, numbered = inputs.columns(), is_numbering(outputs.table.column_names)
    names = Names(columns)
    return [
        (columns[name], twin)
        for twin in outputs.columns().values()
        if not (numbered and twin.name.isdecimal()) and (name := names.named(twin.name))
    ]


def _keys(column: Column) -> Keys:
    """7 and 7.0 are one run. Longer numbers stay text."""
    pairs = zip(column.numbers.tolist(), column.texts, strict=True)
    return [number if abs(number) < _EXACT_INTEGERS else text for number, text in pairs]


def _identify_runs(first: Keys, second: Keys) -> bool:
    unique = len(set(first)) == len(first) and len(set(second)) == len(second)
    return unique and 2 * len({*first} & {*second}) > min(len(first), len(second))


def _only_count_rows(key: Column, first: Keys, second: Keys) -> bool:
    """An index that was renumbered after rows were dropped doesn't say which are gone."""
    in_step = all(a == b for a, b in zip(first, second, strict=False))
    return key.name.startswith("Unnamed: ") and in_step


def _positions(inputs: Sheet, outputs: Sheet) -> tuple[Keys, Keys]:
    """A run that --skip takes from one file keeps its place, so that the other loses it too."""
    for skipped in _skipped_between_runs, lambda sheet: sheet.source.skip, lambda _: ():
        first, second = (sorted({*s.lines.tolist(), *skipped(s)}) for s in (inputs, outputs))
        if len(first) == len(second):
            return (
                np.searchsorted(first, inputs.lines).tolist(),
                np.searchsorted(second, outputs.lines).tolist(),
            )
    longer = max(inputs, outputs, key=lambda sheet: len(sheet.lines))
    way = "a named column of run numbers in both would tell which belong together"
    if abs(len(first) - len(second)) == 1 and not longer.named:
        way = f"give {longer.source.option('--header')} if its first row is no run"
    raise ValueError(
        f"{inputs.source.path} has {len(first)} runs but {outputs.source.path} "
        f"has {len(second)}; {way}"
    )


def _skipped_between_runs(sheet: Sheet) -> Collection[int]:
    return [line for line in sheet.source.skip if sheet.lines[0] < line < sheet.lines[-1]]


def _require_equal(column: Column, rows: Indices, twin: Column, twin_rows: Indices) -> None:
    first, second = _keys(column), _keys(twin)
    for row, twin_row in zip(rows, twin_rows, strict=True):
        if first[row] != second[twin_row] and column.numbers[row] != twin.numbers[twin_row]:
            raise ValueError(
                f"{twin.place(twin_row)} differs from {column.place(row)}: the two files must "
                "list the same runs in the same order, or share a column that names each run once"
            )


def _taken(sheet: Sheet, rows: Indices) -> Sheet:
    if np.array_equal(rows, np.arange(len(sheet.lines))):
        return sheet
    return replace(sheet, table=sheet.table.take(rows), lines=sheet.lines[rows])
