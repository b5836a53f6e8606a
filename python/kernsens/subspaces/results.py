"""What the subspace functions return: reduced models that transform, predict and save."""

import os
from abc import abstractmethod
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.result import Columns, Result, plain
from kernsens._base.schedule import Scheduler, checkpoint, spans
from kernsens._base.types import Data, Floats, Indices, Progress, Seed, Workers
from kernsens._base.validate import floats, integer, refuse_gaps, require_memory
from kernsens._core import Quantity
from kernsens.models.gaussian_process import GaussianProcess
from kernsens.models.surface import Lazy, Surface
from kernsens.runs.table import Table
from kernsens.subspaces.domain import STRIP_VALUES, Domain
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.slices import slice_points

FEWEST_SURFACE_RUNS = 3


@dataclass(frozen=True)
class Reduction:
    """From the user's inputs to the active variables."""

    domain: Domain
    features: FourierFeatures | None
    directions: Floats  # (d or D, dim)

    @property
    def seconds(self) -> float:
        """Per run."""
        return self.features._seconds(Quantity.COSINES) if self.features else 1e-9 * self.domain.d

    def __call__(self, table: Table) -> Floats:
        if self.features is None:
            return self.domain.projected(table.by_row(), self.directions)
        out = np.empty((table.n, self.directions.shape[1]))
        for rows in spans(table.n, max(STRIP_VALUES // len(self.directions), 64)):
            checkpoint()
            cosines = self.features._evaluate(
                Quantity.COSINES, self.domain.scaled(table.by_row(rows))
            )
            out[rows] = cosines @ self.directions
        return out


class Training(NamedTuple):
    """The runs, which only plots need once the surface is fitted."""

    active: Floats
    y: Floats


class Response(NamedTuple):
    """What prediction needs."""

    surface: Lazy[Surface]
    flat: bool  # whether y was a vector
    extent: Floats  # (2, dim): the least and greatest active values of the runs

    @classmethod
    def of(cls, training: Training, flat: bool, surface: Lazy[Surface]) -> "Response":
        return cls(surface, flat, np.array([training.active.min(0), training.active.max(0)]))


class Validation(NamedTuple):
    """From runs that neither the fit nor the tuning saw."""

    error: float
    linear_error: float
    noise: Floats  # (q,): the variance of a normal law whose 95% interval holds 95% of the errors


@dataclass(frozen=True, repr=False, eq=False)
class Subspace(Result):
    """The active variables are the first `dim` columns of `eigenvectors`."""

    names: list[str]
    output_names: list[str] | None
    n: int  # the runs used
    left_out: Indices  # the rows, from 0, of the runs that failed or had no weight
    dim: int
    eigenvalues: Floats
    eigenvectors: Floats
    gradient_method: str | None  # None if the gradients were given
    _domain: Domain
    _response: Response | None
    _training: Training | None

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds what a saved model does: all that is lazy is computed, and the runs go."""
        if self._response:
            self._response.surface.get()
        return vars(self) | {"_training": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Unlike a pickle, a copy stays with its owner."""
        return type(self)(**deepcopy(vars(self), memo))

    def transform(self, X: Data, *, workers: Workers = None, progress: Progress = None) -> Floats:
        """(n, dim): the active variables of points in the user's units."""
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
    def predict(
        self,
        X: Data,
        return_std: bool = False,
        *,
        workers: Workers = None,
        progress: Progress = None,
    ) -> Floats | tuple[Floats, Floats]:
        """The response surface at new points, shaped like y; it is fitted at the first call.

        The standard deviation is that of a new run, so it includes the inactive directions.
        """
        flat, q = self._fitted().flat, len(self.output_names or ())
        both = self._apply(
            X, self._responder(return_std), q * (1 + return_std), Scheduler(workers, progress)
        )
        parts = [part[:, 0] if flat else part for part in np.hsplit(both, 1 + return_std)]
        return (parts[0], parts[1]) if return_std else parts[0]

    def save(self, path: str | os.PathLike[str], *, runs: bool = False) -> None:
        """Write one .npz file, without pickle, that `kernsens.load` reads.

        It holds what prediction needs, which is not anonymous: the names and ranges of the inputs,
        and the active variables of up to 400 runs. Predicting there gives their outputs closely,
        and if `dim` is the number of inputs they give those runs' inputs too.

        With `runs=True` it also holds the active variables and outputs of all runs, for plots.
        """
        from kernsens.subspaces.storage import save

        save(self, path, runs)

    @abstractmethod
    def _reduction(self) -> Reduction: ...

    def _fitted(self) -> Response:
        if self.output_names is None:
            raise ValueError(
                "there is no response surface, because the subspace was found without y"
            )
        if self._response is None:
            raise ValueError(
                f"a response surface needs at least {FEWEST_SURFACE_RUNS} runs; got {self.n}"
            )
        return self._response

    def _has_deviation(self) -> bool:
        return isinstance(self._fitted().surface.get(), GaussianProcess)

    def _least_noise(self) -> Floats | float:
        return 0.0

    def _responder(self, with_std: bool) -> "Responder":
        return Responder(self._fitted().surface.get(), self._least_noise() if with_std else None)

    def _apply(
        self, X: Data, then: Callable[[Floats], Floats] | None, width: int, scheduler: Scheduler
    ) -> Floats:
        table, reduction = self._domain.match(X), self._reduction()
        seconds = reduction.seconds + (then is not None) * 5e-9 * self.dim**3
        out = np.empty((table.n, width))
        try:
            scheduler.fill(
                out,
                _fill,
                spans(table.n, max(int(1e-3 / seconds), 256)),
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


@dataclass(frozen=True)
class Responder:
    """From active variables to the means, followed by the deviations if `least_noise` is given."""

    surface: Surface
    least_noise: Floats | float | None

    def __call__(self, active: Floats) -> Floats:
        mean = self.surface.mean(active)
        if self.least_noise is None:
            return mean
        if not isinstance(self.surface, GaussianProcess):
            return np.hstack([mean, np.broadcast_to(self.surface.deviation(active), mean.shape)])
        noise = np.maximum(self.surface.noise, self.least_noise)
        return np.hstack([mean, np.sqrt(self.surface.variance(active) + noise)])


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
    """Of `active_subspace`. The eigenvectors are columns, for the scaled inputs."""

    activity_scores: Floats
    eigenvalue_intervals: Floats | None  # (d, 2): 95%, from the bootstrap
    subspace_distance: float | None  # the mean sine of the largest angle to a replicate's subspace

    def inverse_transform(
        self, active: ArrayLike, n_points: int = 1, *, rng: Seed = None
    ) -> Floats:
        """Inputs, in the user's units, drawn from their law given the active variables.

        Returns (len(active) · n_points, d): the points of the first value, then of the second...
        """
        values, n_points = floats("active", active, (0, 1, 2)), integer("n_points", n_points)
        values = (
            values if values.ndim == 2 else values.reshape((-1, 1) if self.dim == 1 else (1, -1))
        )
        if values.shape[1] != self.dim or not values.size:
            raise ValueError(f"active must have {self.dim} columns; got shape {values.shape}")
        count = len(values) * n_points
        require_memory(f"{count:,} points", 24 * count * len(self.names))
        directions, generator = self.eigenvectors[:, : self.dim], np.random.default_rng(rng)
        z = slice_points(directions, self._domain, values, n_points, generator)
        return self._domain.unscaled(z)

    def _reduction(self) -> Reduction:
        return Reduction(self._domain, None, np.ascontiguousarray(self.eigenvectors[:, : self.dim]))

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
    """Of `nonlinear_active_subspace`. The eigenvectors are columns of weights on the features.

    With "pinv" the eigenvalues are the leading ones of the pseudo-gradients' covariance. With
    "aligned" each is the share of the remaining squared gradient that its coordinate explains.
    """

    method: str
    features: FourierFeatures  # of the scaled inputs
    lengthscale: Floats | None  # per input; None if the features were given
    ridge: float | None
    monotone: bool | None  # whether tuning chose coordinates held monotone in y
    _validation: Lazy[Validation] | None

    def __getstate__(self) -> dict[str, Any]:
        if self._validation:
            self._validation.get()
        return super().__getstate__()

    @property
    def cv_error(self) -> float | None:
        """The centred `rrmse` on runs that neither the fit nor its tuning saw; None without y."""
        return self._validation.get().error if self._validation else None

    @property
    def linear_cv_error(self) -> float | None:
        """The same for the linear active subspace of the same dimension."""
        return self._validation.get().linear_error if self._validation else None

    def to_dict(self) -> dict[str, Any]:
        errors = {"cv_error": self.cv_error, "linear_cv_error": self.linear_cv_error}
        return super().to_dict() | {name: plain(error) for name, error in errors.items()}

    def _reduction(self) -> Reduction:
        directions = np.ascontiguousarray(self.eigenvectors[:, : self.dim])
        return Reduction(self._domain, self.features, directions)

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
        beaten = self.cv_error < 0.99 * self.linear_cv_error
        return title if beaten else f"{title}. NAS does not beat the linear AS here: prefer that"

    def _columns(self) -> Columns:
        return {"coordinate": range(1, len(self.eigenvalues) + 1), "eigenvalue": self.eigenvalues}
