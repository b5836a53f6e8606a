"""Screens one output, or several that count as one, and keeps what its shares will need."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Floats, Indices, Mask
from kernsens.models.decisions.sobol import Shares
from kernsens.models.emulator import refit
from kernsens.models.inputs.scaled import ScaledRuns, sampled_rows
from kernsens.models.predictor import Predictor
from kernsens.runs.design.dependence import linked_sets
from kernsens.runs.design.survey import Survey
from kernsens.runs.events import Exceedance
from kernsens.runs.table import Table
from kernsens.screening.explanation import Explanation, Options
from kernsens.screening.inference.selection import benjamini_hochberg
from kernsens.screening.stagewise.outputs import Outputs, sift
from kernsens.screening.stagewise.search import LEVEL
from kernsens.screening.stagewise.sieve import MOST_DENSE, Sieve, Sifted

_SHARED_RUNS, _SHARED_VALUES = (2**11, 2**16), 2**23  # from which shares are computed
_SURE = 1e-7  # a p-value that no fold would overturn
_LEAST_IN_EVENT = 0.002  # the total share of an input that moves the event, and not only y


class Inputs(NamedTuple):
    table: Table
    members: tuple[tuple[int, ...], ...]  # the columns of each variable
    names: tuple[str, ...]

    def take(self, rows: slice | Indices) -> "Inputs":
        return self._replace(table=self.table.take(rows))

    @property
    def kept_rows(self) -> Indices:
        """Those that a result copies, in case the user's arrays change."""
        return sampled_rows(
            self.table.n, int(np.clip(_SHARED_VALUES // self.table.d, *_SHARED_RUNS))
        )

    def sieve(self, scheduler: Scheduler = SERIAL) -> Sieve:
        return Sieve.of(Survey.of(self.table), self.members, scheduler)

    def columns_of(self, variables: Mask) -> Mask:
        chosen = [j for v in np.flatnonzero(variables) for j in self.members[v]]
        return np.isin(np.arange(self.table.d), chosen)


@dataclass(frozen=True)
class Finding:
    names: tuple[str, ...]  # of the variables
    pvalues: Floats
    alike: list[tuple[int, ...]]  # sets of variables that the runs can't tell apart
    scatter: float  # the share of the variance that lies within repeats
    explanation: Explanation | None  # None if nothing was found

    @classmethod
    def of(
        cls, inputs: Inputs, sieve: Sieve, outputs: Outputs, sifted: Sifted, options: Options
    ) -> "Finding":
        """`inputs` and `outputs` are the copies that it may keep."""
        pvalues = sifted.pvalues
        found = benjamini_hochberg(pvalues, LEVEL)
        explanation = explain(inputs, sieve, outputs, found, options) if found.any() else None
        if explanation and inputs.table.n <= MOST_DENSE and pvalues[found].max() > _SURE:
            again = partial(
                _selected_again, inputs, pvalues, explanation.outputs, explanation.chosen
            )
            explanation = replace(explanation, refit=again)
        finding = cls(
            inputs.names,
            pvalues,
            sifted.alike,
            _scatter(inputs, outputs) if sieve.survey.repeats else 0.0,
            explanation,
        )
        return finding._moving_the_event() if outputs.event else finding

    def for_event(self, event: Exceedance) -> "Finding":
        """From the finding for y itself."""
        explanation = self.explanation and self.explanation.for_event(event)
        return replace(self, explanation=explanation)._moving_the_event()

    def _moving_the_event(self) -> "Finding":
        """Without the inputs that move y only far from the threshold."""
        if not self.explanation:
            return self
        shares = self.explanation.rough_shares(np.zeros(1)).max(axis=(0, 1))
        idle = np.flatnonzero(self.found)[(shares < _LEAST_IN_EVENT) & shares.any()]
        return replace(
            self, pvalues=np.where(np.isin(range(len(self.names)), idle), 1, self.pvalues)
        )

    @property
    def selected(self) -> Mask:
        return benjamini_hochberg(self.pvalues, LEVEL)

    @property
    def found(self) -> Mask:
        """Those that y depends on, which with a target may be more than are selected."""
        return np.isin(self.names, list(self.explanation.variables) if self.explanation else [])

    @property
    def explained(self) -> float:
        return self.explanation.explained if self.explanation else 0.0

    @cached_property
    def sobol(self) -> Shares:
        return self.among_all(self.explanation.sobol) if self.explanation else self._none()

    @cached_property
    def anova(self) -> Shares:
        shares, selected = self._none(), self.selected & self.found
        if self.explanation and selected.any():
            among = self.explanation.anova(np.array(self.names, object)[selected].tolist())
            shares.values[:, selected], shares.stderrs[:, selected] = among
        return shares

    def among_all(self, of_found: Shares) -> Shares:
        shares = self._none()
        shares.values[:, self.found], shares.stderrs[:, self.found] = of_found
        return Shares(*(array * self.selected for array in shares))

    def _none(self) -> Shares:
        return Shares(*np.zeros((2, 2, len(self.names))))


def explain(
    inputs: Inputs, sieve: Sieve, outputs: Outputs, found: Mask, options: Options
) -> Explanation:
    chosen = inputs.columns_of(found)
    place = chosen.cumsum() - 1
    among = [pair for pair in sieve.dependences if chosen[pair.first] and chosen[pair.second]]
    return Explanation(
        inputs.table,
        chosen,
        {inputs.names[v]: place[list(inputs.members[v])].tolist() for v in np.flatnonzero(found)},
        [place[own] for own in linked_sets(among, len(chosen))],
        sieve.survey.relation is not None,
        outputs,
        options,
    )


def _scatter(inputs: Inputs, outputs: Outputs) -> float:
    if not (repeats := Survey.of(inputs.table).repeats):
        return 0.0
    y = outputs.searched()[0]
    y = y / np.abs(y).max(axis=1, keepdims=True)
    within = np.square(y - repeats.means(y)[:, repeats.point]).sum(axis=1)
    return float(np.mean(within / y.var(axis=1)) / (y.shape[1] - len(repeats.first)))


def _selected_again(
    inputs: Inputs,
    pvalues: Floats,
    outputs: Outputs,
    chosen: Mask,
    training: ScaledRuns,
    held_out: Indices,
) -> Predictor:
    """An emulator without the inputs that owe their selection to the runs held out."""
    rows = np.delete(np.arange(inputs.table.n), held_out)
    (sifted,) = sift(inputs.take(rows).sieve(), [outputs.take(rows)], SERIAL)
    kept = inputs.columns_of(
        benjamini_hochberg(np.where(pvalues < _SURE, 0, sifted.pvalues), LEVEL)
    )
    x = training.inputs().by_row()
    table = replace(training.inputs(), columns=np.where(kept[chosen], x, x[0]).T)
    return refit(replace(training, table=table), held_out)
