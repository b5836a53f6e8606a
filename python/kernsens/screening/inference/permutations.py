"""Permutation p-values, and the statistics of marginal HSIC under permutations."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kernsens._base.schedule import SERIAL, Scheduler, spans
from kernsens._base.types import Floats, Indices
from kernsens.matrices.described import Matrices
from kernsens.matrices.moments import u_product
from kernsens.matrices.pairs import pair_sums, seconds_per_pair
from kernsens.screening.sums import factored
from kernsens.screening.sums.factored import Side
from kernsens.screening.sums.summaries import Variables, dense_factors

EXCEEDANCES = 20  # after which the sequential test stops
_TIE = 1e-7  # statistics this close, in standard deviations under the null, count as equal
_DENSE_RANK = 64


@dataclass(frozen=True)
class Draws:
    """Some of an endless, repeatable series of permutations. Number 0 is the identity."""

    seed: tuple[int, ...]
    start: int
    stop: int

    @property
    def count(self) -> int:
        return self.stop - self.start

    def split(self, n: int, least: int = 1) -> list["Draws"]:
        """Where the random streams change, into pieces of about `least` draws or more."""
        size = max(least // _stream_length(n), 1) * _stream_length(n)
        cuts = [self.start, *range((self.start // size + 1) * size, self.stop, size), self.stop]
        return [Draws(self.seed, a, b) for a, b in pairwise(cuts)]

    def make(self, n: int) -> Indices:
        """(count, n)."""
        if len(pieces := self.split(n)) > 1:
            return np.concatenate([piece.make(n) for piece in pieces])
        stream, skipped = divmod(self.start, _stream_length(n))
        orders = np.tile(np.arange(n), (skipped + self.count, 1))
        drawn = orders if stream else orders[1:]
        np.random.default_rng([*self.seed, stream]).permuted(drawn, axis=1, out=drawn)
        return orders[skipped:]


def _stream_length(n: int) -> int:
    return min(max(2**16 // n, 1), 512)


# Given the indices of the inputs still wanted, their statistics as (inputs, draws).
Statistics: TypeAlias = Callable[[Indices, Draws], Floats]


def permutation_pvalues(
    statistics: Statistics,
    wanted: NDArray[np.bool_],
    null_sd: Floats,
    seed: tuple[int, ...],
    permutations: int,
    sequential: bool,
) -> Floats:
    """(1 + exceedances) / (permutations + 1), or 1 for the inputs that aren't wanted.

    A sequential test gives EXCEEDANCES / draws as soon as it has that many (Besag and Clifford).
    """
    pvalues, counts = np.ones(len(wanted)), np.zeros(len(wanted), int)
    active, done, bar = np.flatnonzero(wanted), 0, np.zeros(len(wanted))
    while active.size and done <= permutations:
        stop = min(max(4 * done, 4 * EXCEEDANCES) if sequential else done + 2**14, permutations + 1)
        values = statistics(active, Draws(seed, done, stop))
        if not done:
            bar[active] = values[:, 0] - _TIE * null_sd[active]
            values[:, 0] = -np.inf
        running = counts[active, None] + np.cumsum(values >= bar[active, None], axis=1)
        counts[active] = running[:, -1]
        pvalues[active] = (1 + counts[active]) / (permutations + 1)
        if sequential:
            over = counts[active] >= EXCEEDANCES
            pvalues[active[over]] = EXCEEDANCES / (done + (running[over] >= EXCEEDANCES).argmax(1))
            active = active[~over]
        done = stop
    return pvalues


def over_draws(
    function: Callable[..., Floats],
    arguments: tuple[Any, ...],
    draws: Draws,
    n: int,
    seconds: float,
    scheduler: Scheduler,
    least: int = 1,
) -> Floats:
    """function(*arguments, piece) for each piece of the draws, which take `seconds` each."""
    pieces = draws.split(n, least)
    parts = scheduler.map(
        function,
        ((*arguments, piece) for piece in pieces),
        count=len(pieces),
        seconds=seconds * draws.count,
        label="Permutations",
        blas=True,
    )
    return np.concatenate(parts, axis=1)


@dataclass
class Permuted:
    """⟨K, L⟩, centred for `estimator`, of a batch of inputs against one shuffled output."""

    inputs: Variables
    output: Variables
    estimator: str
    algorithm: str
    scheduler: Scheduler
    _dense: list[Floats] | None = None  # of the inputs and then the output; empty if there are none

    def __call__(self, active: Indices, draws: Draws) -> Floats:
        x, y, n = self.inputs.subset(active), self.output, self.inputs.n
        routes: list[tuple[float, Callable[..., Floats], Callable[[], tuple[Any, ...]]]] = []
        if self.algorithm != "factored":
            cost = n * n / 2 * seconds_per_pair(0.0, 3e-10, x.count, 1) + 1e-8 * n
            routes.append((cost, _by_pairs, lambda: self._matrices(x)))
        if self.algorithm != "pairwise":
            cost = 3e-5 + factored.seconds(x, y)
            routes.append((cost, _by_sweeps, lambda: self._sides(x)))
            if dense := self._factors(min(route[0] for route in routes) * draws.count):
                chosen = [dense[i] for i in active]
                cost = n * len(dense[-1]) * (3e-10 + 2.5e-11 * sum(map(len, chosen)))
                routes.append((cost, _by_products, lambda: (chosen, dense[-1], self.estimator)))
        cost, function, arguments = min(routes, key=lambda route: route[0])
        least = 32 if function is _by_pairs else 1  # draws that share one evaluation of K
        return over_draws(function, arguments(), draws, n, cost, self.scheduler, least)

    def _matrices(self, x: Variables) -> tuple[Any, ...]:
        return x.centred(self.estimator), self.output.centred(self.estimator), self.estimator

    def _sides(self, x: Variables) -> tuple[Any, ...]:
        return *factored.prepared(Side(x), [Side(self.output)]), self.estimator

    def _factors(self, seconds_without: float) -> list[Floats] | None:
        """Sought once, when the permutations would otherwise cost much more than the search."""
        n, count = self.inputs.n, self.inputs.count + 1
        if self._dense is None and seconds_without > 4 * count * (4e-4 + 1e-7 * n) and n <= 2**16:
            both = Matrices.concatenate([self.inputs.centred("v"), self.output.centred("v")])
            self._dense = list(map(_compressed, dense_factors(both, _DENSE_RANK) or []))
        return self._dense


def _compressed(factor: Floats) -> Floats:
    """Without the modes that change a statistic by less than the tolerance for ties."""
    values, vectors = np.linalg.eigh(factor @ factor.T)
    kept: Floats = vectors[:, values > _TIE / 10 * values.max(initial=0)]
    return kept.T @ factor


def _by_pairs(inputs: Matrices, output: Matrices, estimator: str, draws: Draws) -> Floats:
    shuffled = output.reordered(draws.make(output.n))
    return pair_sums("plain", inputs, shuffled, SERIAL, diagonal=estimator == "v")


def _by_sweeps(inputs: Side, outputs: list[Side], estimator: str, draws: Draws) -> Floats:
    x, y = inputs.variables, outputs[0].variables
    sums = np.array([factored.products(inputs, outputs[0], order) for order in draws.make(x.n)])
    product, diagonals = sums[:, 0, 0].T, sums[:, 1, 0].T
    traces = np.outer(x.moments.trace, y.moments.trace)
    return u_product(product, diagonals, traces, x.n) if estimator == "u" else product


def _by_products(inputs: list[Floats], output: Floats, estimator: str, draws: Draws) -> Floats:
    """From centred factors: ‖Φ F_π‖², for a few permutations per matrix product."""
    n, stacked = output.shape[1], np.concatenate(inputs)
    orders, by_run = draws.make(n), np.ascontiguousarray(output.T)
    squares = np.empty((len(stacked), len(orders)))
    for some in spans(len(orders), max(2**17 // max(output.size, 1), 1)):
        shuffled = by_run.take(orders[some].T, axis=0)
        cross = (stacked @ shuffled.reshape(n, -1)).reshape(len(stacked), *shuffled.shape[1:])
        squares[:, some] = np.vecdot(cross, cross)
    ends = np.cumsum([len(factor) for factor in inputs])[:-1]
    product = np.array([part.sum(axis=0) for part in np.split(squares, ends)])
    if estimator == "v":
        return product
    x, y = np.array([np.square(f).sum(axis=0) for f in inputs]), np.square(output).sum(axis=0)
    return u_product(product, x @ y[orders].T, x.sum(axis=1, keepdims=True) * y.sum(), n)
