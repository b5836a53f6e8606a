"""Active subspaces (Russi; Constantine 2015)."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.blas import serial_blas
from kernsens._base.eigen import eigenpairs, eigenpairs_of_rows
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Data, Floats, Progress, Seed, Workers
from kernsens._base.validate import choice, integer, require_memory, seed_from
from kernsens.models.surface import Lazy, Regressor, checked_regressor, fit_surface
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals
from kernsens.subspaces.domain import Bounds
from kernsens.subspaces.gradients import (
    GRADIENT_METHODS,
    check_against_outputs,
    polynomial,
    require_enough_runs,
    with_gradients,
)
from kernsens.subspaces.results import (
    FEWEST_SURFACE_RUNS,
    ActiveSubspace,
    Reduction,
    Response,
    Training,
)
from kernsens.subspaces.scaled import ScaledRuns
from kernsens.subspaces.study import Study, open_study, require_gradient_signal

_ENERGY = 0.95
_LADLE_REPLICATES = 50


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
    X, y, gradients
        (n, d); (n,) or (n, q); and (n, d) or (n, q, d) in the units of X. Either y or the
        gradients may be left out, and the gradients may come alone. `predict` needs y.
    dim
        A number, "energy" (95% of the trace), "gap" (the largest ratio of neighbouring
        eigenvalues) or "ladle" (Luo and Li's bootstrap rule).
    bounds
        (lower, upper), each a number, d numbers, or a dict or Series by name. By default
        the sample's range.
    marginals
        A SciPy distribution; "uniform", "log-uniform", "normal" or "log-normal", with parameters
        from the bounds or the sample; "rank" for the sample's own law; or a list, dict or Series.
    weights, metric
        A weight per run in the average of the gradients, where 0 leaves a run out altogether; a
        (q, q) positive semi-definite matrix that weighs the outputs.
    bootstrap
        The number of replicates for `eigenvalue_intervals` and `subspace_distance`.
    gradient_method
        Without gradients: "surrogate" (a Gaussian process), "local_linear", "linear", "quadratic".
    regressor
        An object with `fit` and `predict`, copied and used in place of the Gaussian process.
    drop_missing, failure_codes
        Which runs count as failed and are left out, as in `hsic`.

    Examples
    --------
    >>> from kernsens.testfunctions import piston
    >>> X = piston.sample(200, rng=0)
    >>> active_subspace(X, piston(X), piston.gradient(X), bounds=piston.bounds).dim
    2
    """
    scheduler, regressor = Scheduler(workers, progress), checked_regressor(regressor)
    choice("gradient_method", gradient_method, GRADIENT_METHODS)
    bootstrap, seed = integer("bootstrap", bootstrap, 0), seed_from(rng)
    rule = FailureRule.of(drop_missing, failure_codes)
    study = open_study(X, y, gradients, bounds, marginals, weights, metric, rule, scheduler)
    runs = study.runs
    d = runs.domain.d
    if isinstance(dim, str):
        choice("dim, if not a number,", dim, ("energy", "gap", "ladle"))
    else:
        dim = integer("dim", dim, 1, d)
    require_memory(f"the eigenvectors of {d:,} inputs", 40 * d * d)

    values, vectors = spectrum(runs, gradient_method, scheduler, require_gradient_signal)
    check_against_outputs(runs)
    if dim == "energy":
        dim = 1 + int(np.argmax(values.cumsum() >= (_ENERGY - 1e-12) * values.sum()))
    elif dim == "gap":
        floored = np.maximum(values, 1e-14 * values[0])  # below that, ratios are rounding noise
        dim = 1 + int(np.argmax(np.append(floored[:-1] / floored[1:], 0)))

    intervals = distance = None
    if bootstrap or dim == "ladle":
        columns = max(min(d - 1, 10), int(d / math.log(d + 2)), 1) if isinstance(dim, str) else dim
        count = bootstrap or _LADLE_REPLICATES
        spectra, turned = _replicates(
            runs, gradient_method, vectors, columns, count, seed, scheduler
        )
        dim = _ladle(values, turned) if isinstance(dim, str) else dim
        intervals = np.quantile(spectra, [0.025, 0.975], axis=0).T
        outside = np.linalg.svd(turned[:, dim:, :dim], compute_uv=False)
        distance = float(outside.max(axis=1, initial=0.0).mean())
    assert isinstance(dim, int)
    reduction = Reduction(runs.domain, None, np.ascontiguousarray(vectors[:, :dim]))
    return ActiveSubspace(
        **common_fields(study, reduction, gradient_method, regressor),
        eigenvalues=values,
        eigenvectors=vectors,
        activity_scores=np.square(vectors[:, :dim]) @ values[:dim],
        eigenvalue_intervals=intervals,
        subspace_distance=distance,
    )


def common_fields(
    study: Study, reduction: Reduction, gradient_method: str, regressor: Regressor | None
) -> dict[str, Any]:
    runs, outputs = study.runs, study.outputs
    training = response = None
    if outputs is not None:
        kept = ScaledRuns(runs.n, runs.domain, runs.table, runs.y, None, None, None).sample()
        assert kept.table is not None
        training = Training(reduction(kept.table), kept.outputs())
        if regressor is not None or runs.n >= FEWEST_SURFACE_RUNS:
            response = Response.of(training, outputs.flat, Lazy(fit_surface, *training, regressor))
    return {
        "names": list(runs.domain.names),
        "output_names": outputs and list(outputs.names),
        "n": runs.n,
        "left_out": study.left_out,
        "dim": reduction.directions.shape[1],
        "gradient_method": gradient_method if runs.gradients is None else None,
        "_domain": runs.domain,
        "_response": response,
        "_training": training,
    }


