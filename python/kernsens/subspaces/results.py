"""What the subspace functions return: reduced models that transform, predict and save."""

import os
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.costs import COSTS
from kernsens._base.docstrings import other_parameters_from
from kernsens._base.eigen import Eigenpairs
from kernsens._base.result import Columns, Result, plain
from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Data, Floats, Indices, Progress, Seed, Workers
from kernsens._base.validate import choice, floats, integer, refuse_gaps, require_memory
from kernsens.models.format import SCHEMA, Entries, read, write
from kernsens.models.gaussian_process import GaussianProcess
from kernsens.models.inputs.domain import STRIP_ROWS, Domain
from kernsens.models.inputs.study import Study
from kernsens.models.surface import Lazy, Regressor, Surface, fit_surface
from kernsens.runs.table import Table
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.parts import Reduction, Response, Training, Validation
from kernsens.subspaces.slices import slice_points

_FEWEST_SURFACE_RUNS = 3
_TASK_SECONDS = 1e-3
_LANDMARKS = 10  # of a typical surface, times dim³
_CLEARLY_LOWER = 0.99  # the ratio of errors below which the nonlinear subspace has won


@dataclass(frozen=True, repr=False, eq=False)
class Subspace(Result):
    """A reduction of the inputs to a few active variables, and a response surface on those.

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
    dim : int
        The number of active variables, which the first `dim` eigenvectors define.
    gradient_method : str or None
        None if the gradients were given.
    """

    names: list[str]
    output_names: list[str] | None
    n: int
    left_out: Indices
    dim: int
    eigenvalues: Floats
    eigenvectors: Floats
    gradient_method: str | None
    _reduction: Reduction
    _response: Response | None
    _training: Training | None

    _kind: ClassVar[str]  # in a saved file

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds what a saved model does: all that is lazy is computed, and the runs go."""
        if self._response:
            self._response.surface.get()
        return vars(self) | {"_training": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Unlike a pickle, a copy stays with its owner."""
        return type(self)(**deepcopy(vars(self), memo))

    @other_parameters_from(FourierFeatures.transform)
    def transform(self, X: Data, *, workers: Workers = None, progress: Progress = None) -> Floats:
        """The active variables of new points.

        Parameters
        ----------
        X : array_like or data frame of shape (n, d)
            The points, in the user's units. Named columns are matched by name.

        Returns
        -------
        ndarray of shape (n, dim)
        """
        return self._apply(X, None, self.dim, Scheduler(workers, progress))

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
    @other_parameters_from(transform)
    def predict(
        self,
        X: Data,
        return_std: bool = False,
        *,
        workers: Workers = None,
        progress: Progress = None,
    ) -> Floats | tuple[Floats, Floats]:
        """The response surface at new points; it is fitted at the first call.

        Parameters
        ----------
        return_std : bool
            Also give the standard deviation of a new run, which includes the inactive directions.

        Returns
        -------
        ndarray, or a pair of them
            The mean, or the mean and the deviation: (n,) or (n, q), as y was.
        """
        flat, q = self._fitted().flat, len(self.output_names or ())
        responder, scheduler = self._responder(return_std), Scheduler(workers, progress)
        both = self._apply(X, responder, q * (1 + return_std), scheduler)
        parts = [part[:, 0] if flat else part for part in np.hsplit(both, 1 + return_std)]
        return (parts[0], parts[1]) if return_std else parts[0]

    def save(self, path: str | os.PathLike[str], *, runs: bool = False) -> None:
        """Write one .npz file, without pickle, that `kernsens.load` reads.

        It holds what prediction needs, which is not anonymous: the names and ranges of the inputs,
        and the active variables of up to 400 runs. Predicting there gives their outputs closely,
        and if `dim` is the number of inputs they give those runs' inputs too.

        Parameters
        ----------
        path : str or path-like
            Replaced only once the new file is whole.
        runs : bool
            Also save the active variables and outputs of the runs, for plots.
        """
        entries = self._entries()
        if runs:
            if self._training is None:
                raise ValueError(
                    "there are no runs to save: the model has no y, or came without them"
                )
            entries.add("training", *self._training)
        write(path, entries)

    def _entries(self) -> Entries:
        entries = Entries({key: getattr(self, key) for key in SCHEMA if key in vars(self)})
        entries["kernsens_model"] = self._kind
        self._reduction.add_to(entries)
        if self.output_names:
            self._fitted().add_to(entries)
        return entries

    @property
    def _domain(self) -> Domain:
        return self._reduction.domain

    def _fitted(self) -> Response:
        if self.output_names is None:
            raise ValueError(
                "there is no response surface, because the subspace was found without y"
            )
        if self._response is None:
            raise ValueError(
                f"a response surface needs at least {_FEWEST_SURFACE_RUNS} runs; got {self.n}"
            )
        return self._response

    def _has_deviation(self) -> bool:
        return isinstance(self._fitted().surface.get(), GaussianProcess)

    def _least_noise(self) -> Floats | float:
        return 0.0

    def _responder(self, with_std: bool) -> Callable[[Floats], Floats]:
        """From active variables to the means, followed by any deviations."""
        surface = self._fitted().surface.get()
        return partial(_with_deviation, surface, self._least_noise()) if with_std else surface.mean

    def _apply(
        self, X: Data, then: Callable[[Floats], Floats] | None, width: int, scheduler: Scheduler
    ) -> Floats:
        table, reduction = self._domain.match(X), self._reduction
        seconds = reduction.seconds + bool(then) * COSTS.exponential * _LANDMARKS * self.dim**3
        out = np.empty((table.n, width))
        try:
            scheduler.fill(
                out,
                _fill,
                spans(table.n, max(int(_TASK_SECONDS / seconds), STRIP_ROWS)),
                lambda rows: (table.take(rows), reduction, then),
                seconds=seconds * table.n,
                label="New points",
                blas=True,
            )
        except FloatingPointError:
            refuse_gaps(table.gaps())
            raise ValueError("X is so large that its active variables overflow") from None
        return out

    def _source(self) -> str:
        estimated = f", {self.gradient_method} gradients" if self.gradient_method else ""
        left_out = f" ({len(self.left_out):,} left out)" if len(self.left_out) else ""
        runs = f"{self.n:,} runs{left_out}{estimated}"
        return f"{self.dim} of {len(self.names)} dimensions, from {runs}"


