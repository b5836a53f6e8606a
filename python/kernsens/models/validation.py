"""Cross-validation: a model's error on runs that it never saw, and its error bars set by those."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats, Indices
from kernsens._base.validate import DEVIATIONS_95
from kernsens.models.inputs.scaled import ScaledRuns, spreads
from kernsens.models.reach import Reach
from kernsens.models.scatter import Scatter
from kernsens.runs.design.families import families
from kernsens.runs.table import Table

_FEWEST_FAMILIES = 5
_MOST_RUNS, _MOST_GRADIENT_VALUES = 2**14, 2**24  # a larger study is validated on a sample
_FOLDS = 10  # with fewer, the error of a model from so many fewer runs would be misleadingly high
ENOUGH_HELD_OUT = 400  # runs, after which the other folds are skipped
_FIT_SECONDS = 0.01  # at least
_FLOOR, _ROUNDING = 2.0, 1e-16  # times the median and the greatest squared error
_UNSTEADY_RUNS = 50  # up to which the quantile and the mean square count alike


class Predicts(Protocol):
    def mean_and_variance(self, table: Table) -> Floats: ...


# A model of some runs, with all its choices made anew. It is told which rows were held out.
Refit: TypeAlias = Callable[[ScaledRuns, Indices], Predicts]


class Errors(NamedTuple):
    """Root-mean-square errors, relative to the outputs' spreads."""

    overall: float
    overall_stderr: float
    each: Floats  # (q,)
    each_stderr: Floats


class Calibration(NamedTuple):
    """Among the runs, a new one has the variance inflation · (the model's own) + floor."""

    inflation: Floats  # (q,)
    floor: Floats  # (q,)
    spread: Floats  # (q,): the standard deviation of y

    def deviation(self, variance: Floats, distance: Floats | float = 0.0) -> Floats:
        """Beyond the runs' `Reach`, errors grow as the terms that a fit neglects do.

        At twice their distance the model is taken to know no more than the spread of y.
        """
        beyond = np.clip(np.reshape(distance, (-1, 1)), 1, 1e6)
        near = (self.inflation * variance + self.floor) * beyond**4
        return np.asarray(np.sqrt(near + self.spread**2 * (beyond - 1) ** 3))


class HeldOut(NamedTuple):
    """Each (m, q)."""

    y: Floats
    mean: Floats
    deviation: Floats


class Validation(NamedTuple):
    errors: Errors
    calibration: Calibration | None  # None in a file of format 1
    reach: Reach | None
    held_out: HeldOut | None  # which has the runs' outputs, so it is saved only on request
    scatter: Scatter | None  # None in a file before format 3


class Folds(NamedTuple):
    family: Indices  # of each run
    held_out: list[Indices]  # the rows of each fold

    @classmethod
    def of(
        cls, runs: ScaledRuns, seed: int, count: int = _FOLDS, enough: float = ENOUGH_HELD_OUT
    ) -> "Folds":
        """Each family lies in one fold. Only so many of `count` folds are kept as are `enough`."""
        family = families(runs.inputs().by_row())
        fold = np.random.default_rng(seed).permutation(family.max() + 1)[family] % count
        sizes = np.bincount(fold)
        needed = (sizes.cumsum() - sizes < enough).sum()
        return cls(family, [np.flatnonzero(fold == number) for number in range(needed)])

    @property
    def too_few(self) -> bool:
        return bool(self.family.max() + 1 < _FEWEST_FAMILIES)

    @property
    def rows(self) -> Indices:
        return np.concatenate(self.held_out)

    def splits(self, runs: ScaledRuns) -> list[tuple[ScaledRuns, ScaledRuns]]:
        """The training runs and the held-out ones."""
        every = np.arange(runs.n)
        return [(runs.take(np.delete(every, rows)), runs.take(rows)) for rows in self.held_out]


