"""`hsic` of runs in memory."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kernsens._base.costs import COSTS
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats
from kernsens.kernels.columns import Kernels
from kernsens.matrices.moments import Estimator
from kernsens.runs.design.repeats import Repeats
from kernsens.runs.failures import FailureRule
from kernsens.runs.laws import Marginals
from kernsens.screening.aliases import Aliases
from kernsens.screening.analyses.indices import HSICIndices
from kernsens.screening.inference.independence import Independence
from kernsens.screening.inference.significance import Settings, Test, choose_test, that_ran
from kernsens.screening.inputs.independence import independent_runs
from kernsens.screening.inputs.reading import kernels_by_place, read, read_in_turn
from kernsens.screening.inputs.study import FEWEST_RUNS, PartResult, open_study
from kernsens.screening.inputs.targets import Weighting, recorded
from kernsens.screening.inputs.variables import Groups, Variables, input_variables
from kernsens.screening.multiscale import at_each_scale, following
from kernsens.screening.results import HSICResult
from kernsens.screening.sums.averaged import Pairing, sums_by_route
from kernsens.screening.sums.conditional import conditional_norms, conditioned
from kernsens.screening.sums.hsic import Needs
from kernsens.screening.sums.routes import Algorithm


class HSICRequest(NamedTuple):
    """The arguments of `hsic` that don't bear on how runs are read."""

    kernel: Kernels
    output_kernel: Kernels
    marginals: Marginals
    estimator: Estimator
    test: str | None
    permutations: int
    groups: Groups | None
    per_output: bool
    check_design: bool
    seed: int | None  # if `rng` was given
    scheduler: Scheduler
    condition: Weighting | None = None
    algorithm: Algorithm = Algorithm.AUTO
    block_size: int | str = "auto"

    def kernels(self) -> tuple[Kernels, Kernels]:
        kernel, output_kernel = self.kernel, self.output_kernel
        return following(kernel, output_kernel), following(output_kernel, kernel)

    def chosen_test(self, n: int, d: int) -> Test | None:
        return choose_test(self.test, Settings(self.permutations, self.seed, n, d))


def hsic_in_memory(
    X: Data, y: Data, rule: FailureRule, target: Weighting | None, request: HSICRequest
) -> HSICResult:
    (kernel, output_kernel), condition = request.kernels(), request.condition
    study = open_study(X, y, rule, output_kernel, target, request.per_output, condition)
    statistic, in_blocks, scheduler = request.estimator, request.estimator, request.scheduler
    if condition is not None:
        statistic, in_blocks = Estimator.V, Estimator.U

    results, tests = [], []
    for part in study.parts:
        points, survey = independent_runs(part, request.check_design)
        inputs = input_variables(
            points.inputs, kernel, request.marginals, request.groups, anova=False
        )
        outputs, weights = points.outputs, study.condition
        if weights is not None:
            inputs, outputs, weights = _under(weights, inputs, outputs, survey.repeats)
        testing = request.chosen_test(inputs.n, inputs.count)
        tests.append(testing)
        aliases = testing and Aliases.of(part, inputs, survey, scheduler)
        pairing = Pairing.of(
            inputs.n, request.algorithm, request.block_size, in_blocks, request.seed or 0
        )
        once = partial(analyse, weights, statistic, testing, pairing, scheduler)
        result = at_each_scale(once, inputs, outputs)
        results.append(aliases.applied(result) if aliases else result)
    fields = study.fields(results)
    if study.condition is not None and weights is None:
        fields["n"] = np.count_nonzero(study.condition)
    return HSICResult(**fields, test=that_ran(tests), condition=recorded(condition))


def _under(
    condition: Floats, inputs: Variables, outputs: Variables, repeats: Repeats | None
) -> tuple[Variables, Variables, Floats | None]:
    """With a weight for each point. Equal weights are an event, whose points are kept instead."""
    weights = condition
    if repeats:
        weights, outputs = (
            repeats.means(condition[None])[0],
            replace(outputs, run_weights=condition),
        )
        weights /= weights.sum()
    if np.ptp(weights[rows := np.flatnonzero(weights)]):
        return inputs, outputs, weights
    if len(rows) < FEWEST_RUNS:
        raise ValueError(f"the condition holds at {len(rows)} points; HSIC needs {FEWEST_RUNS}")
    return replace(inputs, rows=rows), replace(outputs, rows=rows), None


def analyse(
    weights: Floats | None,
    estimator: Estimator,
    test: Test | None,
    pairing: Pairing,
    scheduler: Scheduler,
    inputs: Variables,
    outputs: Variables,
) -> PartResult:
    """`weights` are those of a smooth condition."""
    indices, exact = HSICIndices(inputs, outputs, estimator), pairing.block_size >= inputs.n
    needs = test.needs if test else Needs()
    scheduler.expect(inputs.n * inputs.table.d * (2 + outputs.count) * COSTS.sort)
    for places, samples in read_in_turn(outputs, scheduler):
        indices.output_kernels |= kernels_by_place(places, samples)
        if weights is not None:
            weighted = [conditioned(y, weights, exact, scheduler) for y in samples]
            samples = [matrix for y in weighted for matrix in y.as_outputs()]
        for own in sums_by_route(inputs, samples, pairing, needs, scheduler):
            hypotheses = Independence(*own[1:], estimator, pairing.algorithm, scheduler)
            indices.add(places, own.places, own.sums, test.pvalues(hypotheses) if test else None)
        if weights is not None:
            indices.output_norms[places] = np.concatenate([y.self_hsic for y in weighted])
    if weights is not None:
        for batch in inputs.batches():
            norms = conditional_norms(read(inputs.select(batch)), weights, exact, scheduler)
            indices.input_norms[batch] = np.where(indices.input_norms[batch] > 0, norms, 0.0)
    return indices.result(inputs.n)
