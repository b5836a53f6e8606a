"""The columns of a command's files, as one table of runs."""

from argparse import Namespace
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kernsens._base.types import Indices
from kernsens._base.validate import listing
from kernsens.cli.messages import say
from kernsens.cli.reading.formats import read
from kernsens.cli.reading.sheet import Column, Sheet, Source
from kernsens.cli.study.names import Names


class Runs:
    """With all that was said about them on the way."""

    sheet: Sheet  # of the first file, by whose lines the runs are known
    columns: dict[str, Column]

    def __init__(self, options: Namespace, tables: Sequence[Path], verbatim: bool) -> None:
        """`verbatim` says that cells which look like numbers may be wanted as labels."""
        self.options, self.notes = options, list[str]()
        self._tables, self._verbatim = tables, verbatim
        for path in options.reading.keys() - {None, *tables}:
            raise ValueError(f"--for {path} names none of the tables, {listing(tables)}")

    def note(self, message: str) -> None:
        self.notes.append(message)
        say("note", message)

    def source(self, path: Path, expected: Sequence[str], **settings: Any) -> Source:
        """Options given after --for that file prevail over the `settings`."""
        own = self.options.reading.get(path, {})
        settings |= own | {"skip": {*settings.get("skip", ()), *own.get("skip", ())}}
        return Source(path, len(self._tables) == 1, expected, **settings)

    def source_of_runs(self, path: Path, expected: Sequence[str], prefix: str = "x") -> Source:
        shared = self.options.reading.get(None, {})
        return self.source(path, expected, prefix=prefix, verbatim=self._verbatim, **shared)

    def noted(self, sheet: Sheet) -> Sheet:
        for message in sheet.notes:
            self.note(message)
        return sheet

    def read_runs(self, path: Path, expected: Sequence[str], prefix: str = "x") -> Sheet:
        return self.noted(read(self.source_of_runs(path, expected, prefix)))

    @cached_property
    def names(self) -> Names:
        return Names(self.columns)

    def values(self, name: str) -> Any:
        return self.columns[name].only_numbers()

    def frame(self, names: Sequence[str]) -> pd.DataFrame:
        """Those columns, with NaN where a value is missing."""
        return pd.DataFrame({name: self.values(name) for name in names}, copy=False)

    def refuse_gaps(self, frame: pd.DataFrame) -> None:
        """Raise for the first value that the `frame` lacks, naming its place in the file."""
        for name, values in frame.items():
            self.columns[str(name)].refuse_gaps(values, "categorical" in self.options)

    def note_left_out(self, rows: Indices, of_output: str = "") -> None:
        if len(rows):
            sheet, whose = self.sheet, f" for {of_output}" * bool(of_output)
            self.note(
                f"dropped {len(rows)} of {len(sheet.lines)} runs{whose}: "
                f"{sheet.unit} {listing(sheet.lines[rows], most=20)} of {sheet.source.path}"
            )


class Points(Runs):
    """The file of `predict`."""

    def __init__(self, options: Namespace, expected: Sequence[str], verbatim: bool) -> None:
        super().__init__(options, [options.file], verbatim)
        self.sheet = self.read_runs(options.file, expected)
        self.columns = self.sheet.columns()

    def complete(self, names: Sequence[str], levels: Sequence[Sequence[Any]]) -> pd.DataFrame:
        """Those columns at the points that have them all, indexed by line."""
        columns = {
            name: self.columns[name].among(labels) if labels else self.values(name)
            for name, labels in zip(names, levels, strict=True)
        }
        frame = pd.DataFrame(columns, copy=False)
        whole = frame.replace([-np.inf, np.inf], np.nan).notna().all(axis=1).to_numpy()
        if not (self.options.drop_missing and whole.any()):
            self.refuse_gaps(frame)
        self.note_left_out(np.flatnonzero(~whole))
        return frame.set_axis(self.sheet.lines).iloc[np.flatnonzero(whole)]
