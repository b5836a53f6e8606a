"""First-order and total HSIC-ANOVA indices (Da Veiga, arXiv 2101.05487)."""

from kernsens._base.blas import serial_blas
from kernsens._base.docstrings import other_parameters_from
from kernsens._base.progress import whole_call
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Progress, Seed, Workers
from kernsens._base.validate import member, seed_from
from kernsens.kernels.columns import Kernels
from kernsens.matrices.moments import Estimator
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals
from kernsens.screening.analyses.anova import ANOVARequest, anova_in_memory
from kernsens.screening.hsic import hsic
from kernsens.screening.inputs.targets import Weighting
from kernsens.screening.inputs.variables import GAUSSIAN, SOBOLEV, Groups
from kernsens.screening.results import ANOVAResult
from kernsens.screening.setting import Arguments
from kernsens.screening.streaming.partitioned import Source, anova_of_partitions


@other_parameters_from(hsic)
@serial_blas()
@whole_call()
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
        about 4,000. With over 130,000 runs of 24 inputs or more, it first finds the influential
        inputs on a sample, and then visits smaller blocks with those alone. A number sets the size;
        n or more is exact.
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
    statistic, checks = (
        member("estimator", estimator, Estimator),
        (check_independence, check_design),
    )
    given = Arguments(kernel, marginals, groups, statistic, block_size, *checks, seed_from(rng))
    scheduler, rule = Scheduler(workers, progress), FailureRule.of(drop_missing, failure_codes)
    request = ANOVARequest(
        given, output_kernel, test, stderr, permutations, per_output, rng is not None, scheduler
    )
    if source := Source.of(X, y, target, rule, given.seed, scheduler):
        return anova_of_partitions(source, request)
    return anova_in_memory(X, y, rule, target, request)
