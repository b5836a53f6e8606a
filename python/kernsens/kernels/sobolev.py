"""The Sobolev kernels of [0, 1]."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from numpy.polynomial import Polynomial
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from kernsens import _core
from kernsens._base.types import Floats
from kernsens._base.validate import floats, integer, positive, require_memory
from kernsens._core import DISTINCT_ORDERS, Formula
from kernsens.kernels import sobolev_modes
from kernsens.kernels.base import Kernel, Role, Takes, Units
from kernsens.kernels.scale_free import Distance
from kernsens.matrices.described import Form
from kernsens.matrices.sweeps import Sweep, running_sums

_FIRST_ORDER = Distance()  # has the same pair part as order 1: −|x − x′| / 2


@dataclass(frozen=True)
class Sobolev(Kernel):
    """1 + weight · k on [0, 1], where with the Bernoulli polynomials B_j and r = `order`

        k(x, x′) = Σ_{j=1..r} B_j(x) B_j(x′) / j!² + (−1)^(r+1) B_2r(|x − x′|) / (2r)!

    integrates to zero in each argument.

    Parameters
    ----------
    order : int
        The smoothness. The higher it is, the more the kernel favours monotone effects.
    weight : float, optional
        By default 1, or 10/√d in an ANOVA of d > 100 inputs.

    Examples
    --------
    >>> Sobolev(2).eigenvalues(2).round(6)
    array([0.083731, 0.001998])
    """

    order: int = 1
    weight: float | None = None

    _takes = Takes.UNIT_INTERVAL

    def __post_init__(self) -> None:
        object.__setattr__(self, "order", integer("order", self.order))
        if self.weight is not None:
            object.__setattr__(self, "weight", positive("weight", self.weight))

    def eigenvalues(self, n_modes: int) -> Floats:
        """The largest Mercer eigenvalues of k, which the weight does not enter.

        Parameters
        ----------
        n_modes : int
            How many.

        Returns
        -------
        ndarray of shape (n_modes,)
            In descending order.
        """
        omega = sobolev_modes.frequencies(self.order, integer("n_modes", n_modes))
        return omega ** (-2 * self.order)

    def eigenfunctions(self, x: ArrayLike, n_modes: int) -> Floats:
        """The eigenfunctions of k, orthonormal on [0, 1] and positive at 0.

        Parameters
        ----------
        x : array_like
            Points of [0, 1].
        n_modes : int
            How many, from the largest eigenvalue down.

        Returns
        -------
        ndarray of shape (len(x), n_modes)
        """
        n_modes = integer("n_modes", n_modes)
        return sobolev_modes.eigenfunctions(self.order, _unit_points(x, n_modes), n_modes)

    def features(self, x: ArrayLike, n_frequencies: int = 100) -> Floats:
        """Rows whose inner products tend to the kernel.

        Parameters
        ----------
        x : array_like
            Points of [0, 1].
        n_frequencies : int
            The error falls like n_frequencies^(1 − 2 order).

        Returns
        -------
        ndarray of shape (len(x), 1 + order + 2 n_frequencies)
            1, the Bernoulli polynomials, then a cosine and a sine per frequency.
        """
        count = integer("n_frequencies", n_frequencies, 0)
        points = _unit_points(x, self.order + 2 * count)
        out = np.zeros((len(points), 1 + self.order + 2 * count))
        for j in range(min(self.order, 2 * DISTINCT_ORDERS) + 1):  # later ones are lost in rounding
            out[:, j] = polyval(points - 0.5, _core.bernoulli_coefficients(j))
        omega = 2 * np.pi * np.arange(1, count + 1)
        waves = np.exp(1j * np.outer(points, omega)) * (math.sqrt(2) * omega ** -float(self.order))
        out[:, self.order + 1 :] = waves.view(np.float64)
        out[:, 1:] *= math.sqrt(self._weight())
        return out

    def _form(self) -> Form:
        return Form(Formula["SOBOLEV"], min(self.order, DISTINCT_ORDERS))

    def _units(self, ascending: Floats, role: Role) -> Units:
        return Units(0.5, 1.0, [self] * len(ascending))

    def _uniform_offsets(self, x: Floats, low: Floats, high: Floats) -> Floats:
        """Above order 1 the pair part is k itself, whose mean is zero already."""
        return _FIRST_ORDER._uniform_offsets(x, low, high) if self.order == 1 else 0 * (x - low)

    def _sweep(self) -> Sweep | None:
        return _FIRST_ORDER._sweep() if self.order == 1 else _sweep(int(self._form().parameter))

    def _given_weight(self) -> float | None:
        return self.weight

    def _with_weight(self, weight: float) -> Self:
        return replace(self, weight=weight)


def require_sobolev(kernel: object) -> Sobolev:
    if not isinstance(kernel, Sobolev):
        raise TypeError(f"kernel must be a Sobolev kernel, whose modes are known; got {kernel!r}")
    return kernel


@cache
def _sweep(order: int) -> Sweep:
    """k's polynomial in |x − x′|, and the polynomials in x − ½ whose products it adds."""
    centred = Polynomial(_core.bernoulli_coefficients(2 * order))
    radial = (-1) ** (order + 1) * centred(Polynomial([-0.5, 1]))
    products = tuple(tuple(_core.bernoulli_coefficients(j)) for j in range(1, order + 1))
    return running_sums(0.0, tuple(radial.coef), products)


def _unit_points(x: ArrayLike, columns: int) -> Floats:
    points = floats("x", x, (0, 1)).reshape(-1)
    if points.size and not 0 <= points.min() <= points.max() <= 1:
        raise ValueError(f"x must lie in [0, 1]; it runs from {points.min():g} to {points.max():g}")
    require_memory(f"{len(points):,} × {columns:,} values", 8 * len(points) * columns)
    return points
