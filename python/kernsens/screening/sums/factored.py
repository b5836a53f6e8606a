"""⟨HKH, HLH⟩ without visiting pairs.

A variable can be swept in sorted order (Gaussian and running-sum kernels), or read as a factor
(Gaussian, categorical, linear, or any kernel of small rank). One of each makes a sweep, whichever
is the input. Two factors make a matrix product, and two running-sum kernels a divide and conquer.
"""

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from kernsens._base.interruptible import steps
from kernsens._base.schedule import checkpoint, spans
from kernsens._base.types import Floats, Indices
from kernsens._loops import quadrants, sweeps
from kernsens.screening.inputs.samples import Scalars
from kernsens.screening.sums.summaries import Variables

Factor: TypeAlias = tuple[int, Floats, Floats, Floats]

_LAYOUTS = {"gaussian": "bumps", "equal": "levels", "product": "values"}
_CELL, _WINDOW, _BUMPS_PER_UNIT = 8, 32, 2.4
_TRANSPOSED_RUNS = 4096  # at a time


@dataclass(frozen=True)
class Side:
    """Variables, with their factors once those have been made."""

    variables: Variables
    factors: list[Factor] | None = None

    def with_factors(self) -> "Side":
        return replace(self, factors=self.factors or _factors(self.variables))


def has_factor(variables: Variables) -> bool:
    scalars = variables.sortable
    return scalars.kernel._form().formula in _LAYOUTS if scalars else variables.dense is not None


def prepared(inputs: Side, outputs: list[Side]) -> tuple[Side, list[Side]]:
    """With the factors that `products` will read, so that repeated calls make them once."""
    x = inputs.variables
    swept = [bool(x.sortable) and has_factor(y.variables) for y in outputs]
    if has_factor(x) and any(
        y.variables.sortable and not s for y, s in zip(outputs, swept, strict=True)
    ):
        inputs = inputs.with_factors()
    return inputs, [y.with_factors() if s else y for y, s in zip(outputs, swept, strict=True)]


def seconds(inputs: Variables, outputs: Variables) -> float:
    """The cost model of `products` on one core; infinite where it doesn't apply."""
    pairs, n = inputs.count * outputs.count, inputs.n
    if inputs.sortable and has_factor(outputs):
        return pairs * _sweep_seconds(inputs.sortable, outputs)
    if outputs.sortable and has_factor(inputs):
        making = inputs.count * (4e-5 + 2e-8 * n)
        return making + pairs * _sweep_seconds(outputs.sortable, inputs)
    if inputs.sortable and outputs.sortable:
        states = _states(inputs.sortable) * _states(outputs.sortable)
        return pairs * (4e-5 + n * math.log2(n) * (4e-9 + 0.6e-9 * states))
    if inputs.dense and outputs.dense:
        return 3e-11 * n * sum(map(len, inputs.dense)) * sum(map(len, outputs.dense))
    return math.inf


def products(inputs: Side, outputs: Side, shuffle: Indices | None = None) -> Floats:
    """(2, outputs, inputs): ⟨HKH, HLH⟩ and the inner product of their diagonals.

    With `shuffle`, run a of the inputs goes with run shuffle[a] of the outputs.
    """
    x, y = inputs.variables, outputs.variables
    if x.sortable and has_factor(y):
        return _sweeps(x, outputs, shuffle)
    if y.sortable and has_factor(x):
        return _sweeps(y, inputs, None if shuffle is None else np.argsort(shuffle)).swapaxes(1, 2)
    runs = slice(None) if shuffle is None else shuffle
    diagonals = y.in_run_order(y.moments.diagonal)[:, runs] @ x.in_run_order(x.moments.diagonal).T
    if x.dense and y.dense:
        sums = [[_two_dense(g, f, shuffle) for g in x.dense] for f in y.dense]
    else:
        sums = [[_two_running(x, i, y, o, runs) for i in range(x.count)] for o in range(y.count)]
    return np.array([sums, diagonals])


