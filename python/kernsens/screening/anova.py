"""First-order and total HSIC-ANOVA indices (Da Veiga, arXiv 2101.05487)."""

from typing import Any

import numpy as np

from kernsens._base.blas import serial_blas
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats, Progress, Seed, Workers
from kernsens._base.validate import listing, seed_from, warn
from kernsens.kernels.columns import Kernels
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals
from kernsens.screening.inference.significance import Test
from kernsens.screening.inference.total_order import Analysis
from kernsens.screening.inputs.reading import OutputReader
from kernsens.screening.inputs.samples import Sample
from kernsens.screening.inputs.study import Findings, Study, open_study
from kernsens.screening.inputs.targets import Weighting
from kernsens.screening.inputs.variables import GAUSSIAN, SOBOLEV, Columns, Groups, input_columns
from kernsens.screening.results import ANOVAResult
from kernsens.screening.sums.blocks import Design, design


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
    drop_missing: bool = False,
    failure_codes: FailureCodes = "auto",
    rng: Seed = None,
    workers: Workers = None,
    progress: Progress = None,
) -> ANOVAResult:
    """Each independent input's share of the output's dependence: alone, and with interactions.

    The arguments are those of `hsic`, except:

    Parameters
    ----------
    kernel
        Any kernel. It is centred to zero mean, k, and enters the product as 1 + weight · k.
        Categories are weighted to the scale of a number with the same effect.
    marginals
        Applies to every numeric column. A law that the column clearly doesn't follow is an error.
    stderr
        Whether to give standard errors. Without them and the tests, the call takes half the time.
    block_size
        "auto" visits all pairs up to 20,000 runs, and above that averages over random blocks of
        about 4,000. A number sets the size; n or more is exact.
    check_independence
        Raise `DependentInputsError` if two inputs clearly depend on each other.

    Examples
    --------
    >>> from kernsens.testfunctions import ishigami
    >>> X = ishigami.sample(1000, rng=0)
    >>> hsic_anova(X, ishigami(X)).selected(fdr=0.05)
    ['x1', 'x2', 'x3']
    """
    scheduler = Scheduler(workers, progress)
    rule = FailureRule.of(drop_missing, failure_codes)
    study = open_study(X, y, rule, output_kernel, target, per_output)
    seed = seed_from(rng)

    findings = []
    for part in study.parts:
        inputs = input_columns(part.inputs, kernel, marginals, groups, anova=True)
        testing = Test.of(test, permutations, None if rng is None else seed, inputs.n, inputs.count)
        plan = design(inputs, kernel, estimator, block_size, check_independence, seed, scheduler)
        findings.append(_find(plan, part.outputs, estimator, testing, stderr, scheduler))
    return ANOVAResult(**decomposition_fields(study, findings), test=test)


def _find(
    plan: Design,
    outputs: Columns,
    estimator: str,
    testing: Test,
    stderr: bool,
    scheduler: Scheduler,
) -> Findings:
    d, test = plan.columns.count, testing.name
    hsic = np.empty((outputs.count, 2 * d + 1))
    pvalues, errors = np.empty((2, outputs.count, 2 * d))
    reader = OutputReader(outputs, scheduler)
    for which, samples in reader:
        analysis = Analysis(plan, samples, estimator, testing, stderr, scheduler)
        hsic[which] = analysis.hsic() * output_weights(samples)[:, None]
        if test:
            pvalues[which] = analysis.pvalues()
        if stderr:
            errors[which] = analysis.standard_errors()

    indices = shares(hsic[:, :-1], hsic[:, -1], outputs)
    by_output: dict[str, Floats | None] = {"joint": hsic[:, -1]}
    for order, terms in ("first_order", slice(d)), ("total_order", slice(d, None)):
        by_output[order] = indices[:, terms]
        by_output[f"{order}_pvalue"] = pvalues[:, terms] if test else None
        by_output[f"{order}_stderr"] = errors[:, terms] if stderr else None
    return Findings(by_output, shared_fields(plan, estimator), reader.kernels)


def output_weights(samples: list[Sample]) -> Floats:
    return np.concatenate([np.full(sample.shape[0], sample.weight) for sample in samples])


def shares(values: Floats, joint: Floats, outputs: Columns) -> Floats:
    """(outputs, terms) over each output's joint HSIC."""
    names = np.array(outputs.names)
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
    return values / np.where(joint > 0, joint, np.nan)[:, None]


def shared_fields(plan: Design, estimator: str) -> dict[str, Any]:
    return {
        "names": list(plan.columns.names),
        "estimator": estimator,
        "kernels": plan.kernels,
        "block_size": plan.block_size if plan.blocks > 1 else None,
        "weights": np.array(plan.columns.anova_weights),
    }


def decomposition_fields(study: Study, findings: list[Findings]) -> dict[str, Any]:
    fields = study.fields(findings)
    return fields | {"block_size": fields["block_size"] or fields["n"]}
