"""Ctrl-C inside single long steps: compiled loops, matrix products and LAPACK."""

import os
import signal
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import kernsens as ks
from calls import G, X, y
from kernsens import _core
from kernsens._base import interruptible
from kernsens.matrices.sweeps import Running
from plain import assert_close

LONG = 1e12  # multiply-adds


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    "kernel", [None, Running(1.0, np.ones((1, 1)))], ids=["Gaussian", "Laplace"]
)
def test_one_sweep_of_skewed_data_can_be_stopped(kernel):
    x, runs = np.sort(np.random.default_rng(0).lognormal(sigma=4, size=50_000)), np.arange(50_000)
    factor = _core.make_factor(_core.Layout.BUMPS, x, runs, x, None, lambda: None)
    with pytest.raises(KeyboardInterrupt):
        _core.sweep(kernel, x[None], runs[None], x[None], factor, interrupt)


def test_the_other_loops_over_sorted_values_can_be_stopped():
    x, kernel = np.arange(2_000_000.0), Running(0.0, np.ones((20, 20)))
    runs = np.arange(len(x))
    for loop in (
        lambda: _core.gaussian_sums(x[None], interrupt),
        lambda: _core.running_sums(x[None], kernel, kernel, interrupt),
        lambda: _core.concordant_sum(kernel, kernel, x, runs, x, interrupt),
        lambda: _core.make_factor(_core.Layout.VALUES, x, runs, x, None, interrupt),
    ):
        with pytest.raises(KeyboardInterrupt):
            loop()


@pytest.mark.process
@pytest.mark.parametrize(
    ("n", "d", "method"),
    [(1600, 3000, None), (4000, 70, "quadratic"), (30_000, 300, "local_linear")],
)
def test_ctrl_c_stops_subspaces_within_a_second(n, d, method):
    inputs, pressed = np.random.default_rng(0).random((n, d)), []
    options = {"gradient_method": method} if method else {"gradients": inputs}
    threads, children = set(threading.enumerate()), set(psutil.Process().children())

    def press():
        pressed.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(1.3, press)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        ks.active_subspace(inputs, np.square(inputs).sum(axis=1) / 2, **options)
    signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - pressed[0] < 1
    timer.join()
    assert set(threading.enumerate()) <= threads
    assert set(psutil.Process().children()) <= children


@pytest.mark.process
@pytest.mark.parametrize("method", ["quadratic", "local_linear", None])
def test_steps_and_child_processes_change_no_result(method, monkeypatch):
    def eigenvalues():
        if method:
            return ks.active_subspace(X[:40, :3], y[:40], gradient_method=method).eigenvalues
        features = ks.FourierFeatures.sample(12, 30, rng=0)
        return ks.nonlinear_active_subspace(X, y, G, features=features, ridge=1e-3).eigenvalues

    expected = eigenvalues()
    with monkeypatch.context() as patch:
        patch.setattr(interruptible, "_STEP_SECONDS", 1e-9)
        assert_close(eigenvalues(), expected, 1e-9)
    monkeypatch.setattr(interruptible, "_LONGEST_CALL_SECONDS", 0)
    assert_close(eigenvalues(), expected, 1e-9)


def test_products_in_steps(monkeypatch):
    monkeypatch.setattr(interruptible, "_STEP_SECONDS", 2e-5)
    rows = np.random.default_rng(0).standard_normal((2, 5000, 23))
    assert_close(interruptible.squares(rows), rows.mT @ rows)
    assert_close(interruptible.squares(rows[0]), rows[0].T @ rows[0])
    assert_close(interruptible.product(rows[0], rows[1, :23]), rows[0] @ rows[1, :23])


@pytest.mark.parametrize("case", ["covariance", "bootstrap", "rank"])
def test_wide_matrices_are_worked_on_in_steps(case, monkeypatch):
    wide = np.random.default_rng(0).standard_normal((60, 40))
    features = ks.FourierFeatures(wide, wide[:, 0])
    call, step = {
        "covariance": (lambda: ks.active_subspace(gradients=wide), "squares"),
        "bootstrap": (lambda: ks.active_subspace(gradients=wide, bootstrap=2), "product"),
        "rank": (lambda: features.pseudo_gradients(wide, wide), "call"),
    }[case]

    def checkpoint():
        if sys._getframe(1).f_code.co_name == step:
            interrupt()

    monkeypatch.setattr(interruptible, "_STEP_SECONDS", 1e-9)
    monkeypatch.setattr(interruptible, "checkpoint", checkpoint)
    with pytest.raises(KeyboardInterrupt):
        call()


@pytest.mark.process
def test_a_child_process_reports_errors_and_its_death():
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        interruptible.call(np.linalg.inv, np.zeros((2, 2)), multiply_adds=LONG)
    with pytest.raises(ChildProcessError, match="status 9"):
        interruptible.call(os._exit, 9, multiply_adds=LONG)


@pytest.mark.process
def test_a_host_application_is_never_started_as_a_child(monkeypatch):
    assert interruptible.call(os.getpid, multiply_adds=LONG) != os.getpid()
    monkeypatch.setattr(sys, "executable", "/opt/solver/bin/solver")
    assert interruptible.call(os.getpid, multiply_adds=LONG) == os.getpid()
