"""Chooses the number of active variables by cross-validation."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernsens._base.eigen import Eigenpairs
from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Floats, Indices
from kernsens.models.inputs.scaled import ScaledRuns, sampled_rows, spreads
from kernsens.models.process.fitting import FIT_SECONDS, QUICK
from kernsens.models.validation import Folds
from kernsens.subspaces.covariance import spectrum
from kernsens.subspaces.gradients import GradientMethod
from kernsens.subspaces.projection import Projection
from kernsens.subspaces.response import Response

EXACT = 1e-4  # a relative error below which nothing more is worth trying

_SAMPLED_RUNS = 2000
_FOLDS, _ENOUGH_HELD_OUT = 5, 200
_SURFACE_RUNS, _MOST_OUTPUTS = 400, 4
_SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 32, 48, 64, 96)
_SIZES_AT_ONCE = 2
_NO_DIRECTION = 1e-12  # an eigenvalue, relative to the first
_LEAST_MARGIN, _MOST_MARGIN = 0.05, 0.4  # in the squared error


def cannot_tell(squares: Floats, best: Floats) -> bool:
    """Whether some held-out squared errors are as good as the best, to within one standard error.

    A few wild runs can make that margin wider than any difference, so it has a limit.
    """
    excess = squares - best
    margin = excess.std() / np.sqrt(len(excess))
    margin = np.clip(margin, _LEAST_MARGIN * best.mean(), _MOST_MARGIN * best.mean())
    return bool(excess.mean() <= margin or squares.mean() < EXACT**2)


class DimensionErrors(NamedTuple):
    sizes: list[int]
    rows: Indices  # the runs that were held out
    squares: Floats  # (sizes, rows), relative to the variance of y

    def choice(self, without: Indices | None = None) -> int:
        """The smallest size that is as good as the best, on all but some of the runs."""
        squares = self.squares if without is None else self.squares[:, ~np.isin(self.rows, without)]
        best = squares[squares.sum(axis=1).argmin()]
        return next(k for k, row in zip(self.sizes, squares, strict=True) if cannot_tell(row, best))


def dimension_errors(
    runs: ScaledRuns,
    estimator: GradientMethod,
    seed: int,
    scheduler: Scheduler,
) -> DimensionErrors | None:
    """Each fold finds its own directions. None if the runs are too few."""
    rows = sampled_rows(runs.n, max(_SAMPLED_RUNS, 2 * estimator.fewest_runs(runs.domain.d)))
    folds = Folds.of(runs := runs.take(rows), seed, _FOLDS, _ENOUGH_HELD_OUT)
    if folds.too_few:
        return None
    splits, count = folds.splits(runs), len(folds.held_out)
    seconds = (runs.gradients is None) * FIT_SECONDS * count
    trainings = [(training, estimator) for training, _ in splits]
    spectra = scheduler.map(
        spectrum, trainings, count=count, seconds=seconds, label="Directions", blas=True
    )
    rank = max(min((values > _NO_DIRECTION * values[0]).sum() for values, _ in spectra), 1)
    fitted = [(*split, pairs) for split, pairs in zip(splits, spectra, strict=True)]
    # By Poincaré's inequality, further directions explain no more variance than their eigenvalues.
    variance = np.square(spreads(runs.in_metric(runs.outputs()[..., None])[..., 0])).sum()
    left = np.mean([values[::-1].cumsum()[::-1] for values, _ in spectra], axis=0) / (
        variance or 1.0
    )
    sizes, squares = [k for k in _SIZES if k < rank] + [int(rank)], np.empty((0, len(folds.rows)))
    for some in spans(len(sizes), _SIZES_AT_ONCE):
        tasks = [(*fold, size) for size in sizes[some] for fold in fitted]
        # These fits are so small that threads would only contend for the GIL.
        parts = scheduler.map(
            _squares, tasks, count=len(tasks), seconds=0, label="Dimension", blas=True
        )
        squares = np.vstack([squares, np.concatenate(parts).reshape(-1, len(folds.rows))])
        if left[sizes[some][-1] :][:1].sum() < _LEAST_MARGIN * squares.mean(axis=1).min():
            break
    return DimensionErrors(sizes[: len(squares)], rows[folds.rows], squares)


def _squares(training: ScaledRuns, held: ScaledRuns, pairs: Eigenpairs, size: int) -> Floats:
    projection = Projection(training.domain, None, np.ascontiguousarray(pairs.vectors[:, :size]))
    response = Response(projection, QUICK, strengths=pairs.values[:size])
    return held_out_squares(response, training.sample(_SURFACE_RUNS), held)


def held_out_squares(response: Response, training: ScaledRuns, held: ScaledRuns) -> Floats:
    """Each run's squared error in the metric, over the variance of the outputs.

    Many outputs are replaced by a few random sums of them, whose errors have the same mean square.
    """
    count = min(training.q, _MOST_OUTPUTS)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (training.q, count))
    mixing = np.eye(count) if count == training.q else signs
    y, held_y = (
        runs.in_metric(runs.outputs()[..., None])[..., 0] @ mixing for runs in (training, held)
    )
    predicted = response.predictor(replace(training, y=y, gradients=None)).mean(held.inputs())
    unit = np.linalg.norm(spreads(y)) or 1.0
    return np.asarray(held.n * held.shares() * np.square((held_y - predicted) / unit).sum(axis=1))
