"""Turns the cells of a column into numbers or labels, when they are first asked for."""

import re
import shlex
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kernsens._base.types import Floats
from kernsens.cli.reading.cells import MISSING_LABEL, MISSING_NUMBER, clean, folded, number
from kernsens.cli.reading.sheet import Sheet

_QUANTITY = re.compile(r"[+-]?\d*[.,]\d+ ?\D+")  # a number with its unit


@dataclass(frozen=True)
class Column:
    sheet: Sheet
    name: str
    cells: pa.ChunkedArray

    def place(self, row: int) -> str:
        sheet = self.sheet
        return f"{sheet.source.path}, {sheet.unit} {sheet.lines[row]}, column {self.name!r}"

    @cached_property
    def texts(self) -> list[str]:
        return ["" if cell is None else clean(str(cell)) for cell in self.cells.to_pylist()]

    @cached_property
    def numbers(self) -> Floats:
        """NaN where a cell holds none. Arrow reads the plain ones, and rounds correctly."""
        cells, decimal = self.cells, self.sheet.decimal
        if decimal == ".":
            with suppress(pa.ArrowException):
                return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy())
        if cells.type != pa.string():
            cells = pa.chunked_array([self.texts])
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
        plain = pc.match_substring_regex(cells, rf"^-?\d+(\{decimal}\d+)?([de][+-]?\d+)?$")
        cells = pc.replace_substring(pc.replace_substring(cells, decimal, "."), "d", "e")
        numbers = np.array(pc.if_else(plain, cells, None).cast(pa.float64()).to_numpy())
        others = np.flatnonzero(np.isnan(numbers))
        numbers[others] = [
            number(clean(str(c)), decimal) for c in self.cells.take(others).to_pylist()
        ]
        return numbers

    @cached_property
    def words(self) -> list[int]:
        """The rows that hold neither a number nor a sign that it is missing."""
        if pa.types.is_floating(self.cells.type):
            return []
        rows = np.isnan(self.numbers).nonzero()[0].tolist()
        return [row for row in rows if not MISSING_NUMBER.fullmatch(self.texts[row])]

    @cached_property
    def holds_labels(self) -> bool:
        """Rather than numbers, with some slips or with their units."""
        if pa.types.is_dictionary(self.cells.type) or pa.types.is_boolean(self.cells.type):
            return True
        if not self.words:
            return False
        numbers, words = (
            self.numbers[np.isfinite(self.numbers)],
            {self.texts[r] for r in self.words},
        )
        quantities = sum(bool(_QUANTITY.fullmatch(word)) for word in words)
        few_numbers = len(numbers) < len(self.words) and len(set(numbers)) <= len(words)
        return few_numbers and 2 * quantities <= max(len(words), 12)

    def only_numbers(self, otherwise: str = "") -> Floats:
        """Refuses words. `otherwise` is one more way out, for the message."""
        if rows := self.words:
            raise self._fault(rows, "is not a number", otherwise)
        return self.numbers

    def labels(self, as_written: bool = False) -> "pd.Series[Any]":
        """A category column, or one of booleans."""
        counts = Counter(self.texts)
        levels = sorted(t for t in counts if t and (as_written or not MISSING_LABEL.fullmatch(t)))
        if {folded(text) for text in counts} == {"true", "false"} and not as_written:
            return pd.Series([folded(text) == "true" for text in self.texts])
        spellings: dict[str, str] = {}
        for text in [] if as_written else sorted(levels, key=counts.__getitem__, reverse=True):
            if (usual := spellings.setdefault(folded(text).rstrip("."), text)) != text:
                rows = [row for row, other in enumerate(self.texts) if other == text]
                way = f"keep them apart with --categorical {shlex.quote(self.name)}"
                raise self._fault(rows, f"looks like {usual!r}", way)
        return pd.Series(self.texts, dtype="category").cat.set_categories(levels)

    def _fault(self, rows: list[int], fault: str, otherwise: str) -> ValueError:
        ways = self.sheet.source.mending(self.sheet.lines[rows].tolist(), len(self.cells))
        ways += f", or {otherwise}" * bool(otherwise)
        return ValueError(f"{self.place(rows[0])}: {self.texts[rows[0]]!r} {fault}; {ways}")


def columns_of(sheet: Sheet) -> dict[str, Column]:
    pairs = zip(sheet.table.column_names, sheet.table.columns, strict=True)
    return {name: Column(sheet, name, cells) for name, cells in pairs}
