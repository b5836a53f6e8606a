"""The eigenpairs of the gradients' covariance."""

import math
from collections.abc import Callable

import numpy as np

from kernsens._base import interruptible
from kernsens._base.costs import COSTS
from kernsens._base.eigen import Eigenpairs, eigenpairs, eigenpairs_of_rows
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Floats
from kernsens.models.inputs.scaled import ScaledRuns, Work
from kernsens.subspaces.gradients import GradientMethod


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
        matrix = runs.mean(work, scheduler, outer_sum)
        check(runs, matrix.trace())
        return eigenpairs(matrix)
    with np.errstate(invalid="ignore", over="ignore"):
        if rows is None:
            rows = runs.jacobians().reshape(-1, d) / math.sqrt(runs.total_weight)
        check(runs, np.square(rows).sum())
    return eigenpairs_of_rows(rows)


def outer_sum(runs: ScaledRuns) -> Floats:
    d = runs.domain.d
    total = np.zeros((d, d))
    # Where one factor per input is all the scaling there is, it is applied to the sum instead.
    plain = runs.weights is None and runs.metric_root is None and not runs.domain.logarithmic.any()
    with np.errstate(invalid="ignore", over="ignore"):  # the caller looks at the result
        for strip in runs.strips():
            rows = np.asarray(strip.gradients if plain else strip.jacobians(), float).reshape(-1, d)
            total += interruptible.squares(rows)
        return total * np.outer(runs.domain.scale, runs.domain.scale) if plain else total
