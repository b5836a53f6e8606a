"""The inputs at the points that a search sees, as it tests them and as a process takes them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernsens._base.types import Floats, Indices
from kernsens.models.inputs.scaled import spreads
from kernsens.runs.design.balance import Balance
from kernsens.runs.design.ranks import unit_scores
from kernsens.runs.design.relations import Relation
from kernsens.runs.table import Table, indicators
from kernsens.screening.stagewise.modes import Levels, Modes
from kernsens.screening.stagewise.scales import evened

FAMILY = -1  # stands for a column that names each point's family

_FAMILY_AXES = 16


@dataclass(frozen=True)
class Points:
    table: Table
    members: tuple[tuple[int, ...], ...]  # the columns of each variable
    modes: Modes  # standardised here
    levels: Levels
    relation: Relation | None
    family: Indices | None  # of each point, if they come in families
    balance: Balance | None

    @property
    def n(self) -> int:
        return self.table.n

    @property
    def count(self) -> int:
        """Of variables."""
        return len(self.members)

    @cached_property
    def variable(self) -> Indices:
        """Of each sheet of modes."""
        of_column = np.empty(self.table.d, np.intp)
        for v, columns in enumerate(self.members):
            of_column[list(columns)] = v
        return of_column[self.modes.column]

    @cached_property
    def lines(self) -> Floats:
        """(d, n): the standardised values."""
        x = self.table.by_row()
        return np.asarray(
            unit_scores(((x - x[0]) / np.maximum(spreads(x), 1e-300)).T) * np.sqrt(self.n)
        )

    @cached_property
    def scenarios(self) -> Floats | None:
        """(scenarios, n), of 0 and 1."""
        if self.family is None or self.relation is not Relation.SCENARIOS:
            return None
        return np.asarray(self.family == np.unique(self.family)[:, None], float)

    @property
    def always_fitted(self) -> list[int]:
        """Where inputs also vary within families, the process gives each family a level of its own.

        A family's points share all that it misses, and must not each count as fresh evidence.
        """
        return [FAMILY] * (self.family is not None and self.scenarios is None)

    def columns_of(self, variables: tuple[int, ...]) -> list[int]:
        return [j for v in variables for j in self.members[v]]

    def sheets_of(self, variables: tuple[int, ...] | Indices) -> Indices:
        chosen = np.zeros(self.count, bool)
        chosen[list(variables)] = True
        return np.flatnonzero(chosen[self.variable])

    def coordinates(self, column: int) -> Floats:
        """(n, 1), or an indicator of each level; of FAMILY, points about as far apart as those."""
        if column == FAMILY:
            assert self.family is not None
            shape = self.family.max() + 1, _FAMILY_AXES
            return unit_scores(np.random.default_rng(0).standard_normal(shape))[self.family]
        if column not in self._coordinates:
            self._coordinates[column] = _coordinates(self.table, column)
        return self._coordinates[column]

    @cached_property
    def _coordinates(self) -> dict[int, Floats]:
        return {}


def _coordinates(table: Table, column: int) -> Floats:
    values, labels = table.select([column]).by_row(), table.levels[column]
    if len(labels or ()) > 2:
        return indicators(values, np.array([len(labels or ())]))
    values = evened(values[:, 0])[:, None]
    return np.asarray((values - values.mean()) / (spreads(values)[0] or 1.0))
