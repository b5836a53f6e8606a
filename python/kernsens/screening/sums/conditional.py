"""Conditional HSIC under smooth weights p.

Σ p_a p_b K^p_ab L^p_ab equals the plain V-statistic of K against M = n² ppᵀ ∘ L^p, which is
already centred. So with M in the output's place, every route and test applies unchanged.
"""

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats
from kernsens.matrices.described import Form, Matrices
from kernsens.matrices.moments import weighted_norms, weighted_row_means
from kernsens.screening.inputs.samples import Product, Sample
from kernsens.screening.sums.summaries import dense_factors

_RANK_PER_RUN = 1 / 40  # up to which a factor is cheaper than all pairs


def weighted_outputs(sample: Sample, p: Floats, scheduler: Scheduler) -> list[Product]:
    """The matrix M of each output."""
    centred, _ = centre(sample.matrices(positive=True), p, scheduler)
    outer = Matrices.of(Form("product"), len(p) * p[None])
    return [
        Product(
            Matrices.concatenate([centred.select(o), outer]).combine([(0, 1)]), [], sample.weight
        )
        for o in range(centred.count)
    ]


def centre(matrices: Matrices, p: Floats, scheduler: Scheduler) -> tuple[Matrices, Floats]:
    """Each K^p, and Σ p_a p_b (K^p_ab)²."""
    factors = dense_factors(matrices, min(int(len(p) * _RANK_PER_RUN), 200))
    if factors is None:
        means = weighted_row_means(matrices, p, scheduler)
    else:
        means = np.array([(factor @ p) @ factor for factor in factors])
    centred = matrices.shifted((means @ p)[:, None] / 2 - means)
    if factors is None:
        return centred, weighted_norms(centred, p, scheduler)
    spread = [(factor - (factor @ p)[:, None]) * np.sqrt(p) for factor in factors]
    return centred, np.array([np.square(factor @ factor.T).sum() for factor in spread])