def common_fields(
    study: Study,
    features: FourierFeatures | None,
    pairs: Eigenpairs,
    dim: int,
    gradient_method: str,
    regressor: Regressor | None,
) -> dict[str, Any]:
    """Those of `Subspace`."""
    runs, outputs, training, response = study.runs, study.outputs, None, None
    reduction = Reduction(runs.domain, features, np.ascontiguousarray(pairs.vectors[:, :dim]))
    if outputs is not None:
        kept = replace(runs, gradients=None).sample()
        active, y = training = Training(reduction(kept.inputs()), kept.outputs())
        if regressor is not None or runs.n >= _FEWEST_SURFACE_RUNS:
            surface = Lazy(partial(fit_surface, active, y, regressor))
            response = Response(surface, outputs.flat, np.array([active.min(0), active.max(0)]))
    return {
        "names": list(runs.domain.names),
        "output_names": outputs and list(outputs.names),
        "n": runs.n,
        "left_out": study.left_out,
        "dim": dim,
        "eigenvalues": pairs.values,
        "eigenvectors": pairs.vectors,
        "gradient_method": gradient_method if runs.gradients is None else None,
        "_reduction": reduction,
        "_response": response,
        "_training": training,
    }


def _with_deviation(surface: Surface, least_noise: Floats | float, active: Floats) -> Floats:
    return np.hstack(
        np.broadcast_arrays(surface.mean(active), surface.deviation(active, least_noise))
    )


def _fill(
    out: Floats, table: Table, reduction: Reduction, then: Callable[[Floats], Floats] | None
) -> None:
    with np.errstate(invalid="ignore", over="ignore"):
        active = reduction(table)
    if not np.isfinite(active).all():  # cheaper than checking X, from which any NaN carries over
        raise FloatingPointError
    out[:] = then(active) if then else active


@dataclass(frozen=True, repr=False, eq=False)
class ActiveSubspace(Subspace):
    """Of `active_subspace`.

    Attributes
    ----------
    eigenvalues : ndarray of shape (d,)
        Of the scaled gradients' covariance, descending.
    eigenvectors : ndarray of shape (d, d)
        In columns, as weights on the scaled inputs.
    activity_scores : ndarray of shape (d,)
        Each input's part of the first `dim` eigenvalues.
    eigenvalue_intervals : ndarray of shape (d, 2), or None
        95% intervals from the bootstrap.
    subspace_distance : float or None
        The mean sine of the largest angle to a bootstrap replicate's subspace.
    """

    activity_scores: Floats
    eigenvalue_intervals: Floats | None
    subspace_distance: float | None

    _kind = "linear"

    def inverse_transform(
        self, active: ArrayLike, n_points: int = 1, *, rng: Seed = None
    ) -> Floats:
        """Inputs, in the user's units, drawn from their law given the active variables.

        Parameters
        ----------
        active : array_like of shape (m, dim)
            Values of the active variables.
        n_points : int
            How many points to draw for each.
        rng : int or numpy.random.Generator, optional
            The seed of the draws.

        Returns
        -------
        ndarray of shape (m · n_points, d)
            The points of the first value, then of the second, and so on.
        """
        values, n_points = floats("active", active, (0, 1, 2)), integer("n_points", n_points)
        if values.ndim < 2:
            values = values.reshape((-1, 1) if self.dim == 1 else (1, -1))
        if values.shape[1] != self.dim or not values.size:
            raise ValueError(f"active must have {self.dim} columns; got shape {values.shape}")
        count = len(values) * n_points
        require_memory(f"{count:,} points", 24 * count * len(self.names))
        directions, generator = self.eigenvectors[:, : self.dim], np.random.default_rng(rng)
        z = slice_points(directions, self._domain, values, n_points, generator)
        return self._domain.unscaled(z)

    def _title(self) -> str:
        kept = self.eigenvalues[: self.dim].sum() / self.eigenvalues.sum()
        leading = ", ".join(f"{value:.3g}" for value in self.eigenvalues[: self.dim + 2])
        more = ", ..." * (len(self.names) > self.dim + 2)
        spectrum = f"{kept:.1%} of the trace; eigenvalues {leading}{more}"
        return f"Active subspace: {self._source()}\n{spectrum}"

    def _columns(self) -> Columns:
        weights = {f"w{j + 1}": self.eigenvectors[:, j] for j in range(self.dim)}
        return {"input": self.names, "activity_score": self.activity_scores, **weights}


