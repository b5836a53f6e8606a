"""A model of the simulator on all of its inputs."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.blas import serial_blas
from kernsens._base.docstrings import other_parameters_from
from kernsens._base.lazy import Lazy
from kernsens._base.progress import whole_call
from kernsens._base.result import Columns
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Data, Floats, Indices, Mask, Progress, Seed, Workers
from kernsens._base.validate import listing, seed_from
from kernsens.models.inputs.consistency import check_against_outputs
from kernsens.models.inputs.domain import Bounds
from kernsens.models.inputs.scaled import ScaledRuns
from kernsens.models.inputs.study import Study, open_study, require_gradient_signal
from kernsens.models.model import Model
from kernsens.models.predictor import Predictor, Reduction
from kernsens.models.process.fitting import EMULATOR
from kernsens.models.process.tuning import Budget
from kernsens.models.surface import FEWEST_RUNS, Choices, Examples, Surface, fit_surface
from kernsens.models.validation import ENOUGH_HELD_OUT, Refit, validate, validation_sample
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals


@dataclass(frozen=True, repr=False, eq=False)
class Emulator(Model):
    """Of `emulate`. It says what it chose for each output.

    Attributes
    ----------
    metric : list of {"per input", "rotated", "both", "sum of parts"}
        Whether distances go by a length for each input, along combinations of inputs, or both; or
        whether the output is a sum over sets of inputs that don't interact.
    smoothness : list of {"Gaussian", "mixed", "Matérn 5/2"}
        Of the kernel. "mixed" is mostly Gaussian, with a little of the rougher one.
    logarithmic : ndarray of bool, of shape (q, d)
        Which inputs enter by their logarithm.
    noise : ndarray of shape (q,)
        The standard deviation of a run about the surface, in the units of y.
    gradient_noise : ndarray of shape (q,), or None
        The same for the gradients, relative to their size; None without them.
    """

    metric: list[str]
    smoothness: list[str]
    logarithmic: Mask
    noise: Floats
    gradient_noise: Floats | None

    _kind, _blind = "emulator", False

    def _description(self) -> str:
        gradients = " with gradients" * (self.gradient_noise is not None)
        return f"Emulator of {len(self.names)} inputs, from {self._runs_used()}{gradients}"

    def _columns(self) -> Columns:
        columns: dict[str, Any] = {
            "output": self.output_names,
            "cv_error": self.cv_error_per_output,
            "stderr": self.cv_error_per_output_stderr,
            "metric": self.metric,
            "smoothness": self.smoothness,
            "noise": self.noise,
            "gradient_noise": self.gradient_noise,
            "logarithms": [
                listing(np.array(self.names)[row]) or "none" for row in self.logarithmic
            ],
        }
        return {name: column for name, column in columns.items() if column is not None}


@other_parameters_from(Model.predict)
@serial_blas()
@whole_call()
def emulate(
    X: Data,
    y: Data,
    gradients: Data = None,
    bounds: Bounds = None,
    marginals: Marginals = None,
    weights: ArrayLike | None = None,
    *,
    gradient_units: str = "inputs",
    drop_missing: bool = False,
    failure_codes: FailureCodes = "auto",
    rng: Seed = None,
    workers: Workers = None,
    progress: Progress = None,
) -> Emulator:
    """A Gaussian process that predicts the simulator, and knows how well.

    It finds its own metric, smoothness and noise, and which positive inputs want a logarithm.
    Equal rows of X are replicates. The time is linear in the number of runs.

    Parameters
    ----------
    X : array_like or data frame of shape (n, d)
        The inputs of the runs. Text, boolean and category columns are categorical.
    y : array_like or data frame of shape (n,) or (n, q)
        Their outputs.
    gradients : array_like or data frame of shape (n, d) or (n, q, d), optional
        Observations of the derivatives, whose noise is fitted too. Categorical inputs need none.
    bounds : (lower, upper), optional
        Each a number, d numbers, or a dict or Series by name. By default the sample's range.
    marginals : str, distribution, or list, dict or Series of those, optional
        A SciPy distribution; "uniform" (the default), "log-uniform", "normal" or "log-normal",
        with parameters from the bounds or the sample; or "rank" for the sample's own law.
    weights : array_like of shape (n,), optional
        How precise each run is: its noise has a variance in proportion to 1 / weight. They also
        weigh `cv_error`. 0 leaves a run out altogether.
    gradient_units : {"inputs", "scaled"}
        Whether the gradients are with respect to X, or to the inputs once `bounds` and `marginals`
        have scaled them to [−1, 1].
    drop_missing, failure_codes : bool, "auto" or list
        Which runs count as failed and are left out, as in `hsic`.
    rng : int or numpy.random.Generator, optional
        The seed of all that is drawn. By default it is fixed, so that an analysis repeats.

    Returns
    -------
    Emulator

    Examples
    --------
    >>> from kernsens.testfunctions import borehole
    >>> X = borehole.sample(80, rng=0)
    >>> emulate(X, borehole(X)).cv_error < 0.01
    True
    """
    scheduler, seed = Scheduler(workers, progress), seed_from(rng)
    if X is None or y is None:
        raise ValueError("an emulator needs both X and y")
    failures = FailureRule.of(drop_missing, failure_codes)
    study = open_study(
        X, y, gradients, gradient_units, bounds, marginals, weights, None, failures, scheduler
    )
    return emulator_of(study, seed, scheduler)


def emulator_of(
    study: Study,
    seed: int,
    scheduler: Scheduler,
    budget: Budget = EMULATOR,
    in_folds: Refit | None = None,
    held_out: int = ENOUGH_HELD_OUT,
) -> Emulator:
    runs = study.runs
    if runs.n < FEWEST_RUNS:
        raise ValueError(f"an emulator needs at least {FEWEST_RUNS} runs; got {runs.n}")
    if runs.gradients is not None:
        require_gradient_signal(runs, runs.activity().sum())
        check_against_outputs(runs)
    surface, choices = _fit(runs, budget, scheduler)
    return Emulator(
        **study.fields(),
        **choices._asdict(),
        _reduction=Reduction(runs.domain),
        _surface=Lazy.of(surface),
        _validation=Lazy(
            partial(
                validate,
                validation_sample(runs),
                in_folds or refit,
                seed,
                scheduler.for_later(),
                held_out,
            )
        ),
    )


def _fit(runs: ScaledRuns, budget: Budget, scheduler: Scheduler) -> tuple[Surface, Choices]:
    columns, counts = runs.inputs().by_row(), runs.domain.level_counts
    examples = Examples(columns, counts, runs.outputs(), runs.weights, runs.gradients)
    return fit_surface(examples, budget, scheduler)


def refit(runs: ScaledRuns, held_out: Indices) -> Predictor:
    return Predictor(Reduction(runs.domain), _fit(runs, EMULATOR, SERIAL)[0])
