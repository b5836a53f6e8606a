"""Finds the inputs that clearly depend on each other."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from kernsens._base import lapack
from kernsens._base.costs import COSTS
from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Floats, Indices
from kernsens.matrices.lowrank import evenly_spaced
from kernsens.runs.design.balance import Balance, are_aliases
from kernsens.runs.design.coincidences import FALSE_ALARM
from kernsens.runs.design.ranks import centred_ranks, unit_scores
from kernsens.runs.design.survey import Survey

_RUNS = 1024  # enough to put any strong dependence beyond doubt
_FEWEST_DRAWS = 4
_STRONG = 0.3
_STRIP = 512
_SPARE_RUNS = 8  # beyond one for each column, without which partial correlations say nothing
_FAR = 4.0  # mean absolute deviations
_CONSTRAINT_RUNS = 200  # beyond those, that put a constraint beyond doubt
_RIDGE = 1e-6
_CONSTANT_SUM = 1e-3  # a sum's variance, as a share of what independent columns would give it


class Dependence(NamedTuple):
    """Between two columns: in their ranks or squared ranks, or given all the other columns."""

    strength: float
    first: int
    second: int


def dependent_pairs(survey: Survey, scheduler: Scheduler) -> list[Dependence]:
    """Those that correlate strongly and surely; the strongest first."""
    table, draws = survey.points, min(survey.draws, _RUNS)
    if table.d < 2 or draws < _FEWEST_DRAWS:
        return []
    rows = np.random.default_rng(0).choice(table.n, min(table.n, _RUNS), replace=False)
    columns = table.by_column(np.sort(rows))
    ranks = centred_ranks(columns)
    scores = unit_scores(np.stack([ranks, ranks * ranks], axis=1).reshape(-1, len(rows)))
    surprise = math.log(len(scores) ** 2 / FALSE_ALARM)
    compact, strips = scores.astype(np.float32), spans(len(scores), _STRIP)
    found = scheduler.map(
        _strong_pairs,
        ((compact[strip.start :], strip, draws, surprise) for strip in strips),
        count=len(strips),
        seconds=COSTS.blas * scores.size * len(scores) / 2,
        label="Independence of inputs",
        blas=True,
    )
    pairs = [pair for some in found for pair in some]
    if survey.balance is Balance.QUASI_RANDOM:
        whole = cache(lambda j: centred_ranks(table.select([j]).by_column())[0])
        pairs = [p for p in pairs if not are_aliases(whole(p.first), whole(p.second))]
    else:
        count = min(len(rows), _CONSTRAINT_RUNS + table.d)
        some = columns.take(evenly_spaced(len(rows), count), axis=1)
        some[~ranks.any(axis=1)] = 0  # in which only rounding varies
        spare = min(draws, count) - _SPARE_RUNS
        if 2 < table.d < spare:
            pairs += _given_the_others(some, scores[::2], spare + _SPARE_RUNS, surprise)
        if table.d > spare / 2:
            pairs += _constant_sum(some)
    return sorted(pairs, reverse=True)


def linked_sets(pairs: list[Dependence], d: int) -> list[Indices]:
    """The sets of columns that chains of such pairs join."""
    if not pairs:
        return []
    _, first, second = zip(*pairs, strict=True)
    graph = scipy.sparse.coo_array((np.ones(len(pairs)), (first, second)), shape=(d, d))
    label = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    return [np.flatnonzero(label == k) for k in np.flatnonzero(np.bincount(label) > 1)]


def _strong_pairs(scores: Floats, strip: slice, draws: int, surprise: float) -> list[Dependence]:
    """Between the first rows of `scores`, which has two for each column, and all of them."""
    strengths = np.abs(scores[: strip.stop - strip.start] @ scores.T)
    i, j = _sure(strengths, scores, draws, surprise)
    i, j = i[i // 2 < j // 2], j[i // 2 < j // 2]
    return [
        Dependence(float(strengths[a, b]), (strip.start + a) // 2, (strip.start + b) // 2)
        for a, b in zip(i.tolist(), j.tolist(), strict=True)
    ]


def _sure(strengths: Floats, scores: Floats, n: int, surprise: float) -> tuple[Indices, Indices]:
    """The places of the correlations, over n runs, that are strong and beyond chance."""
    least = max(_STRONG, math.sqrt(-math.expm1(-2 * surprise / max(n - 2, 1))))
    i, j = np.divmod(np.flatnonzero(strengths > least), len(scores))
    # Under independence the tail is about (1 − r²)^(n/2). Scores that sit in a few runs count for
    # fewer runs, and two binary columns agree by chance with probability 2^−n.
    peaks = np.abs(scores).max(axis=1) * math.sqrt(scores.shape[1])
    runs = n / np.maximum(peaks[i] * peaks[j] / 3, 1)
    evidence = -(runs - 2) / 2 * np.log1p(-np.minimum(strengths[i, j] ** 2, 0.75))
    return i[evidence > surprise], j[evidence > surprise]


def _given_the_others(columns: Floats, scores: Floats, n: int, surprise: float) -> list[Dependence]:
    """Partial correlations show a constraint on many columns, of which no two need correlate.

    Ranks would bend a linear one. So far values are drawn in by whole rows, which keeps it.
    """
    rows = columns / 2 - columns[:, :1] / 2
    rows /= np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-300)
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.maximum(np.abs(rows).mean(axis=1, keepdims=True), 1e-9)
    weights = 1 / np.maximum(np.abs(rows).max(axis=0), _FAR)
    rows -= (rows @ weights**2 / (weights @ weights))[:, None]
    rows = unit_scores(rows * weights, centred=False)
    precision = (rows @ rows.T).T
    np.fill_diagonal(precision, 1 + _RIDGE)
    lapack.factor(precision)
    lapack.invert_from_factor(precision)
    scale = precision.diagonal() ** -0.5
    strengths = np.abs(np.tril(precision, -1)) * scale * scale[:, None]
    i, j = _sure(strengths, scores, n - len(scores) + 2, surprise)
    return list(map(Dependence, strengths[i, j].tolist(), j.tolist(), i.tolist()))


def _constant_sum(columns: Floats) -> list[Dependence]:
    """Of all the columns, which even fewer runs than columns can show."""
    scaled = columns / (np.abs(columns).max() or 1.0)
    variances = scaled.var(axis=1)
    if scaled.shape[1] < _SPARE_RUNS or scaled.sum(axis=0).var() >= _CONSTANT_SUM * variances.sum():
        return []
    first, *others = np.flatnonzero(variances > _CONSTANT_SUM * variances.max()).tolist()
    return [Dependence(1.0, first, other) for other in others]
