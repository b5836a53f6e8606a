"""A one-line progress bar on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from kernsens._base.types import Progress

_PATIENCE = 1.0  # seconds of work before an unrequested bar appears
_REDRAW = 0.1
_WIDTH = 24


@contextmanager
def reporter(progress: Progress, label: str, total: int) -> Iterator[Callable[[int], object]]:
    """Yield the function to call with the number of finished tasks.

    `progress` is True (a bar), False (nothing), None (a bar for long work on a terminal) or a
    function of (label, done, total).
    """
    if callable(progress):
        yield lambda done: progress(label, done, total)
        return
    if not (progress or (progress is None and sys.stderr and sys.stderr.isatty())):
        yield lambda done: None
        return

    start = time.monotonic()
    due = start if progress else start + _PATIENCE
    line = ""

    def draw(done: int) -> None:
        nonlocal due, line
        now = time.monotonic()
        if now >= due:
            due = now + _REDRAW
            left = timedelta(seconds=round((now - start) * (total - done) / done))
            bar = "#" * (_WIDTH * done // total)
            line = f"{label} [{bar:-<{_WIDTH}}] {done / total:4.0%}, {left} left".ljust(len(line))
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    try:
        yield draw
    finally:
        if line:
            print(f"\r{'':{len(line)}}\r", end="", file=sys.stderr, flush=True)
