"""The estimates, tests and standard errors of HSIC-ANOVA."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats, Indices
from kernsens.screening.inference.influence import variance_ratios
from kernsens.screening.inference.permutations import Draws, Statistics
from kernsens.screening.inference.significance import Test, marginal_pvalues
from kernsens.screening.inference.standard_errors import (
    centring_bias,
    column_spread,
    remainder_variance,
    skew_allowance,
    split_spread,
    subtraction_allowance,
)
from kernsens.screening.inference.tails import (
    gamma_pvalues,
    needs_permutations,
    peakedness,
    spectral_pvalues,
    z_scores,
)
from kernsens.screening.inputs.samples import Sample, restricted
from kernsens.screening.sums.anova import Sums, averaged, block_sums, permuted_totals
from kernsens.screening.sums.blocks import ALL_PAIRS_RUNS, Design
from kernsens.screening.sums.events import Events
from kernsens.screening.sums.hsic import NotFactorableError, analyse, summarise_for


class Analysis:
    """Of some outputs, taken with a weight of 1. Arrays are (outputs, terms), as in `Sums`."""

    def __init__(
        self,
        plan: Design,
        outputs: list[Sample],
        estimator: str,
        test: Test,
        stderr: bool,
        scheduler: Scheduler,
    ) -> None:
        self._plan, self._outputs, self._estimator = plan, outputs, estimator
        self._test, self._scheduler, self._d = test, scheduler, plan.columns.count
        detailed = stderr or test.name is not None
        self._sums = self._sum(estimator, detailed)
        self._exact_first = False
        if plan.blocks > 1:
            try:
                self._analyse_marginals("factored" if plan.columns.n > ALL_PAIRS_RUNS else "auto")
                self._exact_first = True
            except NotFactorableError:
                if detailed:  # as many runs as all pairs can cover
                    rows = np.concatenate(plan.rows[: max(ALL_PAIRS_RUNS // plan.block_size, 1)])
                    self._analyse_marginals("auto", rows)
        elif detailed:
            self._analyse_marginals("auto")

    def _sum(self, estimator: str, detailed: bool) -> Sums:
        blocks = self._plan.map(block_sums, self._outputs, self._scheduler, estimator, detailed)
        return averaged(blocks)

    def _analyse_marginals(self, algorithm: str, rows: Indices | None = None) -> None:
        """First-order HSIC is marginal HSIC with the kernels k_i."""
        samples = [restricted(s, rows) for s in self._outputs]
        self._inputs = replace(self._plan.columns, rows=rows)
        self._sides = [summarise_for(s, algorithm, self._d, self._scheduler) for s in samples]
        self._marginal = analyse(
            self._inputs, self._sides, algorithm, self._test.name, self._scheduler
        )
        self._input_energy = self._marginal.inputs.self_hsic("u", self._marginal.n)  # E k_i²

    def hsic(self) -> Floats:
        """With blocks, the first-order part of every term is replaced by its all-pairs value."""
        hsic = self._sums.hsic
        if not self._exact_first:
            return hsic
        exact = self._marginal.hsic("u") / self._marginal.outputs.weight[:, None]
        return hsic + _in_every_term(exact - hsic[:, : self._d])

    def pvalues(self) -> Floats:
        """First-order, then total."""
        options = self._test, self._estimator, "auto", self._scheduler
        first = marginal_pvalues(self._marginal, self._inputs, self._sides, *options)
        total = self._total_pvalues()
        if self._plan.blocks > 1:
            # Blocks see few of the pairs, so they miss weak effects and rare events that the
            # first-order test finds. Either may reject; Šidák's correction pays for the two tries.
            least = np.minimum(first, total)
            total = least * (2 - least)
        return np.hstack([first, total])

    def _total_pvalues(self) -> Floats:
        """For the hypothesis that an input is independent of the output and the other inputs."""
        sums = self._sums if self._estimator == "u" else self._sum("u", True)
        x, y, n = self._marginal.inputs, self._marginal.outputs, self._marginal.n
        total, joint = sums.hsic[:, self._d : -1], sums.hsic[:, -1:]
        # Shuffling X_i leaves the mean of k_i times the sum of P₋ᵢ ∘ L̃, which is joint − total.
        statistic = total - self._off_diagonal_means() * (joint - total)
        variance = 2 * self._input_energy * sums.energy[:, :-1]
        z = z_scores(statistic, variance)
        # The other inputs multiply the variance by their noise, but not that of the leading modes.
        noise = np.log1p(self._input_energy)
        share = np.exp(noise - noise.sum())

        def asymptotic() -> Floats:
            if self._test.name == "spectral":
                # A rare event leaves most blocks without a pair of its runs, and so without a say.
                runs_per_block = self._plan.block_size / peakedness(y, n)
                copies = np.maximum(self._plan.blocks * np.minimum(runs_per_block**2, 1), 1)
                return spectral_pvalues(z, x, y, n, share, copies)
            norms = np.outer(y.norm, x.norm)  # a Gamma law of the same shape as the first-order one
            mean = z_scores(np.outer(y.trace, x.trace), 2 * norms / self._plan.blocks)
            return gamma_pvalues(z + mean, mean, np.isfinite(z) * 1.0)

        def permuted(wanted: NDArray[np.bool_]) -> Floats:
            pvalues = np.ones(z.shape)
            singles = [(sample, o) for sample in self._outputs for o in range(sample.shape[0])]
            for row in np.flatnonzero(wanted.any(axis=1)).tolist():
                sample, o = singles[row]
                statistics = self._permuted(sample.subset([o]))
                pvalues[row] = self._test.count(statistics, wanted[row], np.sqrt(variance[row]))
            return pvalues

        effective_runs = round(self._plan.block_size * self._plan.blocks**0.5)
        doubtful = needs_permutations(x, y, n, effective_runs)
        return self._test.pvalues(z, asymptotic, doubtful, permuted)

    def _permuted(self, output: Sample) -> Statistics:
        if self._test.name == "spectral" and (events := Events.of(output)):
            at = self._plan.inputs_at
            return lambda active, draws: events.statistics(at, True, active, draws) / events.n**2
        return partial(self._permuted_totals, output)

    def _permuted_totals(self, output: Sample, active: Indices, draws: Draws) -> Floats:
        blocks = self._plan.map(permuted_totals, [output], self._scheduler, active, draws)
        mean: Floats = np.mean(blocks, axis=0)
        return mean

    def _off_diagonal_means(self) -> Floats:
        """Of each k_i."""
        x, n = self._marginal.inputs, self._marginal.n
        means = x.weight * (x.anova_mean - x.trace / (n * (n - 1)))
        dependent = self._plan.dependent_groups
        means[dependent] = -x.trace[dependent] / n / (self._plan.block_size - 1)
        return means

    def standard_errors(self) -> Floats:
        """Of the normalised indices: first-order, then total."""
        sums, d, hsic = self._sums, self._d, self.hsic()
        assert sums.pilot is not None
        joint = np.where(hsic[:, -1:] > 0, hsic[:, -1:], np.nan)
        index = hsic[:, :-1] / joint
        in_blocks, final = (terms / joint**2 for terms in self._remainders())
        spread = column_spread(sums, index) / joint**2
        spread *= variance_ratios(sums.pilot, self._plan, self._outputs, index)
        projection, shown = split_spread(spread, remainder_variance(in_blocks, index))
        remainder = shown * remainder_variance(final, index)
        variance = projection + remainder + subtraction_allowance(projection, remainder)
        variance += skew_allowance(index, projection + 2 * remainder, np.tile(final[:, :d], 2))
        if self._estimator == "u":
            variance += centring_bias(index, self._off_diagonal_means()) ** 2
        return np.sqrt(variance)

    def _remainders(self) -> tuple[Floats, Floats]:
        """The variance of each term beyond its projection: in the blocks, and in `hsic`."""
        d, size, n = self._d, self._plan.block_size, self._marginal.n
        output_energy = self._marginal.outputs.u_norm[:, None] / (n * (n - 3))
        first = 2 * output_energy * self._input_energy / (self._plan.columns.n * (size - 3))
        total = 2 * self._input_energy * self._sums.energy[:, :d]
        in_blocks = np.hstack([first, total, 2 * self._sums.energy[:, d:]])
        if not self._exact_first:
            return in_blocks, in_blocks
        return in_blocks, in_blocks - _in_every_term(first * (1 - (size - 3) / (n - 3)))


def _in_every_term(first: Floats) -> Floats:
    """A first-order part belongs to its own term, to its input's total and to the joint."""
    return np.hstack([first, first, first.sum(axis=1, keepdims=True)])
