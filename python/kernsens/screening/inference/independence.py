"""The hypotheses that each input, on its own, is independent of each output."""

from abc import ABC, abstractmethod
from functools import partial

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats, Mask
from kernsens.matrices.moments import Estimator
from kernsens.screening.inference import tails
from kernsens.screening.inference.permutations import Permutations, Statistics
from kernsens.screening.inputs.reading import read
from kernsens.screening.inputs.samples import Sample, one_by_one, restricted
from kernsens.screening.inputs.variables import Variables
from kernsens.screening.sums.averaged import permuted_in_blocks
from kernsens.screening.sums.events import Events
from kernsens.screening.sums.hsic import HSICSums
from kernsens.screening.sums.partition import ALL_PAIRS_RUNS
from kernsens.screening.sums.routes import Algorithm, Permuted, with_moments
from kernsens.screening.sums.telling import telling_rows

_FEWEST_PER_BLOCK = 16  # runs that carry a variable, below which blocks see too little of it
_SWEPT_RUNS, _PAIRED_RUNS = 2**15, 2**11  # that can be shuffled in about a millisecond


class FromSums(ABC):
    """The part of `Hypotheses` that needs the sums alone."""

    def __init__(self, sums: HSICSums, estimator: Estimator) -> None:
        self._sums, self._estimator = sums, estimator
        self._count = len(sums.blocks) or 1
        self._size = sums.n // self._count
        self.z = tails.z_scores(sums.u_product, sums.variance)

    def spectral_pvalues(self) -> Floats:
        x, y, n = self._sums.inputs, self._sums.outputs, self._sums.n
        copies = tails.blocks_with_a_say(y, n, self._size, self._count)
        return tails.spectral_pvalues(self.z, x, y, n, copies=copies)

    def gamma_pvalues(self) -> Floats:
        sums, n, divisor = self._sums, self._sums.n, self._estimator.divisor(self._sums.n)
        if sums.squared_product is None:
            return tails.gamma_of_blocks(self.z, sums.inputs, sums.outputs, self._count)
        # The moments of the V-statistic. The U-statistic is that less its mean.
        mean = np.outer(sums.outputs.trace, sums.inputs.trace) / (n * (n - 1) ** 2)
        spread = 2 * (n - 4) * (n - 5) / (n * (n - 1)) ** 2 / ((n - 2) * (n - 3))
        is_u = self._estimator is Estimator.U
        value = sums.u_product / divisor + mean if is_u else sums.product / divisor
        pvalues = tails.gamma_pvalues(value, mean, spread * sums.squared_product)
        return np.where(sums.variance > 0, pvalues, 1.0)

    def doubtful(self) -> Mask:
        x, y, n = self._sums.inputs, self._sums.outputs, self._sums.n
        doubtful = tails.needs_permutations(x, y, n, round(self._size * self._count**0.5))
        if self._sums.blocks:
            peaks = np.maximum.outer(tails.peakedness(y, n), tails.peakedness(x, n))
            doubtful |= peaks * _FEWEST_PER_BLOCK > self._size
        return doubtful

    @abstractmethod
    def permutation_pvalues(self, wanted: Mask, permutations: Permutations) -> Floats: ...


class Independence(FromSums):
    """`Hypotheses`, for `hsic` and for the first order of `hsic_anova`."""

    def __init__(
        self,
        inputs: Variables,
        outputs: list[Sample],
        sums: HSICSums,
        estimator: Estimator,
        algorithm: Algorithm,
        scheduler: Scheduler,
    ) -> None:
        super().__init__(sums, estimator)
        self._inputs, self._outputs = inputs, outputs
        self._algorithm, self._scheduler = algorithm, scheduler

    def permutation_pvalues(self, wanted: Mask, permutations: Permutations) -> Floats:
        pvalues, outputs = np.ones(wanted.shape), one_by_one(self._outputs)
        for batch in self._inputs.batches(for_threads=False):
            if not wanted[:, batch].any():
                continue
            x, has_moments = read(self._inputs.select(batch)), False
            for o in np.flatnonzero(wanted[:, batch].any(axis=1)).tolist():
                y, own = outputs[o], wanted[o, batch]
                events = Events.of(y) if permutations.any_statistic else None
                if permutations.any_statistic and x.n > ALL_PAIRS_RUNS:
                    if not (events and x.sortable):
                        pvalues[o, batch] = self._on_telling_runs(x, y, own, permutations)
                        continue
                elif not (self._sums.blocks or has_moments):
                    x = with_moments(x, self._algorithm, permutations.count, self._scheduler)
                    has_moments = True
                statistics = self._statistics(x, y, events, permutations)
                deviation = np.sqrt(self._sums.variance[o, batch])
                pvalues[o, batch] = permutations.pvalues(statistics, own, deviation)
        return pvalues

    def _statistics(
        self, x: Sample, y: Sample, events: Events | None, permutations: Permutations
    ) -> Statistics:
        if events:
            return partial(events.statistics, x.centred(Estimator.U).take, False)
        if self._sums.blocks:
            return partial(permuted_in_blocks, x, y, self._sums.blocks, self._scheduler)
        estimator = Estimator.U if permutations.any_statistic else self._estimator
        return Permuted(x, y, estimator, self._algorithm, self._scheduler)

    def _on_telling_runs(
        self, inputs: Sample, output: Sample, wanted: Mask, permutations: Permutations
    ) -> Floats:
        pvalues, scheduler = np.ones(len(wanted)), self._scheduler
        for j in np.flatnonzero(wanted).tolist():
            both = [output, inputs.subset([j])]
            swept = all(own.sortable for own in both) and any(o.layout is not None for o in both)
            rows = telling_rows(both, min(_SWEPT_RUNS if swept else _PAIRED_RUNS, output.n))
            y, x = (restricted(own, rows).find_moments(scheduler) for own in both)
            deviation = np.sqrt(2 * x.moments.u_norm * y.moments.u_norm) / len(rows)
            statistics = Permuted(x, y, Estimator.U, Algorithm.AUTO, scheduler)
            pvalues[j] = permutations.pvalues(statistics, deviation > 0, deviation)[0]
        return pvalues
