"""The methods that take a fitted model to a decision."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.blas import serial_blas
from kernsens._base.docstrings import other_parameters_from
from kernsens._base.lazy import Lazy
from kernsens._base.types import Floats, Seed
from kernsens._base.validate import DEVIATIONS_95, choice, floats, integer, listing, seed_from
from kernsens.models.decisions import next_runs, risk
from kernsens.models.decisions.effects import effect
from kernsens.models.decisions.optimum import optimum
from kernsens.models.decisions.outcome import Outcome
from kernsens.models.decisions.results import Effects, Optimum, Risk, SobolIndices
from kernsens.models.decisions.sobol import Decomposed, Misses
from kernsens.models.inputs.population import Population, unit_points
from kernsens.models.predictor import Predictor
from kernsens.models.scatter import Scatter
from kernsens.models.validation import Validation
from kernsens.runs.events import Exceedance
from kernsens.runs.table import position

MOST_SUGGESTED = 2000

_SIGNS = {"minimize": 1, "maximize": -1}
_ACCURATE, _FINER = 1e-3, 4  # a share missed, below which so many times more points pay
_MOST_PAIRED, _MOST_OUTCOMES = 10, 8


class Deciding(ABC):
    """Its fields are those of `Model`."""

    names: list[str]
    output_names: list[str] | None
    n: int
    _flat: bool
    _validation: Lazy[Validation | None]
    _population: Lazy[Population]
    _table: Lazy[Population] | None

    _blind: ClassVar[bool]  # whether its surface ignores some directions of the inputs

    @abstractmethod
    def _predictor(self, calibrated: bool = False) -> Predictor: ...

    @serial_blas()
    def sobol(self, *, rng: Seed = None) -> SobolIndices:
        """Each input's share of the output's variance, with error bars.

        Like the methods that follow, it draws the inputs from the `bounds` and `marginals` given,
        and otherwise as the runs show them: their laws, their levels' shares, and any dependence.

        Parameters
        ----------
        rng : int or numpy.random.Generator, optional
            The seed of the points drawn. By default it is fixed.

        Returns
        -------
        SobolIndices
        """
        misses, generator = self._misses(), _generator(rng)
        finer = _FINER if misses.missed.min() < _ACCURATE else 1
        shares = self._decomposed().shares(self._population.get(), generator, finer)
        (first, total), stderrs = misses.widened(shares)
        arrays = first, total, *stderrs, self._pairs(np.abs(total - first).max(axis=0), generator)
        outputs = list(self.output_names or [])
        return SobolIndices(list(self.names), outputs, *(a[0] if self._flat else a for a in arrays))

    @other_parameters_from(sobol)
    @serial_blas()
    def effects(
        self,
        inputs: Sequence[str | int] | None = None,
        *,
        output: int | str | None = None,
        rng: Seed = None,
    ) -> Effects:
        """Which way each input pushes: the mean output as it moves, with a band.

        Parameters
        ----------
        inputs : list of str or int, optional
            By default, all.
        output : int or str, optional
            Which one, by name or from 0, if there are several.

        Returns
        -------
        Effects
        """
        outcome, generator = self._outcome(output), _generator(rng)
        keys = self.names if inputs is None else [inputs] if isinstance(inputs, str) else inputs
        fields: list[dict[str, Any]] = [{}, {}, {}, {}]
        for j in (position(self.names, key, "inputs") for key in keys):
            grid, mean, stderr = effect(outcome, j, generator)
            labels = np.array(outcome.population.labels[j], object)
            values, half = labels[grid.astype(int)] if len(labels) else grid, DEVIATIONS_95 * stderr
            for field, array in zip(fields, (values, mean, mean - half, mean + half), strict=True):
                field[self.names[j]] = array
        names = sorted(fields[1], key=lambda name: -np.ptp(fields[1][name]))
        return Effects(names, outcome.name, *fields)

    @other_parameters_from(effects)
    @serial_blas()
    def exceedance(
        self,
        threshold: float | Exceedance,
        given: Mapping[Any, Any] | None = None,
        *,
        output: int | str | None = None,
        rng: Seed = None,
    ) -> Risk:
        """The probability that a run's output is above a threshold, with a 95% interval.

        It counts the model's own error, any noise, and what a subspace leaves out.

        Parameters
        ----------
        threshold : float or Exceedance
            `Exceedance(c, "below")` asks for the other side.
        given : dict, optional
            {input: value} to hold fixed. Inputs that depend on those are drawn given them.

        Returns
        -------
        Risk
        """
        event = threshold if isinstance(threshold, Exceedance) else Exceedance(threshold)
        outcome, fixed = self._outcome(output), self._fixed(given)
        estimate, low, high = risk.probability(outcome, event, fixed, _generator(rng))
        return Risk(outcome.name, event, dict(given or {}), estimate, (float(low), float(high)))

    @other_parameters_from(exceedance)
    @serial_blas()
    def quantiles(
        self, levels: ArrayLike, given: Mapping[Any, Any] | None = None, *, rng: Seed = None
    ) -> Floats:
        """The outputs that a run stays below with some probabilities, on the terms of `exceedance`.

        Parameters
        ----------
        levels : float or array_like
            Between 0 and 1.

        Returns
        -------
        ndarray shaped like `levels`, with a last axis of outputs if y had columns
        """
        wanted, fixed = floats("levels", levels, (0, 1)), self._fixed(given)
        if ((wanted <= 0) | (wanted >= 1)).any():
            raise ValueError(f"levels must lie between 0 and 1; got {listing(wanted.ravel())}")
        outcomes = map(self._outcome, range(len(self.output_names or "y")))
        each = [risk.quantiles(own, wanted, fixed, _generator(rng)) for own in outcomes]
        return each[0] if self._flat else np.stack(each, axis=-1)

    @other_parameters_from(effects)
    def minimize(self, *, output: int | str | None = None, rng: Seed = None) -> Optimum:
        """The inputs, within bounds, at which the output plus its standard deviation is least.

        So it doesn't run off to where the model knows nothing. `suggest` explores there.

        Parameters
        ----------

        Returns
        -------
        Optimum
        """
        return self._optimum("minimize", output, rng)

    @other_parameters_from(effects)
    def maximize(self, *, output: int | str | None = None, rng: Seed = None) -> Optimum:
        """As `minimize`, for the greatest output.

        Parameters
        ----------

        Returns
        -------
        Optimum
        """
        return self._optimum("maximize", output, rng)

    @other_parameters_from(effects)
    @serial_blas()
    def suggest(
        self,
        n: int,
        goal: str | Exceedance = "accuracy",
        *,
        output: int | str | None = None,
        rng: Seed = None,
    ) -> Any:
        """The next runs to make: distinct, within the bounds, and the most useful first.

        Parameters
        ----------
        n : int
            How many, up to 2,000.
        goal : {"accuracy", "minimize", "maximize"} or Exceedance
            What they are to improve: predictions of all outputs, an optimum, or the probability
            of that event.

        Returns
        -------
        ndarray of shape (n, d), or a pandas frame if the inputs had names
            From the emulator of `screen`, it has every column of the table. Those that were not
            selected are drawn from their law.
        """
        n, generator = integer("n", n, 1, MOST_SUGGESTED), _generator(rng)
        if isinstance(goal, Exceedance):
            x = next_runs.along_threshold(self._outcome(output), goal, n, generator)
        elif choice("goal, if not an Exceedance,", goal, ("accuracy", *_SIGNS)) in _SIGNS:
            x = next_runs.for_optimum(
                self._outcome(output), _SIGNS[goal], self._blind, n, generator
            )
        else:
            some = np.unique(
                np.linspace(0, len(self.output_names or "y") - 1, _MOST_OUTCOMES).round()
            )
            outputs = some.astype(int).tolist() if output is None else [output]
            x = next_runs.for_accuracy(list(map(self._outcome, outputs)), n, generator)
        return self._as_runs(x, generator)

    @serial_blas()
    def _optimum(self, goal: str, output: int | str | None, rng: Seed) -> Optimum:
        outcome = self._outcome(output)
        x = optimum(outcome, _SIGNS[goal], self._blind, _generator(rng))[None]
        y, std = outcome.mean_and_deviation(x)[:, 0].tolist()
        places = (x[0] - outcome.box[0]) / np.maximum(np.ptp(outcome.box, axis=0), 1e-300)
        return Optimum(
            list(self.names), outcome.name, goal, outcome.population.labelled(x)[0], y, std, places
        )

    def _outcome(self, output: int | str | None) -> Outcome:
        predictor, names = self._predictor(calibrated=True), self.output_names or []
        if output is None and len(names) > 1:
            raise ValueError(
                f"there are several outputs; choose one with output=: {listing(names)}"
            )
        o, validation = position(names, output or 0, "output"), self._validation.get()
        scatter = (validation and validation.scatter) or Scatter.normal(len(names))
        predictor = predictor._replace(calibration=validation and validation.calibration)
        return Outcome(
            names[o], predictor.of_output(o), scatter.of_output(o), self._population.get(), self.n
        )

    def _decomposed(self) -> Decomposed:
        predictor, spreads = self._predictor(), self._spreads()
        members = [[j] for j in range(len(self.names))]
        return Decomposed(lambda x: predictor.at(x) / spreads, members, self._misses().unexplained)

    def _pairs(self, interacting: Floats, rng: np.random.Generator) -> Floats:
        """Second orders, given how much each input interacts."""
        among = np.argsort(-interacting)[:_MOST_PAIRED]
        return self._decomposed().pairs(self._population.get(), among, rng)

    def _misses(self) -> Misses:
        surface, validation = self._predictor().surface, self._validation.get()
        noise = np.minimum(surface.noise / self._spreads() ** 2, 1)
        missed = np.square(validation.errors.each) if validation else noise
        return Misses(
            np.where(np.isnan(missed), noise, missed).clip(0, 1), noise, self.n, self._blind
        )

    def _spreads(self) -> Floats:
        """Of the outputs; infinite for one that is constant."""
        if (validation := self._validation.get()) and validation.calibration:
            spreads = validation.calibration.spread
        else:
            population = self._population.get()
            x = population.sample(unit_points(2**10, population.d, _generator(None)))
            spreads = self._predictor().at(x).std(axis=0)
        return np.where(spreads > 0, spreads, np.inf)

    def _fixed(self, given: Mapping[Any, Any] | None) -> Floats:
        if not isinstance(given := {} if given is None else given, Mapping):
            raise TypeError(f"given must be a dict from inputs to values; got {given!r}")
        if not (given and self._table):
            return self._population.get().point(given)
        return self._table.get().point(given)[self._predictor().reduction.domain.chosen]

    def _as_runs(self, x: Floats, rng: np.random.Generator) -> Any:
        population, domain = self._population.get(), self._predictor().reduction.domain
        if self._table:
            population, own = self._table.get(), x
            x = np.full((len(own), population.d), np.nan)
            x[:, domain.chosen] = own
            x = population.sample(rng.random(x.shape).clip(0.002, 0.998), x)
        if not (domain.named and find_spec("pandas")):
            return population.labelled(x)
        import pandas as pd

        return pd.DataFrame(population.labelled(x), columns=population.names).infer_objects()


def _generator(rng: Seed) -> np.random.Generator:
    return np.random.default_rng(seed_from(rng))
