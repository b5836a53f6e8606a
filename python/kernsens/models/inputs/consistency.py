"""A check that the gradients given belong to the outputs given."""

import numpy as np

from kernsens._base.types import Floats
from kernsens._base.validate import warn
from kernsens.models.inputs.scaled import ScaledRuns

_CHECKED_RUNS, _FEWEST_CHECKED = 256, 10


def check_against_outputs(runs: ScaledRuns) -> None:
    """Warn if, between neighbouring runs, y doesn't change as the gradients say.

    By the trapezoidal rule the change is Σ_k ḡ_k Δz_k. Regressing it on those terms must give
    coefficients of 1: the alarm needs a misfit that they remove, and that is large beside the
    signal, the scatter and the rule's own error.
    """
    if runs.y is None or runs.gradients is None or runs.n < _FEWEST_CHECKED:
        return
    some = runs.sample(_CHECKED_RUNS)
    z, y, gradients = some.points(), some.outputs(), some.scaled_gradients()
    distances = np.vecdot(z, z) - 2 * z @ z.T
    levels = some.indicators()
    distances[levels @ (1 - levels.T) > 0] = np.inf  # no gradient speaks of a change of level
    np.fill_diagonal(distances, np.inf)
    near = distances.argmin(axis=1)
    # Each pair of neighbours once, and a coefficient of its own for an input per eight pairs.
    a = np.flatnonzero((near[near] != np.arange(len(z))) | (near > np.arange(len(z))))
    a = a[np.isfinite(distances[a, near[a]])]
    if len(a) < _FEWEST_CHECKED // 2:
        return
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
