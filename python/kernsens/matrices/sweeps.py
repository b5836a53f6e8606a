"""The two ways in which one pass over sorted values can visit all pairs of a kernel."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from kernsens import _core
from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats
from kernsens.matrices.moments import Moments


class Running(NamedTuple):
    """For x ≥ x′, exp(−rate (x − x′)) Σ table[i, j] xⁱ x′ʲ; see src/sorted/running.pxd."""

    rate: float
    table: Floats


class Sweep(NamedTuple):
    """The running sums of a kernel and of its square; None for the Gaussian, which has bumps."""

    running: Running | None
    squared: Running | None

    def moments(self, ascending: Floats) -> Moments:
        """Of the kernel's pair part, with the runs in sorted order."""
        if self.running and self.squared:
            return Moments.of(
                *_core.running_sums(ascending, self.running, self.squared, checkpoint)
            )
        return Moments.of(*_core.gaussian_sums(ascending, checkpoint))


BUMPS = Sweep(None, None)


@cache
def running_sums(
    rate: float, radial: Sequence[float], products: Sequence[Sequence[float]] = ()
) -> Sweep:
    """For (radial(x − x′) + Σ p(x) p(x′)) exp(−rate (x − x′)), over the p of `products`.

    Polynomials are tuples of coefficients, lowest power first.
    """
    size = len(radial)
    table = np.zeros((size, size))
    for degree, coefficient in enumerate(radial):
        for j in range(degree + 1):
            table[degree - j, j] = coefficient * (-1) ** j * math.comb(degree, j)
    for p in products:
        table[: len(p), : len(p)] += np.outer(p, p)
    squared = np.zeros((2 * size - 1, 2 * size - 1))
    for (i, j), coefficient in np.ndenumerate(table):
        squared[i : i + size, j : j + size] += coefficient * table
    return Sweep(Running(rate, table), Running(2 * rate, squared))
