"""The p-values of each kind of test."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats
from kernsens._base.validate import choice, integer, seed_from
from kernsens.screening.inference.permutations import Permuted, Statistics, permutation_pvalues
from kernsens.screening.inference.tails import (
    gamma_pvalues,
    needs_permutations,
    spectral_pvalues,
    z_scores,
)
from kernsens.screening.inputs.samples import read
from kernsens.screening.inputs.variables import Columns
from kernsens.screening.sums.events import Events
from kernsens.screening.sums.hsic import Marginal, summarise_for
from kernsens.screening.sums.summaries import Variables

TESTS = ("spectral", "gamma", "permutation", "sequential", None)


@dataclass(frozen=True)
class Test:
    """The `test`, `permutations` and `rng` arguments."""

    name: str | None
    permutations: int
    seed: int

    @classmethod
    def of(cls, name: str | None, permutations: int, seed: int | None, n: int, d: int) -> "Test":
        """Without a seed, permutation tests draw afresh, but the spectral fallback repeats."""
        choice("test", name, TESTS)
        permutations = integer("permutations", permutations)
        if name == "gamma" and n < 6:
            raise ValueError(f"the Gamma test needs at least 6 runs; got {n}")
        if name == "spectral":  # its fallback must resolve p-values of about 0.05 / d
            permutations = max(permutations, min(100 * d, 10**8 // n))
        if seed is None:
            fresh = name in ("permutation", "sequential")
            seed = seed_from(np.random.default_rng() if fresh else None)
        return cls(name, permutations, seed)

    def pvalues(
        self,
        z: Floats,
        asymptotic: Callable[[], Floats],
        doubtful: NDArray[np.bool_],
        permuted: Callable[[NDArray[np.bool_]], Floats],
    ) -> Floats:
        """Choose, entry by entry, between an asymptotic tail and permutations."""
        varies = np.isfinite(z)
        if self.name in ("permutation", "sequential"):
            return permuted(varies)
        pvalues = asymptotic()
        doubtful = doubtful & varies
        if self.name == "gamma" or not doubtful.any():
            return pvalues
        # Cantelli's inequality bounds the exact permutation p-value from its variance alone. It
        # settles overwhelming cases, and goes below what the permutations can resolve.
        bound, floor = 1 / (1 + np.maximum(z, 0) ** 2), 1 / (self.permutations + 1)
        counted = permuted(doubtful & (bound > floor / 10))
        exact = np.where(bound < floor, np.minimum(bound, counted), counted)
        return np.where(doubtful, exact, pvalues)

    def count(self, statistics: Statistics, wanted: NDArray[np.bool_], null_sd: Floats) -> Floats:
        sequential = self.name != "permutation"
        return permutation_pvalues(
            statistics, wanted, null_sd, (self.seed,), self.permutations, sequential
        )


def marginal_pvalues(
    sums: Marginal,
    inputs: Columns,
    outputs: list[Variables],
    test: Test,
    estimator: str,
    algorithm: str,
    scheduler: Scheduler,
) -> Floats:
    """(outputs, inputs), for the hypothesis that an input is independent of an output."""
    n, x, y = sums.n, sums.inputs, sums.outputs
    variance = 2 * np.outer(y.u_norm, x.u_norm) / (n * (n - 3))  # exact under permutation
    z = z_scores(sums.u_product, variance)

    def asymptotic() -> Floats:
        if sums.squared_product is None:
            return spectral_pvalues(z, x, y, n)
        mean = np.outer(y.trace, x.trace) / (n * (n - 1) ** 2)
        spread = 2 * (n - 4) * (n - 5) / (n * (n - 1)) ** 2 / ((n - 2) * (n - 3))
        value = sums.u_product / (n * (n - 3)) + mean if estimator == "u" else sums.product / n**2
        tails = gamma_pvalues(value, mean, spread * sums.squared_product)
        return np.where(variance > 0, tails, 1.0)

    def permuted(wanted: NDArray[np.bool_]) -> Floats:
        pvalues = np.ones(z.shape)
        singles = [side.subset([o]) for side in outputs for o in range(side.count)]
        statistic = "u" if test.name == "spectral" else estimator
        for batch in inputs.batches(shared=False):
            if not wanted[:, batch].any():
                continue
            sample = read(inputs.select(batch))
            variables = summarise_for(sample, algorithm, test.permutations, scheduler)
            for o in np.flatnonzero(wanted[:, batch].any(axis=1)).tolist():
                statistics: Statistics
                if test.name == "spectral" and (events := Events.of(singles[o].sample)):
                    statistics = partial(events.statistics, variables.centred("u").take, False)
                else:
                    statistics = Permuted(variables, singles[o], statistic, algorithm, scheduler)
                null_sd = np.sqrt(variance[o, batch])
                pvalues[o, batch] = test.count(statistics, wanted[o, batch], null_sd)
        return pvalues

    return test.pvalues(z, asymptotic, needs_permutations(x, y, n, n), permuted)
