"""The sums of HSIC-ANOVA.

Arrays are (outputs, terms), for outputs of weight 1. The terms are the d first-order ones, the d
totals and the joint.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats, Indices
from kernsens._core import Job
from kernsens.matrices.described import Matrices
from kernsens.matrices.lowrank import evenly_spaced
from kernsens.matrices.moments import Estimator
from kernsens.matrices.pairs import column_sums, pair_sums
from kernsens.screening.inputs.samples import Sample, restricted
from kernsens.screening.inputs.variables import Variables
from kernsens.screening.sums.blocks import Block, Blocks
from kernsens.screening.sums.hsic import HSICSums, Needs, hsic_sums
from kernsens.screening.sums.partition import ALL_PAIRS_RUNS
from kernsens.screening.sums.routes import Algorithm, NotFactorableError, with_moments

JOINT = -1  # its place among the terms

# With m runs in the pilot a standard error is itself off by about 0.7/√m. They cost m², so
# m ∝ √n keeps the time linear.
_FEWEST_PILOT_RUNS, _MOST_PILOT_RUNS, _PILOT_RUNS_PER_ROOT = 80, 400, 3


class Pilot(NamedTuple):
    """A few runs of a block."""

    inputs: Matrices  # the zero-mean kernels k_i
    outputs: Matrices  # centred
    influence: Floats  # (outputs, terms, runs), with the kernels held fixed


class Spread(NamedTuple):
    """What tests and standard errors need. r_b is the part of a term in column b of its matrix."""

    squares: Floats  # (parts, outputs, terms): Σ r_b²; if asked, then without the first orders
    crossed: Floats  # likewise, Σ r_b times the joint's r_b
    energy: Floats  # (outputs, d + 1): Σ B² over the divisor², for B = P₋ᵢ ∘ L̃, then (P − 1) ∘ L̃
    pilot: Pilot  # only the first block's has runs


class FirstOrder(NamedTuple):
    """First-order HSIC is plain HSIC with the kernels k_i, which needs no blocks."""

    inputs: Variables
    outputs: list[Sample]
    sums: HSICSums

    @property
    def input_energy(self) -> Floats:
        """E k_i²."""
        return self.sums.inputs.self_hsic(Estimator.U, self.sums.n)


class AnovaSums(NamedTuple):
    blocks: Blocks
    outputs: list[Sample]
    in_blocks: Floats  # the mean of the blocks' terms
    spread: Spread
    first_order: FirstOrder
    all_runs: HSICSums | None  # first-order, if the blocks hold a sample of the runs

    @property
    def estimator(self) -> Estimator:
        return self.blocks.estimator

    @property
    def hsic(self) -> Floats:
        return _refined(self.in_blocks, self.refining) if self.refining else self.in_blocks

    @property
    def refining(self) -> HSICSums | None:
        """First-order sums that see pairs which the blocks don't."""
        sees_more = self.blocks.count > 1 and self.first_order.inputs.rows is None
        return self.all_runs or (self.first_order.sums if sees_more else None)

    def off_diagonal_means(self) -> Floats:
        """Of each k_i."""
        x, n = self.first_order.sums.inputs, self.first_order.sums.n
        means = x.weight * (x.anova_mean - x.trace / (n * (n - 1)))
        dependent = self.blocks.dependent_groups  # which are centred within each block
        means[dependent] = -x.trace[dependent] / n / (self.blocks.size - 1)
        return means


def anova_terms(blocks: Blocks, outputs: list[Sample], scheduler: Scheduler) -> Floats:
    """Only `AnovaSums.hsic`, in half the time."""
    terms: Floats = np.mean(blocks.map(_block_terms, outputs, scheduler), axis=0)
    first = blocks.count > 1 and _on_all_pairs(blocks, outputs, Needs(), scheduler)
    return _refined(terms, first.sums) if first else terms


