"""Which inputs matter, on any design: the call to start with."""

from functools import partial

import numpy as np

from kernsens._base.blas import serial_blas
from kernsens._base.docstrings import other_parameters_from
from kernsens._base.progress import whole_call
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Data, Progress, Seed, Workers
from kernsens._base.validate import seed_from
from kernsens.kernels.columns import Kernels
from kernsens.models.inputs.domain import domain_of
from kernsens.runs.design.dependence import Dependence, linked_sets
from kernsens.runs.design.report import Design
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals, law_of_each
from kernsens.runs.table import Table
from kernsens.screening.anova import hsic_anova
from kernsens.screening.convergence import Replay
from kernsens.screening.explanation import Options
from kernsens.screening.finding import Finding, Inputs, explain
from kernsens.screening.inputs.study import Part, open_study
from kernsens.screening.inputs.targets import Weighting
from kernsens.screening.inputs.variables import GAUSSIAN, SOBOLEV, Groups, input_variables
from kernsens.screening.screen_result import Screened, ScreenResult
from kernsens.screening.stagewise.outputs import Outputs, sift
from kernsens.screening.stagewise.sieve import Sieve
from kernsens.screening.streaming.partitioned import Source
from kernsens.screening.streaming.residuals import screen_partitions


@other_parameters_from(hsic_anova)
@serial_blas()
@whole_call()
def screen(
    X: Data,
    y: Data,
    target: Weighting | None = None,
    groups: Groups | None = None,
    per_output: bool = False,
    marginals: Marginals = None,
    *,
    kernel: Kernels = SOBOLEV,
    output_kernel: Kernels = GAUSSIAN,
    drop_missing: bool = False,
    failure_codes: FailureCodes = "auto",
    rng: Seed = None,
    workers: Workers = None,
    progress: Progress = None,
) -> ScreenResult:
    """Find the inputs that matter, from few runs and on any design, and say how much they do.

    It fits a Gaussian process to the inputs found so far, and tests the others against what that
    leaves. Runs may be repeated, related or quasi-random, and inputs may depend on each other.

    Parameters
    ----------
    target : Exceedance or callable, optional
        A function of y to explain in its place. For a threshold, inputs are found from y itself,
        and kept if they move the event.
    marginals : str, distribution, or list, dict or Series of those, optional
        The inputs' laws, as in `emulate`, for the Sobol' shares. By default each is recognised
        from the runs: uniform or normal, as it is or by its logarithm, or else the runs' own.
    kernel, output_kernel : Kernel or list of Kernel
        Of the HSIC-ANOVA shares, as in `hsic_anova`. They have no part in the selection, except
        that a `Curve` says how much each time counts, in all the shares too.
    rng : int or numpy.random.Generator, optional
        The seed of the folds and integrals behind the shares. By default it is fixed.

    Returns
    -------
    ScreenResult
        `selected`, the shares, `explained`, `design`, `emulator` and `convergence`.

    Examples
    --------
    >>> from kernsens.testfunctions import ishigami
    >>> X = np.random.default_rng(0).uniform(-np.pi, np.pi, (100, 100))
    >>> screen(X, ishigami(X[:, :3])).selected()
    ['x1', 'x2', 'x3']
    """
    scheduler, rule = Scheduler(workers, progress), FailureRule.of(drop_missing, failure_codes)
    seed = seed_from(rng)
    if source := Source.of(X, y, target, rule, seed, scheduler):
        in_memory = partial(
            screen, groups=groups, per_output=per_output, marginals=marginals, kernel=kernel,
            output_kernel=output_kernel, rng=rng, **scheduler.arguments,
        )  # fmt: skip
        return screen_partitions(source, in_memory, groups)
    study = open_study(X, y, rule, output_kernel, target, per_output)
    table = study.parts[0].inputs
    variables = input_variables(table, kernel, "rank", groups, anova=True)
    options = Options(
        _laws(table, marginals),
        dict(zip(table.names, variables.kernels, strict=True)),
        output_kernel,
        seed,
        scheduler.for_later(),
    )

    by_time = study.record["times"] is not None and not per_output
    q = len(study.record["output_names"] or "y")
    screened: list[Screened | None] = [None] * q
    for part in reversed(study.parts):  # which ends with the one that has the most runs
        inputs = Inputs(part.inputs, variables.members, variables.names)
        sieve, outputs = inputs.sieve(scheduler), _outputs(part, target, per_output, by_time)
        sifted, replays = sift(sieve, outputs, scheduler), Replay.of(inputs, outputs, sieve.survey)
        kept = inputs.take(rows := inputs.kept_rows)
        for k, output in enumerate(outputs):
            own = options._replace(output_kernel=_own_kernels(part, k, per_output))
            finding = Finding.of(kept, sieve, output.take(rows), sifted[k], own)
            screened[part.places[k] * per_output] = Screened(finding, replays[k], part.inputs.n)

    findings = [each.finding for each in screened if each]
    together, found = findings[0].explanation, np.any([f.found for f in findings], axis=0)
    if per_output and found.any():
        together = explain(
            kept, sieve, _outputs(part, target, False, False)[0].take(rows), found, options
        )
    unknown = np.full(variables.count, np.nan)
    pvalues = np.array([each.finding.pvalues if each else unknown for each in screened])
    failed = study.record["left_out"][part.places[0]] if per_output else study.record["left_out"]
    return ScreenResult(
        **study.record,
        names=list(variables.names),
        pvalue=pvalues if per_output else pvalues[0],
        design=_design(sieve, inputs, findings, len(failed)),
        _screened=screened,
        _together=together,
        _places=part.places if len(study.parts) == 1 and target is None else [],
        _failed=failed,
        _options=options,
        _subject=list(part.observed.names),
    )


def _laws(table: Table, marginals: Marginals) -> list[object]:
    """Checked now, though they are used later."""
    if marginals is None:
        return [None] * table.d
    domain_of(table, list(table.names), None, marginals, SERIAL)
    return law_of_each(marginals, table.names, table.named, None)


def _outputs(
    part: Part, target: Weighting | None, per_output: bool, by_time: bool
) -> list[Outputs]:
    asked, observed = part.outputs.table, part.observed
    if not per_output:
        widths = [getattr(kernel, "bandwidth", None) for kernel in part.outputs.kernels]
        in_units = by_time and target is None and all(isinstance(width, float) for width in widths)
        return [Outputs.of(observed, asked, target, np.array(widths) if in_units else None)]
    return [
        Outputs.of(
            observed.select([k]) if observed.d == asked.d else observed, asked.select([k]), target
        )
        for k in range(asked.d)
    ]


def _own_kernels(part: Part, k: int, per_output: bool) -> Kernels:
    return part.outputs.kernels[k : k + 1] if per_output else part.outputs.kernels


def _design(sieve: Sieve, inputs: Inputs, findings: list[Finding], failed: int) -> Design:
    survey, columns = sieve.survey, np.array(inputs.table.names, object)
    links = [
        Dependence(1.0, first, other)
        for finding in findings
        for first, *others in finding.alike
        for other in others
        if finding.selected[[first, other]].all()
    ]
    names = np.array(inputs.names, object)
    return Design(
        runs=inputs.table.n,
        points=survey.points.n,
        failed=failed,
        related=survey.relation and survey.relation.name.lower(),
        balanced=survey.balance and survey.balance.name.lower(),
        dependent=[columns[own].tolist() for own in linked_sets(sieve.dependences, len(columns))],
        indistinguishable=[names[own].tolist() for own in linked_sets(links, len(names))],
        constant=columns[sieve.constant].tolist(),
    )
