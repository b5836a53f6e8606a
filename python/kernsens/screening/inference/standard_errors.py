"""The variance of a normalised index, for an interval of ± 1.96 standard errors.

The error of an index S = A / joint is that of the term A − S (P − 1), whose HSIC is zero, over the
joint. It has two parts: the Hoeffding projection, a mean over runs, and a degenerate remainder.
Arrays are (outputs, terms) as in sums/anova.py, or (outputs, indices) without the joint.
docs/mathematics.md derives the allowance for skew.
"""

import numpy as np

from kernsens._base.types import Floats
from kernsens.matrices.moments import Estimator
from kernsens.screening.inference.influence import variance_ratios
from kernsens.screening.sums.anova import JOINT, AnovaSums, Spread, in_every_term

_TWO_SIDED, _ONE_SIDED = 1.96, 1.645  # the normal quantiles that leave out 5%
_WEAK_KAPPA = 2 + (_ONE_SIDED**2 + 1) ** 2 / _TWO_SIDED**2  # such intervals miss only from below
_STRONG_KAPPA = 2 + (_TWO_SIDED**2 + 1) ** 2
_HIDDEN = 0.25  # the share of a remainder by which its estimate may be off


def standard_errors(sums: AnovaSums) -> Floats:
    """Of the normalised indices: first-order, then total."""
    terms, d = sums.hsic, sums.blocks.inputs.count
    joint = np.where(terms[:, JOINT:] > 0, terms[:, JOINT:], np.nan)
    index = terms[:, :JOINT] / joint

    spread, *of_higher = _column_spread(sums.spread, index) / joint**2
    spread *= variance_ratios(sums, index)
    remainders = _term_remainders(sums) / joint**2
    expected = _index_remainder(remainders, index)
    remainder = np.minimum(expected, spread / 2)  # so that the projection isn't negative
    projection = spread - 2 * remainder
    hidden = _HIDDEN * remainder
    if refining := sums.refining:  # the first-order parts have all the pairs, not only the blocks'
        share_of_runs = sums.blocks.inputs.n / refining.n
        if of_higher:  # and all the runs, of which the higher orders have a sample
            higher = _index_remainder(remainders - in_every_term(remainders[:, :d]), index)
            sampled = np.maximum(of_higher[0] - 2 * higher, 0)
            projection = share_of_runs * projection + (1 - share_of_runs) * sampled
        hidden *= share_of_runs
        share_of_pairs = share_of_runs * _partners(sums.blocks.size) / _partners(refining.n)
        remainders -= in_every_term(remainders[:, :d] * (1 - share_of_pairs))
        remainder *= _ratio(_index_remainder(remainders, index), expected)

    largest = _largest_mode(sums, remainders[:, :d], index)
    if refining:  # where the blocks' own noise hides a first order's projection, its modes bound it
        bound = 4 * np.maximum(index * (1 - index), 0) * largest
        is_hidden = (projection < hidden) & (np.arange(2 * d) < d)
        projection = np.where(is_hidden, np.minimum(bound, hidden), projection)
    variance = projection + remainder + skew_allowance(index, projection, remainder, largest)
    if sums.estimator is Estimator.U:
        variance[:, :d] += _centring_bias(index, sums.off_diagonal_means()) ** 2
    return np.asarray(np.sqrt(variance))


def skew_allowance(index: Floats, projection: Floats, remainder: Floats, largest: Floats) -> Floats:
    """κ σ⁴, since the estimated variance of a square is smallest just when the square is too low.

    σ² is the noise of the modes that carry the effect. It lies between their mean, which the spread
    shows, and the `largest` mode's. More inputs add modes to the remainder, but no larger one.
    """
    share, spread = np.clip(index, 0, 1), projection + 2 * remainder
    spread_per_noise = 4 * share * (1 - share)
    mean = np.where(spread < spread_per_noise * largest, _ratio(spread, spread_per_noise), largest)
    strength = _ratio(projection, projection + remainder)
    kappa = _WEAK_KAPPA + (_STRONG_KAPPA - _WEAK_KAPPA) * strength
    return kappa * mean * largest * (1 - 2 * share) ** 2  # the other inputs skew it the other way


def _column_spread(sums: Spread, index: Floats) -> Floats:
    """Estimates the variance of the projection plus twice that of the remainder."""
    own, joint = sums.squares[..., :JOINT], sums.squares[..., JOINT:]
    return np.maximum(4 * (own - 2 * index * sums.crossed[..., :JOINT] + index**2 * joint), 0)


def _term_remainders(sums: AnovaSums) -> Floats:
    """The variance of each term beyond its projection: twice its mean square over the pairs."""
    blocks, first_order, energy = sums.blocks, sums.first_order, sums.spread.energy
    input_energy, n = first_order.input_energy, first_order.sums.n
    output_energy = first_order.sums.outputs.u_norm[:, None] / Estimator.U.divisor(n)
    first = input_energy * output_energy / (blocks.inputs.n * _partners(blocks.size))
    return 2 * np.hstack([first, input_energy * energy[:, :JOINT], energy[:, JOINT:]])


def _partners(n: int) -> float:
    return Estimator.U.divisor(n) / n


def _index_remainder(terms: Floats, index: Floats) -> Floats:
    """From those of the terms. A term is orthogonal to the rest of the joint."""
    return np.maximum(terms[:, :JOINT] * (1 - 2 * index) + index**2 * terms[:, JOINT:], 0)


def _largest_mode(sums: AnovaSums, first_remainders: Floats, index: Floats) -> Floats:
    """A first-order remainder is Σ σ² (χ² − 1), with a mode for each pair of eigenvalues.

    Above one half, an index is skewed by the other inputs' modes rather than by its own.
    """
    inputs, outputs = sums.first_order.sums.inputs, sums.first_order.sums.outputs
    own = outputs.spectrum[:, :1] * inputs.spectrum[:, 0] * np.sqrt(first_remainders / 2)
    ascending = np.sort(np.hstack([own, np.zeros((len(own), 1))]))
    others = np.where(own < ascending[:, -1:], ascending[:, -1:], ascending[:, -2:-1])
    return np.where(index > 0.5, np.hstack([others, others]), np.hstack([own, own]))


def _centring_bias(index: Floats, means: Floats) -> Floats:
    """Of the first-order indices, given the mean of each k_i over pairs of distinct runs.

    A kernel on ranks, or centred on the sample, sums to zero only with its diagonal. So every input
    shrinks the joint and the others' totals alike, but no first-order term.
    """
    first, total = index[:, : len(means)], index[:, len(means) :]
    shrinkage: Floats = (means * (1 - total)).sum(axis=1, keepdims=True)
    return -first * shrinkage


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.inf)
