"""The map from the user's units to scaled inputs: [−1, 1], or a standard normal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernsens._loops import ordering
from kernsens._schedule import Scheduler, spans
from kernsens._table import Table, as_table, per_column
from kernsens._types import Data, Floats
from kernsens._validate import choice, floats, listing, suggestion

Bounds: TypeAlias = Sequence[ArrayLike] | Floats | None
Laws: TypeAlias = Any  # a name or a SciPy distribution, or a list or dict of those

LAWS = ("uniform", "log-uniform", "normal", "log-normal")
BLOCK_VALUES = 2**16  # rows are scaled this many values at a time, to stay in cache
_TASK_VALUES = 2**20
_SLACK = 1e-3  # of the width, for points that were rounded on their way to a file


@dataclass(frozen=True, eq=False)
class Domain:
    """A scaled input is (t − centre) / scale, where t is x or, if `logarithmic`, its logarithm."""

    names: list[str]
    named: bool
    centre: Floats
    scale: Floats  # zero for an input that never varied
    logarithmic: NDArray[np.bool_]
    bounded: NDArray[np.bool_]  # uniform on [−1, 1], rather than normal

    @property
    def d(self) -> int:
        return len(self.names)

    @property
    def variance(self) -> Floats:
        return np.where(self.bounded, 1 / 3, 1.0)

    @property
    def stretch(self) -> Floats:
        return np.divide(1, self.scale, out=np.zeros(self.d), where=self.scale > 0)

    def scaled(self, x: Floats) -> Floats:
        z = self._logarithms(x) - self.centre
        z *= self.stretch
        return z

    def projected(self, x: Floats, directions: Floats) -> Floats:
        """scaled(x) @ directions, in one pass over x."""
        weights = self.stretch[:, None] * directions
        result = self._logarithms(x) @ weights
        result -= self.centre @ weights
        return result

    def unscaled(self, z: Floats) -> Floats:
        x = self.centre + self.scale * z
        x[:, self.logarithmic] = np.exp(x[:, self.logarithmic])
        return x

    def slopes(self, table: Table | None) -> Floats:
        """dx/dz as (1, d), or as (n, d) if it varies."""
        if table is None or not self.logarithmic.any():
            return self.scale[None]
        return self.scale * np.where(self.logarithmic, table.by_row(), 1.0)

    def match(self, X: Data) -> Table:
        """New points, with their columns found by name if both sides have names."""
        if isinstance(X, Mapping) or hasattr(X, "columns"):
            keys = {str(key): key for key in (X if isinstance(X, Mapping) else X.columns)}
            missing = [name for name in self.names if name not in keys]
            if missing and self.named:
                hint = suggestion(missing[0], set(keys) - set(self.names))
                raise ValueError(f"X lacks the model's inputs {listing(missing)}{hint}")
            if not missing:
                X = {name: X[keys[name]] for name in self.names}
        elif self.named and hasattr(X, "to_dict") and set(self.names) <= set(map(str, X.keys())):
            return self.match({key: [value] for key, value in X.to_dict().items()})  # one row
        table = numeric_table(X)
        if table.flat and table.n == self.d > 1:
            table = as_table(table.by_column(), check=False)
        if table.d != self.d:
            raise ValueError(f"X has {table.d} columns, but the model has {self.d} inputs")
        return table

    def _logarithms(self, x: Floats) -> Floats:
        if not self.logarithmic.any():
            return x
        for j in np.flatnonzero(self.logarithmic & (x <= 0).any(axis=0)):
            raise ValueError(f"input {self.names[j]!r} has a log law, but takes {x[:, j].min():g}")
        return np.log(x, out=x.copy(), where=self.logarithmic)


def numeric_table(X: Data) -> Table:
    """Not yet checked for NaN."""
    table = as_table(X, check=False)
    if any(table.categorical):
        names = listing(np.array(table.names)[table.categorical])
        raise ValueError(f"a subspace needs continuous inputs, but these are categorical: {names}")
    return table


def as_bounds(bounds: Bounds, d: int) -> tuple[Floats, Floats] | None:
    if bounds is None:
        return None
    expected = f"bounds must be (lower, upper), each a number or {d} numbers"
    if not isinstance(bounds, Sequence | np.ndarray) or len(bounds) != 2:
        raise ValueError(expected)
    lower, upper = (floats("bounds", side, (0, 1)) for side in bounds)
    if {lower.size, upper.size} - {1, d}:
        raise ValueError(f"{expected}; got {lower.size} and {upper.size}")
    lower, upper = lower * np.ones(d), upper * np.ones(d)
    for j in np.flatnonzero(lower >= upper):
        raise ValueError(f"{expected}, lower first; column {j} has {lower[j]:g} and {upper[j]:g}")
    return lower, upper


def require_inside(
    names: Sequence[str], seen: Floats, lower: Floats, upper: Floats, slack: float
) -> None:
    """`seen` holds the least and the greatest value of each column."""
    margin = slack * (upper - lower)
    for j in np.flatnonzero((seen[0] < lower - margin) | (seen[1] > upper + margin)).tolist():
        raise ValueError(
            f"input {names[j]!r} runs from {seen[0, j]:g} to {seen[1, j]:g}, outside its bounds "
            f"[{lower[j]:g}, {upper[j]:g}]; are they in the same units?"
        )


def domain_of(
    table: Table | None, names: list[str], bounds: Bounds, marginals: Laws, scheduler: Scheduler
) -> Domain:
    """Parameters that a law doesn't carry come from the bounds, or else from the sample."""
    d = len(names)
    laws = per_column(names, "uniform" if marginals is None else marginals, "marginals", "uniform")
    kinds, given = zip(*map(_parameters, laws), strict=True)
    logarithmic = np.array([kind.startswith("log") for kind in kinds])
    bounded = np.array([kind.endswith("uniform") for kind in kinds])
    named = table is not None and table.named
    bare = Domain(names, named, np.zeros(d), np.ones(d), logarithmic, bounded)
    if table is None and logarithmic.any():
        raise ValueError("a log law needs X, to carry the gradients over by the chain rule")

    seen = np.array([[-1.0], [1.0]]).repeat(d, 1) if table is None else _ranges(table, scheduler)
    limits = as_bounds(bounds, d)
    lower, upper = bare.scaled(seen if limits is None else np.array(limits))
    centre, scale = (lower + upper) / 2, (upper - lower) / 2
    for j, parameters in enumerate(given):
        if parameters:
            centre[j], scale[j] = parameters
        elif not bounded[j] and table is None:
            centre[j], scale[j] = 0.0, 1.0
        elif not bounded[j] and table is not None:
            values = table.select([j]).by_column()[0]
            values = np.log(np.maximum(values, 1e-300)) if logarithmic[j] else values
            centre[j], scale[j] = values.mean(), values.std(ddof=min(table.n - 1, 1))
    domain = replace(bare, centre=centre, scale=scale)
    if table is not None:
        bare.scaled(seen)  # refuses what has no logarithm
        ends = domain.unscaled(np.array([[-1.0], [1.0]]))
        ends[:, ~bounded | (scale == 0)] = seen[:, ~bounded | (scale == 0)]
        require_inside(names, seen, ends[0], ends[1], _SLACK)
    return domain


