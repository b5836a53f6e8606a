"""Active subspaces on random Fourier features."""

import numpy as np
from numpy.typing import ArrayLike

from kernsens._blas import serial_blas
from kernsens._schedule import Scheduler
from kernsens._types import Data, Floats, Progress, Seed, Workers
from kernsens._validate import choice, integer, positive, require_memory, seed_from
from kernsens.subspaces._coordinates import Variant
from kernsens.subspaces._domain import Bounds, Laws
from kernsens.subspaces._fourier import FourierFeatures, Measure, lengthscales
from kernsens.subspaces._gradients import METHODS, check_against_outputs, with_gradients
from kernsens.subspaces._linear import common_fields, covariance
from kernsens.subspaces._runs import checked_runs, require_gradient_signal
from kernsens.subspaces._surface import Lazy, Regressor, checked_regressor
from kernsens.subspaces._tuning import FEWEST_RUNS, VARIANTS, Method, Split, tune, validate
from kernsens.subspaces.results import NonlinearSubspace, Reduction


@serial_blas()
def nonlinear_active_subspace(
    X: Data,
    y: Data = None,
    gradients: Data = None,
    *,
    dim: int = 1,
    method: str = "aligned",
    n_features: int = 1000,
    lengthscale: ArrayLike | str = "auto",
    ridge: float | str = "auto",
    measure: Measure = "gaussian",
    features: FourierFeatures | None = None,
    bounds: Bounds = None,
    marginals: Laws = None,
    weights: ArrayLike | None = None,
    metric: ArrayLike | None = None,
    gradient_method: str = "surrogate",
    regressor: Regressor | None = None,
    rng: Seed = None,
    workers: Workers = None,
    progress: Progress = None,
) -> NonlinearSubspace:
    """A few nonlinear functions of the inputs that explain the output.

    The arguments are those of `active_subspace`, and:

    Parameters
    ----------
    method
        "aligned" picks coordinates whose gradients are most nearly parallel to the output's.
        "pinv" is the kernel-based method of Romor, Tezzele, Lario and Rozza (arXiv 2008.12083).
    n_features, measure
        How many Fourier features to draw, and from what; see `FourierFeatures.sample`.
    lengthscale
        In scaled inputs: a number or one per input. "auto" tunes one per input by
        cross-validation, and "isotropic" one for all.
    ridge
        The regularisation of "aligned", relative to the mean eigenvalue that it is added to.
        "auto" also tries coordinates that are held monotone in y, which can't fold over.
    features
        Features of the scaled inputs to use as they are, in place of drawing and tuning them.

    Examples
    --------
    >>> from kernsens.testfunctions import parabola
    >>> X = parabola.sample(300, rng=0)
    >>> model = nonlinear_active_subspace(X, parabola(X), parabola.gradient(X), n_features=200)
    >>> model.cv_error < model.linear_cv_error / 10
    True
    """
    scheduler, regressor = Scheduler(workers, progress), checked_regressor(regressor)
    choice("method", method, ("aligned", "pinv"))
    choice("gradient_method", gradient_method, METHODS)
    if X is None:
        raise ValueError("a nonlinear subspace needs X, where its features are evaluated")
    runs, outputs = checked_runs(X, y, gradients, bounds, marginals, weights, metric, scheduler)
    d, generator = runs.domain.d, np.random.default_rng(seed_from(rng))

    scales: Floats | str | None = None
    if features is None:
        features = FourierFeatures.sample(d, n_features, measure=measure, rng=generator)
        if isinstance(lengthscale, str):
            scales = choice("lengthscale, if not numbers,", lengthscale, ("auto", "isotropic"))
        else:
            scales = lengthscales(lengthscale, d)
    elif not isinstance(features, FourierFeatures) or features.weights.shape[1] != d:
        raise ValueError(f"features must be FourierFeatures of {d} inputs; got {features!r}")
    elif not (isinstance(lengthscale, str) and lengthscale == "auto"):
        raise ValueError("give features or a lengthscale, not both: the features fix it")
    count = len(features.bias)
    dim = integer("dim", dim, 1, count if method == "pinv" else min(count, d))
    if method == "pinv":
        features._require_full_rank()
    require_memory(f"{count:,} features", 8 * count**2 * (3 if method == "pinv" else 24))
    if isinstance(ridge, str):
        choice("ridge, if not a number,", ridge, ("auto",))
    variants = VARIANTS if ridge == "auto" else [Variant(positive("ridge", ridge), monotone=False)]
    variants = variants[:1] if method == "pinv" else variants

    complete = with_gradients(runs, gradient_method)
    require_gradient_signal(complete, covariance(complete, gradient_method, scheduler).trace())
    check_against_outputs(runs)
    fitter, kept = Method(method, dim, gradient_method, features), runs.sample()
    split = Split.of(kept.n, generator, report=outputs is not None)
    tuned, variant = isinstance(scales, str) or len(variants) > 1, variants[0]
    if tuned:
        if runs.n < FEWEST_RUNS:
            raise ValueError(f"tuning needs at least {FEWEST_RUNS} runs, and there are {runs.n}")
        _, scales, variant = tune(fitter, kept.take(split.tuning), scales, variants, scheduler)
    assert not isinstance(scales, str)
    features = fitter.features(scales)
    values, vectors = fitter.fit(complete, features, [variant], scheduler)[0]

    validation = None
    if outputs is not None and runs.n >= FEWEST_RUNS:
        task = fitter, features, variant, kept, split.reported, regressor
        validation = Lazy.of(validate(*task, scheduler)) if tuned else Lazy(validate, *task)
    reduction = Reduction(runs.domain, features, np.ascontiguousarray(vectors[:, :dim]))
    return NonlinearSubspace(
        **common_fields(runs, outputs, reduction, gradient_method, regressor),
        eigenvalues=values,
        eigenvectors=vectors,
        method=method,
        features=features,
        lengthscale=scales,
        ridge=None if method == "pinv" else variant.ridge,
        monotone=None if method == "pinv" else variant.monotone,
        _validation=validation,
    )
