"""How likely the output is to pass a threshold, and which values it is unlikely to pass."""

from typing import NamedTuple

import numpy as np
import scipy

from kernsens._base.types import Floats, Indices
from kernsens.models.decisions.outcome import Belief, Outcome
from kernsens.models.inputs.population import Population, unit_points
from kernsens.runs.events import Exceedance

_FIRST_POINTS, _BATCH_VALUES, _BATCHES = 2**13, 2**21, 4  # each batch is a scramble of its own
_MOST_SECONDS = 1.0  # of predicting, roughly
_FINE_ENOUGH, _BESIDE_THE_REST = 0.002, 0.4  # an integration's relative error
_PILOT, _FAR = 512, 6.0  # points that show how wide the edge is; deviations beyond which it ends
_EDGE_POINTS, _DRAWS, _REDRAWS = 384, 400, 8
_QUANTILE_POINTS, _MATCHED_POINTS = 2**18, 2**11
_SHARED_ERROR = 0.4
_MAP_POINTS = 2**8


class Edge(NamedTuple):
    """Points at which the model can't tell on which side of the threshold a run would fall."""

    x: Floats
    belief: Belief
    weights: Floats  # the probability that each stands for

    def thinned(self, outcome: Outcome, event: Exceedance, count: int) -> "Edge":
        """In proportion to the doubt, by systematic sampling."""
        if len(self.x) <= count:
            return self
        chance = chances(outcome, event, self.belief)
        sizes = np.sqrt(chance * (1 - chance)) + 1e-12
        ends = sizes.cumsum()
        rows, times = np.unique(
            ends.searchsorted((np.arange(count) + 0.5) * ends[-1] / count), return_counts=True
        )
        weights = self.weights[rows] * times * ends[-1] / count / sizes[rows]
        return Edge(self.x[rows], self.belief.take(rows), weights)


def chances(outcome: Outcome, event: Exceedance, belief: Belief) -> Floats:
    below = outcome.scatter.below(
        (event.threshold - belief.mean) / np.maximum(belief.deviation, 1e-300)
    )
    return below if event.side == "below" else 1 - below


def survey(
    outcome: Outcome, event: Exceedance, x: Floats, widening: float = 1.0
) -> tuple[float, Edge]:
    """The event's probability over some points. Deviations are dear, so only near ones get them."""
    excess = event._excess(outcome.mean(x))
    nearest = np.argpartition(np.abs(excess), min(_PILOT, len(x) - 1))[:_PILOT]
    width = np.quantile(outcome.belief(x[nearest]).deviation, 0.99) * widening
    near = np.abs(excess) < width * max(_FAR, np.abs(outcome.scatter.shape[[12, -13]]).max())
    edge = Edge(x[near], outcome.belief(x[near]), np.full(near.sum(), 1 / len(x)))
    inside = np.count_nonzero(excess[~near] > 0) + chances(outcome, event, edge.belief).sum()
    return float(inside / len(x)), edge


def probability(
    outcome: Outcome, event: Exceedance, fixed: Floats, rng: np.random.Generator
) -> tuple[float, float, float]:
    """With the ends of a 95% interval. Points are added until their error hardly counts."""
    population, count = outcome.population, _FIRST_POINTS
    seconds = outcome.predictor.surface.seconds(False) + 20 * outcome.predictor.reduction.seconds
    most = min(_MOST_SECONDS / seconds / _BATCHES, _BATCH_VALUES / population.d)
    of_laws = _by_the_laws(outcome, event, population, fixed, rng)
    while True:
        batches = (unit_points(count, population.d, rng) for _ in range(_BATCHES))
        each, edges = zip(
            *(survey(outcome, event, population.sample(u, fixed)) for u in batches), strict=True
        )
        estimate, stderr = float(np.mean(each)), np.std(each, ddof=1) / _BATCHES**0.5
        size, changes = min(estimate, 1 - estimate), _by_the_model(outcome, event, edges, rng)
        enough = max(_FINE_ENOUGH * size, _BESIDE_THE_REST * np.hypot(changes.std(), of_laws))
        if (size > 0 and 2 * stderr <= enough) or 2 * count > most:
            break
        count *= 4 if 4 * count <= most else 2
    if size == 0:  # by the rule of three
        margin = 3 / (count * _BATCHES)
        return estimate, max(estimate - margin, 0), min(estimate + margin, 1)
    spread = np.hypot(2 * stderr, of_laws)
    # On the scale of the odds, so that a small probability's interval stays above zero.
    odds = scipy.special.logit(np.clip(estimate + changes, size / 100, 1 - size / 100))
    odds += (
        spread
        / (estimate * (1 - estimate))
        * scipy.special.ndtri((rng.permutation(_DRAWS) + 0.5) / _DRAWS)
    )
    low, high = scipy.special.expit(np.quantile(odds, [0.025, 0.975]))
    return estimate, min(low, estimate), max(high, estimate)


