"""Finds inputs that have given values of nonlinear active variables."""

import numpy as np
import scipy

from kernsens._base.types import Floats, Mask
from kernsens.subspaces.projection import Projection

_FEWEST_DRAWS, _DRAWS_PER_POINT = 8192, 64
_SPARE_STARTS = 8
_MOST_STEPS = 100
_LONGEST_STEP = 0.3  # in scaled inputs, within which the tangents are trusted
_TOLERANCE = 1e-7  # of the active variables' spreads


def level_set_points(
    projection: Projection, active: Floats, n_points: int, rng: np.random.Generator
) -> Floats:
    """(len(active) · n_points, d) scaled inputs.

    The nearest of many draws from the inputs' law nearly follow it given the active values. Each
    is then moved onto the level set by the shortest way.
    """
    draws = projection.domain.draw(max(_FEWEST_DRAWS, _DRAWS_PER_POINT * n_points), rng)
    values = projection.of_scaled(draws)
    spread, count = np.maximum(values.std(axis=0), 1e-300), n_points * 5 // 4 + _SPARE_STARTS
    nearest = np.asarray(scipy.spatial.KDTree(values / spread).query(active / spread, count)[1])
    z, targets = draws[rng.permuted(nearest, axis=1).ravel()], np.repeat(active, count, axis=0)
    arrived = _move_onto(projection, z, targets, spread).reshape(-1, count)
    for row in np.flatnonzero(arrived.sum(axis=1) < n_points):
        value = [float(f"{x:.6g}") for x in active[row]]
        raise ValueError(f"no point within the bounds has the active value {value} (row {row})")
    return np.asarray(z[(arrived & (arrived.cumsum(axis=1) <= n_points)).ravel()])


def _move_onto(projection: Projection, z: Floats, targets: Floats, spread: Floats) -> Mask:
    """In place, by Gauss–Newton steps that keep within the bounds. Returns which points arrived."""
    (low, high), todo = projection.domain.limits, np.arange(len(z))
    for _ in range(_MOST_STEPS):
        missing = (targets[todo] - projection.of_scaled(z[todo])) / spread
        going = np.abs(missing).max(axis=1) > _TOLERANCE
        todo, missing = todo[going], missing[going, :, None]
        if not len(todo):
            break
        tangents = projection.tangents(z[todo]) / spread * (high > low)[:, None]
        free = (np.linalg.pinv(tangents.mT) @ missing)[..., 0]
        blocked = np.where(free > 0, z[todo] >= high, z[todo] <= low)
        step = (np.linalg.pinv((tangents * ~blocked[..., None]).mT) @ missing)[..., 0]
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
        z[todo] = np.clip(z[todo] + step, low, high)
    return np.isin(np.arange(len(z)), todo, invert=True)
