"""`hsic_anova` of runs in memory, which may be a sample of a stream."""

from functools import partial
from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data
from kernsens.kernels.columns import Kernels
from kernsens.runs.failures import FailureRule
from kernsens.runs.stream.counts import Counts
from kernsens.screening.analyses.focus import in_two_passes, with_counts
from kernsens.screening.analyses.terms import Terms
from kernsens.screening.inference.significance import (
    Settings,
    Test,
    choose_test,
    that_ran,
)
from kernsens.screening.inputs.study import PartResult, open_study
from kernsens.screening.inputs.targets import Weighting
from kernsens.screening.inputs.variables import Groups, Variables
from kernsens.screening.multiscale import at_each_scale, following
from kernsens.screening.results import ANOVAResult
from kernsens.screening.setting import Arguments, Setting, shared_fields


class ANOVARequest(NamedTuple):
    """The arguments of `hsic_anova` that don't bear on how runs are read."""

    given: Arguments
    output_kernel: Kernels
    test: str | None
    stderr: bool
    permutations: int
    per_output: bool
    seeded: bool  # whether `rng` was given
    scheduler: Scheduler

    @property
    def groups(self) -> Groups | None:
        return self.given.groups


def anova_in_memory(
    X: Data,
    y: Data,
    rule: FailureRule,
    target: Weighting | None,
    request: ANOVARequest,
    counts: Counts | None = None,
) -> ANOVAResult:
    """`counts` are of all the runs, if these are a sample."""
    given, results, tests = request.given, [], []
    output_kernel = following(request.output_kernel, given.kernel)
    study = open_study(X, y, rule, output_kernel, target, request.per_output)
    for part in study.parts:
        setting = Setting.of(part, given, request.scheduler)
        inputs, seed = setting.inputs, given.seed if request.seeded else None
        tests.append(
            choose_test(request.test, Settings(request.permutations, seed, inputs.n, inputs.count))
        )
        analyse = partial(_analyse, setting, tests[-1], request, counts, part.places)
        result = at_each_scale(analyse, inputs, setting.outputs)
        results.append(setting.aliases.applied(result) if setting.aliases else result)
    return ANOVAResult(**study.fields(results), test=that_ran(tests))


def _analyse(
    setting: Setting,
    test: Test | None,
    request: ANOVARequest,
    counts: Counts | None,
    places: list[int],
    inputs: Variables,
    outputs: Variables,
) -> PartResult:
    setting, scheduler = setting._replace(inputs=inputs, outputs=outputs), request.scheduler
    if counts:
        found = with_counts(setting, counts, places, test, request.stderr, scheduler)
    else:
        found = in_two_passes(setting, test, request.stderr, scheduler)
    if found:
        terms, shared = found
    else:
        blocks = setting.blocks(scheduler)
        terms, shared = (
            Terms.of(blocks, outputs, test, request.stderr, scheduler),
            shared_fields(blocks),
        )
    if terms.errors is not None and setting.aliases:
        terms.errors[:] /= np.tile(setting.aliases.factors, 2)
    return PartResult(terms.by_output(outputs), shared, terms.output_kernels)
