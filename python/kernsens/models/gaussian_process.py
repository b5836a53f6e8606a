"""Gaussian-process regression on a low-rank factor, at a cost linear in n.

The kernel is exp(−‖(x − x′) M‖²/2). The noise and the signal variance maximise the likelihood in
closed form for each M, a search sets M's size, and its shape follows the fitted surface's own
gradients, so that directions along which nothing changes stop counting as distance.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from kernsens import _core
from kernsens._base.costs import COSTS
from kernsens._base.eigen import eigenpairs_of_rows
from kernsens._base.interruptible import product
from kernsens._base.schedule import checkpoint, spans
from kernsens._base.types import Floats
from kernsens.matrices.described import Matrices
from kernsens.matrices.lowrank import pivoted_cholesky
from kernsens.models.search import descend

_TOLERANCE = 1e-13  # of the factor: the rounding in a sum of a few hundred kernel values
_SEARCH_RUNS = 2000
_NOISE_RATIOS = np.logspace(-14.5, 1, 125)[:, None]  # to the signal variance, per run
_STRIP_ENTRIES, _STRIP_POINTS = 2**16, 512  # to stay in cache, but with few calls
_FIRST_SIZES, _SIZE_LIMIT = (-1.5, 0.0, 1.5), 5.0  # logarithms of M's size
_WIDE_STEP = 0.75  # half-way between the first sizes
_WORTHWHILE_GAIN = 0.1  # in −2 log likelihood


class Effort(NamedTuple):
    rank: int
    shapes: int  # how often M's shape is updated
    step: float  # the resolution of the search for M's size, as a logarithm


THOROUGH = Effort(rank=400, shapes=4, step=0.1)
QUICK = Effort(rank=100, shapes=1, step=0.7)
FIT_SECONDS = COSTS.blas * _SEARCH_RUNS * THOROUGH.rank**2 * 10  # some ten factors


class GaussianProcess(NamedTuple):
    """r landmarks, k inputs, q outputs."""

    centre: Floats  # (k,)
    metric: Floats  # (k, k): M
    landmarks: Floats  # (r, k), already times M
    coefficients: Floats  # (r, q), in the units of y
    level: Floats  # (q,): the mean of y
    rotation: Floats  # (r, r): from kernel values to features that are orthogonal on the sample
    spectrum: Floats  # (r,): the features' squared norms there
    signal: Floats  # (q,): the prior variance
    noise: Floats  # (q,): the variance of a run about the surface

    def mean(self, x: Floats) -> Floats:
        arrays = x, self.centre, self.metric, self.landmarks, self.coefficients, self.level
        return _core.surface_mean(*map(np.ascontiguousarray, arrays))

    def deviation(self, x: Floats, least_noise: Floats | float) -> Floats:
        """Of a new run: the surface's own uncertainty, and the noise."""
        explained = self.spectrum[:, None] / (self.spectrum[:, None] + self.noise / self.signal)
        shares = [np.square(k.T @ self.rotation) @ explained for _, k in self._strips(x)]
        variance = self.signal * np.maximum(1 - np.concatenate(shares), 0)
        return np.sqrt(variance + np.maximum(self.noise, least_noise))

    def gradients(self, x: Floats) -> Floats:
        """(n, q, k), of the mean."""
        (rank, q), k = self.coefficients.shape, len(self.centre)
        pulls = (self.coefficients[:, :, None] * self.landmarks[:, None]).reshape(rank, -1)
        parts = [
            (values.T @ pulls).reshape(-1, q, k)
            - (values.T @ self.coefficients)[..., None] * u[:, None]
            for u, values in self._strips(x)
        ]
        return product(np.concatenate(parts).reshape(-1, k), self.metric.T).reshape(-1, q, k)

    def _strips(self, x: Floats) -> Iterator[tuple[Floats, Floats]]:
        return _kernel_strips(product(x - self.centre, self.metric), self.landmarks)


class _Fit(NamedTuple):
    cost: float  # −2 log likelihood, up to a constant
    process: GaussianProcess


