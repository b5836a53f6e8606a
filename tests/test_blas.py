"""BLAS has one thread during a call, and is left as it was found. Any BLAS will do for these."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS)
import threadpoolctl

from kernsens._base import blas
from kernsens._base.blas import serial_blas


def blas_threads():
    return {i["num_threads"] for i in threadpoolctl.threadpool_info() if i["user_api"] == "blas"}


def limit(threads):
    return threadpoolctl.threadpool_limits(threads, "blas")


@pytest.fixture(autouse=True)
def found():
    """More than one thread, set from a thread that then lets go of the setting."""
    original = max(blas_threads(), default=1)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit, max(original, 2)).result()
    if max(blas_threads(), default=1) == 1:
        pytest.skip("this BLAS has no threads to limit")
    yield blas_threads()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit, original).result()


@contextmanager
def on_another_thread(make_context):
    """Enters the context there, and yields the function that leaves it."""
    entered, leaving = threading.Event(), threading.Event()

    def stay():
        with make_context():
            entered.set()
            leaving.wait()

    def leave():
        leaving.set()
        thread.join()

    thread = threading.Thread(target=stay)
    thread.start()
    assert entered.wait(30)
    try:
        yield leave
    finally:
        leave()


def test_calls_that_overlap_without_nesting(found):
    with on_another_thread(serial_blas) as leave, serial_blas():
        leave()
        assert blas_threads() == {1}
    assert blas_threads() == found


def test_a_limit_that_another_thread_holds(found):
    with on_another_thread(lambda: limit(3)):
        theirs = blas_threads()
        with serial_blas():
            assert blas_threads() == {1}
        assert blas_threads() == theirs
    assert blas_threads() == found


@pytest.mark.parametrize("threads", [1, 3])
def test_a_limit_that_another_thread_lifts_during_a_call(found, threads):
    with on_another_thread(lambda: limit(threads)) as leave, serial_blas():
        leave()
        with serial_blas():  # as the call's next task does
            assert blas_threads() == {1}
    assert blas_threads() == found


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_during_the_call_of_another_thread(found):
    def check():
        at_first = blas_threads()
        with serial_blas():
            during = blas_threads()
        os._exit((at_first, during, blas_threads()) != (found, {1}, found))

    with on_another_thread(serial_blas):
        child = multiprocessing.get_context("fork").Process(target=check)
        child.start()
        child.join(30)
        child.kill()
    assert child.exitcode == 0


def test_a_blas_that_threadpoolctl_cannot_see_is_left_alone(found, monkeypatch):
    """As Apple's Accelerate."""
    controller = threadpoolctl.ThreadpoolController
    nothing = controller().select(internal_api="accelerate")
    monkeypatch.setattr(controller, "select", lambda self, **_: nothing)
    monkeypatch.setattr(blas, "_libraries", blas._libraries.__wrapped__)
    with serial_blas():
        assert blas_threads() == found
