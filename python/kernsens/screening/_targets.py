"""Events and weights on the output, for target and conditional analysis."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from kernsens._standardise import bandwidths
from kernsens._table import Table, as_table
from kernsens._types import Floats
from kernsens._validate import choice, finite, floats, same_runs

Weighting: TypeAlias = Callable[[Any], ArrayLike]


@dataclass(frozen=True)
class Exceedance:
    """The event that the output lies above, or below, a threshold: a `target` or a `condition`.

    With z the signed excess over the threshold and s a fifth of the output's standard deviation
    (outliers aside), the shapes are "step" 1{z > 0}, "exponential" exp(min(z, 0)/s) and
    "logistic" 1/(1 + exp(−z/s)).
    """

    threshold: float
    side: str = "above"
    shape: str = "step"

    def __post_init__(self) -> None:
        object.__setattr__(self, "threshold", finite("threshold", self.threshold))
        choice("side", self.side, ("above", "below"))
        choice("shape", self.shape, ("step", "exponential", "logistic"))

    def __call__(self, y: ArrayLike) -> NDArray[Any]:
        values = floats("y", y, (1, 2))
        excess = values - self.threshold if self.side == "above" else self.threshold - values
        inside = excess > 0
        if inside.all() or not inside.any():
            raise ValueError(
                f"y is {'always' if inside.all() else 'never'} {self.side} the threshold "
                f"{self.threshold:g}: it runs from {values.min():g} to {values.max():g}"
            )
        if self.shape == "step":
            return inside
        ascending = np.sort(np.ascontiguousarray(np.atleast_2d(values.T)))
        excess /= bandwidths("auto", ascending) / 5
        if self.shape == "logistic":
            return scipy.special.expit(excess)
        return np.exp(np.minimum(excess, 0))


def recorded(function: Weighting | None) -> Exceedance | str | None:
    """What a result keeps of a target or condition. A function itself may not pickle."""
    if function is None or isinstance(function, Exceedance):
        return function
    return getattr(function, "__name__", type(function).__name__)


def apply_target(target: Weighting, outputs: Table, as_numbers: bool) -> Table:
    """The table of target(y). An event stays boolean, hence categorical, unless `as_numbers`."""
    values = _call("target", target, outputs)
    table = as_table(values + 0.0 if as_numbers and values.dtype == bool else values, "target(y)")
    return replace(table, names=outputs.names) if table.d == outputs.d else as_table(values, "y")


def condition_weights(condition: Weighting, outputs: Table) -> Floats:
    """One weight per run, with a sum of 1."""
    weights = floats("condition(y)", _call("condition", condition, outputs), (1, 2))
    if weights.size != outputs.n:
        raise ValueError(f"condition must give one weight per run; got shape {weights.shape}")
    if weights.min() < 0:
        raise ValueError(f"condition must not give negative weights; got {weights.min():g}")
    if (kept := np.count_nonzero(weights)) < 4:
        raise ValueError(f"the condition holds in {kept} runs, and HSIC needs at least 4")
    return weights.reshape(-1) / float(weights.sum())


def _call(name: str, function: Weighting, outputs: Table) -> NDArray[Any]:
    if not callable(function):
        raise TypeError(f"{name} must be an Exceedance or a function of y; got {function!r}")
    columns = [
        codes if levels is None else np.array(levels)[codes.astype(np.intp)]
        for codes, levels in zip(outputs.by_column(), outputs.levels, strict=True)
    ]
    result = np.asarray(function(columns[0] if outputs.flat else np.column_stack(columns)))
    same_runs(outputs.n, f"{name}(y)", len(np.atleast_1d(result)))
    return result
