"""The state of an `Accumulator`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data
from kernsens.models.inputs.scaled import sampled_rows
from kernsens.runs.curves import variables_of
from kernsens.runs.design.arrangement import Arrangement
from kernsens.runs.failures import FailureRule
from kernsens.runs.frames import is_series, labelled_columns
from kernsens.runs.stream.changes import drift_doubts
from kernsens.runs.stream.counts import Counts
from kernsens.runs.stream.grid import Grid
from kernsens.runs.stream.kept import Kept, Keying, as_tables
from kernsens.runs.stream.sampling import FEW_KEPT, usually_kept
from kernsens.runs.table import require_repeated_labels
from kernsens.screening.inputs.study import FEWEST_RUNS
from kernsens.screening.inputs.targets import Weighting, recorded
from kernsens.screening.streaming.intake import Intake, Remainder, add_batch, read_batch
from kernsens.screening.streaming.stream import Stream, beyond_the_pilot

_PILOT_RUNS = 2**14  # of a larger pilot, so many fix the levels


@dataclass
class Campaign:
    intake: Intake
    keying: Keying
    arrangement: Arrangement
    has_totals: bool
    counts: Counts
    kept: Kept
    remainder: Remainder

    @classmethod
    def of(
        cls, X: Data, y: Data, target: Weighting | None, rule: FailureRule, totals: bool | int
    ) -> "Campaign":
        inputs, observed = read_batch(X, y)
        for table in inputs, observed:
            require_repeated_labels(table)
        intake, pilot = Intake.of(inputs, observed, variables_of(y), target, rule)
        rows = sampled_rows(pilot.inputs.n, _PILOT_RUNS)
        tables = pilot.inputs.take(rows), pilot.outputs.take(rows)
        values, columns = np.hstack([own.by_row() for own in tables]), inputs.d + pilot.outputs.d
        size = totals if totals > 1 else usually_kept(columns) if totals else FEW_KEPT
        counts = Counts(Grid.of(*tables), inputs.d)
        _ = counts.grid.scales  # now, so that the first batch takes no longer than the others
        return cls(
            intake,
            Keying.of(values),
            Arrangement.of(pilot.inputs),
            bool(totals),
            counts,
            Kept.empty(size, columns),
            Remainder(),
        )

    def copy(self) -> "Campaign":
        counts = Counts(self.counts.grid, self.counts.d, self.counts.cells.copy())
        return replace(self, counts=counts, kept=Kept(self.kept.capacity, self.kept.runs()))

    def with_target(self, target: Weighting | None) -> "Campaign":
        if target is None:
            return self
        if recorded(target) != (own := recorded(self.intake.target)):
            raise ValueError(f"its target was {own!r}, and not {recorded(target)!r}")
        return replace(self, intake=replace(self.intake, target=target))

    def update(self, X: Data, y: Data, scheduler: Scheduler) -> None:
        """Whatever can refuse a batch comes before anything changes."""
        if np.isscalar(y) or (self.intake.inputs.d > 1 and _is_one_run(X)):
            X, y = _as_batch(X), _as_batch(y)
        first = self.counts.n
        batch = add_batch(self.counts, self.intake.batch, *read_batch(X, y), scheduler)
        if batch.inputs.n:
            tables = batch.inputs, batch.outputs
            self.kept.add(self.kept.candidates(tables, self.keying.keys(tables, first), first))
        self.remainder = self.remainder.plus(batch.remainder)

    def merge(self, other: "Campaign") -> None:
        ours, theirs = self.intake, other.intake
        for differs, what in (
            (recorded(ours.target) != recorded(theirs.target), "targets"),
            (self.counts.grid != other.counts.grid or ours.columns != theirs.columns, "pilots"),
            (self.kept.capacity != other.kept.capacity, "values of totals"),
        ):
            if differs:
                raise ValueError(f"these accumulators can't merge: they have different {what}")
        runs = other.kept.runs()
        self.kept.add(runs._replace(places=runs.places + self.counts.n))
        self.counts.merge(other.counts)
        self.remainder = self.remainder.plus(other.remainder)

    def stream(self) -> Stream:
        if (n := self.counts.n) < FEWEST_RUNS:
            raise ValueError(f"screening needs at least {FEWEST_RUNS} runs; got {n} so far")
        runs, intake = self.kept.runs(), self.intake
        inputs, outputs = as_tables(runs.values, [intake.inputs, intake.outputs])
        doubts = self.remainder.doubts()
        if not self.arrangement.repeated:  # both checks take each run as a new draw
            doubts += beyond_the_pilot(self.counts, inputs, outputs)
            doubts += drift_doubts(runs, inputs.names + outputs.names)
        return Stream(
            inputs, outputs, intake, n, self.counts, self.arrangement, self.remainder, doubts
        )


def _is_one_run(X: Data) -> bool:
    if isinstance(X, Mapping | list | tuple):
        return np.isscalar(next(iter(X.values() if isinstance(X, Mapping) else X), None))
    return getattr(X, "ndim", None) == 1 and labelled_columns(X) is None


def _as_batch(run: Data) -> Data:
    if isinstance(run, Mapping) or is_series(run):
        return {name: [value] for name, value in run.items()}
    return [run]
