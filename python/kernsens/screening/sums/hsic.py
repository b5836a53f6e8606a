"""The sums of HSIC between each input and each output."""

from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from kernsens import _core
from kernsens._base.costs import COSTS
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Floats, Indices
from kernsens._core import Job
from kernsens.kernels import Kernel
from kernsens.matrices.described import Matrices
from kernsens.matrices.lowrank import FACTOR_COPIES, factor_bytes
from kernsens.matrices.moments import Estimator
from kernsens.matrices.pairs import pair_sums
from kernsens.screening.inputs.reading import read
from kernsens.screening.inputs.samples import Sample
from kernsens.screening.inputs.variables import Variables, in_order
from kernsens.screening.sums.partition import ALL_PAIRS_RUNS
from kernsens.screening.sums.routes import MOST_RANK, Algorithm, factored_routes, with_moments
from kernsens.screening.sums.summaries import Summary


class Needs(NamedTuple):
    """What a test asks for, beyond the sums of the indices."""

    spectra: bool = False
    squared_products: bool = False


@dataclass(frozen=True)
class HSICSums:
    """For kernels of weight 1. Two-dimensional arrays are (outputs, inputs)."""

    n: int
    product: Floats  # ⟨HKH, HLH⟩; NaN from blocks
    u_product: Floats  # ⟨K̃, L̃⟩
    variance: Floats  # of that, under permutation
    squared_product: Floats | None  # Σ (HKH ∘ HLH)² off the diagonal
    inputs: Summary
    outputs: Summary
    kernels: tuple[Kernel, ...]  # of each input's columns in turn, as used
    algorithms: set[Algorithm]  # that were used
    blocks: list[Indices] = field(default_factory=list)  # if only their pairs were visited

    def of_outputs(self, places: list[int]) -> "HSICSums":
        rows = {name: getattr(self, name)[places] for name in ("product", "u_product", "variance")}
        outputs = Summary._make(own[places] for own in self.outputs)
        return replace(self, **rows, squared_product=None, outputs=outputs)

    def hsic(self, estimator: Estimator) -> Floats:
        product = self.u_product if estimator is Estimator.U else self.product
        weights = np.outer(self.outputs.weight, self.inputs.weight)
        return weights * product / estimator.divisor(self.n)


class _Batch(NamedTuple):
    summary: Summary
    kernels: list[list[Kernel]]
    products: Floats | None  # as in factored.py, if it took that route
    for_pairs: Sample | None  # if pairs are still to be visited


def hsic_sums(
    inputs: Variables,
    outputs: list[Sample],
    algorithm: Algorithm,
    needs: Needs,
    scheduler: Scheduler,
) -> HSICSums:
    """The outputs have their moments. Inputs are read a batch at a time, and then let go."""
    n, q = inputs.n, sum(y.count for y in outputs)
    batches, done = _each_batch(inputs, outputs, algorithm, needs, scheduler)
    product, diagonals, squared = sums = np.empty((3, q, inputs.count))
    paired, samples = [], []
    for batch, result in zip(batches, done, strict=True):
        if result.products is not None:
            sums[:2, :, batch] = result.products
        if result.for_pairs:
            paired += batch
            samples.append(result.for_pairs)

    x = Summary.concatenate((r.summary for r in done), np.argsort(np.concatenate(batches)))
    y = Summary.of_all(outputs, needs.spectra)
    if needs.squared_products:  # where pairs are out of reach
        squared[:] = expected_squares(x, y, n)
    if samples:
        exact = over_pairs(samples, outputs, needs.squared_products, scheduler)
        sums[: len(exact), :, paired] = exact
    by_variable = in_order(batches, (result.kernels for result in done))
    return HSICSums(
        n,
        *u_products(product, diagonals, x, y, n),
        squared if needs.squared_products else None,
        x,
        y,
        tuple(chain(*by_variable)),
        {Algorithm.PAIRWISE if r.products is None else Algorithm.FACTORED for r in done},
    )


