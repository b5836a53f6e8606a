"""Outputs along a time axis."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kernsens._base.types import Data, Floats
from kernsens.kernels import Curve, Kernel
from kernsens.kernels.bandwidths import Outliers
from kernsens.kernels.columns import Kernels
from kernsens.kernels.curve import as_curve
from kernsens.runs.events import Exceedance
from kernsens.runs.table import Table, as_table
from kernsens.screening.inputs.targets import Weighting


class Curves(NamedTuple):
    """y's columns are the times of the first variable, then those of the second, and so on."""

    kernel: Curve
    times: Floats
    variables: int | None  # if y has an axis of them

    @property
    def column_times(self) -> Floats:
        return np.tile(self.times, self.variables or 1)

    def kernels(self, outputs: Table, outliers: Outliers) -> tuple[Kernel, ...]:
        values = outputs.by_column().reshape(-1, len(self.times), outputs.n)
        return tuple(self.kernel._of_columns(values, outliers))

    def seen_by(self, function: Weighting) -> Weighting:
        """A user's function gets y in its own shape."""
        if self.variables is None or isinstance(function, Exceedance):
            return function

        def of_columns(y: Any) -> Any:
            values = np.asarray(function(y.reshape(len(y), self.variables, -1).swapaxes(1, 2)))
            return values.swapaxes(1, 2).reshape(len(y), -1) if values.ndim == 3 else values

        return of_columns


def read_outputs(y: Data, kernel: Kernels) -> tuple[Table, Curves | None]:
    curve = as_curve(kernel)
    if isinstance(y, list | np.ndarray) and len(y) and np.ndim(y[0]) == 2:
        (n, steps, count), curve = np.shape(y), curve or Curve()
        curves = Curves(curve, curve._times(steps), count)
        table = as_table(np.asanyarray(y).swapaxes(1, 2).reshape(n, -1), "y", check=False)
        names = tuple(f"y{v + 1}[{t:.12g}]" for v in range(count) for t in curves.times)
        return replace(table, names=names), curves
    table = as_table(y, "y", check=False)
    if curve and any(table.categorical):
        raise ValueError("a Curve needs numbers, but y has a categorical column")
    return table, Curves(curve, curve._times(table.d), None) if curve else None