def spectrum(
    runs: ScaledRuns,
    gradient_method: str,
    scheduler: Scheduler,
    check: Callable[[ScaledRuns, float], None] = lambda runs, trace: None,
) -> tuple[Floats, Floats]:
    """The eigenpairs of C, once `check` has passed its trace. Few runs don't need C itself."""
    polynomial_fit = runs.gradients is None and gradient_method in ("linear", "quadratic")
    if polynomial_fit or runs.n * runs.q >= runs.domain.d:
        matrix = covariance(runs, gradient_method, scheduler)
        check(runs, matrix.trace())
        return eigenpairs(matrix)
    runs = with_gradients(runs, gradient_method)
    with np.errstate(invalid="ignore", over="ignore"):
        rows = runs.jacobians().reshape(-1, runs.domain.d) / math.sqrt(runs.total_weight)
        check(runs, np.square(rows).sum())
    return eigenpairs_of_rows(rows)


def covariance(runs: ScaledRuns, gradient_method: str, scheduler: Scheduler) -> Floats:
    """C = Σ w JᵀRJ."""
    d = runs.domain.d
    if runs.gradients is None and gradient_method in ("linear", "quadratic"):
        require_enough_runs(runs, gradient_method)
        slope, hessian = polynomial(runs, gradient_method == "quadratic")
        slope = slope + hessian @ runs.domain.mean
        rows = np.concatenate([slope[:, None], np.sqrt(runs.domain.variance)[:, None] * hessian], 1)
        if runs.metric_root is not None:
            rows = np.tensordot(runs.metric_root, rows, 1)
        stacked: Floats = rows.reshape(-1, d)
        return stacked.T @ stacked
    runs = with_gradients(runs, gradient_method)
    seconds = runs.q * d * (5e-10 + 2e-11 * d)
    return runs.mean(_outer_sum, seconds=seconds, least=d, label="Gradients", scheduler=scheduler)


def _outer_sum(runs: ScaledRuns) -> Floats:
    d = runs.domain.d
    total = np.zeros((d, d))
    # Where one factor per input is all the scaling there is, it is applied to the sum instead.
    plain = runs.weights is None and runs.metric_root is None and not runs.domain.logarithmic.any()
    with np.errstate(invalid="ignore", over="ignore"):  # the caller looks at the result
        for strip in runs.strips():
            rows = np.asarray(strip.gradients if plain else strip.jacobians(), float).reshape(-1, d)
            total += rows.T @ rows
        return total * np.outer(runs.domain.scale, runs.domain.scale) if plain else total


def _replicates(
    runs: ScaledRuns,
    method: str,
    vectors: Floats,
    columns: int,
    count: int,
    seed: int,
    scheduler: Scheduler,
) -> tuple[Floats, Floats]:
    """Each replicate's eigenvalues, and its first eigenvectors in the basis of the estimate's."""
    if runs.gradients is not None and not runs.domain.logarithmic.any():
        runs = ScaledRuns(
            runs.n, runs.domain, None, None, runs.gradients, runs.weights, runs.metric_root
        )
    d = runs.domain.d
    results = scheduler.map(
        _replicate,
        ((runs, method, columns, (seed, number)) for number in range(count)),
        count=count,
        seconds=count * (1e-4 + 2e-11 * d * d * runs.n + (runs.gradients is None) * 0.1),
        label="Bootstrap",
        blas=True,
    )
    return np.array([r[0] for r in results]), vectors.T @ np.array([r[1] for r in results])


def _replicate(
    runs: ScaledRuns, method: str, columns: int, seed: tuple[int, int]
) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(seed)
    if runs.gradients is None:
        # Estimated gradients are estimated again. Repeated runs would pass for an absence of
        # noise, so a replicate is a random half, whose spread is the same as a resample's.
        drawn = runs.take(np.sort(rng.choice(runs.n, (runs.n + 1) // 2, replace=False)))
    else:
        counts = np.bincount(rng.choice(runs.n, runs.n), minlength=runs.n)
        weights = counts.astype(np.float64) if runs.weights is None else counts * runs.weights
        drawn = replace(runs, weights=weights).take(np.flatnonzero(counts))
    values, vectors = spectrum(drawn, method, SERIAL)
    return values, vectors[:, :columns].copy()


def _ladle(values: Floats, turned: Floats) -> int:
    """Where both the next eigenvalue and the variability of the eigenvectors are small."""
    sizes = range(1, turned.shape[2] + 1)
    unsteady = np.array([1 - np.abs(np.linalg.det(turned[:, :k, :k])).mean() for k in sizes])
    following = np.append(values, 0)[1 : len(sizes) + 1] / values.sum()
    ladle = following + unsteady / (1 + unsteady.sum())
    return 1 + int(np.argmax(ladle <= ladle.min() + 1e-10))
