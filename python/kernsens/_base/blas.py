"""Holds BLAS to one thread, so that its threads neither multiply ours nor change the bits.

threadpoolctl finds the libraries, but MKL and OpenBLAS are then called directly. Its own setters
differ between versions in whether they act on one thread or on all, and from 3.8 they do nothing
to OpenBLAS while another thread has set a limit.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any, NamedTuple

SERIAL_ENVIRONMENT = {  # for a new process; VECLIB is Apple's Accelerate
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "BLIS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
}


class _Setting(NamedTuple):
    """A library's number of threads."""

    get: Callable[[], int]
    set: Callable[[int], object]

    def swap(self, count: int) -> int:
        before = self.get()
        self.set(count)
        return before


class _Libraries(NamedTuple):
    process_wide: list[_Setting]
    per_thread: list[Callable[[int], int]]  # each sets a number and returns the one before


@cache
def _libraries() -> _Libraries:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, seen only once it is loaded)
    from threadpoolctl import ThreadpoolController

    found = _Libraries([], [])
    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        symbols = library.dynlib
        if library.internal_api == "mkl":
            found.per_thread.append(symbols.MKL_Set_Num_Threads_Local)
        elif library.internal_api != "openblas":
            found.process_wide.append(_Setting(library.get_num_threads, library.set_num_threads))
        elif library.threading_layer == "openmp" and hasattr(symbols, "omp_set_num_threads"):
            openmp = _Setting(symbols.omp_get_max_threads, symbols.omp_set_num_threads)
            found.per_thread.append(openmp.swap)
        else:
            found.process_wide.append(_openblas_setting(library))
    return found


def _openblas_setting(library: Any) -> _Setting:
    """Each build has its own prefix and suffix to openblas_get_num_threads."""
    symbol = partial(getattr, library.dynlib)
    getter = next(name for name in library.check_symbols if symbol(name, None))
    return _Setting(symbol(getter), symbol(getter.replace("_get_", "_set_")))


class _SharedLimit:
    """On the process-wide settings. It lasts until the last of any overlapping callers is done."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: set[object] = set()
        self._before: list[tuple[_Setting, int]] = []

    def hold(self, holder: object, settings: list[_Setting]) -> None:
        with self._lock:
            self._holders.add(holder)
            for setting in settings:
                if (count := setting.get()) > 1:
                    self._before.append((setting, count))
                    setting.set(1)

    def release(self, holder: object) -> None:
        with self._lock:
            self._holders.discard(holder)
            if not self._holders:
                self._restore()

    def reset_after_fork(self) -> None:
        """The holders' calls will never end in the child."""
        self._lock, self._holders = threading.Lock(), set()
        self._restore()

    def _restore(self) -> None:
        """To the number that was last set by someone else, be it while we held the limit."""
        for setting, count in reversed(self._before):
            if setting.get() == 1:
                setting.set(count)
        self._before.clear()


_shared_limit = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared_limit.reset_after_fork)


@contextmanager
def serial_blas() -> Iterator[None]:
    libraries = _libraries()
    with ExitStack() as call:
        call.callback(_shared_limit.release, call)
        _shared_limit.hold(call, libraries.process_wide)
        for swap in libraries.per_thread:
            call.callback(swap, swap(1))
        yield
