"""A screening as the command runs it: of the output, of any threshold, and of the failed runs."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

import kernsens as ks
from kernsens._base.lazy import Lazy
from kernsens._base.result import Columns
from kernsens._base.types import Indices
from kernsens._base.validate import listing
from kernsens.cli.report.crashes import Crashes
from kernsens.cli.report.findings import Screened
from kernsens.cli.report.wording import probability


@dataclass(frozen=True)
class Screening:
    frame: Lazy[pd.DataFrame]  # of the runs; or of a sample without failed ones, if they are many
    inputs: list[str]
    outputs: list[str]
    groups: dict[str, list[str]]
    event: ks.Exceedance | None
    result: Screened  # what was asked for
    of_output: Screened  # the same; or if it is the threshold of one output, of that output itself
    levels: dict[str, Any]  # fdr and fwer
    running: dict[str, Any]  # rng, workers and progress

    @property
    def label(self) -> str:
        if self.result.times is not None:
            return f"the curve {self.outputs[0]} to {self.outputs[-1]}"
        return listing(self.outputs)

    @cached_property
    def left_out(self) -> Indices:
        """The runs that any output lacks."""
        rows = self.result.left_out
        return reduce(np.union1d, rows) if isinstance(rows, list) else rows

    @cached_property
    def succeeded(self) -> pd.DataFrame:
        frame = self.frame.get()
        return frame.iloc[np.delete(np.arange(len(frame)), self.left_out)]

    @cached_property
    def crashes(self) -> Crashes:
        return Crashes(self.frame.get()[self.inputs], self.left_out, self.running)

    @cached_property
    def risk(self) -> ks.Risk | None:
        result = self.of_output
        if result is self.result or not (self.event and isinstance(result, ks.ScreenResult)):
            return None
        model = result.emulator
        return model.exceedance(self.event, rng=self.running["rng"]) if model else None

    def crash_sentences(self) -> list[str]:
        return self.crashes.sentences() if len(self.left_out) else []

    def risk_sentences(self) -> list[str]:
        return [probability(self.risk)] if self.risk else []

    def record(self) -> dict[str, Any]:
        return self.result.to_dict() | ({"risk": self.risk.to_dict()} if self.risk else {})

    def conclusions(self) -> list[str]:
        return self.result._conclusions(self.label, **self.levels)

    def columns_of(self, name: str) -> list[str]:
        return self.groups.get(name, [name])

    def table(self) -> Columns:
        """Sorted by influence, output by output."""
        result, d = self.result, len(self.result.names)
        columns, count = result._columns(), len(result.output_names or "y")
        columns["selected"] = np.where(result._passing(**self.levels).ravel(), "yes", "no").tolist()
        rows = np.concatenate([d * k + result._ranked(k, **self.levels)[0] for k in range(count)])
        return {name: [column[row] for row in rows] for name, column in columns.items()}
