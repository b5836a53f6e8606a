"""Kernels as small immutable values. With r = |x − x′| / bandwidth throughout.

A bandwidth is a number or a rule. "std" is the sample standard deviation. "auto" is the same over
the values within 10 interquartile ranges of the median, so outliers can't blind it, times √q for
a variable of q columns. "median" is the median distance between runs.

The private methods tell the rest of the package how to compute with a kernel. They work on
standardised values: shifted, and divided by the bandwidth.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from kernsens._base.types import Floats
from kernsens._base.validate import choice, floats, integer, positive, require_memory
from kernsens.kernels import sobolev_modes as _sobolev
from kernsens.matrices.described import Form

__all__ = [
    "Categorical",
    "Distance",
    "Gaussian",
    "Kernel",
    "Laplace",
    "Linear",
    "Matern",
    "RationalQuadratic",
    "Sobolev",
]


class Running(NamedTuple):
    """For x ≥ x′, the form is exp(−rate (x − x′)) Σ table[i, j] xⁱ x′ʲ; see src/running.pxd."""

    rate: float
    table: Floats
    squared_table: Floats


@dataclass(frozen=True)
class Kernel(ABC):
    """The base class of the kernels."""

    @abstractmethod
    def _form(self) -> Form:
        """The kernel is _weight() * form(x, x′) + _offsets(x) + _offsets(x′)."""

    def _weight(self) -> float:
        return 1.0

    def _offsets(self, x: Floats) -> Floats | float:
        return 0.0

    def _running(self) -> Running | None:
        return None

    def _radial_moment(self, power: int, upto: Floats) -> Floats:
        """∫ r^power form(r) dr from 0. Zero if the form already integrates to zero on [−½, ½]."""
        return np.zeros_like(upto)


@dataclass(frozen=True)
class Stationary(Kernel):
    """A function of r that is 1 at r = 0."""

    bandwidth: float | str

    def __post_init__(self) -> None:
        if isinstance(self.bandwidth, str):
            choice("bandwidth, if not a number,", self.bandwidth, ("auto", "std", "median"))
        else:
            object.__setattr__(self, "bandwidth", positive("bandwidth", self.bandwidth))


@dataclass(frozen=True)
class Gaussian(Stationary):
    """exp(−r²/2)."""

    bandwidth: float | str = "auto"

    def _form(self) -> Form:
        return Form("gaussian")

    def _radial_moment(self, power: int, upto: Floats) -> Floats:
        if power:
            return -np.expm1(-(upto**2) / 2)
        return math.sqrt(math.pi / 2) * scipy.special.erf(upto / math.sqrt(2))


@dataclass(frozen=True)
class RationalQuadratic(Stationary):
    """1 / (1 + r²)."""

    bandwidth: float | str = "auto"

    def _form(self) -> Form:
        return Form("rational")

    def _radial_moment(self, power: int, upto: Floats) -> Floats:
        return np.log1p(upto**2) / 2 if power else np.arctan(upto)


@dataclass(frozen=True)
class _DampedPolynomial(Stationary):
    """p(r) exp(−rate r)."""

    @abstractmethod
    def _profile(self) -> tuple[str, float, tuple[float, ...]]:
        """The compiled formula, the rate and the coefficients of p."""

    def _form(self) -> Form:
        return Form(self._profile()[0])

    def _running(self) -> Running:
        return _running_sums(*self._profile()[1:])

    def _radial_moment(self, power: int, upto: Floats) -> Floats:
        _, rate, coefficients = self._profile()
        total = np.zeros_like(upto)
        for k, coefficient in enumerate(coefficients, power + 1):
            total += coefficient * math.gamma(k) / rate**k * scipy.special.gammainc(k, rate * upto)
        return total


_MATERN: dict[float, tuple[str, float, tuple[float, ...]]] = {
    0.5: ("laplace", 1.0, (1.0,)),
    1.5: ("matern32", math.sqrt(3), (1.0, math.sqrt(3))),
    2.5: ("matern52", math.sqrt(5), (1.0, math.sqrt(5), 5 / 3)),
}


@dataclass(frozen=True)
class Laplace(_DampedPolynomial):
    """exp(−r)."""

    bandwidth: float | str = "auto"

    def _profile(self) -> tuple[str, float, tuple[float, ...]]:
        return _MATERN[0.5]


@dataclass(frozen=True, init=False)
class Matern(_DampedPolynomial):
    """(1 + √5 r + 5r²/3) exp(−√5 r). With nu = 1.5, (1 + √3 r) exp(−√3 r); with 0.5, exp(−r)."""

    nu: float

    def __init__(self, nu: float = 2.5, bandwidth: float | str = "auto") -> None:
        object.__setattr__(self, "nu", float(choice("nu", nu, _MATERN)))
        super().__init__(bandwidth)

    def _profile(self) -> tuple[str, float, tuple[float, ...]]:
        return _MATERN[self.nu]


@dataclass(frozen=True)
class Linear(Kernel):
    """x x′."""

    def _form(self) -> Form:
        return Form("product")

    def _running(self) -> Running:
        return _running_sums(0.0, (0.0, 0.0, 0.0), ((0.0, 1.0),))


@dataclass(frozen=True)
class Distance(Kernel):
    """(|x|^a + |x′|^a − |x − x′|^a) / 2 with 0 < a ≤ 2. Its HSIC is distance covariance² / 4."""

    exponent: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "exponent", positive("exponent", self.exponent, 2))

    def _form(self) -> Form:
        return Form("power", exponent=self.exponent)

    def _offsets(self, x: Floats) -> Floats:
        return np.abs(x) ** self.exponent / 2

    def _running(self) -> Running | None:
        return _running_sums(0.0, (0.0, -0.5)) if self.exponent == 1 else None

    def _radial_moment(self, power: int, upto: Floats) -> Floats:
        degree = self.exponent + power + 1
        return -(upto**degree) / (2 * degree)


@dataclass(frozen=True)
class Categorical(Kernel):
    """1 if x = x′, else 0."""

    def _form(self) -> Form:
        return Form("equal")

    def _running(self) -> Running:
        return _running_sums(1e3, (1.0,))  # on level codes, exp(−1000 r) is exactly this kernel


@dataclass(frozen=True)
class Sobolev(Kernel):
    """1 + weight · k on [0, 1], where with the Bernoulli polynomials B_j and r = `order`

        k(x, x′) = Σ_{j=1..r} B_j(x) B_j(x′) / j!² + (−1)^(r+1) B_2r(|x − x′|) / (2r)!

    integrates to zero in each argument. `weight=None` is 1, or 10/√d in an ANOVA of d > 100 inputs.

    >>> Sobolev(2).eigenvalues(2).round(6)
    array([0.083731, 0.001998])
    """

    order: int = 1
    weight: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "order", integer("order", self.order))
        if self.weight is not None:
            object.__setattr__(self, "weight", positive("weight", self.weight))

    def eigenvalues(self, n_modes: int) -> Floats:
        """The largest Mercer eigenvalues of k, which the weight does not enter."""
        return _sobolev.frequencies(self.order, integer("n_modes", n_modes)) ** (-2 * self.order)

    def eigenfunctions(self, x: ArrayLike, n_modes: int) -> Floats:
        """(len(x), n_modes): the eigenfunctions of k, orthonormal on [0, 1] and positive at 0."""
        n_modes = integer("n_modes", n_modes)
        return _sobolev.eigenfunctions(self.order, _unit_points(x, n_modes), n_modes)

    def features(self, x: ArrayLike, n_frequencies: int = 100) -> Floats:
        """(len(x), 1 + order + 2 n_frequencies): rows whose inner products tend to the kernel.

        The columns are 1, the Bernoulli polynomials, then a cosine and a sine per frequency. The
        error falls like n_frequencies^(1 − 2 order).
        """
        count = integer("n_frequencies", n_frequencies, 0)
        features = _sobolev.features(self.order, _unit_points(x, self.order + 2 * count), count)
        features[:, 1:] *= math.sqrt(self._weight())
        return features

    def _form(self) -> Form:
        if self.order == 1:
            return Form("power", exponent=1.0)
        return Form("sobolev", min(self.order, _sobolev.DISTINCT_ORDERS))

    def _weight(self) -> float:
        return self.weight or 1.0

    def _offsets(self, x: Floats) -> Floats | float:
        return 0.5 + self._weight() * (x * x / 2 + 1 / 24) if self.order == 1 else 0.5

    def _running(self) -> Running | None:
        if self.order == 1:
            return Distance()._running()
        return _running_sums(0.0, *_sobolev.polynomials(self._form().size))

    def _radial_moment(self, power: int, upto: Floats) -> Floats:
        return Distance()._radial_moment(power, upto) if self.order == 1 else np.zeros_like(upto)


def _unit_points(x: ArrayLike, columns: int) -> Floats:
    points = floats("x", x, (0, 1)).reshape(-1)
    if points.size and not 0 <= points.min() <= points.max() <= 1:
        raise ValueError(f"x must lie in [0, 1]; it runs from {points.min():g} to {points.max():g}")
    require_memory(f"{len(points):,} × {columns:,} values", 8 * len(points) * columns)
    return points


@cache
def _running_sums(
    rate: float, radial: tuple[float, ...], squares: tuple[tuple[float, ...], ...] = ()
) -> Running:
    """For radial(x − x′) exp(−rate (x − x′)) + Σ p(x) p(x′) over the polynomials p of `squares`."""
    size = len(radial)
    table = np.zeros((size, size))
    for degree, coefficient in enumerate(radial):
        binomial = np.array([(-1) ** j * math.comb(degree, j) for j in range(degree + 1)])
        table[np.arange(degree, -1, -1), np.arange(degree + 1)] = coefficient * binomial
    for p in squares:
        table[: len(p), : len(p)] += np.outer(p, p)
    squared = np.zeros((2 * size - 1, 2 * size - 1))
    for (i, j), coefficient in np.ndenumerate(table):
        squared[i : i + size, j : j + size] += coefficient * table
    return Running(rate, table, squared)
