"""The event that the output passes a threshold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from kernsens._base.types import Floats
from kernsens._base.validate import choice, finite, floats
from kernsens.kernels.bandwidths import Outliers, Rule, bandwidths


@dataclass(frozen=True)
class Exceedance:
    """The event that the output lies above, or below, a threshold: a `target` or a `condition`.

    Parameters
    ----------
    threshold : float
        In the output's unit.
    side : {"above", "below"}
        Where the event lies.
    shape : {"step", "exponential", "logistic"}
        A run's weight: 1{z > 0}, exp(min(z, 0)/s) or 1/(1 + exp(−z/s)). Here z is its signed excess
        over the threshold, and s a fifth of the output's standard deviation, stray values aside.
    """

    threshold: float
    side: str = "above"
    shape: str = "step"

    def __post_init__(self) -> None:
        object.__setattr__(self, "threshold", finite("threshold", self.threshold))
        choice("side", self.side, ("above", "below"))
        choice("shape", self.shape, ("step", "exponential", "logistic"))

    def __call__(self, y: ArrayLike) -> NDArray[Any]:
        return self._weights(self._checked(floats("y", y, (1, 2))))

    def _excess(self, values: Floats) -> Floats:
        return values - self.threshold if self.side == "above" else self.threshold - values

    def _checked(self, values: Floats) -> Floats:
        excess = self._excess(values)
        inside = excess > 0
        if not inside.any() or not (excess <= 0).any():
            raise ValueError(
                f"y is {'always' if inside.any() else 'never'} {self.side} the threshold "
                f"{self.threshold:g}: it runs from {np.nanmin(values):g} to {np.nanmax(values):g}"
            )
        return values

    def _softness(self, values: Floats) -> Floats:
        """NaN stands for a run that an output lacks, and has no part in the others' weights."""
        return np.array([_deviation(column) / 5 for column in np.atleast_2d(values.T)])

    def _weights(self, values: Floats, softness: Floats | None = None) -> NDArray[Any]:
        excess = self._excess(values)
        if self.shape == "step":
            return excess > 0
        excess /= self._softness(values) if softness is None else softness
        if self.shape == "logistic":
            return scipy.special.expit(excess)
        return np.exp(np.minimum(excess, 0))


def _deviation(column: Floats) -> float:
    ascending = np.sort(column[~np.isnan(column)])[None]
    return float(bandwidths(Rule.AUTO, ascending, 1, Outliers.STRAY)[0]) if ascending.size else 1.0
