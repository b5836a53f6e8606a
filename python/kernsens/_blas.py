"""Holds BLAS to one thread, so that its threads neither multiply ours nor change the bits."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any


@cache
def _libraries() -> tuple[Any, Any]:
    """Those whose limit holds for the whole process, and those with a limit per thread."""
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, seen only once it is loaded)
    from threadpoolctl import ThreadpoolController

    blas = ThreadpoolController().select(user_api="blas")
    own = {
        info["filepath"]: info["internal_api"] == "mkl" or info.get("threading_layer") == "openmp"
        for info in blas.info()
    }
    shared, local = ([path for path in own if own[path] == flag] for flag in (False, True))
    return blas.select(filepath=shared), blas.select(filepath=local)


class _SharedLimit:
    """The first of any overlapping callers sets it, and the last one lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._before: list[int] = []
        os.register_at_fork(after_in_child=self._renew_lock)

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._before = [lib.num_threads for lib in _libraries()[0].lib_controllers]
                self._set([1] * len(self._before))
            self._holders += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._set(self._before)

    def _set(self, counts: list[int]) -> None:
        libraries = _libraries()[0]
        if max(self._before, default=1) == 1:
            return
        for library, count in zip(libraries.lib_controllers, counts, strict=True):
            library.set_num_threads(count)
        # threadpoolctl reserves OpenBLAS for the thread that set it until one of its `with` blocks
        # ends there, and the last caller out may be on another thread.
        with libraries.limit(limits=None):
            pass


_shared_limit = _SharedLimit()


@contextmanager
def serial_blas() -> Iterator[None]:
    local = _libraries()[1]
    with _shared_limit, local.limit(limits=1) if local.lib_controllers else nullcontext():
        yield
