"""Of runs in partitions: the covariance of all their gradients, and a sample for the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats
from kernsens._base.validate import array_gaps, floats, refuse_gaps
from kernsens.models.inputs.scaled import ScaledRuns
from kernsens.models.inputs.study import Study, as_gradients, as_weights, failed_runs
from kernsens.runs.curves import as_given, output_table, variables_of
from kernsens.runs.failures import DROP_ADVICE, FailureRule
from kernsens.runs.stream.labels import like
from kernsens.runs.stream.partitions import Batches, as_partitions
from kernsens.runs.stream.sampling import Sampling, has_runs, usually_kept
from kernsens.runs.table import Table, as_table
from kernsens.subspaces.covariance import outer_sum

_ARGUMENTS = "X", "y", "gradients", "weights"


class Summed(NamedTuple):
    """Over some runs that did not fail."""

    n: int
    weight: float
    outer: Floats | float


class Opened(NamedTuple):
    study: Study  # of a sample
    n: int
    covariance: Floats | None  # of all the runs, if they have gradients and are more than that


def opened(
    arguments: dict[str, Data],
    opening: Callable[..., Study],
    gradient_units: str,
    rule: FailureRule,
    seed: int,
    scheduler: Scheduler,
) -> Opened:
    """`arguments` are X, y, gradients and weights, and `opening` is `open_study` with the rest."""
    if not (partitions := as_partitions(**arguments)):
        study = opening(**arguments, rule=rule)
        return Opened(study, study.runs.n, None)
    given, variables = [own is not None for own in arguments.values()], variables_of(arguments["y"])
    scaled = gradient_units == "scaled"
    scheduler.expect(2 * partitions.seconds)
    drawn = Sampling(_tables, usually_kept, seed, given[0]).drawn(partitions, scheduler)
    inputs, outputs, slopes, weights = _by_argument(drawn.tables, given)
    y = outputs and as_given(outputs, variables)
    arguments = {"X": inputs, "y": y, "weights": weights and weights.by_row()}
    arguments["gradients"] = slopes and _unflattened(slopes)
    if drawn.is_whole:
        study = opening(**arguments, rule=rule)
        return Opened(study, study.runs.n, None)
    study = opening(**arguments, rule=replace(rule, drop_missing=True), seen=drawn.ranges)
    ranges = study.outputs.ranges if study.outputs else None
    none = study.runs.take(np.arange(0))
    task = partial(_summed, none, ranges, given, scaled, rule)
    total = partitions.reduce(task, _added, scheduler, "Gradients")
    covariance = np.asarray(total.outer) / total.weight if slopes else None
    return Opened(study._replace(left_out=np.empty(0, np.intp)), total.n, covariance)


def _tables(X: Data, y: Data, gradients: Data, weights: Data) -> list[Table]:
    """Of those that are given. The columns of the gradients are named by their output."""
    inputs = None if X is None else as_table(X, check=False)
    tables: list[Table | None] = [inputs, None if y is None else output_table(y)[0], None, None]
    if gradients is not None:
        n, q, d = (slopes := as_gradients(gradients, inputs)).shape
        names = tuple(str(o) for o in range(q) for _ in range(d))
        tables[2] = Table(slopes.reshape(n, -1).T, names, (None,) * (q * d), False, False)
    if weights is not None:
        tables[3] = as_table(floats("weights", weights, (1, 2), check=False), check=False)
    present = {name: table for name, table in zip(_ARGUMENTS, tables, strict=True) if table}
    if len({table.n for table in present.values()}) > 1:
        raise ValueError(
            f"the runs differ in number: { {name: t.n for name, t in present.items()} }"
        )
    return list(present.values())


def _by_argument(tables: list[Table], given: Sequence[bool]) -> list[Table | None]:
    each = iter(tables)
    return [next(each) if is_given else None for is_given in given]


def _unflattened(slopes: Table) -> Floats:
    return slopes.by_row().reshape(slopes.n, int(slopes.names[-1]) + 1, -1)


def _summed(
    template: ScaledRuns,
    ranges: Floats | None,
    given: Sequence[bool],
    scaled: bool,
    rule: FailureRule,
    number: int,
    batches: Batches,
) -> Summed:
    parts, names = [], template.domain.names
    for batch in filter(has_runs, batches):
        inputs, outputs, slopes, weights = _by_argument(_tables(*batch), given)
        inputs = inputs and like(template.inputs(), inputs, "X")
        gradients, n = (
            _unflattened(slopes) if slopes else None,
            next(filter(None, (inputs, slopes))).n,
        )
        shares = np.ones(n) if weights is None else as_weights(weights.by_row(), n, rule)
        own = replace(
            rule, codes=rule.codes_beyond(outputs, ranges) if outputs and ranges is not None else ()
        )
        lost = (shares == 0) | failed_runs(inputs, outputs, gradients, names, shares == 0, own)
        runs = replace(
            template,
            n=n,
            table=inputs,
            y=None,
            gradients=gradients,
            weights=shares if weights else None,
        )
        runs = runs.take(np.flatnonzero(~lost)) if lost.any() else runs
        if runs.n and runs.gradients is not None:
            runs = runs.with_scaled_gradients(runs.gradients) if scaled else runs
            refuse_gaps(runs.table.gaps() if runs.table else (), DROP_ADVICE)
            if not np.isfinite(outer := outer_sum(runs)).all():
                refuse_gaps(array_gaps("gradients", np.asarray(runs.gradients), names), DROP_ADVICE)
            parts.append(Summed(runs.n, runs.total_weight, outer))
        else:
            parts.append(Summed(runs.n, 0.0, 0.0))
    return _added(parts)


def _added(parts: Sequence[Summed]) -> Summed:
    return Summed._make(map(sum, zip(Summed(0, 0.0, 0.0), *parts, strict=True)))
