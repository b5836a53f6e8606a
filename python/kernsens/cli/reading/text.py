"""Reads a table from lines of text. Arrow parses it, and rounds its numbers correctly."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice

import numpy as np
import pyarrow as pa
from pyarrow import csv

from kernsens._base.validate import listing
from kernsens.cli.reading import lines as grammar
from kernsens.cli.reading.cells import decimal_mark, is_number
from kernsens.cli.reading.header import Head
from kernsens.cli.reading.sheet import Sheet, Source, distinct

_BATCH_LINES = 1024  # parsed at a time, so that the text is never held whole
_FRACTION = re.compile(r"-?\d*\.\d+(e[+-]?\d+)?", re.I)
_SUMMARY = re.compile(r"\W*(mean|average|median|total|sum|std|min|max)\W*", re.I)


def read_text(text: Iterable[str], source: Source, unit: str = "line") -> Sheet:
    lines = grammar.numbered_lines(text, source)
    head, comments = grammar.take_head(lines)
    separator = source.sep or grammar.choose_separator(list(head.values()), source)
    rows = {n: grammar.split(line, separator) for n, line in head.items()}
    commented = {n: grammar.names_in_comment(line, separator) for n, line in comments.items()}
    header = Head(rows, source).header(commented)
    decimal = decimal_mark(chain(*(rows[n] for n in rows if n >= header.first_run)), source)
    names, repeated = distinct(header.names), head.get(header.line)  # in files put end to end
    # Text takes three times the memory, so what starts as a fraction is read as a number if it can.
    first_cells = rows[header.first_run] if decimal == "." and not source.verbatim else []
    fractions = {
        name for name, cell in zip(names, first_cells, strict=False) if _FRACTION.fullmatch(cell)
    }
    typed = pa.schema({name: pa.float64() if name in fractions else pa.string() for name in names})

    tables, kept, passed = [], list[int](), {n for n in comments if n > header.first_run}
    lines = chain(head.items(), lines)
    while batch := dict(islice(lines, _BATCH_LINES)):
        for n, line in list(batch.items()):
            if n < header.first_run or line == repeated or grammar.is_comment(line):
                passed.add(n)
                del batch[n]
        kept += batch
        tables += [_table(batch, separator, typed, source)] if batch else []
    common = next((table.schema for table in tables if table.schema != typed), typed)
    table = pa.concat_tables(t if t.schema == common else t.cast(common) for t in tables)
    if _SUMMARY.fullmatch(last := str(table[0][-1])) and table[0].to_pylist().count(last) == 1:
        way = source.option(f"--skip {kept[-1]}")
        raise ValueError(f"{unit} {kept[-1]} looks like a summary; pass over it with {way}")

    path, notes = source.path, []
    if others := listing(sorted(passed - {header.line})):
        notes.append(f"passed over {unit} {others} of {path}: titles, units or comments")
    if not header.line:
        notes.append(f"{path} has no header, so its columns are {names[0]} to {names[-1]}")
    elif header.line in comments or (is_number(names[-1]) and not source.header):
        what = f"{'comment' if header.line in comments else 'numbers'} in {unit} {header.line}"
        way = source.option("--no-header")
        notes.append(f"took the {what} of {path} for its header; else give {way}")
    return Sheet(source, table, np.array(kept), unit, bool(header.line), decimal, notes)


def _table(runs: grammar.Lines, separator: str, typed: pa.Schema, source: Source) -> pa.Table:
    content = "\n".join(runs.values())
    if separator != grammar.WHITESPACE and '"' not in content:
        with suppress(pa.ArrowInvalid):  # a ragged line, or a word among numbers
            return _parsed(content, separator, typed)
    aligned, faults = [], {}
    for n, line in runs.items():
        try:
            aligned.append(grammar.aligned(line, separator, len(typed)))
        except ValueError as fault:
            faults[n] = fault
    for n, first_fault in faults.items():
        raise ValueError(f"line {n} {first_fault}; {source.mending(list(faults), len(runs))}")
    texts = pa.schema(dict.fromkeys(typed.names, pa.string()))
    return _parsed("\n".join(aligned), separator.replace(grammar.WHITESPACE, "\t"), texts)


def _parsed(text: str, separator: str, types: pa.Schema) -> pa.Table:
    content = text.encode()
    return csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(column_names=types.names, block_size=len(content) + 1, use_threads=False),
        csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        csv.ConvertOptions(column_types=types, check_utf8=False),
    )
