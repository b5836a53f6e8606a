"""The response surface on the active variables."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.blas import serial_blas
from kernsens._base.types import Floats
from kernsens._base.validate import floats
from kernsens.models import gaussian_process
from kernsens.models.gaussian_process import THOROUGH, Effort, GaussianProcess
from kernsens.runs.frames import columns_by_name, labelled_columns, require_same_order

T = TypeVar("T")


class Regressor(Protocol):
    """As in scikit-learn."""

    def fit(self, X: Any, y: Any, /) -> object: ...

    def predict(self, X: Any, /) -> Any: ...


class Lazy(Generic[T]):
    """A value that is computed on first use, since many callers never ask for it.

    The function must be pure: two threads may then both compute it, harmlessly.
    """

    _value: T

    def __init__(self, function: Callable[[], T] | None) -> None:
        self._function = function

    @classmethod
    def of(cls, value: T) -> "Lazy[T]":
        lazy = cls(None)
        lazy._value = value
        return lazy

    @property
    def ready(self) -> bool:
        return self._function is None

    def get(self) -> T:
        if function := self._function:
            with serial_blas():
                self._value, self._function = function(), None  # which lets go of the runs
        return self._value


@dataclass(frozen=True)
class UserSurface:
    regressor: Any

    def mean(self, x: Floats) -> Floats:
        return np.reshape(self.regressor.predict(x), (len(x), -1))

    def deviation(self, x: Floats, least_noise: Floats | float) -> Floats:
        """The regressor's own word is taken, whatever the noise."""
        try:
            return np.reshape(self.regressor.predict(x, return_std=True)[1], (len(x), -1))
        except TypeError:
            raise ValueError(
                f"{type(self.regressor).__name__} gives no standard deviation"
            ) from None


Surface = GaussianProcess | UserSurface


def checked_regressor(regressor: Regressor | None) -> Regressor | None:
    if regressor is not None and not (hasattr(regressor, "fit") and hasattr(regressor, "predict")):
        raise TypeError(f"regressor must have fit and predict methods; got {regressor!r}")
    return copy.deepcopy(regressor)


def fit_surface(
    active: Floats, y: Floats, regressor: Regressor | None, effort: Effort = THOROUGH
) -> Surface:
    if regressor is None:
        return gaussian_process.fit(active, y, effort)
    regressor = copy.deepcopy(regressor)
    regressor.fit(active.copy(), (y[:, 0] if y.shape[1] == 1 else y).copy())
    return UserSurface(regressor)


def rrmse(y: ArrayLike, prediction: ArrayLike, centered: bool = True) -> float:
    """The relative root-mean-square error ‖y − prediction‖ / ‖y − mean(y)‖.

    Parameters
    ----------
    y, prediction : array_like or data frame of shape (n,) or (n, q)
        The true outputs, and a model's.
    centered : bool
        If False the divisor is ‖y‖, as in much of the literature, which flatters any output that
        is far from zero.

    Returns
    -------
    float
        Centred, it is 1 for predicting the mean.

    Examples
    --------
    >>> rrmse([1.0, 3.0], [2.0, 2.0])
    1.0
    """
    require_same_order({"y": y, "prediction": prediction})
    if names := [name for name, _ in labelled_columns(y) or []]:
        prediction = columns_by_name(prediction, names)
    truth, guess = floats("y", y, (1, 2)), floats("prediction", prediction, (1, 2))
    if truth.size != guess.size or len(truth) != len(guess) or not truth.size:
        raise ValueError(f"y has the shape {truth.shape}, but prediction has {guess.shape}")
    unit = np.abs(truth).max() or 1.0  # so that no square overflows
    truth, guess = truth / unit, guess / unit
    size = np.linalg.norm(truth - truth.mean(axis=0) if centered else truth)
    if size == 0 or (centered and (truth == truth[0]).all()):
        raise ValueError(f"y is {'constant' if centered else 'zero'}: no error is relative to that")
    return float(np.linalg.norm(truth - guess.reshape(truth.shape)) / size)
