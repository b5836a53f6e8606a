"""What stands for a stream of runs, when its results are asked for."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from kernsens._base.types import Data
from kernsens._base.validate import listing, warn
from kernsens.runs.curves import as_given
from kernsens.runs.design.arrangement import Arrangement
from kernsens.runs.stream.changes import outside
from kernsens.runs.stream.counts import Counts
from kernsens.runs.stream.labels import NEW_LABEL, without_unused
from kernsens.runs.table import Table
from kernsens.screening.inputs.targets import Weighting, recorded
from kernsens.screening.results import ByKernels
from kernsens.screening.streaming.intake import Intake, Remainder

R = TypeVar("R", bound=ByKernels)


@dataclass(frozen=True)
class Stream:
    inputs: Table  # of a random sample
    outputs: Table  # likewise: y, or the target's values
    intake: Intake
    n: int
    counts: Counts | None  # of all n runs
    arrangement: Arrangement
    remainder: Remainder
    doubts: list[str]  # to warn of

    @property
    def is_whole(self) -> bool:
        return self.inputs.n == self.n

    @property
    def as_target(self) -> Weighting | None:
        """For outputs that are a target's values already."""
        return None if self.intake.target is None else np.asarray

    def sample(self) -> tuple[Table, Data]:
        return without_unused(self.inputs), self._as_given(without_unused(self.outputs))

    def outline(self) -> tuple[Table, Data]:
        """Made-up runs that have every level of every column, for all that needs no real ones."""
        counts = self.counts
        assert counts
        n, columns = 2 * int(counts.grid.sizes.max()), []
        for j, labels in enumerate(counts.grid.labels):
            values = np.resize(counts.histogram(j).means, n)
            columns.append(values.astype(np.intp) if labels else values)
        inputs = replace(self.inputs, columns=columns[: counts.d])
        return inputs, self._as_given(replace(self.outputs, columns=columns[counts.d :]))

    def described(self, result: R, **fields: Any) -> R:
        """A result of the sample or the outline, with the stream's own numbers, and its doubts."""
        for doubt in self.doubts:
            warn(doubt)
        notes = [f"{note[0].upper()}{note[1:]}." for note in self.remainder.notes() + self.doubts]
        if not self.is_whole:
            unblocked = result.block_size == result.n_points
            sizes = {"n_points": self.n, "sample_size": result.n_points}
            fields = sizes | {"block_size": self.n if unblocked else result.block_size} | fields
        if (target := recorded(self.intake.target)) is not None:
            fields["n_events"] = self.remainder.n_events(result.output_names is not None)
        fields.setdefault("n", self.n)
        return replace(result, target=target, notes=notes, **fields)

    def _as_given(self, outputs: Table) -> Data:
        return as_given(outputs, self.intake.output_variables)


def beyond_the_pilot(counts: Counts, inputs: Table, outputs: Table) -> list[str]:
    names, levels = inputs.names + outputs.names, inputs.levels + outputs.levels
    new = [
        f"{names[j]} in {own.counts[-1]:,.0f}"
        for j, labels in enumerate(levels)
        if labels
        and labels[-1] == NEW_LABEL
        and (own := counts.histogram(j)).levels[-1] == len(labels) - 1
    ]
    doubts = []
    if numbers := outside(counts, names):
        doubts.append(
            f"of {counts.n:,} runs, some lie outside the pilot's range: {listing(numbers)}. Levels "
            "are coarse there, which makes counted indices rough; the tests still hold"
        )
    if new:
        doubts.append(
            f"of {counts.n:,} runs, some have labels that the pilot lacked: {listing(new)}. Those "
            "labels count as one"
        )
    return doubts
