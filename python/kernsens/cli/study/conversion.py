"""Turns a column's cells into numbers or labels, by its role."""

import shlex
import sys
from dataclasses import dataclass
from typing import Any

import pandas as pd

from kernsens._base.types import Floats
from kernsens.cli.reading.cells import folded
from kernsens.cli.reading.sheet import Column
from kernsens.cli.study.bookkeeping import hardly_repeats

FAILURE_WORD = -sys.float_info.max  # stands for any word among the --failure-codes

_MOST_FAILURE_WORDS = 3  # that a message offers as codes
_SWITCH = {"true": True, "false": False}


@dataclass(frozen=True)
class Conversion:
    categorical: frozenset[str] = frozenset()  # whose cells are labels, exactly as written
    numbers_only: frozenset[str] = frozenset()
    outputs: frozenset[str] = frozenset()
    failure_codes: frozenset[str] = frozenset()
    labelled: frozenset[str] | None = None  # if the first of several sheets has settled which are

    def holds_labels(self, column: Column) -> bool:
        if self.labelled is not None:
            return column.name in self.labelled
        return column.name not in self.numbers_only and column.holds_labels

    def values(self, column: Column) -> Any:
        name = column.name
        if name in self.categorical:
            return pd.Series([text or None for text in column.texts], dtype="category")
        if self.holds_labels(column):
            first = folded(column.texts[0])
            if self.labelled is not None and first in _SWITCH and len(set(column.texts)) == 1:
                return pd.Series([_SWITCH[first]] * len(column.texts))  # other sheets may differ
            return column.labels()
        if not column.words:
            return column.numbers
        if name in self.outputs:
            return self._output_with_words(column)
        if name not in self.numbers_only and not hardly_repeats(column):
            return column.only_numbers(f"give --categorical {shlex.quote(name)} if it holds labels")
        return column.only_numbers(f"give --ignore {shlex.quote(name)} if it is not needed")

    def _output_with_words(self, column: Column) -> Floats:
        """A word among the --failure-codes goes to the library as a number that stands for it."""
        words = dict.fromkeys(column.texts[row] for row in column.words)
        if words.keys() <= self.failure_codes:
            numbers = column.numbers.copy()
            numbers[column.words] = FAILURE_WORD
            return numbers
        way = f"give --failure-codes {shlex.join(words)} if that marks a failed run"
        return column.only_numbers(way * (len(words) <= _MOST_FAILURE_WORDS))
