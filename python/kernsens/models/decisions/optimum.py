"""The inputs at which the output is least, or greatest, as far as the model can vouch for it."""

from collections.abc import Callable

import numpy as np
import scipy

from kernsens._base.types import Floats, Mask
from kernsens.models.decisions.outcome import Outcome
from kernsens.models.inputs.couplings import Rows
from kernsens.models.inputs.population import unit_points

_CANDIDATES, _STARTS, _APART = 2**12, 5, 0.2  # the last as a share of the box
_CAUTION = 1.0  # deviations, by which a point must beat one that is known
_STEP, _MOST_STEPS = 1e-5, 60
_MOST_LEVELS = 20  # of a number that takes only those values
_BLEND = 0.3


def candidates(outcome: Outcome, count: int, rng: np.random.Generator) -> Floats:
    """Draws within the bounds. Blends of runs stand for new ones, and keep linear constraints."""
    population = outcome.population
    x = population.sample(unit_points(count, population.d, rng))
    blended = population.coupled(Rows) & ~discrete(outcome)
    x += blended * _BLEND * rng.random((count, 1)) * (rng.permutation(x) - x)
    return np.where(blended | discrete(outcome), x, x.clip(*outcome.box))


def discrete(outcome: Outcome) -> Mask:
    population = outcome.population
    each = zip(population.marginals, population.labels, strict=True)
    return np.array([bool(labels) or 0 < len(law.shares) <= _MOST_LEVELS for law, labels in each])


def movable(outcome: Outcome) -> Mask:
    """The inputs that can take any value in their bounds, whatever the others'."""
    return np.asarray(
        ~discrete(outcome) & ~outcome.population.coupled(Rows) & (outcome.box[1] > outcome.box[0])
    )


def optimum(outcome: Outcome, sign: int, blind: bool, rng: np.random.Generator) -> Floats:
    """The point with the least sign · mean + deviation.

    If a model is `blind` to some directions, or inputs are dependent, its own variance doesn't tell
    how far a point is from the runs. Then the deviation is the one that also grows with that.
    """

    def cost(x: Floats) -> Floats:
        if blind or outcome.population.couplings:
            mean, deviation = outcome.mean_and_deviation(x)
        else:
            mean, deviation = (belief := outcome.belief(x)).mean, belief.deviation
        return np.asarray(sign * mean + _CAUTION * deviation)

    x = candidates(outcome, _CANDIDATES, rng)
    costs, widths = cost(x), np.maximum(np.ptp(outcome.box, axis=0), 1e-300)
    unit, left = costs.std() or 1.0, np.argsort(costs)
    ends: list[Floats] = []
    while len(left) and len(ends) < _STARTS:
        ends.append(_descended(outcome, lambda x: (cost(x) - costs.min()) / unit, x[left[0]]))
        left = left[(np.abs(x[left] - x[left[0]]) / widths).max(axis=1) > _APART]
    return ends[cost(np.array(ends)).argmin()]


def _descended(outcome: Outcome, cost: Callable[[Floats], Floats], point: Floats) -> Floats:
    """By turns over the numbers, and over the values of each discrete input."""
    stepped = np.flatnonzero(discrete(outcome) & ~outcome.population.coupled(Rows))
    for _ in range(3):
        before = point = _slid(outcome, cost, point)
        for j in stepped:
            tried = np.where(
                np.arange(len(point)) == j, outcome.population.marginals[j].knots[:, None], point
            )
            point = tried[cost(tried).argmin()]
        if np.array_equal(point, before):
            break
    return point


def _slid(outcome: Outcome, cost: Callable[[Floats], Floats], point: Floats) -> Floats:
    if not (free := movable(outcome)).any():
        return point
    low, high = outcome.box[:, free]

    def at(u: Floats) -> Floats:
        x = np.tile(point, (len(u), 1))
        x[:, free] = (low + u * (high - low)).clip(low, high)
        return x

    def cost_and_slope(u: Floats) -> tuple[float, Floats]:
        steps = np.where(u < 0.5, _STEP, -_STEP)
        costs = cost(at(np.vstack([u, u + np.diag(steps)])))
        return costs[0], (costs[1:] - costs[0]) / steps

    start = ((point[free] - low) / (high - low)).clip(0, 1)
    found = scipy.optimize.minimize(
        cost_and_slope, start, jac=True, method="L-BFGS-B", bounds=[(0, 1)] * len(start),
        options={"maxiter": _MOST_STEPS, "maxfun": 2 * _MOST_STEPS},
    )  # fmt: skip
    return np.asarray(at(found.x[None])[0])
