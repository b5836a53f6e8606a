"""Samples the inputs that have given active values: a slice of the box."""

import math

import numpy as np

from kernsens._base.types import Floats, Mask
from kernsens.models.inputs.domain import Domain
from kernsens.models.inputs.placement import quantile_levels

_TOLERANCE = 1e-9
_SWEEPS = 40  # times d log d moves, which is about what it takes to move every input once
_MOST_NEWTON_STEPS = 5000


def slice_points(
    directions: Floats, domain: Domain, active: Floats, n_points: int, rng: np.random.Generator
) -> Floats:
    """(len(active) · n_points, d) scaled inputs z with z @ directions = active.

    They follow the inputs' law given that constraint. Each comes from a Gibbs chain of its own,
    whose moves change dim + 1 inputs along the one line that keeps the active values.
    """
    d, dim = directions.shape
    tables = {
        j: _TabulatedLaw(row) for j, row in enumerate(domain.quantiles) if np.isfinite(row).all()
    }
    z = np.repeat(_starts(directions, domain, active), n_points, axis=0).T.copy()
    if dim == d:
        return z.T
    # Inputs that weigh most can only move far together, so they are picked together more often.
    leverage = np.square(directions).sum(axis=1) / dim + 1 / d
    steps = math.ceil(_SWEEPS * d * math.log(d + 2))
    chosen = np.argsort(rng.exponential(size=(steps, d)) / leverage, axis=1)[:, : dim + 1]
    lines = np.linalg.svd(directions[chosen])[0][:, :, -1:]
    for inputs, line in zip(chosen, np.where(np.abs(lines) < 1e-14, 1e-300, lines), strict=True):
        # Slice sampling: any law is a mixture of uniform ones, on where its density passes a level.
        part, upper = z[inputs], np.ones((dim + 1, 1))
        if not domain.bounded[inputs].all():
            drawn = np.sqrt(part**2 + 2 * rng.exponential(size=part.shape))
            upper = np.where(domain.bounded[inputs, None], 1.0, drawn)
        lower, levels = -upper, {}
        if tabulated := [(i, tables[j]) for i, j in enumerate(inputs.tolist()) if j in tables]:
            lower, upper = (side * np.ones(part.shape) for side in (lower, upper))
            for i, table in tabulated:
                levels[i] = table.density(part[i]) * rng.random(part.shape[1])
                lower[i], upper[i] = table.hull(levels[i])
        low = ((np.where(line > 0, lower, upper) - part) / line).max(axis=0)
        high = ((np.where(line > 0, upper, lower) - part) / line).min(axis=0)
        moved = np.clip(part + line * (low + (high - low) * rng.random(len(low))), lower, upper)
        for i, table in tabulated:  # a law with several modes dips below the level within the hull
            moved = np.where(table.density(moved[i]) >= levels[i], moved, part)
        z[inputs] = moved
    return z.T


class _TabulatedLaw:
    """A law whose density is constant between its quantiles."""

    def __init__(self, quantiles: Floats) -> None:
        self._edges = quantiles
        self._densities = np.diff(quantile_levels()) / np.maximum(np.diff(quantiles), 1e-300)
        self._most_before = np.maximum.accumulate(self._densities)
        self._most_after = np.maximum.accumulate(self._densities[::-1])

    def density(self, z: Floats) -> Floats:
        return self._densities[np.searchsorted(self._edges[1:-1], z)]

    def hull(self, levels: Floats) -> tuple[Floats, Floats]:
        """The least interval that holds every point whose density reaches the level."""
        first = np.searchsorted(self._most_before, levels)
        last = len(self._densities) - np.searchsorted(self._most_after, levels)
        return self._edges[first], self._edges[last]


def _starts(directions: Floats, domain: Domain, active: Floats) -> Floats:
    """A point well inside each slice. A tabulated law is bounded by its outermost quantiles."""
    low, high = domain.quantiles[:, 0], domain.quantiles[:, -1]
    middle, half = np.nan_to_num((low + high) / 2), np.nan_to_num((high - low) / 2, nan=1.0)
    bounded = domain.bounded | np.isfinite(low)
    shift = middle @ directions
    return middle + half * _centres(half[:, None] * directions, bounded, active - shift, shift)


def _centres(directions: Floats, bounded: Mask, active: Floats, shift: Floats) -> Floats:
    """The analytic centre of each slice, by damped Newton steps on the dual problem."""
    duals, centres = np.zeros_like(active), np.empty((len(active), len(directions)))
    todo = np.arange(len(active))
    for _ in range(_MOST_NEWTON_STEPS):
        t = duals[todo] @ directions.T
        z = np.where(bounded, t / (1 + np.sqrt(1 + t * t)), t)
        residual = active[todo] - z @ directions
        # No point of the box goes further along t than the sum of |t|.
        reach = np.abs(t) @ np.where(bounded, 1.0, 1e6)
        beyond = np.vecdot(duals[todo], active[todo]) > reach * (1 + _TOLERANCE)
        if beyond.any():
            todo = todo[beyond]
            break
        centres[todo] = z
        going = np.abs(residual).max(axis=1) > _TOLERANCE * (1 + np.abs(active[todo]).max(axis=1))
        if not going.any():
            return centres
        todo, z, residual = todo[going], z[going], residual[going]
        slopes = np.where(bounded, (1 - z * z) ** 2 / (2 + 2 * z * z), 1.0)
        hessians = (directions.T * slopes[:, None]) @ directions
        step = (np.linalg.pinv(hessians, 1e-16, hermitian=True) @ residual[..., None])[..., 0]
        duals[todo] += step / (1 + np.sqrt(np.abs(np.vecdot(step, residual))))[:, None]
    value = (active[todo[0]] + shift).round(6).tolist()
    raise ValueError(f"no point within the bounds has the active value {value} (row {todo[0]})")
