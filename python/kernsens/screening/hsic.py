"""Marginal HSIC indices (Gretton, Bousquet, Smola and Schölkopf 2005; Da Veiga 2015)."""

from dataclasses import replace

import numpy as np

from kernsens._base.blas import serial_blas
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats, Progress, Seed, Workers
from kernsens._base.validate import choice, listing, seed_from, warn
from kernsens.kernels.columns import Kernels
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals
from kernsens.screening.inference.significance import Test, marginal_pvalues
from kernsens.screening.inputs.reading import OutputReader
from kernsens.screening.inputs.samples import Sample, read
from kernsens.screening.inputs.study import Findings, open_study
from kernsens.screening.inputs.targets import Weighting, recorded
from kernsens.screening.inputs.variables import GAUSSIAN, Columns, Groups, input_columns
from kernsens.screening.results import HSICResult
from kernsens.screening.sums import conditional
from kernsens.screening.sums.hsic import analyse, summarise_for


@serial_blas()
def hsic(
    X: Data,
    y: Data,
    *,
    kernel: Kernels = GAUSSIAN,
    output_kernel: Kernels = GAUSSIAN,
    marginals: Marginals = "rank",
    estimator: str = "u",
    test: str | None = "spectral",
    permutations: int = 999,
    target: Weighting | None = None,
    condition: Weighting | None = None,
    groups: Groups | None = None,
    per_output: bool = False,
    algorithm: str = "auto",
    drop_missing: bool = False,
    failure_codes: FailureCodes = "auto",
    rng: Seed = None,
    workers: Workers = None,
    progress: Progress = None,
) -> HSICResult:
    """How strongly the output depends on each input. The inputs may depend on each other.

    Parameters
    ----------
    X, y
        The runs: (n, d), and (n,) or (n, q). Arrays, memory maps or data frames.
    kernel, output_kernel
        One kernel, or one per column. A single kernel leaves text, boolean and category columns
        to `Categorical`.
    marginals
        How a Sobolev kernel's column is mapped to [0, 1]: "rank", "uniform" (it is there already)
        or a SciPy distribution; or a list, dict or Series of those. Other kernels see raw values.
    estimator
        "u" is unbiased and can be negative. "v" is what most other tools default to.
    test
        "spectral", "gamma", "permutation", "sequential" or None. "spectral" turns to permutations
        where runs are too few, or events too rare, for an asymptotic tail.
    permutations
        The number drawn by "permutation", and the most drawn by "sequential".
    target
        An `Exceedance` or a function of y, whose values are analysed in place of y.
    condition
        Likewise, but giving weights: the dependence within an event. Always a V-statistic.
    groups
        {name: columns} to treat as one input each. The other columns follow on their own.
    per_output
        Analyse each of the q outputs on its own and give (q, d) arrays. A failed run is then
        lost only to the outputs that it lacks.
    algorithm
        "pairwise" takes n² steps and "factored" n log n, for the same numbers. "auto" chooses.
    drop_missing
        Leave out the runs that have a NaN, infinite or missing value, instead of refusing them.
    failure_codes
        The output values that mark a failed run, which is left out. "auto" looks for a run of
        nines, or 1e20 and beyond, far clear of all other outputs, and warns; [] keeps every run.
    rng, workers, progress
        The seed of the permutations; a number of threads or an Executor; True, False or a
        function of (label, done, total).

    Examples
    --------
    >>> from kernsens.testfunctions import ishigami
    >>> X = ishigami.sample(500, rng=0)
    >>> hsic(X, ishigami(X)).r2.argmax()
    np.int64(0)
    """
    choice("estimator", estimator, ("u", "v"))
    choice("algorithm", algorithm, ("auto", "pairwise", "factored"))
    scheduler = Scheduler(workers, progress)
    rule = FailureRule.of(drop_missing, failure_codes)
    study = open_study(X, y, rule, output_kernel, target, per_output, condition)
    estimator = estimator if condition is None else "v"
    seed = None if rng is None else seed_from(rng)

    findings = []
    for part in study.parts:
        inputs = input_columns(part.inputs, kernel, marginals, groups, anova=False)
        outputs, weights = part.outputs, study.condition
        if weights is not None and np.ptp(weights[rows := np.flatnonzero(weights)]) == 0:
            # Equal weights are an event: keep its runs.
            inputs, outputs, weights = replace(inputs, rows=rows), replace(outputs, rows=rows), None
        testing = Test.of(test, permutations, seed, inputs.n, inputs.count)
        findings.append(
            find_hsic(inputs, outputs, weights, estimator, testing, algorithm, scheduler)
        )
    fields = study.fields(findings)
    if condition is not None:
        fields["n"] = inputs.n
    return HSICResult(**fields, test=test, condition=recorded(condition))


def find_hsic(
    inputs: Columns,
    outputs: Columns,
    weights: Floats | None,
    estimator: str,
    testing: Test,
    algorithm: str,
    scheduler: Scheduler,
) -> Findings:
    test = testing.name
    values, pvalues = np.empty((2, outputs.count, inputs.count))
    output_norms, routes, reader = np.empty(outputs.count), set(), OutputReader(outputs, scheduler)
    for which, samples in reader:
        if weights is not None:
            output_norms[which] = _weighted_norms(samples, weights, scheduler)
            samples = [
                m for s in samples for m in conditional.weighted_outputs(s, weights, scheduler)
            ]
        sides = [summarise_for(s, algorithm, inputs.count, scheduler) for s in samples]
        sums = analyse(inputs, sides, algorithm, test, scheduler)
        values[which] = sums.hsic(estimator)
        if weights is None:
            varies = sums.outputs.u_norm > 0
            output_norms[which] = sums.outputs.self_hsic(estimator, sums.n) * varies
        if test:
            pvalues[which] = marginal_pvalues(
                sums, inputs, sides, testing, estimator, algorithm, scheduler
            )
        routes.add(sums.algorithm)

    input_norms = sums.inputs.self_hsic(estimator, sums.n)
    if weights is not None:
        for batch in inputs.batches():
            own = _weighted_norms([read(inputs.select(batch))], weights, scheduler)
            input_norms[batch] = np.where(input_norms[batch] > 0, own, 0.0)
    by_output = {
        "hsic": values,
        "r2": _normalised(values, input_norms, output_norms, outputs),
        "pvalue": pvalues if test else None,
    }
    shared = {
        "names": list(inputs.names),
        "estimator": estimator,
        "kernels": inputs.by_column(sums.kernels),
        "algorithm": routes.pop() if len(routes) == 1 else "mixed",
    }
    return Findings(by_output, shared, reader.kernels)


def _weighted_norms(samples: list[Sample], p: Floats, scheduler: Scheduler) -> Floats:
    norms = [
        s.weight**2 * conditional.centre(s.matrices(positive=True), p, scheduler)[1]
        for s in samples
    ]
    return np.concatenate(norms)


def _normalised(values: Floats, inputs: Floats, outputs: Floats, columns: Columns) -> Floats:
    """R2. As for distance correlation, an input that doesn't vary has 0."""
    if (flat := outputs == 0).any():
        names = listing(np.array(columns.names)[flat])
        warn(
            f"R2 is undefined, because {names} is the same in all the runs analysed, or all but one"
        )
    scale = np.outer(np.sqrt(np.where(flat, np.nan, outputs)), np.sqrt(inputs))
    return values / np.where(scale == 0, np.inf, scale)
