"""Checks on arguments, and the wording of the errors and warnings that they give."""

import difflib
import inspect
import math
import numbers
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import Enum
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernsens._base.platform import memory_limit
from kernsens._base.types import Floats, Mask, Seed

T = TypeVar("T")
E = TypeVar("E", bound=Enum)

DEVIATIONS_95 = 1.96  # on either side of a 95% interval

_OUR_FRAMES = ("kernsens", "contextlib")  # the latter wraps our functions


class KernsensWarning(UserWarning):
    """A result is undefined or doubtful, for the reason given."""


def warn(message: str) -> None:
    """Warn at the caller's line, however deep in the package the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _OUR_FRAMES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, KernsensWarning, stacklevel=level)


def listing(items: Iterable[object], most: int = 5) -> str:
    """'a, b, c and 7 more'."""
    words = [str(item) for item in items]
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def counted(count: int, noun: str) -> str:
    """'1 run', '2,000 runs'."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def suggestion(word: object, known: Iterable[str]) -> str:
    """'; did you mean ...?', or nothing."""
    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(str(word).casefold(), by_folded, n=1)
    return f"; did you mean {by_folded[close[0]]!r}?" if close else ""


def choice(name: str, value: T, options: Collection[object]) -> T:
    if not isinstance(value, str | numbers.Real | None) or value not in options:
        valid = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {valid}; got {value!r}")
    return value


def member(name: str, value: object, options: type[E]) -> E:
    return options(choice(name, value, [option.value for option in options]))


def integer(name: str, value: object, minimum: int = 1, maximum: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer; got {value!r}")
    if not minimum <= int(value) <= maximum:
        limits = f"at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
        raise ValueError(f"{name} must be {limits}; got {value}")
    return int(value)


def finite(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number; got {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite; got {value}")
    return float(value)


def positive(name: str, value: object, maximum: float = math.inf) -> float:
    number = finite(name, value)
    if not 0 < number <= maximum:
        limit = "" if maximum == math.inf else f" and at most {maximum:g}"
        raise ValueError(f"{name} must be positive{limit}; got {value}")
    return number


def seed_from(rng: Seed) -> int:
    """Without `rng` the seed is fixed, so that an analysis repeats."""
    return 0 if rng is None else int(np.random.default_rng(rng).integers(2**63))


class Gap(NamedTuple):
    """The runs that lack a finite value, or a label, in one column."""

    column: int
    place: str  # the column, as a message names it
    rows: Mask


def refuse_gaps(gaps: Iterable[Gap], advice: str = "") -> None:
    for gap in gaps:
        if (rows := np.flatnonzero(gap.rows)).size:
            where = f"row{'s' * (len(rows) > 1)} {listing(rows)}"
            raise ValueError(
                f"{gap.place} has a NaN, infinite or missing value in {where} (from 0){advice}"
            )


def surely_finite(values: NDArray[Any]) -> bool:
    """One pass without a temporary. False may also mean that the sum overflowed."""
    with np.errstate(over="ignore", invalid="ignore"):
        return values.dtype.kind != "f" or bool(np.isfinite(values.sum()))


def floats(name: str, value: ArrayLike, ndim: Collection[int], *, check: bool = True) -> Floats:
    """A finite, C-ordered float64 array, copied only if it has to be.

    With `check=False` the caller looks for gaps itself, say if its own sums come out non-finite.
    """
    if np.iscomplexobj(value):
        raise TypeError(f"{name} must be real, not complex")
    try:
        if isinstance(value, np.ma.MaskedArray):
            value = np.ma.filled(value.astype(np.float64), np.nan)
        array = np.asarray(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    if array.ndim not in ndim:
        wanted = " or ".join(map(str, ndim))
        raise ValueError(f"{name} must have {wanted} dimensions; got shape {array.shape}")
    if check:
        refuse_gaps(array_gaps(name, array))
    return array


def array_gaps(name: str, array: NDArray[Any], columns: Sequence[str] = ()) -> Iterator[Gap]:
    """Runs go along the first axis, and columns along the last."""
    if surely_finite(array):
        return
    if array.ndim < 2:
        yield Gap(0, name, ~np.isfinite(array).reshape(-1))
        return
    for j in range(array.shape[-1]):
        rows = ~np.isfinite(array[..., j]).reshape(len(array), -1).all(axis=1)
        yield Gap(j, f"column {columns[j] if columns else j!r} of {name}", rows)


def same_runs(n: int, name: str, rows: int) -> None:
    if rows != n:
        raise ValueError(f"X has {n} runs but {name} has {rows}: each needs one row per run")


def require_memory(what: str, n_bytes: float) -> None:
    """Refuse at once what could only end in swapping or in the out-of-memory killer."""
    if n_bytes < 2**27:
        return
    if n_bytes > (limit := memory_limit()):
        raise MemoryError(
            f"{what} would need {n_bytes / 1e9:,.1f} GB; this process may use {limit / 1e9:,.1f} GB"
        )
