"""Events and weights on the output, for target and conditional analysis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from kernsens._base.types import Floats, Mask
from kernsens._base.validate import choice, finite, floats, same_runs
from kernsens.kernels.bandwidths import Outliers, Rule, bandwidths
from kernsens.runs.table import Table

Weighting: TypeAlias = Callable[[Any], ArrayLike]


@dataclass(frozen=True)
class Exceedance:
    """The event that the output lies above, or below, a threshold: a `target` or a `condition`.

    Parameters
    ----------
    threshold : float
        In the output's unit.
    side : {"above", "below"}
        Where the event lies.
    shape : {"step", "exponential", "logistic"}
        A run's weight: 1{z > 0}, exp(min(z, 0)/s) or 1/(1 + exp(−z/s)). Here z is its signed excess
        over the threshold, and s a fifth of the output's standard deviation, stray values aside.
    """

    threshold: float
    side: str = "above"
    shape: str = "step"

    def __post_init__(self) -> None:
        object.__setattr__(self, "threshold", finite("threshold", self.threshold))
        choice("side", self.side, ("above", "below"))
        choice("shape", self.shape, ("step", "exponential", "logistic"))

    def __call__(self, y: ArrayLike) -> NDArray[Any]:
        return self._weights(floats("y", y, (1, 2)))

    def _excess(self, values: Floats) -> Floats:
        return values - self.threshold if self.side == "above" else self.threshold - values

    def _weights(self, values: Floats) -> NDArray[Any]:
        """NaN stands for a run that an output lacks, and has no part in the others' weights."""
        excess = self._excess(values)
        inside = excess > 0
        if not inside.any() or not (excess <= 0).any():
            raise ValueError(
                f"y is {'always' if inside.any() else 'never'} {self.side} the threshold "
                f"{self.threshold:g}: it runs from {np.nanmin(values):g} to {np.nanmax(values):g}"
            )
        if self.shape == "step":
            return inside
        excess /= np.array([_deviation(column) for column in np.atleast_2d(values.T)]) / 5
        if self.shape == "logistic":
            return scipy.special.expit(excess)
        return np.exp(np.minimum(excess, 0))


def _deviation(column: Floats) -> float:
    ascending = np.sort(column[~np.isnan(column)])[None]
    return float(bandwidths(Rule.AUTO, ascending, 1, Outliers.STRAY)[0]) if ascending.size else 1.0


def recorded(function: Weighting | None) -> Exceedance | str | None:
    """What a result keeps of a target or condition. A function itself may not pickle."""
    if function is None or isinstance(function, Exceedance):
        return function
    return getattr(function, "__name__", type(function).__name__)


class Weighted(NamedTuple):
    """What a target or a condition makes of y."""

    values: NDArray[Any]
    event: Mask | None  # shaped like the values, if there is an event to be in


def weigh(argument: str, function: Weighting, outputs: Table) -> Weighted:
    """The function is given y in its own shape and labels, with NaN where an output lacks a run."""
    if not callable(function):
        raise TypeError(f"{argument} must be an Exceedance or a function of y; got {function!r}")
    columns = [
        codes if levels is None else np.array(levels)[codes.astype(np.intp)]
        for codes, levels in zip(outputs.by_column(), outputs.levels, strict=True)
    ]
    y = columns[0] if outputs.flat else np.column_stack(columns)
    if isinstance(function, Exceedance):
        numbers = floats("y", y, (1, 2), check=False)
        return Weighted(function._weights(numbers), function._excess(numbers) > 0)
    values = np.asarray(function(y))
    same_runs(outputs.n, f"{argument}(y)", len(np.atleast_1d(values)))
    is_indicator = values.dtype.kind in "fiub" and ((values == 0) | (values == 1)).all()
    return Weighted(values, values == 1 if is_indicator else None)


def condition_weights(condition: Weighted) -> Floats:
    """One weight per run, with a sum of 1."""
    weights = floats("condition(y)", condition.values, (1, 2))
    if weights.size != len(weights):
        raise ValueError(f"condition must give one weight per run; got shape {weights.shape}")
    if weights.min() < 0:
        raise ValueError(f"condition must not give negative weights; got {weights.min():g}")
    if (kept := np.count_nonzero(weights)) < 4:
        raise ValueError(f"the condition holds in {kept} runs, and HSIC needs at least 4")
    return weights.reshape(-1) / float(weights.sum())
