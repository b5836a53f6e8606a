"""Recognises the columns that files carry beside their inputs and outputs."""

import re

import numpy as np
import pyarrow as pa

from kernsens.cli.reading.cells import folded
from kernsens.cli.reading.sheet import Column

ONE_LABEL = "one label throughout"

_RUN_NUMBER = re.compile(r"\[?run[ _]?(id|number)\]?")  # which repeats in a table of time steps
_COUNTER = re.compile(
    r"unnamed: \d+|#|real_name|(.*[ _.])?"
    r"(run|id|index|case|sample|eval|trial|member|reali[sz]ation|iter__|no|nr)"
    r"[ _]?(#|id|no|number)?"
)
_IN_SEQUENCE = 0.9  # the share of a counter's steps that are 1, since some runs may be gone
_FEW_RUNS = 20  # among which even labels may not repeat


def why_left_out(column: Column) -> str | None:
    if pa.types.is_temporal(column.cells.type):
        return "dates or times"
    if column.holds_labels:
        if hardly_repeats(column):
            return "labels that hardly repeat"
        return ONE_LABEL if len(set(column.texts) - {""}) == 1 else None
    if np.isfinite(first := column.numbers[0]) and not first.is_integer():
        return None
    if not column.words and np.isnan(column.numbers).all():
        return "empty"
    return "a run counter" if _counts_runs(column) else None


def hardly_repeats(column: Column) -> bool:
    return 2 * len(set(column.texts)) > max(len(column.cells), _FEW_RUNS)


def is_whole(column: Column) -> bool:
    """Whether all its numbers are. It may hold words too, as "base" among PEST++'s numbers."""
    numbers = column.numbers[np.isfinite(column.numbers)]
    return bool((numbers == np.round(numbers)).all())


def _counts_runs(column: Column) -> bool:
    numbers, name = column.numbers[np.isfinite(column.numbers)], folded(column.name)
    if len(numbers) < 3 or not is_whole(column):
        return False
    if _RUN_NUMBER.fullmatch(name) or (np.diff(numbers) == 1).mean() > _IN_SEQUENCE:
        return True
    return bool(_COUNTER.fullmatch(name)) and len(np.unique(numbers)) == len(numbers)
