"""Reads each batch of a stream as its pilot was read."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats, Indices, Mask
from kernsens._base.validate import counted, floats, listing, refuse_gaps, same_runs
from kernsens.runs.curves import as_curves, output_table
from kernsens.runs.events import Exceedance
from kernsens.runs.failures import FailureRule
from kernsens.runs.frames import require_same_order
from kernsens.runs.stream.counts import Counts, MissingValueError
from kernsens.runs.stream.labels import in_order_of, like, with_room_for_new
from kernsens.runs.table import Table, as_table
from kernsens.screening.inputs.study import FEWEST_RUNS
from kernsens.screening.inputs.targets import Weighting, in_own_terms


class Remainder(NamedTuple):
    """What is known of some runs besides their counts."""

    failed: int = 0
    codes: frozenset[float] = frozenset()  # of failed runs, that were found and not given
    events: NDArray[np.int64] | None = None  # the runs in each output's, and then in that of any

    def plus(self, other: "Remainder") -> "Remainder":
        if not other.failed and other.events is None:
            return self
        both = [own.events for own in (self, other) if own.events is not None]
        events = np.sum(both, axis=0) if both else None
        return Remainder(self.failed + other.failed, self.codes | other.codes, events)

    def doubts(self) -> list[str]:
        codes = listing(f"{code:.7g}" for code in sorted(self.codes))
        return [
            f"left out the runs whose output is {codes}: it looks like the code of a failed run. "
            "If it is a real result, failure_codes=[] keeps them"
        ] * bool(codes)

    def n_events(self, per_output: bool) -> int | Indices | None:
        if self.events is None:
            return None
        return self.events[:-1].astype(np.intp) if per_output else int(self.events[-1])

    def notes(self) -> list[str]:
        return [f"{counted(self.failed, 'failed run')} had to be left out"] * bool(self.failed)


class Batch(NamedTuple):
    inputs: Table
    outputs: Table  # y, or the target's values
    remainder: Remainder


def read_batch(X: Data, y: Data) -> tuple[Table, Table]:
    """Unchecked."""
    require_same_order({"X": X, "y": y})
    inputs, outputs = as_table(X, check=False), output_table(y)[0]
    same_runs(inputs.n, "y", outputs.n)
    return inputs, outputs


@dataclass(frozen=True)
class Intake:
    """Its tables have no runs, and stand for their columns."""

    inputs: Table
    observed: Table
    outputs: Table
    variables: int | None  # if y has an axis of them
    rule: FailureRule
    ranges: Floats  # (2, q), of the pilot's y, beyond which a value may be a code
    target: Weighting | None
    softness: Floats | None  # of a smooth `Exceedance`, as the pilot has it

    @classmethod
    def of(
        cls,
        inputs: Table,
        observed: Table,
        variables: int | None,
        target: Weighting | None,
        rule: FailureRule,
    ) -> tuple["Intake", Batch]:
        """From a pilot, which it also gives as a batch."""
        codes = rule.codes_in(observed)
        lost = rule.lost(inputs, observed, codes)
        if (left := int((~lost).sum())) < FEWEST_RUNS:
            raise ValueError(
                f"the pilot needs at least {FEWEST_RUNS} runs that did not fail; got {left}"
            )
        inputs, observed = (table.take(np.flatnonzero(~lost)) for table in (inputs, observed))
        softness = None
        if isinstance(target, Exceedance):
            softness = target._softness(floats("y", in_own_terms(observed), (1, 2)))
        x, y = _template(inputs), _template(observed)
        intake = cls(x, y, y, variables, rule, observed.ranges, target, softness)
        if target is not None:
            outputs = intake._targets(observed)[0]
            _require_row_by_row(intake, observed, outputs)
            intake = replace(intake, outputs=_template(outputs))
        return intake, intake.batch(inputs, observed, thorough=True)

    @property
    def columns(self) -> list[tuple[Any, ...]]:
        tables = self.inputs, self.observed, self.outputs
        return [(table.names, table.levels, table.named, table.flat) for table in tables]

    @property
    def output_variables(self) -> int | None:
        return self.variables if self.outputs.d == self.observed.d else None

    def batch(self, inputs: Table, observed: Table, thorough: bool) -> Batch:
        """Unless `thorough`, the inputs may still lack values."""
        inputs, observed = like(self.inputs, inputs, "X"), in_order_of(self.observed, observed, "y")
        if self.target is None or not any(self.observed.levels):  # a target sees the labels given
            observed = like(self.observed, observed, "y")
        codes, failed = self.rule.codes_beyond(observed, self.ranges), 0
        if thorough or codes or any(observed.gaps()):
            lost = self.rule.lost(inputs, observed, codes)
            if failed := int(lost.sum()):
                inputs, observed = (own.take(np.flatnonzero(~lost)) for own in (inputs, observed))
        outputs, events = observed, None
        if self.target is not None and inputs.n:
            outputs, events = self._targets(observed)
            outputs = like(self.outputs, outputs, "target(y)")
        found = frozenset(codes if self.rule.codes is None else ())
        return Batch(inputs, outputs, Remainder(failed, found, events))

    def _targets(self, observed: Table) -> tuple[Table, NDArray[np.int64] | None]:
        if not callable(target := self.target):
            raise TypeError(f"target must be an Exceedance or a function of y; got {target!r}")
        inside: Mask | None
        if isinstance(target, Exceedance):
            y = observed.by_row()
            values, inside = target._weights(y, self.softness), target._excess(y) > 0
        else:
            y = in_own_terms(observed)
            values = np.asarray(target(as_curves(y, self.variables) if self.variables else y))
            same_runs(observed.n, "target(y)", len(np.atleast_1d(values)))
            inside = values.reshape(observed.n, -1) if values.dtype == bool else None
        table = output_table(values)[0]
        refuse_gaps(table.gaps("target(y)"))
        if table.d == observed.d:
            table = replace(table, names=observed.names, flat=observed.flat)
        events = None if inside is None else np.append(inside.sum(axis=0), inside.any(axis=1).sum())
        return table, events


Reader: TypeAlias = Callable[[Table, Table, bool], Batch]  # as `Intake.batch`


def add_batch(
    counts: Counts | None, read: Reader, inputs: Table, observed: Table, scheduler: Scheduler
) -> Batch:
    """The inputs are searched for gaps only if counting them meets one."""

    def attempt(thorough: bool) -> Batch:
        batch = read(inputs, observed, thorough)
        if counts and batch.inputs.n:
            counts.add(batch.inputs, batch.outputs, scheduler)
        return batch

    with suppress(MissingValueError):
        return attempt(thorough=counts is None)
    return attempt(thorough=True)


def _template(table: Table) -> Table:
    return replace(with_room_for_new(table), columns=np.empty((table.d, 0)))


def _require_row_by_row(intake: Intake, observed: Table, outputs: Table) -> None:
    """Tried on the runs with the least outputs, where any quantile or mean of y would differ."""
    rows = np.argsort(observed.columns[0])[: observed.n // 2]
    some = like(with_room_for_new(outputs), intake._targets(observed.take(rows))[0], "target(y)")
    if not np.allclose(some.by_row(), outputs.by_row(rows), 1e-9, 0):
        raise ValueError(
            "the target sees one batch at a time, so its value for a run must not depend on the "
            "other runs, as a quantile or a mean of y does; give that as a number"
        )
