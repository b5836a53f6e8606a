"""Conditional HSIC under smooth weights p.

Σ p_a p_b K^p_ab L^p_ab equals the plain V-statistic of K against M = n² ppᵀ ∘ L^p, which is
already centred. So with M in the output's place, every route and test applies unchanged.
"""

from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats
from kernsens._core import Job
from kernsens.matrices.described import Matrices
from kernsens.matrices.moments import weighted_row_means
from kernsens.matrices.pairs import pair_sums
from kernsens.screening.inputs.samples import ProductSample, Sample
from kernsens.screening.sums.routes import conditional_factors


class Conditioned(NamedTuple):
    """A sample whose matrices are centred under p."""

    sample: Sample
    p: Floats
    centred: Matrices  # each K^p
    self_hsic: Floats  # Σ p_a p_b (K^p_ab)², with the sample's weight

    def as_outputs(self) -> list[Sample]:
        """The matrix M of each variable."""
        outer, weight = Matrices.outer(len(self.p) * self.p), self.sample.weight
        pairs = (
            Matrices.concatenate([self.centred.select(o), outer]) for o in range(self.centred.count)
        )
        return [
            ProductSample(pair.combine([(0, 1)]), kernels=[kernels], weight=weight)
            for pair, kernels in zip(pairs, self.sample.kernels, strict=True)
        ]


def conditioned(sample: Sample, p: Floats, scheduler: Scheduler) -> Conditioned:
    matrices = sample.matrices(whole=True)
    if (factors := conditional_factors(matrices)) is None:
        means = weighted_row_means(matrices, p, scheduler)
    else:
        means = np.array([(factor @ p) @ factor for factor in factors])
    centred = matrices.shifted((means @ p)[:, None] / 2 - means)
    if factors is None:
        roots = Matrices.outer(np.sqrt(p))
        norms = pair_sums(Job.SQUARES, centred, roots, scheduler, diagonal=True)[centred.count :, 0]
    else:
        spread = [(factor - (factor @ p)[:, None]) * np.sqrt(p) for factor in factors]
        norms = np.array([np.square(factor @ factor.T).sum() for factor in spread])
    return Conditioned(sample, p, centred, sample.weight**2 * norms)
