"""What the subspace functions return: models with a few active variables."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernsens._base.docstrings import other_parameters_from
from kernsens._base.eigen import Eigenpairs
from kernsens._base.lazy import Lazy
from kernsens._base.result import Columns, plain
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats, Progress, Seed, Workers
from kernsens._base.validate import floats, integer, require_memory
from kernsens.models.format import Entries
from kernsens.models.inputs.study import Study
from kernsens.models.model import Model
from kernsens.models.surface import FEWEST_RUNS
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.level_sets import level_set_points
from kernsens.subspaces.projection import Projection
from kernsens.subspaces.response import Response
from kernsens.subspaces.slices import slice_points

_CLEARLY_LOWER = 0.99  # the ratio of errors below which the nonlinear subspace has won


class Training(NamedTuple):
    """The runs, which only plots need once the surface is fitted."""

    active: Floats
    y: Floats


@dataclass(frozen=True, repr=False, eq=False)
class Subspace(Model):
    """A reduction of the inputs to a few active variables, and a response surface on those.

    Categorical inputs have no part in the active variables. The surface takes them as they are.

    Attributes
    ----------
    dim : int
        The number of active variables, which the first `dim` eigenvectors define.
    gradient_method : str or None
        None if the gradients were given.
    activity_scores : ndarray of shape (d,)
        Each input's mean squared gradient along the active variables, in scaled units. None for a
        nonlinear subspace from a file of format 1.
    """

    dim: int
    eigenvalues: Floats
    eigenvectors: Floats
    gradient_method: str | None
    activity_scores: Floats
    _reduction: Projection
    _extent: Floats | None  # (2, dim): the least and greatest active values of the runs
    _training: Training | None

    _blind = True

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_training": None}

    @other_parameters_from(Model.predict)
    def transform(self, X: Data, *, workers: Workers = None, progress: Progress = None) -> Floats:
        """The active variables of new points.

        Parameters
        ----------

        Returns
        -------
        ndarray of shape (n, dim)
        """
        return self._apply(self._reduction.active, X, self.dim, 0, Scheduler(workers, progress))

    def inverse_transform(
        self, active: ArrayLike, n_points: int = 1, *, rng: Seed = None
    ) -> NDArray[Any]:
        """Inputs, in the user's units, drawn from their law given the active variables.

        For a nonlinear subspace the active values are exact and the law approximate.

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
            The points of the first value, then of the second, and so on. With categorical inputs
            it holds objects, and their labels are drawn with equal chances.
        """
        values, n_points = floats("active", active, (0, 1, 2)), integer("n_points", n_points)
        if values.ndim < 2:
            values = values.reshape((-1, 1) if self.dim == 1 else (1, -1))
        if values.shape[1] != self.dim or not values.size:
            raise ValueError(f"active must have {self.dim} columns; got shape {values.shape}")
        count, domain, generator = len(values) * n_points, self._domain, np.random.default_rng(rng)
        require_memory(f"{count:,} points", 24 * count * domain.d)
        x = domain.unscaled(self._scaled_points(values, n_points, generator))
        counts = domain.level_counts[domain.categorical]
        x[:, domain.categorical] = generator.integers(counts, size=(count, len(counts)))
        return domain.labelled(x)

    @abstractmethod
    def _scaled_points(self, active: Floats, n_points: int, rng: np.random.Generator) -> Floats: ...

    def _entries(self) -> Entries:
        entries = super()._entries()
        entries["extent"] = self._extent
        return entries

    def _add_runs(self, entries: Entries) -> bool:
        if self._training:
            entries.add("training", *self._training)
        return super()._add_runs(entries) or self._training is not None

    @classmethod
    def _fields_from(cls, entries: Entries) -> dict[str, Any]:
        values, features = (
            super()._fields_from(entries),
            entries.restored(FourierFeatures, "features"),
        )
        directions = np.ascontiguousarray(entries["eigenvectors"][:, : entries["dim"]])
        rows = len(features.bias if features else entries["names"])
        if directions.shape != (rows, entries["dim"]) or not directions.size:
            raise ValueError("its eigenvectors don't fit the rest")
        return values | {
            "_reduction": Projection(values["_reduction"].domain, features, directions),
            "_extent": entries["extent"],
            "_training": entries.restored(Training, "training"),
        }

    def _source(self) -> str:
        estimated = f", {self.gradient_method} gradients" if self.gradient_method else ""
        categories = int(self._domain.categorical.sum())
        beside = f" and {categories} categorical input{'s' * (categories > 1)}" * bool(categories)
        dimensions = f"{self.dim} of {len(self.names) - categories} dimensions{beside}"
        return f"{dimensions}, from {self._runs_used()}{estimated}"


def subspace_fields(
    study: Study, response: Response, pairs: Eigenpairs, gradient_method: str
) -> dict[str, Any]:
    """Those that both kinds of subspace find alike."""
    runs, projection, surface, training, extent = study.runs, response.projection, None, None, None
    if study.outputs is not None:
        kept = (runs if response.sloped else replace(runs, gradients=None)).sample()
        examples = response.examples(kept)
        training = Training(projection.active(kept.inputs()), kept.outputs())
        extent = np.array([training.active.min(axis=0), training.active.max(axis=0)])
        if response.regressor is not None or runs.n >= FEWEST_RUNS:
            surface = Lazy(partial(response.surface, examples))
    return study.fields() | {
        "_surface": surface,
        "dim": projection.dim,
        "eigenvalues": pairs.values,
        "eigenvectors": pairs.vectors,
        "gradient_method": gradient_method if runs.gradients is None else None,
        "_reduction": projection,
        "_extent": extent,
        "_training": training,
    }


@dataclass(frozen=True, repr=False, eq=False)
class ActiveSubspace(Subspace):
    """Of `active_subspace`.

    Attributes
    ----------
    eigenvalues : ndarray of shape (d,)
        Of the scaled gradients' covariance, descending.
    eigenvectors : ndarray of shape (d, d)
        In columns, as weights on the scaled inputs.
    eigenvalue_intervals : ndarray of shape (d, 2), or None
        95% intervals from the bootstrap.
    eigenvector_intervals : ndarray of shape (d, dim, 2), or None
        The same for the weights of the active variables.
    subspace_distance : float or None
        The mean sine of the largest angle to a bootstrap replicate's subspace.
    """

    eigenvalue_intervals: Floats | None
    eigenvector_intervals: Floats | None
    subspace_distance: float | None

    _kind = "linear"

    def _scaled_points(self, active: Floats, n_points: int, rng: np.random.Generator) -> Floats:
        return slice_points(self._reduction.directions, self._domain, active, n_points, rng)

    def _description(self) -> str:
        kept = self.eigenvalues[: self.dim].sum() / self.eigenvalues.sum()
        leading = ", ".join(f"{value:.3g}" for value in self.eigenvalues[: min(self.dim, 4) + 2])
        more = ", ..." * (len(self.names) > min(self.dim, 4) + 2)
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
    useful_dim : int
        How many of the active variables the surface uses. Tuning found the others no help.
    method : str
        As it was given.
    features : FourierFeatures
        Of the scaled inputs.
    structure : {"quadratic", "additive", "pairs", "dense"} or None
        Of the features, as tuned; None if they were given.
    lengthscale : ndarray of shape (d,), or None
        As given or tuned; None if the features were given.
    ridge, monotone, joint : float, bool, bool
        As given or tuned; None for a method without them.
    linear_cv_error : float or None
        The `cv_error` of `active_subspace` on the same runs, with its default `dim`.
    """

    useful_dim: int
    method: str
    features: FourierFeatures
    structure: str | None
    lengthscale: Floats | None
    ridge: float | None
    monotone: bool | None
    joint: bool | None
    _linear_error: Lazy[float | None]

    _kind = "nonlinear"

    @property
    def linear_cv_error(self) -> float | None:
        """The held-out error of the default linear subspace."""
        return self._linear_error.get()

    def to_dict(self) -> dict[str, Any]:
        """The public fields as JSON-ready values, the errors first. NaN becomes None."""
        return super().to_dict() | {"linear_cv_error": plain(self.linear_cv_error)}

    def _scaled_points(self, active: Floats, n_points: int, rng: np.random.Generator) -> Floats:
        return level_set_points(self._reduction, active, n_points, rng)

    def _entries(self) -> Entries:
        entries, features = super()._entries(), self.features
        entries.add("features", features.weights, features.bias, features.amplitude)
        entries["linear_cv_error"] = self.linear_cv_error
        return entries

    @classmethod
    def _fields_from(cls, entries: Entries) -> dict[str, Any]:
        values = super()._fields_from(entries)
        features = FourierFeatures(*entries.group("features"))
        return values | {"features": features, "_linear_error": Lazy.of(entries["linear_cv_error"])}

    def _verdict(self) -> list[str]:
        if self.cv_error is None or self.linear_cv_error is None or np.isnan(self.cv_error):
            return super()._verdict()
        comparison = f"The default linear subspace has {self.linear_cv_error:.3g}."
        if self.cv_error >= _CLEARLY_LOWER * self.linear_cv_error:
            comparison += " NAS does not beat the linear AS here."
        return [*super()._verdict(), comparison]

    def _description(self) -> str:
        how = self.method + f", {self.structure} features" * bool(self.structure)
        unused = f"\nOnly the first {self.useful_dim} help to predict" * (
            self.useful_dim < self.dim
        )
        return f"Nonlinear active subspace ({how}): {self._source()}{unused}"

    def _columns(self) -> Columns:
        return {"coordinate": range(1, len(self.eigenvalues) + 1), "eigenvalue": self.eigenvalues}
