"""`screen` of partitions: it searches a sample, and then tests what that leaves on all the runs.

The test is HSIC, by counts, between each other input and the emulator's residuals. It holds for an
input that is independent of those found, so the counts also show which ones are not.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernsens._base.types import Floats, Indices
from kernsens._base.validate import warn
from kernsens.kernels.bandwidths import Outliers
from kernsens.matrices.lowrank import evenly_spaced
from kernsens.matrices.moments import Estimator
from kernsens.models.inputs.scaled import spreads
from kernsens.models.predictor import Predictor
from kernsens.models.surface import Surface
from kernsens.runs.design.arrangement import Arrangement
from kernsens.runs.events import Exceedance
from kernsens.runs.stream.counts import Counts
from kernsens.runs.table import Table, as_table
from kernsens.screening.inference.counted import CountedIndependence
from kernsens.screening.inference.significance import default_test
from kernsens.screening.inputs.variables import GAUSSIAN, Groups, input_variables, output_variables
from kernsens.screening.screen_result import ScreenResult
from kernsens.screening.streaming.intake import Batch, Intake
from kernsens.screening.streaming.partitioned import Source
from kernsens.screening.sums.counted import Counted

_MOST_JOINT, _MOST_APART = 4, 32  # outputs that are tested
_MOST_PARTNERS = 3  # inputs found, by which a single residual is also multiplied
_FOLLOWS = 1e-3  # a p-value


class Residuals(NamedTuple):
    """Reads a batch's outputs as: the residuals, their products with partners, the inputs found."""

    intake: Intake
    tested: Indices  # of the outputs
    found: list[int]  # the columns of the inputs
    predictor: Predictor | None  # of the outputs tested
    partners: list[int]  # among those found
    centres: Floats

    def batch(self, inputs: Table, observed: Table, thorough: bool) -> Batch:
        return self.of(self.intake.batch(inputs, observed, True))

    def of(self, batch: Batch) -> Batch:
        if not batch.inputs.n:
            return batch
        own, found = batch.outputs.select(self.tested.tolist()), batch.inputs.select(self.found)
        columns, levels = list(own.columns), own.levels
        if self.predictor:
            x = found.by_row()
            residuals = own.by_column() - self.predictor.at(x).T
            columns = [*residuals, *(residuals[0] * (x[:, self.partners] - self.centres).T)]
            levels = (None,) * len(columns)
        columns, levels = columns + list(found.columns), levels + found.levels
        names = tuple(map(str, range(len(columns))))
        return batch._replace(outputs=Table(columns, names, levels, False, False))


def screen_partitions(
    source: Source, screen: Callable[..., ScreenResult], groups: Groups | None
) -> ScreenResult:
    """`screen` has all its arguments but X, y, the target and those on failed runs."""
    drawn, (drop_missing, codes) = source.drawn(), (source.rule.drop_missing, source.rule.codes)
    if drawn.is_whole:
        rule = {"drop_missing": drop_missing, "failure_codes": "auto" if codes is None else codes}
        return screen(*source.as_given(*drawn.tables), source.target, **rule)
    sample = source._replace(target=None).intake(drawn)[1]
    inputs, observed = (
        replace(own, levels=like.levels) for own, like in zip(sample[:2], drawn.tables, strict=True)
    )
    try:
        result = screen(*source.as_given(inputs, observed), source.target, failure_codes=[])
    except ValueError as error:
        error.args = (f"in a random sample of {inputs.n:,} of the runs: {error}",)
        raise
    intake, pilot = source.intake(drawn)
    residuals = _residuals(result, intake, pilot)
    # An input too weak for the sample can't move an event, and related runs don't count singly.
    is_testable = drawn.arrangement == Arrangement() and not isinstance(source.target, Exceedance)
    if is_testable and len(residuals.tested) <= _MOST_APART:
        n, counts, remainder = source.tally(residuals.batch, pilot := residuals.of(pilot))
        assert counts
        result = result._with_pvalues(_combined(result, residuals, pilot, counts, groups))
        note = f"Fitted to a random sample of {inputs.n:,} runs, and tested on all."
    else:
        n, _, remainder = source.tally(intake.batch, pilot, counting=False)
        note = f"Fitted and tested on a random sample of {inputs.n:,} runs."
    for doubt in remainder.doubts():
        warn(doubt)
    related, balanced, _ = drawn.arrangement
    design = replace(result.design, failed=remainder.failed, related=related, balanced=balanced)
    design = replace(design, runs=n, points=n) if design.points == design.runs else design
    events = remainder.n_events(result.output_names is not None)
    return replace(result, n=n, n_events=events, design=design, notes=[note])


