"""Several outputs of numeric and categorical columns, each by a Gaussian process of its own."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from kernsens._base.costs import COSTS
from kernsens._base.eigen import eigenpairs_of_rows
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Floats, Indices, Mask
from kernsens._base.validate import require_memory
from kernsens.models.format import Entries
from kernsens.models.inputs.scaled import spreads
from kernsens.models.process.fitted import GaussianProcess
from kernsens.models.process.fitting import FIT_SECONDS, ColumnRoles, Runs, Summary, fit
from kernsens.models.process.tuning import Budget
from kernsens.runs.table import indicators

FEWEST_RUNS = 3

_MOST_COMPONENTS = 32
_COMPONENTS_HOLD, _COMPONENTS_LEAVE = 0.95, 1e-10  # of the variance: at least, and at most
_DIFFERENCE_STEP = 1e-5  # of a column's spread
_SEARCHES = 5  # in a typical fit


class Regressor(Protocol):
    """As in scikit-learn."""

    def fit(self, X: Any, y: Any, /) -> object: ...

    def predict(self, X: Any, /) -> Any: ...


class Examples(NamedTuple):
    """What a surface is fitted to."""

    columns: Floats  # (n, c)
    level_counts: Indices  # (c,): of a column of level codes, or 0
    y: Floats  # (n, q)
    weights: Floats | None = None
    gradients: Floats | None = None  # (n, q, c)
    strengths: Floats | None = None  # the mean squared slope along each numeric column, if known


class Choices(NamedTuple):
    """For each output, as in `Emulator`."""

    metric: list[str]
    smoothness: list[str]
    logarithmic: Mask
    noise: Floats
    gradient_noise: Floats | None


@dataclass(frozen=True)
class Surface:
    level_counts: Indices
    processes: list[GaussianProcess]
    loadings: Floats  # (processes, q)
    level: Floats  # (q,)

    def mean(self, columns: Floats) -> Floats:
        x = _expanded(columns, self.level_counts)
        return _mixed([process.mean(x) for process in self.processes], self.loadings) + self.level

    def variance(self, columns: Floats) -> Floats:
        x = _expanded(columns, self.level_counts)
        return _mixed([process.variance(x) for process in self.processes], self.loadings**2)

    @property
    def noise(self) -> Floats:
        """(q,): the variance of a typical run about it."""
        return np.asarray([process.typical_noise for process in self.processes] @ self.loadings**2)

    def noise_at(self, columns: Floats) -> Floats:
        x = _expanded(columns, self.level_counts)
        return _mixed([own.noise * own.stretch(x) ** 2 for own in self.processes], self.loadings**2)

    def of_output(self, output: int) -> "Surface":
        used = np.flatnonzero(self.loadings[:, output]).tolist() or [0]
        processes, loadings = [self.processes[i] for i in used], self.loadings[used][:, [output]]
        return Surface(self.level_counts, processes, loadings, self.level[[output]])

    def for_means(self, outputs: Indices) -> "Surface":
        """Of some outputs, without the large matrices that only the variance needs."""
        processes = [own._replace(explainer=np.empty((0, 0))) for own in self.processes]
        return Surface(self.level_counts, processes, self.loadings[:, outputs], self.level[outputs])

    def correlations(self, a: Floats, b: Floats) -> Floats:
        """Of the first output's errors, between two sets of points."""
        a, b = (_expanded(columns, self.level_counts) for columns in (a, b))
        each = zip(self.processes, self.loadings[:, 0] ** 2, strict=True)
        parts = [
            [weight * part for part in process.error_covariances(a, b)] for process, weight in each
        ]
        between, of_a, of_b = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
        return np.asarray(
            (between / np.maximum(np.outer(of_a**0.5, of_b**0.5), 1e-300)).clip(-1, 1)
        )

    def gradients(self, columns: Floats) -> Floats:
        """(n, q, c)."""
        x, numeric = _expanded(columns, self.level_counts), self.level_counts == 0
        slopes = np.zeros((len(x), len(self.processes), len(numeric)))
        for i, process in enumerate(self.processes):
            slopes[:, i, numeric] = process.gradients(x)[:, : numeric.sum()]
        return self.loadings.T @ slopes

    def seconds(self, with_variance: bool) -> float:
        """Per point."""
        return sum(process.seconds(with_variance) for process in self.processes)

    def add_to(self, entries: Entries) -> None:
        entries.add("surface", self.level_counts, self.loadings, self.level)
        for number, process in enumerate(self.processes):
            entries.add(f"process{number}", *process)

    @classmethod
    def read(cls, entries: Entries) -> "Surface":
        level_counts, loadings, level = entries.group("surface")
        processes = [GaussianProcess(*entries.group(f"process{i}")) for i in range(len(loadings))]
        return cls(level_counts, processes, loadings, level)


