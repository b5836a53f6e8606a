"""Decides which columns are inputs and outputs, and how each is read."""

import re
from argparse import Namespace
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kernsens._base.validate import listing
from kernsens.cli.reading.cells import is_number, number
from kernsens.cli.reading.formats import read
from kernsens.cli.reading.sheet import Sheet
from kernsens.cli.study.bookkeeping import why_left_out
from kernsens.cli.study.bounds import HEADINGS, Bounds
from kernsens.cli.study.conversion import FAILURE_WORD, Conversion
from kernsens.cli.study.joining import join
from kernsens.cli.study.names import Names, many
from kernsens.cli.study.runs import Runs
from kernsens.runs.failures import DROP_ADVICE


class Roles(NamedTuple):
    inputs: list[str]
    outputs: list[str]


class Study(Runs):
    """The files of `screen`, `emulate` or `reduce`."""

    streamed = False  # whether its runs are too many for `frame`
    _excused: Collection[str] = ()  # reasons to leave out a column, that it can't be sure of

    def __init__(self, options: Namespace, labelled_outputs: bool, files: Sequence[Path]) -> None:
        tables = [*files, *filter(None, [options.bounds])]
        super().__init__(options, tables, verbatim=bool(options.categorical))
        self._labelled_outputs = labelled_outputs
        self._run_column: str | None = None
        self._second: dict[str, str] = {}  # our names for the second file's columns, by its own
        self.sheet = self._read_first(options.y + options.x)
        self._bounds = self._read_bounds() if options.bounds else None
        self.columns = self.sheet.columns()
        if self._has_outputs_apart():
            self._add_outputs()
        categorical = frozenset(self.names.find(options.categorical, "--categorical"))
        self.conversion = Conversion(categorical, failure_codes=frozenset(options.failure_codes))

    def _read_first(self, expected: Sequence[str]) -> Sheet:
        return self.read_runs(self.options.files[0], expected)

    def _has_outputs_apart(self) -> bool:
        return len(self.options.files) > 1

    def _read_bounds(self) -> Bounds:
        """If the runs have no header, as SALib's don't, the bounds may name their columns."""
        path, runs = self.options.bounds, self.sheet.source
        source = self.source(path, HEADINGS, encoding=runs.encoding, likely_decimal=runs.decimal)
        bounds = Bounds(self.noted(read(source)))
        given, names = bounds.names.texts, self.sheet.table.column_names
        refer_to_columns = "0" not in given and any(map(Names(names).matching, given))
        others = len(names) - len(set(given))  # the outputs, if they are in this file
        fits = others == 0 if self._has_outputs_apart() else others > 0
        if fits and not self.sheet.named and not refer_to_columns:
            table = self.sheet.table.rename_columns(given + names[len(given) :])
            self.sheet = replace(self.sheet, table=table)
            self.note(f"named the columns of {runs.path} in order, from {path}: {listing(given)}")
        return bounds

    def _add_outputs(self) -> None:
        outputs = self.read_runs(self.options.files[1], [*self.options.y, *self.columns], "y")
        joined = join(self.sheet, outputs, self.options.ignore)
        for message in joined.notes:
            self.note(message)
        self.sheet, self._run_column = joined.inputs, joined.run_column
        self.columns = joined.inputs.columns()
        for name, column in joined.outputs.columns().items():
            self._second[name] = f"y{name}" if name in self.columns else name
            self.columns[self._second[name]] = column

    def choose(self, taken: Sequence[str] = (), needs_output: bool = True) -> Roles:
        """The columns `taken` have another role."""
        options = self.options
        ignored = {*self.names.find(options.ignore, "--ignore"), *taken}
        outputs = self._outputs(ignored)
        numbers = frozenset([*taken, *([] if self._labelled_outputs else outputs)])
        self.conversion = replace(self.conversion, numbers_only=numbers, outputs=frozenset(outputs))
        inputs = self.names.find(options.x, "-x") or self.sheet.table.column_names
        inputs = [name for name in inputs if name not in ignored and name not in outputs]
        inputs = self._usable(
            inputs, {*map(self.names.named, options.x), *self.conversion.categorical}
        )
        if not inputs:
            raise ValueError("no column is left to be an input")
        if needs_output and not outputs:
            raise ValueError(f"name the output with -y; the columns are {many(self.columns)}")
        position = {name: j for j, name in enumerate(self.columns)}
        first_output = min(map(position.__getitem__, outputs), default=len(position))
        if not options.x and (later := [name for name in inputs if position[name] > first_output]):
            self.note(
                f"taken as inputs, though they stand after the output: {many(later)}; "
                "--ignore any that are results, or name the inputs with -x"
            )
        return Roles(inputs, outputs)

    def _outputs(self, ignored: Collection[str]) -> list[str]:
        """With a second file, -y looks there first, and its numbers count the outputs alone."""
        second = {own: name for own, name in self._second.items() if name not in ignored}
        if not self.options.y:
            return self._usable(list(second.values()))
        found: list[str] = []
        for key in self.options.y:
            if self._second and re.fullmatch(r"[\d,]+", key) and key not in second:
                usable = [own for own in second if not why_left_out(self.columns[second[own]])]
                found += [second[own] for own in Names(usable).find([key], "-y")]
            else:
                there = [second[own] for own in Names(second).matching(key)]
                found += there or self.names.find([key], "-y")
        return [name for name in dict.fromkeys(found) if name not in ignored]

    def _usable(self, names: list[str], insisted: Collection[str | None] = ()) -> list[str]:
        reasons = {name: why_left_out(self.columns[name]) for name in names if name not in insisted}
        reasons = {name: reason for name, reason in reasons.items() if reason not in self._excused}
        if self._run_column in reasons:
            reasons[self._run_column] = "it joins the two files"
        for name, reason in reasons.items():
            if reason:
                way = "; name it to use it" * bool(np.isfinite(self.columns[name].numbers).all())
                self.note(f"left out column {name!r} ({reason}){way}")
        return [name for name in names if not reasons.get(name)]

    def values(self, name: str) -> Any:
        return self.conversion.values(self.columns[name])

    @contextmanager
    def failure_rule(self, frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
        """The library's arguments on failed runs. A gap that it refuses is named by its line."""
        given = self.options.failure_codes
        codes: list[float | str] = [number(code, ".") for code in given if is_number(code, ".")]
        if words := [code for code in given if not is_number(code, ".") and given != ["none"]]:
            codes.append(FAILURE_WORD)
        if any(frame[name].dtype == "category" for name in self.conversion.outputs):
            codes += words
        try:
            failure_codes = codes if given else "auto"
            yield {"drop_missing": self.options.drop_missing, "failure_codes": failure_codes}
        except ValueError as error:
            if DROP_ADVICE in str(error):
                self.refuse_gaps(frame)
            raise

    def laws(self, inputs: list[str]) -> dict[str, Any]:
        """SciPy distributions, by input."""
        if self._bounds is None:
            return {}
        path = self.options.bounds
        rows = {
            name: row
            for row, key in enumerate(self._bounds.names.texts)
            for name in self.names.find([key], f"{self._bounds.names.place(row)}: the name")
        }
        if absent := many(name for name in inputs if name not in rows):
            self.note(f"{path} doesn't list {absent}, so the sample stands for their laws")
        return {n: self._bounds.law(rows[n], self.columns[n].numbers) for n in inputs if n in rows}
