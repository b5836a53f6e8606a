"""Asymptotic p-values, and the judgement of when they hold."""

import numpy as np
import scipy

from kernsens._base.schedule import spans
from kernsens._base.types import Floats, Mask
from kernsens.matrices.moments import Moments
from kernsens.screening.sums.summaries import MODES, Summary

# Limits of the asymptotic tail, and the skewness of a sum over few pairs; see bench/calibration.py.
_FEWEST_RUNS = 20
_TAME = 4.0
_MOST_PEAKEDNESS = 0.06
_SKEW = 0.5


def z_scores(statistic: Floats, variance: Floats) -> Floats:
    """−∞ where the statistic can't vary, so that p is 1."""
    out = np.full(statistic.shape, -np.inf)
    np.divide(statistic, np.sqrt(variance), out=out, where=variance > 0)
    return out


def peakedness(summary: Summary | Moments, n: int) -> Floats:
    """E‖φ‖⁴ / ‖Cov φ‖² of the centred features φ: the kurtosis, if there is only one.

    About 3 for a smooth kernel on tame data, and 1/p for an event of probability p.
    """
    ones = np.ones_like(summary.norm)
    return np.divide(n * summary.diagonal_norm, summary.norm, out=ones, where=summary.norm > 0)


def needs_permutations(inputs: Summary, outputs: Summary, n: int, runs: int) -> Mask:
    """(outputs, inputs): where a few runs, or pairs of runs, would dominate the statistic."""
    x, y = (np.maximum(peakedness(side, n) - _TAME, 0) for side in (inputs, outputs))
    return (np.outer(y, x) > _MOST_PEAKEDNESS * runs) | (runs < _FEWEST_RUNS)


def blocks_with_a_say(outputs: Summary, n: int, size: int, count: int) -> Floats:
    """How many of some blocks have a say. A rare event leaves most without a pair of its runs."""
    pairs = np.square(size / peakedness(outputs, n))
    return np.asarray(np.maximum(count * np.minimum(pairs, 1), 1))


def spectral_pvalues(
    z: Floats,
    inputs: Summary,
    outputs: Summary,
    n: int,
    share: Floats | float = 1.0,
    copies: Floats | float = 1.0,
) -> Floats:
    """The tail at z of Σ λ_j μ_k (χ² − 1), scaled to unit variance.

    The leading modes carry `share` of the variance that is theirs. All else is one more χ², as
    skewed as a sum over so few pairs can be. Each output averages `copies` independent such sums.
    """
    y_peak, x_peak = peakedness(outputs, n), peakedness(inputs, n)
    if (lattice := np.outer(outputs.binary, inputs.binary)).any():  # Yates's correction
        step = np.sqrt(np.outer(y_peak + 3, x_peak + 3) / n)
        root = np.sqrt(np.maximum(1 + np.sqrt(2) * z, 0)) - step / 2
        z = np.where(lattice, np.minimum(z, (np.maximum(root, 0) ** 2 - 1) / np.sqrt(2)), z)
    skew = _SKEW * np.outer(y_peak, x_peak) / n / np.power(share, 1.5)
    rest_dof = np.clip(8 / skew**2, 1, 1e6)
    x = inputs.spectrum * np.sqrt(np.reshape(share, (-1, 1)))
    pvalues = np.empty(z.shape)
    for rows in spans(len(z), max(1024 // z.shape[1], 1)):
        modes = (outputs.spectrum[rows, None, :, None] * x[:, None]).reshape(-1, MODES**2)
        dof = np.ones((len(modes), MODES**2 + 1))
        dof[:, -1] = rest_dof[rows].ravel()
        rest = np.sqrt(np.maximum(1 - np.vecdot(modes, modes), 0) / dof[:, -1])
        repeats = np.repeat(np.broadcast_to(copies, len(z))[rows], z.shape[1])[:, None]
        weights = np.column_stack([modes, rest]) / np.sqrt(2 * repeats)
        tails = chi2_mixture_tail(z[rows].ravel(), weights, dof * repeats)
        pvalues[rows] = tails.reshape(-1, z.shape[1])
    return pvalues


def chi2_mixture_tail(z: Floats, weights: Floats, dof: Floats) -> Floats:
    """P(Σ_j weights[i, j] (χ²(dof[i, j]) − dof[i, j]) ≥ z[i]), with a bounded relative error.

    Barndorff-Nielsen's saddlepoint formula. Each sum must have unit variance.
    """
    masses = weights * dof
    mean = masses.sum(axis=1)
    below = z <= -mean
    z = np.where(below | (np.abs(z) < 1e-4), 1e-4, z)  # the formula is 0/0 at the mean
    # Start beyond the root, where the largest weight alone would put it. The reciprocal of the
    # cumulant function's slope is concave and nearly linear, so Newton's steps descend fast.
    top = weights.argmax(axis=1)[:, None]
    w, m = (np.take_along_axis(a, top, axis=1)[:, 0] for a in (weights, masses))
    s = np.maximum(z, 0) / (2 * w * (np.maximum(z, 0) + m))
    for _ in range(50):
        stretch = 1 / (1 - 2 * weights * s[:, None])
        tilted = masses * stretch
        slope, curvature = tilted.sum(axis=1), 2 * np.vecdot(tilted, weights * stretch)
        step = slope / curvature * (1 - slope / (z + mean))
        if (np.abs(step) <= 1e-9 * np.abs(s)).all():
            break
        s += step
    cumulant = -np.vecdot(dof, np.log1p(-2 * weights * s[:, None])) / 2 - s * mean
    root = np.sign(s) * np.sqrt(2 * np.maximum(s * z - cumulant, 1e-300))
    tail = scipy.special.ndtr(-root - np.log(s * np.sqrt(curvature) / root) / root)
    return np.where(below, 1.0, np.maximum(tail, np.finfo(float).tiny))


def gamma_of_blocks(z: Floats, inputs: Summary, outputs: Summary, count: int) -> Floats:
    """The tail at z of the Gamma law of a mean over so many blocks."""
    variance = 2 * np.outer(outputs.norm, inputs.norm) / count
    mean = z_scores(np.outer(outputs.trace, inputs.trace), variance)
    return gamma_pvalues(z + mean, mean, np.isfinite(z) * 1.0)


def gamma_pvalues(value: Floats, mean: Floats, variance: Floats) -> Floats:
    """The tail at `value` of the Gamma law with these moments."""
    usable = (variance > 0) & (mean > 0)
    rate = np.divide(mean, variance, out=np.ones_like(mean), where=usable)
    tail = scipy.special.gammaincc(np.where(usable, mean * rate, 1), np.maximum(value * rate, 0))
    return np.where(usable, np.maximum(tail, np.finfo(float).tiny), 1.0)
