"""The one rule for failed runs: those that lack a value, or have a code in place of an output."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kernsens._base.types import Floats, Mask
from kernsens._base.validate import Gap, listing, refuse_gaps, warn
from kernsens.runs.table import Table

FailureCodes: TypeAlias = str | Iterable[Any]

DROP_ADVICE = "; drop_missing=True leaves out such runs"

_HUGE = 1e20
_MOST_CODES = 8  # in one output
_LONE_CLEARANCE = 1e6  # a heavy tail can put one huge value this many ranges from the rest, no more


def _runs_of_nines() -> frozenset[float]:
    """99, 99.9, 999, 9.99e9, ... up to `_HUGE`, also as single precision stores them."""
    typed = [float(f"9.{'9' * more}e{power}") for more in range(1, 15) for power in range(1, 20)]
    single = (float(np.float32(value)) for value in typed)
    return frozenset([*typed, *(value for value in single if f"{value:.6e}"[0] == "9")])


_NINES = _runs_of_nines()


@dataclass(frozen=True)
class FailureRule:
    """The `drop_missing` and `failure_codes` arguments."""

    drop_missing: bool
    codes: tuple[Any, ...] | None  # None to look for them

    @classmethod
    def of(cls, drop_missing: bool, failure_codes: FailureCodes) -> "FailureRule":
        if not isinstance(drop_missing, bool | np.bool_):
            raise TypeError(f"drop_missing must be True or False; got {drop_missing!r}")
        if isinstance(failure_codes, str) and failure_codes == "auto":
            return cls(bool(drop_missing), None)
        if isinstance(failure_codes, str) or not isinstance(failure_codes, Iterable):
            raise TypeError(
                f"failure_codes must be 'auto' or a list of values, which may be empty; "
                f"got {failure_codes!r}"
            )
        return cls(bool(drop_missing), tuple(failure_codes))

    def failed_outputs(self, outputs: Table, ignored: Mask) -> dict[int, Mask]:
        """For each output that some runs lack, those runs. The `ignored` ones are out already."""
        codes = self.codes_in(outputs, ignored)
        failed = _holding(outputs, codes)
        coded = any_of(failed.values(), outputs.n) & ~ignored
        if self.codes is None and coded.any():
            warn(
                f"left out {coded.sum():,} of {outputs.n:,} runs, whose output is "
                f"{listing(f'{code:.7g}' for code in codes)}: it looks like the code of a failed "
                "run. If it is a real result, failure_codes=[] keeps them"
            )
        for gap in self.allowed(outputs.gaps("y"), coded | ignored):
            failed[gap.column] = failed.get(gap.column, False) | gap.rows
        return failed

    def codes_in(self, outputs: Table, ignored: Mask | None = None) -> tuple[Any, ...]:
        ignored = np.zeros(outputs.n, bool) if ignored is None else ignored
        return _found_codes(outputs, ignored) if self.codes is None else self.codes

    def codes_beyond(self, outputs: Table, ranges: Floats) -> tuple[Any, ...]:
        """The same in a batch of a stream, given the (2, q) ranges of good runs."""
        if self.codes is not None:
            return self.codes
        codes = set()
        for column, levels, (low, high) in zip(
            outputs.columns, outputs.levels, ranges.T.tolist(), strict=True
        ):
            least, most = 2 * low - high, 2 * high - low
            if levels is None and low < high and not least <= column.min() <= column.max() <= most:
                far = column[(column < least) | (column > most)]
                codes |= {
                    value
                    for value in np.unique(far[np.isfinite(far)]).astype(np.float64).tolist()
                    if _looks_like_code(value) and _is_clear(value, 1, low, high)
                }
        return tuple(sorted(codes))

    def lost(self, inputs: Table, outputs: Table, codes: tuple[Any, ...]) -> Mask:
        """The runs that have one of the codes, or lack any value."""
        coded = any_of(_holding(outputs, codes).values(), outputs.n)
        gaps = self.allowed([*outputs.gaps("y"), *inputs.gaps()], coded)
        return coded | any_of((gap.rows for gap in gaps), outputs.n)

    def allowed(self, gaps: Iterable[Gap], excused: Mask) -> list[Gap]:
        """The gaps, if their runs may be left out. Those of `excused` runs always may."""
        listed = list(gaps)
        if not self.drop_missing:
            refuse_gaps((gap._replace(rows=gap.rows & ~excused) for gap in listed), DROP_ADVICE)
        return listed


KEEP_ALL = FailureRule(drop_missing=False, codes=())


def any_of(masks: Iterable[Mask], n: int) -> Mask:
    union = np.zeros(n, bool)
    for mask in masks:
        union |= mask
    return union


def _holding(outputs: Table, codes: tuple[Any, ...]) -> dict[int, Mask]:
    """For each output that takes any of the codes, the runs in which it does."""
    if not codes:
        return {}
    numeric = [float(code) for code in codes if isinstance(code, numbers.Real)]
    if len(numeric) < len(codes) and not any(outputs.categorical):
        raise TypeError(f"failure_codes must list numbers, as y holds; got {list(codes)!r}")
    found = {}
    for j, (column, levels) in enumerate(zip(outputs.columns, outputs.levels, strict=True)):
        if levels is None:
            with np.errstate(over="ignore"):  # a float is compared in the column's own precision
                matches = [np.isnan(column) if math.isnan(c) else column == c for c in numeric]
        else:
            matches = [column == place for place, level in enumerate(levels) if level in codes]
        if (rows := any_of(matches, outputs.n)).any():
            found[j] = rows
    return found


def _found_codes(outputs: Table, ignored: Mask) -> tuple[float, ...]:
    """A code that one output gives away counts in all of them."""
    codes: set[float] = set()
    for column, ends in zip(outputs.columns, outputs.ranges.T.tolist(), strict=True):
        if any(map(_looks_like_code, ends)):
            codes.update(_clear_codes(column[np.isfinite(column) & ~ignored]))
    return tuple(sorted(codes))


def _looks_like_code(value: float) -> bool:
    return abs(value) in _NINES or abs(value) >= _HUGE


def _clear_codes(values: NDArray[Any]) -> list[float]:
    """The most of the extreme values that all look like codes and stand clear of the others."""
    distinct, counts = np.unique(values.astype(np.float64), return_counts=True)
    if len(distinct) < 3:  # with less than two other values, nothing says what is far
        return []
    middle = distinct[len(distinct) // 2]
    outermost = np.argsort(-np.abs(distinct / 2 - middle / 2))[:_MOST_CODES]
    for count in range(min(len(outermost), len(distinct) - 2), 0, -1):
        places = outermost[:count]
        suspects = distinct[places].tolist()
        if all(map(_looks_like_code, suspects)) and not _crowded(suspects):
            low, high = np.delete(distinct, places)[[0, -1]].tolist()
            if all(
                _is_clear(value, repeats, low, high)
                for value, repeats in zip(suspects, counts[places], strict=True)
            ):
                return list(suspects)
    return []


def _crowded(suspects: list[float]) -> bool:
    """Huge values of a like size are results in large units."""
    huge = [value for value in suspects if abs(value) >= _HUGE]
    return any(1 < a / b < 9 for a in huge for b in huge)


def _is_clear(value: float, repeats: int, low: float, high: float) -> bool:
    """Whether it is far enough from the range of the other outputs to be a code."""
    clearance = 1.0 if abs(value) in _NINES or repeats > 1 else _LONE_CLEARANCE
    return max(low - value, value - high) > clearance * (high - low)
