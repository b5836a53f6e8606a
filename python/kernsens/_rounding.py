"""Tells variation from rounding error, which ranks and bandwidths would blow up to full size."""

from dataclasses import replace

import numpy as np

from kernsens._table import Table
from kernsens._types import Floats, Mask

_EPSILON = float(np.finfo(float).eps)
_LAST_DIGITS = 4  # in units of the type's epsilon
_SOLVER_ERROR = 1e-12  # what many roundings add up to
_RESIDUE = (1e-4 * _EPSILON, 64 * _EPSILON)  # what a subtraction leaves of its terms


def only_last_digits(low: Floats, high: Floats, epsilon: Floats | float = _EPSILON) -> Mask:
    """Whether values from low to high are all one number, up to its last bits."""
    return high / 2 - low / 2 <= _LAST_DIGITS / 2 * epsilon * np.maximum(-low, high)


def without_rounding_noise(outputs: Table) -> Table:
    """With the outputs that differ only by rounding, as a curve's start may, made constant."""
    low, high = outputs.ranges
    epsilon = np.array(
        [np.finfo(c.dtype).eps if c.dtype.kind == "f" else 0.0 for c in outputs.columns], float
    )
    noise = only_last_digits(low, high, epsilon)
    if outputs.d > 1:
        size = np.maximum(-low, high)
        noise |= high / 2 - low / 2 <= _SOLVER_ERROR / 2 * size
    if outputs.d > 2:
        # A step that should be zero has no size of its own to judge by, only that of the others.
        # An output in a tiny unit seldom both straddles zero and falls in this narrow window.
        known = np.nan_to_num(size)
        window = (size >= _RESIDUE[0] * known.max()) & (size <= _RESIDUE[1] * np.median(known))
        noise |= (low <= 0) & (high >= 0) & window
    noise &= (low < high) & (epsilon > 0)
    if not noise.any():
        return outputs
    columns = list(outputs.columns)
    for j in np.flatnonzero(noise):
        columns[j] = 0 * columns[j] + (low[j] / 2 + high[j] / 2)  # which keeps any NaN
    return replace(outputs, columns=columns)
