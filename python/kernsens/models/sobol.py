"""Sobol' indices of a cheap function, by quasi-Monte Carlo.

Let a and b be independent points, c be a with one variable drawn anew, and e be a with all the
others drawn anew. The variable's total is E (f(a) − f(c))² / 2 (Jansen 1999), and its first order
E f(a) (f(e) − f(b)). If inputs are dependent, each is drawn given the rest. The first order is then
what an input explains alone, and the total what is lost without it (Mara and Tarantola 2012).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats
from kernsens.models.inputs.population import Population

Function: TypeAlias = Callable[[Floats], Floats]  # from (n, d) points to (n, q) values

_SCRAMBLES, _POINTS = 4, 2**11
_REDRAWS, _FEWER = 12, 8  # of the laws; on the same points, so that fewer of those will do
_EVENT_POINTS = 2**14  # of which only those in or near the event are varied
_NEGLIGIBLE = 1e-4  # a probability


class Shares(NamedTuple):
    """Rows are the first orders and the totals."""

    values: Floats  # (2, variables)
    stderrs: Floats


class Decomposed(NamedTuple):
    function: Function
    members: Sequence[Sequence[int]]  # the columns of each variable
    unexplained: float  # a variance that counts in the whole, summed over the outputs
    of_event: bool  # whether the function is a probability; the whole is then the event's variance

    def shares(self, population: Population, rng: np.random.Generator, errors: bool) -> Shares:
        """The errors are those of the integration and of an estimated population."""
        count = _EVENT_POINTS if self.of_event else _POINTS
        points = [unit_points(count, 2 * population.d, rng) for _ in range(_SCRAMBLES)]
        each = np.array([self._on(population, u) for u in points])
        variance = each.var(axis=0, ddof=1) / _SCRAMBLES
        if errors and population.is_estimated:
            few = points[0][: count // _FEWER]
            others = [self._on(population.redrawn(rng), few) for _ in range(_REDRAWS)]
            variance += np.square(others - self._on(population, few)).mean(axis=0)
        first, total = each.mean(axis=0).clip(0, 1)
        first = first if population.couplings else np.minimum(first, total)
        return Shares(np.array([first, total]), np.sqrt(variance))

    def _on(self, population: Population, u: Floats) -> Floats:
        def at(levels: Floats) -> Floats:
            checkpoint()
            return self.function(population.values(levels))

        a, fresh = population.draw(u[:, : population.d]), u[:, population.d :]
        of_a, shares = at(a), np.zeros((2, len(self.members)))
        mean, weight = of_a.mean(axis=0), 1 / len(a)
        whole = mean @ (1 - mean) if self.of_event else of_a.var(axis=0).sum() + self.unexplained
        if self.of_event:  # where both expectations can be written with the factor f(a)
            near = np.flatnonzero(of_a.max(axis=1) > _NEGLIGIBLE)
            weight *= max(len(near) / _POINTS, 1)
            a, fresh, of_a = (array[near[:_POINTS]] for array in (a, fresh, of_a))
        if not (len(a) and whole > 0):
            return shares
        of_b = at(population.draw(fresh))
        for v, columns in enumerate(self.members):
            own = np.isin(np.arange(population.d), columns)
            gained = at(population.given(a, fresh, ~own)) - of_b
            lost = of_a - at(population.given(a, fresh, own))
            if self.of_event:
                shares[:, v] = np.vdot(of_a, gained), np.vdot(of_a, lost)
            else:
                shares[:, v] = np.vdot(of_a - mean, gained), np.vdot(lost, lost) / 2
        return np.asarray(shares * weight / whole)


def unit_points(count: int, d: int, rng: np.random.Generator) -> Floats:
    """Scrambled Sobol' points, strictly inside the cube."""
    from scipy.stats import qmc  # which is slow to import

    return np.asarray(qmc.Sobol(d, bits=30, seed=rng).random(count) + 2.0**-31)
