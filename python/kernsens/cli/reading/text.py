"""Reads a table from lines of text. Arrow parses it, and rounds its numbers correctly."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

import numpy as np
import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from kernsens._base.validate import listing
from kernsens.cli.reading.cells import SPREADSHEET_ERROR, clean, is_number
from kernsens.cli.reading.header import TYPICAL_ROWS, Header
from kernsens.cli.reading.sheet import Sheet, Source

Lines = dict[int, str]  # by number, from 1

_WHITESPACE = " "
_KEYWORD = r"(?i:[#% ]*(?:column[ _]names|columns|variables|fields) *[:=])"
_COMMENT = re.compile(rf'\s*(?!{SPREADSHEET_ERROR}|#\d)(?:[#%]|//|```|"?sep=.\W*$)|{_KEYWORD}')
_SPACED_CELL = re.compile(r'"(?:[^"]|"")*"|[^\W\d]\S* +[\[(]\S*[\])]|\S+')  # "a b", or a [unit]
_OPEN_QUOTE = re.compile(r'(?:^|[,;|\t]) *"(?:[^"]|"")*$')
_FILLED = re.compile(r'[^\s,;|"]|^""$')  # pandas writes "" for a missing value in a single column
_FRACTION = re.compile(r"-?\d*\.\d+(e[+-]?\d+)?", re.I)
_SUMMARY = re.compile(r"\W*(mean|average|median|total|sum|std|min|max)\W*", re.I)
_BATCH_LINES, _BLOCK_BYTES = 2048, 2**30  # parsed at a time: never the whole text, and in one block
# The header is looked for in 8 lines and 256 more, or fewer if they are long and say as much.
_FEWEST_HEAD_LINES, _HEAD_CHARACTERS, _SHORT_LINE = 8, 2**18, 2**10
_VOTING_CELLS, _VOTING_COLUMNS = 2000, 50  # enough to choose the decimal mark, and the separator


def read_text(text: Iterable[str], source: Source, unit: str = "line") -> Sheet:
    (sheet,) = text_sheets(text, source, unit)
    return sheet


def text_sheets(
    text: Iterable[str], source: Source, unit: str = "line", most_rows: float = math.inf
) -> Iterator[Sheet]:
    """A new one begins after about so many rows."""
    comments = Lines()
    lines = _lines(text, source, comments)
    if not (head := dict(islice(lines, _FEWEST_HEAD_LINES))):
        raise ValueError("there are no runs in it")
    head.update(islice(lines, _HEAD_CHARACTERS // max(_SHORT_LINE, len(head[max(head)]))))
    separator = source.sep or _separator(list(head.values()), source)
    rows = {n: list(map(clean, _split(line, separator))) for n, line in head.items()}
    header = Header(rows, {n: _names_in(line, separator) for n, line in comments.items()}, source)
    decimal = decimal_mark(chain(*(rows[n] for n in rows if n >= header.first_run)), source)
    # Text takes three times the memory, so what starts as a fraction is read as a number if it can.
    types = dict.fromkeys(header.names, pa.string())
    if decimal == "." and not source.verbatim:
        first_run = zip(header.names, rows[header.first_run], strict=False)
        types |= {name: pa.float64() for name, cell in first_run if _FRACTION.fullmatch(cell)}

    tables, kept, passed = list[pa.Table](), list[int](), set[int]()

    def sheet() -> Sheet:
        same = len({table.schema for table in tables}) == 1
        schema = pa.schema(dict.fromkeys(types, pa.string()))
        table = pa.concat_tables(tables if same else [own.cast(schema) for own in tables])
        notes = _notes(
            header,
            sorted(passed | {n for n in comments if n > header.first_run}),
            comments,
            source,
            unit,
        )
        return Sheet(source, table, np.array(kept), unit, bool(header.line), decimal, notes)

    lines, repeated = chain(head.items(), lines), head.get(header.line)  # in files put end to end
    while batch := dict(islice(lines, _BATCH_LINES)):
        runs = {n: line for n, line in batch.items() if n >= header.first_run and line != repeated}
        if runs and len(kept) >= most_rows:
            yield sheet()
            tables, kept = [], []
        tables += [_table(runs, separator, pa.schema(types), source)] if runs else []
        kept += runs
        passed |= batch.keys() - runs.keys() - {header.line}
    first = (last := sheet()).table[0]
    if _SUMMARY.fullmatch(label := str(first[-1])) and first.to_pylist().count(label) == 1:
        way = source.option(f"--skip {kept[-1]}")
        raise ValueError(f"{unit} {kept[-1]} looks like a summary; pass over it with {way}")
    yield last


def _notes(
    header: Header, passed: list[int], comments: Lines, source: Source, unit: str
) -> list[str]:
    path, names, notes = source.path, header.names, []
    if passed:
        notes.append(f"passed over {unit} {listing(passed)} of {path}: titles, units or comments")
    if not header.line:
        notes.append(f"{path} has no header, so its columns are {names[0]} to {names[-1]}")
    elif header.line in comments or (is_number(names[-1]) and not source.header):
        what = f"{'comment' if header.line in comments else 'numbers'} in {unit} {header.line}"
        way = source.option("--no-header")
        notes.append(f"took the {what} of {path} for its header; else give {way}")
    return notes


def _lines(text: Iterable[str], source: Source, comments: Lines) -> Iterator[tuple[int, str]]:
    """Those that hold cells; the `comments` are put aside. A quoted cell may span lines."""
    lines = enumerate(text, 1)
    for n, line in lines:
        line = line.strip("\ufeff\x1a\n")  # a byte-order mark; DOS's end of file
        if n in source.skip or not _FILLED.search(line):
            continue
        if _COMMENT.match(line) and not _is_labelled_run(line):
            comments[n] = line
            continue
        if '"' in line and line.count('"') % 2 and _OPEN_QUOTE.search(line):
            for _, more in lines:
                line += "\n" + more.rstrip("\n")
                if more.count('"') % 2:
                    break
        yield n, line


def _is_labelled_run(line: str) -> bool:
    """Whether what starts like a comment has a label such as #ff0000, and then numbers."""
    first, *rest = re.split(r"[,;|\s]+", line.strip(" \t,;"))
    labelled = first[1:].isalnum() and not is_number(first[1:])
    return labelled and 2 * sum(map(is_number, rest)) > len(rest)


