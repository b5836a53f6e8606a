"""The kernel of an output whose columns are in one unit."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.types import Floats
from kernsens._base.validate import floats
from kernsens.kernels.bandwidths import Outliers, Rule, bandwidths
from kernsens.kernels.base import Kernel, Takes
from kernsens.kernels.stationary import Gaussian


@dataclass(frozen=True, init=False)
class Curve(Kernel):
    """exp(−∫(y − y′)² dt / 2σ²), with σ² the integral of y's variance: for a curve or a field.

    It is an `output_kernel`. Other kernels scale each column by its own spread, so that a flat tail
    counts as much as a peak. If y is (runs, times, variables), which implies this kernel, each
    variable has a σ of its own and they count equally.

    Parameters
    ----------
    times : array_like, optional
        Of the columns. Each weighs as much as the time that is nearest to it. By default all weigh
        the same.
    """

    times: tuple[float, ...] | None = None

    _takes = Takes.ANY_SCALE

    def __init__(self, times: ArrayLike | None = None) -> None:
        if times is not None and len(np.unique(times := floats("times", times, (1,)))) < len(times):
            raise ValueError("the times of a Curve must all differ")
        object.__setattr__(
            self, "times", None if times is None else tuple(np.ravel(times).tolist())
        )

    def _times(self, steps: int) -> Floats:
        if self.times is not None and len(self.times) != steps:
            raise ValueError(f"the Curve has {len(self.times)} times, but y has {steps}")
        return np.arange(steps, dtype=float) if self.times is None else np.array(self.times)

    def _of_columns(self, curves: Floats, outliers: Outliers) -> list[Gaussian]:
        """The kernels whose product it is, given (variables, times, runs) values."""
        variables, steps, _ = curves.shape
        weights = np.ones(steps)
        if self.times is not None and steps > 1:  # the trapezoid rule
            ascending = np.sort(self.times)
            spans = np.diff(np.pad(ascending, 1, "edge"))
            weights[np.argsort(self.times)] = spans[1:] + spans[:-1]
        roots = np.sqrt(weights / weights.sum())
        sizes = [_size(curve * roots[:, None], outliers) * variables**0.5 for curve in curves]
        return [Gaussian(size / root) for size in sizes for root in roots.tolist()]

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "Curve is for all the columns of y at once: give it alone, as output_kernel"
        )

    _form = _units = _uniform_offsets = _refuse


def as_curve(kernels: object) -> Curve | None:
    return kernels if isinstance(kernels, Curve) else None


def _size(curve: Floats, outliers: Outliers) -> float:
    """The root of the summed variances; without stray far runs, as for the "auto" bandwidth."""
    offsets = curve - np.median(curve, axis=1, keepdims=True)
    offsets /= (unit := np.abs(offsets).max() or 1.0)
    distances = np.sort(np.linalg.norm(offsets, axis=0))
    trimmed = bandwidths(Rule.AUTO, np.append(-distances[::-1], distances)[None], 1, outliers)[0]
    return float(unit * min(trimmed, np.sqrt(offsets.var(axis=1).sum()))) or 1.0
