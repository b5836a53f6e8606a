"""A skewed output is often simpler by its logarithm, as a product of effects is."""

from typing import NamedTuple

import numpy as np

from kernsens._base.types import Floats

_LEAST_SKEW = 0.3
_MARGIN = 1.0  # deviations beyond the runs' short tail, at which the logarithm has its pole


class Skew(NamedTuple):
    """The output is origin + factor · exp(rate · z), where z is what a process fits."""

    origin: float
    factor: float
    rate: float

    @classmethod
    def of(cls, y: Floats) -> "Skew | None":
        """For standardised values. None unless they lean to one side, and are of many sizes."""
        skewness = float(np.square(y) @ y) / len(y)
        if abs(skewness) < _LEAST_SKEW or len(np.unique(y[:100])) < min(len(y), 100) / 2:
            return None
        side = np.sign(skewness)
        origin = side * ((side * y).min() - _MARGIN)
        logs = np.log(side * (y - origin))
        return cls(float(origin), float(side * np.exp(logs.mean())), float(side * logs.std()))

    def outputs(self, z: Floats) -> Floats:
        return self.origin + self.factor * np.exp(self.rate * z)

    def slopes(self, z: Floats) -> Floats:
        return self.rate * self.factor * np.exp(self.rate * z)

    def straightened(self, y: Floats) -> Floats:
        return np.log((y - self.origin) / self.factor) / self.rate

    def with_noise(self, variance: float) -> "Skew":
        """So that `outputs` gives the mean of noisy runs, and not their median."""
        return self._replace(factor=self.factor * float(np.exp(self.rate**2 * variance / 2)))
