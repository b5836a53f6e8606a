"""The one place that chooses among routes to the same sums, by what each would cost.

All pairs cost n². Otherwise a variable may be sortable, or have a factor: sparse by its kernel's
nature, or dense where its rank is small. The prices are in the units of `COSTS`, which has them for
each instruction set; the numbers that multiply them count steps in the core.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from kernsens._base.costs import COSTS
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats, Indices
from kernsens._base.validate import choice
from kernsens._core import BUMP_SPACING, CELL, WINDOW, Job, Layout
from kernsens.matrices.described import Matrices
from kernsens.matrices.lowrank import dense_factors, factor_bytes
from kernsens.matrices.moments import Estimator
from kernsens.matrices.pairs import contraction_seconds
from kernsens.screening.inputs.samples import ColumnSample, Sample
from kernsens.screening.sums import factored, shuffled
from kernsens.screening.sums.draws import Draws

S = TypeVar("S", bound=Sample)

MOST_RANK = 1000
_FEWEST_RANK = 8  # worth a search
_SEARCH_SHARE = 1 / 4  # of the cost of all pairs, that the search for a dense factor may take
_PERMUTATION_RANK, _PERMUTATION_RUNS = 64, 2**16  # the limits of dense factors for permutations
_LINEAR_RANK, _LINEAR_BYTES = 40, 2**28  # either allows a factor, where blocks are the alternative
_GAUSSIAN_STATES = 8  # the terms of its expansion, where a running-sum kernel has states


class Algorithm(Enum):
    AUTO = "auto"
    PAIRWISE = "pairwise"
    FACTORED = "factored"
    LINEAR = "linear"  # as FACTORED, but a product needs a small factor; "auto" beside blocks
    COUNTED = "counted"  # of a stream

    @classmethod
    def named(cls, name: str) -> "Algorithm":
        return cls(choice("algorithm", name, ("auto", "pairwise", "factored")))

    @property
    def avoids_pairs(self) -> bool:
        return self in (Algorithm.FACTORED, Algorithm.LINEAR)


class NotFactorableError(ValueError):
    """The factored route does not apply."""


class Route(NamedTuple):
    seconds: float
    prepare: Callable[[], Callable[..., Floats]]  # does what can be shared, and gives the function


def with_moments(sample: S, algorithm: Algorithm, partners: int, scheduler: Scheduler) -> S:
    """By way of dense factors, if it needs them and they are worth the search for so many sums."""
    dense, n = None, sample.n
    if algorithm is not Algorithm.PAIRWISE and not sample.sortable:
        max_rank = min(MOST_RANK, max(int(0.9 * n), 32))
        if algorithm is Algorithm.AUTO:
            # In passes over half of the pairs, a factor spares its moments three, and each sum
            # about half of one.
            per_entry = sample.seconds_per_entry / sample.count
            budget = _SEARCH_SHARE * (3 + partners / 2) * n * n / 2 * per_entry
            by_steps = budget / (COSTS.call + n * (per_entry + 4 * COSTS.stream))
            by_products = math.sqrt(budget / (4 * COSTS.blas * n))
            max_rank = int(min(MOST_RANK, by_steps, by_products, n / 8))
        elif algorithm is Algorithm.LINEAR and not isinstance(sample, ColumnSample):
            max_rank = min(max_rank, _linear_rank(n))
        if max_rank >= _FEWEST_RANK:
            dense = dense_factors(sample.matrices(), max_rank)
        if dense is None and algorithm.avoids_pairs:
            what = sample.kernel if isinstance(sample, ColumnSample) else "this product of kernels"
            raise NotFactorableError(
                f"algorithm='factored' does not apply to {what}: it has no running sums, and no "
                f"factor of rank {max_rank} or less that fits in {factor_bytes() / 1e9:.2g} GB. "
                "Use algorithm='auto'"
            )
    return sample.find_moments(scheduler, dense)


def conditional_factors(matrices: Matrices) -> list[Floats] | None:
    """Dense factors for centring under weights, if they cost less than two passes over pairs."""
    return dense_factors(matrices, min(matrices.n // 40, 200, _linear_rank(matrices.n)))


def _linear_rank(n: int) -> int:
    return max(_LINEAR_RANK, _LINEAR_BYTES // (8 * n))


def factored_routes(
    x: Sample, outputs: list[Sample], algorithm: Algorithm, d: int
) -> list[Route] | None:
    """To each output from a batch of the d inputs, unless it had better join a pass over pairs."""
    if algorithm is Algorithm.PAIRWISE:
        return None
    routes, q = [_factored(x, y) for y in outputs], sum(y.count for y in outputs)
    if algorithm.avoids_pairs:
        return routes
    per_pair = x.seconds_per_entry + contraction_seconds(Job.PLAIN, x.count, q)
    per_pair += q * COSTS.exponential * x.count / d  # its share of evaluating the outputs
    pairwise = per_pair * x.n**2 / 2 + 2 * COSTS.gather * x.n * x.count
    return routes if sum(route.seconds for route in routes) < pairwise else None


@dataclass
class Permuted:
    """The statistics of a batch of inputs against one shuffled output, by the cheapest route."""

    inputs: Sample
    output: Sample
    estimator: Estimator
    algorithm: Algorithm
    scheduler: Scheduler
    _dense: list[Floats] | None = None  # of the inputs and then the output; empty if there are none

    def __call__(self, active: Indices, draws: Draws) -> Floats:
        x, y, n, estimator = self.inputs.subset(active), self.output, self.output.n, self.estimator
        per_pair = COSTS.exponential + contraction_seconds(Job.PLAIN, x.count, 1)
        by_pairs = Route(
            per_pair * n * n / 2 + 2 * COSTS.gather * n,
            lambda: partial(shuffled.by_pairs, x.centred(estimator), y.centred(estimator)),
        )
        routes = [] if self.algorithm.avoids_pairs else [by_pairs]
        if self.algorithm is not Algorithm.PAIRWISE:
            each, traces = _factored(x, y), np.outer(x.moments.trace, y.moments.trace)
            routes.append(
                Route(
                    COSTS.call + each.seconds,
                    lambda: partial(shuffled.one_at_a_time, each.prepare(), traces, n),
                )
            )
            if dense := self._factors(min(route.seconds for route in routes) * draws.count):
                chosen, of_output = [dense[i] for i in active], dense[-1]
                per_value = COSTS.stream + COSTS.blas * sum(map(len, chosen))
                prepare = partial(partial, shuffled.by_factors, chosen, of_output)
                routes.append(Route(of_output.size * per_value, prepare))
        best = min(routes, key=lambda route: route.seconds)
        least = shuffled.SHARED_DRAWS if best is by_pairs else 1
        return draws.map(partial(best.prepare(), estimator), n, best.seconds, self.scheduler, least)

    def _factors(self, seconds_without: float) -> list[Floats] | None:
        """Sought once, when the permutations would otherwise cost much more than the search."""
        n, typical_rank = self.output.n, 16
        search = (self.inputs.count + 1) * typical_rank * (COSTS.call + COSTS.gather * n)
        if self._dense is None and seconds_without > 4 * search and n <= _PERMUTATION_RUNS:
            both = [sample.centred(Estimator.V) for sample in (self.inputs, self.output)]
            found = dense_factors(Matrices.concatenate(both), _PERMUTATION_RANK)
            self._dense = [shuffled.compressed(factor) for factor in found or []]
        return self._dense


def _factored(x: Sample, y: Sample) -> Route:
    """The first that applies, which is the cheapest. If none does, its price is infinite."""
    pairs, n, sorted_x, sorted_y = x.count * y.count, x.n, x.sortable, y.sortable
    if sorted_x and y.layout is not None:
        seconds = pairs * _sweep_seconds(sorted_x, y)
        return Route(seconds, lambda: partial(factored.sweep_inputs, sorted_x, y.factors()))
    if sorted_y and x.layout is not None:
        making_factors = x.count * (COSTS.call + 4 * COSTS.gather * n)
        seconds = making_factors + pairs * _sweep_seconds(sorted_y, x)
        return Route(seconds, lambda: partial(factored.sweep_outputs, x.factors(), sorted_y))
    if sorted_x and sorted_y:
        per_level = COSTS.gather + 20 * COSTS.arithmetic * _states(sorted_x) * _states(sorted_y)
        seconds = pairs * (COSTS.call + n * math.log2(n) * per_level)
        return Route(seconds, lambda: partial(factored.divide_and_conquer, sorted_x, sorted_y))
    ranks = sum(map(len, x.dense)) * sum(map(len, y.dense)) if x.dense and y.dense else math.inf
    return Route(COSTS.blas * n * ranks, lambda: partial(factored.multiply_factors, x, y))


def _sweep_seconds(swept: ColumnSample, other: Sample) -> float:
    """Per pair of variables: work on a window of features for each run, and on all features
    whenever the sweep's anchor moves."""
    column, states, running = other.sortable, _states(swept), swept.sweep.running
    if column is None:
        window = features = float(max(map(len, other.dense or [])) + CELL)
    elif other.layout is Layout.BUMPS:
        window, features = WINDOW, WINDOW + _extent(column) / BUMP_SPACING
    else:
        levels = float(column.ascending[:, -1].max()) if other.layout is Layout.LEVELS else 0.0
        window, features = CELL, CELL + levels
    if running is None:
        moves = WINDOW * (4 + _extent(swept))
    else:
        moves = states**2 * _extent(swept) if running.rate else 0.0
    steps = swept.n * states * window + moves * features
    return swept.n * COSTS.gather + 1.5 * COSTS.arithmetic * steps


def _states(sample: ColumnSample) -> int:
    return len(running.table) if (running := sample.sweep.running) else _GAUSSIAN_STATES


def _extent(sample: ColumnSample) -> float:
    """The longest stretch that a variable occupies, in bandwidths. Sweeps skip wide gaps."""
    extent, widest_gap = (
        (sample.ascending[:, -1] - sample.ascending[:, 0]).max(),
        WINDOW * BUMP_SPACING,
    )
    if extent > 15 * widest_gap:  # and so worth a pass to find them
        extent = np.minimum(np.diff(sample.ascending), widest_gap).sum(axis=1).max()
    return float(extent)