def _factors(variables: Variables) -> list[Factor]:
    diagonals = variables.moments.diagonal
    if scalars := variables.sortable:
        layout = sweeps.LAYOUTS[_LAYOUTS[scalars.kernel._form().formula]]
        rows = zip(scalars.ascending, scalars.order, diagonals, strict=True)
        return [sweeps.make_factor(layout, *row, None) for row in rows]
    factors, runs = [], np.arange(variables.n)
    for factor, diagonal in zip(variables.dense or [], diagonals, strict=True):
        dense = np.zeros((variables.n, (len(factor) // _CELL + 1) * _CELL))
        for block in spans(variables.n, _TRANSPOSED_RUNS):
            checkpoint()
            dense[block, : len(factor)] = factor[:, block].T
        factors.append(sweeps.make_factor(sweeps.LAYOUTS["dense"], diagonal, runs, diagonal, dense))
    return factors


def _sweeps(swept: Variables, factored: Side, shuffle: Indices | None) -> Floats:
    scalars = swept.sortable
    assert scalars is not None
    order = scalars.order if shuffle is None else shuffle[scalars.order]
    rate, table, _ = scalars.kernel._running() or (0.0, None, None)
    results = []
    for factor in factored.with_factors().factors or []:
        checkpoint()
        results.append(
            sweeps.sweep(scalars.ascending, order, swept.moments.diagonal, rate, table, factor)
        )
    return np.stack(results, axis=1)


def _two_dense(x: Floats, y: Floats, shuffle: Indices | None) -> float:
    cross = np.zeros((len(y), len(x)))
    for block in steps(x.shape[1], cross.size):
        checkpoint()
        cross += y[:, block if shuffle is None else shuffle[block]] @ x[:, block].T
    return float(np.square(cross).sum())


def _two_running(x: Variables, i: int, y: Variables, o: int, runs: slice | Indices) -> float:
    first, second, n = x.sortable, y.sortable, x.n
    assert first is not None and second is not None  # noqa: PT018
    k, ell = first.kernel._running(), second.kernel._running()
    assert k is not None and ell is not None  # noqa: PT018
    rank = np.empty(n, np.intp)
    rank[second.order[o]] = np.arange(n)
    rank = rank[runs][first.order[i]]
    total = 0.0
    for values, ranks in (first.ascending[i], rank), (-first.ascending[i, ::-1], rank[::-1].copy()):
        checkpoint()
        total += 2 * quadrants.concordant_sum(values, ranks, second.ascending[o], *k[:2], *ell[:2])
    k_means, l_means = x.moments.row_means[i], y.moments.row_means[o]
    k_mean, l_mean = k_means.mean(), l_means.mean()
    k_diagonal = x.moments.diagonal[i] + 2 * k_means - k_mean
    l_diagonal = y.moments.diagonal[o] + 2 * l_means - l_mean
    total += k_diagonal @ l_diagonal[rank]
    return float(total - n * (2 * (k_means - k_mean) @ l_means[rank] + n * k_mean * l_mean))


def _states(scalars: Scalars) -> int:
    running = scalars.kernel._running()
    return len(running.table) if running else 8


def _extent(scalars: Scalars) -> float:
    """The longest stretch that a variable occupies, in bandwidths, leaving out wide gaps."""
    extent = (scalars.ascending[:, -1] - scalars.ascending[:, 0]).max()
    if extent > 200:
        extent = np.minimum(np.diff(scalars.ascending), 13.0).sum(axis=1).max()
    return float(extent)


def _sweep_seconds(swept: Scalars, factored: Variables) -> float:
    """Per pair of variables: work on each run, and on all features whenever the anchor moves."""
    if factored.sortable is None:
        width = features = float(max(map(len, factored.dense or [])) + _CELL)
    elif (formula := factored.sortable.kernel._form().formula) == "gaussian":
        width, features = _WINDOW, _WINDOW + _BUMPS_PER_UNIT * _extent(factored.sortable)
    else:
        width = _CELL
        features = _CELL + (formula == "equal") * float(factored.sortable.ascending[:, -1].max())
    running, states = swept.kernel._running(), _states(swept)
    if running is None:
        moves = 40 * (4 + _extent(swept))
    else:
        moves = states**2 * _extent(swept) if running.rate else 0.0
    return factored.n * (5e-9 + 4e-11 * states * width) + 5e-11 * moves * features
