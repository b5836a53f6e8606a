"""Active subspaces on random Fourier features."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.blas import serial_blas
from kernsens._base.docstrings import other_parameters_from
from kernsens._base.eigen import Eigenpairs
from kernsens._base.lazy import Lazy
from kernsens._base.progress import whole_call
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Data, Floats, Indices, Progress, Seed, Workers
from kernsens._base.validate import choice, integer, member, positive, require_memory, seed_from
from kernsens.models.inputs.consistency import check_against_outputs
from kernsens.models.inputs.domain import Bounds, Domain
from kernsens.models.inputs.scaled import ScaledRuns
from kernsens.models.inputs.study import open_study, require_gradient_signal
from kernsens.models.predictor import Predictor
from kernsens.models.surface import Regressor, checked_regressor
from kernsens.models.validation import validate, validation_sample
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.frames import in_column_order
from kernsens.runs.laws import Marginals
from kernsens.subspaces.fourier import FourierFeatures, Measure, lengthscales
from kernsens.subspaces.gradients import GRADIENT_METHODS
from kernsens.subspaces.linear import active_subspace, default_error
from kernsens.subspaces.methods import METHODS
from kernsens.subspaces.methods.base import Request
from kernsens.subspaces.projection import Projection, continuous_inputs
from kernsens.subspaces.response import Response
from kernsens.subspaces.results import NonlinearSubspace, subspace_fields
from kernsens.subspaces.scoring import unexplained_gradients
from kernsens.subspaces.structures import Dense
from kernsens.subspaces.tuning import FEWEST_RUNS, Candidate, Tuned, Tuner

_MOST_SEARCHED = 8  # coordinates, for dim="cv"
_ENOUGH_HELD_OUT = 150  # fewer than for other models, since each fold is tuned anew
_AMPLE_FEATURES = 400
_SCORED_RUNS = 2048
_SWITCH = None, True, False


@other_parameters_from(active_subspace, FourierFeatures.sample)
@serial_blas()
@whole_call()
def nonlinear_active_subspace(
    X: Data,
    y: Data = None,
    gradients: Data = None,
    *,
    dim: int | str = 1,
    method: str = "aligned",
    n_features: int = 1000,
    lengthscale: ArrayLike | str | None = "auto",
    ridge: float | str | None = "auto",
    monotone: bool | None = None,
    joint: bool | None = None,
    measure: Measure = "gaussian",
    features: FourierFeatures | None = None,
    bounds: Bounds = None,
    marginals: Marginals = None,
    weights: ArrayLike | None = None,
    metric: ArrayLike | None = None,
    gradient_units: str = "inputs",
    gradient_method: str = "surrogate",
    regressor: Regressor | None = None,
    drop_missing: bool = False,
    failure_codes: FailureCodes = "auto",
    rng: Seed = None,
    workers: Workers = None,
    progress: Progress = None,
) -> NonlinearSubspace:
    """A few nonlinear functions of the inputs that explain the output.

    Parameters
    ----------
    dim : int or "cv"
        The number of active variables; "cv" adds them for as long as that lowers the
        cross-validated error. Of a given number, the surface uses only those that do.
    method : {"aligned", "pinv"}
        "aligned" picks coordinates whose gradients are most nearly parallel to the output's.
        "pinv" is the kernel-based method of Romor, Tezzele, Lario and Rozza (arXiv 2008.12083).
    n_features : int
        D, the most Fourier features. With "aligned" and the default `lengthscale` and `measure`,
        tuning chooses among features of all inputs, of pairs, of single inputs, and quadratics.
    lengthscale : float, array_like of shape (d,), or {"auto", "isotropic"}
        In scaled inputs. "auto" tunes one per input by cross-validation, "isotropic" one for all.
    ridge : float or "auto"
        The regularisation of "aligned", relative to the mean eigenvalue that it is added to.
    monotone : bool, optional
        Whether "aligned" coordinates are held monotone in y, so that they can't fold over. By
        default that is tuned with the ridge, and off if the ridge is given.
    joint : bool, optional
        Whether "aligned" coordinates are then improved together. Its default is as for `monotone`.
    features : FourierFeatures, optional
        Of the scaled inputs, to use as they are in place of drawing and tuning them. A result's
        `features`, `ridge`, `monotone` and `joint` can be passed back in, to skip the tuning.

    Returns
    -------
    NonlinearSubspace

    Examples
    --------
    >>> from kernsens.testfunctions import parabola
    >>> X = parabola.sample(300, rng=0)
    >>> model = nonlinear_active_subspace(X, parabola(X), parabola.gradient(X), n_features=200)
    >>> model.cv_error < 0.001
    True
    """
    scheduler, regressor = Scheduler(workers, progress), checked_regressor(regressor)
    finder = METHODS[choice("method", method, METHODS)]
    estimator = GRADIENT_METHODS[choice("gradient_method", gradient_method, GRADIENT_METHODS)]
    monotone, joint = choice("monotone", monotone, _SWITCH), choice("joint", joint, _SWITCH)
    request, seed = Request(_as_ridge(ridge), monotone, joint), seed_from(rng)
    if X is None:
        raise ValueError("a nonlinear subspace needs X, where its features are evaluated")
    failures = FailureRule.of(drop_missing, failure_codes)
    study = open_study(
        X, y, gradients, gradient_units, bounds, marginals, weights, metric, failures, scheduler
    )
    runs, d = study.runs, study.runs.domain.d

    scales = _as_scales(lengthscale, runs.domain)
    structured = finder.takes_structure and scales is Tuned.PER_INPUT and measure == "gaussian"
    if features is None:
        if structured:  # more features than derivatives would only cost time
            n_features = min(integer("n_features", n_features), max(runs.n * d, _AMPLE_FEATURES))
        unscaled = FourierFeatures.sample(d, n_features, measure=measure, rng=seed)
    elif not isinstance(features, FourierFeatures) or features.weights.shape[1] != d:
        raise ValueError(f"features must be FourierFeatures of {d} inputs; got {features!r}")
    elif scales is not Tuned.PER_INPUT:
        raise ValueError("give features or a lengthscale, not both: the features fix it")
    else:
        unscaled, scales, structured = features, np.ones(d), False
    count, (most, exactly) = (
        len(unscaled.bias),
        _as_dim(dim, runs, finder.most_coordinates(unscaled)),
    )
    require_memory(f"{count:,} features", 8 * count**2 * finder.matrices)
    tuner = Tuner(
        finder, estimator, Dense(unscaled), scales, structured, request, most, exactly, seed
    )
    if runs.n < FEWEST_RUNS and tuner.has_choices:
        raise ValueError(f"tuning needs at least {FEWEST_RUNS} runs, and there are {runs.n}")

    estimator.require_enough(runs)
    complete = estimator.complete(runs)
    require_gradient_signal(complete, complete.activity().sum())
    check_against_outputs(runs)
    chosen, pairs = tuner.fit(complete, tuner.choose(runs, scheduler), scheduler)
    response, variant = (
        _response(tuner, regressor, runs.domain, chosen, pairs),
        chosen.trial.variant,
    )
    sample, later = None if runs.y is None else validation_sample(runs), scheduler.for_later()
    refit = partial(_refit, tuner, regressor)
    return NonlinearSubspace(
        **subspace_fields(study, response, pairs, gradient_method),
        activity_scores=_activity_scores(complete.sample(_SCORED_RUNS), chosen, pairs),
        useful_dim=chosen.size,
        method=method,
        features=features or chosen.features(),
        structure=None if features else chosen.structure.name,
        lengthscale=None if features or not chosen.structure.scalable else chosen.trial.lengthscale,
        ridge=variant.ridge or None,
        monotone=variant.monotone,
        joint=None if variant.joint is None else bool(variant.joint),
        _validation=Lazy(partial(validate, sample, refit, seed, later, _ENOUGH_HELD_OUT)),
        _linear_error=Lazy(partial(default_error, sample, estimator, seed, later)),
    )


def _response(
    tuner: Tuner, regressor: Regressor | None, domain: Domain, chosen: Candidate, pairs: Eigenpairs
) -> Response:
    directions = np.ascontiguousarray(pairs.vectors[:, : tuner.dim(chosen)])
    projection = Projection(domain, chosen.features(), directions)
    return Response(projection, regressor=regressor, useful=chosen.size, sloped=True)


def _refit(
    tuner: Tuner, regressor: Regressor | None, runs: ScaledRuns, held_out: Indices
) -> Predictor:
    fit = tuner.fit(tuner.gradient_method.complete(runs), tuner.choose(runs, SERIAL), SERIAL)
    return _response(tuner, regressor, runs.domain, *fit).predictor(runs)


def _activity_scores(runs: ScaledRuns, chosen: Candidate, pairs: Eigenpairs) -> Floats:
    across = unexplained_gradients(runs, chosen.features(), pairs.vectors[:, : chosen.size])
    return np.asarray(np.square(runs.jacobians() - across).sum(axis=(0, 1)) / runs.total_weight)


def _as_dim(dim: int | str, runs: ScaledRuns, most: int) -> tuple[int, bool]:
    """The most coordinates, and whether there must be that many."""
    inputs = continuous_inputs(runs.domain)
    if not isinstance(dim, str):
        return integer("dim", dim, 1, most), True
    choice("dim, if not a number,", dim, ["cv"])
    if runs.y is None:
        raise ValueError("dim='cv' needs y to judge by; give a number")
    return min(most, inputs, _MOST_SEARCHED), False


def _as_ridge(ridge: float | str | None) -> float | None:
    if ridge is None or isinstance(ridge, str):
        choice("ridge, if not a number,", ridge, ("auto", None))
        return None
    return positive("ridge", ridge)


def _as_scales(lengthscale: ArrayLike | str | None, domain: Domain) -> Floats | Tuned:
    if lengthscale is None:
        return Tuned.PER_INPUT
    if isinstance(lengthscale, str):
        return member("lengthscale, if not numbers,", lengthscale, Tuned)
    given = in_column_order(lengthscale, domain.names, domain.named, "lengthscale")
    return lengthscales(given, domain.d)
