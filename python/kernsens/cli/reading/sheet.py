"""A file, the table found there, and its columns, which become numbers or labels on demand."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kernsens._base.types import Floats, Indices
from kernsens._base.validate import listing
from kernsens.cli.reading.cells import MISSING_LABEL, MISSING_NUMBER, clean, folded, number

_QUANTITY = re.compile(r"[+-]?\d*[.,]\d+ ?\D+")  # a number with its unit
_MOST_SIZES = 6  # so few quantities may be labels, such as "1.5 in"
_MOST_SKIPPED = 10  # lines that a message offers to pass over


@dataclass(frozen=True)
class Source:
    path: Path
    alone: bool  # whether the command reads no other table
    expected: Sequence[str] = ()  # names that tell the header from a title
    prefix: str = "x"  # for columns that have no name
    verbatim: bool = False  # whether cells that look like numbers may be wanted as labels
    likely_decimal: str | None = None  # for when the file leaves it open
    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: Collection[int] = ()
    sheet: str | None = None
    encoding: str | None = None

    def option(self, *choices: str) -> str:
        """As they must be typed to reach this file."""
        scope = "" if self.alone else f"--for {shlex.quote(str(self.path))} "
        return " or ".join(scope + choice for choice in choices)

    def mending(self, lines: Sequence[int], runs: int) -> str:
        """Advice on faulty lines, which may be passed over if they are few among the `runs`."""
        skip = f", or pass over it with {self.option('--skip ' + ','.join(map(str, lines)))}"
        return "mend it" + skip * (len(lines) <= min(_MOST_SKIPPED, runs // 2))


@dataclass(frozen=True)
class Sheet:
    source: Source
    table: pa.Table  # text, unless the file has types or the cells are plain fractions
    lines: Indices  # where each run stands, from 1
    unit: str = "row"  # what the file calls a line
    named: bool = True
    decimal: str = "."
    notes: list[str] = field(default_factory=list)

    def columns(self) -> dict[str, "Column"]:
        return {name: Column(self, name, self.table[name]) for name in self.table.column_names}


def distinct(names: list[str]) -> list[str]:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"more than one column is named {listing(repeated)}")
    return [name or f"Unnamed: {j}" for j, name in enumerate(names)]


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
        if self.cells.type == pa.float64():
            return np.asarray(self.cells.to_numpy())
        if (decimal := self.sheet.decimal) == ".":
            with suppress(pa.ArrowException):
                return np.asarray(self.cells.cast(pa.float64(), safe=False).to_numpy())
        cells = self.cells if self.cells.type == pa.string() else pa.chunked_array([self.texts])
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
        plain = pc.match_substring_regex(cells, rf"^-?\d+(\{decimal}\d+)?([de][+-]?\d+)?$")
        pointed = pc.replace_substring(pc.replace_substring(cells, decimal, "."), "d", "e")
        numbers = np.array(pc.if_else(plain, pointed, None).cast(pa.float64()).to_numpy())
        others = np.flatnonzero(np.isnan(numbers))
        numbers[others] = [number(clean(cell), decimal) for cell in cells.take(others).to_pylist()]
        return numbers

    @cached_property
    def words(self) -> list[int]:
        """The rows that hold neither a number nor a sign that it is missing."""
        if pa.types.is_floating(self.cells.type):
            return []
        rows = np.flatnonzero(np.isnan(self.numbers)).tolist()
        return [row for row in rows if not MISSING_NUMBER.fullmatch(self.texts[row])]

    @cached_property
    def holds_labels(self) -> bool:
        """Rather than numbers, with some slips or with their units."""
        if pa.types.is_dictionary(self.cells.type) or pa.types.is_boolean(self.cells.type):
            return True
        if not (words := {self.texts[row] for row in self.words}):
            return False
        numbers = self.numbers[np.isfinite(self.numbers)]
        few_numbers = len(numbers) < len(self.words) and len(set(numbers)) <= len(words)
        quantities = sum(bool(_QUANTITY.fullmatch(word)) for word in words)
        return few_numbers and quantities <= max(len(words) // 2, _MOST_SIZES)

    def only_numbers(self, otherwise: str = "") -> Floats:
        """Refuses words. `otherwise` is one more way out, for the message."""
        if self.words:
            raise self._fault(self.words, "is not a number", otherwise)
        return self.numbers

    def refuse_gaps(self, values: Any, may_be_label: bool = True) -> None:
        """Raise for the first that its `values` lack, naming its place in the file."""
        is_numeric = values.dtype.kind == "f"
        missing = np.flatnonzero(~np.isfinite(values) if is_numeric else values.isna())
        if len(missing) == len(values):
            raise ValueError(f"{self.place(0)}: every run lacks this value")
        if len(missing):
            way = "--drop-missing leaves out such runs"
            count = f" (and in {len(missing) - 1} more runs)" * (len(missing) > 1)
            if not is_numeric and may_be_label and (text := self.texts[missing[0]]):
                way += f", and --categorical {shlex.quote(self.name)} makes {text!r} a label"
            raise ValueError(
                f"{self.place(missing[0])}: the value is missing or not finite{count}; {way}"
            )

    def labels(self) -> "pd.Series[Any]":
        """A category column, or one of booleans. Refuses two spellings of one label."""
        counts, spellings = Counter(self.texts), dict[str, str]()
        if set(map(folded, counts)) == {"true", "false"}:
            return pd.Series([folded(text) == "true" for text in self.texts])
        levels = sorted(text for text in counts if not MISSING_LABEL.fullmatch(text))
        for text in sorted(levels, key=counts.__getitem__, reverse=True):
            if (usual := spellings.setdefault(folded(text).rstrip("."), text)) != text:
                rows = [row for row, other in enumerate(self.texts) if other == text]
                way = f"keep them apart with --categorical {shlex.quote(self.name)}"
                raise self._fault(rows, f"looks like {usual!r}", way)
        return pd.Series(self.texts, dtype="category").cat.set_categories(levels)

    def among(self, levels: Sequence[Any]) -> "pd.Series[Any]":
        """A category column of labels that are known, however a number or a switch is written."""
        by_text = {str(level): code for code, level in enumerate(levels)}
        by_word = {folded(str(level)): code for code, level in enumerate(levels) if level in (0, 1)}
        values = [number(level, ".") if isinstance(level, str) else level for level in levels]
        by_value = {value: code for code, value in enumerate(values) if values.count(value) == 1}
        codes = []
        for row, (text, value) in enumerate(zip(self.texts, self.numbers, strict=True)):
            codes.append(by_text.get(text, by_word.get(folded(text), by_value.get(value, -1))))
            if codes[-1] < 0 and not MISSING_LABEL.fullmatch(text):
                raise self._fault([row], f"is none of the model's {listing(levels, most=10)}", "")
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(levels)))

    def _fault(self, rows: list[int], fault: str, otherwise: str) -> ValueError:
        ways = self.sheet.source.mending(self.sheet.lines[rows].tolist(), len(self.cells))
        ways += f", or {otherwise}" * bool(otherwise)
        return ValueError(f"{self.place(rows[0])}: {self.texts[rows[0]]!r} {fault}; {ways}")
