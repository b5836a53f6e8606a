"""HSIC of each input on its own (Gretton, Bousquet, Smola and Schölkopf 2005; Da Veiga 2015)."""

from dataclasses import replace
from functools import partial

import numpy as np

from kernsens._base.blas import serial_blas
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats, Progress, Seed, Workers
from kernsens._base.validate import listing, member, seed_from, warn
from kernsens.kernels import Kernel
from kernsens.kernels.columns import Kernels
from kernsens.matrices.moments import Estimator
from kernsens.runs.design.repeats import Repeats
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals
from kernsens.screening.aliases import Aliases
from kernsens.screening.inference.independence import Independence
from kernsens.screening.inference.significance import Settings, Test, choose_test
from kernsens.screening.inputs.independence import independent_runs
from kernsens.screening.inputs.reading import kernels_by_place, read, read_in_turn
from kernsens.screening.inputs.study import FEWEST_RUNS, PartResult, open_study
from kernsens.screening.inputs.targets import Weighting, recorded
from kernsens.screening.inputs.variables import GAUSSIAN, Groups, Variables, input_variables
from kernsens.screening.multiscale import at_each_scale, following
from kernsens.screening.results import HSICResult
from kernsens.screening.sums.conditional import conditioned
from kernsens.screening.sums.hsic import Needs, hsic_sums
from kernsens.screening.sums.routes import Algorithm, with_moments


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
    check_design: bool = True,
    drop_missing: bool = False,
    failure_codes: FailureCodes = "auto",
    rng: Seed = None,
    workers: Workers = None,
    progress: Progress = None,
) -> HSICResult:
    """How strongly the output depends on each input. The inputs may depend on each other.

    Parameters
    ----------
    X : array_like or data frame of shape (n, d)
        The inputs of the runs.
    y : array_like or data frame of shape (n,) or (n, q)
        Their outputs.
    kernel : Kernel or list of Kernel
        Of the inputs: one, or one per column. A single kernel leaves text, boolean and category
        columns to `Categorical`.
    output_kernel : Kernel or list of Kernel
        Of the outputs: one, or one per column.
    marginals : {"rank", "uniform"}, distribution, or list, dict or Series of those
        How a Sobolev kernel's column is mapped to [0, 1]: by its ranks, as it is, or by a SciPy
        distribution. Other kernels see the raw values.
    estimator : {"u", "v"}
        "u" is unbiased and can be negative. "v" is what most other tools default to.
    test : {"spectral", "gamma", "permutation", "sequential", None}
        "spectral" turns to permutations where runs are too few, or events too rare, for an
        asymptotic tail.
    permutations : int
        The number drawn by "permutation", and the most drawn by "sequential".
    target : Exceedance or callable, optional
        A function of y, whose values are analysed in place of y.
    condition : Exceedance or callable, optional
        A function of y that weighs the runs: the dependence within an event. Always a V-statistic.
    groups : dict, optional
        {name: columns} to treat as one input each. The other columns follow on their own.
    per_output : bool
        Analyse each of the q outputs on its own and give (q, d) arrays. A failed run is then
        lost only to the outputs that it lacks.
    algorithm : {"auto", "pairwise", "factored"}
        "pairwise" takes n² steps and "factored" n log n, for the same numbers.
    check_design : bool
        Take runs at the same point as its replicates, allow for the aliases of a balanced design,
        and raise `RelatedRunsError` on runs that were made from one another, such as a Saltelli
        sample. False takes every run as an independent draw.
    drop_missing : bool
        Leave out the runs that have a NaN, infinite or missing value, instead of refusing them.
    failure_codes : "auto" or list
        The output values that mark a failed run, which is left out. "auto" looks for a run of
        nines, or 1e20 and beyond, far clear of all other outputs, and warns; [] keeps every run.
    rng : int or numpy.random.Generator, optional
        The seed of any permutations and blocks.
    workers : int or concurrent.futures.Executor, optional
        The number of threads; by default the cores that the process may use.
    progress : bool or callable, optional
        Whether to draw a bar, or a function of (label, done, total). By default a bar appears for
        long work on a terminal.

    Returns
    -------
    HSICResult
        The indices and p-values, and `selected`.

    Examples
    --------
    >>> from kernsens.testfunctions import ishigami
    >>> X = ishigami.sample(500, rng=0)
    >>> hsic(X, ishigami(X)).r2.argmax()
    np.int64(0)
    """
    statistic = member("estimator", estimator, Estimator)
    statistic = statistic if condition is None else Estimator.V
    route, scheduler = member("algorithm", algorithm, Algorithm), Scheduler(workers, progress)
    rule = FailureRule.of(drop_missing, failure_codes)
    kernel, output_kernel = following(kernel, output_kernel), following(output_kernel, kernel)
    study = open_study(X, y, rule, output_kernel, target, per_output, condition)
    seed = None if rng is None else seed_from(rng)

    results = []
    for part in study.parts:
        points, survey = independent_runs(part, check_design)
        inputs = input_variables(points.inputs, kernel, marginals, groups, anova=False)
        outputs, weights = points.outputs, study.condition
        if weights is not None:
            inputs, outputs, weights = _under(weights, inputs, outputs, survey.repeats)
        testing = choose_test(test, Settings(permutations, seed, inputs.n, inputs.count))
        aliases = testing and Aliases.of(part, inputs, survey, scheduler)
        once = partial(analyse, weights, statistic, testing, route, scheduler)
        result = at_each_scale(once, inputs, outputs)
        results.append(aliases.applied(result) if aliases else result)
    fields = study.fields(results)
    if study.condition is not None and weights is None:
        fields["n"] = np.count_nonzero(study.condition)
    return HSICResult(**fields, test=test, condition=recorded(condition))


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
    algorithm: Algorithm,
    scheduler: Scheduler,
    inputs: Variables,
    outputs: Variables,
) -> PartResult:
    """`weights` are those of a smooth condition."""
    values, pvalues = np.empty((2, outputs.count, inputs.count))
    output_norms, algorithms = np.empty(outputs.count), set()
    output_kernels: dict[int, list[Kernel]] = {}
    for places, samples in read_in_turn(outputs, scheduler):
        output_kernels |= kernels_by_place(places, samples)
        if weights is not None:
            weighted = [conditioned(y, weights, scheduler) for y in samples]
            output_norms[places] = np.concatenate([y.self_hsic for y in weighted])
            samples = [matrix for y in weighted for matrix in y.as_outputs()]
        samples = [with_moments(y, algorithm, inputs.count, scheduler) for y in samples]
        sums = hsic_sums(inputs, samples, algorithm, test.needs if test else Needs(), scheduler)
        values[places] = sums.hsic(estimator)
        algorithms |= sums.algorithms
        if weights is None:
            varies = sums.outputs.u_norm > 0
            output_norms[places] = sums.outputs.self_hsic(estimator, sums.n) * varies
        if test:
            hypotheses = Independence(inputs, samples, sums, estimator, algorithm, scheduler)
            pvalues[places] = test.pvalues(hypotheses)

    input_norms = sums.inputs.self_hsic(estimator, sums.n)
    if weights is not None:
        for batch in inputs.batches():
            own = conditioned(read(inputs.select(batch)), weights, scheduler).self_hsic
            input_norms[batch] = np.where(input_norms[batch] > 0, own, 0.0)
    by_output = {
        "hsic": values,
        "r2": _normalised(values, input_norms, output_norms, outputs),
        "pvalue": pvalues if test else None,
    }
    shared = {
        "names": list(inputs.names),
        "n_points": inputs.n,
        "estimator": estimator.value,
        "kernels": sums.kernels,
        "algorithm": algorithms.pop().value if len(algorithms) == 1 else "mixed",
    }
    return PartResult(by_output, shared, output_kernels)


def _normalised(
    values: Floats, of_inputs: Floats, of_outputs: Floats, outputs: Variables
) -> Floats:
    """R2. As for distance correlation, an input that doesn't vary has 0."""
    if (flat := of_outputs == 0).any():
        names = listing(np.array(outputs.names)[flat])
        warn(
            f"R2 is undefined, because {names} is the same in all the runs analysed, or all but one"
        )
    scale = np.outer(np.sqrt(np.where(flat, np.nan, of_outputs)), np.sqrt(of_inputs))
    return values / np.where(scale == 0, np.inf, scale)
