"""HSIC of each input with each output, by whichever route is faster."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Floats
from kernsens.kernels import Kernel
from kernsens.matrices.described import Matrices
from kernsens.matrices.moments import is_sortable, u_product
from kernsens.matrices.pairs import pair_sums, seconds_per_pair
from kernsens.screening.inputs.samples import Product, Sample, kernels_by_variable, read
from kernsens.screening.inputs.variables import Columns, in_order
from kernsens.screening.sums import factored
from kernsens.screening.sums.factored import Side, has_factor
from kernsens.screening.sums.summaries import (
    FACTOR_COPIES,
    Profile,
    Variables,
    dense_factors,
    factor_bytes,
    sortable,
    summarise,
)

MOST_RANK = 1000
_EXACT_GAMMA_RUNS = 20_000
_READ_SECONDS = 4e-8  # per value, from the table to the moments
_ENTRY_SECONDS = 0.3e-9


class NotFactorableError(ValueError):
    """The factored route does not apply."""


@dataclass(frozen=True)
class Marginal:
    """Sums for kernels of weight 1. Two-dimensional arrays are (outputs, inputs)."""

    n: int
    product: Floats  # ⟨HKH, HLH⟩
    u_product: Floats  # ⟨K̃, L̃⟩
    squared_product: Floats | None  # Σ (HKH ∘ HLH)² off the diagonal, if asked for
    inputs: Profile
    outputs: Profile
    kernels: list[list[Kernel]]  # of each input's columns
    algorithm: str

    def hsic(self, estimator: str) -> Floats:
        weights = np.outer(self.outputs.weight, self.inputs.weight)
        if estimator == "u":
            return weights * self.u_product / (self.n * (self.n - 3))
        return weights * self.product / self.n**2


class _Request(NamedTuple):
    algorithm: str
    test: str | None
    d: int
    q: int


class _Batch(NamedTuple):
    profile: Profile
    kernels: list[list[Kernel]]
    products: Floats | None  # from the factored route
    variables: Variables | None  # if pairs are still to be visited


def summarise_for(sample: Sample, algorithm: str, partners: int, scheduler: Scheduler) -> Variables:
    """With a dense factor if the sample needs one and it is worth the search."""
    dense, n = None, sample.shape[1]
    if algorithm != "pairwise" and not sortable(sample):
        max_rank = min(MOST_RANK, max(int(0.9 * n), 32))
        if algorithm == "auto":  # spend on it at most a third of what all pairs would cost
            budget = (3 + partners) * n * n / 6 * _ENTRY_SECONDS
            by_work, by_steps = math.sqrt(budget / (1e-10 * n)), budget / 3e-5
            max_rank = int(min(MOST_RANK, by_work, by_steps, n / 8))
        if max_rank >= 8:
            dense = dense_factors(sample.matrices(), max_rank)
        if dense is None and algorithm == "factored":
            raise NotFactorableError(
                f"algorithm='factored' does not apply to {_describe(sample)}: it has no running "
                f"sums, and no factor of rank {max_rank} or less that fits in "
                f"{factor_bytes() / 1e9:.2g} GB. Use algorithm='auto'"
            )
    return summarise(sample, scheduler, dense)


def analyse(
    inputs: Columns, outputs: list[Variables], algorithm: str, test: str | None, pool: Scheduler
) -> Marginal:
    n, q = inputs.n, sum(y.count for y in outputs)
    request = _Request(algorithm, test, inputs.count, q)
    sides = [Side(y) for y in outputs]
    if algorithm == "factored" or (algorithm == "auto" and n > 128):
        sides = [side.with_factors() if has_factor(side.variables) else side for side in sides]

    batches = inputs.batches()
    slow = [b for b in batches if not _is_sortable(inputs, b)]
    alone = slow if len(slow) == 1 else []  # which then shares out its own pairs
    quick = [b for b in batches if b not in alone]
    factored = max((len(b) for b in slow if b not in alone), default=0)  # variables in one task
    done = pool.map(
        _batch,
        ((inputs.select(b), sides, request, SERIAL) for b in quick),
        count=len(quick),
        seconds=n * inputs.count * (_READ_SECONDS + 2e-8 * q + bool(slow) * n * _ENTRY_SECONDS),
        label="Inputs",
        blas=True,
        task_bytes=FACTOR_COPIES * min(8 * n * MOST_RANK * factored, factor_bytes()),
    ) + [_batch(inputs.select(b), sides, request, pool) for b in alone]
    batches = quick + alone

    sums = np.empty((3, q, inputs.count))
    for batch, result in zip(batches, done, strict=True):
        if result.products is not None:
            sums[:2, :, batch] = result.products
    waiting = [(b, r.variables) for b, r in zip(batches, done, strict=True) if r.variables]
    paired = [v for b, _ in waiting for v in b]
    if waiting:
        exact = pairwise_products([x for _, x in waiting], outputs, test == "gamma", pool)
        sums[: len(exact), :, paired] = exact

    places = np.argsort(np.concatenate(batches))
    x = Profile(*(np.concatenate(f)[places] for f in zip(*(r.profile for r in done), strict=True)))
    profiles = [y.profile(test == "spectral") for y in outputs]
    y = Profile(*map(np.concatenate, zip(*profiles, strict=True)))
    product = np.where(np.outer(y.norm, x.norm) > 0, sums[0], 0.0)
    unbiased = u_product(product, sums[1], np.outer(y.trace, x.trace), n)
    squared = None
    if test == "gamma":  # where pairs are out of reach, its mean under independence
        squared = np.outer(y.norm - y.diagonal_norm, x.norm - x.diagonal_norm) / (n * (n - 1))
        squared[:, paired] = sums[2][:, paired]
    routes = {"pairwise" if result.products is None else "factored" for result in done}
    return Marginal(
        n,
        product,
        np.where((y.u_norm[:, None] > 0) & (x.u_norm > 0), unbiased, 0.0),
        squared,
        x,
        y,
        in_order(batches, [result.kernels for result in done]),
        routes.pop() if len(routes) == 1 else "mixed",
    )


def pairwise_products(
    inputs: list[Variables], outputs: list[Variables], squares: bool, scheduler: Scheduler
) -> Floats:
    """As `factored.products`, followed if asked by the off-diagonal sum of squared products."""
    x, y = (Matrices.concatenate([v.centred("v") for v in side]) for side in (inputs, outputs))
    x_diagonal, y_diagonal = (
        np.concatenate([v.in_run_order(v.moments.diagonal) for v in side])
        for side in (inputs, outputs)
    )
    sums = pair_sums("squares" if squares else "plain", x, y, scheduler, diagonal=False).T
    diagonals = y_diagonal @ x_diagonal.T
    results = [sums[:, : x.count] + diagonals, diagonals]
    return np.array([*results, sums[:, x.count :]] if squares else results)


def _is_sortable(inputs: Columns, batch: list[int]) -> bool:
    first, *others = inputs.members[batch[0]]
    return not others and is_sortable(inputs.kernels[first])


def _batch(columns: Columns, outputs: list[Side], request: _Request, pool: Scheduler) -> _Batch:
    x = summarise_for(read(columns), request.algorithm, request.q, pool)
    products = None
    if request.algorithm != "pairwise":
        seconds = sum(factored.seconds(x, y.variables) for y in outputs)
        if request.algorithm == "factored" or seconds < _pairwise_seconds(x, request):
            side, outputs = factored.prepared(Side(x), outputs)
            products = np.concatenate([factored.products(side, y) for y in outputs], axis=1)
    keep = products is None or (request.test == "gamma" and x.n <= _EXACT_GAMMA_RUNS)
    profile = x.profile(request.test == "spectral")
    variables = replace(x, dense=None) if keep else None
    return _Batch(profile, kernels_by_variable(x.sample), products, variables)


def _pairwise_seconds(x: Variables, request: _Request) -> float:
    """This batch's share of a pass over all pairs."""
    own = x.sample.seconds_per_entry()
    shared = request.q * _ENTRY_SECONDS * x.count / request.d
    per_pair = seconds_per_pair(own, shared, x.count, request.q)
    return per_pair * x.n**2 / 2 + 1e-8 * x.n * x.count


def _describe(sample: Sample) -> str:
    return "this product of kernels" if isinstance(sample, Product) else repr(sample.kernel)
