"""Conditional HSIC under smooth weights p.

Σ p_a p_b K^p_ab L^p_ab equals the plain V-statistic of K against M = n² ppᵀ ∘ L^p, which is
already centred. So with M in the output's place, every route and test applies unchanged.
"""

from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Floats, Indices
from kernsens._core import Job
from kernsens.matrices.described import Matrices
from kernsens.matrices.moments import weighted_row_means
from kernsens.matrices.pairs import pair_sums
from kernsens.screening.inputs.samples import (
    ColumnSample,
    ProductSample,
    Sample,
    one_by_one,
    restricted,
)
from kernsens.screening.sums.routes import conditional_factors

# An error in the means enters HSIC by its square, and so takes fewer draws.
_MEAN_DRAWS, _NORM_DRAWS = 512, 8192
_STRIP = 1024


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


def conditioned(sample: Sample, p: Floats, exact: bool, scheduler: Scheduler) -> Conditioned:
    """Unless it is to be `exact`, draws from p stand in for all pairs."""
    matrices = sample.matrices(whole=True)
    if (factors := conditional_factors(matrices)) is not None:
        means = np.array([(factor @ p) @ factor for factor in factors])
    elif exact:
        means = weighted_row_means(matrices, p, scheduler)
    else:
        means = _means_over_draws(sample, p, scheduler)
    centred = matrices.shifted((means @ p)[:, None] / 2 - means)
    if factors is not None:
        norms = np.array([_norm_of_factor(factor, p) for factor in factors])
    elif exact:
        roots = Matrices.outer(np.sqrt(p))
        norms = pair_sums(Job.SQUARES, centred, roots, scheduler, diagonal=True)[centred.count :, 0]
    else:
        norms = _norms_over_draws(sample, p, scheduler)
    return Conditioned(sample, p, centred, sample.weight**2 * norms)


def conditional_norms(sample: Sample, p: Floats, exact: bool, scheduler: Scheduler) -> Floats:
    """Only `Conditioned.self_hsic`."""
    if exact:
        return conditioned(sample, p, exact, scheduler).self_hsic
    return sample.weight**2 * _norms_over_draws(sample, p, scheduler)


def _norm_of_factor(factor: Floats, p: Floats) -> float:
    """It uses up the factor."""
    factor -= (factor @ p)[:, None]
    factor *= np.sqrt(p)
    return float(np.square(factor @ factor.T).sum())


def _norms_over_draws(sample: Sample, p: Floats, scheduler: Scheduler) -> Floats:
    norms = []
    for one in one_by_one([sample]):
        drawn = restricted(one, _draws(one, p, one.n if one.sortable else _NORM_DRAWS))
        norms.append(drawn.find_moments(scheduler).moments.norm[0] / drawn.n**2)
    return np.array(norms)


def _means_over_draws(sample: Sample, p: Floats, scheduler: Scheduler) -> Floats:
    return np.array([_means_of_one(one, p, scheduler) for one in one_by_one([sample])])


def _means_of_one(sample: Sample, p: Floats, scheduler: Scheduler) -> Floats:
    matrix, means = sample.matrices(whole=True), np.empty(sample.n)
    drawn = matrix.take(_draws(sample, p, _MEAN_DRAWS))
    scheduler.fill(
        means,
        _fill_means,
        spans(sample.n, _STRIP),
        lambda rows: (matrix.take(rows), drawn),
        seconds=sample.n * _MEAN_DRAWS * sample.seconds_per_entry,
        label="Condition",
    )
    return means


def _fill_means(out: Floats, runs: Matrices, drawn: Matrices) -> None:
    out[:] = runs.dense(drawn)[0].mean(axis=1)


def _draws(sample: Sample, p: Floats, count: int) -> Indices:
    """Evenly spaced in probability, and along the values of a single column: a quadrature."""
    order = sample.order[0] if isinstance(sample, ColumnSample) else np.arange(sample.n)
    places = np.searchsorted(p[order].cumsum()[:-1], (np.arange(count) + 0.5) / count)
    return np.asarray(order[places])
