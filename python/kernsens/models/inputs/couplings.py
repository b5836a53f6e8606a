"""How a set of dependent inputs is drawn. Each works on their levels, which are probabilities."""

from typing import NamedTuple

import numpy as np
import scipy

from kernsens._base.types import Floats, Indices, Mask
from kernsens.models.inputs.scaled import spreads
from kernsens.runs.design.ranks import unit_scores

_NEIGHBOURS = 4
_MISFIT = 4.5  # standard errors, in the moments that a Gaussian copula leaves at zero
_CONSTRAINT = 1e-4  # an eigenvalue of the correlations of the values


class Copula(NamedTuple):
    """Gaussian."""

    columns: Indices
    correlation: Floats
    runs: int

    def given(self, levels: Floats, u: Floats, free: Mask) -> Floats:
        """With the `free` columns drawn anew, from independent uniform numbers."""
        across, z = self.correlation[np.ix_(~free, free)], scipy.special.ndtri(levels)
        slopes = np.linalg.pinv(self.correlation[np.ix_(~free, ~free)], 1e-9) @ across
        values, vectors = np.linalg.eigh(self.correlation[np.ix_(free, free)] - across.T @ slopes)
        root = vectors * np.sqrt(values.clip(0)) @ vectors.T
        z[:, free] = z[:, ~free] @ slopes + scipy.special.ndtri(u[:, free]) @ root
        return np.asarray(scipy.special.ndtr(z).clip(1e-12, 1 - 1e-12))

    def redrawn(self, rng: np.random.Generator) -> "Copula":
        u = rng.random((self.runs, len(self.columns)))
        scores = unit_scores(scipy.special.ndtri(self.given(u, u, np.ones(u.shape[1], bool)).T))
        return self._replace(correlation=scores @ scores.T)


class Rows(NamedTuple):
    """The runs themselves."""

    columns: Indices
    levels: Floats  # (runs, columns)

    def given(self, levels: Floats, u: Floats, free: Mask) -> Floats:
        """Another run that is near in the other columns (Broto, Bachoc and Depecker 2020)."""
        choice, count = u[:, free.argmax()], len(self.levels)
        if free.all():
            return np.asarray(self.levels[(choice * count).astype(np.intp)])
        fixed = levels[:, ~free]
        # A little jitter spreads the choice over all the runs of a tie.
        jitter = 1e-9 * np.random.default_rng(0).random((count + len(fixed), fixed.shape[1]))
        tree = scipy.spatial.KDTree(self.levels[:, ~free] + jitter[:count])
        near = np.asarray(tree.query(fixed + jitter[count:], min(_NEIGHBOURS, count))[1])
        return np.asarray(
            self.levels[near[np.arange(len(near)), (choice * near.shape[1]).astype(int)]]
        )

    def copula(self) -> Copula:
        """Which tells nothing of any one run."""
        scores = unit_scores(scipy.special.ndtri(self.levels.T))
        return Copula(self.columns, scores @ scores.T, len(self.levels))

    def redrawn(self, rng: np.random.Generator) -> "Rows":
        """Half of the runs differ from the whole about as much as the whole does from its law."""
        return self._replace(levels=rng.permutation(self.levels)[: len(self.levels) // 2 + 1])


def is_gaussian(scores: Floats, values: Floats) -> bool:
    """Whether no square of a column goes with another column, and no sum of them is fixed."""
    scaled = unit_scores(values / np.maximum(spreads(values.T), 1e-300)[:, None])
    linear, squares = scores @ scores.T, unit_scores(np.square(scores))
    odd, even = squares @ scores.T, squares @ squares.T - np.square(linear)
    misfit = max(np.abs(odd).max(), np.abs(even).max()) * np.sqrt(scores.shape[1])
    are_copies = np.abs(linear).min() > 1 - _CONSTRAINT
    return bool(
        misfit < _MISFIT and (are_copies or np.linalg.eigvalsh(scaled @ scaled.T)[0] > _CONSTRAINT)
    )
