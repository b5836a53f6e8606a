"""Standardises the columns that a process takes, some of them by their logarithm."""

from typing import NamedTuple

import numpy as np

from kernsens._base.types import Floats, Indices
from kernsens.models.inputs.scaled import spreads
from kernsens.models.process.fitted import warp_slopes, warped
from kernsens.models.process.observations import Observations

_LOGARITHM_RATIO = 1.5  # between the ends of an input, below which its logarithm is nearly a line
_FLOOR = 1 / 3  # of the least value, down to which the logarithm holds
_LOW_END, _EVEN_DROP = 0.1, 4.0  # a quantile, and its ratio to the least value
_EVEN_MIDDLE, _SHIFT = 0.3, 0.4  # shares of the greatest value
_CLEARLY_LESS_SKEW = 0.5
_VIOLENCE_COST = 4.0
_JUDGED_RUNS = 4096


class Scaling(NamedTuple):
    floors: Floats  # as in `warped`
    shifts: Floats
    centre: Floats
    units: Floats  # 0 for a constant column

    @classmethod
    def of(cls, x: Floats, floors: Floats, shifts: Floats, numbers: int) -> "Scaling":
        """Indicators stay as they are: two levels are then as far apart as two typical numbers."""
        spread = spreads(t := warped(x + shifts, floors))
        spread[numbers:] = spread[numbers:] > 0
        return cls(
            floors, shifts, t.mean(axis=0), np.divide(1, spread, out=0 * spread, where=spread > 0)
        )

    def mixed(self, other: "Scaling", columns: Indices) -> "Scaling":
        """With those columns from the other."""
        taken = np.isin(np.arange(len(self.units)), columns)
        return Scaling._make(np.where(taken, *pair) for pair in zip(other, self, strict=True))

    def standardised(self, known: Observations) -> Observations:
        x, gradients = known.points + self.shifts, known.gradients
        if gradients is not None:
            slopes = warp_slopes(x, self.floors) * self.units
            gradients = np.divide(gradients, slopes, out=0 * gradients, where=slopes > 0)
        points = (warped(x, self.floors) - self.centre) * self.units
        return known._replace(points=points, gradients=gradients)


def scalings(known: Observations, numbers: int, logarithms: bool) -> tuple[Scaling, Scaling]:
    """The likelier of the plain and the logarithmic scale for each column, and then the other.

    The first guess is the scale on which the runs lie more evenly. Gradients settle it: they are
    smallest where the output is most nearly linear. A logarithm that would leave a few runs far
    from the others must win clearly.
    """
    x, some = known.points, known.take(slice(_JUDGED_RUNS))
    plain = Scaling.of(x, np.zeros(x.shape[1]), np.zeros(x.shape[1]), numbers)
    if not logarithms:
        return plain, plain
    low, high = x.min(axis=0), x.max(axis=0)
    more_than_two_values = ((some.points > low) & (some.points < high)).any(axis=0)
    eligible = (low > 0) & (high > _LOGARITHM_RATIO * low) & more_than_two_values
    # Runs that thin out evenly towards zero say that new points may come far closer to it.
    nears_zero = np.quantile(some.points, _LOW_END, axis=0) > _EVEN_DROP * low
    floors = np.where(nears_zero, low, _FLOOR * low)
    # If they are even all the way, zero is likely just the end of a range, and a mild bend fits.
    # Gradients can tell that from a true logarithm.
    even = nears_zero & (np.median(some.points, axis=0) > _EVEN_MIDDLE * high) & (low >= 0)
    shifts = np.where(even, _SHIFT * high, 0) * (more_than_two_values & (known.gradients is None))
    floors = np.where(shifts > 0, _FLOOR * shifts, np.where(eligible, floors, 0))
    logged = Scaling.of(x, floors, shifts, numbers)
    both = plain.standardised(some), logged.standardised(some)
    skews = [np.abs(np.mean(np.square(z.points) * z.points, axis=0)) for z in both]
    wanted = skews[1] < skews[0] - _CLEARLY_LESS_SKEW
    if known.gradients is not None:
        sizes = [np.square(z.slopes()).sum(axis=0) for z in both]
        violence = np.square(both[1].points - both[0].points).mean(axis=0) * ~wanted
        wanted = sizes[1] < sizes[0] * np.exp(-_VIOLENCE_COST * violence)
    better = np.flatnonzero(wanted)
    return plain.mixed(logged, better), logged.mixed(plain, better)