def validation_sample(runs: ScaledRuns) -> ScaledRuns:
    """A copy, which may be kept until the error is asked for."""
    values = 1 if runs.gradients is None else runs.q * runs.domain.d
    return runs.sample(min(max(_MOST_GRADIENT_VALUES // values, 10 * ENOUGH_HELD_OUT), _MOST_RUNS))


def validate(
    runs: ScaledRuns | None,
    refit: Refit,
    seed: int,
    scheduler: Scheduler,
    enough: int = ENOUGH_HELD_OUT,
) -> Validation | None:
    """None if the runs are too few."""
    if runs is None or (folds := Folds.of(runs, seed, enough=enough)).too_few:
        return None
    splits = zip(folds.splits(runs), folds.held_out, strict=True)
    tasks = [(refit, *split, rows) for split, rows in splits]
    seconds, count = _FIT_SECONDS * len(tasks), len(tasks)
    parts = scheduler.map(
        _predict, tasks, count=count, seconds=seconds, label="Validation", blas=True
    )
    mean, variance = np.hsplit(np.concatenate(parts), 2)
    held = runs.take(folds.rows)
    calibration = _calibration(held.outputs() - mean, variance, held.shares(), runs.outputs())
    held_out = HeldOut(held.outputs(), mean, calibration.deviation(variance))
    return Validation(
        relative_errors(held, mean, folds.family[folds.rows]),
        calibration,
        Reach.of(runs.points()),
        held_out,
        Scatter.of(*held_out),
    )


def _predict(refit: Refit, training: ScaledRuns, held: ScaledRuns, rows: Indices) -> Floats:
    return refit(training, rows).mean_and_variance(held.inputs())


def relative_errors(runs: ScaledRuns, predicted: Floats, family: Indices) -> Errors:
    """Their standard errors are those of a ratio of sums over independent families."""
    y, shares, sizes = runs.outputs(), runs.shares(), spreads(runs.outputs())

    def by_family(differences: Floats) -> Floats:
        """Sums of squares: over all outputs in the metric, and then of each."""
        overall = np.square(runs.weighted(differences[..., None] / unit)).sum(axis=1)
        each = shares[:, None] * np.square(differences / np.where(sizes > 0, sizes, 1))
        sums = np.zeros((family.max() + 1, 1 + runs.q))
        np.add.at(sums, family, np.hstack([overall, each]))
        return sums

    unit = np.abs(runs.in_metric(sizes[:, None])).max() or 1.0  # so that no square overflows
    missed, spread = by_family(y - predicted), by_family((y - shares @ y) * (sizes > 0))
    total = np.where(spread.any(axis=0), spread.sum(axis=0), np.nan)
    missed, spread = missed / total, spread / total
    ratio = missed.sum(axis=0)
    errors = np.sqrt(ratio)
    stderrs = np.linalg.norm(missed - ratio * spread, axis=0) / np.maximum(2 * errors, 1e-300)
    return Errors(float(errors[0]), float(stderrs[0]), errors[1:], stderrs[1:])


def _calibration(residuals: Floats, variance: Floats, shares: Floats, y: Floats) -> Calibration:
    """A process is too sure where it has overfitted, hence the floor.

    The 95% quantile of few runs is unsteady, so for those it is blended with the mean square.
    """
    squares = np.square(residuals)
    weights = np.broadcast_to(shares[:, None], squares.shape)
    quantile = partial(np.quantile, axis=0, weights=weights, method="inverted_cdf")
    floor = _FLOOR * quantile(squares, 0.5) + np.maximum(_ROUNDING * squares.max(axis=0), 1e-300)
    scores, count = squares / (variance + floor), 1 / np.square(shares).sum()
    top = quantile(scores, min(0.95 * (1 + 1 / count), 1.0)) / DEVIATIONS_95**2
    doubt = min(_UNSTEADY_RUNS / count, 1) / 2
    inflation = top ** (1 - doubt) * (shares @ scores) ** doubt
    return Calibration(inflation, inflation * floor, spreads(y))
