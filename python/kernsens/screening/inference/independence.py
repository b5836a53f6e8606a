"""The hypotheses that each input, on its own, is independent of each output."""

from functools import partial

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats, Mask
from kernsens.matrices.moments import Estimator
from kernsens.screening.inference import tails
from kernsens.screening.inference.permutations import Permutations, Statistics
from kernsens.screening.inputs.reading import read
from kernsens.screening.inputs.samples import Sample, one_by_one
from kernsens.screening.inputs.variables import Variables
from kernsens.screening.sums.events import Events
from kernsens.screening.sums.hsic import HSICSums
from kernsens.screening.sums.routes import Algorithm, Permuted, with_moments


class Independence:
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
        self._inputs, self._outputs, self._sums = inputs, outputs, sums
        self._estimator, self._algorithm, self._scheduler = estimator, algorithm, scheduler
        norms = np.outer(sums.outputs.u_norm, sums.inputs.u_norm)
        self._variance = 2 * norms / Estimator.U.divisor(sums.n)  # exact under permutation
        self.z = tails.z_scores(sums.u_product, self._variance)

    def spectral_pvalues(self) -> Floats:
        return tails.spectral_pvalues(self.z, self._sums.inputs, self._sums.outputs, self._sums.n)

    def gamma_pvalues(self) -> Floats:
        sums, n, divisor = self._sums, self._sums.n, self._estimator.divisor(self._sums.n)
        assert sums.squared_product is not None
        # The moments of the V-statistic. The U-statistic is that less its mean.
        mean = np.outer(sums.outputs.trace, sums.inputs.trace) / (n * (n - 1) ** 2)
        spread = 2 * (n - 4) * (n - 5) / (n * (n - 1)) ** 2 / ((n - 2) * (n - 3))
        is_u = self._estimator is Estimator.U
        value = sums.u_product / divisor + mean if is_u else sums.product / divisor
        pvalues = tails.gamma_pvalues(value, mean, spread * sums.squared_product)
        return np.where(self._variance > 0, pvalues, 1.0)

    def doubtful(self) -> Mask:
        sums = self._sums
        return tails.needs_permutations(sums.inputs, sums.outputs, sums.n, sums.n)

    def permutation_pvalues(self, wanted: Mask, permutations: Permutations) -> Floats:
        pvalues, outputs = np.ones(wanted.shape), one_by_one(self._outputs)
        estimator = Estimator.U if permutations.any_statistic else self._estimator
        for batch in self._inputs.batches(for_threads=False):
            if not wanted[:, batch].any():
                continue
            x = read(self._inputs.select(batch))
            x = with_moments(x, self._algorithm, permutations.count, self._scheduler)
            for o in np.flatnonzero(wanted[:, batch].any(axis=1)).tolist():
                statistics: Statistics
                if permutations.any_statistic and (events := Events.of(outputs[o])):
                    statistics = partial(events.statistics, x.centred(estimator).take, False)
                else:
                    statistics = Permuted(
                        x, outputs[o], estimator, self._algorithm, self._scheduler
                    )
                deviation = np.sqrt(self._variance[o, batch])
                pvalues[o, batch] = permutations.pvalues(statistics, wanted[o, batch], deviation)
        return pvalues
