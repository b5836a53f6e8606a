"""Divides the runs into random blocks, where all their pairs would be too many."""

import numpy as np

from kernsens._base.types import Indices
from kernsens._base.validate import choice, integer
from kernsens.matrices.moments import Estimator

ALL_PAIRS_RUNS = 20_000  # up to which n² is affordable
ALL_PAIRS_ADVICE = ", for all pairs of runs; the default block_size and estimator take linear time"
AUTO_BLOCK = 4096  # the time grows with n times this, and the noise falls with its root

_SMALLEST_BLOCK = 8  # so that an uneven split leaves each the 4 runs of a U-statistic
_BLOCK_STREAM = 1  # keeps the blocks' randomness apart from that of the permutations


def runs_per_block(n: int, estimator: Estimator, block_size: int | str) -> int:
    """From the argument of that name; n if there are to be no blocks."""
    if isinstance(block_size, str):
        choice("block_size, if not a number,", block_size, ("auto",))
        return n if n <= ALL_PAIRS_RUNS or estimator is Estimator.V else AUTO_BLOCK
    size = integer("block_size", block_size, min(n, _SMALLEST_BLOCK))
    if size < n and estimator is Estimator.V:
        raise ValueError("blocks would multiply the V-statistic's bias; use estimator='u'")
    return min(size, n)


def partition(n: int, size: int, seed: int) -> list[Indices]:
    """The rows of each block; none if one would hold them all."""
    if size >= n:
        return []
    shuffled = np.random.default_rng([seed, _BLOCK_STREAM]).permutation(n)
    return [np.sort(rows) for rows in np.array_split(shuffled, -(-n // size))]
