"""scikit-learn estimators over the functions of kernsens. Each keeps its result in `result_`.

>>> from sklearn.pipeline import make_pipeline
>>> from kernsens.testfunctions import piston
>>> X = piston.sample(300, rng=0)
>>> pipeline = make_pipeline(HSICSelector("screen"), ActiveSubspaceRegressor(dim=2))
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
from kernsens._base.docstrings import other_parameters_from
from kernsens._base.types import Data, Floats, Workers
from kernsens._base.validate import choice
from kernsens.kernels.columns import Kernels
from kernsens.models.inputs.domain import Bounds
from kernsens.models.surface import Regressor
from kernsens.runs.failures import FailureCodes
from kernsens.runs.frames import labelled_columns, require_same_order
from kernsens.runs.laws import Marginals
from kernsens.subspaces.fourier import Measure

__all__ = [
    "ActiveSubspaceRegressor",
    "EmulatorRegressor",
    "HSICSelector",
    "NonlinearActiveSubspaceRegressor",
]

_SELECTORS: dict[str, Callable[..., Any]] = {
    "hsic": ks.hsic,
    "screen": ks.screen,
    "anova": ks.hsic_anova,
}


def _checked(estimator: Any, X: Data, y: Data, gradients: Data = None) -> tuple[Data, Data]:
    """scikit-learn's own validation, except of what it would turn into plain numbers."""
    require_same_order({"X": X, "y": y, "gradients": gradients})
    if _keeps_its_types(X) or _keeps_its_types(y) or estimator.drop_missing:
        validate_data(estimator, X, y, skip_check_array=True)
        return X, y
    is_regressor = isinstance(estimator, RegressorMixin)
    X, y = validate_data(
        estimator, X, y, multi_output=True, ensure_min_samples=4, y_numeric=is_regressor
    )
    return X, y


def _keeps_its_types(data: Data) -> bool:
    """Frames and series have names and categories, and arrays may hold text."""
    if labelled_columns(data) is not None or hasattr(data, "to_numpy"):
        return True
    cells = np.asarray(data[:1], object) if isinstance(data, list | np.ndarray) else np.empty(0)
    return any(isinstance(cell, str) for cell in cells.flat)


@dataclass(repr=False, eq=False, kw_only=True)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    """What all the estimators take.

    Parameters
    ----------
    random_state : int, optional
        The function's `rng`.
    """

    drop_missing: bool = False
    failure_codes: FailureCodes = "auto"
    random_state: int | None = None
    workers: Workers = None


@other_parameters_from(_Estimator, ks.hsic)
@dataclass(repr=False, eq=False)
class HSICSelector(SelectorMixin, _Estimator):  # type: ignore[misc]
    """Keeps the features on which y depends. A kernel of None is the function's default.

    Parameters
    ----------
    method : {"hsic", "screen", "anova"}
        "screen" is recommended: it needs the fewest samples, finds interactions, and passes over
        features that only follow others. "anova" is the total-order test of `hsic_anova`.
    fdr, fwer : float, optional
        The false discovery rate or else the family-wise error rate, as in `HSICResult.selected`.

    Attributes
    ----------
    result_ : HSICResult, ScreenResult or ANOVAResult
    scores_, pvalues_, support_ : ndarray of shape (d,)
        R2-HSIC, the Sobol' totals or those of HSIC-ANOVA; the p-values; which features are kept.
    """

    method: str = "hsic"
    _: KW_ONLY
    fdr: float | None = None
    fwer: float | None = None
    kernel: Kernels | None = None
    output_kernel: Kernels | None = None
    test: str = "spectral"
    permutations: int = 999

    @other_parameters_from(ks.hsic)
    def fit(self, X: Data, y: Data) -> Self:
        """Test each feature; returns the selector."""
        X, y = _checked(self, X, y)
        options = {name: x for name, x in self.get_params(deep=False).items() if x is not None}
        for own in ("method", "fdr", "fwer", "random_state"):
            options.pop(own, None)
        if choice("method", self.method, _SELECTORS) == "screen":  # which has one test
            del options["test"], options["permutations"]
        self.result_ = _SELECTORS[self.method](X, y, rng=self.random_state, **options)
        self.pvalues_ = self.result_._evidence()
        self.support_ = np.isin(self.result_.names, self.result_.selected(self.fdr, fwer=self.fwer))
        return self

    @property
    def scores_(self) -> Floats:
        """The size of each feature's influence."""
        check_is_fitted(self)
        return np.asarray(self.result_._sizes())

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = self.drop_missing
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class _Regressor(MultiOutputMixin, RegressorMixin, _Estimator):  # type: ignore[misc]
    _function: ClassVar[Callable[..., Any]]

    bounds: Bounds = None
    marginals: Marginals = None
    gradient_units: str = "inputs"

    @other_parameters_from(ks.emulate)
    def fit(self, X: Data, y: Data, gradients: Data = None) -> Self:
        """Fit the model; returns the estimator. X is this step's."""
        X, y = _checked(self, X, y, gradients)
        options = self.get_params(deep=False)
        options["rng"] = options.pop("random_state")
        self.result_ = type(self)._function(X, y, gradients, **options)
        self.result_._predictor()  # so that predicting changes nothing
        return self

    @other_parameters_from(ks.Emulator.predict)
    def predict(self, X: Data, return_std: bool = False) -> Any:
        """The outputs, shaped like y; with `return_std`, a pair."""
        points = self._points(X)
        return self.result_.predict(points, return_std, workers=self.workers)

    def _points(self, X: Data) -> Data:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, skip_check_array=_keeps_its_types(X))


@other_parameters_from(_Estimator, ks.emulate)
@dataclass(repr=False, eq=False)
class EmulatorRegressor(_Regressor):
    """`kernsens.emulate` as a regressor."""

    _function = ks.emulate


@dataclass(repr=False, eq=False, kw_only=True)
class _SubspaceRegressor(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Regressor):  # type: ignore[misc]
    metric: ArrayLike | None = None
    gradient_method: str = "surrogate"
    regressor: Regressor | None = None

    @property
    def _n_features_out(self) -> int:
        return int(self.result_.dim)

    @other_parameters_from(ks.ActiveSubspace.transform)
    def transform(self, X: Data) -> Floats:
        """The (n, dim) active variables."""
        points = self._points(X)
        return np.asarray(self.result_.transform(points, workers=self.workers))


@other_parameters_from(_Estimator, ks.active_subspace)
@dataclass(repr=False, eq=False)
class ActiveSubspaceRegressor(_SubspaceRegressor):
    """`kernsens.active_subspace` as a transformer and a regressor."""

    _function = ks.active_subspace

    dim: int | str = "cv"


@other_parameters_from(_Estimator, ks.nonlinear_active_subspace)
@dataclass(repr=False, eq=False)
class NonlinearActiveSubspaceRegressor(_SubspaceRegressor):
    """`kernsens.nonlinear_active_subspace` as a transformer and a regressor."""

    _function = ks.nonlinear_active_subspace

    dim: int | str = 1
    _: KW_ONLY
    method: str = "aligned"
    n_features: int = 1000
    lengthscale: ArrayLike | str = "auto"
    ridge: float | str | None = "auto"
    monotone: bool | None = None
    joint: bool | None = None
    measure: Measure = "gaussian"