def fit(x: Floats, y: Floats, effort: Effort = THOROUGH, whiten: bool = True) -> GaussianProcess:
    """To (n, k) points and (n, q) values. `whiten` says that x's columns share no unit."""
    n, k = x.shape
    rows = np.random.default_rng(0).choice(n, min(n, _SEARCH_RUNS), replace=False, shuffle=False)
    some_x, some_y = x[rows], y[rows]
    spread = x.std(axis=0) if whiten else np.full(k, math.sqrt(x.var(axis=0).mean()))
    units = np.divide(1, spread, out=np.zeros(k), where=spread > 0)
    shape = np.diag(units) / math.sqrt(k)
    best, size = _search(some_x, some_y, shape, effort, None)
    latest = best
    for _ in range(effort.shapes if k > 1 else 0):
        slopes = latest.process.gradients(some_x) / _spreads(some_y)[:, None] * spread
        values, vectors = eigenpairs_of_rows(slopes.reshape(-1, k))
        if not values[0]:
            break
        reach = (values / values[0]) ** 0.375  # so that MMᵀ is the gradients' covariance to the ¾
        shape = units[:, None] * vectors * reach / np.linalg.norm(reach)
        latest, size = _search(some_x, some_y, shape, effort, size)
        best = min(best, latest, key=lambda candidate: candidate.cost)
    if n == len(rows):
        return best.process
    return _condition(x, y, best.process.metric, effort.rank, some_x).process


def _search(
    x: Floats, y: Floats, shape: Floats, effort: Effort, start: float | None
) -> tuple[_Fit, float]:
    """The best M = shape · exp(size), by steps that halve. The first search looks widely."""
    at = cache(lambda size: _condition(x, y, shape * math.exp(size), effort.rank))

    def cost(size: float) -> float:
        return at(size).cost

    size = min(_FIRST_SIZES, key=cost) if start is None else start
    step = _WIDE_STEP if start is None else _WIDE_STEP / 2
    while True:
        for signed in (-step, step):
            size = descend(cost, size, signed, _WORTHWHILE_GAIN, _SIZE_LIMIT)
        # More coarsely with more inputs, whose shape will change again.
        if (step := step / 2) < effort.step * min(x.shape[1], 3):
            return at(size), size


def _condition(
    x: Floats, y: Floats, metric: Floats, rank: int, candidates: Floats | None = None
) -> _Fit:
    """With landmarks chosen among the candidates, or among all of x."""
    n, centre, level, spread = len(x), x.mean(axis=0), y.mean(axis=0), _spreads(y)
    u, targets = product(x - centre, metric), (y - level) / spread
    pool = u if candidates is None else product(candidates - centre, metric)
    low_rank = pivoted_cholesky(Matrices.radial(pool.T), _TOLERANCE, rank)
    landmarks, whitener = pool[low_rank.pivots], low_rank.whitener()
    if candidates is None:
        gram, moments = low_rank.factor @ low_rank.factor.T, low_rank.factor @ targets
    else:
        gram, moments, done = np.zeros_like(whitener), np.zeros((len(whitener), y.shape[1])), 0
        for strip, values in _kernel_strips(u, landmarks):
            features = whitener @ values
            gram += features @ features.T
            moments += features @ targets[done : done + len(strip)]
            done += len(strip)
    spectrum, vectors = np.linalg.eigh(gram)
    spectrum, moments = np.maximum(spectrum, 0), vectors.T @ moments

    ratios = n * _NOISE_RATIOS
    # What the factor leaves out of the kernel acts as noise too, so the noise can't be less.
    ratios = np.maximum(ratios, 1 - spectrum.sum() / n)
    misfit = np.maximum(n - (1 / (spectrum + ratios)) @ np.square(moments), 1e-15 * n)
    costs = n * np.log(misfit) + np.log1p(spectrum / ratios).sum(axis=1, keepdims=True)
    chosen, outputs = costs.argmin(axis=0), np.arange(y.shape[1])
    ratio, noise = ratios[chosen, 0], misfit[chosen, outputs] / n * spread**2
    rotation = whitener.T @ vectors
    coefficients = rotation @ (moments / (spectrum[:, None] + ratio)) * spread
    varies = np.ptp(y, axis=0) > 0
    noise = np.where(varies, noise, np.finfo(float).tiny * 1e20)  # none, but safe to divide by
    process = GaussianProcess(
        centre, metric, landmarks, coefficients, level, rotation, spectrum, noise / ratio, noise
    )
    return _Fit(float(costs[chosen, outputs] @ varies), process)


def _spreads(y: Floats) -> Floats:
    spread = y.std(axis=0)
    return np.where(spread > 0, spread, 1.0)


def _kernel_strips(u: Floats, landmarks: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Strips of points, each with its (r, points) kernel values."""
    rows = Matrices.radial(landmarks.T)
    points = _STRIP_ENTRIES // len(landmarks) // _core.PACK * _core.PACK
    for strip in spans(len(u), max(points, _STRIP_POINTS)):
        checkpoint()
        yield u[strip], rows.dense(Matrices.radial(u[strip].T))[0]