def _residuals(result: ScreenResult, intake: Intake, pilot: Batch) -> Residuals:
    """The emulator is of y, so labels and a target's values are tested as they are."""
    explanation, tested = result._together, np.arange(pilot.outputs.d)
    found = np.flatnonzero(explanation.chosen).tolist() if explanation else []
    is_fitted = explanation and result._places and not any(pilot.outputs.levels)
    tested = np.array(result._places) if is_fitted else tested
    some = (
        np.arange(len(tested)) if result.output_names else evenly_spaced(len(tested), _MOST_JOINT)
    )
    if not (explanation and is_fitted):
        return Residuals(intake, tested[some], found, None, [], np.empty(0))
    predictor, x = explanation.emulator._predictor(), explanation.inputs.by_row()
    assert isinstance(predictor.surface, Surface)
    predictor = predictor._replace(surface=predictor.surface.for_means(some))
    partners = []
    if len(some) == 1:
        slopes = np.square(predictor.gradients(as_table(x[:256]))).mean(axis=0) * spreads(x) ** 2
        partners = [j for j in np.argsort(-slopes)[:_MOST_PARTNERS].tolist() if slopes[j] > 0]
    return Residuals(
        intake, tested[some], found, predictor, partners, np.median(x[:, partners], axis=0)
    )


def _combined(
    result: ScreenResult, residuals: Residuals, pilot: Batch, counts: Counts, groups: Groups | None
) -> Floats:
    """(outputs, variables): the p-values of the sample and of all runs, by Bonferroni's rule."""
    inputs = input_variables(pilot.inputs, GAUSSIAN, "rank", None, anova=False)
    kernels = pilot.outputs.kernels(GAUSSIAN, "output_kernel")
    outputs = output_variables(pilot.outputs, kernels, True, Outliers.STRAY)
    counted = Counted.of(counts, inputs, outputs, range(outputs.count))
    hypotheses = CountedIndependence(counted, counted.sums(), Estimator.U)
    tested, of_found = np.split(
        default_test(counts.n, counts.d).pvalues(hypotheses), [outputs.count - len(residuals.found)]
    )
    on_all = np.ones((len(result.output_names or "y"), counts.d))
    if result.output_names and not residuals.partners:
        on_all[residuals.tested] = tested
    else:
        on_all[residuals.tested if result.output_names else 0] = len(tested) * tested.min(axis=0)
    on_all[:, (of_found < _FOLLOWS).any(axis=0)] = 1
    for names in result.design.dependent:  # of which only the likeliest can claim a weak effect
        own = np.array([pilot.inputs.names.index(name) for name in names])
        on_all[:, own] = np.where(
            on_all[:, own] > on_all[:, own].min(axis=1)[:, None], 1, on_all[:, own]
        )
    members = input_variables(pilot.inputs, GAUSSIAN, "rank", groups, anova=False).members
    on_all = np.stack([len(own) * on_all[:, list(own)].min(axis=1) for own in members], axis=1)
    sampled = np.atleast_2d(result.pvalue)
    return np.where(
        np.atleast_2d(result._passing()), sampled, np.minimum(2 * np.minimum(sampled, on_all), 1)
    )
