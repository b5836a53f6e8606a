"""From a table of points to outputs: a reduction of the inputs, and a surface on what it gives."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernsens._base.costs import COSTS
from kernsens._base.schedule import spans
from kernsens._base.types import Floats, Indices
from kernsens.models.inputs.domain import STRIP_ROWS, STRIP_VALUES, Domain
from kernsens.models.reach import Reach
from kernsens.models.surface import Surface, UserSurface
from kernsens.models.validation import Calibration
from kernsens.runs.table import Table, as_table


@dataclass(frozen=True)
class Reduction:
    """From the user's inputs to the columns that a surface takes. This one keeps them all."""

    domain: Domain

    @property
    def seconds(self) -> float:
        """Per run."""
        return 2 * COSTS.stream * self.domain.d

    @property
    def level_counts(self) -> Indices:
        """Of each column; 0 for a number."""
        return self.domain.level_counts

    def __call__(self, table: Table) -> Floats:
        return finite(table.by_row())

    def pull_back(self, table: Table, slopes: Floats) -> Floats:
        """The (n, q, d) gradients in the inputs, from those in the columns."""
        return slopes


def finite(values: Floats) -> Floats:
    """Checking what the inputs become is cheaper than checking them, and any NaN carries over."""
    if not np.isfinite(values).all():
        raise FloatingPointError
    return values


class Predictor(NamedTuple):
    """Its methods give one row for each point."""

    reduction: Reduction
    surface: Surface | UserSurface
    calibration: Calibration | None = None
    reach: Reach | None = None

    def mean(self, table: Table) -> Floats:
        return self.surface.mean(self.reduction(table))

    def at(self, x: Floats) -> Floats:
        """The same, for (n, d) values with level codes."""
        strips = spans(len(x), max(STRIP_VALUES // x.shape[1], 16 * STRIP_ROWS))
        return np.concatenate([self.mean(as_table(x[rows], check=False)) for rows in strips])

    def of_output(self, output: int) -> "Predictor":
        calibration = self.calibration and Calibration._make(a[[output]] for a in self.calibration)
        return self._replace(surface=self.surface.of_output(output), calibration=calibration)

    def mean_and_variance(self, table: Table) -> Floats:
        """As the surface sees it. A user's regressor may not have one."""
        columns, surface = self.reduction(table), self.surface
        mean = surface.mean(columns)
        variance = surface.variance(columns) if isinstance(surface, Surface) else 0 * mean
        return np.hstack([mean, variance])

    def mean_and_deviation(self, table: Table) -> Floats:
        columns, domain = self.reduction(table), self.reduction.domain
        distance = self.reach.distance(domain.scaled(table.by_row())) if self.reach else 0.0
        return np.hstack([self.surface.mean(columns), self.deviation(columns, distance)])

    def deviation(self, columns: Floats, distance: Floats | float = 0.0) -> Floats:
        variance, calibration = self.surface.variance(columns), self.calibration
        return calibration.deviation(variance, distance) if calibration else np.sqrt(variance)

    def gradients(self, table: Table) -> Floats:
        slopes = self.surface.gradients(self.reduction(table))
        return self.reduction.pull_back(table, slopes).reshape(table.n, -1)
