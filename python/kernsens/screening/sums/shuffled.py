"""(inputs, draws): the centred product of some inputs with one shuffled output, in three ways."""

from collections.abc import Callable

import numpy as np

from kernsens import _core
from kernsens._base.schedule import SERIAL, spans
from kernsens._base.types import Floats, Indices
from kernsens._core import Job
from kernsens.matrices.described import Matrices
from kernsens.matrices.moments import Estimator
from kernsens.matrices.pairs import pair_sums
from kernsens.screening.sums.draws import TIE, Draws

SHARED_DRAWS = 32  # that share one evaluation of the inputs, over all pairs

_PRODUCT_VALUES = 2**17  # of shuffled factors in one matrix product, to stay in cache


def by_pairs(inputs: Matrices, output: Matrices, estimator: Estimator, draws: Draws) -> Floats:
    """Of centred matrices. The draws share each evaluation of the inputs."""
    shuffled = output.reordered(draws.make(output.n))
    return pair_sums(Job.PLAIN, inputs, shuffled, SERIAL, diagonal=estimator.has_diagonal)


def one_at_a_time(
    products: Callable[[Indices], Floats],
    traces: Floats,
    n: int,
    estimator: Estimator,
    draws: Draws,
) -> Floats:
    """By one of the routes of factored.py."""
    product, diagonals = np.stack([products(order)[:, 0] for order in draws.make(n)], axis=2)
    return product if estimator is Estimator.V else _core.u_product(product, diagonals, traces, n)


def by_factors(inputs: list[Floats], output: Floats, estimator: Estimator, draws: Draws) -> Floats:
    """‖F G_πᵀ‖² of centred dense factors, for a few draws per matrix product."""
    n, stacked = output.shape[1], np.concatenate(inputs)
    orders, by_run = draws.make(n), np.ascontiguousarray(output.T)
    squares = np.empty((len(stacked), len(orders)))
    for some in spans(len(orders), max(_PRODUCT_VALUES // max(output.size, 1), 1)):
        shuffled = by_run.take(orders[some].T, axis=0)
        cross = (stacked @ shuffled.reshape(n, -1)).reshape(len(stacked), *shuffled.shape[1:])
        squares[:, some] = np.vecdot(cross, cross)
    ends = np.cumsum([len(factor) for factor in inputs])[:-1]
    product = np.array([part.sum(axis=0) for part in np.split(squares, ends)])
    if estimator is Estimator.V:
        return product
    x, y = np.array([np.square(f).sum(axis=0) for f in inputs]), np.square(output).sum(axis=0)
    return _core.u_product(product, x @ y[orders].T, x.sum(axis=1, keepdims=True) * y.sum(), n)


def compressed(factor: Floats) -> Floats:
    """Without the modes that change a statistic by less than the tolerance for ties."""
    values, vectors = np.linalg.eigh(factor @ factor.T)
    kept: Floats = vectors[:, values > TIE / 10 * values.max(initial=0)]
    return kept.T @ factor
