"""Active subspaces (Russi; Constantine 2015)."""

import math
from collections.abc import Callable
from dataclasses import replace
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base import interruptible
from kernsens._base.blas import serial_blas
from kernsens._base.costs import COSTS
from kernsens._base.docstrings import other_parameters_from
from kernsens._base.eigen import Eigenpairs, eigenpairs, eigenpairs_of_rows
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Data, Floats, Progress, Seed, Workers
from kernsens._base.validate import choice, integer, member, require_memory, seed_from
from kernsens.models.gaussian_process import FIT_SECONDS
from kernsens.models.inputs.domain import Bounds
from kernsens.models.inputs.scaled import ScaledRuns, Work
from kernsens.models.inputs.study import open_study, require_gradient_signal
from kernsens.models.surface import Regressor, checked_regressor
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.gradients import GRADIENT_METHODS, GradientMethod, check_against_outputs
from kernsens.subspaces.results import ActiveSubspace, common_fields

_ENERGY = 0.95 - 1e-12  # so that rounding can't fail a share of exactly 95%
_LADLE_REPLICATES = 50


class _DimRule(Enum):
    ENERGY = "energy"
    GAP = "gap"
    LADLE = "ladle"


@other_parameters_from(FourierFeatures.transform)
@serial_blas()
def active_subspace(
    X: Data = None,
    y: Data = None,
    gradients: Data = None,
    *,
    dim: int | str = "energy",
    bounds: Bounds = None,
    marginals: Marginals = None,
    weights: ArrayLike | None = None,
    metric: ArrayLike | None = None,
    bootstrap: int = 0,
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
    result doesn't depend on units.

    Parameters
    ----------
    X : array_like or data frame of shape (n, d)
        The inputs of the runs. `active_subspace` can do without, given the gradients alone.
    y : array_like or data frame of shape (n,) or (n, q), optional
        Their outputs, which `predict` needs.
    gradients : array_like or data frame of shape (n, d) or (n, q, d), optional
        In the units of X. By default they are estimated from y.
    dim : int or {"energy", "gap", "ladle"}
        The number of active variables, or a rule for it: 95% of the trace, the largest ratio of
        neighbouring eigenvalues, or Luo and Li's bootstrap rule.
    bounds : (lower, upper), optional
        Each a number, d numbers, or a dict or Series by name. By default the sample's range.
    marginals : str, distribution, or list, dict or Series of those, optional
        A SciPy distribution; "uniform" (the default), "log-uniform", "normal" or "log-normal",
        with parameters from the bounds or the sample; or "rank" for the sample's own law.
    weights : array_like of shape (n,), optional
        Of the runs, in the average of the gradients. 0 leaves a run out altogether.
    metric : array_like of shape (q, q) or (q,), optional
        A positive semi-definite matrix that weighs the outputs, or its diagonal.
    bootstrap : int
        The number of replicates for `eigenvalue_intervals` and `subspace_distance`.
    gradient_method : {"surrogate", "local_linear", "linear", "quadratic"}
        How gradients are estimated if none are given. "surrogate" is a Gaussian process.
    regressor : object with `fit` and `predict`, optional
        Copied, and used as the response surface in place of the Gaussian process.
    drop_missing, failure_codes : bool, "auto" or list
        Which runs count as failed and are left out, as in `hsic`.
    rng : int or numpy.random.Generator, optional
        The seed of all that is drawn. By default it is fixed, so that an analysis repeats.

    Returns
    -------
    ActiveSubspace

    Examples
    --------
    >>> from kernsens.testfunctions import piston
    >>> X = piston.sample(200, rng=0)
    >>> active_subspace(X, piston(X), piston.gradient(X), bounds=piston.bounds).dim
    2
    """
    scheduler, regressor = Scheduler(workers, progress), checked_regressor(regressor)
    estimator = GRADIENT_METHODS[choice("gradient_method", gradient_method, GRADIENT_METHODS)]
    bootstrap, seed = integer("bootstrap", bootstrap, 0), seed_from(rng)
    failures = FailureRule.of(drop_missing, failure_codes)
    study = open_study(X, y, gradients, bounds, marginals, weights, metric, failures, scheduler)
    runs, d = study.runs, study.runs.domain.d
    rule = member("dim, if not a number,", dim, _DimRule) if isinstance(dim, str) else None
    size = d if rule else integer("dim", dim, 1, d)
    require_memory(f"the eigenvectors of {d:,} inputs", 40 * d * d)

    values, vectors = pairs = spectrum(runs, estimator, scheduler, require_gradient_signal)
    check_against_outputs(runs)
    if rule is _DimRule.ENERGY:
        size = 1 + int(np.argmax(values.cumsum() >= _ENERGY * values.sum()))
    elif rule is _DimRule.GAP:
        floored = np.maximum(values, 1e-14 * values[0])  # below that, ratios are rounding noise
        size = 1 + int(np.argmax(np.append(floored[:-1] / floored[1:], 0)))
    elif rule is _DimRule.LADLE:  # the most that it considers, after Luo and Li (2016)
        size = max(min(d - 1, 10), int(d / math.log(d + 2)), 1)

    intervals = distance = None
    if count := bootstrap or _LADLE_REPLICATES * (rule is _DimRule.LADLE):
        replicates = _replicates(runs, estimator, size, count, seed, scheduler)
        turned = np.array([interruptible.product(vectors.T, r.vectors) for r in replicates])
        size = _ladle(values, turned) if rule is _DimRule.LADLE else size
        intervals = np.quantile([r.values for r in replicates], [0.025, 0.975], axis=0).T
        outside = np.linalg.svd(turned[:, size:, :size], compute_uv=False)
        distance = float(outside.max(axis=1, initial=0.0).mean())
    return ActiveSubspace(
        **common_fields(study, None, pairs, size, gradient_method, regressor),
        activity_scores=np.square(vectors[:, :size]) @ values[:size],
        eigenvalue_intervals=intervals,
        subspace_distance=distance,
    )


def spectrum(
    runs: ScaledRuns,
    estimator: GradientMethod,
    scheduler: Scheduler = SERIAL,
    check: Callable[[ScaledRuns, float], None] = lambda runs, trace: None,
) -> Eigenpairs:
    """Of C = Σ w JᵀRJ, once `check` has passed its trace. Few runs don't need C itself."""
    d, rows = runs.domain.d, estimator.covariance_root(runs) if runs.gradients is None else None
    if rows is None and (runs := estimator.complete(runs)).n * runs.q >= d:
        work = Work("Gradients", runs.q * d * (COSTS.stream + COSTS.blas * d), fewest_runs=d)
        matrix = runs.mean(work, scheduler, _outer_sum)
        check(runs, matrix.trace())
        return eigenpairs(matrix)
    with np.errstate(invalid="ignore", over="ignore"):
        if rows is None:
            rows = runs.jacobians().reshape(-1, d) / math.sqrt(runs.total_weight)
        check(runs, np.square(rows).sum())
    return eigenpairs_of_rows(rows)


def _outer_sum(runs: ScaledRuns) -> Floats:
    d = runs.domain.d
    total = np.zeros((d, d))
    # Where one factor per input is all the scaling there is, it is applied to the sum instead.
    plain = runs.weights is None and runs.metric_root is None and not runs.domain.logarithmic.any()
    with np.errstate(invalid="ignore", over="ignore"):  # the caller looks at the result
        for strip in runs.strips():
            rows = np.asarray(strip.gradients if plain else strip.jacobians(), float).reshape(-1, d)
            total += interruptible.squares(rows)
        return total * np.outer(runs.domain.scale, runs.domain.scale) if plain else total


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
    """Where both the next eigenvalue and the variability of the eigenvectors are small.

    `turned` holds the replicates' eigenvectors in the basis of the estimate's.
    """
    sizes = range(1, turned.shape[2] + 1)
    unsteady = np.array([1 - np.abs(np.linalg.det(turned[:, :k, :k])).mean() for k in sizes])
    following = np.append(values, 0)[1 : len(sizes) + 1] / values.sum()
    ladle = following + unsteady / (1 + unsteady.sum())
    return 1 + int(np.argmax(ladle <= ladle.min() + 1e-10))  # the first, to within rounding
