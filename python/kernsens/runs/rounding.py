"""Tells variation from rounding error, which ranks and bandwidths would blow up to full size."""

from dataclasses import replace

import numpy as np

from kernsens._base.types import Floats, Mask
from kernsens.runs.table import Table

_EPSILON = float(np.finfo(float).eps)
_LAST_DIGITS = 4  # in units of the type's epsilon
_SOLVER_ERROR = 1e-12  # what many roundings add up to
_RESIDUE_BITS = 12
_RESIDUE_SIZES = (1e-4 * _EPSILON, 64 * _EPSILON)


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
        size = np.nan_to_num(np.maximum(-low, high))
        noise |= high / 2 - low / 2 <= _SOLVER_ERROR / 2 * size
        for j in np.flatnonzero((size > 0) & (size <= _SOLVER_ERROR * size.max())):
            noise[j] |= _is_residue(outputs.columns[j], size[j], size)
    noise &= (low < high) & (epsilon > 0)
    if not noise.any():
        return outputs
    columns = list(outputs.columns)
    for j in np.flatnonzero(noise):
        columns[j] = 0 * columns[j] + (low[j] / 2 + high[j] / 2)  # which keeps any NaN
    return replace(outputs, columns=columns)


def _is_residue(column: Floats, size: float, sizes: Floats) -> bool:
    """Whether a tiny output should be zero, rather than being in a tiny unit.

    Terms that cancel leave only a few bits. If those were scaled afterwards, they still scatter
    about zero, at about epsilon times the typical output.
    """
    steps = np.ldexp(np.nan_to_num(column), _RESIDUE_BITS - np.frexp(size)[1])
    typical = np.sort(sizes)[(len(sizes) - 1) // 2]
    in_window = _RESIDUE_SIZES[0] * sizes.max() <= size <= _RESIDUE_SIZES[1] * typical
    return bool((steps % 1 == 0).all() or (in_window and (column > 0).any() and (column < 0).any()))
