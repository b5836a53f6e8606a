"""The optional file of the inputs' bounds or laws."""

import math
from typing import Any

import numpy as np
import scipy

from kernsens._base.types import Floats
from kernsens._base.validate import choice
from kernsens.cli.reading.cells import without_unit
from kernsens.cli.reading.sheet import Column, Sheet
from kernsens.cli.study.names import letters
from kernsens.models.inputs.placement import LAWS

_HEADINGS = {
    "name": ("name", "names", "input", "parameter", "variable", "factor"),
    "lower": ("lower", "min", "low", "minimum", "lowerbound", "lb"),
    "upper": ("upper", "max", "high", "maximum", "upperbound", "ub"),
    "mean": ("mean", "mu"),
    "std": ("std", "sd", "sigma"),
    "law": ("law", "distribution", "dist"),
}
HEADINGS = [word for words in _HEADINGS.values() for word in words]
_SALIB_COLUMNS = ("name", "lower", "upper", "group", "law")
_SALIB_LAWS = {
    "unif": "uniform",
    "logunif": "log-uniform",
    "norm": "normal",
    "lognorm": "log-normal",
}
_ROUNDING = 5e-5  # the relative error of a bound written with five digits


class Bounds:
    """One row for each input or pattern. Without a header, the columns are SALib's."""

    def __init__(self, sheet: Sheet) -> None:
        columns = list(sheet.columns().values())
        self._columns = _by_heading(columns) if sheet.named else _by_position(columns)
        self.names = self._columns.get("name", columns[0])

    def law(self, row: int, runs: Floats) -> Any:
        """A SciPy distribution, for an input that took the values `runs`."""
        columns = self._columns
        written = letters(columns["law"].texts[row]) if "law" in columns else ""
        spellings = {letters(law): law for law in LAWS} | _SALIB_LAWS | {"": "uniform"}
        kind = spellings.get(written, written)
        # SALib keeps the parameters of every law where the bounds stand.
        bounded, salib = kind.endswith("uniform"), written in _SALIB_LAWS and "mean" not in columns
        keys = ("lower", "upper") if bounded or salib else ("mean", "std")
        a, b = (columns[key].only_numbers()[row] if key in columns else math.nan for key in keys)
        try:
            choice("the law", kind, LAWS)
            if not math.isfinite(a + b):
                raise ValueError(f"a {kind} law needs numbers in the columns {' and '.join(keys)}")
            return _bounded(kind, a, b, runs) if bounded else _normal(kind, a, b)
        except ValueError as error:
            raise ValueError(f"{self.names.place(row)}: {error}") from None


def _by_heading(columns: list[Column]) -> dict[str, Column]:
    roles = {word: role for role, words in _HEADINGS.items() for word in words}
    headings = {letters(without_unit(column.name)): column for column in reversed(columns)}
    return {roles[word]: column for word, column in headings.items() if word in roles}


def _by_position(columns: list[Column]) -> dict[str, Column]:
    found = dict(zip(_SALIB_COLUMNS, columns, strict=False))
    if "group" in found and "law" not in found:
        known = {*_SALIB_LAWS, *map(letters, LAWS)}
        if known & set(map(letters, found["group"].texts)):
            found["law"] = found.pop("group")
    return found


def _bounded(kind: str, lower: float, upper: float, runs: Floats) -> Any:
    """A bound that runs pass by no more than its rounding moves out to them."""
    if upper <= lower or (kind == "log-uniform" and lower <= 0):
        raise ValueError(f"no {kind} law has lower {lower:g} and upper {upper:g}")
    near = runs[(runs >= lower - _ROUNDING * abs(lower)) & (runs <= upper + _ROUNDING * abs(upper))]
    lower, upper = near.min(initial=lower), near.max(initial=upper)
    if kind == "log-uniform":
        return scipy.stats.loguniform(lower, upper)
    if lower + (width := upper - lower) < upper:  # by rounding
        width = np.nextafter(width, np.inf)
    return scipy.stats.uniform(lower, width)


def _normal(kind: str, mean: float, std: float) -> Any:
    """A log-normal's mean and std are those of its logarithm."""
    if std <= 0:
        raise ValueError(f"no {kind} law has mean {mean:g} and std {std:g}")
    if kind == "normal":
        return scipy.stats.norm(mean, std)
    return scipy.stats.lognorm(std, scale=math.exp(mean))
