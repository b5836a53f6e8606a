"""What a screening would have found from fewer runs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernsens._base.blas import serial_blas
from kernsens._base.result import Columns, Result, as_text
from kernsens._base.schedule import SERIAL
from kernsens._base.types import Floats, Indices, Mask
from kernsens._base.validate import counted, listing
from kernsens.models.inputs.scaled import spreads
from kernsens.runs.design.relations import Relation
from kernsens.runs.design.survey import Survey
from kernsens.screening.explanation import Options
from kernsens.screening.finding import Finding, Inputs
from kernsens.screening.stagewise.outputs import Outputs, sift

_STEPS, _FEWEST_RUNS = 6, 8
_TUNING_RUNS = 100  # of each step's emulator
_MOST_RUNS, _MOST_VALUES = 2**11, 2**23  # that a result keeps for this
_NOTABLE = 0.01  # a total share
_STEP_SECONDS = 0.1


@dataclass(frozen=True, repr=False, eq=False)
class Convergence(Result):
    """A screening, repeated on more and more of its runs. The last row is the screening itself.

    Attributes
    ----------
    names : list of str
        Of the d inputs.
    runs : ndarray of shape (m,)
        How many were used, ascending.
    selection : ndarray of bool, of shape (m, d)
        Which inputs were selected, at a false discovery rate of 0.05.
    sobol_total : ndarray of shape (m, d)
        Their total shares of the variance.
    explained : ndarray of shape (m,)
        The share of the variance that they predicted on runs not used.
    settled_at : int or None
        The runs from which on every input above 1% was selected; None if that took all of them.
    """

    names: list[str]
    runs: Indices
    selection: Mask
    sobol_total: Floats
    explained: Floats
    settled_at: int | None

    def _title(self) -> str:
        return as_text([self._conclusion()])

    def _conclusion(self) -> str:
        notable = self.sobol_total[-1] > _NOTABLE
        if not notable.any():
            return f"No input above 1% has been found in {self.runs[-1]:,} runs."
        if self.settled_at:
            inputs = counted(int(notable.sum()), "input")
            return f"{self.settled_at:,} runs were enough to find the {inputs} above 1%."
        late = np.array(self.names)[notable & ~self.selection[:-1][-1:].any(axis=0)]
        return f"The selection has not settled: {listing(late)} came only with the last runs."

    def _columns(self) -> Columns:
        notable = self.sobol_total[-1] > _NOTABLE
        return {
            "runs": self.runs,
            "selected": self.selection.sum(axis=1),
            "above_1%": self.selection[:, notable].sum(axis=1),
            "explained": self.explained,
        }


class Replay(NamedTuple):
    """Copies of some runs, in an order in which they might have come."""

    inputs: Inputs
    outputs: Outputs

    @classmethod
    def of(cls, inputs: Inputs, outputs: list[Outputs], survey: Survey) -> list["Replay"]:
        """A sequence or a family keeps its order. A plain table may have been sorted."""
        n, repeats = inputs.table.n, survey.repeats
        order = np.random.default_rng(0).permutation(survey.points.n)
        if survey.relation not in (None, Relation.ONE_AT_A_TIME) or survey.balance:
            order.sort()
        rows = np.argsort(order[repeats.point], kind="stable") if repeats else order
        some = inputs.take(rows := rows[: min(n, _MOST_RUNS, _MOST_VALUES // inputs.table.d)])
        return [cls(some, output.take(rows)) for output in outputs]

    @serial_blas()
    def convergence(self, last: Finding, n: int, options: Options) -> Convergence:
        sizes = (self.inputs.table.n * 2 ** (-np.arange(_STEPS, 0, -1) / 2)).astype(np.intp)
        sizes = sizes[sizes >= _FEWEST_RUNS]
        serial = options._replace(
            scheduler=SERIAL, budget=options.budget._replace(runs=_TUNING_RUNS)
        )
        steps = options.scheduler.map(
            self._step,
            ((size, serial) for size in sizes),
            count=len(sizes),
            seconds=_STEP_SECONDS * len(sizes),
            label="Convergence",
            blas=True,
        )
        steps.append((last.selected, last.sobol.values[1], last.explained))
        selection, totals, explained = map(np.array, zip(*steps, strict=True))
        complete = np.logical_and.accumulate(selection[::-1, totals[-1] > _NOTABLE].all(axis=1))
        settled = (
            int(sizes[1 - complete.sum()]) if complete.sum() > 1 and totals[-1].any() else None
        )
        return Convergence(
            list(last.names), np.append(sizes, n), selection, totals, explained, settled
        )

    def _step(self, size: int, options: Options) -> tuple[Mask, Floats, float]:
        inputs, outputs = self.inputs.take(slice(size)), self.outputs.take(slice(size))
        sieve = inputs.sieve()
        finding = Finding.of(inputs, sieve, outputs, sift(sieve, [outputs], SERIAL)[0], options)
        if not (explanation := finding.explanation):
            return finding.selected, np.zeros(len(inputs.names)), 0.0
        x = self.inputs.table.by_row(slice(size, None))[:, explanation.chosen]
        y = self.outputs.numbers.by_row()
        sizes = np.where(spreads(y) > 0, spreads(y), np.inf)
        missed = np.square((y[size:] - explanation.mean(x)) / sizes).mean(axis=0).clip(max=1)
        totals = np.zeros(len(inputs.names))
        totals[finding.found] = outputs.weights @ explanation.rough_shares(missed)[1]
        return finding.selected, totals * finding.selected, float(1 - outputs.weights @ missed)
