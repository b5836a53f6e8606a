"""How far a whole call has come: a bar on standard error, and word of a long wait beforehand.

A call is a series of stages, each with an estimate of its time. Only some are known at the start,
so each stage takes its share of what is left of the bar.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from kernsens._base.types import Progress
from kernsens._base.validate import warn

_LONG_WAIT = 60.0  # seconds
_UNFORESEEN_SECONDS, _UNFORESEEN_SHARE = 0.5, 0.1  # for which the bar always keeps room
_PATIENCE = 1.0  # seconds of work before an unrequested bar appears
_REDRAW = 0.1
_WIDTH = 24  # of the bar, and of its label


class Call:
    def __init__(self) -> None:
        self._start = time.monotonic()
        self._ahead = 0.0  # the seconds of the stages that are expected
        self._share = 0.0
        self._busy = self._announced = False
        self._line = ""
        self._drawn = -_REDRAW  # when it last was

    def expect(self, seconds: float, advice: str = "") -> None:
        """Stages of so many seconds are to come."""
        self._ahead += seconds
        if self._ahead > _LONG_WAIT and not self._announced:
            self._announced = True
            warn(f"this will take about {_roughly(self._ahead)}{advice}")

    @contextmanager
    def stage(
        self, progress: Progress, label: str, count: int, seconds: float
    ) -> Iterator[Callable[[int], object]]:
        """Yields what to call with the number of finished tasks. A stage within one is silent."""
        if self._busy:
            yield lambda done: None
            return
        self.expect(max(seconds - self._ahead, 0))
        self._ahead -= seconds
        later = max(self._ahead, _UNFORESEEN_SECONDS, _UNFORESEEN_SHARE * seconds)
        start, length = self._share, (1 - self._share) * seconds / (seconds + later)

        def report(done: int) -> None:
            self._share = start + length * done / count
            if callable(progress):
                progress(label, done, count)
            elif progress is not False:
                self._draw(label, bool(progress))

        self._busy, self._drawn = True, -_REDRAW
        try:
            yield report
        finally:
            self._busy = False

    def erase(self) -> None:
        if self._line:
            print(f"\r{'':{len(self._line)}}\r", end="", file=sys.stderr, flush=True)

    def _draw(self, label: str, asked: bool) -> None:
        spent, share = time.monotonic() - self._start, self._share
        if spent < self._drawn + _REDRAW or not sys.stderr:
            return
        if asked or (spent >= _PATIENCE and sys.stderr.isatty()):
            left = timedelta(seconds=round(spent * (1 - share) / max(share, 1e-3)))
            bar = f"[{'#' * int(_WIDTH * share):-<{_WIDTH}}] {share:4.0%}, {left} left"
            self._drawn, self._line = spent, f"{label:>{_WIDTH}} {bar}".ljust(len(self._line))
            print(f"\r{self._line}", end="", file=sys.stderr, flush=True)


_current: ContextVar[Call | None] = ContextVar("call", default=None)


@contextmanager
def whole_call() -> Iterator[Call]:
    """The call that this is part of, or else a new one. It also decorates a function."""
    if call := _current.get():
        yield call
        return
    token = _current.set(call := Call())
    try:
        yield call
    finally:
        _current.reset(token)
        call.erase()


def _roughly(seconds: float) -> str:
    for unit, size in ("days", 86400), ("hours", 3600):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds / 60:.0f} minutes" if seconds >= 90 else "a minute"
