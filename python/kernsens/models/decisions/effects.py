"""The mean output as one input moves, and the others keep to their law.

Where others depend on it, its changes over each small step are averaged among the points that lie
there, and added up (Apley and Zhu 2020). That shows its own push, and asks for no point off the
runs. For an independent input it is the plain conditional mean.
"""

import numpy as np

from kernsens._base.types import Floats
from kernsens.models.decisions.outcome import Outcome
from kernsens.models.inputs.population import unit_points

_GRID, _TAIL = 25, 0.005  # values, and the probability left out at an unbounded end
_POINTS, _ERROR_POINTS, _ERROR_VALUES = 2**9, 2**6, 7
_REDRAWS = 8


def grid_of(outcome: Outcome, j: int, count: int = _GRID) -> Floats:
    law = outcome.population.marginals[j]
    if 0 < len(law.shares) <= count or outcome.population.labels[j]:
        return law.knots
    ends = law.quantile(np.array([0.0, 1.0]) if law.bounded else np.array([_TAIL, 1 - _TAIL]))
    low, high = ends.clip(*outcome.box[:, j]).tolist()
    return np.asarray((np.geomspace if law.logarithmic else np.linspace)(low, high, count))


def effect(outcome: Outcome, j: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """The values of input j, the mean output at each, and its standard error."""
    population, grid = outcome.population, grid_of(outcome, j)
    u = unit_points(_POINTS, population.d, rng)
    x = _at(population.sample(u), j, grid)
    values = outcome.mean(x.reshape(-1, population.d)).reshape(len(grid), -1)
    mean = values.mean(axis=1)
    if population.coupled()[j] and not population.labels[j]:
        mean = _accumulated(outcome, j, grid, u)

    halves = np.square(values[:, : _POINTS // 2].mean(axis=1) - values.mean(axis=1))
    some = np.unique(np.linspace(0, len(grid) - 1, _ERROR_VALUES).round().astype(np.intp))
    some = np.arange(len(grid)) if population.labels[j] else some
    own = [_variance_of_mean(outcome, x[k, :_ERROR_POINTS]) for k in some]
    variance = halves + np.interp(np.arange(len(grid)), some, own)
    if population.is_estimated:  # which mostly moves the whole curve
        laws = [population, *(population.redrawn(rng) for _ in range(_REDRAWS))]
        middle = grid[len(grid) // 2, None]
        first, *others = (outcome.mean(_at(law.sample(u), j, middle)[0]).mean() for law in laws)
        variance += np.mean(np.square(np.subtract(others, first)))
    return grid, mean, np.sqrt(variance)


def _at(x: Floats, j: int, values: Floats) -> Floats:
    """(values, points, d)."""
    return np.where(np.arange(x.shape[1]) == j, values[:, None, None], x)


def _accumulated(outcome: Outcome, j: int, grid: Floats, u: Floats) -> Floats:
    population, steps = outcome.population, [0.0]
    for ends in np.column_stack([grid[:-1], grid[1:]]):
        x = population.sample(u, np.where(np.arange(population.d) == j, ends.mean(), np.nan))
        before, after = map(outcome.mean, _at(x, j, ends))
        steps.append(float((after - before).mean()))
    curve, x = np.cumsum(steps), population.sample(u)
    return np.asarray(curve + np.mean(outcome.mean(x) - np.interp(x[:, j], grid, curve)))


def _variance_of_mean(outcome: Outcome, x: Floats) -> float:
    belief = outcome.belief(x)
    correlated = belief.error @ outcome.correlations(x, x) @ belief.error / len(x) ** 2
    # What the model leaves out may depend on this input, at most as much as the runs could hide.
    return float(
        np.maximum(correlated, 0)
        + np.square(belief.noise).mean() * _ERROR_VALUES / outcome.runs / 2
    )
