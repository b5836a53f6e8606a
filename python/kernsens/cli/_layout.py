"""Finds the table in the first rows of a file: its separator, its header and its first run."""

import csv
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from kernsens.cli._cells import COMMENT, clean, is_missing, is_number

Rows = dict[int, list[str]]  # cells by line number, from 1

WHITESPACE = " "
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)


class Layout(NamedTuple):
    names: list[str] | None
    first_run: int  # its line
    titles: list[int]  # lines above the table that are neither blank nor comments


def split(lines: dict[int, str], separator: str) -> Rows:
    rows = {}
    for at, line in lines.items():
        if separator == WHITESPACE:
            line = line.replace("\t", " ").strip()
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        rows[at] = [clean(cell) for cell in cells]
    return rows


def choose_separator(lines: dict[int, str]) -> str:
    """The one that makes rows of equal width with the most cells that are numbers."""
    body = {at: line for at, line in lines.items() if line.strip() and not COMMENT.match(line)}
    some = dict(list(body.items())[-20:])

    def merit(separator: str) -> tuple[bool, float]:
        rows = list(split(some, separator).values())
        width, agreeing = Counter(map(len, rows)).most_common(1)[0]
        cells = [cell for row in rows if len(row) == width for cell in row[:50]]
        # A wrong separator leaves the right one inside the cells.
        whole = not any(mark in cell for cell in cells for mark in "\t;" if mark != separator)
        return width > 1 and 2 * agreeing > len(rows), whole + sum(map(is_number, cells)) / max(
            len(cells), 1
        )

    return max(_SEPARATORS, key=merit) if some else ","


def find_table(rows: Rows, header: bool | None) -> Layout:
    """The header is the row that names every column. All that follows it counts as runs."""
    comments = {at: row for at, row in rows.items() if row and COMMENT.match(row[0])}
    filled = {at: row for at, row in rows.items() if any(row) and at not in comments}
    if not filled:
        raise ValueError("there are no runs in it")
    last = list(filled.values())[-max(min(len(filled) // 2, 20), 1) :]

    def usually(test: Callable[[str], object]) -> list[int]:
        counts = Counter(j for row in last for j, cell in enumerate(row) if test(cell))
        return [j for j, count in counts.items() if 2 * count >= len(last)]

    used, numeric = usually(bool), usually(is_number)

    def words(row: list[str]) -> int:
        return sum(
            j < len(row) and not is_missing(row[j]) and not is_number(row[j]) for j in numeric
        )

    def numbers(row: list[str]) -> int:
        return sum(j < len(row) and is_number(row[j]) for j in numeric)

    def is_wide(row: list[str]) -> bool:
        spare = len(used) > 2 or not row[0]  # an index column may have no name
        return sum(map(bool, row)) >= len(used) - spare

    start = next((at for at, row in filled.items() if 2 * numbers(row) > len(numeric)), min(filled))
    wide = [at for at, row in filled.items() if at < start and is_wide(row)]
    # A title can be as wide as a narrow table, but a blank line or its length gives it away.
    while len(wide) > 1 and (
        wide[0] + 1 not in filled or len(filled[wide[0]]) != len(filled[start])
    ):
        wide.pop(0)
    top = wide[0] if wide else start
    titles, row = [at for at in filled if at < top], filled[top]
    if header is None:
        counting = [cell for cell in row if cell] == [str(j) for j in range(sum(map(bool, row)))]
        header = words(row) > 1 or not numbers(row) or (counting and len(row) > 1 and top == start)
        if words(row) == 1 and not header:
            raise ValueError(
                f"line {top} has both words and numbers; give --header if it names the columns, "
                "or else --no-header"
            )
        if not header and (above := [at for at in comments if at < top]) and not titles:
            first, *rest = comments[above[-1]]  # as Dakota and NumPy write their headers
            names = [first.lstrip("#% "), *rest]
            names = names[1:] if len(names) > len(row) and not names[0] else names
            if len(names) == len(row) and not any(map(is_number, names)):
                return Layout(names, top, titles)
    if not header:
        return Layout(None, top, titles)
    later = [at for at in filled if at > top]
    if not later:
        raise ValueError("there is a header but no runs")
    return Layout(row, later[0], titles)
