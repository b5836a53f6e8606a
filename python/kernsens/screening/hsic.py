"""HSIC of each input on its own (Gretton, Bousquet, Smola and Schölkopf 2005; Da Veiga 2015)."""

from kernsens._base.blas import serial_blas
from kernsens._base.progress import whole_call
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Progress, Seed, Workers
from kernsens._base.validate import member, seed_from
from kernsens.kernels.columns import Kernels
from kernsens.matrices.moments import Estimator
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals
from kernsens.screening.analyses.hsic import HSICRequest, hsic_in_memory
from kernsens.screening.inputs.targets import Weighting
from kernsens.screening.inputs.variables import GAUSSIAN, Groups
from kernsens.screening.results import HSICResult
from kernsens.screening.streaming.partitioned import Source, hsic_of_partitions
from kernsens.screening.sums.routes import Algorithm


@serial_blas()
@whole_call()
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
    block_size: int | str = "auto",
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
        A function of y that weighs the runs: the dependence within an event. It is a V-statistic,
        except on blocks.
    groups : dict, optional
        {name: columns} to treat as one input each. The other columns follow on their own.
    per_output : bool
        Analyse each of the q outputs on its own and give (q, d) arrays. A failed run is then
        lost only to the outputs that it lacks.
    algorithm : {"auto", "pairwise", "factored"}
        "pairwise" takes n² steps and "factored" n log n, for the same numbers.
    block_size : int or "auto"
        Above 20,000 runs, "auto" averages over random blocks of about 4,000 wherever only all pairs
        would be exact: mostly for groups and for joint outputs. A number sets the size for every
        input; n or more is exact.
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
    request = HSICRequest(
        kernel, output_kernel, marginals, member("estimator", estimator, Estimator), test,
        permutations, groups, per_output, check_design, None if rng is None else seed_from(rng),
        Scheduler(workers, progress), condition, Algorithm.named(algorithm), block_size,
    )  # fmt: skip
    rule = FailureRule.of(drop_missing, failure_codes)
    if source := Source.of(X, y, target, rule, request.seed, request.scheduler):
        return hsic_of_partitions(source, request)
    return hsic_in_memory(X, y, rule, target, request)
