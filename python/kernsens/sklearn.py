"""scikit-learn estimators over the functions of kernsens. Each keeps its result in `result_`.

>>> from sklearn.pipeline import make_pipeline
>>> from kernsens.testfunctions import piston
>>> X = piston.sample(300, rng=0)
>>> pipeline = make_pipeline(HSICSelector(), ActiveSubspaceRegressor(dim=2))
>>> pipeline.fit(X, piston(X)).score(X, piston(X)) > 0.9
True
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    MultiOutputMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import kernsens as ks
from kernsens._standardise import Kernels
from kernsens._types import Data, Floats, Workers
from kernsens._validate import choice
from kernsens.subspaces._domain import Bounds, Laws
from kernsens.subspaces._fourier import Measure
from kernsens.subspaces._surface import Regressor

__all__ = ["ActiveSubspaceRegressor", "HSICSelector", "NonlinearActiveSubspaceRegressor"]


def _checked(estimator: Any, X: Data, y: Data, **checks: Any) -> tuple[Data, Any]:
    """scikit-learn's own validation, with the column names put back."""
    X, y = validate_data(estimator, X, y, multi_output=True, ensure_min_samples=4, **checks)
    names = getattr(estimator, "feature_names_in_", None)
    return X if names is None else dict(zip(names, X.T, strict=True)), y


@dataclass(repr=False, eq=False)
class HSICSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the features on which y depends, at a false discovery rate `fdr` or else `fwer`.

    `method` is "hsic", or "anova" for the total-order test, which also finds independent features
    that act only through interactions. A kernel of None is that function's default.
    """

    method: str = "hsic"
    _: KW_ONLY
    fdr: float | None = None
    fwer: float | None = None
    kernel: Kernels | None = None
    output_kernel: Kernels | None = None
    test: str = "spectral"
    permutations: int = 999
    random_state: int | None = None
    workers: Workers = None

    def fit(self, X: Data, y: Data) -> Self:
        X, y = _checked(self, X, y)
        options = {name: x for name, x in self.get_params(deep=False).items() if x is not None}
        for own in ("method", "fdr", "fwer", "random_state"):
            options.pop(own, None)
        self.result_: ks.HSICResult | ks.ANOVAResult
        if choice("method", self.method, ("hsic", "anova")) == "hsic":
            self.result_ = ks.hsic(X, y, rng=self.random_state, **options)
            self.scores_, self.pvalues_ = self.result_.r2, self.result_.pvalue
        else:
            self.result_ = ks.hsic_anova(X, y, rng=self.random_state, **options)
            self.scores_, self.pvalues_ = self.result_.total_order, self.result_.total_order_pvalue
        self.support_ = np.isin(self.result_.names, self.result_.selected(self.fdr, fwer=self.fwer))
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class _SubspaceRegressor(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    MultiOutputMixin,  # type: ignore[misc]
    RegressorMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    _function: ClassVar[Callable[..., ks.ActiveSubspace | ks.NonlinearSubspace]]

    def fit(self, X: Data, y: Data, gradients: Data = None) -> Self:
        """`gradients` must be with respect to this step's X; without them they are estimated."""
        X, y = _checked(self, X, y, y_numeric=True)
        options = self.get_params(deep=False)
        options["rng"] = options.pop("random_state")
        self.result_ = type(self)._function(X, y, gradients, **options)
        self.result_._trained().surface.get()  # so that predicting changes nothing
        self._n_features_out = self.result_.dim
        return self

    def transform(self, X: Data) -> Floats:
        """The active variables."""
        check_is_fitted(self)
        return self.result_.transform(validate_data(self, X, reset=False), workers=self.workers)

    def predict(self, X: Data, return_std: bool = False) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        return self.result_.predict(X, return_std, workers=self.workers)


@dataclass(repr=False, eq=False)
class ActiveSubspaceRegressor(_SubspaceRegressor):
    """`kernsens.active_subspace` as a transformer and a regressor."""

    _function = ks.active_subspace

    dim: int | str = "energy"
    _: KW_ONLY
    bounds: Bounds = None
    marginals: Laws = None
    metric: ArrayLike | None = None
    gradient_method: str = "surrogate"
    regressor: Regressor | None = None
    random_state: int | None = None
    workers: Workers = None


@dataclass(repr=False, eq=False)
class NonlinearActiveSubspaceRegressor(_SubspaceRegressor):
    """`kernsens.nonlinear_active_subspace` as a transformer and a regressor."""

    _function = ks.nonlinear_active_subspace

    dim: int = 1
    _: KW_ONLY
    method: str = "aligned"
    n_features: int = 1000
    lengthscale: ArrayLike | str = "auto"
    ridge: float | str = "auto"
    measure: Measure = "gaussian"
    bounds: Bounds = None
    marginals: Laws = None
    metric: ArrayLike | None = None
    gradient_method: str = "surrogate"
    regressor: Regressor | None = None
    random_state: int | None = None
    workers: Workers = None
