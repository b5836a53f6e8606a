"""The hypotheses that each input is independent of an output and the other inputs together.

Input i is shuffled alone, against B = P₋ᵢ ∘ L̃.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats, Indices, Mask
from kernsens.matrices.moments import Estimator, pairwise_moments
from kernsens.screening.inference import tails
from kernsens.screening.inference.independence import Independence
from kernsens.screening.inference.permutations import Permutations, Statistics
from kernsens.screening.inference.significance import Test
from kernsens.screening.inputs.samples import Sample, one_by_one, restricted
from kernsens.screening.sums import shuffled
from kernsens.screening.sums.anova import JOINT, AnovaSums, terms_and_spread
from kernsens.screening.sums.blocks import Block
from kernsens.screening.sums.draws import Draws
from kernsens.screening.sums.events import Events, products_without
from kernsens.screening.sums.partition import ALL_PAIRS_RUNS
from kernsens.screening.sums.routes import Algorithm
from kernsens.screening.sums.telling import telling_rows

_TELLING_RUNS = 1024  # that stand for very many
_SHARED_DRAWS = 256  # that share one evaluation of B, which has d factors


def anova_pvalues(
    sums: AnovaSums, test: Test, first: Floats | None, scheduler: Scheduler
) -> Floats:
    """(outputs, 2d): first-order, then total. The `first` may be known, from more runs."""
    if first is None:
        own = Independence(*sums.first_order, sums.estimator, Algorithm.AUTO, scheduler)
        first = test.pvalues(own)
    total = test.pvalues(NoTotalEffect(sums, scheduler))
    if sums.blocks.count > 1 or sums.all_runs:
        # Blocks see few of the pairs, so they miss weak effects and rare events that the
        # first-order test finds. Either may reject; Šidák's correction pays for the two tries.
        least = np.minimum(first, total)
        total = least * (2 - least)
    return np.hstack([first, total])


class NoTotalEffect:
    """`Hypotheses`, always on the U-statistic."""

    def __init__(self, sums: AnovaSums, scheduler: Scheduler) -> None:
        self._blocks = replace(sums.blocks, estimator=Estimator.U)
        self._outputs, self._scheduler = sums.outputs, scheduler
        self._first_order, self._energy = sums.first_order.sums, sums.first_order.input_energy
        terms, spread = sums.in_blocks, sums.spread
        if sums.estimator is not Estimator.U:
            terms, spread = terms_and_spread(self._blocks, sums.outputs, scheduler)
        total, joint = terms[:, sums.blocks.inputs.count : JOINT], terms[:, JOINT:]
        # Shuffling X_i leaves the mean of k_i times the sum of B, which is joint − total.
        statistic = total - sums.off_diagonal_means() * (joint - total)
        self._variance = 2 * self._energy * spread.energy[:, :JOINT]
        self.z = tails.z_scores(statistic, self._variance)

    def spectral_pvalues(self) -> Floats:
        x, y, n = self._first_order.inputs, self._first_order.outputs, self._first_order.n
        # The other inputs multiply the variance by their noise, but not that of the leading modes.
        noise = np.log1p(self._energy)
        share = np.exp(noise - noise.sum())
        copies = tails.blocks_with_a_say(y, n, self._blocks.size, self._blocks.count)
        return tails.spectral_pvalues(self.z, x, y, n, share, copies)

    def gamma_pvalues(self) -> Floats:
        """Of the same shape as the first-order law."""
        x, y = self._first_order.inputs, self._first_order.outputs
        return tails.gamma_of_blocks(self.z, x, y, self._blocks.count)

    def doubtful(self) -> Mask:
        sums = self._first_order
        runs_with_as_many_pairs = round(self._blocks.size * self._blocks.count**0.5)
        return tails.needs_permutations(sums.inputs, sums.outputs, sums.n, runs_with_as_many_pairs)

    def permutation_pvalues(self, wanted: Mask, permutations: Permutations) -> Floats:
        pvalues, outputs = np.ones(wanted.shape), one_by_one(self._outputs)
        for o in np.flatnonzero(wanted.any(axis=1)).tolist():
            statistics = self._statistics(outputs[o], permutations.any_statistic)
            pvalues[o] = permutations.pvalues(statistics, wanted[o], np.sqrt(self._variance[o]))
        return pvalues

    def _statistics(self, output: Sample, any_will_do: bool) -> Statistics:
        if any_will_do and (events := Events.of(output)):
            return partial(self._of_events, events)
        if any_will_do and output.n > ALL_PAIRS_RUNS:
            rows = telling_rows([output], _TELLING_RUNS)
            block = self._blocks.block(0, rows, [restricted(output, rows)])
            return partial(_permuted_totals, block, self._scheduler)
        return partial(self._of_blocks, output)

    def _of_events(self, events: Events, active: Indices, draws: Draws) -> Floats:
        return events.statistics(self._blocks.inputs_at, True, active, draws) / events.n**2

    def _of_blocks(self, output: Sample, active: Indices, draws: Draws) -> Floats:
        each = self._blocks.map(_permuted_totals, [output], self._scheduler, active, draws)
        return np.asarray(np.mean(each, axis=0))


def _permuted_totals(block: Block, scheduler: Scheduler, active: Indices, draws: Draws) -> Floats:
    """(active inputs, draws): ⟨Ã, B̃⟩ with A = k_i shuffled, for one output."""
    inputs, output = block.matrices(scheduler)
    n, without = inputs.n, products_without(inputs, output)
    draws = draws.in_block(block.number)
    statistics = []
    for i in active:
        own = inputs.select(i)
        own = own.shifted(pairwise_moments(own, scheduler).offsets(Estimator.U))
        sums = partial(shuffled.by_pairs, without(i), own, Estimator.U)
        seconds = n * n / 2 * own.seconds_per_entry
        statistics.append(draws.map(sums, n, seconds, scheduler, _SHARED_DRAWS))
    return np.concatenate(statistics) / block.divisor