def _split(line: str, separator: str) -> list[str]:
    if separator == _WHITESPACE:
        if not any(mark in line for mark in '"[('):
            return line.split()
        line, separator = "\t".join(_SPACED_CELL.findall(line)), "\t"
    return next(csv.reader([line.replace("\n", " ")], delimiter=separator, skipinitialspace=True))


def _names_in(comment: str, separator: str) -> list[str]:
    """As NumPy, Dakota, Uranie and Tecplot write headers; none if it can't be one."""
    if keyword := re.match(_KEYWORD, comment):
        comment = comment[keyword.end() :]
    elif re.match(r"#[A-Z_]+:", comment):  # Uranie's other keywords
        return []
    elif not (re.match("%[A-Z]", comment) and (separator != _WHITESPACE or " %" in comment)):
        comment = comment.lstrip("#%/ ")  # unless the names are like %C and %Mn
    marks = [mark for mark in ("|,;" if separator == _WHITESPACE else separator) if mark in comment]
    names = list(map(clean, _split(comment, marks[0] if marks else _WHITESPACE)))
    return [] if any(map(is_number, names)) else names


def _separator(lines: list[str], source: Source) -> str:
    """The one that makes rows of equal width with the most cells that are numbers."""
    first, typical = lines[0].strip(), lines[-TYPICAL_ROWS:][1:] or lines
    if source.decimal != "." and all(is_number(line.strip(), ",") for line in typical):
        if source.decimal or "," not in first:  # one column with decimal commas
            return ";"
        if is_number(first):
            ways = source.option("--decimal ,", "--sep ,")
            raise ValueError(f"{first!r} may be one number or two; give {ways}")

    def merit(separator: str) -> tuple[bool, float]:
        rows = [_split(line, separator) for line in typical if separator in line.strip()] or [[]]
        width, agreeing = Counter(map(len, reversed(rows))).most_common(1)[0]
        cells = [clean(cell) for row in rows if len(row) == width for cell in row[:_VOTING_COLUMNS]]
        # A wrong separator leaves the right one inside the cells.
        whole = not any(";" in cell or "|" in cell for cell in cells)
        numeric = sum(map(is_number, cells)) / max(len(cells), 1)
        return width > 1 and 2 * agreeing >= len(typical), whole + numeric

    return max(["\t", ";", ",", "|", _WHITESPACE], key=merit)


def decimal_mark(cells: Iterable[str], source: Source) -> str:
    """The mark under which more cells are numbers."""
    marked = list(islice((cell for cell in cells if "." in cell or "," in cell), _VOTING_CELLS))
    votes = sum(is_number(cell, ".") - is_number(cell, ",") for cell in marked)
    undecided = not votes and any("," in cell and is_number(cell) for cell in marked)
    if mark := source.decimal or (source.likely_decimal if undecided else ".,"[votes < 0]):
        return mark
    ways = source.option("--decimal ,", "--decimal .")
    raise ValueError(f"numbers like 1,234 may have a decimal or a thousands comma; give {ways}")


def _table(runs: Lines, separator: str, types: pa.Schema, source: Source) -> pa.Table:
    """Arrow takes plain lines: as the `types`, or else padded and as text. Others are split."""
    names, width = types.names, len(types)
    if separator != _WHITESPACE and not any('"' in line for line in runs.values()):
        bare = (line.rstrip(separator + " ") for line in runs.values())
        padded = (line + separator * (width - 1 - line.count(separator)) for line in bare)
        for lines, schema in (runs.values(), types), (padded, dict.fromkeys(names, pa.string())):
            with suppress(pa.ArrowInvalid):  # a ragged line, or a word among numbers
                return read_csv(
                    pa.BufferReader("\n".join(lines).encode()),
                    ReadOptions(column_names=names, block_size=_BLOCK_BYTES, use_threads=False),
                    ParseOptions(delimiter=separator, quote_char=False),
                    ConvertOptions(column_types=schema, check_utf8=False),
                )
    rows, faults = [], {}
    for n, line in runs.items():
        unclosed = line.count('"') % 2 and _OPEN_QUOTE.search(line)
        if unclosed or ("\n" in line and line.count(separator) >= 2 * (width - 1)):
            faults[n] = "a quote that runs on over other runs"
            continue
        lacking = width - len(cells := _split(line, separator))
        if "".join(cells[width:]).strip() or (separator == _WHITESPACE and lacking > 0):
            faults[n] = f"{'fewer' if lacking > 0 else 'more'} values than there are columns"
        rows.append(cells[:width] + [""] * lacking)
    for n, fault in faults.items():
        raise ValueError(f"line {n} has {fault}; {source.mending(list(faults), len(runs))}")
    return pa.table(list(zip(*rows, strict=True)), names)
