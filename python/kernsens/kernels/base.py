"""What a kernel tells the rest of the package, which never asks for its type."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar, NamedTuple, Self

import numpy as np

from kernsens import _core
from kernsens._base.types import Floats
from kernsens._core import Layout
from kernsens.kernels.bandwidths import Outliers, Rule
from kernsens.matrices.described import Form, Matrices
from kernsens.matrices.sweeps import Sweep


class Takes(Enum):
    """The values that a kernel is for."""

    ANY_SCALE = auto()  # numbers, which a bandwidth relieves of their unit
    OWN_SCALE = auto()  # numbers, whose unit carries over to HSIC
    UNIT_INTERVAL = auto()  # on which it has zero mean; other numbers are first mapped there
    LABELS = auto()


class Role(NamedTuple):
    """The part that some columns play, which bears on their units."""

    siblings: int = 1  # the columns of each variable
    centred: bool = False  # only the centred matrix matters, which no shift of the values changes
    outliers: Outliers = Outliers.ALL


class Units(NamedTuple):
    """Standardised values are (x − centre) / scale, row by row."""

    centre: Floats | float  # (columns, 1)
    scale: Floats | float
    kernels: list["Kernel"]  # with their bandwidths as numbers

    def apply(self, values: Floats) -> Floats:
        """In place."""
        values -= self.centre
        values /= self.scale
        return values


@dataclass(frozen=True)
class Kernel(ABC):
    """The base class of the kernels."""

    # On standardised values a kernel is weight * pair(x, x′) + own(x) + own(x′), as in
    # src/kernels/formulas.pxd. Every kernel declares these four things:

    _takes: ClassVar[Takes]

    @abstractmethod
    def _form(self) -> Form:
        """Its formula in the core."""

    @abstractmethod
    def _units(self, ascending: Floats, role: Role) -> Units:
        """For these sorted columns."""

    @abstractmethod
    def _uniform_offsets(self, x: Floats, low: Floats, high: Floats) -> Floats:
        """What centres the pair part under the uniform law on [low, high]: ∬ / 2 − ∫ pair(x, ·)."""

    # The rest are shortcuts and parameters that a kernel may have. Without a shortcut it takes a
    # slower route to the same numbers.

    _layout: ClassVar[Layout | None] = None  # of a sparse factor
    _is_radial: ClassVar[bool] = False  # its product over columns depends on their distance alone

    def _sweep(self) -> Sweep | None:
        return None

    def _rule(self) -> Rule | None:
        """By which the sample sets its scale."""
        return None

    def _widest(self) -> "Kernel":
        """The one that gives the indices, if it stands for several."""
        return self

    def _further(self, used: "Kernel") -> list["Kernel"]:
        """The others, given the widest with its bandwidth as a number."""
        return []

    def _given_weight(self) -> float | None:
        return None

    def _with_weight(self, weight: float) -> Self:
        """As a result records it, if it has a place for the weight that an ANOVA gave it."""
        return self

    def _frequencies(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        """(D, d) draws from the spectral measure of its radial form, at a bandwidth of 1."""
        raise ValueError(
            f"{type(self).__name__} has no spectral measure to draw Fourier features from; "
            "give measure a name, a Gaussian or Matern kernel, or a function of (rng, shape)"
        )

    def _weight(self) -> float:
        return self._given_weight() or 1.0

    def _own(self, x: Floats, weight: float = 1.0) -> Floats:
        form = self._form()
        return _core.own_parts(form.formula, form.parameter, weight, x)

    def _factors(self, x: Floats) -> Matrices:
        """Matrices of one layer each, whose product is that of the whole kernel over x's rows."""
        if self._is_radial:
            return Matrices.radial(x)
        return Matrices.of(self._form(), x, self._own(x, self._weight()), self._weight())


class OfDistance(Kernel):
    """A kernel whose pair part is a function of r = |x − x′|."""

    @abstractmethod
    def _integral(self, power: int, upto: Floats) -> Floats:
        """∫ r^power pair(r) dr from 0, for the powers 0 and 1."""

    def _uniform_offsets(self, x: Floats, low: Floats, high: Floats) -> Floats:
        length = high - low
        half = self._integral(0, length) - self._integral(1, length) / length
        return (half - self._integral(0, x - low) - self._integral(0, high - x)) / length


def medians(ascending: Floats) -> Floats:
    """(columns, 1): a shift that keeps the digits of values far from zero."""
    return ascending[:, [ascending.shape[1] // 2]]
