"""How much each selected input matters. All of it is computed when first asked for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from kernsens._base.blas import serial_blas
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Data, Floats, Indices, Mask
from kernsens.kernels import Kernel
from kernsens.kernels.columns import Kernels
from kernsens.models.emulator import Emulator, emulator_of, refit
from kernsens.models.inputs.population import Population
from kernsens.models.inputs.scaled import spreads
from kernsens.models.inputs.study import open_study
from kernsens.models.sobol import Decomposed, Shares
from kernsens.models.validation import Refit
from kernsens.runs.failures import FailureRule
from kernsens.runs.table import Table
from kernsens.screening.anova import hsic_anova
from kernsens.screening.stagewise.outputs import Outputs

_KEEP_ALL = FailureRule(drop_missing=False, codes=())
_NEAR_THRESHOLD = 50  # runs, among which the model's doubt is taken for that of the event
_SMOOTHNESS = 2.0  # an error that is smooth counts for that many times fewer runs
_DETAIL = 0.1  # of the variance
_DRAWN_RUNS = 2**11


class Options(NamedTuple):
    """Those of the call, by column where they differ."""

    laws: dict[str, Any]  # None where none was given
    kernels: dict[str, Kernel]
    output_kernel: Kernels
    seed: int
    scheduler: Scheduler


@dataclass(frozen=True)
class Explanation:
    inputs: Table  # the columns that the outputs depend on
    chosen: Mask  # which those are, among all
    variables: dict[str, list[int]]  # by name, their columns in `inputs`
    dependent: list[Indices]  # sets of those columns
    related: bool  # whether the runs are
    outputs: Outputs
    options: Options
    refit: Refit = refit

    @cached_property
    @serial_blas()
    def emulator(self) -> Emulator:
        laws, y = {j: x for j, x in enumerate(self._laws) if x is not None}, self.outputs.numbers
        study = open_study(
            self.inputs, y, None, "inputs", None, laws, None, None, _KEEP_ALL, SERIAL
        )
        runs = replace(study.runs, domain=study.runs.domain._replace(chosen=self.chosen))
        *_, seed, scheduler = self.options
        return emulator_of(study._replace(runs=runs), seed, scheduler, self.refit)

    @cached_property
    def explained(self) -> float:
        error = self.emulator.cv_error
        return np.nan if error is None else max(1 - error**2, 0.0)

    @cached_property
    def sobol(self) -> Shares:
        """Beside the errors of integration, there is the emulator's own.

        That correlates with each part by chance, and may itself belong to any of them.
        """
        missed = 1 - np.nan_to_num(self.explained, nan=1.0)
        values, stderrs = self.sobol_given(missed, errors=True)
        runs, doubt = float(self.inputs.n), missed
        unseen = max(missed - self._noise, missed / np.sqrt(runs))
        if event := self.outputs.event:  # whose edge moves by the error itself, not by its square
            share = float(np.mean(event._excess(self.outputs.numbers.by_row()) > 0))
            runs, doubt, unseen = max(runs * min(share, 1 - share), 1), missed**0.5, unseen**0.5 / 2
        by_chance = 4 * _SMOOTHNESS * doubt * values.clip(doubt / runs) / runs
        hidden = unseen * np.array([values[0], np.sqrt(values[1])]) / 2
        return Shares(values, np.sqrt(stderrs**2 + by_chance + hidden**2))

    @serial_blas()
    def sobol_given(self, missed: float, errors: bool = False) -> Shares:
        """`missed` is the share of the variance that the emulator doesn't predict."""
        event, members = self.outputs.event, list(self.variables.values())
        # A small error is detail of the same inputs' effects, and a large one may be anything.
        unexplained = max(missed * min(missed / _DETAIL, 1), min(missed, self._noise))
        unexplained *= np.isfinite(self._sizes).sum()
        function = self._chances if event else lambda x: self.mean(x) / self._sizes
        rng = np.random.default_rng(self.options.seed)
        return Decomposed(function, members, unexplained, bool(event)).shares(
            self._population, rng, errors
        )

    def anova(self, names: list[str]) -> Shares:
        """HSIC-ANOVA among some variables. Related runs are replaced by draws from the emulator."""
        members = [self.variables[name] for name in names]
        if any(sum(np.isin(own, linked).any() for own in members) > 1 for linked in self.dependent):
            return Shares(*np.full((2, 2, len(names)), np.nan))
        X, y = self._drawn() if self.related else (self.inputs, self.outputs.asked)
        X, places = X.select([j for own in members for j in own]), iter(range(X.d))
        result = hsic_anova(
            X,
            y,
            kernel=[self.options.kernels[name] for name in X.names],
            output_kernel=self.options.output_kernel,
            test=None,
            groups={
                name: [next(places) for _ in own] for name, own in zip(names, members, strict=True)
            },
            check_independence=False,
            check_design=False,
            failure_codes=[],
            rng=self.options.seed,
            **self.options.scheduler.arguments,
        )
        stderrs = np.array([result.first_order_stderr, result.total_order_stderr])
        if self.related:
            stderrs = np.hypot(stderrs, self.sobol.stderrs[:, np.isin(list(self.variables), names)])
        return Shares(np.array([result.first_order, result.total_order]), stderrs)

    def _drawn(self) -> tuple[Table, Data]:
        rng, population = np.random.default_rng(self.options.seed), self._population
        x = population.values(population.draw(rng.random((_DRAWN_RUNS, population.d))))
        y = self.mean(x) + self.emulator.noise * rng.standard_normal((len(x), len(self._sizes)))
        if (event := self.outputs.event) and 0 < np.mean(event._excess(y) > 0) < 1:
            y = event(y)
        return replace(self.inputs, columns=x.T), y

    def mean(self, x: Floats) -> Floats:
        return self.emulator._predictor().surface.mean(x)

    def _chances(self, x: Floats) -> Floats:
        assert self.outputs.event
        return np.asarray(scipy.special.ndtr(self.outputs.event._excess(self.mean(x)) / self._edge))

    @cached_property
    def _edge(self) -> Floats:
        """How blurred the event's edge is. It is negative for an event that is the rule."""
        assert self.outputs.event
        excess = self.outputs.event._excess(self.outputs.numbers.by_row())
        near = self.inputs.by_row(np.argsort(np.abs(excess), axis=0)[:_NEAR_THRESHOLD].ravel())
        # At a run the model has no doubt, so each takes every other input from another.
        between = np.where(np.arange(self.inputs.d) % 2, near, near[::-1])
        variance = np.median(self.emulator._predictor().surface.variance(between), axis=0)
        return np.where((excess > 0).mean(axis=0) > 0.5, -1, 1) * (np.sqrt(variance) + 1e-300)

    @cached_property
    def _population(self) -> Population:
        return Population.of(self.inputs, self._laws, self.dependent, self.related)

    @cached_property
    def _sizes(self) -> Floats:
        """Of the outputs, which count equally; infinite for one that is constant."""
        sizes = spreads(self.outputs.numbers.by_row())
        return np.where(sizes > 0, sizes, np.inf)

    @property
    def _noise(self) -> float:
        """As a share of the variance."""
        return float(np.mean(np.square(self.emulator.noise / self._sizes)))

    @property
    def _laws(self) -> list[Any]:
        return [self.options.laws[name] for name in self.inputs.names]
