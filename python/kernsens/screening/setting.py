"""What every ANOVA decomposition does first: check the design, and weigh and divide the inputs."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens.kernels.columns import Kernels
from kernsens.matrices.moments import Estimator
from kernsens.runs.laws import Marginals
from kernsens.screening.aliases import Aliases
from kernsens.screening.inputs.independence import dependent_groups, independent_runs
from kernsens.screening.inputs.study import Part
from kernsens.screening.inputs.variables import Groups, Variables, input_variables
from kernsens.screening.inputs.weights import anova_weights
from kernsens.screening.sums.blocks import Blocks, make_blocks
from kernsens.screening.sums.partition import ALL_PAIRS_RUNS


class Arguments(NamedTuple):
    """As in `hsic_anova`."""

    kernel: Kernels
    marginals: Marginals
    groups: Groups | None
    estimator: Estimator
    block_size: int | str
    check_independence: bool
    check_design: bool
    seed: int


class Setting(NamedTuple):
    """On the distinct points."""

    inputs: Variables
    outputs: Variables
    dependent_groups: list[int]
    aliases: Aliases | None
    given: Arguments

    @classmethod
    def of(cls, part: Part, given: Arguments, scheduler: Scheduler) -> "Setting":
        points, survey = independent_runs(part, given.check_design)
        inputs = input_variables(
            points.inputs, given.kernel, given.marginals, given.groups, anova=True
        )
        groups = dependent_groups(inputs, survey, given.check_independence, scheduler)
        aliases = Aliases.of(part, inputs, survey, scheduler)
        # The U-statistic takes off the noise of random runs, which balanced ones don't have.
        if aliases and inputs.n <= ALL_PAIRS_RUNS and given.block_size == "auto":
            given = given._replace(estimator=Estimator.V)
        return cls(inputs, points.outputs, groups, aliases, given)

    def blocks(self, scheduler: Scheduler) -> Blocks:
        inputs, given = self.inputs, self.given
        weights = np.array(anova_weights(inputs, given.kernel))
        if self.aliases:
            for members, factor in zip(inputs.members, self.aliases.factors, strict=True):
                weights[list(members)] *= factor
        inputs = replace(inputs, anova_weights=tuple(weights.tolist()))
        return make_blocks(
            inputs, self.dependent_groups, given.estimator, given.block_size, given.seed, scheduler
        )


def shared_fields(blocks: Blocks) -> dict[str, Any]:
    return {
        "names": list(blocks.inputs.names),
        "n_points": blocks.inputs.n,
        "sample_size": blocks.inputs.n,
        "estimator": blocks.estimator.value,
        "kernels": blocks.kernels,
        "block_size": blocks.size,
        "weights": np.array(blocks.inputs.anova_weights),
    }
