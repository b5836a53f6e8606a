"""Kernels that are functions of r = |x − x′| / bandwidth, and 1 at r = 0."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from kernsens._base.docstrings import complete_section
from kernsens._base.types import Floats
from kernsens._base.validate import choice, positive
from kernsens._core import Formula, Layout
from kernsens.kernels.bandwidths import Rule, bandwidths
from kernsens.kernels.base import OfDistance, Role, Takes, Units, medians
from kernsens.matrices.described import Form
from kernsens.matrices.sweeps import BUMPS, Sweep, running_sums


@dataclass(frozen=True)
class Stationary(OfDistance):
    """A subclass gives `_form` and `_integral`.

    Parameters
    ----------
    bandwidth : float or {"auto", "std", "median"}
        The kernel is a function of r = |x − x′| / bandwidth. "std" is the sample's standard
        deviation. "auto" is the same without stray far values, times √q for a variable of q
        columns. "median" is the median distance between runs.
    """

    bandwidth: float | str = "auto"

    _takes = Takes.ANY_SCALE

    def __init_subclass__(cls) -> None:
        complete_section(cls, "Parameters", ["nu", "bandwidth"], [Stationary])

    def __post_init__(self) -> None:
        if isinstance(self.bandwidth, str):
            choice("bandwidth, if not a number,", self.bandwidth, [rule.value for rule in Rule])
        else:
            object.__setattr__(self, "bandwidth", positive("bandwidth", self.bandwidth))

    def _rule(self) -> Rule | None:
        return Rule(self.bandwidth) if isinstance(self.bandwidth, str) else None

    def _units(self, ascending: Floats, role: Role) -> Units:
        if (rule := self._rule()) is None:
            return Units(medians(ascending), float(self.bandwidth), [self] * len(ascending))
        scales = bandwidths(rule, ascending, role.siblings, role.outliers)
        return Units(medians(ascending), scales[:, None], list(map(self._at, scales.tolist())))

    def _at(self, bandwidth: float) -> "Stationary":
        """Without the checks of `replace`, which would take a tenth of a small analysis."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), bandwidth=bandwidth)
        return other


class Gaussian(Stationary):
    """exp(−r²/2)."""

    _layout = Layout.BUMPS
    _is_radial = True

    def _form(self) -> Form:
        return Form(Formula["GAUSSIAN"])

    def _integral(self, power: int, upto: Floats) -> Floats:
        if power:
            return -np.expm1(-(upto**2) / 2)
        return math.sqrt(math.pi / 2) * scipy.special.erf(upto / math.sqrt(2))

    def _sweep(self) -> Sweep:
        return BUMPS

    def _frequencies(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        return rng.standard_normal(shape)


class RationalQuadratic(Stationary):
    """1 / (1 + r²)."""

    def _form(self) -> Form:
        return Form(Formula["RATIONAL_QUADRATIC"])

    def _integral(self, power: int, upto: Floats) -> Floats:
        return np.log1p(upto**2) / 2 if power else np.arctan(upto)


class InverseMultiquadric(Stationary):
    """1 / √(1 + r²)."""

    def _form(self) -> Form:
        return Form(Formula["INVERSE_MULTIQUADRIC"])

    def _integral(self, power: int, upto: Floats) -> Floats:
        return np.expm1(np.log1p(upto**2) / 2) if power else np.arcsinh(upto)


class _Damping(NamedTuple):
    """polynomial(r) exp(−rate r)."""

    formula: int
    rate: float
    polynomial: tuple[float, ...]


_BY_SMOOTHNESS = {
    0.5: _Damping(Formula["LAPLACE"], 1.0, (1.0,)),
    1.5: _Damping(Formula["MATERN32"], math.sqrt(3), (1.0, math.sqrt(3))),
    2.5: _Damping(Formula["MATERN52"], math.sqrt(5), (1.0, math.sqrt(5), 5 / 3)),
}


class _DampedPolynomial(Stationary):
    @abstractmethod
    def _damping(self) -> _Damping: ...

    def _form(self) -> Form:
        return Form(self._damping().formula)

    def _integral(self, power: int, upto: Floats) -> Floats:
        _, rate, polynomial = self._damping()
        total = np.zeros_like(upto)
        for k, coefficient in enumerate(polynomial, power + 1):
            total += coefficient * math.gamma(k) / rate**k * scipy.special.gammainc(k, rate * upto)
        return total

    def _sweep(self) -> Sweep:
        return running_sums(self._damping().rate, self._damping().polynomial)


class Laplace(_DampedPolynomial):
    """exp(−r)."""

    def _damping(self) -> _Damping:
        return _BY_SMOOTHNESS[0.5]


@dataclass(frozen=True, init=False)
class Matern(_DampedPolynomial):
    """(1 + √5 r + 5r²/3) exp(−√5 r).

    Parameters
    ----------
    nu : {2.5, 1.5, 0.5}
        The smoothness. 1.5 gives (1 + √3 r) exp(−√3 r), and 0.5 gives exp(−r).
    """

    nu: float = 2.5

    def __init__(self, nu: float = 2.5, bandwidth: float | str = "auto") -> None:
        object.__setattr__(self, "nu", float(choice("nu", nu, _BY_SMOOTHNESS)))
        super().__init__(bandwidth)

    def _damping(self) -> _Damping:
        return _BY_SMOOTHNESS[self.nu]

    def _frequencies(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        dof = 2 * self.nu  # of a multivariate Student's t
        return rng.standard_normal(shape) * np.sqrt(dof / rng.chisquare(dof, (shape[0], 1)))
