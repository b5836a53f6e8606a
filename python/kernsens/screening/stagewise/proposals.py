"""Inputs that may be worth a try together, though none is significant alone."""

import math

import numpy as np
import scipy

from kernsens._base.schedule import checkpoint, spans
from kernsens._base.types import Floats, Indices
from kernsens.screening.inference.selection import benjamini_hochberg
from kernsens.screening.stagewise.modes import LOW_MODES
from kernsens.screening.stagewise.scales import normal_scores
from kernsens.screening.stagewise.stage import Found, Stage

_STRIP = 512
_PATIENCE = 12  # steps without a better set
_EVEN = 0.9  # a correlation between values and their ranks
_MOST_FREEDOM = 3  # per input, beyond which greedy steps do as well
# The share of its price that a set must gain before it is fitted, at so many points. With few, a
# fit gains much more than a regression does, and costs little.
_HOPE = (60, 200), (0.6, 0.8)


def price(count: int, among: int, level: float) -> float:
    """The gain in −2 log L that the best set of so many can have by chance, at about that level."""
    return 2 * (math.log(math.comb(among, count)) - math.log(level))


def best_pair(stage: Stage, others: Indices, level: float) -> Found:
    """Two that may act only through their product."""
    variable, modes = _low_modes(stage, others)
    residual = normal_scores((stage.weights / np.sqrt(stage.precisions))[None])
    modes, best, pair = modes.astype(np.float32), 0.0, [0, 0]
    weighted = modes * residual.astype(np.float32)
    for strip in spans(len(modes), _STRIP):
        checkpoint()
        sums = np.abs(weighted[strip] @ modes[strip.start :].T)
        sums *= variable[strip, None] != variable[strip.start :]
        a, b = np.unravel_index(sums.argmax(), sums.shape)
        if sums[a, b] > best:
            best, pair = float(sums[a, b]), [strip.start + a, strip.start + b]
    if best**2 / stage.points.n <= np.interp(stage.points.n, *_HOPE) * price(
        2, max(len(modes), 2), level
    ):
        return ()
    return tuple(variable[pair].tolist())


def best_sum(stage: Stage, others: Indices, level: float) -> Found:
    """Several that hide each other, by greedy regression on their modes in the stage's metric."""
    variable, modes = _low_modes(stage, others)
    n, count = stage.points.n, len(modes)
    features, left = stage.whitened(modes), stage.white
    norms, sums, whole = np.vecdot(features, features), features @ left, left @ left
    floor, most = 1e-9 * norms.max(initial=0), min(count, max(n - len(stage.found), 0) // 2)
    basis, rest = np.empty((most, n)), whole
    chosen: list[int] = []
    best, size, hope = 0.0, 0, np.interp(n, *_HOPE)
    while len(chosen) < min(most, 2 * size + _PATIENCE):
        gains = np.square(sums) / np.where(norms > floor, norms, np.inf)
        if not gains[new := int(gains.argmax())] > 0:
            break
        known = basis[: len(chosen)]
        direction = features[new] - (known @ features[new]) @ known
        basis[len(chosen)] = direction = direction / np.linalg.norm(direction)
        overlaps = features @ direction
        sums -= overlaps * (direction @ left)
        norms -= np.square(overlaps)
        rest = max(rest - gains[new], 1e-12 * whole)
        chosen.append(new)
        gained = (n - 1 - len(chosen)) * math.log(whole / rest)
        if (merit := gained - hope * price(len(chosen), count, level)) > best:
            best, size = merit, len(chosen)
    return tuple(np.unique(variable[chosen[:size]]).tolist())


def regression(stage: Stage, others: Indices, level: float) -> Found:
    """Those that stand out in a linear regression on all, if the points are barely enough for one.

    When most inputs matter, none does much alone, and no greedy step shows any gain.
    """
    variable, lines = _low_modes(stage, np.arange(stage.points.count), 1)
    y, freedom = stage.response.values, stage.points.n - 1 - len(lines)
    if not 0 < freedom < _MOST_FREEDOM * len(lines):
        return ()
    inverse = np.linalg.pinv(lines @ lines.T, hermitian=True)
    slopes = inverse @ (lines @ y)
    noise = np.square(y - y.mean() - slopes @ lines).sum() / freedom
    t = np.abs(slopes) / np.sqrt(np.maximum(noise * inverse.diagonal(), 1e-300))
    passing = benjamini_hochberg(2 * scipy.special.stdtr(freedom, -t), level)
    return tuple(np.intersect1d(variable[passing], others).tolist())


def _low_modes(stage: Stage, variables: Indices, count: int = LOW_MODES) -> tuple[Indices, Floats]:
    points = stage.points
    sheets = points.sheets_of(variables)
    usable = points.modes.shares[sheets] > 0
    usable[points.modes.ordered[sheets], count:] = False
    which, numbers = np.nonzero(usable)
    modes, sheets = points.modes.values(points.levels, sheets[which], numbers), sheets[which]
    # Ranks add noise of their own to a sum of several effects, so even values take their place.
    lines = np.flatnonzero((numbers == 0) & points.modes.ordered[sheets])
    values = points.lines[points.modes.column[sheets[lines]]]
    even = np.vecdot(values, modes[lines]) > _EVEN * points.n
    modes[lines[even]] = values[even]
    return points.variable[sheets], modes
