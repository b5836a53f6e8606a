"""What is to be explained, and which columns of numbers it learns that from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernsens._base.eigen import eigenpairs_of_rows
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats, Indices
from kernsens.models.inputs.scaled import spreads
from kernsens.runs.events import Exceedance
from kernsens.runs.table import Table, as_table, indicators
from kernsens.screening.inputs.targets import Weighting
from kernsens.screening.stagewise.sieve import MOST_DENSE, Sieve, Sifted

_SEARCH_SECONDS = 0.02
_MOST_APART = 16  # outputs that are each searched; of more, their principal components are
_MOST_COMPONENTS, _LEAST_COMPONENT = 32, 1e-4  # the latter as a share of the variance


class Outputs(NamedTuple):
    """One output, or several that count as one."""

    numbers: Table  # y, or an indicator of each of its labels
    asked: Table  # y, or the target's values
    event: Exceedance | None  # if the target is that, and the numbers are those it compares
    units: Floats | None = None  # of the numbers, if those of a curve don't count equally

    @classmethod
    def of(
        cls, observed: Table, asked: Table, target: Weighting | None, units: Floats | None = None
    ) -> "Outputs":
        event = target if isinstance(target, Exceedance) else target and _threshold(observed, asked)
        return cls(_as_numbers(observed if event else asked), asked, event or None, units)

    def take(self, rows: slice | Indices) -> "Outputs":
        return self._replace(numbers=self.numbers.take(rows), asked=self.asked.take(rows))

    def for_event(self, event: Exceedance) -> "Outputs":
        asked = as_table(event._weights(self.numbers.by_row()), "y")
        return Outputs(self.numbers, replace(asked, names=self.numbers.names), event)

    @property
    def weights(self) -> Floats:
        """Of each of the numbers in what they have together; they sum to 1."""
        y = self.numbers.by_row()
        if self.event:
            inside = (self.event._excess(y) > 0).mean(axis=0)
            sizes = inside * (1 - inside) + 1e-300
        else:
            sizes = np.asarray(
                1.0 * (spreads(y) > 0) if self.units is None else np.square(spreads(y) / self.units)
            )
        return np.asarray(sizes / (sizes.sum() or 1))

    def searched(self) -> tuple[Floats, Floats]:
        """The (count, n) columns to search, and the share of the significance level for each."""
        y = self.numbers.by_row()
        sizes = spreads(y)
        y, units = y[:, sizes > 0], (sizes if self.units is None else self.units)[sizes > 0]
        if y.shape[1] <= (_MOST_APART if self.units is None else 1):
            return y.T, np.ones(y.shape[1]) / max(y.shape[1], 1)
        y = (y - y.mean(axis=0)) / units
        values, vectors = eigenpairs_of_rows(y)
        count = min(int((values > _LEAST_COMPONENT * values.sum()).sum()), _MOST_COMPONENTS)
        return (y @ vectors[:, :count]).T, (values[:count] / values[:count].sum() + 1 / count) / 2


def sift(sieve: Sieve, outputs: list[Outputs], scheduler: Scheduler) -> list[Sifted]:
    """Each of some outputs, which may have several columns."""
    columns, shares = zip(*(output.searched() for output in outputs), strict=True)
    if (count := sum(map(len, shares))) == 1 or sieve.survey.points.n > MOST_DENSE:
        each = [sieve.sift(y, scheduler=scheduler) for own in columns for y in own]
    else:
        tasks, seconds = ((y,) for own in columns for y in own), _SEARCH_SECONDS * count
        each = scheduler.map(
            sieve.sift, tasks, count=count, seconds=seconds, label="Outputs", blas=True
        )
    results = iter(each)
    return [_combined([next(results) for _ in own], own, len(sieve.members)) for own in shares]


def _combined(each: list[Sifted], shares: Floats, count: int) -> Sifted:
    """By Bonferroni's rule: an input matters if it does for any column."""
    pvalues = np.reshape([sifted.pvalues for sifted in each], (-1, count)) / shares[:, None]
    alike = dict.fromkeys(variables for sifted in each for variables in sifted.alike)
    return Sifted(pvalues.min(axis=0, initial=1), list(alike))


def _threshold(observed: Table, asked: Table) -> Exceedance | None:
    """The event that a function of y amounts to, if it is true on one side of a value."""
    if observed.d > 1 or asked.d > 1 or any(observed.categorical):
        return None
    y, values = observed.by_column()[0], asked.by_column()[0]
    if not ((inside := values == 1) | (values == 0)).all():
        return None
    for side, lower, upper in ("above", ~inside, inside), ("below", inside, ~inside):
        if y[lower].max() < y[upper].min():
            return Exceedance(float(y[lower].max() / 2 + y[upper].min() / 2), side)
    return None


def _as_numbers(table: Table) -> Table:
    if not any(table.categorical):
        return table
    columns, names = [], []
    for name, labels, column in zip(table.names, table.levels, table.by_column(), strict=True):
        if labels and len(labels) > 2:
            columns += list(indicators(column[:, None], np.array([len(labels)])).T)
            names += [f"{name} = {label}" for label in labels]
        else:
            columns.append(column)
            names.append(name if labels in (None, (False, True)) else f"{name} = {labels[-1]}")
    return Table(columns, tuple(names), (None,) * len(names), True, table.flat and len(names) == 1)
