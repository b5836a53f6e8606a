"""The variance of a normalised index, for an interval of ± 1.96 standard errors.

The error of an index S = A / joint is that of the term A − S (P − 1), whose HSIC is zero, over the
joint. It has two parts: the Hoeffding projection, a mean over runs, and a degenerate remainder.
Arrays are (outputs, terms) as in sums/anova.py, or (outputs, indices) without the joint.
"""

import numpy as np

from kernsens._base.types import Floats
from kernsens.matrices.moments import Estimator
from kernsens.screening.inference.influence import variance_ratios
from kernsens.screening.sums.anova import AnovaSums, Spread, in_every_term

# A weak effect's estimate is σ² (x² − 1), with x normal and of unit variance. Its estimated
# variance is smallest just when it is too low, so a symmetric interval needs κ σ⁴ more to cover
# 95%. These are κ at x = 0, where it misses only from below, and for large x, by an Edgeworth
# expansion; then the x at which the κ of that model is about halfway between them.
_WEAK_KAPPA = 2 + (1.645**2 + 1) ** 2 / 1.96**2
_STRONG_KAPPA = 2 + (1.96**2 + 1) ** 2
_HALFWAY = 2.5
# σ² of a weak monotone effect, over what it would be if one mode made all the noise. Simulated.
_LEADING_MODE = 0.7


def standard_errors(sums: AnovaSums) -> Floats:
    """Of the normalised indices: first-order, then total."""
    terms, d = sums.hsic, sums.blocks.inputs.count
    joint = np.where(terms[:, -1:] > 0, terms[:, -1:], np.nan)
    index = terms[:, :-1] / joint
    in_blocks, final = (variances / joint**2 for variances in _remainders(sums))
    spread = column_spread(sums.spread, index) / joint**2
    spread *= variance_ratios(sums.spread.pilot, sums.blocks, sums.outputs, index)
    projection, shown = split_spread(spread, remainder_variance(in_blocks, index))
    remainder = shown * remainder_variance(final, index)
    variance = projection + remainder + subtraction_allowance(projection, remainder)
    variance += skew_allowance(index, projection + 2 * remainder, np.tile(final[:, :d], 2))
    if sums.estimator is Estimator.U:
        variance += centring_bias(index, sums.off_diagonal_means()) ** 2
    return np.sqrt(variance)


def _remainders(sums: AnovaSums) -> tuple[Floats, Floats]:
    """The variance of each term beyond its projection: in the blocks, and once refined."""
    blocks, energy, input_energy = sums.blocks, sums.spread.energy, sums.first_order.input_energy
    divisor, n, d = Estimator.U.divisor, sums.first_order.sums.n, blocks.inputs.count
    output_energy = sums.first_order.sums.outputs.u_norm[:, None] / divisor(n)
    partners, all_partners = divisor(blocks.size) / blocks.size, divisor(n) / n  # of each run
    first = 2 * output_energy * input_energy / (blocks.inputs.n * partners)
    in_blocks = np.hstack([first, 2 * input_energy * energy[:, :d], 2 * energy[:, d:]])
    if not sums.is_refined:
        return in_blocks, in_blocks
    return in_blocks, in_blocks - in_every_term(first * (1 - partners / all_partners))


def column_spread(sums: Spread, index: Floats) -> Floats:
    """Estimates the variance of the projection plus twice that of the remainder."""
    own, crossed, joint = sums.squares[:, :-1], sums.crossed[:, :-1], sums.squares[:, -1:]
    return np.maximum(4 * (own - 2 * index * crossed + index**2 * joint), 0)


def remainder_variance(terms: Floats, index: Floats) -> Floats:
    """From those of the terms. A term is orthogonal to the rest of the joint."""
    own, joint = terms[:, :-1], terms[:, -1:]
    return np.maximum(own * (1 - 2 * index) + index**2 * joint, 0)


def split_spread(spread: Floats, remainder: Floats) -> tuple[Floats, Floats]:
    """The projection's variance, and the share of the expected remainder that the spread shows."""
    shown = np.minimum(spread / 2, remainder)
    return spread - 2 * shown, _ratio(shown, remainder)


def subtraction_allowance(projection: Floats, remainder: Floats) -> Floats:
    """The projection's variance is a noisy difference where the two parts are of one size.

    As with Student's t, that noise calls for a wider interval. The amount is from simulations.
    """
    return _ratio(projection * remainder, projection + remainder)


def skew_allowance(index: Floats, spread: Floats, unused: Floats) -> Floats:
    """κ σ⁴, for an index near 0, or near 1 since the other inputs' effects are then weak.

    `spread` is about 4 σ² S (1 − S), and `unused` the variance of an unused input's first-order
    index, which would be 2 σ⁴ with one mode.
    """
    share = np.clip(index, 0, 1)
    balance, most = share * (1 - share), _LEADING_MODE * np.sqrt(unused / 2)
    sigma_squared = np.where(spread < 4 * balance * most, _ratio(spread, 4 * balance), most)
    x = np.sqrt(1 + _ratio(balance, sigma_squared))
    kappa = _WEAK_KAPPA + (_STRONG_KAPPA - _WEAK_KAPPA) * x / (x + _HALFWAY)
    return kappa * (sigma_squared * (1 - 2 * share)) ** 2  # the two skews cancel at one half


def centring_bias(index: Floats, means: Floats) -> Floats:
    """Of the indices, given the mean of each k_i over pairs of distinct runs.

    A kernel on ranks, or centred on the sample, sums to zero only with its diagonal. So every input
    shrinks the joint and the others' totals alike, but no first-order term.
    """
    first, total = index[:, : len(means)], index[:, len(means) :]
    shrinkage = (means * (1 - total)).sum(axis=1, keepdims=True)
    return np.hstack([-first * shrinkage, np.zeros_like(total)])


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)
