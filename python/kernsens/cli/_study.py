"""Assembles the inputs and outputs of an analysis from one or two files and the options."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kernsens._result import printable
from kernsens._validate import listing, surely_finite
from kernsens.cli._columns import find, named, values, why_not_an_input
from kernsens.cli._read import Sheet, read


@dataclass
class Study:
    """The columns of the files, and all that was said about them on the way."""

    options: Namespace
    sheets: dict[str, Sheet] = field(default_factory=dict)  # by column name
    notes: list[str] = field(default_factory=list)

    def note(self, message: str) -> None:
        self.notes.append(message)
        print(f"kernsens: note: {printable(message)}", file=sys.stderr)

    def add(self, path: Path, expected: Sequence[str], prefix: str = "x") -> list[str]:
        """Read a file whose rows are the same runs as before; returns its new columns."""
        sheet = read(path, self.options, prefix, expected)
        for message in sheet.notes:
            self.note(message)
        for other in list(self.sheets.values())[:1]:
            _require_same_runs(other, sheet)
        new = [name for name in sheet.names if name not in self.sheets]
        self.sheets |= dict.fromkeys(new, sheet)
        return new

    def find(self, wanted: Sequence[str], flag: str) -> list[str]:
        return find(list(self.sheets), wanted, flag)

    def choose(self, taken: Sequence[str] = ()) -> tuple[list[str], list[str]]:
        """The names of the inputs and of the outputs, leaving out the columns `taken`."""
        options, first = self.options, next(iter(self.sheets.values()))
        ignored = {*self.find(options.ignore, "--ignore"), *taken}
        second = [name for name, sheet in self.sheets.items() if sheet is not first]
        outputs = [n for n in self.find(options.y, "-y") or second if n not in ignored]
        outputs = outputs if options.y else self._usable(outputs, [])
        inputs = self.find(options.x, "-x") or first.names
        inputs = [name for name in inputs if name not in ignored and name not in outputs]
        insisted = [name for key in options.x for name in named(inputs, key)]
        inputs = self._usable(inputs, insisted + self.find(options.categorical, "--categorical"))
        if not inputs:
            raise ValueError("no column is left to be an input")
        return inputs, outputs

    def _usable(self, names: list[str], insisted: list[str]) -> list[str]:
        reasons = {n: why_not_an_input(self.sheets[n], n) for n in names if n not in insisted}
        for name, reason in reasons.items():
            if reason:
                self.note(f"left out column {name!r} ({reason}); name it to use it")
        return [name for name in names if not reasons.get(name)]

    def frame(self, names: Sequence[str], labelled: Sequence[str] = ()) -> pd.DataFrame:
        """Those columns, in all the runs that have them all, indexed as the first file is."""
        columns: dict[str, Any] = {}
        index = next(iter(self.sheets.values())).frame.index
        incomplete = np.zeros(len(index), bool)
        for name in dict.fromkeys(names):
            columns[name] = column = values(self.sheets[name], name, name in labelled).set_axis(
                index
            )
            if column.dtype.kind in "fiub" and surely_finite(column.to_numpy()):
                continue
            missing = ~np.isfinite(column) if column.dtype.kind == "f" else column.isna()
            if missing.any() and not self.options.drop_missing:
                count = f" (and in {missing.sum() - 1} more runs)" * int(missing.sum() > 1)
                raise ValueError(
                    f"{self.sheets[name].place(name, int(missing.argmax()))}: the value is missing "
                    f"or not finite{count}; --drop-missing leaves out such runs"
                )
            incomplete |= missing.to_numpy()
        frame = pd.DataFrame(columns, copy=False)
        if not incomplete.any():
            return frame
        if incomplete.all():
            raise ValueError("every run lacks a value, so --drop-missing leaves none")
        self.note(
            f"dropped {incomplete.sum()} of {len(index)} runs for missing values: "
            f"{self.sheets[names[0]].unit} {listing(index[incomplete])}"
        )
        return frame[~incomplete]


def open_study(options: Namespace) -> Study:
    study = Study(options)
    for path, prefix in zip(options.files, "xy", strict=False):
        study.add(path, options.y + options.x, prefix)
    return study


def _require_same_runs(first: Sheet, second: Sheet) -> None:
    if len(first.frame) != len(second.frame):
        raise ValueError(
            f"{first.path} has {len(first.frame)} runs but {second.path} has {len(second.frame)}"
            + "; give --header if both have one" * (first.named != second.named)
        )
    for name in second.names:
        for twin in named(first.names, name):
            a, b = (
                values(s, n).astype(object).fillna("").to_numpy()
                for s, n in ((first, twin), (second, name))
            )
            if (a != b).any():
                raise ValueError(
                    f"{second.place(name, int(np.argmax(a != b)))} differs from {first.path}: the "
                    "two files must list the same runs in the same order"
                )
