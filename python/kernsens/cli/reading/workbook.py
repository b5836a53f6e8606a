"""Reads a sheet of an Excel or OpenDocument workbook, as the text that it would export."""

import shlex
from dataclasses import replace
from typing import Any

import pandas as pd

from kernsens._base.validate import listing, suggestion
from kernsens.cli.reading.cells import clean, decimal_mark, is_number
from kernsens.cli.reading.sheet import Sheet, Source
from kernsens.cli.reading.text import read_text

_FEWEST_ROWS = 4  # with numbers, in a sheet that is a table rather than a remark


def read_workbook(source: Source) -> Sheet:
    # Only openpyxl tells an error from an empty cell.
    engine: Any = "openpyxl" if source.path.suffix.lower() in (".xlsx", ".xlsm") else "calamine"
    sheets = pd.read_excel(
        source.path, None, header=None, dtype=object, na_filter=False, engine=engine
    )
    if source.sheet and source.sheet not in sheets:
        raise ValueError(f"it has no sheet {source.sheet!r}{suggestion(source.sheet, sheets)}")
    numeric = {n: s.map(lambda c: is_number(str(c))) for n, s in sheets.items()}
    tables = [name for name in sheets if numeric[name].any(axis=1).sum() >= _FEWEST_ROWS]
    if len(tables) > 1 and not source.sheet:
        ways = source.option(*(f"--sheet {shlex.quote(name)}" for name in tables))
        raise ValueError(f"it has tables on the sheets {listing(tables)}; choose with {ways}")
    cells = sheets[source.sheet or max(sheets, key=lambda name: numeric[name].to_numpy().sum())]
    cells = cells.loc[:, (cells != "").any()]
    if engine == "calamine":  # so an empty row below the first number may be a failed run
        cells.loc[
            (cells == "").all(axis=1) & cells.map(pd.api.types.is_float).any(axis=1).cummax()
        ] = "NaN"
    typed = (clean(cell) for cell in cells.to_numpy().flat if isinstance(cell, str))
    mark = decimal_mark(typed, source)
    texts = cells.map(lambda c: clean(c) if isinstance(c, str) else str(c).replace(".", mark))
    lines = texts.to_csv(sep="\t", header=False, index=False).splitlines()
    return read_text(lines, replace(source, sep="\t", decimal=mark), "row")
