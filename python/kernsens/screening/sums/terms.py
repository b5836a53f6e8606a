"""A block's sums for single terms of the decomposition, and for Shapley effects.

Each function takes the k_i and the centred output, and gives its sums followed by the joint's.
"""

import math

import numpy as np

from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Floats
from kernsens._core import Job
from kernsens.matrices.described import Matrices
from kernsens.matrices.pairs import pair_sums

_PANEL = 64  # inputs whose products with the output are contracted with the rest at once
_SUBSETS_AT_ONCE = 4096
_PAIRS_PER_INPUT = 4  # from which all pairs as a matrix product cost less than the listed ones
_PROBE_RUNS = 1024
_QUADRATURE_ERROR = 1e-10


def subset_sums(
    inputs: Matrices,
    output: Matrices,
    scheduler: Scheduler,
    diagonal: bool,
    subsets: list[tuple[int, ...]],
) -> Floats:
    """Of Π k_i over each subset."""
    d, sums = inputs.count, np.empty(len(subsets) + 1)
    sums[-1] = pair_sums(Job.ANOVA, inputs, output, scheduler, diagonal=diagonal)[-1, 0]
    if len(subsets) > _PAIRS_PER_INPUT * d and all(len(subset) == 2 for subset in subsets):
        # As a matrix product, a pair costs one multiply-add instead of two evaluations.
        both, table = Matrices.concatenate([inputs, output]), np.empty((d, d))
        for panel in spans(d, _PANEL):
            weighted = both.combine([(j, d) for j in range(panel.start, panel.stop)])
            earlier = inputs.combine([(i,) for i in range(panel.stop)])
            table[: panel.stop, panel] = pair_sums(
                Job.PLAIN, earlier, weighted, scheduler, diagonal=diagonal
            )
        sums[:-1] = table[tuple(np.sort(subsets).T)]
        return sums
    for some in spans(len(subsets), _SUBSETS_AT_ONCE):
        products = inputs.combine(subsets[some])
        sums[some] = pair_sums(Job.PLAIN, products, output, scheduler, diagonal=diagonal)[:, 0]
    return sums


def shapley_sums(
    inputs: Matrices, output: Matrices, scheduler: Scheduler, diagonal: bool
) -> Floats:
    """Of k_i ∫₀¹ Π_{j≠i} (1 + t k_j) dt, by Gauss–Legendre."""
    points, weights = np.polynomial.legendre.leggauss(_node_count(inputs, diagonal))
    d, effects = inputs.count, np.zeros(inputs.count)
    for t, weight in zip((points + 1) / 2, weights / 2, strict=True):
        sums = pair_sums(Job.ANOVA, inputs.scaled(t), output, scheduler, diagonal=diagonal)
        effects += weight / t * sums[d : 2 * d, 0]  # the total of t k_i is t k_i Π (1 + t k_j)
    return np.append(effects, effects.sum())


def _node_count(inputs: Matrices, diagonal: bool) -> int:
    """⌈d/2⌉ nodes are exact. Fewer do for exp(t Σ k_j), which the integrand resembles."""
    sizes = inputs.take(slice(_PROBE_RUNS)).diagonals()  # which bound the entries of a kernel
    # Off the diagonal Σ k_j has mean zero, and rarely passes 3 of these standard deviations.
    reach = sizes.sum(axis=0).max() if diagonal else 3 * math.sqrt(np.square(sizes).mean(1).sum())
    for count in range(1, (inputs.count + 1) // 2):
        log_remainder = 4 * math.lgamma(count + 1) - 3 * math.lgamma(2 * count + 1)
        if reach ** (2 * count) * math.exp(log_remainder) / (2 * count + 1) < _QUADRATURE_ERROR:
            return count
    return (inputs.count + 1) // 2