def quantiles(outcome: Outcome, levels: Floats, fixed: Floats, rng: np.random.Generator) -> Floats:
    """Of a run. Each point takes its deviation from one of fewer, whose mean is nearest in rank."""
    d = outcome.population.d
    count = min(_QUANTILE_POINTS, 2 ** int(np.log2(2 * _BATCH_VALUES / d)))
    u = unit_points(count, d + 1, rng)
    mean = outcome.mean(x := outcome.population.sample(u[:, :d], fixed))
    order = np.argsort(mean)
    scores = np.linspace(-1, 1, _MATCHED_POINTS) * scipy.special.ndtri(1 - 0.5 / count)
    ranks = np.unique((scipy.special.ndtr(scores) * count).astype(np.intp))
    deviations = outcome.belief(x[order[ranks]]).deviation
    matched = deviations[ranks.searchsorted(np.arange(count)).clip(max=len(ranks) - 1)]
    return np.asarray(
        np.quantile(mean[order] + matched * outcome.scatter.quantile(u[order, d]), levels)
    )


def chances_given(
    outcome: Outcome, event: Exceedance, columns: Indices, values: Floats, rng: np.random.Generator
) -> Floats:
    """The event's probability at each row of `values`, for some columns; roughly, for a map."""
    population = outcome.population
    fixed = np.full((len(values) * _MAP_POINTS, population.d), np.nan)
    fixed[:, columns] = values.repeat(_MAP_POINTS, axis=0)
    u = np.tile(unit_points(_MAP_POINTS, population.d, rng), (len(values), 1))
    mean = outcome.mean(x := population.sample(u, fixed))
    nearest = np.argsort(np.abs(mean - event.threshold))[:_PILOT]
    typical = np.median(outcome.belief(x[nearest]).deviation)
    belief = Belief(mean, np.zeros(1), np.full(1, typical))
    return np.asarray(chances(outcome, event, belief).reshape(len(values), -1).mean(axis=1))


def _by_the_model(
    outcome: Outcome, event: Exceedance, edges: tuple[Edge, ...], rng: np.random.Generator
) -> Floats:
    """Draws of how far the true probability is from the estimate."""
    points, beliefs, shares = zip(*edges, strict=True)
    edge = Edge(
        np.concatenate(points), Belief(*np.hstack(beliefs)), np.concatenate(shares) / len(edges)
    )
    if not len(edge.x):
        return np.zeros(_DRAWS)
    x, belief, weights = edge.thinned(outcome, event, _EDGE_POINTS)
    # The size of the noise, and above all its tail, is known only from so many runs.
    noise = belief.noise * np.exp(rng.standard_normal((_DRAWS, 1)) * 2 / outcome.runs**0.5)
    # A process rounds off what it can't resolve, and so errs the same way along much of an edge.
    errors = outcome.errors(x, belief, _DRAWS, rng)
    errors += _SHARED_ERROR * belief.error * rng.standard_normal((_DRAWS, 1))
    truths = Belief(belief.mean + errors, np.zeros(1), noise)
    drawn = chances(outcome, event, truths) @ weights
    return np.asarray(drawn - drawn.mean())


def _by_the_laws(
    outcome: Outcome,
    event: Exceedance,
    population: Population,
    fixed: Floats,
    rng: np.random.Generator,
) -> float:
    """The standard error from their being estimated."""
    if not population.is_estimated:
        return 0.0
    u = unit_points(_FIRST_POINTS, population.d, rng)
    laws = [population, *(population.redrawn(rng) for _ in range(_REDRAWS))]
    first, *others = (survey(outcome, event, own.sample(u, fixed))[0] for own in laws)
    return float(np.sqrt(np.mean(np.square(np.subtract(others, first)))))
