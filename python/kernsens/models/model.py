"""What every fitted model can do, be it an emulator or a subspace."""

import os
from abc import abstractmethod
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal, Self, overload

import numpy as np

from kernsens._base.docstrings import other_parameters_from
from kernsens._base.lazy import Lazy
from kernsens._base.result import Result, plain
from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Data, Floats, Indices, Progress, Workers
from kernsens._base.validate import refuse_gaps
from kernsens.models.deciding import Deciding
from kernsens.models.format import SCHEMA, Entries, write
from kernsens.models.inputs.domain import STRIP_ROWS, Domain
from kernsens.models.inputs.population import Population
from kernsens.models.predictor import Predictor, Reduction
from kernsens.models.reach import Reach
from kernsens.models.scatter import Scatter
from kernsens.models.surface import FEWEST_RUNS, Surface, UserSurface
from kernsens.models.validation import Calibration, Errors, HeldOut, Validation
from kernsens.models.verdict import verdict
from kernsens.runs.curves import as_curves
from kernsens.runs.table import Table

_TASK_SECONDS = 1e-3
_ERRORS = "cv_error", "cv_error_stderr", "cv_error_per_output", "cv_error_per_output_stderr"


@dataclass(frozen=True, repr=False, eq=False)
class Model(Result, Deciding):
    """A model of a simulator.

    Attributes
    ----------
    names : list of str
        Of the inputs.
    output_names : list of str or None
        None without y.
    n : int
        The number of runs used.
    left_out : ndarray of int
        The rows, from 0, of the runs that failed or had no weight.
    cv_error, cv_error_stderr : float or None
        The centred `rrmse` on runs that had no part in any choice, and its standard error: 0 is
        perfect, and 1 no better than the mean. Outputs count equally, or as `metric` says. It is
        measured when first needed, by fitting again; None without y or with under five points.
    cv_error_per_output, cv_error_per_output_stderr : ndarray of shape (q,), or None
        The same for each output; NaN for one that never varied.
    """

    names: list[str]
    output_names: list[str] | None
    n: int
    left_out: Indices
    _flat: bool  # whether y was a vector
    _variables: int | None  # if y had an axis of them
    _reduction: Reduction
    _surface: Lazy[Surface | UserSurface] | None
    _validation: Lazy[Validation | None]
    _population: Lazy[Population]
    _table: Lazy[Population] | None  # that of all the columns from which the inputs were chosen

    _kind: ClassVar[str]  # in a saved file

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds what a saved model does: all that is lazy is computed, and the runs go."""
        validation = self._validation.get()
        return vars(self) | {
            "_validation": Lazy.of(validation and validation._replace(held_out=None)),
            "_population": Lazy.of(self._shared_population()),
        }

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Unlike a pickle, a copy stays with its owner."""
        return type(self)(**deepcopy(vars(self), memo))

    @property
    def cv_error(self) -> float | None:
        """The held-out error."""
        return errors.overall if (errors := self._errors()) else None

    @property
    def cv_error_stderr(self) -> float | None:
        """The standard error of `cv_error`."""
        return errors.overall_stderr if (errors := self._errors()) else None

    @property
    def cv_error_per_output(self) -> Floats | None:
        """The held-out error of each output."""
        return errors.each.copy() if (errors := self._errors()) else None

    @property
    def cv_error_per_output_stderr(self) -> Floats | None:
        """The standard errors of `cv_error_per_output`."""
        return errors.each_stderr.copy() if (errors := self._errors()) else None

    @overload
    def predict(
        self,
        X: Data,
        return_std: Literal[False] = ...,
        *,
        workers: Workers = ...,
        progress: Progress = ...,
    ) -> Floats: ...
    @overload
    def predict(
        self,
        X: Data,
        return_std: Literal[True],
        *,
        workers: Workers = ...,
        progress: Progress = ...,
    ) -> tuple[Floats, Floats]: ...
    @overload
    def predict(
        self, X: Data, return_std: bool, *, workers: Workers = ..., progress: Progress = ...
    ) -> Floats | tuple[Floats, Floats]: ...
    def predict(
        self,
        X: Data,
        return_std: bool = False,
        *,
        workers: Workers = None,
        progress: Progress = None,
    ) -> Floats | tuple[Floats, Floats]:
        """The outputs at new points.

        Parameters
        ----------
        X : array_like or data frame of shape (n, d)
            The points, in the user's units. Named columns are matched by name.
        return_std : bool
            Also give the standard deviation of a new run. It is scaled so that ±1.96 of it held
            95% of the held-out runs, and it grows away from the runs.
        workers : int or concurrent.futures.Executor, optional
            The number of threads; by default the cores that the process may use.
        progress : bool or callable, optional
            Whether to draw a bar, or a function of (label, done, total). By default a bar appears
            for long work on a terminal.

        Returns
        -------
        ndarray, or a pair of them
            The mean, or the mean and the deviation, each with the axes that y had.
        """
        predictor, scheduler = self._predictor(calibrated=return_std), Scheduler(workers, progress)
        function = predictor.mean_and_deviation if return_std else predictor.mean
        width, seconds = self._q * (1 + return_std), predictor.surface.seconds(return_std)
        both = self._apply(function, X, width, seconds, scheduler)
        parts = list(map(self._like_y, np.hsplit(both, 1 + return_std)))
        return (parts[0], parts[1]) if return_std else parts[0]

    @other_parameters_from(predict)
    def gradient(self, X: Data, *, workers: Workers = None, progress: Progress = None) -> Floats:
        """The derivatives of `predict`, in the user's units. They are 0 for a categorical input.

        Parameters
        ----------

        Returns
        -------
        ndarray shaped like the predictions, with a last axis of d inputs
        """
        predictor, shape = self._predictor(), (self._q, len(self.names))
        seconds, scheduler = 3 * predictor.surface.seconds(False), Scheduler(workers, progress)
        slopes = self._apply(predictor.gradients, X, shape[0] * shape[1], seconds, scheduler)
        return self._like_y(slopes.reshape(-1, *shape))

    def save(self, path: str | os.PathLike[str], *, runs: bool = False) -> None:
        """Write one .npz file, without pickle, that `kernsens.load` reads.

        It holds what prediction needs, which is not anonymous: the names and ranges of the inputs,
        and landmarks, where predicting gives the runs' outputs closely. An emulator's landmarks
        are the inputs of up to 1,000 runs. A subspace's are their active variables, which give
        the inputs only if `dim` is the number of inputs.

        Parameters
        ----------
        path : str or path-like
            Replaced only once the new file is whole.
        runs : bool
            Also save the outputs of the runs, and their active variables, for plots.
        """
        entries = self._entries()
        if runs and not self._add_runs(entries):
            raise ValueError("there are no runs to save: the model has no y, or came without them")
        write(path, entries)

    def to_dict(self) -> dict[str, Any]:
        """The public fields as JSON-ready values, the errors first. NaN becomes None."""
        return {name: plain(getattr(self, name)) for name in _ERRORS} | super().to_dict()

    def _like_y(self, values: Floats) -> Floats:
        """Given with a second axis of outputs."""
        if self._variables:
            return as_curves(values, self._variables)
        return values[:, 0] if self._flat else values

    def _entries(self) -> Entries:
        entries = Entries({key: getattr(self, key) for key in SCHEMA if key in vars(self)})
        entries["kernsens_model"] = self._kind
        self._domain.add_to(entries)
        if self.output_names:
            if not isinstance(surface := self._predictor().surface, Surface):
                raise ValueError(
                    "a model with your own regressor can't be stored as plain arrays; pickle it "
                    "instead"
                )
            entries["flat"], entries["variables"] = self._flat, self._variables
            surface.add_to(entries)
            self._shared_population().add_to(entries, "population0")
        if self._table:
            self._table.get().add_to(entries, "population1")
        if validation := self._validation.get():
            for group in "errors", "calibration", "reach", "scatter":
                if values := getattr(validation, group):
                    entries.add(group, *values)
        return entries

    def _shared_population(self) -> Population:
        """An emulator's landmarks are its runs anyway, but a subspace must not give them away."""
        population = self._population.get()
        return population.anonymous() if self._blind else population

    def _add_runs(self, entries: Entries) -> bool:
        """Whether there were any."""
        if held_out := self._held_out():
            entries.add("held_out", *held_out)
        return held_out is not None

    @classmethod
    def _fields_from(cls, entries: Entries) -> dict[str, Any]:
        values = {field.name: entries[field.name] for field in fields(cls) if field.name in SCHEMA}
        validation = entries.has("errors") and Validation(
            Errors(*entries.group("errors")),
            entries.restored(Calibration, "calibration"),
            entries.restored(Reach, "reach"),
            entries.restored(HeldOut, "held_out"),
            entries.restored(Scatter, "scatter"),
        )
        domain = Domain.read(entries)
        own, table = (
            entries.has(g) and Population.read(entries, g) for g in ("population0", "population1")
        )
        fitted = bool(entries["output_names"])
        return values | {
            "_flat": fitted and entries["flat"],
            "_variables": entries["variables"],
            "_reduction": Reduction(domain),
            "_population": Lazy.of(own or Population.of_domain(domain)),
            "_table": Lazy.of(table) if table else None,
            "_surface": Lazy.of(Surface.read(entries)) if fitted else None,
            "_validation": Lazy.of(validation or None),
        }

    @property
    def _domain(self) -> Domain:
        return self._reduction.domain

    @property
    def _q(self) -> int:
        return len(self.output_names or ())

    def _errors(self) -> Errors | None:
        return validation.errors if (validation := self._validation.get()) else None

    def _held_out(self) -> HeldOut | None:
        return validation.held_out if (validation := self._validation.get()) else None

    def _predictor(self, calibrated: bool = False) -> Predictor:
        if self.output_names is None:
            raise ValueError(
                "there is no response surface, because the subspace was found without y"
            )
        if self._surface is None:
            raise ValueError(f"a response surface needs at least {FEWEST_RUNS} runs; got {self.n}")
        surface = self._surface.get()
        # The standard deviation of a user's regressor is taken at its word.
        if calibrated and isinstance(surface, Surface) and (validation := self._validation.get()):
            return Predictor(self._reduction, surface, validation.calibration, validation.reach)
        return Predictor(self._reduction, surface)

    def _apply(
        self,
        function: Callable[[Table], Floats],
        X: Data,
        width: int,
        seconds: float,
        scheduler: Scheduler,
    ) -> Floats:
        """To strips of the points. `seconds` is per point, beyond the reduction's."""
        table, seconds = self._domain.match(X), seconds + self._reduction.seconds
        out = np.empty((table.n, width))
        try:
            scheduler.fill(
                out,
                _fill,
                spans(table.n, max(int(_TASK_SECONDS / seconds), STRIP_ROWS)),
                lambda rows: (function, table.take(rows)),
                seconds=seconds * table.n,
                label="New points",
                blas=True,
            )
        except FloatingPointError:
            refuse_gaps(table.gaps())
            raise ValueError("X is so large that its active variables overflow") from None
        return out

    def _title(self) -> str:
        return "\n".join([*self._verdict(), self._description()])

    def _verdict(self) -> list[str]:
        """Sentences on how well it predicts."""
        return verdict(self._errors(), self.output_names) if self.output_names else []

    @abstractmethod
    def _description(self) -> str:
        """What kind of model it is, and from which runs."""

    def _runs_used(self) -> str:
        return f"{self.n:,} runs" + f" ({len(self.left_out):,} left out)" * bool(len(self.left_out))


def _fill(out: Floats, function: Callable[[Table], Floats], table: Table) -> None:
    out[:] = function(table)
