"""The sums of HSIC-ANOVA over one block of runs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Floats, Indices
from kernsens.matrices.described import Matrices
from kernsens.matrices.moments import tiled_moments
from kernsens.matrices.pairs import column_sums, pair_sums
from kernsens.screening.inference.influence import Pilot, pilot_rows
from kernsens.screening.inference.permutations import Draws, over_draws
from kernsens.screening.sums.blocks import Block
from kernsens.screening.sums.events import products_without


class Sums(NamedTuple):
    """Arrays of (outputs, terms). The terms are d first-order ones, d totals and the joint."""

    hsic: Floats
    # With r_b the part of a term's HSIC that lies in column b of the matrix:
    squares: Floats  # Σ r_b²
    crossed: Floats  # Σ r_b times the joint's r_b
    energy: Floats  # (outputs, d + 1): Σ B² over the divisor², for B = P₋ᵢ ∘ L̃, then (P − 1) ∘ L̃
    pilot: Pilot | None  # only the first block's has runs


def divisor(n: int, estimator: str) -> int:
    return n * (n - 3) if estimator == "u" else n * n


def block_sums(block: Block, scheduler: Scheduler, estimator: str, detailed: bool) -> Sums:
    """Only `hsic` is filled in unless `detailed`, which takes twice as long."""
    inputs, outputs = block.matrices(estimator, scheduler)
    scale, terms = divisor(inputs.n, estimator), 2 * inputs.count + 1
    diagonal = estimator == "v"
    if not detailed:
        hsic = pair_sums("anova", inputs, outputs, scheduler, diagonal=diagonal).T / scale
        unknown = np.zeros(0)
        return Sums(hsic, unknown, unknown, unknown, None)

    rows = pilot_rows(block.inputs) if block.number == 0 else np.zeros(0, np.intp)
    influence = np.empty((terms, outputs.count, len(rows)))

    def reduce(columns: Floats, runs: slice) -> Floats:
        r = columns[:terms]
        kept = slice(*rows.searchsorted((runs.start, runs.stop)))
        influence[..., kept] = r[..., rows[kept] - runs.start]
        return np.concatenate([np.vecdot(r, r), np.vecdot(r, r[-1]), columns.sum(axis=2)])

    panels = column_sums(
        "anova_squares", inputs, outputs, scheduler, diagonal=diagonal, reduce=reduce
    )
    totals = np.sum(panels, axis=0).T
    squares, crossed, hsic, energy = np.split(totals, [terms, 2 * terms, 3 * terms], axis=1)
    influence *= 2 * inputs.n / scale
    pilot = Pilot(block.inputs.take(rows), outputs.take(rows), influence.transpose(1, 0, 2))
    return Sums(hsic / scale, squares / scale**2, crossed / scale**2, energy / scale**2, pilot)


def averaged(blocks: list[Sums]) -> Sums:
    """Of the mean of the blocks' statistics."""
    count = len(blocks)
    return Sums(
        np.sum([block.hsic for block in blocks], axis=0) / count,
        np.sum([block.squares for block in blocks], axis=0) / count**2,
        np.sum([block.crossed for block in blocks], axis=0) / count**2,
        np.sum([block.energy for block in blocks], axis=0) / count**2,
        blocks[0].pilot,
    )


def permuted_totals(block: Block, scheduler: Scheduler, active: Indices, draws: Draws) -> Floats:
    """(active inputs, draws): ⟨Ã, B̃⟩ with A = k_i shuffled and B = P₋ᵢ ∘ L̃, for one output."""
    inputs, output = block.matrices("u", scheduler)
    n, without = inputs.n, products_without(inputs, output)
    draws = replace(draws, seed=(*draws.seed, 2, block.number))
    statistics = []
    for i in active:
        own = inputs.select(i)
        own = own.shifted(tiled_moments(own, scheduler).offsets("u"))
        seconds = n * n / 2 * own.seconds_per_entry
        statistics.append(
            over_draws(_shuffled, (own, without(i)), draws, n, seconds, scheduler, 256)
        )
    return np.concatenate(statistics) / divisor(n, "u")


def _shuffled(own: Matrices, others: Matrices, draws: Draws) -> Floats:
    return pair_sums("plain", own.reordered(draws.make(own.n)), others, SERIAL, diagonal=False).T
