"""The map from the user's units to scaled inputs: [−1, 1], or a standard normal."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy
from numpy.typing import NDArray

from kernsens import _core
from kernsens._base.costs import COSTS
from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Data, Floats, Indices, Mask
from kernsens._base.validate import floats, listing, refuse_gaps, suggestion
from kernsens.models.format import QUANTILE_SCORES, Entries
from kernsens.models.inputs.placement import needs_sample, placement, quantile_levels
from kernsens.runs.failures import DROP_ADVICE
from kernsens.runs.frames import in_column_order, is_series, labelled_columns
from kernsens.runs.laws import Marginals, law_of_each
from kernsens.runs.rounding import only_last_digits
from kernsens.runs.table import Table, as_table

Bounds: TypeAlias = Sequence[Any] | Floats | None  # (lower, upper)

STRIP_VALUES = 2**16  # rows are scaled this many values at a time, to stay in cache
STRIP_ROWS = 256  # but no fewer than this, so that the calls cost little
_TASK_VALUES = 2**20
_SLACK = 1e-3  # of the width, for points that were rounded on their way to a file


class Domain(NamedTuple):
    """A scaled input is (t − centre) / scale, where t is x or, if `logarithmic`, its logarithm."""

    names: list[str]
    named: bool
    centre: Floats
    scale: Floats  # zero for an input that never varied
    logarithmic: Mask
    bounded: Mask  # on [−1, 1], where it is uniform; or else standard normal
    quantiles: Floats  # (d, levels), scaled, for a law that is neither; or else NaN
    levels: list[list[Any]]  # the labels of a categorical input, whose scale is zero; or else none
    chosen: Mask | None = None  # which columns of a wider table the inputs are

    @classmethod
    def read(cls, entries: Entries) -> "Domain":
        *others, levels, chosen = entries.group("domain")
        return cls._make([*others, [list(json.loads(labels)) for labels in levels], chosen])

    def add_to(self, entries: Entries) -> None:
        entries.add("domain", *self[:-2], list(map(json.dumps, self.levels)), self.chosen)

    @property
    def d(self) -> int:
        return len(self.names)

    @property
    def level_counts(self) -> Indices:
        return np.array(list(map(len, self.levels)), np.intp)

    @property
    def categorical(self) -> Mask:
        return self.level_counts > 0

    @property
    def mean(self) -> Floats:
        return np.nan_to_num(self._tabulated_moment(1))

    @property
    def variance(self) -> Floats:
        tabulated = self._tabulated_moment(2) - self.mean**2
        return np.where(np.isnan(tabulated), np.where(self.bounded, 1 / 3, 1.0), tabulated)

    @property
    def stretch(self) -> Floats:
        return np.divide(1, self.scale, out=np.zeros(self.d), where=self.scale > 0)

    @property
    def limits(self) -> Floats:
        """(2, d): the least and greatest scaled values that the inputs can take."""
        ends, tabulated = np.where(self.bounded, 1.0, np.inf), self.quantiles[:, [0, -1]].T
        return np.where(self.scale > 0, np.where(np.isnan(tabulated), [-ends, ends], tabulated), 0)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Scaled points from the inputs' law."""
        u = rng.random((count, self.d))
        z = np.where(self.bounded, 2 * u - 1, scipy.special.ndtri(u))
        for j in np.flatnonzero(np.isfinite(self.quantiles[:, 0])):
            z[:, j] = np.interp(u[:, j], quantile_levels(), self.quantiles[j])
        return np.where(self.scale > 0, z, 0.0)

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

    def unscaled_gradients(self, table: Table | None, gradients: Floats) -> Floats:
        """(n, q, d) in the user's units, from those in the scaled inputs."""
        slopes = self.slopes(table)[:, None]
        return gradients / np.where(slopes > 0, slopes, np.inf)

    def match(self, X: Data) -> Table:
        """New points, with their columns found by name if both sides have names."""
        if (pairs := labelled_columns(X)) is not None:
            columns = dict(pairs)
            missing = [name for name in self.names if name not in columns]
            if missing and self.named:
                hint = suggestion(missing[0], set(columns) - set(self.names))
                raise ValueError(f"X lacks the model's inputs {listing(missing)}{hint}")
            if not missing:
                X = {name: columns[name] for name in self.names}
        elif is_series(X) and set(self.names) <= set(map(str, X.keys())):
            return self.match({key: [value] for key, value in X.items()})  # one row
        elif is_series(X) and self.d > 1:
            return self.match(list(X))
        elif isinstance(X, list | tuple | np.ndarray) and self._is_one_row(X):
            X = [X]
        table = as_table(X, check=False)
        if self.chosen is not None and table.d == len(self.chosen):
            table = table.select(np.flatnonzero(self.chosen).tolist())
        if table.d != self.d:
            raise ValueError(f"X has {table.d} columns, but the model has {self.d} inputs")
        if not any(self.levels) and not any(table.levels):
            return table
        refuse_gaps(table.gaps())
        return replace(table, columns=[self._recoded(table, j) for j in range(self.d)])

    def labelled(self, x: Floats) -> NDArray[Any]:
        return labelled(x, self.levels)

    def _is_one_row(self, X: Sequence[Any] | NDArray[Any]) -> bool:
        widths = self.d, self.d if self.chosen is None else len(self.chosen)
        return self.d > 1 and len(X) in widths and np.isscalar(X[0])

    def _recoded(self, table: Table, j: int) -> NDArray[Any]:
        """A column in the model's own codes. Labels match by value, or else as they print."""
        column, theirs, name = table.columns[j], table.levels[j], self.names[j]
        if not self.levels[j]:
            if theirs is not None:
                raise ValueError(f"input {name!r} is a number, but is categorical in X")
            return np.asarray(column)
        codes = {
            key: code for code, label in enumerate(self.levels[j]) for key in (str(label), label)
        }
        present, inverse = np.unique(column, return_inverse=True)
        labels = [theirs[int(value)] if theirs else value for value in present.tolist()]
        found = [codes.get(label, codes.get(str(label))) for label in labels]
        if None in found:
            raise ValueError(
                f"no run had {labels[found.index(None)]!r} as input {name!r}; its levels are "
                f"{listing(map(repr, self.levels[j]), most=10)}"
            )
        return np.array(found)[inverse]

    def _tabulated_moment(self, power: int) -> Floats:
        middles = (self.quantiles[:, 1:] + self.quantiles[:, :-1]) / 2
        return np.asarray(middles**power @ np.diff(quantile_levels()))

    def _logarithms(self, x: Floats) -> Floats:
        if not self.logarithmic.any():
            return x
        for j in np.flatnonzero(self.logarithmic & (x <= 0).any(axis=0)):
            raise ValueError(f"input {self.names[j]!r} has a log law, but takes {x[:, j].min():g}")
        return np.log(x, out=x.copy(), where=self.logarithmic)


