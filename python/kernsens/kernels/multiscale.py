"""One kernel at several bandwidths (Albert, Laurent, Marrel and Meynaoui 2022)."""

from dataclasses import dataclass, field
from typing import NoReturn

from kernsens._base.validate import positive
from kernsens.kernels.base import Kernel, Takes
from kernsens.kernels.stationary import Gaussian, Stationary


@dataclass(frozen=True)
class Multiscale(Kernel):
    """Tests at several bandwidths, for a dependence that may be too fine for the usual one.

    It is for `hsic` and `hsic_anova`. The tests share the significance level, and the indices are
    those at the kernel's own bandwidth. Inputs and outputs narrow together, and a
    side that is left at the default Gaussian kernel follows the other.

    Parameters
    ----------
    kernel : Kernel
        Any that has a bandwidth.
    factors : tuple of float
        By which that is multiplied in the further tests.
    """

    kernel: Stationary = field(default_factory=Gaussian)
    factors: tuple[float, ...] = (0.5, 0.25, 0.125)

    _takes = Takes.ANY_SCALE

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, Stationary):
            raise TypeError(f"Multiscale needs a kernel with a bandwidth; got {self.kernel!r}")
        factors = tuple(positive("each of the factors", factor) for factor in self.factors)
        object.__setattr__(self, "factors", factors)

    def _widest(self) -> Kernel:
        return self.kernel

    def _further(self, used: Kernel) -> list[Kernel]:
        assert isinstance(used, Stationary)
        return [used._at(float(used.bandwidth) * factor) for factor in self.factors]

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "Multiscale stands for several tests, so only hsic and hsic_anova take it; "
            f"give its kernel, {self.kernel!r}"
        )

    _form = _units = _uniform_offsets = _refuse
