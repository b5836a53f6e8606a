"""Single terms of the HSIC-ANOVA decomposition, and Shapley effects."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations, islice
from typing import Any, TypeAlias

import numpy as np

from kernsens._base.blas import serial_blas
from kernsens._base.docstrings import other_parameters_from
from kernsens._base.progress import whole_call
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats, Progress, Seed, Workers
from kernsens._base.validate import choice, member, seed_from
from kernsens.kernels.columns import Kernels
from kernsens.matrices.described import Matrices
from kernsens.matrices.moments import Estimator
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals
from kernsens.runs.table import position
from kernsens.screening.analyses.terms import shares
from kernsens.screening.anova import hsic_anova
from kernsens.screening.inputs.reading import read
from kernsens.screening.inputs.study import PartResult, Study, open_study
from kernsens.screening.inputs.targets import Weighting
from kernsens.screening.inputs.variables import GAUSSIAN, SOBOLEV, Groups, input_variables
from kernsens.screening.results import InteractionResult, ShapleyResult
from kernsens.screening.setting import Arguments, Setting, shared_fields
from kernsens.screening.sums.anova import JOINT
from kernsens.screening.sums.blocks import Block
from kernsens.screening.sums.terms import shapley_sums, subset_sums

_Sums: TypeAlias = Callable[[Matrices, Matrices, Scheduler, bool], Floats]  # as in terms.py

MOST_SUBSETS = 2**21


@other_parameters_from(hsic_anova)
@serial_blas()
@whole_call()
def hsic_interactions(
    X: Data,
    y: Data,
    subsets: Iterable[Sequence[str | int]] | str | None = None,
    *,
    kernel: Kernels = SOBOLEV,
    output_kernel: Kernels = GAUSSIAN,
    marginals: Marginals = "rank",
    estimator: str = "u",
    block_size: int | str = "auto",
    target: Weighting | None = None,
    groups: Groups | None = None,
    check_independence: bool = True,
    check_design: bool = True,
    drop_missing: bool = False,
    failure_codes: FailureCodes = "auto",
    rng: Seed = None,
    workers: Workers = None,
    progress: Progress = None,
) -> InteractionResult:
    """The share of the dependence that belongs to each subset of inputs, and to no smaller one.

    Parameters
    ----------
    subsets : list of tuple or "all", optional
        Tuples of names or indices; by default all pairs. The terms of "all" subsets sum to 1.

    Returns
    -------
    InteractionResult
    """
    statistic, scheduler = member("estimator", estimator, Estimator), Scheduler(workers, progress)
    study = open_study(X, y, FailureRule.of(drop_missing, failure_codes), output_kernel, target)
    checks = check_independence, check_design
    given = Arguments(kernel, marginals, groups, statistic, block_size, *checks, seed_from(rng))
    names = input_variables(study.parts[0].inputs, kernel, marginals, groups, anova=True).names
    chosen, setting = _subsets(names, subsets), Setting.of(study.parts[0], given, scheduler)
    fields = _decompose(study, setting, scheduler, "index", partial(subset_sums, subsets=chosen))
    named = [tuple(names[i] for i in subset) for subset in chosen]
    return InteractionResult(**fields, subsets=named)


@other_parameters_from(hsic_anova)
@serial_blas()
@whole_call()
def hsic_shapley(
    X: Data,
    y: Data,
    *,
    kernel: Kernels = SOBOLEV,
    output_kernel: Kernels = GAUSSIAN,
    marginals: Marginals = "rank",
    estimator: str = "u",
    block_size: int | str = "auto",
    target: Weighting | None = None,
    groups: Groups | None = None,
    check_independence: bool = True,
    check_design: bool = True,
    drop_missing: bool = False,
    failure_codes: FailureCodes = "auto",
    rng: Seed = None,
    workers: Workers = None,
    progress: Progress = None,
) -> ShapleyResult:
    """Shares that sum to 1: every term of the decomposition, split evenly among its inputs.

    By quadrature rather than over subsets (Mohammadi, Chau and Muandet, arXiv 2505.16516).

    Parameters
    ----------

    Returns
    -------
    ShapleyResult
    """
    statistic, scheduler = member("estimator", estimator, Estimator), Scheduler(workers, progress)
    study = open_study(X, y, FailureRule.of(drop_missing, failure_codes), output_kernel, target)
    checks = check_independence, check_design
    given = Arguments(kernel, marginals, groups, statistic, block_size, *checks, seed_from(rng))
    setting = Setting.of(study.parts[0], given, scheduler)
    return ShapleyResult(**_decompose(study, setting, scheduler, "shapley", shapley_sums))


def _decompose(
    study: Study, setting: Setting, scheduler: Scheduler, field: str, sums: _Sums
) -> dict[str, Any]:
    blocks, outputs = setting.blocks(scheduler), setting.outputs
    sample = read(outputs)
    each = blocks.map(_block_terms, [sample], scheduler, sums)
    terms = sample.weight * np.mean(each, axis=0)[None]
    by_output: dict[str, Floats | None] = {"joint": terms[:, JOINT], field: shares(terms, outputs)}
    result = PartResult(by_output, shared_fields(blocks), {0: sample.kernels[0]})
    return study.fields([result])


def _block_terms(block: Block, scheduler: Scheduler, sums: _Sums) -> Floats:
    inputs, output = block.matrices(scheduler)
    return sums(inputs, output, scheduler, block.estimator.has_diagonal) / block.divisor


def _subsets(
    names: tuple[str, ...], subsets: Iterable[Sequence[str | int]] | str | None
) -> list[tuple[int, ...]]:
    d = len(names)
    if subsets is None or isinstance(subsets, str):
        choice("subsets, if not a list,", subsets, (None, "all"))
        count = 2**d - 1 if subsets else math.comb(d, 2)
        _require_few(count)
        sizes = range(1, d + 1) if subsets else [2]
        chosen = [subset for size in sizes for subset in combinations(range(d), size)]
    else:
        listed = list(islice(subsets, MOST_SUBSETS + 1))
        _require_few(len(listed))
        if not all(isinstance(s, Iterable) and not isinstance(s, str) for s in listed):
            raise TypeError("subsets must list tuples of inputs, such as [('x1', 'x2'), ('x3',)]")
        chosen = [tuple(position(names, key, "subsets") for key in subset) for subset in listed]
        if not all(0 < len(subset) == len(set(subset)) for subset in chosen):
            raise ValueError("each subset must list at least one input, and each only once")
    if not chosen:
        raise ValueError("there are no subsets to analyse: pairs need at least 2 inputs")
    return chosen


def _require_few(count: int) -> None:
    if count > MOST_SUBSETS:
        size = f"{count:,}" if count < 1e15 else f"about 10^{round(math.log10(count))}"
        raise ValueError(
            f"that is {size} subsets or more, and the limit is {MOST_SUBSETS:,}: screen the inputs "
            "first, or use hsic_shapley or the total indices, which cover all subsets"
        )
