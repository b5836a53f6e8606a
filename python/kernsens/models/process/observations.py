"""What is known of one output: its values, maybe its gradients, and how noise may fall on them."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from kernsens._base.types import Floats, Indices
from kernsens.models.process.covariance import Sites
from kernsens.runs.design.families import replicates

_OUTERMOST = 12  # on either side


class Noise(IntEnum):
    """The sources of noise. Each has a variance of its own."""

    MISFIT = 0  # of any value, however often it was run
    SCATTER = 1  # of a value, in inverse proportion to its weight
    EVEN = 2  # of any derivative
    PROPORTIONAL = 3  # of a derivative, in proportion to its size


class Observed(NamedTuple):
    """As one vector."""

    sites: Sites
    data: Floats
    noises: dict[Noise, Floats]  # each source's share in each observation
    scatter: float  # the weighted sum of squares within replicates
    repeats: int  # its degrees of freedom


class Observations(NamedTuple):
    """At distinct points, in an order such that any first few are a good sample."""

    points: Floats  # (n, p)
    values: Floats  # (n,)
    weights: Floats | None
    scatter: Floats  # (n,): the weighted sum of squares of each point's replicates
    repeats: Floats  # (n,): how many replicates it has beyond the first
    gradients: Floats | None  # (n, p)

    @classmethod
    def of(
        cls, x: Floats, y: Floats, weights: Floats | None, gradients: Floats | None
    ) -> "Observations":
        """Replicates become their mean, with their weights added up."""
        point = replicates(x)
        shares = np.ones(len(y)) if weights is None else weights / weights.mean()

        def sums(values: Floats | float) -> Floats:
            return np.bincount(point, shares * values).astype(np.float64)

        totals, first = sums(1.0), np.unique(point, return_index=True)[1]
        # As changes from each point's first run, so that equal values give exactly no scatter.
        changes = y - y[first][point]
        shifts = sums(changes) / totals
        scatter = sums(np.square(changes - shifts[point]))
        if gradients is not None and len(first) < len(y):
            gradients = np.array([sums(column) / totals for column in gradients.T]).T
        uneven = totals if scatter.any() or np.ptp(shares) else None
        repeats = np.bincount(point).astype(np.float64) - 1
        merged = cls(x[first], y[first] + shifts, uneven, scatter, repeats, gradients)
        return merged.take(_telling_first(merged.points))

    def slopes(self) -> Floats:
        assert self.gradients is not None
        return self.gradients

    def select(self, columns: Indices) -> "Observations":
        gradients = None if self.gradients is None else self.gradients[:, columns]
        return self._replace(points=self.points[:, columns], gradients=gradients)

    def take(self, rows: slice | Indices) -> "Observations":
        return Observations._make(None if array is None else array[rows] for array in self)

    def observed(self, directions: Floats | None = None, sloped: int = 0) -> Observed:
        """With the derivatives at the first `sloped` points along some (k, p) directions."""
        if directions is None or not len(directions):
            directions, sloped = np.empty((0, self.points.shape[1])), 0
        sites, n = Sites(self.points, directions, min(sloped, len(self.values))), len(self.values)
        data, shares = self.values, {Noise.MISFIT: np.ones(n)}
        if self.weights is not None:
            shares[Noise.SCATTER] = 1 / self.weights
        shares = {source: np.pad(share, (0, sites.size - n)) for source, share in shares.items()}
        if self.gradients is not None and sites.sloped:
            gradients = self.gradients[:sloped]
            data = np.concatenate([data, (directions @ gradients.T).ravel()])
            squares = np.square(gradients)
            sizes = np.outer(np.square(directions) @ squares.mean(axis=0), squares.sum(axis=1))
            rarity = 1.0 if self.weights is None else 1 / self.weights[:sloped]
            for source, share in (
                (Noise.EVEN, np.ones(sizes.shape)),
                (Noise.PROPORTIONAL, sizes / max(squares.sum(axis=1).mean(), 1e-300)),
            ):
                shares[source] = np.pad((share * rarity).ravel(), (n, 0))
        scatter = float(self.scatter.sum())
        return Observed(sites, data, shares, scatter, int(self.repeats.sum()) if scatter else 0)


def _telling_first(points: Floats) -> Indices:
    """At random, but along a single column the outermost first: a search must see its tails."""
    n, p = points.shape
    order = np.random.default_rng(0).permutation(n)
    if p > 1 or n < 8 * _OUTERMOST:
        return order
    ranked = np.argsort(points[order, 0])
    outer = np.isin(np.arange(n), [ranked[:_OUTERMOST], ranked[-_OUTERMOST:]])
    return np.concatenate([order[outer], order[~outer]])


class Hyperparameters(NamedTuple):
    """With a signal variance of 1."""

    metric: Floats  # (p, k)
    roughness: float
    noises: dict[Noise, float]
    parts: Indices | None = None  # of each of the k axes, if the process is a sum

    @property
    def value_noise(self) -> float:
        """Of one run of average weight."""
        return self.noises[Noise.MISFIT] + self.noises.get(Noise.SCATTER, 0.0)

    def noise(self, observed: Observed) -> Floats:
        parts = [self.noises[source] * shares for source, shares in observed.noises.items()]
        return np.asarray(np.sum(parts, axis=0))
