"""An output of the shape (runs, times, variables).

Its columns are the times of the first variable, then those of the second, and so on.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernsens._base.types import Data
from kernsens.runs.table import Table, as_table


def output_table(
    y: Data, times: Callable[[int], Iterable[float]] = range
) -> tuple[Table, int | None]:
    """The unchecked columns of any y, and how many variables it has if it has that axis."""
    if not (variables := variables_of(y)):
        return as_table(y, "y", check=False), None
    steps = np.shape(y)[1]
    table = as_table(as_columns(np.asanyarray(y)), "y", check=False)
    names = tuple(f"y{v + 1}[{t:.12g}]" for v in range(variables) for t in times(steps))
    return replace(table, names=names), variables


def as_given(outputs: Table, variables: int | None) -> Data:
    """The inverse of `output_table`."""
    return as_curves(outputs.by_row(), variables) if variables else outputs


def variables_of(y: Data) -> int | None:
    is_nested = isinstance(y, list) and len(y) and np.ndim(y[0]) == 2
    return np.shape(y)[2] if is_nested else y.shape[2] if getattr(y, "ndim", 0) == 3 else None


def as_columns(curves: NDArray[Any]) -> NDArray[Any]:
    """With the second and third axes as one."""
    return curves.swapaxes(1, 2).reshape(len(curves), -1, *curves.shape[3:])


def as_curves(columns: NDArray[Any], variables: int) -> NDArray[Any]:
    """The inverse of `as_columns`."""
    return columns.reshape(len(columns), variables, -1, *columns.shape[2:]).swapaxes(1, 2)