def _parameters(law: Any) -> tuple[str, tuple[float, float] | None]:
    """The kind of law, and its centre and scale if it has them."""
    if isinstance(law, str):
        return choice("marginals, if not SciPy distributions,", law, LAWS), None
    family = getattr(getattr(law, "dist", None), "name", type(law).__name__).lower()
    kind = {
        "uniform": "uniform",
        "loguniform": "log-uniform",
        "reciprocal": "log-uniform",
        "norm": "normal",
        "normal": "normal",
        "standardnormal": "normal",
        "lognorm": "log-normal",
    }.get(family)
    if kind is None or (kind == "log-normal" and law.support()[0] != 0):
        raise ValueError(
            f"marginals must be uniform, loguniform, norm or unshifted lognorm; got {family}"
        )
    one_sigma = [0.15865525393145707, 0.8413447460685429]
    quantile = getattr(law, "ppf", None) or law.icdf
    ends = np.asarray(law.support() if kind.endswith("uniform") else quantile(one_sigma), float)
    low, high = np.log(ends) if kind.startswith("log") else ends
    if not high > low:
        raise ValueError(f"a {kind} marginal has invalid parameters")
    return kind, ((low + high) / 2, (high - low) / 2)


def _ranges(table: Table, scheduler: Scheduler) -> Floats:
    """(2, d), after checking that all values are finite."""
    pieces = spans(table.n, max(_TASK_VALUES // table.d, 1))
    parts = scheduler.map(
        _piece_ranges,
        ((table.take(rows),) for rows in pieces),
        count=len(pieces),
        seconds=5e-10 * table.n * table.d,
        label="Ranges",
    )
    seen = np.array([np.min(parts, axis=(0, 1)), np.max(parts, axis=(0, 1))])
    if not np.isfinite(seen).all():
        table.refuse_nonfinite()
    return seen


def _piece_ranges(table: Table) -> Floats:
    return ordering.extremes(table.by_row())
