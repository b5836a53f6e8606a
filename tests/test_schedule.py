"""Threads, executors, fork, Ctrl-C and progress."""

import io
import multiprocessing
import os
import pickle
import signal
import threading
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import threadpoolctl

import kernsens as ks
from calls import CALLS, X, same_bits, y
from kernsens._base import progress as _progress
from kernsens._base.schedule import Scheduler, checkpoint


@cache
def serial(name):
    return CALLS[name](workers=1)


def blas_threads():
    return {i["num_threads"] for i in threadpoolctl.threadpool_info() if i["user_api"] == "blas"}


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("kernsens")]


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("name", CALLS)
def test_any_number_of_threads_gives_the_same_bits(name):
    assert all(same_bits(CALLS[name](workers=workers), serial(name)) for workers in (2, 7))
    assert not our_threads()


def test_concurrent_callers_are_safe_and_leave_blas_as_it_was():
    before = blas_threads()
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda name: CALLS[name](workers=2), CALLS))
    assert all(same_bits(result, serial(name)) for name, result in zip(CALLS, results, strict=True))
    assert before == blas_threads()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_work_after_fork():
    expected = CALLS["anova"](workers=2)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(not same_bits(CALLS["anova"](workers=2), expected))
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    "options",
    [{"block_size": 10**5}, {"block_size": 25_000}, {"test": "permutation", "block_size": 500}],
)
@pytest.mark.process
def test_ctrl_c_stops_within_half_a_second(workers, options):
    inputs, pressed = np.random.default_rng(0).random((10**5, 30)), []

    def press():
        pressed.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.7, press).start()
    with pytest.raises(KeyboardInterrupt):
        ks.hsic_anova(inputs, inputs[:, 0], workers=workers, **options)
    signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - pressed[0] < 0.5
    assert not our_threads()


def test_an_error_in_one_task_stops_the_others():
    def task(number):
        while number:
            checkpoint()
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        Scheduler(3).map(task, [(i,) for i in range(50)], count=50, seconds=1, label="")
    assert not our_threads()


def test_one_bar_covers_a_whole_call(capsys, monkeypatch):
    monkeypatch.setattr(_progress, "_REDRAW", 0)
    ks.hsic_anova(X, y, progress=True)
    *lines, erased, _ = capsys.readouterr().err.split("\r")[1:]
    shares = [int(line.split("%")[0].split()[-1]) for line in lines]
    assert len({line.split("[")[0] for line in lines}) > 2
    assert (shares, erased.strip()) == (sorted(shares), "")


def test_progress(capsys, monkeypatch):
    calls = []
    ks.hsic_anova(X, y, progress=lambda *call: calls.append(call))
    steps = [(done, total) for label, done, total in calls if label == "Pairs of runs"]
    assert steps == [(done + 1, len(steps)) for done in range(len(steps))]
    monkeypatch.setattr(_progress, "_PATIENCE", 0)
    ks.hsic_anova(X, y)
    assert capsys.readouterr().err == ""  # not a terminal
    ks.hsic_anova(X, y, progress=True)
    assert "left" in capsys.readouterr().err
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr("sys.stderr", terminal)
    ks.hsic_anova(X, y)
    assert "Pairs of runs [" in terminal.getvalue()


@pytest.mark.parametrize("name", CALLS)
def test_executors_give_the_same_bits_as_threads(name, processes, cluster):
    assert same_bits(CALLS[name](workers=processes), serial(name))
    assert same_bits(CALLS[name](workers=cluster.get_executor()), serial(name))


def test_a_killed_dask_worker_loses_nothing(cluster):
    inputs = np.random.default_rng(0).random((30_000, 10))
    victims = list(cluster.run(os.getpid).values())[:1]

    def kill_midway(label, done, total):
        if label == "Blocks of runs" and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    result = ks.hsic_anova(
        inputs, inputs[:, 0], workers=cluster.get_executor(), progress=kill_midway
    )
    assert not victims
    assert result.to_dict() == ks.hsic_anova(inputs, inputs[:, 0]).to_dict()


@pytest.mark.parametrize(
    ("function", "options"), [(ks.hsic, {}), (ks.hsic_anova, {"block_size": 1000})]
)
def test_tasks_ship_only_what_they_need(function, options):
    sizes = []

    class Weighing(Executor):
        def submit(self, task, *arguments):
            sizes.append(len(message := pickle.dumps((task, arguments))))
            task, arguments = pickle.loads(message)
            future = Future()
            future.set_result(task(*arguments))
            return future

    inputs = np.random.default_rng(0).random((40_000, 50))
    assert function(inputs, inputs[:, 0], workers=Weighing(), **options).selected(fwer=0.001) == [
        "x1"
    ]
    assert max(sizes) < inputs.nbytes / 4
