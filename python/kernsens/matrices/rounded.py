"""Matrices of very many runs, kept in two bytes a value."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernsens._base.types import Indices
from kernsens.matrices.described import Matrices

_LEVELS = 2**14


class Rounded(NamedTuple):
    """Matrices of one column each, as a table of levels and each run's place in it."""

    levels: Matrices
    codes: NDArray[np.unsignedinteger[Any]]  # (matrices, n)

    @classmethod
    def of(cls, matrices: Matrices, are_codes: bool) -> "Rounded":
        """A level stands for the mean of its runs. Values that `are_codes` are kept exactly."""
        values = matrices.values
        low, span = values.min(axis=1, keepdims=True), np.ptp(values, axis=1, keepdims=True)
        count = int(span.max()) + 1 if are_codes else _LEVELS
        stretch = 1.0 if are_codes else (count - 1) / np.where(span > 0, span, 1)
        codes = np.rint((values - low) * stretch).astype(np.intp)
        table = np.empty((len(matrices.slots), count))
        for first, places in zip(matrices.layers["slot"], codes, strict=True):
            runs = np.maximum(np.bincount(places, minlength=count), 1)
            for slot in first, first + 1:
                table[slot] = np.bincount(places, matrices.slots[slot], count) / runs
        return cls(replace(matrices, slots=table), codes.astype(np.min_scalar_type(count)))

    def take(self, rows: slice | Indices) -> Matrices:
        places = np.repeat(self.codes[:, rows], 2, axis=0)  # for the offsets and the values
        return replace(self.levels, slots=np.take_along_axis(self.levels.slots, places, axis=1))
