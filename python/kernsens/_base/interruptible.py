"""Linear algebra that Ctrl-C can stop, although a call to BLAS or LAPACK can't be broken off."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from kernsens._base.blas import SERIAL_ENVIRONMENT
from kernsens._base.costs import COSTS
from kernsens._base.schedule import checkpoint, spans
from kernsens._base.types import Floats

T = TypeVar("T")

# At the full speed of BLAS. A busy or older machine may take twice as long.
_STEP_SECONDS = 0.1
_LONGEST_CALL_SECONDS = 0.3  # a few times what starting a process costs
_POLL_SECONDS = 0.05
_STRIP_ROWS = 4096
_CHILD = """
import pickle, sys
try:
    function, arguments = pickle.load(sys.stdin.buffer)
    outcome = function(*arguments)
except Exception as error:
    outcome = error
pickle.dump(outcome, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
"""


def steps(count: int, multiply_adds_each: float) -> list[slice]:
    """`spans` of range(count) that are each soon done."""
    seconds_each = COSTS.blas * max(multiply_adds_each, 1)
    return spans(count, max(int(_STEP_SECONDS / seconds_each), 1))


def product(left: Floats, right: Floats) -> Floats:
    """left @ right, for matrices."""
    result = np.empty((len(left), right.shape[1]))
    for rows in steps(len(left), right.size):
        checkpoint()
        np.matmul(left[rows], right, out=result[rows])
    return result


def squares(rows: Floats) -> Floats:
    """rows.mT @ rows."""
    n, d = rows.shape[-2:]
    if rows.size * d / 2 * COSTS.blas < _STEP_SECONDS:
        return rows.mT @ rows
    total = np.zeros((*rows.shape[:-2], d, d))
    for panel in steps(d, rows.size / n * min(n, _STRIP_ROWS)):
        for strip in spans(n, _STRIP_ROWS):
            checkpoint()
            columns = rows[..., strip, panel]
            total[..., panel, panel] += columns.mT @ columns  # symmetric, so at half the cost
            total[..., panel, : panel.start] += columns.mT @ rows[..., strip, : panel.start]
        total[..., : panel.start, panel] = total[..., panel, : panel.start].mT
    return total


def call(function: Callable[..., T], *arguments: object, multiply_adds: float) -> T:
    """function(*arguments), for a function of NumPy's or SciPy's that works on arrays alone.

    A long call runs in a child process, which can be killed. A thread could only be abandoned, and
    would still be inside BLAS when its threads are given back, or at a fork, or at exit.
    """
    # Where Python is embedded or frozen, the executable is the host application.
    can_start_python = os.path.basename(sys.executable or "").lower().startswith("python")
    if multiply_adds * COSTS.blas < _LONGEST_CALL_SECONDS or not can_start_python:
        checkpoint()
        return function(*arguments)
    path = os.pathsep.join(map(str, sys.path))
    with (
        subprocess.Popen(
            [sys.executable, "-P", "-c", _CHILD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | SERIAL_ENVIRONMENT | {"PYTHONPATH": path},
            start_new_session=True,  # what Ctrl-C does is for our own handler to say
        ) as child,
        ThreadPoolExecutor(1, "kernsens") as messenger,
    ):
        try:
            reply = messenger.submit(_exchange, child, (function, arguments))
            while not wait([reply], _POLL_SECONDS).done:
                checkpoint()
        finally:
            child.kill()
    outcome: T | Exception = reply.result()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _exchange(child: "subprocess.Popen[bytes]", request: object) -> Any:
    assert child.stdin and child.stdout  # noqa: PT018
    with suppress(BrokenPipeError), child.stdin:  # the reply, or its absence, says why
        pickle.dump(request, child.stdin, pickle.HIGHEST_PROTOCOL)
    try:
        return pickle.load(child.stdout)
    except (EOFError, pickle.UnpicklingError):
        raise ChildProcessError(
            f"the process that factored a large matrix ended with status {child.wait()}; "
            "it may have run out of memory"
        ) from None
