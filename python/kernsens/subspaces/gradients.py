"""Gradients for runs that have none, and a check on gradients that were given."""

import math

import numpy as np
import scipy

from kernsens._base import interruptible
from kernsens._base.types import Floats
from kernsens._base.validate import require_memory, warn
from kernsens.models import gaussian_process
from kernsens.subspaces.scaled import ScaledRuns

GRADIENT_METHODS = ("surrogate", "local_linear", "linear", "quadratic")

_SURROGATE = gaussian_process.Effort(rank=400, shapes=8, step=0.1)
_LOCAL_CENTRES = 2048
_CHECKED_RUNS = 256

# Times, in multiply-adds.
_LSTSQ_WORK = 5  # per m³, for m unknowns
_TREE_WORK = 60  # per coordinate of a run, on each level of the tree
_DISTANCE_WORK = 50  # per coordinate of a run; at worst a search visits them all
_GATHER_WORK = 2000  # per coordinate of a neighbour; generous, to keep their copies small


def with_gradients(runs: ScaledRuns, method: str) -> ScaledRuns:
    """The runs themselves if they have gradients. "local_linear" keeps only some of them."""
    if runs.gradients is not None:
        return runs
    require_enough_runs(runs, method)
    z = runs.points()
    if method == "surrogate":
        process = gaussian_process.fit(z, runs.outputs(), _SURROGATE, whiten=False)
        return runs.with_scaled_gradients(process.gradients(z))
    if method == "local_linear":
        centres = runs.sample(_LOCAL_CENTRES)
        return centres.with_scaled_gradients(_local_slopes(z, runs.outputs(), centres.points()))
    slope, hessian = polynomial(runs, method == "quadratic")
    gradients = np.tile(slope, (runs.n, 1, 1))
    if method == "quadratic":
        gradients += interruptible.product(z, np.hstack(list(hessian))).reshape(gradients.shape)
    return runs.with_scaled_gradients(gradients)


def require_enough_runs(runs: ScaledRuns, method: str) -> None:
    d = runs.domain.d
    needed = {"surrogate": 4, "quadratic": (d + 1) * (d + 2) // 2}.get(method, d + 1)
    if runs.n < needed:
        raise ValueError(
            f"gradient_method={method!r} needs at least {needed} runs to fit on with {d} inputs; "
            f"it has {runs.n}"
        )


def polynomial(runs: ScaledRuns, quadratic: bool) -> tuple[Floats, Floats]:
    """b (q, d) and H (q, d, d) of the least-squares fit c + bᵀz + zᵀHz/2."""
    d, q = runs.domain.d, runs.outputs().shape[1]
    i, j = np.triu_indices(d if quadratic else 0)
    size = 1 + d + len(i)
    require_memory(f"a fit of {size:,} coefficients", 40 * size**2)
    normal, level = np.zeros((size + q, size + q)), runs.outputs().mean(axis=0)
    for strip in runs.strips(1024):
        z = strip.points()
        rows = np.column_stack([np.ones(len(z)), z, z[:, i] * z[:, j], strip.outputs() - level])
        if strip.weights is not None:
            rows *= np.sqrt(strip.weights)[:, None]
        normal += interruptible.squares(rows)
    equations, work = (normal[:size, :size], normal[:size, size:]), _LSTSQ_WORK * size**3
    fitted = interruptible.call(np.linalg.lstsq, *equations, multiply_adds=work)[0].T
    hessian = np.zeros((q, d, d))
    hessian[:, i, j] = fitted[:, 1 + d :]
    return fitted[:, 1 : 1 + d], hessian + hessian.swapaxes(1, 2)


def _local_slopes(z: Floats, y: Floats, centres: Floats) -> Floats:
    n, d = z.shape
    count = min(n, max(3 * (d + 1), round(n**0.5)))
    building = _TREE_WORK * n * math.log2(n) * (d + 10)
    tree = interruptible.call(scipy.spatial.KDTree, z, multiply_adds=building)
    searching, fitting = _DISTANCE_WORK * n * d, count * d * (d + _GATHER_WORK)  # for one centre
    slopes = []
    for some in interruptible.steps(len(centres), searching + fitting):
        near = np.asarray(tree.query(centres[some], count)[1])
        x, values = (a[near] - a[near].mean(axis=1, keepdims=True) for a in (z, y))
        normal = interruptible.squares(x)
        normal += np.eye(d) * (1e-12 * np.trace(normal, axis1=1, axis2=2) + 1e-300)[:, None, None]
        solved = interruptible.call(np.linalg.solve, normal, x.mT @ values, multiply_adds=d**3 / 2)
        slopes.append(solved.mT)
    return np.concatenate(slopes)


def check_against_outputs(runs: ScaledRuns) -> None:
    """Warn if, between neighbouring runs, y doesn't change as the gradients say.

    By the trapezoidal rule the change is Σ_k ḡ_k Δz_k. Regressing it on those terms must give
    coefficients of 1: the alarm needs a misfit that they remove, and that is large beside the
    signal, the scatter and the rule's own error.
    """
    if runs.y is None or runs.gradients is None or runs.n < 10:
        return
    some = runs.sample(_CHECKED_RUNS)
    z, y, gradients = some.points(), some.outputs(), some.scaled_gradients()
    distances = np.vecdot(z, z) - 2 * z @ z.T
    np.fill_diagonal(distances, np.inf)
    near = distances.argmin(axis=1)
    a = np.flatnonzero((near[near] != np.arange(len(z))) | (near > np.arange(len(z))))
    b, own = near[a], min(len(a) // 8, 20)
    for o in range(y.shape[1]):
        start, end = (gradients[rows, o] * (z[b] - z[a]) for rows in (a, b))
        terms, change = (start + end) / 2, y[b, o] - y[a, o]
        predicted = terms.sum(axis=1)
        largest = terms[:, np.argsort(-np.square(terms).sum(axis=0))[:own]]
        bending = np.square((end - start).sum(axis=1) / 2).sum()
        least = max(0.1 * max(change @ change, predicted @ predicted), 2 * bending)
        designs = predicted[:, None], np.column_stack([predicted, largest])
        if any(_removable(design, change - predicted) > least for design in designs):
            warn(
                "the gradients disagree with y: check that they are in the units of X, and that "
                "their columns are in the same order"
            )
            return


def _removable(design: Floats, misfit: Floats) -> float:
    """The sum of squares that a regression removes, or 0 if chance could account for it."""
    coefficients, _, rank, _ = np.linalg.lstsq(design, misfit)
    removed = design @ coefficients
    scatter = np.square(misfit - removed).sum() / (len(misfit) - rank)
    by_chance = rank + 2 * np.sqrt(10 * rank) + 20  # χ² passes this with probability below e⁻¹⁰
    return float(removed @ removed) if removed @ removed > by_chance * scatter else 0.0
