"""Active subspaces on random Fourier features."""

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.blas import serial_blas
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Data, Floats, Progress, Seed, Workers
from kernsens._base.validate import choice, integer, positive, require_memory, seed_from
from kernsens.models.surface import Lazy, Regressor, checked_regressor
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.frames import in_column_order
from kernsens.runs.laws import Marginals
from kernsens.subspaces.coordinates import Variant
from kernsens.subspaces.domain import Bounds
from kernsens.subspaces.fourier import FourierFeatures, Measure, lengthscales
from kernsens.subspaces.gradients import GRADIENT_METHODS, check_against_outputs, with_gradients
from kernsens.subspaces.linear import common_fields
from kernsens.subspaces.results import NonlinearSubspace, Reduction
from kernsens.subspaces.study import open_study, require_gradient_signal
from kernsens.subspaces.tuning import FEWEST_RUNS, VARIANTS, Fitter, Split, tune, validate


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
    monotone
        Whether "aligned" coordinates are held monotone in y, so that they can't fold over. By
        default that is tuned with the ridge, and off if the ridge is given. A result's
        `lengthscale`, `ridge` and `monotone` can be passed back in, to skip the tuning.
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
    choice("gradient_method", gradient_method, GRADIENT_METHODS)
    if X is None:
        raise ValueError("a nonlinear subspace needs X, where its features are evaluated")
    rule = FailureRule.of(drop_missing, failure_codes)
    study = open_study(X, y, gradients, bounds, marginals, weights, metric, rule, scheduler)
    runs = study.runs
    d, generator = runs.domain.d, np.random.default_rng(seed_from(rng))

    lengthscale = "auto" if lengthscale is None else lengthscale
    scales: Floats | str | None = None
    if features is None:
        features = FourierFeatures.sample(d, n_features, measure=measure, rng=generator)
        if isinstance(lengthscale, str):
            scales = choice("lengthscale, if not numbers,", lengthscale, ("auto", "isotropic"))
        else:
            domain = runs.domain
            given = in_column_order(lengthscale, domain.names, domain.named, "lengthscale")
            scales = lengthscales(given, d)
    elif not isinstance(features, FourierFeatures) or features.weights.shape[1] != d:
        raise ValueError(f"features must be FourierFeatures of {d} inputs; got {features!r}")
    elif not (isinstance(lengthscale, str) and lengthscale == "auto"):
        raise ValueError("give features or a lengthscale, not both: the features fix it")
    count = len(features.bias)
    dim = integer("dim", dim, 1, count if method == "pinv" else min(count, d))
    if method == "pinv":
        features._require_full_rank()
    require_memory(f"{count:,} features", 8 * count**2 * (3 if method == "pinv" else 24))
    variants = _variants(ridge, monotone)
    variants = variants[:1] if method == "pinv" else variants

    complete = with_gradients(runs, gradient_method)
    require_gradient_signal(complete, complete.activity().sum())
    check_against_outputs(runs)
    fitter, kept = Fitter(method, dim, gradient_method, features), runs.sample()
    split = Split.of(kept.n, generator, report=study.outputs is not None)
    tuned, variant = isinstance(scales, str) or len(variants) > 1, variants[0]
    if tuned:
        if runs.n < FEWEST_RUNS:
            raise ValueError(f"tuning needs at least {FEWEST_RUNS} runs, and there are {runs.n}")
        _, scales, variant = tune(fitter, kept.take(split.tuning), scales, variants, scheduler)
    assert not isinstance(scales, str)
    features = fitter.features(scales)
    values, vectors = fitter.fit(complete, features, [variant], scheduler)[0]

    validation = None
    if study.outputs is not None and runs.n >= FEWEST_RUNS:
        task = fitter, features, variant, kept, split.reported, regressor
        validation = Lazy.of(validate(*task, scheduler)) if tuned else Lazy(validate, *task)
    reduction = Reduction(runs.domain, features, np.ascontiguousarray(vectors[:, :dim]))
    return NonlinearSubspace(
        **common_fields(study, reduction, gradient_method, regressor),
        eigenvalues=values,
        eigenvectors=vectors,
        method=method,
        features=features,
        lengthscale=scales,
        ridge=None if method == "pinv" else variant.ridge,
        monotone=None if method == "pinv" else variant.monotone,
        _validation=validation,
    )


def _variants(ridge: float | str | None, monotone: bool | None) -> list[Variant]:
    """Those that the arguments leave to choose from."""
    choice("monotone", monotone, (None, True, False))
    if ridge is None or isinstance(ridge, str):
        choice("ridge, if not a number,", ridge, ("auto", None))
        return [variant for variant in VARIANTS if monotone in (None, variant.monotone)]
    return [Variant(positive("ridge", ridge), bool(monotone))]
