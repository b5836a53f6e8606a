"""The sums of HSIC in linear time: exact where a route allows that, or else over random blocks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np

from kernsens._base.costs import COSTS
from kernsens._base.schedule import SERIAL, Scheduler, spans
from kernsens._base.types import Floats, Indices
from kernsens.matrices.moments import Estimator
from kernsens.screening.inputs.reading import read
from kernsens.screening.inputs.samples import Sample, in_blocks
from kernsens.screening.inputs.variables import Variables, in_order
from kernsens.screening.sums import shuffled
from kernsens.screening.sums.draws import Draws
from kernsens.screening.sums.hsic import (
    HSICSums,
    Needs,
    hsic_sums,
    is_sortable,
    over_pairs,
    u_products,
)
from kernsens.screening.sums.partition import (
    ALL_PAIRS_ADVICE,
    ALL_PAIRS_RUNS,
    partition,
    runs_per_block,
)
from kernsens.screening.sums.routes import Algorithm, NotFactorableError, with_moments
from kernsens.screening.sums.summaries import Summary

_VALUES_AT_ONCE = 2**24  # of inputs, to bound memory
_PASSES = 3  # over half of a block's pairs, for a variable that can't be sorted


class Pairing(NamedTuple):
    """Which pairs of runs a call is to visit, and how."""

    algorithm: Algorithm
    block_size: int  # where there are blocks; n or more if there are to be none
    seed: int

    @classmethod
    def of(
        cls, n: int, algorithm: Algorithm, block_size: int | str, estimator: Estimator, seed: int
    ) -> "Pairing":
        """From the arguments of `hsic`. A named algorithm is exact, and a named size is for all."""
        size = runs_per_block(n, estimator, block_size)
        if size == n or (block_size == "auto" and algorithm is not Algorithm.AUTO):
            return cls(algorithm, n, seed)
        return cls(Algorithm.LINEAR if block_size == "auto" else Algorithm.PAIRWISE, size, seed)


class Summed(NamedTuple):
    """Some of the inputs, which took the same route."""

    places: list[int]
    inputs: Variables
    outputs: list[Sample]
    sums: HSICSums


def sums_by_route(
    inputs: Variables, outputs: list[Sample], pairing: Pairing, needs: Needs, scheduler: Scheduler
) -> Iterator[Summed]:
    """`Algorithm.LINEAR` leaves to the blocks what it can't do, and `PAIRWISE` everything."""
    algorithm, left = pairing.algorithm, list(range(inputs.count))
    if pairing.block_size >= inputs.n:
        _announce_pairs(inputs, outputs, algorithm, scheduler)
        outputs = [with_moments(y, algorithm, inputs.count, scheduler) for y in outputs]
        yield Summed(left, inputs, outputs, hsic_sums(inputs, outputs, algorithm, needs, scheduler))
        return
    if algorithm is Algorithm.LINEAR:
        with suppress(NotFactorableError):
            outputs = [with_moments(y, algorithm, inputs.count, scheduler) for y in outputs]
            while left:
                places = [v for v in left if is_sortable(inputs, v)] or left
                some = inputs.select(places)
                sums = hsic_sums(some, outputs, algorithm, needs, scheduler)
                yield Summed(places, some, outputs, sums)
                left = sorted(set(left) - set(places))
    if left:
        blocks = partition(inputs.n, pairing.block_size, pairing.seed)
        scheduler.expect(pair_seconds(inputs.select(left), outputs, pairing.block_size))
        for span in spans(len(left), max(_VALUES_AT_ONCE // inputs.table.n, 1)):
            some = inputs.select(left[span])
            yield Summed(
                left[span], some, outputs, _averaged(some, outputs, blocks, needs, scheduler)
            )


def _announce_pairs(
    inputs: Variables, outputs: list[Sample], algorithm: Algorithm, scheduler: Scheduler
) -> None:
    """For the inputs that may have to visit all pairs."""
    if inputs.n <= ALL_PAIRS_RUNS or algorithm is Algorithm.FACTORED:
        return
    slow = list(range(inputs.count))
    if algorithm is Algorithm.AUTO and all(y.sortable for y in outputs):
        slow = [v for v in slow if len(inputs.members[v]) > 1]
    if slow:
        scheduler.expect(pair_seconds(inputs.select(slow), outputs, inputs.n), ALL_PAIRS_ADVICE)


def pair_seconds(inputs: Variables, outputs: Sequence[Sample], block_size: int) -> float:
    """Of visiting the pairs within blocks of that size."""
    per_pair = COSTS.exponential * inputs.table.d
    per_pair += sum(y.seconds_per_entry * (1 if y.sortable else _PASSES) for y in outputs)
    return per_pair * inputs.n * block_size / 2


def permuted_in_blocks(
    x: Sample, y: Sample, blocks: list[Indices], scheduler: Scheduler, active: Indices, draws: Draws
) -> Floats:
    """(active inputs, draws): the U-statistic, with each block shuffled apart from the others."""
    each = in_blocks([x.subset(active), y], blocks)
    per_pair = x.seconds_per_entry + draws.count * y.seconds_per_entry
    parts = scheduler.map(
        _permuted_block,
        ((*pair, draws.in_block(number)) for number, pair in enumerate(each)),
        count=len(blocks),
        seconds=per_pair * x.n * len(blocks[0]) / 2,
        label="Permutations",
        blas=True,
    )
    return np.asarray(np.mean(parts, axis=0) * Estimator.U.divisor(x.n))


def _permuted_block(x: Sample, y: Sample, draws: Draws) -> Floats:
    inputs, output = x.centred(Estimator.U), y.centred(Estimator.U)
    pieces = draws.split(x.n, shuffled.SHARED_DRAWS)
    sums = [shuffled.by_pairs(inputs, output, Estimator.U, piece) for piece in pieces]
    return np.hstack(sums) / Estimator.U.divisor(x.n)


class _Block(NamedTuple):
    """Its U-statistics, as (outputs, inputs), and their variance under permutation."""

    hsic: Floats
    variance: Floats
    inputs: Summary
    outputs: Summary


def _averaged(
    inputs: Variables,
    outputs: list[Sample],
    blocks: list[Indices],
    needs: Needs,
    scheduler: Scheduler,
) -> HSICSums:
    n, batches = inputs.n, inputs.batches()
    samples = scheduler.map(
        read,
        ((inputs.select(batch),) for batch in batches),
        count=len(batches),
        seconds=COSTS.sort * n * inputs.table.d,
        label="Inputs",
        blas=True,
    )
    each = enumerate(in_blocks([*samples, *outputs], blocks))
    done = scheduler.map(
        _block,
        ((own[: len(samples)], own[len(samples) :], n, needs.spectra and not k) for k, own in each),
        count=len(blocks),
        seconds=pair_seconds(inputs, outputs, len(blocks[0])),
        label="Blocks of runs",
        blas=True,
    )
    values, variances, of_inputs, of_outputs = zip(*done, strict=True)
    order, divisor = np.argsort(np.concatenate(batches)), Estimator.U.divisor(n)
    u_product = divisor * np.mean(values, axis=0)[:, order]
    by_variable = in_order(batches, (sample.kernels for sample in samples))
    are_sortable = all(y.sortable for y in outputs)  # and may then be too rare for blocks to see
    return HSICSums(
        n,
        np.full(u_product.shape, np.nan),
        u_product,
        (divisor / len(blocks)) ** 2 * np.sum(variances, axis=0)[:, order],
        None,
        Summary.concatenate([Summary.mean(of_inputs)], order),
        Summary.of_all(outputs, needs.spectra) if are_sortable else Summary.mean(of_outputs),
        tuple(chain(*by_variable)),
        {Algorithm.PAIRWISE},
        blocks,
    )


def _block(inputs: list[Sample], outputs: list[Sample], n: int, spectra: bool) -> _Block:
    """Its summaries are scaled to all n runs."""
    x, y = Summary.of_all(inputs, spectra), Summary.of_all(outputs, spectra)
    size, divisor = inputs[0].n, Estimator.U.divisor(inputs[0].n)
    product, diagonals = over_pairs(inputs, outputs, False, SERIAL)
    _, u_product, variance = u_products(product, diagonals, x, y, size)
    return _Block(u_product / divisor, variance / divisor**2, x.scaled(size, n), y.scaled(size, n))