def anova_sums(
    blocks: Blocks,
    outputs: list[Sample],
    needs: Needs,
    all_runs: HSICSums | None,
    scheduler: Scheduler,
) -> AnovaSums:
    terms, spread = terms_and_spread(blocks, outputs, scheduler, all_runs is not None)
    first = _on_all_pairs(blocks, outputs, needs, scheduler)
    if first is None:  # then on as many runs as all pairs can cover
        rows = np.concatenate(blocks.rows[: max(ALL_PAIRS_RUNS // blocks.size, 1)])
        some = replace(blocks.inputs, rows=rows), [restricted(y, rows) for y in outputs]
        first = first_order(*some, Algorithm.AUTO, needs, scheduler)
    return AnovaSums(blocks, outputs, terms, spread, first, all_runs)


def terms_and_spread(
    blocks: Blocks, outputs: list[Sample], scheduler: Scheduler, with_higher: bool = False
) -> tuple[Floats, Spread]:
    """Of the mean of the blocks' statistics."""
    terms, spreads = zip(*blocks.map(_block_spread, outputs, scheduler, with_higher), strict=True)
    *quadratic, pilots = zip(*spreads, strict=True)
    squares, crossed, energy = (np.sum(each, axis=0) / blocks.count**2 for each in quadratic)
    return np.mean(terms, axis=0), Spread(squares, crossed, energy, pilots[0])


def in_every_term(first: Floats) -> Floats:
    """A first-order part belongs to its own term, to its input's total and to the joint."""
    return np.hstack([first, first, first.sum(axis=1, keepdims=True)])


def _refined(terms: Floats, sums: HSICSums) -> Floats:
    """With the first-order part of every term replaced by its value over all pairs."""
    exact = sums.hsic(Estimator.U) / sums.outputs.weight[:, None]
    return terms + in_every_term(exact - terms[:, : exact.shape[1]])


def _on_all_pairs(
    blocks: Blocks, outputs: list[Sample], needs: Needs, scheduler: Scheduler
) -> FirstOrder | None:
    """On all runs, unless that would take the n² which the blocks are there to avoid."""
    too_many = blocks.count > 1 and blocks.inputs.n > ALL_PAIRS_RUNS
    algorithm = Algorithm.LINEAR if too_many else Algorithm.AUTO
    try:
        return first_order(blocks.inputs, outputs, algorithm, needs, scheduler)
    except NotFactorableError:
        return None


def first_order(
    inputs: Variables,
    outputs: list[Sample],
    algorithm: Algorithm,
    needs: Needs,
    scheduler: Scheduler,
) -> FirstOrder:
    outputs = [with_moments(y, algorithm, inputs.count, scheduler) for y in outputs]
    return FirstOrder(inputs, outputs, hsic_sums(inputs, outputs, algorithm, needs, scheduler))


def _block_terms(block: Block, scheduler: Scheduler) -> Floats:
    inputs, outputs = block.matrices(scheduler)
    sums = pair_sums(Job.ANOVA, inputs, outputs, scheduler, diagonal=block.estimator.has_diagonal)
    return sums.T / block.divisor


def _block_spread(block: Block, scheduler: Scheduler, with_higher: bool) -> tuple[Floats, Spread]:
    inputs, outputs = block.matrices(scheduler)
    count, diagonal = 2 * inputs.count + 1, block.estimator.has_diagonal
    rows = _pilot_rows(block.inputs) if block.number == 0 else np.zeros(0, np.intp)
    influence = np.empty((count, outputs.count, len(rows)))

    def reduce(columns: Floats, runs: slice) -> tuple[Floats, ...]:
        """Keeps the pilot's columns, and sums over all. The job gives terms, then energies."""
        r, energy = columns[:count], columns[count:]
        kept = slice(*rows.searchsorted((runs.start, runs.stop)))
        influence[..., kept] = r[..., rows[kept] - runs.start]
        parts = r[None]
        if with_higher:
            parts = np.array(
                [r, r - in_every_term(r[: inputs.count].swapaxes(0, 1)).swapaxes(0, 1)]
            )
        squares, crossed = np.vecdot(parts, parts), np.vecdot(parts, parts[:, JOINT:])
        return r.sum(axis=2), squares, crossed, energy.sum(axis=2)

    panels = column_sums(
        Job.ANOVA_SQUARES, inputs, outputs, scheduler, diagonal=diagonal, reduce=reduce
    )
    terms, squares, crossed, energy = (
        np.sum(part, axis=0).mT for part in zip(*panels, strict=True)
    )
    influence *= 2 * inputs.n / block.divisor
    pilot = Pilot(block.inputs.take(rows), outputs.take(rows), influence.transpose(1, 0, 2))
    scale = block.divisor**2
    return terms / block.divisor, Spread(squares / scale, crossed / scale, energy / scale, pilot)


def _pilot_rows(inputs: Matrices) -> Indices:
    """From central runs to extreme ones. Chosen by value, so that their order plays no part."""
    count = round(_PILOT_RUNS_PER_ROOT * math.sqrt(inputs.n))
    count = min(max(count, _FEWEST_PILOT_RUNS), _MOST_PILOT_RUNS)
    extremeness = inputs.diagonals().sum(axis=0).astype(np.float32)  # rounding breaks no tie
    offsets = inputs.offsets.sum(axis=0)  # unlike values, blind to labels
    return np.sort(np.lexsort((offsets, extremeness))[evenly_spaced(inputs.n, count)])
