"""Events and weights on the output, for target and conditional analysis."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernsens._base.types import Floats, Mask
from kernsens._base.validate import floats, same_runs
from kernsens.runs.events import Exceedance
from kernsens.runs.table import Table

Weighting: TypeAlias = Callable[[Any], ArrayLike]


def recorded(function: Weighting | None) -> Exceedance | str | None:
    """What a result keeps of a target or condition. A function itself may not pickle."""
    if function is None or isinstance(function, Exceedance):
        return function
    return getattr(function, "__name__", type(function).__name__)


class Weighted(NamedTuple):
    """What a target or a condition makes of y."""

    values: NDArray[Any]
    event: Mask | None  # shaped like the values, if there is an event to be in


def in_own_terms(outputs: Table) -> NDArray[Any]:
    """y in its own shape and labels."""
    columns = [
        codes if levels is None else np.array(levels)[codes.astype(np.intp)]
        for codes, levels in zip(outputs.by_column(), outputs.levels, strict=True)
    ]
    return columns[0] if outputs.flat else np.column_stack(columns)


def weigh(argument: str, function: Weighting, outputs: Table) -> Weighted:
    """The function is given NaN where an output lacks a run."""
    if not callable(function):
        raise TypeError(f"{argument} must be an Exceedance or a function of y; got {function!r}")
    y = in_own_terms(outputs)
    if isinstance(function, Exceedance):
        numbers = floats("y", y, (1, 2), check=False)
        return Weighted(
            function._weights(function._checked(numbers)), function._excess(numbers) > 0
        )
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
