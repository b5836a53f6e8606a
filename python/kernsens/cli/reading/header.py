"""Finds the header and the first run among the first rows of a file."""

import re
from collections import Counter
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from kernsens.cli.reading.cells import folded, is_number, is_word, without_unit
from kernsens.cli.reading.sheet import Source

Rows = dict[int, list[str]]  # cells by line number, from 1
_FAILURE = re.compile("fail|crash|err|abort|diverg|timeout", re.I)  # which is no unit


class Header(NamedTuple):
    names: list[str]  # one for each column
    line: int  # 0 if the file has none
    first_run: int


def is_numbering(names: list[str]) -> bool:
    """As pandas heads columns that have no names."""
    numbers = [name for name in names if name and not name.startswith("Unnamed: ")]
    return bool(numbers) and numbers == [str(j) for j in range(len(numbers))]


class Head:
    """Rows that are not blank. The last of them show what a run looks like."""

    def __init__(self, rows: Rows, source: Source) -> None:
        if not rows:
            raise ValueError("there are no runs in it")
        self.rows, self.source = rows, source
        last = list(rows.values())[-max(min(len(rows) // 2, 20), 1) :]
        counts = Counter(j for row in last for j, cell in enumerate(row) if is_number(cell))
        self.numeric = {j for j, count in counts.items() if 2 * count >= len(last)}
        self.filled = median_high(sum(map(bool, row)) for row in last)

    def header(self, comments: Rows) -> Header:
        """`comments` are the words of those that might name the columns."""
        line, start = self._header_line(comments)
        runs = [n for n in self.rows if n > line] if line else [n for n in self.rows if n >= start]
        while line and runs and self._is_units(runs[0]):
            runs.pop(0)
        if not runs:
            raise ValueError("there is a header but no runs")
        widths = [_width(self.rows[n]) for n in runs]
        numbered = [f"{self.source.prefix}{j + 1}" for j in range(max(widths))]
        names = (self.rows | comments).get(line, numbered)
        names = names[: max(_width(names), *widths)]
        row_names = {self.rows[n][0] for n in runs if "." not in self.rows[n][0]}
        if median_high(widths) == len(names) + 1 and len(row_names) == len(runs):
            names = ["", *names]  # R gives them no heading
        return Header(names, line, runs[0])

    def _header_line(self, comments: Rows) -> tuple[int, int]:
        """Or 0; and the line where the runs then start."""
        rows, source = self.rows, self.source
        top, start = self._table_start()
        has_index = self.filled > 2 or rows[start][0] == "1"  # which may have no name
        fitting = {n: row for n, row in comments.items() if len(row) == len(rows[start])}
        above = {
            n: row
            for n, row in (rows | fitting).items()
            if top <= n < start and sum(map(bool, row)) >= self.filled - (has_index or not row[0])
        }
        plain = [n for n in above if n in rows]
        if source.header is False:
            return 0, min([start, *plain])
        expected = {folded(name) for name in source.expected if not is_number(name)}
        for n, row in above.items():
            if expected & {folded(name) for cell in row for name in (cell, without_unit(cell))}:
                return n, start
        # A title can be as wide as a narrow table, but a blank line or its length gives it away.
        best = next(
            (n for n in plain if len(rows[n]) == len(rows.get(n + 1, ()))), max([0, *plain])
        )
        rivals = [n for n in above if n == best or (n in comments and n > best)]
        if len(rivals) > 1:
            ways = source.option(*(f"--skip {n}" for n in rivals))
            raise ValueError(
                f"several lines could be the header; pass over the others, with {ways}"
            )
        return rivals[0] if rivals else start * self._names_columns(start), start

    def _table_start(self) -> tuple[int, int]:
        """The end of any preamble, and the first row of numbers after it."""
        rows, top, start = self.rows, 0, min(self.rows)
        for n, below in pairwise([*rows, max(rows)]):
            if 2 * self._numbers(n) > len(self.numeric):
                # A lone row of numbers that new names follow is a preamble's, as in NetLogo.
                names = len(set(rows[below])) >= self._words(below) == len(self.numeric) > 1
                if top or not names or list(rows.values()).count(rows[below]) > 1:
                    start = n
                    break
                top = below
        while start - 1 in rows and self._numbers(start - 1) and not self._words(start - 1):
            start -= 1  # a run with gaps
        return top, start

    def _names_columns(self, n: int) -> bool:
        """Of a first row that no header precedes."""
        if self.source.header or self._words(n) > 1 or not self._numbers(n):
            return True
        if self._words(n):
            ways = self.source.option("--header", "--no-header")
            raise ValueError(f"line {n} has both words and numbers; give {ways}")
        return is_numbering(self.rows[n]) and (len(self.rows[n]) > 1 or "0" in self.source.expected)

    def _is_units(self, n: int) -> bool:
        units = any(is_word(cell) or cell.startswith("-") for cell in self._numeric_cells(n))
        return units and not any(is_number(cell) or _FAILURE.match(cell) for cell in self.rows[n])

    def _numeric_cells(self, n: int) -> list[str]:
        return [cell for j, cell in enumerate(self.rows[n]) if j in self.numeric]

    def _numbers(self, n: int) -> int:
        return sum(map(is_number, self._numeric_cells(n)))

    def _words(self, n: int) -> int:
        return sum(map(is_word, self._numeric_cells(n)))


def _width(row: list[str]) -> int:
    """Without the blanks that trailing separators leave."""
    return next((j for j in range(len(row), 0, -1) if row[j - 1]), 0)
