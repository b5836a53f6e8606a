"""The terms of an HSIC-ANOVA, with their tests and errors."""

from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats
from kernsens._base.validate import listing, warn
from kernsens.kernels import Kernel
from kernsens.screening.inference.significance import Test
from kernsens.screening.inference.standard_errors import standard_errors
from kernsens.screening.inference.total_order import anova_pvalues
from kernsens.screening.inputs.reading import kernels_by_place, read_in_turn
from kernsens.screening.inputs.variables import Variables
from kernsens.screening.sums.anova import JOINT, anova_sums, anova_terms
from kernsens.screening.sums.blocks import Blocks
from kernsens.screening.sums.hsic import HSICSums, Needs
from kernsens.screening.sums.partition import ALL_PAIRS_ADVICE


class AllRuns(NamedTuple):
    """The first-order sums, and any p-values, of all the runs of which the blocks hold a sample."""

    sums: HSICSums
    pvalues: Floats | None

    def of_outputs(self, places: list[int]) -> "AllRuns":
        pvalues = None if self.pvalues is None else self.pvalues[places]
        return AllRuns(self.sums.of_outputs(places), pvalues)


class Terms(NamedTuple):
    """Arrays are as in sums/anova.py, with the outputs' weights."""

    values: Floats
    pvalues: Floats | None
    errors: Floats | None  # of the values over the joint
    output_kernels: dict[int, list[Kernel]]

    @classmethod
    def of(
        cls,
        blocks: Blocks,
        outputs: Variables,
        test: Test | None,
        stderr: bool,
        scheduler: Scheduler,
        all_runs: AllRuns | None = None,
    ) -> "Terms":
        d, needs = blocks.inputs.count, test.needs if test else Needs()
        needs = needs._replace(spectra=True) if stderr else needs
        values, output_kernels = np.empty((outputs.count, 2 * d + 1)), dict[int, list[Kernel]]()
        pvalues, errors = np.empty((2, outputs.count, 2 * d))
        scheduler.expect(blocks.seconds(outputs.count), ALL_PAIRS_ADVICE * (blocks.count == 1))
        for places, samples in read_in_turn(outputs, scheduler):
            output_kernels |= kernels_by_place(places, samples)
            whole, first = all_runs.of_outputs(places) if all_runs else (None, None)
            if test or stderr or whole:
                sums = anova_sums(blocks, samples, needs, whole, scheduler)
                values[places] = sums.hsic
            else:
                values[places] = anova_terms(blocks, samples, scheduler)
            values[places] *= np.array([[y.weight] for y in samples for _ in range(y.count)])
            if test:
                pvalues[places] = anova_pvalues(sums, test, first, scheduler)
            if stderr:
                errors[places] = standard_errors(sums)
        return cls(values, pvalues if test else None, errors if stderr else None, output_kernels)

    def by_output(self, outputs: Variables) -> dict[str, Floats | None]:
        """The fields of an `ANOVAResult`."""
        indices, d = shares(self.values, outputs), self.values.shape[1] // 2
        fields: dict[str, Floats | None] = {"joint": self.values[:, JOINT]}
        for order, some in ("first_order", slice(d)), ("total_order", slice(d, None)):
            for suffix, array in ("", indices), ("_pvalue", self.pvalues), ("_stderr", self.errors):
                fields[order + suffix] = None if array is None else array[:, some]
        return fields


def shares(terms: Floats, outputs: Variables) -> Floats:
    """Each output's terms over its joint HSIC."""
    names, joint = np.array(outputs.names), terms[:, JOINT]
    if (joint == 0).any():
        warn(
            f"the indices of {listing(names[joint == 0])} are NaN, because it is the same in all "
            "the runs but one, or no input varies"
        )
    if (joint < 0).any():
        warn(
            f"the joint HSIC of {listing(names[joint < 0])} is not positive: "
            "it shows no dependence on the inputs, so its normalised indices are NaN"
        )
    return terms[:, :JOINT] / np.where(joint > 0, joint, np.nan)[:, None]
