"""An HSIC-ANOVA of very many runs, in two passes.

The pairs of runs are the dear part, and most of their noise comes from the inputs that do nothing.
So a sample shows which inputs matter, and those alone enter the product in the second pass. Counts
give every first-order term all the runs.
"""

import math
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens.kernels.base import Takes
from kernsens.matrices.moments import Estimator
from kernsens.runs.stream.counts import Counts
from kernsens.runs.stream.grid import MOST_LABELS, Grid
from kernsens.runs.table import Table
from kernsens.screening.analyses.terms import AllRuns, Terms
from kernsens.screening.inference.counted import CountedIndependence
from kernsens.screening.inference.selection import benjamini_hochberg
from kernsens.screening.inference.significance import PermutationTest, Test, default_test
from kernsens.screening.inference.tails import peakedness
from kernsens.screening.inputs.variables import Variables
from kernsens.screening.setting import Setting, shared_fields
from kernsens.screening.sums.anova import JOINT
from kernsens.screening.sums.blocks import Blocks, make_blocks
from kernsens.screening.sums.counted import Counted
from kernsens.screening.sums.partition import AUTO_BLOCK

_FEWEST_INPUTS, _FEWEST_RUNS = 24, 2**17  # from which two passes pay
_SAMPLED_RUNS, _SAMPLED_SHARE = 2**15, 1 / 20  # at least
_LEVEL = 0.2  # an input too many costs little, and one too few its share of the joint
_MOST_FOCUSED = 0.5  # a share of the inputs
_FOCUSED_BLOCK = AUTO_BLOCK // 4
_PILOT = slice(None, None, 8)  # of the sample
_MOST_TABLES = 2000  # of counts
_MOST_PEAKEDNESS = 32  # of an output, beyond which a sample sees too little of it


Found: TypeAlias = tuple[Terms, dict[str, Any]]  # with the result's other fields


def in_two_passes(
    setting: Setting, test: Test | None, stderr: bool, scheduler: Scheduler
) -> Found | None:
    """The second has all the runs, in small blocks. None where that doesn't pay, or doesn't do."""
    inputs, outputs, given = setting.inputs, setting.outputs, setting.given
    is_large = inputs.count >= _FEWEST_INPUTS and inputs.n >= _FEWEST_RUNS
    is_default = given.block_size == "auto" and given.estimator is Estimator.U
    if not (is_large and is_default and _can_count(setting)) or isinstance(test, PermutationTest):
        return None
    count = max(_SAMPLED_RUNS, math.ceil(_SAMPLED_SHARE * inputs.n))
    rows = np.sort(np.random.default_rng(given.seed).choice(inputs.n, count, replace=False))
    x, y = (replace(own, table=own.table.take(rows)) for own in (inputs, outputs))
    counts = Counts(Grid.of(x.table.take(_PILOT), y.table.take(_PILOT)), inputs.count)
    counts.add(inputs.table, outputs.table, scheduler)
    blocks = setting._replace(inputs=x).blocks(scheduler)
    scheduler.expect(blocks.seconds(outputs.count))
    counted = Counted.of(counts, blocks.inputs, y, range(y.count))
    if any(
        peakedness(own.summary, counts.n) > _MOST_PEAKEDNESS for own in counted.outputs.values()
    ):
        return None
    rough = _first_pass(blocks, y, counted, test, stderr, scheduler)
    if (focus := _influential(rough)) is None:
        return None
    own = _focused(blocks, inputs.table, focus, _FOCUSED_BLOCK, given.seed, scheduler)
    terms = _merged(rough, Terms.of(own, outputs, None, stderr, scheduler), focus)
    shared = shared_fields(blocks) | {"n_points": inputs.n, "block_size": own.size}
    return terms if test else terms._replace(pvalues=None), shared


def with_counts(
    setting: Setting,
    counts: Counts,
    places: list[int],
    test: Test | None,
    stderr: bool,
    scheduler: Scheduler,
) -> Found | None:
    """Both passes have only the sample of a stream. None if its counts are of no use."""
    inputs, outputs, given = setting.inputs, setting.outputs, setting.given
    if given.estimator is Estimator.V or not _can_count(setting):
        return None
    blocks = setting.blocks(scheduler)
    counted = Counted.of(counts, blocks.inputs, outputs, places)
    terms = _first_pass(blocks, outputs, counted, test, stderr, scheduler)
    if focus := _influential(terms):
        own = _focused(blocks, inputs.table, focus, given.block_size, given.seed, scheduler)
        first_order = counted.select(focus).sums()
        fine = Terms.of(own, outputs, None, stderr, scheduler, AllRuns(first_order, None))
        terms = _merged(terms, fine, focus)
    terms = terms._replace(
        output_kernels={k: [y.used] for k, y in enumerate(counted.outputs.values())}
    )
    return terms if test else terms._replace(pvalues=None), shared_fields(blocks)


def _can_count(setting: Setting) -> bool:
    """Each variable is one column, and only labels have a kernel for labels."""
    inputs, outputs = setting.inputs, setting.outputs
    is_plain = (
        not (setting.aliases or outputs.repeats) and inputs.count * outputs.count <= _MOST_TABLES
    )
    return is_plain and all(
        side.count == side.table.d
        and all(
            (k._takes is Takes.LABELS) <= (0 < len(labels or ()) <= MOST_LABELS)
            for k, labels in zip(side.kernels, side.table.levels, strict=True)
        )
        for side in (inputs, outputs)
    )


def _first_pass(
    blocks: Blocks,
    outputs: Variables,
    counted: Counted,
    test: Test | None,
    stderr: bool,
    scheduler: Scheduler,
) -> Terms:
    sums = counted.sums()
    test = test or default_test(sums.n, blocks.inputs.count)
    all_runs = AllRuns(sums, test.pvalues(CountedIndependence(counted, sums, Estimator.U)))
    return Terms.of(blocks, outputs, test, stderr, scheduler, all_runs)


def _influential(terms: Terms) -> list[int] | None:
    """On any output, if they are few; and the likeliest input, if there is none."""
    assert terms.pvalues is not None
    totals = np.hsplit(terms.pvalues, 2)[1]
    chosen = np.asarray(benjamini_hochberg(totals, _LEVEL).any(axis=0))
    chosen[totals.min(axis=0).argmin()] = True
    return np.flatnonzero(chosen).tolist() if chosen.mean() <= _MOST_FOCUSED else None


def _focused(
    blocks: Blocks, table: Table, focus: list[int], size: int | str, seed: int, scheduler: Scheduler
) -> Blocks:
    """Of some of their inputs, with the same weights, on the runs of that table."""
    inputs = replace(blocks.inputs, table=table).select(focus)
    return make_blocks(inputs, [], Estimator.U, size, seed, scheduler)


def _merged(rough: Terms, fine: Terms, focus: list[int]) -> Terms:
    """The p-values stay the first pass's: a second try at the least of them would not be valid."""
    d, values, errors = rough.values.shape[1] // 2, rough.values.copy(), rough.errors
    places = [*focus, *(d + v for v in focus)]
    values[:, [*places, JOINT]] = fine.values
    if errors is not None:
        joints = rough.values[:, JOINT:], fine.values[:, JOINT:]
        errors = errors * joints[0] / np.where(joints[1] > 0, joints[1], np.nan)
        errors[:, places] = fine.errors
    return Terms(values, rough.pvalues, errors, fine.output_kernels)
