"""Kernels that have no bandwidth, and take values as they come."""

from dataclasses import dataclass

from kernsens._base.types import Floats
from kernsens._base.validate import positive
from kernsens._core import Formula, Layout
from kernsens.kernels.base import Kernel, OfDistance, Role, Takes, Units, medians
from kernsens.matrices.described import Form
from kernsens.matrices.sweeps import Sweep, running_sums


class _Unbounded(Kernel):
    _takes = Takes.OWN_SCALE

    def _units(self, ascending: Floats, role: Role) -> Units:
        return Units(medians(ascending) if role.centred else 0.0, 1.0, [self] * len(ascending))


class Linear(_Unbounded):
    """x x′."""

    _layout = Layout.VALUES

    def _form(self) -> Form:
        return Form(Formula["PRODUCT"])

    def _uniform_offsets(self, x: Floats, low: Floats, high: Floats) -> Floats:
        mean = (low + high) / 2
        return mean * (mean / 2 - x)

    def _sweep(self) -> Sweep:
        return running_sums(0.0, (0.0, 0.0, 0.0), ((0.0, 1.0),))


@dataclass(frozen=True)
class Distance(_Unbounded, OfDistance):
    """(|x|^a + |x′|^a − |x − x′|^a) / 2. Its HSIC is distance covariance² / 4.

    Parameters
    ----------
    exponent : float
        a, above 0 and at most 2.
    """

    exponent: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "exponent", positive("exponent", self.exponent, 2))

    def _form(self) -> Form:
        return Form(Formula["POWER"], self.exponent)

    def _integral(self, power: int, upto: Floats) -> Floats:
        degree = self.exponent + power + 1
        return -(upto**degree) / (2 * degree)

    def _sweep(self) -> Sweep | None:
        return running_sums(0.0, (0.0, -0.5)) if self.exponent == 1 else None


class Categorical(Kernel):
    """1 if x = x′, else 0."""

    _takes = Takes.LABELS
    _layout = Layout.LEVELS

    def _form(self) -> Form:
        return Form(Formula["EQUAL"])

    def _units(self, ascending: Floats, role: Role) -> Units:
        return Units(0.0, 1.0, [self] * len(ascending))

    def _uniform_offsets(self, x: Floats, low: Floats, high: Floats) -> Floats:
        return 0 * (x - low)  # under a continuous law, two values are never equal

    def _sweep(self) -> Sweep:
        return running_sums(1e3, (1.0,))  # on level codes, exp(−1000 r) is exactly this kernel
