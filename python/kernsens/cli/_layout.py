"""Finds the table in the first rows of a file: its separator, its header and its first run."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kernsens._validate import listing
from kernsens.cli._cells import (
    clean,
    folded,
    is_comment,
    is_missing,
    is_number,
    number,
    without_unit,
)

Rows = dict[int, list[str]]  # cells by line number, from 1

WHITESPACE = " "
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)
_NAME_AND_UNIT = re.compile(r"([^\s#%\[(]\S*) +([\[(]\S*[\])])")


class Layout(NamedTuple):
    names: list[str] | None
    first_run: int  # its line
    titles: list[int]  # lines above the table that are neither blank nor comments


def split(lines: dict[int, str], separator: str) -> Rows:
    """A quoted cell may go on to the next line, as a wrapped heading does."""
    rows, rest = {}, dict(lines)
    for at in lines:
        line = rest.pop(at, None)
        if line is None:
            continue
        for more in (1, 2, 3) if line.count('"') % 2 and not is_comment(line) else ():
            if rest.get(at + more, "").count('"') % 2:
                line = " ".join([line, *(rest.pop(at + k, "") for k in range(1, more + 1))])
                break
        line = " ".join(line.split("\n"))
        if separator == WHITESPACE:
            line = line.replace("\t", " ").strip()
            line = line if '"' in line else _NAME_AND_UNIT.sub(r'"\1 \2"', line)
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        rows[at] = [clean(re.sub(" +", " ", cell)) for cell in cells]
    return rows


def choose_separator(lines: dict[int, str], decimal: str | None) -> str:
    """The one that makes rows of equal width with the most cells that are numbers."""
    body = {at: line for at, line in lines.items() if line.strip() and not is_comment(line)}
    some = dict(list(body.items())[-20:][len(body) > 1 :])
    if not some:
        return ","
    if decimal != "." and all(number(line.strip(), ",") is not None for line in some.values()):
        first = next(iter(body.values())).strip()  # one column with decimal commas, or two integers
        if decimal or "," not in first:
            return ";"
        if is_number(first):
            raise ValueError(f"{first!r} may be one number or two; give --decimal , or --sep ,")

    def merit(separator: str) -> tuple[bool, float]:
        rows = list(split(some, separator).values())
        width, agreeing = Counter(map(len, rows)).most_common(1)[0]
        cells = [cell for row in rows if len(row) == width for cell in row[:50]]
        # A wrong separator leaves the right one inside the cells.
        whole = not any(mark in cell for cell in cells for mark in "\t;" if mark != separator)
        numeric = sum(map(is_number, cells)) / max(len(cells), 1)
        return width > 1 and 2 * agreeing > len(rows), whole + numeric

    return max(_SEPARATORS, key=merit)


class _Shape:
    """Which columns the last rows fill, and which of those hold numbers."""

    def __init__(self, rows: list[list[str]]) -> None:
        last = rows[-max(min(len(rows) // 2, 20), 1) :]

        def usually(test: Callable[[str], object]) -> list[int]:
            counts = Counter(j for row in last for j, cell in enumerate(row) if test(cell))
            return [j for j, count in counts.items() if 2 * count >= len(last)]

        self.used, self.numeric = len(usually(bool)), usually(is_number)

    def numbers(self, row: list[str]) -> int:
        return sum(is_number(row[j]) for j in self.numeric if j < len(row))

    def words(self, row: list[str]) -> int:
        return sum(not is_missing(row[j]) for j in self.numeric if j < len(row)) - self.numbers(row)

    def is_wide(self, row: list[str]) -> bool:
        spare = self.used > 2 or not row[0]  # an index column may have no name
        return sum(map(bool, row)) >= self.used - spare


def find_table(rows: Rows, header: bool | None, expected: Sequence[str]) -> Layout:
    """The header is the row that names every column. All that follows it counts as runs.

    Among several that could be, the one with an `expected` name wins.
    """
    comments = {at: row for at, row in rows.items() if is_comment(" ".join(row))}
    filled = {at: row for at, row in rows.items() if any(row) and at not in comments}
    if not filled:
        raise ValueError("there are no runs in it")
    shape = _Shape(list(filled.values()))
    runs = (at for at, row in filled.items() if 2 * shape.numbers(row) > len(shape.numeric))
    start = next(runs, min(filled))
    while (above := filled.get(start - 1)) and shape.numbers(above) and not shape.words(above):
        start -= 1  # a run with gaps

    plain = {at: row for at, row in filled.items() if at < start and shape.is_wide(row)}
    commented = {
        at: _uncommented(row, len(filled[start])) for at, row in comments.items() if at < start
    }
    top = _header_line(
        plain, {at: row for at, row in commented.items() if row}, filled, start, expected
    )
    if top is None or header is False:
        top = min([start, *plain]) if header is False else start
        if not (_is_header(top, filled[top], shape) if header is None else header):
            return Layout(None, top, [at for at in filled if at < top])
    later = [at for at in filled if at > top]
    if not later:
        raise ValueError("there is a header but no runs")
    return Layout(commented.get(top) or filled[top], later[0], [at for at in filled if at < top])


def _uncommented(row: list[str], width: int) -> list[str]:
    """The names in a comment, as Dakota and NumPy write headers; none if they don't fit."""
    first = row[0] if re.match("%[A-Z]", row[0]) else row[0].lstrip("#% ")  # %C is a name
    names = row[1:] if len(row) > width and not first else [first, *row[1:]]
    return names if len(names) == width and not any(map(is_number, names)) else []


def _header_line(
    plain: Rows, commented: Rows, filled: Rows, start: int, expected: Sequence[str]
) -> int | None:
    wanted = set(map(folded, expected))
    for at, row in sorted((commented | plain).items(), key=lambda item: item[0] in commented):
        if wanted & {folded(name) for cell in row for name in (cell, without_unit(cell))}:
            return at
    wide = list(plain)
    # A title can be as wide as a narrow table, but a blank line or its length gives it away.
    while len(wide) > 1 and (
        wide[0] + 1 not in filled or len(plain[wide[0]]) != len(filled[start])
    ):
        wide.pop(0)
    rivals = wide[:1] + [at for at in commented if not wide or at > wide[0]]
    if len(rivals) > 1:
        raise ValueError(f"lines {listing(rivals)} could each be the header; --skip the others")
    return rivals[0] if rivals else None


def _is_header(at: int, row: list[str], shape: _Shape) -> bool:
    """Of a first row that no plain header precedes."""
    if shape.words(row) > 1 or not shape.numbers(row):
        return True
    if shape.words(row):
        raise ValueError(
            f"line {at} has both words and numbers; give --header if it names the columns, "
            "or else --no-header"
        )
    cells = [cell for cell in row if cell]
    return len(cells) > 1 and cells == [str(j) for j in range(len(cells))]  # as pandas numbers them
