"""What a model's `sobol`, `effects`, `exceedance`, `minimize` and `maximize` return."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernsens._base.result import Columns, Result, printable
from kernsens._base.types import Floats
from kernsens.runs.events import Exceedance

_FLAT, _TURN = 2.0, 0.1  # standard errors; a share of an effect's range


@dataclass(frozen=True, repr=False, eq=False)
class SobolIndices(Result):
    """Shares of the output's variance.

    Attributes
    ----------
    names, output_names : list of str
        Of the inputs and the outputs. If y had columns, each array has a row for each output.
    first_order, total_order : ndarray of shape (d,)
        What each input explains alone, and what is lost without it.
    first_order_stderr, total_order_stderr : ndarray of shape (d,)
        1.96 of them on either side give a 95% interval.
    second_order : ndarray of shape (d, d)
        What two inputs explain together beyond their first orders. It is symmetric, and 0 outside
        the ten inputs that interact most. For dependent inputs it can be negative.
    """

    names: list[str]
    output_names: list[str]
    first_order: Floats
    total_order: Floats
    first_order_stderr: Floats
    total_order_stderr: Floats
    second_order: Floats

    def _title(self) -> str:
        return "Sobol' indices: shares of the variance"

    def _columns(self) -> Columns:
        outputs = [name for name in self.output_names for _ in self.names]
        columns: Columns = {"output": outputs} if self.first_order.ndim > 1 else {}
        fields = "first_order", "first_order_stderr", "total_order", "total_order_stderr"
        columns["input"] = self.names * len(self.output_names)
        return columns | {name: getattr(self, name).ravel() for name in fields}


@dataclass(frozen=True, repr=False, eq=False)
class Effects(Result):
    """The mean output as each input moves. Each dict goes by the input's name.

    Attributes
    ----------
    names : list of str
        Of the inputs, from the one whose effect has the widest range.
    output_name : str
        Of the output.
    values : dict of ndarray
        The values of the input, or its labels.
    mean, lower, upper : dict of ndarray
        The mean output at each, and the ends of a 95% band.
    """

    names: list[str]
    output_name: str
    values: dict[str, NDArray[Any]]
    mean: dict[str, Floats]
    lower: dict[str, Floats]
    upper: dict[str, Floats]

    def _title(self) -> str:
        return f"Mean effects on {printable(self.output_name)}"

    def _columns(self) -> Columns:
        return {
            "input": self.names,
            "shape": list(map(self._shape, self.names)),
            "least": [float(self.mean[name].min()) for name in self.names],
            "greatest": [float(self.mean[name].max()) for name in self.names],
        }

    def _shape(self, name: str) -> str:
        """What the output does as the input grows."""
        values, mean = self.values[name], self.mean[name]
        doubt = float(np.median(self.upper[name] - self.lower[name])) / 2
        largest = max(np.ptp(other) for other in self.mean.values())
        if np.ptp(mean) <= max(doubt / _FLAT, 1e-3 * largest):
            return "is flat"
        if values.dtype == object:
            return f"is highest for {values[mean.argmax()]} and lowest for {values[mean.argmin()]}"
        turns, extreme, least = [0], mean[0], _TURN * np.ptp(mean)
        for value in mean:
            if turns[-1] * (value - extreme) > 0:
                extreme = value
            elif abs(value - extreme) > least:
                turns, extreme = [*turns, int(np.sign(value - extreme))], value
        if len(turns) > 3:
            return "rises and falls by turns"
        return ", then ".join("rises" if turn > 0 else "falls" for turn in turns[1:])


@dataclass(frozen=True, repr=False, eq=False)
class Risk(Result):
    """How likely a run is to pass a threshold.

    Attributes
    ----------
    output_name : str
        Of the output.
    event : Exceedance
        The threshold and its side.
    given : dict
        The inputs that were fixed.
    probability : float
        Over the other inputs' law, and any noise.
    interval : tuple of float
        95%, for the model's error, the integration and any estimated laws.
    """

    output_name: str
    event: Exceedance
    given: dict[str, Any]
    probability: float
    interval: tuple[float, float]

    def _title(self) -> str:
        given = ", ".join(f"{name} = {value}" for name, value in self.given.items())
        event = f"{self.output_name} is {self.event.side} {self.event.threshold:g}"
        return printable(f"The probability that {event}" + f", given {given}" * bool(given))

    def _columns(self) -> Columns:
        low, high = self.interval
        return {
            "output": [self.output_name],
            "probability": [self.probability],
            "lower": [low],
            "upper": [high],
        }


@dataclass(frozen=True, repr=False, eq=False)
class Optimum(Result):
    """The best inputs that the model can vouch for.

    Attributes
    ----------
    names : list of str
        Of the inputs.
    output_name, goal : str
        The output, and "minimize" or "maximize".
    x : ndarray of shape (d,)
        Within the bounds. With categorical inputs it holds objects.
    y, std : float
        What `predict` gives there: the output, and its standard deviation.
    """

    names: list[str]
    output_name: str
    goal: str
    x: NDArray[Any]
    y: float
    std: float
    _places: Floats  # of x, from 0 at each lower bound to 1 at the upper

    def _title(self) -> str:
        kind = "least" if self.goal == "minimize" else "greatest"
        return f"The {kind} {printable(self.output_name)} is {self.y:.4g} ± {self.std:.2g}, at"

    def _columns(self) -> Columns:
        return {"input": self.names, "x": self.x.tolist()}
