"""First-order and total HSIC-ANOVA indices (Da Veiga, arXiv 2101.05487)."""

from typing import Any

import numpy as np

from kernsens._blas import serial_blas
from kernsens._schedule import Scheduler
from kernsens._standardise import Kernels
from kernsens._types import Data, Floats, Progress, Seed, Workers
from kernsens._validate import listing, warn
from kernsens.screening._anova_inference import Analysis
from kernsens.screening._arguments import GAUSSIAN, SOBOLEV, OutputReader, analysed_outputs, tables
from kernsens.screening._blocks import Design, design
from kernsens.screening._columns import Columns, Groups, Marginals, input_columns
from kernsens.screening._samples import Sample
from kernsens.screening._significance import Test
from kernsens.screening._targets import Weighting, recorded
from kernsens.screening.results import ANOVAResult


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
    table, output_table = tables(X, y)
    inputs = input_columns(table, kernel, marginals, groups, anova=True)
    outputs = analysed_outputs(output_table, output_kernel, target, per_output)
    testing = Test.of(test, permutations, rng, inputs.n, inputs.count)
    plan = design(inputs, estimator, block_size, check_independence, testing.seed, scheduler)

    d = inputs.count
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

    shown = slice(None) if per_output else 0
    first, total = (shown, slice(d)), (shown, slice(d, None))
    indices = shares(hsic[:, :-1], hsic[:, -1], outputs)
    return ANOVAResult(
        **common_fields(plan, outputs, per_output, hsic[:, -1]),
        estimator=estimator,
        output_kernels=reader.kernels,
        target=recorded(target),
        first_order=indices[first],
        total_order=indices[total],
        first_order_pvalue=pvalues[first] if test else None,
        total_order_pvalue=pvalues[total] if test else None,
        first_order_stderr=errors[first] if stderr else None,
        total_order_stderr=errors[total] if stderr else None,
        test=test,
    )


def output_weights(samples: list[Sample]) -> Floats:
    return np.concatenate([np.full(sample.shape[0], sample.weight) for sample in samples])


def shares(values: Floats, joint: Floats, outputs: Columns) -> Floats:
    """(outputs, terms) over each output's joint HSIC."""
    if (undefined := joint <= 0).any():
        warn(
            f"the joint HSIC of {listing(np.array(outputs.names)[undefined])} is not positive: "
            "it shows no dependence on the inputs, so its normalised indices are NaN"
        )
    return values / np.where(undefined, np.nan, joint)[:, None]


def common_fields(
    plan: Design, outputs: Columns, per_output: bool, joint: Floats
) -> dict[str, Any]:
    return {
        "names": list(plan.columns.names),
        "output_names": list(outputs.names) if per_output else None,
        "n": plan.columns.n,
        "kernels": plan.kernels,
        "joint": joint if per_output else float(joint[0]),
        "block_size": plan.block_size,
        "weights": np.array(plan.columns.anova_weights),
    }
