"""The covariance of the process: (1 − roughness) · Gaussian + roughness · Matérn 5/2.

A small roughness suits a simulator that is smooth but for slight kinks, which neither kernel does.
A process may also be the sum of several parts, each in some of the axes.
"""

from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from kernsens import _core
from kernsens._base import lapack
from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats, Indices

JITTER = 1e-14  # of each variance: the rounding in a sum of some hundred kernel values

# The kernel, its slope and its bend: each is −1/r times the derivative of the one before. A row
# has the coefficients of exp(−r²/2), and of (1, s, s²) exp(−s) for s = √5 r.
GAUSSIAN = np.array([[1.0, 0, 0, 0]] * 3)
MATERN = np.array([[0, 1, 1, 1 / 3], [0, 5 / 3, 5 / 3, 0], [0, 25 / 3, 0, 0]])


def radials(roughness: float) -> Floats:
    return np.asarray((1 - roughness) * GAUSSIAN + roughness * MATERN)


class Sites(NamedTuple):
    """Where the process is observed: its value at all points, and derivatives at the first few.

    Observations go in that order: the n values, then for each direction its derivatives.
    """

    points: Floats  # (n, p)
    tangents: Floats  # (k, p): the directions
    sloped: int

    @property
    def size(self) -> int:
        return len(self.points) + len(self.tangents) * self.sloped

    def through(self, matrix: Floats) -> "Sites":
        return Sites(self.points @ matrix, self.tangents @ matrix, self.sloped)

    def stretched(self, rates: Floats) -> "Sites":
        return Sites(self.points * rates, self.tangents * rates, self.sloped)


def axes_of(parts: Indices | None) -> list[Indices | slice]:
    """Those of each part of a sum, given the part of each axis."""
    return [slice(None)] if parts is None else [np.flatnonzero(parts == k) for k in set(parts)]


def by_part(functions: Floats, a: Floats, b: Floats, parts: Indices | None) -> list[Floats]:
    """Some `radials` between two sets of points, in each part. They add up to the whole."""
    axes = axes_of(parts)
    return [
        _core.radial(
            functions / len(axes), np.ascontiguousarray(a[:, own]), np.ascontiguousarray(b[:, own])
        )
        for own in axes
    ]


def covariance(
    rows: Sites, columns: Sites, roughness: float, parts: Indices | None = None
) -> Floats:
    """Both have the same directions, or none if the process has `parts`."""
    if not (rows.sloped or columns.sloped):
        return np.asarray(
            reduce(iadd, by_part(radials(roughness)[:1], rows.points, columns.points, parts))[0]
        )
    a, b = np.ascontiguousarray(rows.points), np.ascontiguousarray(columns.points)
    tangents, values = rows.tangents, _core.radial(radials(roughness), a, b)
    return _core.with_slopes(
        values, tangents @ tangents.T, tangents @ a.T, rows.sloped, tangents @ b.T, columns.sloped
    )


def variances(sites: Sites, roughness: float) -> Floats:
    """The diagonal of `covariance(sites, sites)`."""
    of_slopes = radials(roughness)[1, :2].sum() * np.square(sites.tangents).sum(axis=1)
    return np.concatenate([np.ones(len(sites.points)), of_slopes.repeat(sites.sloped)])


def cholesky(matrix: Floats) -> Floats:
    """The lower factor, with as much added to the diagonal as its rounding needs."""
    jitter = JITTER
    while True:
        checkpoint()
        factor = matrix.copy().T
        np.fill_diagonal(factor, matrix.diagonal() * (1 + jitter))
        if lapack.factor(factor):
            return np.triu(factor.T).T
        if jitter > 1:
            raise ValueError("the runs' covariance has no factor; are some values extreme?")
        jitter *= 10
