"""Finds the header and the first run among the first rows of a file."""

import re
from collections.abc import Callable
from itertools import dropwhile, pairwise, zip_longest
from statistics import median_high

from kernsens.cli.reading.cells import folded, is_number, is_word, without_unit
from kernsens.cli.reading.sheet import Source, distinct

Rows = dict[int, list[str]]  # the cells, or a comment's words, of lines that aren't blank
TYPICAL_ROWS = 20  # the last ones at hand, which show what a run looks like
_FAILURE = re.compile("fail|crash|err|abort|diverg|timeout", re.I)  # which is no unit


class Header:
    """The `names` of the columns, the `line` that has them or 0, and that of the `first_run`."""

    def __init__(self, rows: Rows, comments: Rows, source: Source) -> None:
        self._rows, self._source = rows, source
        typical = list(rows.values())[-min(len(rows) // 2, TYPICAL_ROWS) :]
        counts = [sum(map(is_number, cells)) for cells in zip_longest(*typical, fillvalue="")]
        self._numeric = {j for j, count in enumerate(counts) if 2 * count >= len(typical)}
        self._filled = median_high(sum(map(bool, row)) for row in typical)

        start, candidates = self._top_of_table(comments)
        self.line = 0 if source.header is False else self._choose(candidates, start)
        top = self.line + 1 if self.line else min([start, *rows.keys() & candidates])
        runs = [n for n in rows if n >= top]
        if self.line:
            runs = list(dropwhile(self._is_units, runs))
        if not runs:
            raise ValueError("there is a header but no runs")
        widths = [_width(rows[n]) for n in runs]
        names = candidates.get(self.line) or rows.get(self.line)
        names = names or [f"{source.prefix}{j + 1}" for j in range(max(widths))]
        names = names[: max(_width(names), *widths)]
        row_names = {rows[n][0] for n in runs if "." not in rows[n][0]}
        if median_high(widths) == len(names) + 1 and len(row_names) == len(runs):
            names = ["", *names]  # R gives them no heading
        self.names, self.first_run = distinct(names), runs[0]

    def _top_of_table(self, comments: Rows) -> tuple[int, Rows]:
        """The first row of numbers, and the lines above it that are full enough to be names."""
        rows, top, start = self._rows, 0, min(self._rows)
        for n, below in pairwise([*rows, max(rows)]):
            if 2 * self._count(is_number, n) > len(self._numeric):
                # A lone row of numbers that new names follow is a preamble's, as in NetLogo.
                names = len(set(rows[below])) >= self._count(is_word, below) == len(self._numeric)
                new = list(rows.values()).count(rows[below]) == 1
                if top or not (names and new and len(self._numeric) > 1):
                    start = n
                    break
                top = below
        while self._count(is_number, start - 1) and not self._count(is_word, start - 1):
            start -= 1  # a run with gaps
        has_index = self._filled > 2 or rows[start][0] == "1"  # which may have no name
        fitting = {n: row for n, row in comments.items() if len(row) == len(rows[start])}
        return start, {
            n: row
            for n, row in (rows | fitting).items()
            if top <= n < start and sum(map(bool, row)) >= self._filled - (has_index or not row[0])
        }

    def _choose(self, candidates: Rows, start: int) -> int:
        """The header's line: one of the `candidates`, or else `start`, or 0."""
        rows, source = self._rows, self._source
        expected = {folded(name) for name in source.expected if not is_number(name)}
        for n, row in candidates.items():
            if expected & set(map(folded, [*row, *map(without_unit, row)])):
                return n
        # A title can be as wide as a narrow table, but a blank line or its length gives it away.
        plain = [n for n in candidates if n in rows]
        attached = [n for n in plain if len(rows[n]) == len(rows.get(n + 1, ()))]
        best = min(attached, default=max(plain, default=0))
        rivals = [n for n in candidates if n == best or (n > best and n not in rows)]
        if len(rivals) > 1:
            ways = source.option(*(f"--skip {n}" for n in rivals))
            raise ValueError(f"several lines could be the header; pass over the others with {ways}")
        if rivals or source.header:
            return min([start, *rivals])
        if (words := self._count(is_word, start)) > 1 or not self._count(is_number, start):
            return start
        if words:
            ways = source.option("--header", "--no-header")
            raise ValueError(f"line {start} has both words and numbers; give {ways}")
        numbered = is_numbering(rows[start]) and (len(rows[start]) > 1 or "0" in source.expected)
        return start if numbered else 0

    def _is_units(self, n: int) -> bool:
        is_run = any(is_number(cell) or _FAILURE.match(cell) for cell in self._rows[n])
        return not is_run and self._count(lambda cell: is_word(cell) or cell.startswith("-"), n) > 0

    def _count(self, test: Callable[[str], bool], n: int) -> int:
        """The cells of line `n` that pass, in the columns where runs have numbers."""
        return sum(test(cell) for j, cell in enumerate(self._rows.get(n, ())) if j in self._numeric)


def is_numbering(names: list[str]) -> bool:
    """As pandas heads columns that have no names."""
    numbers = [name for name in names if name and not name.startswith("Unnamed: ")]
    return bool(numbers) and numbers == [str(j) for j in range(len(numbers))]


def _width(row: list[str]) -> int:
    """Without the blanks that trailing separators leave."""
    return next((j for j in range(len(row), 0, -1) if row[j - 1]), 0)
