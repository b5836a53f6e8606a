"""How much each selected input matters. All of it is computed when first asked for."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import scipy

from kernsens._base.blas import serial_blas
from kernsens._base.lazy import Lazy
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Data, Floats, Indices, Mask
from kernsens.kernels import Kernel
from kernsens.kernels.columns import Kernels
from kernsens.models.decisions.sobol import Decomposed, Misses, Shares
from kernsens.models.emulator import Emulator, emulator_of
from kernsens.models.inputs.population import Population
from kernsens.models.inputs.scaled import spreads
from kernsens.models.inputs.study import open_study
from kernsens.models.process.fitting import EMULATOR
from kernsens.models.process.tuning import Budget
from kernsens.models.validation import Refit
from kernsens.runs.events import Exceedance
from kernsens.runs.failures import KEEP_ALL
from kernsens.runs.table import Table
from kernsens.screening.anova import hsic_anova
from kernsens.screening.inputs.variables import GAUSSIAN
from kernsens.screening.stagewise.outputs import Outputs

_NEAR_THRESHOLD = 50  # runs, among which the model's doubt is taken for that of the event
_ENOUGH_HELD_OUT = 160  # runs, to say how much is explained
_DRAWN_RUNS = 2**11


class Options(NamedTuple):
    """Those of the call."""

    laws: list[Any]  # of each column; None where none was given
    kernels: dict[str, Kernel]  # by column
    output_kernel: Kernels
    seed: int
    scheduler: Scheduler
    budget: Budget = EMULATOR


@dataclass(frozen=True)
class Explanation:
    table: Table  # a copy of the runs' inputs
    chosen: Mask  # the columns that the outputs depend on
    variables: dict[str, list[int]]  # by name, their places among those
    dependent: list[Indices]  # sets of those places
    related: bool  # whether the runs are
    outputs: Outputs
    options: Options
    refit: Refit | None = None

    @cached_property
    def inputs(self) -> Table:
        return self.table.select(np.flatnonzero(self.chosen).tolist())

    @cached_property
    @serial_blas()
    def emulator(self) -> Emulator:
        laws, _, _, seed, scheduler, budget = self.options
        own = [laws[j] for j in np.flatnonzero(self.chosen)]
        given, y = {j: law for j, law in enumerate(own) if law is not None}, self.outputs.numbers
        study = open_study(
            self.inputs, y, None, "inputs", None, given, None, None, KEEP_ALL, SERIAL
        )
        runs = replace(study.runs, domain=study.runs.domain._replace(chosen=self.chosen))
        return replace(
            emulator_of(
                study._replace(runs=runs), seed, scheduler, budget, self.refit, _ENOUGH_HELD_OUT
            ),
            _population=Lazy(partial(Population.of, self.table, laws, self.chosen)),
            _table=Lazy(partial(Population.of, self.table, laws)),
        )

    def for_event(self, event: Exceedance) -> "Explanation":
        """With the same emulator."""
        options = self.options._replace(output_kernel=GAUSSIAN)
        other = replace(self, outputs=self.outputs.for_event(event), options=options)
        vars(other)["emulator"] = self.emulator
        return other

    @cached_property
    def explained_each(self) -> Floats:
        errors = self.emulator.cv_error_per_output
        return (
            np.full(self.outputs.numbers.d, np.nan)
            if errors is None
            else np.maximum(1 - errors**2, 0)
        )

    @property
    def explained(self) -> float:
        counted = self.outputs.weights > 0
        return float(self.explained_each[counted] @ self.outputs.weights[counted])

    @cached_property
    @serial_blas()
    def sobol_each(self) -> Shares:
        """With an axis of outputs."""
        misses = self.emulator._misses()
        shares = self._decomposed(misses.unexplained).shares(*self._drawing())
        if event := self.outputs.event:
            misses = misses.of_event(
                (event._excess(self.outputs.numbers.by_row()) > 0).mean(axis=0)
            )
        return misses.widened(shares)

    @property
    def sobol(self) -> Shares:
        return Shares(*(self.outputs.weights @ array for array in self.sobol_each))

    @serial_blas()
    def rough_shares(self, missed: Floats) -> Floats:
        """(2, outputs, variables), given the share of each output's variance that is missed."""
        unexplained = Misses(missed, np.square(self.emulator.noise / self._sizes), 1).unexplained
        return self._decomposed(unexplained).roughly(*self._drawing())

    def _decomposed(self, unexplained: Floats) -> Decomposed:
        members = list(self.variables.values())
        if self.outputs.event:
            return Decomposed(self._chances, members, None)
        return Decomposed(lambda x: self.mean(x) / self._sizes, members, unexplained)

    def _drawing(self) -> tuple[Population, np.random.Generator]:
        return self.emulator._population.get(), np.random.default_rng(self.options.seed)

    def anova(self, names: list[str]) -> Shares:
        """HSIC-ANOVA among some variables. Related runs are replaced by draws from the emulator."""
        members = [self.variables[name] for name in names]
        if any(sum(np.isin(own, linked).any() for own in members) > 1 for linked in self.dependent):
            return Shares(*np.full((2, 2, len(names)), np.nan))
        X, y, output_kernel = self.inputs, self.outputs.asked, self.options.output_kernel
        if self.related:
            X, y, labels = *self._drawn(), any(y.categorical)
            output_kernel = GAUSSIAN if labels else output_kernel
        X, places = X.select([j for own in members for j in own]), iter(range(X.d))
        groups = {
            name: [next(places) for _ in own] for name, own in zip(names, members, strict=True)
        }
        result = hsic_anova(
            X,
            y,
            kernel=[self.options.kernels[name] for name in X.names],
            output_kernel=output_kernel,
            test=None,
            groups=groups,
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

    def mean(self, x: Floats) -> Floats:
        return self.emulator._predictor().at(x)

    def _drawn(self) -> tuple[Table, Data]:
        population, rng = self._drawing()
        x = population.sample(rng.random((_DRAWN_RUNS, population.d)))
        y = self.mean(x) + self.emulator.noise * rng.standard_normal((len(x), len(self._sizes)))
        if (event := self.outputs.event) and 0 < np.mean(event._excess(y) > 0) < 1:
            y = event(y)
        return replace(self.inputs, columns=x.T), y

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
    def _sizes(self) -> Floats:
        """Of the outputs; infinite for one that is constant."""
        sizes = spreads(self.outputs.numbers.by_row())
        return np.where(sizes > 0, sizes, np.inf)
