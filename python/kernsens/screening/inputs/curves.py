"""Outputs along a time axis."""

from typing import Any, NamedTuple

import numpy as np

from kernsens._base.types import Data, Floats
from kernsens.kernels import Curve, Kernel
from kernsens.kernels.bandwidths import Outliers
from kernsens.kernels.columns import Kernels
from kernsens.kernels.curve import as_curve
from kernsens.runs.curves import as_columns, as_curves, output_table
from kernsens.runs.events import Exceedance
from kernsens.runs.table import Table
from kernsens.screening.inputs.targets import Weighting


class Curves(NamedTuple):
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
        if (variables := self.variables) is None or isinstance(function, Exceedance):
            return function

        def of_columns(y: Any) -> Any:
            values = np.asarray(function(as_curves(y, variables)))
            return as_columns(values) if values.ndim == 3 else values

        return of_columns


def read_outputs(y: Data, kernel: Kernels) -> tuple[Table, Curves | None]:
    curve = as_curve(kernel) or Curve()
    table, variables = output_table(y, curve._times)
    if not (variables or as_curve(kernel)):
        return table, None
    if any(table.categorical):
        raise ValueError("a Curve needs numbers, but y has a categorical column")
    return table, Curves(curve, curve._times(table.d // (variables or 1)), variables)
