"""Writes what a command found to its files and to standard output."""

import csv
import io
import json
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from kernsens._base.files import atomic_write, require_writable
from kernsens._base.result import Columns, plain
from kernsens.cli.report.findings import Findings


def check_destinations(options: Namespace, sources: Iterable[Path | None]) -> None:
    """Before any work is done, so that none is lost."""
    if options.output and options.output.suffix.lower() not in (".csv", ".json"):
        raise ValueError(f"-o must end in .csv or .json; got {options.output}")
    taken = [path for path in sources if path]
    for path in filter(
        None, (getattr(options, name, None) for name in ("output", "report", "save"))
    ):
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"can't write {path}: it is a folder, or its folder doesn't exist")
        for other in taken:
            same = path.exists() and other.exists() and path.samefile(other)
            if same or path.resolve() == other.resolve():
                raise ValueError(f"won't write over {other}, which this command also uses")
        require_writable(path)
        taken.append(path)


def deliver(findings: Findings, options: Namespace, notes: list[str]) -> None:
    """Files first: they must not depend on anyone reading standard output."""
    if options.output:
        as_json = options.output.suffix.lower() == ".json"
        content = _json(findings) + "\n" if as_json else as_csv(findings.table)
        with atomic_write(options.output) as file:
            file.write(content.encode())
    if options.report:
        from kernsens.cli.report.page import page  # Matplotlib is slow to import

        content = page(findings, options, notes)
        with atomic_write(options.report) as file:
            file.write(content.encode(errors="replace"))
    print(_json(findings) if options.json else findings.text())


def _json(findings: Findings) -> str:
    return json.dumps(findings.record(), allow_nan=False)


def as_csv(table: Columns) -> str:
    def inert(cell: object) -> object:
        """Spreadsheets would run text that starts like a formula."""
        formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if formula else cell

    text = io.StringIO()
    rows = [list(table), *zip(*(plain(column) for column in table.values()), strict=True)]
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()