def fit_surface(
    examples: Examples, budget: Budget, scheduler: Scheduler = SERIAL
) -> tuple[Surface, Choices]:
    columns, counts, y, weights, gradients, strengths = examples
    numeric, level, spread = counts == 0, y[0] + (y - y[0]).mean(axis=0), spreads(y)
    require_memory(f"{counts.sum():,} levels of {len(y):,} runs", 32 * len(y) * int(counts.sum()))
    units = np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 0)
    mixing, unmixing = _components((y - level) * units)
    budget = budget._replace(skew=budget.skew and y.shape[1] <= _MOST_COMPONENTS)
    latent, x = (y - level) * units @ mixing, _expanded(columns, counts)
    input_of = np.repeat(
        np.arange(len(counts)), np.append(np.ones(numeric.sum(), int), counts[~numeric])
    )

    def task(i: int) -> tuple[Runs, ColumnRoles, Budget]:
        slopes = None
        if gradients is not None:
            slopes = ((units * mixing[:, i]) @ gradients)[:, numeric]
            slopes = np.pad(slopes, ((0, 0), (0, int(counts.sum()))))
        known = Runs(x, latent[:, i], weights, slopes)
        return known, ColumnRoles(int(numeric.sum()), input_of, strengths), budget

    if (count := len(unmixing)) == 1:
        with scheduler.steps("Tuning", _SEARCHES, FIT_SECONDS) as report:
            fits = [fit(*task(0), scheduler, report)]
    else:
        tasks, seconds = ((*task(i), SERIAL) for i in range(count)), FIT_SECONDS * count
        fits = scheduler.map(fit, tasks, count=count, seconds=seconds, label="Outputs", blas=True)
    surface = Surface(counts, [process for process, _ in fits], unmixing * spread, level)
    main = [fits[i] for i in np.abs(unmixing).argmax(axis=0)]
    return surface, _choices(surface, main, gradients is not None)


def _expanded(columns: Floats, level_counts: Indices) -> Floats:
    if not level_counts.any():
        return columns
    return np.hstack([columns[:, level_counts == 0], indicators(columns, level_counts)])


def _mixed(parts: list[Floats], loadings: Floats) -> Floats:
    return parts[0][:, None] * loadings if len(parts) == 1 else np.array(parts).T @ loadings


def _components(y: Floats) -> tuple[Floats, Floats]:
    """The matrices to and from what the processes predict, given standardised outputs.

    That is each output itself, unless there are many and they move together, as along a curve.
    """
    if y.shape[1] > _MOST_COMPONENTS:
        values, vectors = eigenpairs_of_rows(y / np.sqrt(len(y)))
        count = min((values > _COMPONENTS_LEAVE * values.sum()).sum(), _MOST_COMPONENTS)
        if count and values[:count].sum() >= _COMPONENTS_HOLD * values.sum():
            sizes = np.sqrt(values[:count])
            return vectors[:, :count] / sizes, (vectors[:, :count] * sizes).T
    return np.eye(y.shape[1]), np.eye(y.shape[1])


def _choices(
    surface: Surface, main: list[tuple[GaussianProcess, Summary]], sloped: bool
) -> Choices:
    numeric = surface.level_counts == 0
    logarithmic = np.zeros((len(main), len(numeric)), bool)
    logarithmic[:, numeric] = [process.floors[: numeric.sum()] > 0 for process, _ in main]
    return Choices(
        [choice.metric for _, choice in main],
        [_smoothness(process.roughness) for process, _ in main],
        logarithmic,
        np.sqrt(surface.noise),
        np.array([choice.gradient_noise for _, choice in main]) if sloped else None,
    )


def _smoothness(roughness: float) -> str:
    return "Gaussian" if roughness == 0 else "Matérn 5/2" if roughness > 0.5 else "mixed"


@dataclass(frozen=True)
class UserSurface:
    """The user's regressor, which gets the numeric columns and then an indicator of each level."""

    level_counts: Indices
    regressor: Any
    steps: Floats  # for central differences in each column
    outputs: slice = field(default_factory=lambda: slice(None))

    noise = np.zeros(1)  # of which it says nothing

    @classmethod
    def fitted(cls, regressor: Regressor, examples: Examples) -> "UserSurface":
        regressor, (columns, counts, y, *_) = copy.deepcopy(regressor), examples
        regressor.fit(_expanded(columns, counts).copy(), (y[:, 0] if y.shape[1] == 1 else y).copy())
        return cls(counts, regressor, _DIFFERENCE_STEP * spreads(columns) * (counts == 0))

    def mean(self, columns: Floats) -> Floats:
        x = _expanded(columns, self.level_counts)
        return np.reshape(self.regressor.predict(x), (len(x), -1))[:, self.outputs]

    def variance(self, columns: Floats) -> Floats:
        x, name = _expanded(columns, self.level_counts), type(self.regressor).__name__
        try:
            deviation = np.reshape(self.regressor.predict(x, return_std=True)[1], (len(x), -1))
        except TypeError:
            raise ValueError(f"{name} gives no standard deviation") from None
        return np.square(deviation)[:, self.outputs]

    def of_output(self, output: int) -> "UserSurface":
        return replace(self, outputs=slice(output, output + 1))

    def gradients(self, columns: Floats) -> Floats:
        changes = [
            self.mean(columns + step) - self.mean(columns - step) for step in np.diag(self.steps)
        ]
        return np.stack(changes, axis=2) / np.where(self.steps > 0, 2 * self.steps, 1)

    def seconds(self, with_variance: bool) -> float:
        return COSTS.call / 100  # unknown; so that its calls are few


def checked_regressor(regressor: Regressor | None) -> Regressor | None:
    if regressor is not None and not (hasattr(regressor, "fit") and hasattr(regressor, "predict")):
        raise TypeError(f"regressor must have fit and predict methods; got {regressor!r}")
    return copy.deepcopy(regressor)