def labelled(x: Floats, levels: list[list[Any]]) -> NDArray[Any]:
    """Points with labels in place of level codes."""
    if not any(levels):
        return x
    points = x.astype(object)
    for j, labels in enumerate(levels):
        if labels:
            points[:, j] = np.array(labels, object)[x[:, j].astype(np.intp)]
    return points


def labels_of(table: Table) -> list[list[Any]]:
    return [list(map(storable, labels or ())) for labels in table.levels]


def as_bounds(bounds: Bounds, names: Sequence[str], named: bool) -> tuple[Floats, Floats] | None:
    if bounds is None:
        return None
    d = len(names)
    expected = f"bounds must be (lower, upper), each a number or {d} numbers"
    if not isinstance(bounds, Sequence | np.ndarray) or len(bounds) != 2:
        raise ValueError(expected)
    sides = (in_column_order(side, names, named, "bounds") for side in bounds)
    lower, upper = (floats("bounds", side, (0, 1)) for side in sides)
    if {lower.size, upper.size} - {1, d}:
        raise ValueError(f"{expected}; got {lower.size} and {upper.size}")
    lower, upper = lower * np.ones(d), upper * np.ones(d)
    for j in np.flatnonzero(lower >= upper):
        raise ValueError(f"{expected}, lower first; column {j} has {lower[j]:g} and {upper[j]:g}")
    return lower, upper


