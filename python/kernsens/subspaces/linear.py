"""Active subspaces (Russi; Constantine 2015)."""

import math
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base import interruptible
from kernsens._base.blas import serial_blas
from kernsens._base.costs import COSTS
from kernsens._base.docstrings import other_parameters_from
from kernsens._base.eigen import Eigenpairs, eigenpairs
from kernsens._base.lazy import Lazy
from kernsens._base.progress import whole_call
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats, Indices, Progress, Seed, Workers
from kernsens._base.validate import choice, integer, member, require_memory, seed_from
from kernsens.models.emulator import emulate
from kernsens.models.inputs.consistency import check_against_outputs
from kernsens.models.inputs.domain import Bounds, Domain
from kernsens.models.inputs.scaled import ScaledRuns
from kernsens.models.inputs.study import open_study, require_gradient_signal
from kernsens.models.predictor import Predictor
from kernsens.models.process.fitting import FIT_SECONDS
from kernsens.models.surface import Regressor, checked_regressor
from kernsens.models.validation import validate, validation_sample
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals
from kernsens.subspaces.covariance import spectrum
from kernsens.subspaces.dimension import DimensionErrors, dimension_errors
from kernsens.subspaces.gradients import GRADIENT_METHODS, GradientMethod
from kernsens.subspaces.partitioned import opened
from kernsens.subspaces.projection import Projection, continuous_inputs
from kernsens.subspaces.response import Response
from kernsens.subspaces.results import ActiveSubspace, subspace_fields

_ENERGY = 0.95 - 1e-12  # so that rounding can't fail a share of exactly 95%
_LADLE_REPLICATES = 50
_ENDS_95 = 0.025, 0.975


class _DimRule(Enum):
    CV = "cv"
    ENERGY = "energy"
    GAP = "gap"
    LADLE = "ladle"


