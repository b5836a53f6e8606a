"""How far a point lies from the runs, among all inputs and not only those that a model uses.

It keeps their mean, range and covariance, and no single run.
"""

from typing import NamedTuple

import numpy as np

from kernsens._base import interruptible
from kernsens._base.eigen import eigenpairs_of_rows
from kernsens._base.types import Floats

_INSIDE = 0.975  # the share of new runs within a distance of 1, by either measure
_LEAST_RIDGE = 1e-6


class Reach(NamedTuple):
    ends: Floats  # (2, d): of the scaled inputs, a little beyond the runs
    mean: Floats  # (d,)
    units: Floats  # (d,): from scaled inputs to a sphere on which the runs' distance is 1
    slack: Floats  # (d, c): the directions in which the runs spread further than that sphere

    @classmethod
    def of(cls, z: Floats) -> "Reach":
        """A Mahalanobis distance, with a ridge for the directions that few runs leave unseen."""
        (n, d), mean, spread = z.shape, z.mean(axis=0), z.std(axis=0)
        units = np.divide(1, spread, out=np.zeros(d), where=spread > 0)
        ridge = max((d / n) ** 2, _LEAST_RIDGE)
        values, vectors = eigenpairs_of_rows((z - mean) * units / np.sqrt(n))
        slack = (vectors * np.sqrt(values / (values + ridge)))[:, :n]
        ends = _ends(z)
        seen = cls(ends, mean, units / np.sqrt(ridge), np.ascontiguousarray(slack))._squares(z)
        held_out = seen / np.maximum(1 - seen / n, 1 / n)  # by Sherman and Morrison
        radius = np.sqrt(np.quantile(held_out, _INSIDE) * ridge) or 1.0
        return cls(ends, mean, units / radius, np.ascontiguousarray(slack))

    def distance(self, z: Floats) -> Floats:
        """Up to 1 among the runs, and 2 at twice as far from their middle."""
        low, high = self.ends
        widths = np.where(high > low, high - low, np.inf)
        along_one_input = (np.abs(2 * z - (low + high)) / widths).max(axis=1)
        return np.asarray(np.maximum(np.sqrt(self._squares(z)), along_one_input))

    def _squares(self, z: Floats) -> Floats:
        u = (z - self.mean) * self.units
        excused = interruptible.product(u, self.slack)
        return np.asarray(np.maximum(np.vecdot(u, u) - np.vecdot(excused, excused), 0))


def _ends(z: Floats) -> Floats:
    """The ranges, widened by as much as the outermost runs stand beyond the others."""
    low, next_low, next_high, high = np.partition(z, [0, 1, -2, -1], axis=0)[[0, 1, -2, -1]]
    widths = np.where(next_high > next_low, high - low, np.inf)
    gaps = np.sort(np.concatenate([next_low - low, high - next_high]) / np.tile(widths, 2))[::-1]
    allowed_outside = int((1 - _INSIDE) * len(z))
    margin = (high - low) * gaps[allowed_outside] if allowed_outside < len(gaps) else 0.0
    return np.array([low - margin, high + margin])
