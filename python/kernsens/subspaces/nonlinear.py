"""Active subspaces on random Fourier features."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.blas import serial_blas
from kernsens._base.docstrings import other_parameters_from
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats, Progress, Seed, Workers
from kernsens._base.validate import choice, integer, member, positive, require_memory, seed_from
from kernsens.models.inputs.domain import Bounds, Domain
from kernsens.models.inputs.study import open_study, require_gradient_signal
from kernsens.models.surface import Lazy, Regressor, checked_regressor
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.frames import in_column_order
from kernsens.runs.laws import Marginals
from kernsens.subspaces.fourier import FourierFeatures, Measure, lengthscales
from kernsens.subspaces.gradients import GRADIENT_METHODS, check_against_outputs
from kernsens.subspaces.linear import active_subspace
from kernsens.subspaces.methods import METHODS
from kernsens.subspaces.methods.base import Trial
from kernsens.subspaces.results import NonlinearSubspace, common_fields
from kernsens.subspaces.tuning import FEWEST_RUNS, Fitter, Split, Tuned


@other_parameters_from(active_subspace, FourierFeatures.sample)
@serial_blas()
def nonlinear_active_subspace(
    X: Data,
    y: Data = None,
    gradients: Data = None,
    *,
    dim: int = 1,
    method: str = "aligned",
    n_features: int = 1000,
    lengthscale: ArrayLike | str | None = "auto",
    ridge: float | str | None = "auto",
    monotone: bool | None = None,
    measure: Measure = "gaussian",
    features: FourierFeatures | None = None,
    bounds: Bounds = None,
    marginals: Marginals = None,
    weights: ArrayLike | None = None,
    metric: ArrayLike | None = None,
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
    dim : int
        The number of active variables.
    method : {"aligned", "pinv"}
        "aligned" picks coordinates whose gradients are most nearly parallel to the output's.
        "pinv" is the kernel-based method of Romor, Tezzele, Lario and Rozza (arXiv 2008.12083).
    lengthscale : float, array_like of shape (d,), or {"auto", "isotropic"}
        In scaled inputs. "auto" tunes one per input by cross-validation, "isotropic" one for all.
    ridge : float or "auto"
        The regularisation of "aligned", relative to the mean eigenvalue that it is added to.
    monotone : bool, optional
        Whether "aligned" coordinates are held monotone in y, so that they can't fold over. By
        default that is tuned with the ridge, and off if the ridge is given. A result's
        `lengthscale`, `ridge` and `monotone` can be passed back in, to skip the tuning.
    features : FourierFeatures, optional
        Of the scaled inputs, to use as they are in place of drawing and tuning them.

    Returns
    -------
    NonlinearSubspace

    Examples
    --------
    >>> from kernsens.testfunctions import parabola
    >>> X = parabola.sample(300, rng=0)
    >>> model = nonlinear_active_subspace(X, parabola(X), parabola.gradient(X), n_features=200)
    >>> model.cv_error < model.linear_cv_error / 10
    True
    """
    scheduler, regressor = Scheduler(workers, progress), checked_regressor(regressor)
    finder = METHODS[choice("method", method, METHODS)]
    estimator = GRADIENT_METHODS[choice("gradient_method", gradient_method, GRADIENT_METHODS)]
    variants = finder.variants(_as_ridge(ridge), choice("monotone", monotone, (None, True, False)))
    if X is None:
        raise ValueError("a nonlinear subspace needs X, where its features are evaluated")
    failures = FailureRule.of(drop_missing, failure_codes)
    study = open_study(X, y, gradients, bounds, marginals, weights, metric, failures, scheduler)
    runs, d = study.runs, study.runs.domain.d

    generator, scales = np.random.default_rng(seed_from(rng)), _as_scales(lengthscale, runs.domain)
    if features is None:
        unscaled = FourierFeatures.sample(d, n_features, measure=measure, rng=generator)
    elif not isinstance(features, FourierFeatures) or features.weights.shape[1] != d:
        raise ValueError(f"features must be FourierFeatures of {d} inputs; got {features!r}")
    elif scales is not Tuned.PER_INPUT:
        raise ValueError("give features or a lengthscale, not both: the features fix it")
    else:
        unscaled, scales = features, np.ones(d)
    dim, count = integer("dim", dim, 1, finder.most_coordinates(unscaled)), len(unscaled.bias)
    require_memory(f"{count:,} features", 8 * count**2 * finder.matrices)

    complete = estimator.complete(runs)
    require_gradient_signal(complete, complete.activity().sum())
    check_against_outputs(runs)
    fitter, kept = Fitter(finder, dim, estimator, unscaled, regressor), runs.sample()
    split = Split.of(kept.n, generator, report=study.outputs is not None)
    if not isinstance(scales, Tuned) and len(variants) == 1:
        tuned, chosen = False, Trial(math.nan, scales, variants[0])
    elif runs.n < FEWEST_RUNS:
        raise ValueError(f"tuning needs at least {FEWEST_RUNS} runs, and there are {runs.n}")
    else:
        tuned, chosen = True, fitter.tune(kept.take(split.tuning), scales, variants, scheduler)
    pairs = fitter.fit(complete, chosen, scheduler)

    validation = None
    if study.outputs is not None and runs.n >= FEWEST_RUNS:
        validate = partial(fitter.validate, kept, split.reported, chosen)
        validation = Lazy.of(validate(scheduler)) if tuned else Lazy(validate)
    used = features or fitter.features(chosen.lengthscale)
    return NonlinearSubspace(
        **common_fields(study, used, pairs, dim, gradient_method, regressor),
        method=method,
        features=used,
        lengthscale=None if features else chosen.lengthscale,
        ridge=chosen.variant.ridge or None,
        monotone=chosen.variant.monotone,
        _validation=validation,
    )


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