@other_parameters_from(emulate)
@serial_blas()
@whole_call()
def active_subspace(
    X: Data = None,
    y: Data = None,
    gradients: Data = None,
    *,
    dim: int | str = "cv",
    bounds: Bounds = None,
    marginals: Marginals = None,
    weights: ArrayLike | None = None,
    metric: ArrayLike | None = None,
    bootstrap: int = 0,
    gradient_units: str = "inputs",
    gradient_method: str = "surrogate",
    regressor: Regressor | None = None,
    drop_missing: bool = False,
    failure_codes: FailureCodes = "auto",
    rng: Seed = None,
    workers: Workers = None,
    progress: Progress = None,
) -> ActiveSubspace:
    """The linear combinations of the inputs along which the output changes most.

    Inputs are scaled to [−1, 1], or standardised if normal, and the gradients with them, so the
    result doesn't depend on units. Categorical inputs stay as they are, beside the active
    variables.

    Parameters
    ----------
    X : array_like or data frame of shape (n, d)
        The inputs of the runs. `active_subspace` can do without, given the gradients alone.
    y : array_like or data frame of shape (n,) or (n, q), optional
        Their outputs, which `predict` needs.
    gradients : array_like or data frame of shape (n, d) or (n, q, d), optional
        By default they are estimated from y. Categorical inputs need none.
    dim : int or {"cv", "energy", "gap", "ladle"}
        The number of active variables, or a rule for it: the smallest whose cross-validated error
        can't be told from the best; 95% of the trace, which stands in for "cv" without y; the
        largest ratio of neighbouring eigenvalues; or Luo and Li's bootstrap rule.
    weights : array_like of shape (n,), optional
        Of the runs, in the average of the gradients and in `cv_error`. 0 leaves a run out.
    metric : array_like of shape (q, q) or (q,), optional
        A positive semi-definite matrix that weighs the outputs, or its diagonal. By default
        they count equally: each is divided by its spread, or without y by its gradients' size.
    bootstrap : int
        The number of replicates for the intervals of the eigenpairs, and `subspace_distance`.
    gradient_method : {"surrogate", "local_linear", "linear", "quadratic"}
        How gradients are estimated if none are given. "surrogate" is a Gaussian process.
    regressor : object with `fit` and `predict`, optional
        Copied, and used as the response surface in place of the Gaussian process.

    Returns
    -------
    ActiveSubspace

    Examples
    --------
    >>> from kernsens.testfunctions import piston
    >>> X = piston.sample(200, rng=0)
    >>> model = active_subspace(X, piston(X), piston.gradient(X), dim=2, bounds=piston.bounds)
    >>> round(model.cv_error, 1)
    0.1
    """
    scheduler, regressor = Scheduler(workers, progress), checked_regressor(regressor)
    estimator = GRADIENT_METHODS[choice("gradient_method", gradient_method, GRADIENT_METHODS)]
    bootstrap, seed = integer("bootstrap", bootstrap, 0), seed_from(rng)
    failures = FailureRule.of(drop_missing, failure_codes)
    arguments = {"X": X, "y": y, "gradients": gradients, "weights": weights}
    opening = partial(
        open_study, gradient_units=gradient_units, bounds=bounds, marginals=marginals,
        metric=metric, scheduler=scheduler,
    )  # fmt: skip
    study, n, covariance = opened(arguments, opening, gradient_units, failures, seed, scheduler)
    runs, d = study.runs, study.runs.domain.d
    most = continuous_inputs(runs.domain)
    rule = member("dim, if not a number,", dim, _DimRule) if isinstance(dim, str) else None
    fitter = _Fitter(estimator, regressor, rule or integer("dim", dim, 1, most))
    require_memory(f"the eigenvectors of {d:,} inputs", 40 * d * d)
    estimator.require_enough(runs)

    if covariance is None:
        pairs = spectrum(runs, estimator, scheduler, require_gradient_signal)
    else:
        require_gradient_signal(runs, covariance.trace())
        pairs = eigenpairs(covariance)
    values, vectors = pairs
    check_against_outputs(runs)
    sample = None if runs.y is None else validation_sample(runs)
    if rule is _DimRule.CV:
        errors = sample and dimension_errors(sample, estimator, seed, scheduler)
        fitter = replace(fitter, dim=errors or _DimRule.ENERGY)
    size = min(fitter.size(values), most)

    uncertainty = _Uncertainty()
    if count := bootstrap or _LADLE_REPLICATES * (rule is _DimRule.LADLE):
        replicates = _replicates(runs, estimator, size, count, seed, scheduler)
        turned = np.array([interruptible.product(vectors.T, r.vectors) for r in replicates])
        if rule is _DimRule.LADLE:
            fitter = replace(fitter, dim=(size := _ladle(values, turned)))
        uncertainty = _Uncertainty.of(replicates, turned, size)
    validating = partial(validate, sample, fitter.refit, seed, scheduler.for_later())
    fields = subspace_fields(
        study, fitter.response(runs.domain, pairs, size), pairs, gradient_method
    )
    fields["n"] = n
    return ActiveSubspace(
        **fields,
        **uncertainty._asdict(),
        activity_scores=np.square(vectors[:, :size]) @ values[:size],
        _validation=Lazy(validating),
    )


def default_error(
    runs: ScaledRuns | None, estimator: GradientMethod, seed: int, scheduler: Scheduler
) -> float | None:
    """The `cv_error` of the linear subspace of these runs, with its default `dim`."""
    errors = runs and dimension_errors(runs, estimator, seed, scheduler)
    fitter = _Fitter(estimator, None, errors or _DimRule.ENERGY)
    validation = validate(runs, fitter.refit, seed, scheduler)
    return validation and validation.errors.overall


