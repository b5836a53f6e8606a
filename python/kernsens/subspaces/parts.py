"""The parts of a reduced model, and their places in a saved file.

A named tuple is saved as a group of the schema in models/format.py, by position and not by name.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernsens._base.costs import COSTS
from kernsens._base.schedule import checkpoint, spans
from kernsens._base.types import Floats
from kernsens._core import Quantity
from kernsens.models.format import Entries
from kernsens.models.gaussian_process import GaussianProcess
from kernsens.models.inputs.domain import STRIP_ROWS, STRIP_VALUES, Domain
from kernsens.models.surface import Lazy, Surface
from kernsens.runs.table import Table
from kernsens.subspaces.fourier import FourierFeatures


@dataclass(frozen=True)
class Reduction:
    """From the user's inputs to the active variables."""

    domain: Domain
    features: FourierFeatures | None
    directions: Floats  # (d or D, dim)

    @property
    def seconds(self) -> float:
        """Per run."""
        reading = 2 * COSTS.stream * self.domain.d
        return reading + (self.features._seconds(Quantity.COSINES) if self.features else 0)

    def __call__(self, table: Table) -> Floats:
        if self.features is None:
            return self.domain.projected(table.by_row(), self.directions)
        out = np.empty((table.n, self.directions.shape[1]))
        for rows in spans(table.n, max(STRIP_VALUES // len(self.directions), STRIP_ROWS // 4)):
            checkpoint()
            z = self.domain.scaled(table.by_row(rows))
            out[rows] = self.features._evaluate(Quantity.COSINES, z) @ self.directions
        return out

    def add_to(self, entries: Entries) -> None:
        """The directions are among the model's eigenvectors already."""
        entries.add("domain", *self.domain)
        if features := self.features:
            entries.add("features", features.weights, features.bias, features.amplitude)

    @classmethod
    def read(cls, entries: Entries) -> "Reduction":
        features = FourierFeatures(*entries.group("features")) if entries.has("features") else None
        directions = np.ascontiguousarray(entries["eigenvectors"][:, : entries["dim"]])
        return cls(Domain(*entries.group("domain")), features, directions)


class Training(NamedTuple):
    """The runs, which only plots need once the surface is fitted."""

    active: Floats
    y: Floats


class Response(NamedTuple):
    """What prediction needs."""

    surface: Lazy[Surface]
    flat: bool  # whether y was a vector
    extent: Floats  # (2, dim): the least and greatest active values of the runs

    def add_to(self, entries: Entries) -> None:
        if not isinstance(surface := self.surface.get(), GaussianProcess):
            raise ValueError(
                "a model with your own regressor can't be stored as plain arrays; pickle it instead"
            )
        entries.add("response", self.flat, self.extent)
        entries.add("surface", *surface)

    @classmethod
    def read(cls, entries: Entries) -> "Response":
        return cls(Lazy.of(GaussianProcess(*entries.group("surface"))), *entries.group("response"))


class Validation(NamedTuple):
    """From runs that neither the fit nor the tuning saw."""

    error: float
    linear_error: float
    noise: Floats  # (q,): the variance of a normal law whose 95% interval holds 95% of the errors