@dataclass(frozen=True, repr=False, eq=False)
class NonlinearSubspace(Subspace):
    """Of `nonlinear_active_subspace`.

    Attributes
    ----------
    eigenvalues : ndarray
        With "aligned", the share of the remaining squared gradient that each coordinate explains.
        With "pinv", the leading ones of the pseudo-gradients' covariance.
    eigenvectors : ndarray of shape (D, len(eigenvalues))
        In columns, as weights on the features.
    method : str
        As it was given.
    features : FourierFeatures
        Of the scaled inputs.
    lengthscale : ndarray of shape (d,), or None
        As given or tuned; None if the features were given.
    ridge, monotone : float, bool
        As given or tuned; None for a method without them.
    cv_error : float or None
        The centred `rrmse` on runs that neither the fit nor its tuning saw; None without y.
    linear_cv_error : float or None
        The same for the linear active subspace of the same dimension.
    """

    method: str
    features: FourierFeatures
    lengthscale: Floats | None
    ridge: float | None
    monotone: bool | None
    _validation: Lazy[Validation] | None

    _kind = "nonlinear"

    def __getstate__(self) -> dict[str, Any]:
        if self._validation:
            self._validation.get()
        return super().__getstate__()

    @property
    def cv_error(self) -> float | None:
        """The held-out error, measured when first read unless the model was tuned."""
        return self._validation.get().error if self._validation else None

    @property
    def linear_cv_error(self) -> float | None:
        """The held-out error of the linear subspace."""
        return self._validation.get().linear_error if self._validation else None

    def to_dict(self) -> dict[str, Any]:
        errors = {"cv_error": self.cv_error, "linear_cv_error": self.linear_cv_error}
        return super().to_dict() | {name: plain(error) for name, error in errors.items()}

    def _entries(self) -> Entries:
        entries = super()._entries()
        if self._validation:
            entries.add("validation", *self._validation.get())
        return entries

    def _least_noise(self) -> Floats | float:
        """The coordinates were fitted to these runs, so the surface's own noise is too small."""
        return self._validation.get().noise if self._validation else 0.0

    def _title(self) -> str:
        title = f"Nonlinear active subspace ({self.method}): {self._source()}"
        if self._validation and not self._validation.ready:  # printing must stay cheap
            return f"{title}\nReading cv_error measures the held-out error"
        if self.cv_error is None or self.linear_cv_error is None or np.isnan(self.cv_error):
            return title
        title += f"\nHeld-out error {self.cv_error:.3g}; linear subspace {self.linear_cv_error:.3g}"
        beaten = self.cv_error < _CLEARLY_LOWER * self.linear_cv_error
        return title if beaten else f"{title}. NAS does not beat the linear AS here: prefer that"

    def _columns(self) -> Columns:
        return {"coordinate": range(1, len(self.eigenvalues) + 1), "eigenvalue": self.eigenvalues}


def load(path: str | os.PathLike[str]) -> ActiveSubspace | NonlinearSubspace:
    """Read a model that `save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or path-like
        The file. Nothing in it is executed.

    Returns
    -------
    ActiveSubspace or NonlinearSubspace
    """
    return read(path, _restored)


def _restored(entries: Entries) -> ActiveSubspace | NonlinearSubspace:
    kinds = {cls._kind: cls for cls in (ActiveSubspace, NonlinearSubspace)}
    cls = kinds[choice("its kind", entries["kernsens_model"], kinds)]
    values = {field.name: entries[field.name] for field in fields(cls) if field.name in SCHEMA}
    values["_reduction"] = reduction = Reduction.read(entries)
    values["_response"] = Response.read(entries) if entries["output_names"] else None
    values["_training"] = Training(*entries.group("training")) if entries.has("training") else None
    if cls is NonlinearSubspace:
        values["features"] = reduction.features
        validation = entries.has("validation") and Validation(*entries.group("validation"))
        values["_validation"] = Lazy.of(validation) if validation else None
    rows = len(entries["features.bias" if cls is NonlinearSubspace else "names"])
    if reduction.directions.shape != (rows, entries["dim"]) or not reduction.directions.size:
        raise ValueError("its eigenvectors don't fit the rest")
    model: ActiveSubspace | NonlinearSubspace = cls(**values)
    return model