@dataclass(frozen=True)
class _Fitter:
    estimator: GradientMethod
    regressor: Regressor | None
    dim: int | _DimRule | DimensionErrors

    def size(self, values: Floats, held_out: Indices | None = None) -> int:
        if isinstance(self.dim, DimensionErrors):
            return self.dim.choice(without=held_out)
        if self.dim is _DimRule.ENERGY:
            return 1 + int(np.argmax(values.cumsum() >= _ENERGY * values.sum()))
        if self.dim is _DimRule.GAP:
            floored = np.maximum(values, 1e-14 * values[0] + 1e-300)  # or ratios are rounding noise
            return 1 + int(np.argmax(np.append(floored[:-1] / floored[1:], 0)))
        if self.dim is _DimRule.LADLE:  # the most that it considers, after Luo and Li (2016)
            return max(min(len(values) - 1, 10), int(len(values) / math.log(len(values) + 2)), 1)
        assert isinstance(self.dim, int)
        return self.dim

    def response(self, domain: Domain, pairs: Eigenpairs, size: int) -> Response:
        projection = Projection(domain, None, np.ascontiguousarray(pairs.vectors[:, :size]))
        return Response(projection, regressor=self.regressor, strengths=pairs.values[:size])

    def refit(self, runs: ScaledRuns, held_out: Indices) -> Predictor:
        pairs = spectrum(runs, self.estimator)
        return self.response(runs.domain, pairs, self.size(pairs.values, held_out)).predictor(runs)


class _Uncertainty(NamedTuple):
    """As in `ActiveSubspace`."""

    eigenvalue_intervals: Floats | None = None
    eigenvector_intervals: Floats | None = None
    subspace_distance: float | None = None

    @classmethod
    def of(cls, replicates: list[Eigenpairs], turned: Floats, size: int) -> "_Uncertainty":
        """`turned` holds the replicates' eigenvectors in the basis of the estimate's."""
        signs = np.where(turned.diagonal(axis1=1, axis2=2)[:, None, :size] < 0, -1, 1)
        vectors = np.array([replicate.vectors[:, :size] for replicate in replicates]) * signs
        outside = np.linalg.svd(turned[:, size:, :size], compute_uv=False)
        return cls(
            np.quantile([replicate.values for replicate in replicates], _ENDS_95, axis=0).T,
            np.quantile(vectors, _ENDS_95, axis=0).transpose(1, 2, 0),
            float(outside.max(axis=1, initial=0.0).mean()),
        )


def _replicates(
    runs: ScaledRuns,
    estimator: GradientMethod,
    size: int,
    count: int,
    seed: int,
    scheduler: Scheduler,
) -> list[Eigenpairs]:
    """Each with its first `size` eigenvectors."""
    if runs.gradients is not None and not runs.domain.logarithmic.any():
        runs = replace(runs, table=None, y=None)  # which need not be copied
    each = 3 * COSTS.call + COSTS.blas * runs.domain.d**2 * runs.n
    seconds = count * (each + (runs.gradients is None) * FIT_SECONDS)
    tasks = ((runs, estimator, size, [seed, number]) for number in range(count))
    return scheduler.map(
        _replicate, tasks, count=count, seconds=seconds, label="Bootstrap", blas=True
    )


def _replicate(
    runs: ScaledRuns, estimator: GradientMethod, size: int, seed: list[int]
) -> Eigenpairs:
    rng = np.random.default_rng(seed)
    if runs.gradients is None:
        # Estimated gradients are estimated again. Repeated runs would pass for an absence of
        # noise, so a replicate is a random half, whose spread is the same as a resample's.
        drawn = runs.take(np.sort(rng.choice(runs.n, (runs.n + 1) // 2, replace=False)))
    else:
        counts = np.bincount(rng.choice(runs.n, runs.n), minlength=runs.n)
        weights = counts.astype(np.float64) if runs.weights is None else counts * runs.weights
        drawn = replace(runs, weights=weights).take(np.flatnonzero(counts))
    values, vectors = spectrum(drawn, estimator)
    return Eigenpairs(values, vectors[:, :size].copy())


def _ladle(values: Floats, turned: Floats) -> int:
    """Where both the next eigenvalue and the variability of the eigenvectors are small."""
    sizes = range(1, turned.shape[2] + 1)
    unsteady = np.array([1 - np.abs(np.linalg.det(turned[:, :k, :k])).mean() for k in sizes])
    following = np.append(values, 0)[1 : len(sizes) + 1] / values.sum()
    ladle = following + unsteady / (1 + unsteady.sum())
    return 1 + int(np.argmax(ladle <= ladle.min() + 1e-10))  # the first, to within rounding
