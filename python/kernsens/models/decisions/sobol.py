"""Sobol' indices of a cheap function, by quasi-Monte Carlo.

Let a and b be independent points, c be a with one variable drawn anew, and e be a with all the
others drawn anew. The variable's total is E (f(a) − f(c))² / 2 (Jansen 1999), and its first order
E f(a) (f(e) − f(b)). If inputs are dependent, each is drawn given the rest. The first order is then
what an input explains alone, and the total what is lost without it (Mara and Tarantola 2012).
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats, Indices
from kernsens.models.inputs.population import Population, unit_points

Function: TypeAlias = Callable[[Floats], Floats]  # from (n, d) points to (n, q) values

_SCRAMBLES, _POINTS = 4, 2**11
_REDRAWS, _FEWER = 12, 8  # of the laws; on the same points, so that fewer of those will do
_EVENT_POINTS = 2**14  # of which only those in or near the event are varied
_NEGLIGIBLE = 1e-4  # a probability
_SMOOTHNESS = 2.0  # an error that is smooth counts for that many times fewer runs
_DETAIL = 0.1  # of the variance


class Shares(NamedTuple):
    """The first axis has the first orders and the totals, and the last one the variables."""

    values: Floats
    stderrs: Floats


class Misses(NamedTuple):
    """What a model fails to predict of each output, as shares of its variance."""

    missed: Floats
    noise: Floats  # that it takes for noise
    runs: Floats | float
    blind: bool = False  # whether it ignores some directions, so that its noise is the inputs' work

    @property
    def unexplained(self) -> Floats:
        """A small error is detail of the same inputs' effects, and a large one may be anything."""
        missed = self.missed
        return np.maximum(missed * np.minimum(missed / _DETAIL, 1), np.minimum(missed, self.noise))

    def of_event(self, probability: Floats) -> "Misses":
        """Its edge moves by the error itself, not by its square, and only nearby runs count."""
        runs = np.maximum(self.runs * np.minimum(probability, 1 - probability), 1)
        return Misses(self.missed**0.5, (self.missed**0.5 + self.noise**0.5) / 2, runs)

    def widened(self, shares: Shares) -> Shares:
        """The error correlates with each part by chance, and may itself belong to any of them."""
        missed, noise, runs = (np.reshape(field, (-1, 1)) for field in self[:3])
        first, total = values = shares.values
        by_chance = 4 * _SMOOTHNESS * missed * values.clip(missed / runs) / runs
        hidden = (
            np.maximum(missed - noise, missed / np.sqrt(runs)) * np.array([first, total**0.5]) / 2
        )
        if self.blind:  # and then mostly through interactions
            hidden = np.maximum(hidden, missed * np.reshape([0.25, 0.5], (2, 1, 1)))
        return Shares(values, np.sqrt(shares.stderrs**2 + by_chance + hidden**2))


class Decomposed(NamedTuple):
    """Arrays of shares are (2, q, variables)."""

    function: Function  # standardised, or else a probability
    members: Sequence[Sequence[int]]  # the columns of each variable
    unexplained: Floats | None  # a variance that counts in the whole; None for an event's chances

    def shares(self, population: Population, rng: np.random.Generator, finer: int = 1) -> Shares:
        """The errors are those of the integration and of an estimated population."""
        points = [
            unit_points(self._count * finer, 2 * population.d, rng) for _ in range(_SCRAMBLES)
        ]
        each = np.array([self._on(population, u) for u in points])
        variance = each.var(axis=0, ddof=1) / _SCRAMBLES
        if population.is_estimated:
            few = points[0][: self._count // _FEWER]
            others = [self._on(population.redrawn(rng), few) for _ in range(_REDRAWS)]
            variance += np.square(others - self._on(population, few)).mean(axis=0)
        first, total = each.mean(axis=0).clip(0, 1)
        first = first if population.couplings else np.minimum(first, total)
        return Shares(np.array([first, total]), np.sqrt(variance))

    def roughly(self, population: Population, rng: np.random.Generator) -> Floats:
        return self._on(population, unit_points(self._count, 2 * population.d, rng)).clip(0, 1)

    @property
    def _count(self) -> int:
        return _EVENT_POINTS if self.unexplained is None else _POINTS

    def pairs(self, population: Population, among: Indices, rng: np.random.Generator) -> Floats:
        """(q, variables, variables): what two explain together, beyond what each does alone."""
        assert self.unexplained is not None
        u = unit_points(2 * _POINTS, 2 * population.d, rng)
        a, fresh = population.draw(u[:, : population.d]), u[:, population.d :]

        def keeping(*variables: int) -> Floats:
            kept = [j for v in variables for j in self.members[v]]
            return self._at(
                population, population.given(a, fresh, ~np.isin(range(population.d), kept))
            )

        of_a, of_b = self._at(population, a), keeping()
        weights = (of_a - of_a.mean(axis=0)) / np.maximum(
            of_a.var(axis=0) + self.unexplained, 1e-300
        )
        alone, out = (
            {v: keeping(v) for v in among},
            np.zeros((of_a.shape[1], *[len(self.members)] * 2)),
        )
        for v, w in combinations(among, 2):
            together = keeping(v, w) - alone[v] - alone[w] + of_b
            out[:, v, w] = out[:, w, v] = (weights * together).mean(axis=0)
        return out

    def _on(self, population: Population, u: Floats) -> Floats:
        a, fresh = population.draw(u[:, : population.d]), u[:, population.d :]
        of_a, of_event = self._at(population, a), self.unexplained is None
        mean, weight = of_a.mean(axis=0), 1 / len(a)
        shares = np.zeros((2, len(mean), len(self.members)))
        whole = (
            mean * (1 - mean) if self.unexplained is None else of_a.var(axis=0) + self.unexplained
        )
        if of_event:  # where both expectations can be written with the factor f(a)
            near = np.flatnonzero(of_a.max(axis=1) > _NEGLIGIBLE)
            weight *= max(len(near) / _POINTS, 1)
            a, fresh, of_a = (array[near[:_POINTS]] for array in (a, fresh, of_a))
        if not len(a):
            return shares
        of_b = self._at(population, population.draw(fresh))
        for v, columns in enumerate(self.members):
            own = np.isin(np.arange(population.d), columns)
            gained = self._at(population, population.given(a, fresh, ~own)) - of_b
            lost = of_a - self._at(population, population.given(a, fresh, own))
            products = (
                (of_a * gained, of_a * lost) if of_event else ((of_a - mean) * gained, lost**2 / 2)
            )
            shares[..., v] = np.sum(products, axis=1)
        return np.asarray(shares * weight / np.maximum(whole, 1e-300)[:, None])

    def _at(self, population: Population, levels: Floats) -> Floats:
        checkpoint()
        return self.function(population.values(levels))
