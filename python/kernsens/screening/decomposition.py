"""Single terms of the HSIC-ANOVA decomposition, and Shapley effects."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations, islice
from typing import Any, TypeAlias

import numpy as np

from kernsens._base.blas import serial_blas
from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Data, Floats, Progress, Seed, Workers
from kernsens._base.validate import choice, seed_from
from kernsens.kernels.columns import Kernels
from kernsens.matrices.described import Matrices
from kernsens.matrices.pairs import pair_sums
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals
from kernsens.runs.table import position
from kernsens.screening.anova import decomposition_fields, output_weights, shared_fields, shares
from kernsens.screening.inputs.samples import read
from kernsens.screening.inputs.study import Findings, Study, open_study
from kernsens.screening.inputs.targets import Weighting
from kernsens.screening.inputs.variables import GAUSSIAN, SOBOLEV, Groups, input_columns
from kernsens.screening.results import InteractionResult, ShapleyResult
from kernsens.screening.sums.anova import divisor
from kernsens.screening.sums.blocks import Block, Design, design

# A block's terms and then its joint sum, from its inputs and output, with or without the diagonal.
_Sums: TypeAlias = Callable[[Matrices, Matrices, Scheduler, bool], Floats]

MOST_SUBSETS = 2**21
_PANEL = 64  # inputs whose products with the output are contracted with the rest at once


@serial_blas()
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
    drop_missing: bool = False,
    failure_codes: FailureCodes = "auto",
    rng: Seed = None,
    workers: Workers = None,
    progress: Progress = None,
) -> InteractionResult:
    """The share of the dependence that belongs to each subset of inputs, and to no smaller one.

    `subsets` lists tuples of names or indices. None is all pairs, and "all" is every subset, whose
    terms sum to 1. The other arguments are those of `hsic_anova`.
    """
    scheduler = Scheduler(workers, progress)
    study = open_study(X, y, FailureRule.of(drop_missing, failure_codes), output_kernel, target)
    inputs = input_columns(study.parts[0].inputs, kernel, marginals, groups, anova=True)
    chosen = _subsets(inputs.names, subsets)
    seed = seed_from(rng)
    plan = design(inputs, kernel, estimator, block_size, check_independence, seed, scheduler)
    fields = _decompose(study, plan, estimator, scheduler, "index", partial(_terms, subsets=chosen))
    named = [tuple(inputs.names[i] for i in subset) for subset in chosen]
    return InteractionResult(**fields, subsets=named)


@serial_blas()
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
    drop_missing: bool = False,
    failure_codes: FailureCodes = "auto",
    rng: Seed = None,
    workers: Workers = None,
    progress: Progress = None,
) -> ShapleyResult:
    """Shares that sum to 1: every term of the decomposition, split evenly among its inputs.

    By quadrature rather than over subsets (Mohammadi, Chau and Muandet, arXiv 2505.16516). The
    arguments are those of `hsic_anova`.
    """
    scheduler = Scheduler(workers, progress)
    study = open_study(X, y, FailureRule.of(drop_missing, failure_codes), output_kernel, target)
    inputs = input_columns(study.parts[0].inputs, kernel, marginals, groups, anova=True)
    seed = seed_from(rng)
    plan = design(inputs, kernel, estimator, block_size, check_independence, seed, scheduler)
    return ShapleyResult(**_decompose(study, plan, estimator, scheduler, "shapley", _shapley))


def _decompose(
    study: Study, plan: Design, estimator: str, scheduler: Scheduler, field: str, sums: _Sums
) -> dict[str, Any]:
    outputs = study.parts[0].outputs
    sample = read(outputs)
    blocks = plan.map(_block, [sample], scheduler, estimator, sums)
    hsic = np.mean(blocks, axis=0)[None] * output_weights([sample])
    joint = hsic[:, -1]
    found = Findings(
        {"joint": joint, field: shares(hsic[:, :-1], joint, outputs)},
        shared_fields(plan, estimator),
        tuple(sample.kernels),
    )
    return decomposition_fields(study, [found])


def _block(block: Block, scheduler: Scheduler, estimator: str, sums: _Sums) -> Floats:
    inputs, output = block.matrices(estimator, scheduler)
    return sums(inputs, output, scheduler, estimator == "v") / divisor(inputs.n, estimator)


def _terms(
    inputs: Matrices,
    output: Matrices,
    scheduler: Scheduler,
    diagonal: bool,
    subsets: list[tuple[int, ...]],
) -> Floats:
    d, values = inputs.count, np.empty(len(subsets) + 1)
    values[-1] = pair_sums("anova", inputs, output, scheduler, diagonal=diagonal)[-1, 0]
    if len(subsets) > 4 * d and all(len(subset) == 2 for subset in subsets):
        # As a matrix product, a pair costs one multiply-add instead of two evaluations.
        both, table = Matrices.concatenate([inputs, output]), np.empty((d, d))
        for panel in spans(d, _PANEL):
            weighted = both.combine([(j, d) for j in range(panel.start, panel.stop)])
            earlier = inputs.combine([(i,) for i in range(panel.stop)])
            table[: panel.stop, panel] = pair_sums(
                "plain", earlier, weighted, scheduler, diagonal=diagonal
            )
        values[:-1] = table[tuple(np.sort(subsets).T)]
        return values
    for some in spans(len(subsets), 4096):
        products = inputs.combine(subsets[some])
        values[some] = pair_sums("plain", products, output, scheduler, diagonal=diagonal)[:, 0]
    return values


def _shapley(inputs: Matrices, output: Matrices, scheduler: Scheduler, diagonal: bool) -> Floats:
    points, weights = np.polynomial.legendre.leggauss(_node_count(inputs, diagonal))
    d, effects = inputs.count, np.zeros(inputs.count)
    for t, weight in zip((points + 1) / 2, weights / 2, strict=True):
        sums = pair_sums("anova", inputs.scaled(t), output, scheduler, diagonal=diagonal)
        effects += weight / t * sums[d : 2 * d, 0]  # the total of t k_i is t k_i Π (1 + t k_j)
    return np.append(effects, effects.sum())


def _node_count(inputs: Matrices, diagonal: bool) -> int:
    """⌈d/2⌉ nodes are exact. Fewer reach 1e-10 on exp(t Σ k_j), which the integrand resembles."""
    sizes = inputs.take(slice(1024)).diagonals()  # which bound the entries of a kernel
    # Off the diagonal Σ k_j has mean zero, and rarely passes 3 of these standard deviations.
    reach = sizes.sum(axis=0).max() if diagonal else 3 * math.sqrt(np.square(sizes).mean(1).sum())
    for count in range(1, (inputs.count + 1) // 2):
        log_remainder = 4 * math.lgamma(count + 1) - 3 * math.lgamma(2 * count + 1)
        if reach ** (2 * count) * math.exp(log_remainder) / (2 * count + 1) < 1e-10:
            return count
    return (inputs.count + 1) // 2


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
