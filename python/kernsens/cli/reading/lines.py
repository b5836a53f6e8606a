"""The lines of a text file: which are comments, and what separates their cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from kernsens.cli.reading.cells import SPREADSHEET_ERROR, clean, is_number
from kernsens.cli.reading.sheet import Source

Lines = dict[int, str]  # by number, from 1

WHITESPACE = " "
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)
_KEYWORD = re.compile(r"[#% ]*(?:column[ _]names|columns|variables|fields) *[:=]", re.I)
_COMMENT = re.compile(
    rf'\s*(?!{SPREADSHEET_ERROR}|#\d)(?:[#%]|//|```|"?sep=.\W*$)|(?i:{_KEYWORD.pattern})'
)
_SPACED_CELL = re.compile(r'"(?:[^"]|"")*"|[^\W\d]\S* +[\[(]\S*[\])]|\S+')  # "a b", or a [unit]
_OPEN_QUOTE = re.compile(r'(?:^|[,;|\t]) *"(?:[^"]|"")*$')
_FILLED = re.compile(r'[^\s,;|"]|^""$')  # pandas writes "" for a missing value in a single column
# The header is looked for in 256 short lines, or 8 long ones, which say as much.
_HEAD_CHARACTERS, _SHORT_LINE, _LONG_LINE = 2**18, 2**10, 2**15


def numbered_lines(text: Iterable[str], source: Source) -> Iterator[tuple[int, str]]:
    """Those that hold something. A quoted cell may take in the next lines, as a heading does."""
    lines = enumerate(text, 1)
    for n, line in lines:
        line = line.strip("\ufeff\x1a\n")  # a byte-order mark; DOS's end of file
        if n in source.skip or not _FILLED.search(line):
            continue
        if '"' in line and _opens_quote(line):
            for _, more in lines:
                line += "\n" + more.rstrip("\n")
                if more.count('"') % 2:
                    break
        yield n, line


def _opens_quote(line: str) -> bool:
    return bool(line.count('"') % 2 and _OPEN_QUOTE.search(line)) and not is_comment(line)


def take_head(lines: Iterator[tuple[int, str]]) -> tuple[Lines, Lines]:
    """The first lines, and apart from them the comments among them."""
    head, comments, size = {}, {}, 0
    for n, line in lines:
        if is_comment(line):
            comments[n] = line
            continue
        head[n] = line
        if (size := size + min(max(len(line), _SHORT_LINE), _LONG_LINE)) >= _HEAD_CHARACTERS:
            break
    return head, comments


def is_comment(line: str) -> bool:
    """Unless it is a run whose first cell is a label such as #ff0000."""
    if not _COMMENT.match(line):
        return False
    first, *rest = re.split(r"[,;|\s]+", line.strip(" \t,;"))
    labelled = first[1:].isalnum() and not is_number(first[1:])
    return not (labelled and rest and 2 * sum(map(is_number, rest)) > len(rest))


def _tabbed(line: str) -> str:
    """With one tab between cells that any whitespace separates."""
    return "\t".join(_SPACED_CELL.findall(line) if re.search(r'["\[(]', line) else line.split())


def split(line: str, separator: str) -> list[str]:
    line = line.replace("\n", " ")
    if separator == WHITESPACE:
        line, separator = _tabbed(line), "\t"
    return list(map(clean, next(csv.reader([line], delimiter=separator, skipinitialspace=True))))


def aligned(line: str, separator: str, width: int) -> str:
    """As Arrow wants it: `width` cells, one character between them, and no space before a quote."""
    if spaced := separator == WHITESPACE:
        line, separator = _tabbed(line), "\t"
    line = bare = line.rstrip(separator + " ")
    if '"' in line:
        quoted = re.compile(rf'(^|{re.escape(separator)}) *("(?:[^"]|"")*")')
        line, bare = quoted.sub(r"\1\2", line), quoted.sub(r"\1", line)
        if "\n" in bare or ("\n" in line and line.count(separator) >= 2 * (width - 1)):
            raise ValueError("has a quote that runs on over other runs")
    lacking = width - 1 - bare.count(separator)
    if lacking < 0 or (spaced and lacking):
        raise ValueError(f"has {'fewer' if lacking > 0 else 'more'} values than there are columns")
    return line + separator * lacking or '""'


def names_in_comment(line: str, separator: str) -> list[str]:
    """As NumPy, Dakota, Uranie and Tecplot write headers; none if it can't be one."""
    if keyword := _KEYWORD.match(line):
        line = line[keyword.end() :]
    elif re.match(r"#[A-Z_]+:", line):  # Uranie's other keywords
        return []
    elif not (re.match("%[A-Z]", line) and (separator != WHITESPACE or " %" in line)):  # %C, %Mn
        line = line.lstrip("#%/ ")
    marks = [mark for mark in (*"|,;" * (separator == WHITESPACE), separator) if mark in line]
    names = split(line, marks[0] if marks else WHITESPACE) if line.strip() else []
    return [] if any(map(is_number, names)) else names


def choose_separator(lines: list[str], source: Source) -> str:
    """The one that makes rows of equal width with the most cells that are numbers."""
    last = lines[-20:][len(lines) > 1 :]
    if last and source.decimal != "." and all(is_number(line.strip(), ",") for line in last):
        first = lines[0].strip()  # one column with decimal commas, or two of integers
        if source.decimal or "," not in first:
            return ";"
        if is_number(first):
            ways = source.option("--decimal ,", "--sep ,")
            raise ValueError(f"{first!r} may be one number or two; give {ways}")

    def merit(separator: str) -> tuple[bool, float]:
        rows = [split(line, separator) for line in last if separator in line.strip()] or [[]]
        width, agreeing = Counter(map(len, reversed(rows))).most_common(1)[0]
        cells = [cell for row in rows if len(row) == width for cell in row[:50]]
        # A wrong separator leaves the right one inside the cells.
        whole = not any(";" in cell or "|" in cell for cell in cells)
        numeric = sum(map(is_number, cells)) / max(len(cells), 1)
        return width > 1 and 2 * agreeing >= len(last), whole + numeric

    return max(_SEPARATORS, key=merit)