def _bounds_of_numbers(bounds: Bounds, domain: Domain) -> Floats | None:
    """(2, d). A categorical input needs no entry, and gets NaN whatever its own."""
    numeric, sides = np.flatnonzero(~domain.categorical).tolist(), bounds
    if isinstance(bounds, Sequence | np.ndarray) and len(numeric) < domain.d:
        sides = [
            [side[j] for j in numeric]
            if isinstance(side, Sequence | np.ndarray) and len(side) == domain.d
            else side
            for side in bounds
        ]
    if (limits := as_bounds(sides, [domain.names[j] for j in numeric], domain.named)) is None:
        return None
    ends = np.full((2, domain.d), np.nan)
    ends[:, numeric] = limits
    return ends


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
    table: Table | None,
    names: list[str],
    bounds: Bounds,
    marginals: Marginals,
    scheduler: Scheduler,
    seen: Floats | None = None,
) -> Domain:
    """Parameters that a law doesn't carry come from the bounds, or else from the sample.

    `seen` are the inputs' ranges, if the table is a sample of more runs.
    """
    d, named = len(names), table is not None and table.named
    if seen is None:
        seen = _ranges(table, scheduler) if table else np.array([[-1.0], [1.0]]).repeat(d, 1)
    levels = labels_of(table) if table else [[] for _ in names]
    laws = law_of_each("uniform" if marginals is None else marginals, names, named, "uniform")
    laws = ["uniform" if labels else law for law, labels in zip(laws, levels, strict=True)]
    placements = [
        placement(law, names[j], table.columns[j] if table and needs_sample(law) else None)
        for j, law in enumerate(laws)
    ]
    logarithmic = np.array([p.logarithmic for p in placements])
    bounded = np.array([p.bounded for p in placements])
    if table is None and logarithmic.any():
        raise ValueError("a log law needs X, to carry the gradients over by the chain rule")
    untabulated = np.full((d, len(QUANTILE_SCORES)), np.nan)
    bare = Domain(names, named, np.zeros(d), np.ones(d), logarithmic, bounded, untabulated, levels)

    limits = _bounds_of_numbers(bounds, bare)
    ends = bare.scaled(seen if limits is None else limits)
    constant = only_last_digits(seen[0], seen[1])
    for j, place in enumerate(placements):
        if levels[j]:
            ends[:, j] = 0.0
        elif place.ends is not None:
            ends[:, j] = place.ends
        elif table is None and not place.bounded:
            ends[:, j] = -1.0, 1.0
        elif constant[j] and not (place.bounded and limits is not None):
            ends[:, j] = bare.scaled(seen)[0, j]
        elif table is not None and not place.bounded:
            ends[:, j] = _one_deviation(table.select([j]).by_column()[0], place.logarithmic)
    centre, scale = (ends[0] + ends[1]) / 2, (ends[1] - ends[0]) / 2
    quantiles = untabulated.copy()
    for j, place in enumerate(placements):
        if place.quantiles is not None and scale[j] > 0:
            quantiles[j] = (place.quantiles - centre[j]) / scale[j]
    domain = bare._replace(centre=centre, scale=scale, quantiles=quantiles)
    if table is not None:
        bare.scaled(seen)  # refuses what has no logarithm
        box = domain.unscaled(np.array([[-1.0], [1.0]]))
        box[:, ~bounded | (scale == 0)] = seen[:, ~bounded | (scale == 0)]
        require_inside(names, seen, box[0], box[1], _SLACK)
    return domain


def storable(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)


def _one_deviation(values: Floats, logarithmic: bool) -> Floats:
    """Below and above the mean."""
    values = np.log(np.maximum(values, 1e-300)) if logarithmic else values
    return np.asarray(values.mean() + values.std(ddof=1) * np.array([-1.0, 1.0]))


def _ranges(table: Table, scheduler: Scheduler) -> Floats:
    """(2, d), after checking that all values are finite."""
    pieces = spans(table.n, max(_TASK_VALUES // table.d, 1))
    tasks, seconds = ((table.take(rows),) for rows in pieces), COSTS.stream * table.n * table.d
    parts = scheduler.map(_piece_ranges, tasks, count=len(pieces), seconds=seconds, label="Ranges")
    seen = np.array([np.min(parts, axis=(0, 1)), np.max(parts, axis=(0, 1))])
    if not np.isfinite(seen).all() or (seen[0, table.categorical] < 0).any():
        refuse_gaps(table.gaps(), DROP_ADVICE)
    return seen


def _piece_ranges(table: Table) -> Floats:
    return _core.extremes(table.by_row())
