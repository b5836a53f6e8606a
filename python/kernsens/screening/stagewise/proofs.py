"""Two runs that differ in one input only, and in y, prove that it matters, unless y is noisy."""

from typing import NamedTuple

import numpy as np

from kernsens._base.types import Floats, Indices

_ROUNDING = 1e-9  # of the output's range
_FEWEST_CHANCES = 5
_FEWEST_STEPS = 2.5  # of a rounded output, that a change must exceed


class Proofs(NamedTuple):
    active: list[int]  # columns that changed y
    idle: list[int]  # columns that had several chances to, and never did


def find_proofs(pairs: list[Indices], y: Floats) -> Proofs:
    """Given each column's (2, pairs) of points that are equal in all the others.

    The sign of an exact output is an input that never changes it, away from any floor or ceiling
    at which noise could be cut off.
    """
    changes = [np.abs(y[first] - y[second]) for first, second in pairs]
    low, high = y.min(), y.max()
    least = _ROUNDING * float(high - low)
    steady = {j: y[pairs[j][0]] for j, change in enumerate(changes) if (change <= least).all()}
    if not any(((values > low) & (values < high)).any() for values in steady.values()):
        return Proofs([], [])
    least = max(least, _FEWEST_STEPS * _step(y))
    return Proofs(
        [j for j, change in enumerate(changes) if (change > least).any()],
        [j for j, values in steady.items() if len(np.unique(values)) >= _FEWEST_CHANCES],
    )


def _step(y: Floats) -> float:
    """Of the grid that y lies on, if any. Noise below that shows in some pairs only."""
    gaps = np.diff(np.unique(y))
    steps = gaps / gaps.min()
    return float(gaps.min()) if np.abs(steps - steps.round()).max() < 1e-3 else 0.0
