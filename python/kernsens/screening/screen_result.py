"""What `screen` returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kernsens._base.result import Columns, plain
from kernsens._base.types import Floats, Indices
from kernsens._base.validate import counted, listing
from kernsens.models.emulator import Emulator
from kernsens.runs.design.relations import Relation
from kernsens.runs.design.report import Design
from kernsens.runs.events import Exceedance
from kernsens.runs.table import position
from kernsens.screening.convergence import Convergence, Replay
from kernsens.screening.explanation import Explanation, Options
from kernsens.screening.finding import Finding
from kernsens.screening.results import Selection, with_error
from kernsens.screening.verdict import sufficiency

_SHARES = "sobol_first", "sobol_total", "first_order", "total_order"


class Screened(NamedTuple):
    finding: Finding
    replay: Replay
    n: int


@dataclass(frozen=True, repr=False, eq=False)
class ScreenResult(Selection):
    """Which inputs matter and how much, from `screen`.

    The shares, `explained` and the emulator are computed when first used. For that it keeps copies
    of some of the runs, and so does its pickle. Shares are those of the inputs selected at a false
    discovery rate of 0.05, and are 0 for the others.

    Attributes
    ----------
    pvalue : ndarray of shape (d,)
        Of the hypothesis that the input adds nothing to the other inputs that were found.
    design : Design
        What was noticed about the runs.
    explained : float
        The share of y's variance that the inputs found predict, on runs that had no part in
        fitting or in selecting. NaN with under five points.
    sobol_first, sobol_total : ndarray of shape (d,)
        Shares of the variance of y, or of a target: what the input explains alone, and what is
        lost without it. They come from the emulator.
    first_order, total_order : ndarray of shape (d,)
        HSIC-ANOVA among the selected inputs; NaN if those are dependent.
    sobol_first_stderr, sobol_total_stderr, first_order_stderr, total_order_stderr : ndarray
        Standard errors: 1.96 of them on either side give a 95% interval.
    emulator : Emulator or None
        Of y, on the inputs found for it. It also takes the whole table. None if none was found.
    """

    pvalue: Floats
    design: Design
    _screened: list[Screened | None]  # by output; None for one that is constant
    _together: Explanation | None  # of all outputs
    _places: list[int]  # the outputs that it has, if it can stand for each one's own
    _failed: Indices  # the rows that it lacks
    _options: Options
    _subject: list[str]  # the names of y's columns

    @property
    def explained(self) -> Any:
        """The share of the variance that the inputs found predict."""
        if together := self._for_all:
            each = np.full(len(self._screened), np.nan)
            each[self._places] = together.explained_each
            return each
        own = [finding.explained if finding else np.nan for finding in self._findings]
        return np.array(own) if self.output_names else own[0]

    @property
    def sobol_first(self) -> Floats:
        """What each input explains alone."""
        return self._shares("sobol")[0][0]

    @property
    def sobol_total(self) -> Floats:
        """What is lost without each input."""
        return self._shares("sobol")[0][1]

    @property
    def sobol_first_stderr(self) -> Floats:
        """The standard errors of `sobol_first`."""
        return self._shares("sobol")[1][0]

    @property
    def sobol_total_stderr(self) -> Floats:
        """The standard errors of `sobol_total`."""
        return self._shares("sobol")[1][1]

    @property
    def first_order(self) -> Floats:
        """Each input's own share of HSIC."""
        return self._shares("anova")[0][0]

    @property
    def total_order(self) -> Floats:
        """Each input's share of HSIC, with its interactions."""
        return self._shares("anova")[0][1]

    @property
    def first_order_stderr(self) -> Floats:
        """The standard errors of `first_order`."""
        return self._shares("anova")[1][0]

    @property
    def total_order_stderr(self) -> Floats:
        """The standard errors of `total_order`."""
        return self._shares("anova")[1][1]

    @property
    def emulator(self) -> Emulator | None:
        """A model of y on the inputs found."""
        return self._emulator

    def convergence(self, output: int | str = 0) -> Convergence:
        """The selection, the shares and `explained` against the number of runs.

        It screens again on an eighth of the runs and more, up to about 1,400 of them.

        Parameters
        ----------
        output : int or str
            Which output of a `per_output` result, by name or from 0.

        Returns
        -------
        Convergence
        """
        if not (screened := self._screened[position(self.output_names or ["y"], output, "output")]):
            raise ValueError(f"output {output!r} is constant, so it was not screened")
        return screened.replay.convergence(screened.finding, screened.n, self._options)

    def to_dict(self) -> dict[str, Any]:
        """The fields, the shares and `explained` as JSON-ready values. NaN becomes None."""
        lazy = ["explained", *(name + suffix for name in _SHARES for suffix in ("", "_stderr"))]
        return super().to_dict() | {name: plain(getattr(self, name)) for name in lazy}

    @cached_property
    def _emulator(self) -> Emulator | None:
        return replace(self._together.emulator, left_out=self._failed) if self._together else None

    @property
    def _for_all(self) -> Explanation | None:
        """Many outputs share one emulator, and so its folds and its integration."""
        together = self._together
        fits = together and together.outputs.numbers.d == len(self._places)
        return together if fits and self._has_many_outputs else None

    def _totals_by_time(self) -> Floats:
        """(times, inputs), of a curve that counts as one output."""
        assert self._together
        assert self.times is not None
        totals, (finding,) = np.zeros((len(self.times), len(self.names))), self._findings
        assert finding
        totals[np.ix_(np.array(self._places), finding.found)] = self._together.sobol_each.values[1]
        return np.asarray(totals * finding.selected)

    def _for_event(self, event: Exceedance, y: Floats) -> "ScreenResult":
        """What that target would have given, for the one output y; with the same emulator."""
        (screened,) = self._screened
        assert screened
        event._checked(y)
        finding, outputs = screened.finding.for_event(event), screened.replay.outputs
        return replace(
            self,
            target=event,
            n_events=int(np.count_nonzero(event._excess(y) > 0)),
            pvalue=finding.pvalues,
            _screened=[
                Screened(
                    finding, screened.replay._replace(outputs=outputs.for_event(event)), screened.n
                )
            ],
            _together=finding.explanation,
        )

    def _with_pvalues(self, pvalues: Floats) -> "ScreenResult":
        """(outputs, inputs). An input that they add is too weak to have a share."""
        screened = [
            each and each._replace(finding=replace(each.finding, pvalues=own))
            for each, own in zip(self._screened, pvalues, strict=True)
        ]
        return replace(self, pvalue=pvalues.reshape(self.pvalue.shape), _screened=screened)

    @property
    def _findings(self) -> list[Finding | None]:
        return [each.finding if each else None for each in self._screened]

    def _shares(self, kind: str) -> list[list[Floats]]:
        """The values and then the errors, each of the first order and then the total."""
        undefined = np.full((2, 2, len(self.names)), np.nan)
        if kind == "sobol" and (together := self._for_all):
            shares = np.repeat(undefined[:, :, None], len(self._screened), axis=2)
            shares[:, :, self._places] = 0
            found = np.flatnonzero(np.isin(self.names, list(together.variables)))
            shares[:, :, np.array(self._places)[:, None], found] = together.sobol_each
            return list(map(list, shares * self._passing()))
        each = np.stack([getattr(f, kind) if f else undefined for f in self._findings], axis=2)
        return list(map(list, each if self.output_names else each[:, :, 0]))

    def _evidence(self) -> Floats:
        return self.pvalue

    def _sizes(self) -> Floats:
        return np.maximum(self.sobol_total, self.sobol_first)  # which differ for dependent inputs

    def _title(self) -> str:
        return f"Screening of {counted(len(self.names), 'input')} on {self.n:,} runs"

    def _columns(self) -> Columns:
        names = [name + suffix for name in _SHARES for suffix in ("", "_stderr")]
        return self._table(**{name: getattr(self, name) for name in names}, pvalue=self.pvalue)

    def _printed(self, output: Any) -> Columns:
        columns = {
            name: with_error(getattr(self, name)[output], getattr(self, f"{name}_stderr")[output])
            for name in ("sobol_first", "sobol_total", "total_order")
        }
        if np.isnan(self.total_order[output]).any():
            del columns["total_order"]
        return columns | {"pvalue": self.pvalue[output]}

    def _rows_printed(self, selected: int) -> int:
        return selected

    def _remarks(self, output: int) -> list[str]:
        if not (finding := self._findings[output]):
            return []
        if not finding.selected.any():
            return ["That doesn't show that none does: more runs are needed."]
        local = self.design.related == Relation.ONE_AT_A_TIME.name.lower()
        return [sufficiency(finding.explained, finding.scatter, local)]

    def _notes(self) -> list[str]:
        return self.design._remarks() + self.notes

    def _output_label(self) -> str:
        return listing(self._subject)
