"""Conditions a process with known settings on all the runs, at a cost linear in their number.

Few runs are all landmarks, and that is exact. Otherwise the landmarks are those that a pivoted
Cholesky factor picks, and every observation is regressed on them. What they leave out of its
variance is added to its noise (Snelson and Ghahramani 2006).
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from kernsens._base import interruptible, lapack
from kernsens._base.costs import COSTS
from kernsens._base.schedule import Scheduler, checkpoint, spans
from kernsens._base.types import Floats, Indices
from kernsens.models.process.covariance import JITTER, Sites, cholesky, covariance, variances
from kernsens.models.process.observations import Hyperparameters, Observations, Observed

FEWEST_DIRECTIONS = 12  # of derivatives that are observed, if there are that many

_BASIS_PER_LANDMARK = 3  # at most, counting derivatives
_BASIS_WORK = 4e10  # observations times the basis squared, above which the basis shrinks
_MARGIN = 1.0  # lengths beyond the landmarks
_EXACT_SHARE = 0.7  # of the runs as landmarks, above which all may as well be
_STRIP_OBSERVATIONS, _TASK_STRIPS = 1024, 8


class Posterior(NamedTuple):
    """As in `GaussianProcess`."""

    landmarks: Floats
    limits: Floats
    coefficients: Floats
    pulls: Floats
    explainer: Floats


def condition(
    known: Observations,
    directions: Floats,
    chosen: Hyperparameters,
    rank: int,
    scheduler: Scheduler,
) -> Posterior:
    """On values from which the level is gone, and on derivatives along the leading `directions`."""
    n, most = len(known.values), _BASIS_PER_LANDMARK * rank
    directions = directions[: max(most // n - 1, FEWEST_DIRECTIONS)]
    rows = _landmarks(known.points, chosen, rank)
    if n <= rank and len(rows) > _EXACT_SHARE * n and n * (1 + len(directions)) <= most:
        return _exactly(known.observed(directions, n), chosen)
    size = min(math.isqrt(int(_BASIS_WORK / (n * (1 + len(directions))))), most)
    sloped = min(max(size - len(rows), 0) // len(directions), len(rows)) if len(directions) else 0
    basis = Sites(known.points[rows], directions, sloped).through(chosen.metric)
    whitener = _inverse(cholesky(covariance(basis, basis, chosen.roughness, chosen.parts)))
    strips = spans(n, _TASK_STRIPS * _strip_runs(directions))
    sums = np.zeros((basis.size, basis.size + 1))
    scheduler.each(
        partial(_sums, directions=directions, chosen=chosen, basis=basis, whitener=whitener),
        ((known.take(strip),) for strip in strips),
        sums.__iadd__,
        count=len(strips),
        seconds=COSTS.blas * n * (1 + len(directions)) * basis.size**2,
        label="Conditioning",
        blas=True,
    )
    gram, moments, values = sums[:, :-1], sums[:, -1], slice(len(rows))
    root = _inverse(cholesky(gram + np.eye(len(gram))))
    solution = whitener.T @ (root.T @ (root @ moments))
    explained = np.eye(len(rows)) - interruptible.squares(root[values, values])
    explainer = whitener[values, values].T @ cholesky(explained + JITTER * np.eye(len(rows)))
    return _posterior(basis, solution, explainer)


def _strip_runs(directions: Floats) -> int:
    return max(_STRIP_OBSERVATIONS // (1 + len(directions)), 1)


def _landmarks(points: Floats, chosen: Hyperparameters, most: int) -> Indices:
    """Among the first runs and the outermost, those that add most to the ones before them."""
    u = interruptible.product(points, chosen.metric)
    pool = np.union1d(np.arange(min(len(u), 2 * most)), [u.argmin(axis=0), u.argmax(axis=0)])
    sites = Sites(u[pool], np.empty((0, u.shape[1])), 0)
    # What they leave out is to be lost in the noise, even once that is averaged over all runs.
    tolerance = min(max(chosen.value_noise / max(len(u), 1000), JITTER), 1e-4)
    matrix = covariance(sites, sites, chosen.roughness, chosen.parts).T
    _, pivots, rank, _ = scipy.linalg.lapack.dpstrf(
        matrix, tol=tolerance, lower=True, overwrite_a=True
    )
    return np.asarray(pool[pivots[: min(rank, most)] - 1])


def _exactly(observed: Observed, chosen: Hyperparameters) -> Posterior:
    sites = observed.sites.through(chosen.metric)
    matrix = covariance(sites, sites, chosen.roughness, chosen.parts)
    matrix[np.diag_indices(sites.size)] += chosen.noise(observed)
    factor, values = cholesky(matrix), slice(len(sites.points))
    solution = scipy.linalg.lapack.dpotrs(factor, observed.data, lower=True)[0]
    explainer = _inverse(factor[values, values]).T
    return _posterior(sites, solution, explainer)


def _posterior(basis: Sites, solution: Floats, explainer: Floats) -> Posterior:
    """The variance is that of the landmarks' values alone, which keeps a saved model small."""
    coefficients, along = np.split(solution, [len(basis.points)])
    pulls = along.reshape(len(basis.tangents), basis.sloped).T @ basis.tangents
    # Further out the mean would fall back to the level, which is much worse than the nearest value.
    limits = np.array([basis.points.min(axis=0) - _MARGIN, basis.points.max(axis=0) + _MARGIN])
    return Posterior(basis.points, limits, coefficients, pulls, explainer)


def _sums(
    known: Observations, directions: Floats, chosen: Hyperparameters, basis: Sites, whitener: Floats
) -> Floats:
    """[ΦᵀΦ, Φᵀ data], for the whitened basis Φ at some runs, each over its noise."""
    sums = np.zeros((basis.size, basis.size + 1))
    for strip in spans(len(known.values), _strip_runs(directions)):
        checkpoint()
        observed = known.take(strip).observed(directions, strip.stop - strip.start)
        sites = observed.sites.through(chosen.metric)
        features = covariance(sites, basis, chosen.roughness, chosen.parts)
        lapack.multiply(np.asfortranarray(whitener), features.T)
        prior = variances(sites, chosen.roughness)
        left_out = np.maximum(prior - np.vecdot(features, features), JITTER * prior)
        scales = (chosen.noise(observed) + left_out) ** -0.5
        features *= scales[:, None]
        sums[:, :-1] += interruptible.squares(features)
        sums[:, -1] += (observed.data * scales) @ features
    return sums


def _inverse(triangle: Floats) -> Floats:
    lapack.invert(inverse := np.array(triangle, order="F"))
    return inverse
