"""The hypotheses that each counted input is independent of each output."""

from functools import partial

import numpy as np

from kernsens import _core
from kernsens._base.types import Floats, Indices, Mask
from kernsens.matrices.moments import Estimator
from kernsens.screening.inference.independence import FromSums
from kernsens.screening.inference.permutations import Permutations
from kernsens.screening.sums.counted import Counted, products
from kernsens.screening.sums.draws import Draws
from kernsens.screening.sums.hsic import HSICSums


class CountedIndependence(FromSums):
    """Shuffling the runs amounts to drawing a table with the same margins (Patefield 1981)."""

    def __init__(self, counted: Counted, sums: HSICSums, estimator: Estimator) -> None:
        super().__init__(sums, estimator)
        self._counted = counted

    def permutation_pvalues(self, wanted: Mask, permutations: Permutations) -> Floats:
        pvalues, is_u = np.ones(wanted.shape), self._estimator is Estimator.U
        for k, output in enumerate(self._counted.outputs):
            statistics = partial(self._shuffled, output, is_u or permutations.any_statistic)
            pvalues[k] = permutations.pvalues(
                statistics, wanted[k], np.sqrt(self._sums.variance[k])
            )
        return pvalues

    def _shuffled(self, output: int, unbiased: bool, active: Indices, draws: Draws) -> Floats:
        from scipy.stats import random_table  # which is slow to import

        y, sums = self._counted.outputs[output], np.empty((2, len(active), draws.count))
        for k, j in enumerate(active.tolist()):
            x, rng = self._counted.inputs[j], np.random.default_rng([*draws.seed, draws.start, j])
            law = random_table(x.counts.astype(np.int64), y.counts.astype(np.int64), seed=rng)
            for draw in range(draws.count):
                is_sample = not draws.start + draw
                table = self._counted.table(j, output) if is_sample else law.rvs(method="patefield")
                sums[:, k, draw] = products(np.asarray(table, float), x, y)
        no_traces = np.zeros((len(active), 1))  # which shuffling leaves as they are
        return _core.u_product(sums[0], sums[1], no_traces, self._sums.n) if unbiased else sums[0]
