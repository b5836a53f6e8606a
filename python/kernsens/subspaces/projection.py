"""From the user's inputs to the active variables."""

from dataclasses import dataclass

import numpy as np

from kernsens._base.schedule import checkpoint, spans
from kernsens._base.types import Floats, Indices
from kernsens._core import Quantity
from kernsens.models.inputs.domain import STRIP_ROWS, STRIP_VALUES, Domain
from kernsens.models.predictor import Reduction, finite
from kernsens.runs.table import Table
from kernsens.subspaces.fourier import FourierFeatures


@dataclass(frozen=True)
class Projection(Reduction):
    """Its columns are the active variables, and then the categorical inputs as they are."""

    features: FourierFeatures | None
    directions: Floats  # (d or D, dim)

    @property
    def dim(self) -> int:
        return int(self.directions.shape[1])

    @property
    def seconds(self) -> float:
        return super().seconds + (self.features._seconds(Quantity.COSINES) if self.features else 0)

    @property
    def level_counts(self) -> Indices:
        counts = self.domain.level_counts
        return np.pad(counts[counts > 0], (self.dim, 0))

    def __call__(self, table: Table) -> Floats:
        active, categorical = self.active(table), np.flatnonzero(self.domain.categorical).tolist()
        return np.hstack([active, table.select(categorical).by_row()]) if categorical else active

    def active(self, table: Table) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):
            if self.features is None:
                return finite(self.domain.projected(table.by_row(), self.directions))
            return finite(self.of_scaled(self.domain.scaled(table.by_row())))

    def of_scaled(self, z: Floats) -> Floats:
        if self.features is None:
            return z @ self.directions
        out = np.empty((len(z), self.dim))
        for rows in self._strips(len(z)):
            checkpoint()
            out[rows] = self.features._evaluate(Quantity.COSINES, z[rows]) @ self.directions
        return out

    def tangents(self, z: Floats) -> Floats:
        """(n, d, dim): the active variables' gradients in the scaled inputs."""
        if (features := self.features) is None:
            return np.broadcast_to(self.directions, (len(z), *self.directions.shape))
        sines = (features._evaluate(Quantity.SINES, z[rows]) for rows in self._strips(len(z)))
        return np.concatenate([features._tangents(part, self.directions) for part in sines])

    def pull_back(self, table: Table, slopes: Floats) -> Floats:
        scaled = slopes[..., : self.dim] @ self.tangents(self.domain.scaled(table.by_row())).mT
        return self.domain.unscaled_gradients(table, scaled)

    def _strips(self, n: int) -> list[slice]:
        return spans(n, max(STRIP_VALUES // len(self.directions), STRIP_ROWS // 4))


def continuous_inputs(domain: Domain) -> int:
    """How many there are, which is the most active variables that there can be."""
    if domain.categorical.all():
        raise ValueError("a subspace needs a numeric input, but all are categorical; try emulate")
    return int((~domain.categorical).sum())