def u_products(
    product: Floats, diagonals: Floats, x: Summary, y: Summary, n: int
) -> tuple[Floats, Floats, Floats]:
    """`product`, `u_product` and `variance`, which are exactly 0 for what doesn't vary."""
    product = np.where(np.outer(y.norm > 0, x.norm > 0), product, 0.0)
    u_product = _core.u_product(product, diagonals, np.outer(y.trace, x.trace), n)
    variance = 2 * np.outer(y.u_norm, x.u_norm) / Estimator.U.divisor(n)
    return product, np.where(np.outer(y.u_norm > 0, x.u_norm > 0), u_product, 0.0), variance


def expected_squares(x: Summary, y: Summary, n: int) -> Floats:
    """The mean of `squared_product` under independence."""
    return np.outer(y.norm - y.diagonal_norm, x.norm - x.diagonal_norm) / (n * (n - 1))


def _each_batch(
    inputs: Variables,
    outputs: list[Sample],
    algorithm: Algorithm,
    needs: Needs,
    scheduler: Scheduler,
) -> tuple[list[list[int]], list[_Batch]]:
    """Batches are tasks. But if just one is not sortable, it shares out its own pairs instead."""
    n, q, batches = inputs.n, sum(y.count for y in outputs), inputs.batches()
    slow = [batch for batch in batches if not is_sortable(inputs, batch[0])]
    alone = slow if len(slow) == 1 else []
    shared = [batch for batch in batches if batch not in alone]
    if len(batches) > 1 and algorithm is not Algorithm.PAIRWISE:
        for y in outputs:  # here, rather than in every task
            if y.layout is not None:
                y.factors()
    options = outputs, algorithm, needs, inputs.count
    per_value = (2 + q) * COSTS.sort + bool(slow) * min(n, ALL_PAIRS_RUNS) * COSTS.exponential
    most_factored = 0 if alone else max(map(len, slow), default=0)
    done = scheduler.map(
        _batch,
        ((inputs.select(batch), *options, SERIAL) for batch in shared),
        count=len(shared),
        seconds=n * inputs.count * per_value,
        label="Inputs",
        blas=True,
        task_bytes=most_factored
        and FACTOR_COPIES * min(8 * n * MOST_RANK * most_factored, factor_bytes()),
    )
    return shared + alone, done + [_batch(inputs.select(b), *options, scheduler) for b in alone]


def is_sortable(inputs: Variables, variable: int) -> bool:
    first, *others = inputs.members[variable]
    return not others and inputs.kernels[first]._sweep() is not None


def _batch(
    inputs: Variables,
    outputs: list[Sample],
    algorithm: Algorithm,
    needs: Needs,
    d: int,
    scheduler: Scheduler,
) -> _Batch:
    x = with_moments(read(inputs), algorithm, sum(y.count for y in outputs), scheduler)
    products = None
    if routes := factored_routes(x, outputs, algorithm, d):
        products = np.concatenate([route.prepare()() for route in routes], axis=1)
    x.forget_factors()
    for_pairs = not routes or (needs.squared_products and x.n <= ALL_PAIRS_RUNS)
    return _Batch(Summary.of(x, needs.spectra), x.kernels, products, x if for_pairs else None)


def over_pairs(
    inputs: list[Sample], outputs: list[Sample], squares: bool, scheduler: Scheduler
) -> Floats:
    """As in factored.py, followed if asked by the off-diagonal sum of squared products."""
    x, y = (
        Matrices.concatenate([s.centred(Estimator.V) for s in side]) for side in (inputs, outputs)
    )
    of_x, of_y = (np.concatenate([s.diagonals() for s in side]) for side in (inputs, outputs))
    sums = pair_sums(Job.SQUARES if squares else Job.PLAIN, x, y, scheduler, diagonal=False).T
    diagonals = of_y @ of_x.T
    products = [sums[:, : x.count] + diagonals, diagonals]
    return np.array([*products, sums[:, x.count :]] if squares else products)
