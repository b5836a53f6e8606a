"""All the quick checks of a design, in the order that keeps one kind from passing for another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernsens._base.types import Indices
from kernsens.runs.design.balance import Balance, find_balance
from kernsens.runs.design.coincidences import Coincidences
from kernsens.runs.design.families import families, scenarios
from kernsens.runs.design.ranks import centred_ranks, unit_scores
from kernsens.runs.design.relations import Relation, is_chain, shared_values
from kernsens.runs.design.repeats import Repeats, find_repeats
from kernsens.runs.table import Table

_CHAIN_RUNS = 1024


@dataclass(frozen=True)
class Survey:
    points: Table  # without the repeats
    repeats: Repeats | None
    _sample: Coincidences  # of the points
    checked: bool = True

    @classmethod
    def of(cls, table: Table, every_repeat: bool = True) -> "Survey":
        """Without `every_repeat`, repeats are sought only if a sample of the runs has some."""
        sample = Coincidences.of(table)
        sought = every_repeat or sample.agreeing[-1]
        if (repeats := find_repeats(table, sample) if sought else None) is None:
            return cls(table, None, sample)
        points = table.take(repeats.first)
        return cls(points, repeats, Coincidences.of(points))

    @classmethod
    def taken_on_trust(cls, table: Table) -> "Survey":
        """As independent draws."""
        return cls(table, None, Coincidences(np.empty((0, 1))), checked=False)

    @cached_property
    def relation(self) -> Relation | None:
        if not self.checked:
            return None
        if relation := shared_values(self.points, self._sample):
            return relation
        return Relation.CHAIN if is_chain(self.points) and not self.balance else None

    @cached_property
    def balance(self) -> Balance | None:
        return find_balance(self.points)

    @cached_property
    def draws(self) -> int:
        """About how many independent draws of the inputs the points are worth."""
        points = self.points
        if self.relation is None:
            return points.n
        if self.relation is Relation.CHAIN:  # by Bartlett's formula for a correlation's variance
            scores = unit_scores(centred_ranks(points.by_column(slice(_CHAIN_RUNS))))
            memory = np.median(np.vecdot(scores[:, 1:], scores[:, :-1])) ** 2
            return int(points.n * (1 - memory) / (1 + memory))
        if self.families is not None:
            return int(self.families.max()) + 1
        return 0 if self.relation is Relation.ONE_AT_A_TIME else points.n // points.d

    @cached_property
    def families(self) -> Indices | None:
        """A number for each point, if they come in families."""
        if self.relation in (None, Relation.CHAIN, Relation.ONE_AT_A_TIME):
            return None
        x = self.points.by_row()
        family = scenarios(x) if self.relation is Relation.SCENARIOS else families(x)
        return family if family.max() + 1 < len(x) else None

    @property
    def has_ties(self) -> bool:
        """In every column, so that two points may differ in one only."""
        return bool((self._sample.ties == 0).sum() <= 1)
