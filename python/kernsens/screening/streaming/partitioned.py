"""Makes a `Stream` of partitions: a pass for a random sample, and one to count."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Data
from kernsens.models.inputs.scaled import sampled_rows
from kernsens.runs.curves import as_given, variables_of
from kernsens.runs.design.arrangement import Arrangement
from kernsens.runs.failures import FailureRule
from kernsens.runs.stream.counts import Counts
from kernsens.runs.stream.grid import Grid
from kernsens.runs.stream.partitions import Batches, Partitions, as_partitions
from kernsens.runs.stream.sampling import FEW_KEPT, Drawn, Sampling, has_runs, usually_kept
from kernsens.runs.table import Table
from kernsens.screening.analyses.anova import ANOVARequest, anova_in_memory
from kernsens.screening.analyses.hsic import HSICRequest, hsic_in_memory
from kernsens.screening.inputs.targets import Weighting
from kernsens.screening.results import ANOVAResult, HSICResult
from kernsens.screening.streaming.intake import (
    Batch,
    Intake,
    Reader,
    Remainder,
    add_batch,
    read_batch,
)
from kernsens.screening.streaming.results import anova_of, hsic_of
from kernsens.screening.streaming.stream import Stream, beyond_the_pilot

_MOST_JOINT = 8  # outputs that are counted, only to add a test
_COARSE = 0.04  # a level's share of the runs, of which the pilot meant it to have under 0.016


class Source(NamedTuple):
    """The arguments of a call on partitions."""

    partitions: Partitions
    variables: int | None  # if y has an axis of them
    has_one_output: bool
    target: Weighting | None
    rule: FailureRule
    seed: int
    scheduler: Scheduler

    @classmethod
    def of(
        cls,
        X: Data,
        y: Data,
        target: Weighting | None,
        rule: FailureRule,
        seed: int | None,
        scheduler: Scheduler,
    ) -> "Source | None":
        """None for runs in memory."""
        if not (partitions := as_partitions(X=X, y=y)):
            return None
        one = len(y.columns) == 1 if hasattr(y, "columns") else getattr(y, "ndim", 2) == 1
        return cls(partitions, variables_of(y), one, target, rule, seed or 0, scheduler)

    def as_given(self, inputs: Table, observed: Table) -> tuple[Table, Data]:
        return inputs, as_given(observed, self.variables)

    def drawn(self, size: Callable[[int], int] = usually_kept) -> Drawn:
        self.scheduler.expect(2 * self.partitions.seconds)
        return Sampling(read_batch, size, self.seed).drawn(self.partitions, self.scheduler)

    def at_a_glance(self) -> Stream | None:
        """In one pass, with the first runs as the pilot, if those prove to resolve all of them."""
        if not (heads := self.partitions.heads()):
            return None
        first = Sampling(read_batch, _few, self.seed).drawn(heads, SERIAL)
        if first.arrangement != Arrangement() or len(first.keys) < FEW_KEPT // 4:
            return None
        stream = self.stream(first, per_output=True)
        return stream if stream.n > FEW_KEPT and _resolves(stream) else None

    def tally(self, read: Reader, pilot: Batch, counting: bool = True) -> "Tally":
        some = sampled_rows(pilot.inputs.n, FEW_KEPT)
        grid = Grid.of(pilot.inputs.take(some), pilot.outputs.take(some)) if counting else None
        task = partial(_tallied, read, grid, pilot.inputs.d)
        return self.partitions.reduce(task, _merged, self.scheduler, "Counting")

    def stream(self, drawn: Drawn, per_output: bool) -> Stream:
        intake, pilot = self.intake(drawn)
        counting = per_output or pilot.outputs.d <= _MOST_JOINT
        n, counts, rest = self.tally(intake.batch, pilot, counting)
        return Stream(*pilot[:2], intake, n, counts, drawn.arrangement, rest, rest.doubts())

    def intake(self, drawn: Drawn) -> tuple[Intake, Batch]:
        """A gap is refused later, where its partition and its row can be named."""
        (inputs, observed), lenient = drawn.tables, replace(self.rule, drop_missing=True)
        intake, pilot = Intake.of(inputs, observed, self.variables, self.target, lenient)
        return replace(intake, rule=self.rule), pilot


def hsic_of_partitions(source: Source, request: HSICRequest) -> HSICResult:
    is_plain = not request.groups and request.condition is None
    by_counts = is_plain and (request.per_output or source.has_one_output)
    if by_counts and (stream := source.at_a_glance()):
        return hsic_of(stream, request)
    drawn = source.drawn(_few if by_counts else usually_kept)
    if drawn.is_whole:
        return hsic_in_memory(*source.as_given(*drawn.tables), source.rule, source.target, request)
    if source.target is not None and request.condition is not None:
        raise ValueError("of so many runs in partitions, give a target or a condition, not both")
    return hsic_of(source.stream(drawn, request.per_output), request)


def anova_of_partitions(source: Source, request: ANOVARequest) -> ANOVAResult:
    if (drawn := source.drawn()).is_whole:
        return anova_in_memory(*source.as_given(*drawn.tables), source.rule, source.target, request)
    return anova_of(source.stream(drawn, request.per_output), request)


class Tally(NamedTuple):
    n: int
    counts: Counts | None
    remainder: Remainder


def _few(columns: int) -> int:
    return FEW_KEPT


def _tallied(read: Reader, grid: Grid | None, d: int, number: int, batches: Batches) -> Tally:
    n, counts, remainder = 0, Counts(grid, d) if grid else None, Remainder()
    for X, y in filter(has_runs, batches):
        batch = add_batch(counts, read, *read_batch(X, y), SERIAL)
        n, remainder = n + batch.inputs.n, remainder.plus(batch.remainder)
    return Tally(n, counts and counts.settled(), remainder)


def _merged(parts: Sequence[Tally]) -> Tally:
    runs, counts, remainders = zip(*parts, strict=True)
    total = None
    for own in filter(None, counts):
        total = total or Counts(own.grid, own.d)
        total.merge(own)
    return Tally(sum(runs), total, reduce(Remainder.plus, remainders))


def _resolves(stream: Stream) -> bool:
    counts = stream.counts
    assert counts
    each = map(counts.histogram, range(len(counts.grid.sizes)))
    is_fine = all((own.counts[~own.exact] <= _COARSE * stream.n).all() for own in each)
    return is_fine and not beyond_the_pilot(counts, stream.inputs, stream.outputs)
