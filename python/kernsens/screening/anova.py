"""First-order and total HSIC-ANOVA indices (Da Veiga, arXiv 2101.05487)."""

from functools import partial

import numpy as np

from kernsens._base.blas import serial_blas
from kernsens._base.docstrings import other_parameters_from
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats, Progress, Seed, Workers
from kernsens._base.validate import listing, member, seed_from, warn
from kernsens.kernels import Kernel
from kernsens.kernels.columns import Kernels
from kernsens.matrices.moments import Estimator
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals
from kernsens.screening.hsic import hsic
from kernsens.screening.inference.significance import Settings, Test, choose_test
from kernsens.screening.inference.standard_errors import standard_errors
from kernsens.screening.inference.total_order import anova_pvalues
from kernsens.screening.inputs.reading import kernels_by_place, read_in_turn
from kernsens.screening.inputs.study import PartResult, open_study
from kernsens.screening.inputs.targets import Weighting
from kernsens.screening.inputs.variables import GAUSSIAN, SOBOLEV, Groups, Variables
from kernsens.screening.multiscale import at_each_scale, following
from kernsens.screening.results import ANOVAResult
from kernsens.screening.setting import Arguments, Setting, shared_fields
from kernsens.screening.sums.anova import JOINT, anova_sums, anova_terms
from kernsens.screening.sums.hsic import Needs


@other_parameters_from(hsic)
@serial_blas()
def hsic_anova(
    X: Data,
    y: Data,
    *,
    kernel: Kernels = SOBOLEV,
    output_kernel: Kernels = GAUSSIAN,
    marginals: Marginals = "rank",
    estimator: str = "u",
    test: str | None = "spectral",
    stderr: bool = True,
    block_size: int | str = "auto",
    permutations: int = 999,
    target: Weighting | None = None,
    groups: Groups | None = None,
    per_output: bool = False,
    check_independence: bool = True,
    check_design: bool = True,
    drop_missing: bool = False,
    failure_codes: FailureCodes = "auto",
    rng: Seed = None,
    workers: Workers = None,
    progress: Progress = None,
) -> ANOVAResult:
    """Each independent input's share of the output's dependence: alone, and with interactions.

    Parameters
    ----------
    kernel : Kernel or list of Kernel
        Of the inputs: one, or one per column. Each is centred to zero mean, k, and enters the
        product as 1 + weight · k. Categories are weighted to the scale of a number.
    marginals : {"rank", "uniform"}, distribution, or list, dict or Series of those
        How each numeric column is mapped to [0, 1]: by its ranks, as it is, or by a SciPy
        distribution. A law that the column clearly doesn't follow is an error.
    stderr : bool
        Whether to give standard errors. Without them and the tests, the call takes half the time.
    block_size : int or "auto"
        "auto" visits all pairs up to 20,000 runs, and above that averages over random blocks of
        about 4,000. A number sets the size; n or more is exact.
    check_independence : bool
        Raise `DependentInputsError` if some inputs clearly depend on each other.

    Returns
    -------
    ANOVAResult
        The indices with their standard errors and p-values, and `selected`.

    Examples
    --------
    >>> from kernsens.testfunctions import ishigami
    >>> X = ishigami.sample(1000, rng=0)
    >>> hsic_anova(X, ishigami(X)).selected(fdr=0.05)
    ['x1', 'x2', 'x3']
    """
    statistic, scheduler = member("estimator", estimator, Estimator), Scheduler(workers, progress)
    rule, seed = FailureRule.of(drop_missing, failure_codes), seed_from(rng)
    study = open_study(X, y, rule, following(output_kernel, kernel), target, per_output)

    given = Arguments(
        kernel, marginals, groups, statistic, block_size, check_independence, check_design, seed
    )
    results = []
    for part in study.parts:
        setting = Setting.of(part, given, scheduler)
        inputs, outputs = setting.inputs, setting.outputs
        settings = Settings(permutations, None if rng is None else seed, inputs.n, inputs.count)
        analyse = partial(_analyse, setting, choose_test(test, settings), stderr, scheduler)
        result = at_each_scale(analyse, inputs, outputs)
        results.append(setting.aliases.applied(result) if setting.aliases else result)
    return ANOVAResult(**study.fields(results), test=test)


def _analyse(
    setting: Setting,
    test: Test | None,
    stderr: bool,
    scheduler: Scheduler,
    inputs: Variables,
    outputs: Variables,
) -> PartResult:
    blocks = setting._replace(inputs=inputs).blocks(scheduler)
    d, needs = blocks.inputs.count, test.needs if test else Needs()
    if stderr:
        needs = needs._replace(spectra=True)
    output_kernels: dict[int, list[Kernel]] = {}
    terms = np.empty((outputs.count, 2 * d + 1))
    pvalues, errors = np.empty((2, outputs.count, 2 * d))
    for places, samples in read_in_turn(outputs, scheduler):
        output_kernels |= kernels_by_place(places, samples)
        if test or stderr:
            sums = anova_sums(blocks, samples, needs, scheduler)
            terms[places] = sums.hsic
        else:
            terms[places] = anova_terms(blocks, samples, scheduler)
        terms[places] *= np.array([[y.weight] for y in samples for _ in range(y.count)])
        if test:
            pvalues[places] = anova_pvalues(sums, test, scheduler)
        if stderr:
            errors[places] = standard_errors(sums)

    indices = shares(terms, outputs)
    if stderr and setting.aliases:
        errors /= np.tile(setting.aliases.factors, 2)
    by_output: dict[str, Floats | None] = {"joint": terms[:, JOINT]}
    for order, some in ("first_order", slice(d)), ("total_order", slice(d, None)):
        by_output[order] = indices[:, some]
        by_output[f"{order}_pvalue"] = pvalues[:, some] if test else None
        by_output[f"{order}_stderr"] = errors[:, some] if stderr else None
    return PartResult(by_output, shared_fields(blocks), output_kernels)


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
