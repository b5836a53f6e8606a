"""Accumulators, partitions, and calls on a million runs."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster

import kernsens as ks

pytestmark = pytest.mark.filterwarnings(
    "ignore:Benchmark fixture was not used", "ignore:this will take"
)


def output(X, rng):
    return X[:, 0] + np.sin(6 * X[:, 1]) * X[:, 2] + 0.3 * rng.normal(size=len(X))


def runs(n, d, seed=0, law="random"):
    X = getattr(rng := np.random.default_rng(seed), law)(size=(n, d))
    return X, output(X, rng)


def measured(work):
    """The result, the seconds, and the most megabytes held. Tracing is slow, so it runs twice."""
    start, result = time.perf_counter(), work()
    seconds = time.perf_counter() - start
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, seconds, peak / 1e6


def write_parquet(folder, files, n, d):
    for seed in range(files):
        X, y = runs(n, d, seed)
        table = pa.table([*X.T.copy(), y], [*(f"x{j}" for j in range(d)), "y"])
        pq.write_table(table, folder / f"{seed}.parquet")


@pytest.fixture
def folder():
    """Unlike `tmp_path`, it doesn't leave gigabytes behind."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.mark.parametrize("totals", [False, True])
@pytest.mark.parametrize("rows", [1000, 10**6])
def test_counting(race, one_thread, rows, totals):
    X, y = runs(10**6, 100)
    a = ks.Accumulator(X[:1000], y[:1000], totals=totals, workers=1)

    def count():
        X[:, 0], y[:] = np.roll(X[:, 0], 1), np.roll(y, 1)  # for new runs
        for start in range(0, len(X), rows):
            a.update(X[start : start + rows], y[start : start + rows])

    ours, in_memory = race.ours(count), race.best(lambda: ks.hsic(X, y, workers=1))
    name = f"`Accumulator(totals={totals})`, d = 100, batches of {rows:,}, one thread"
    other = f"`hsic`, {in_memory / ours:.0f} times as long"
    race.record(name, ours, other, 1e9 * ours / X.size, at_most=3, unit=" ns a value")


@pytest.mark.parametrize("law", ["random", "normal", "lognormal"])
def test_distance_from_hsic(race, law):
    X, y = runs(10**6, 10, law=law)
    a, exact = ks.Accumulator(X[:1000], y[:1000]).update(X, y), ks.hsic(X, y).hsic
    distance = np.linalg.norm(a.hsic().hsic - exact) / np.linalg.norm(exact)
    name = f"`Accumulator.hsic`, n = 10⁶, d = 10, {law.replace('random', 'uniform')}"
    race.record(name, race.ours(a.hsic), "`hsic`", distance, at_most=1e-3, unit=" away")


def test_a_hundred_million_runs(race):
    def stream():
        a, seconds = ks.Accumulator(*runs(1000, 20)), 0.0
        for seed in range(1, 1001):
            batch, start = runs(10**5, 20, seed), time.perf_counter()
            seconds += a.update(*batch) and time.perf_counter() - start
        assert a.hsic().selected(fdr=1e-3) == ["x1", "x2", "x3"]
        return seconds

    seconds, _, peak = measured(stream)
    other = f"{peak:.0f} MB, with the batches and `hsic`"
    race.record("10⁸ × 20, streamed", seconds, other, seconds, at_most=10, unit=" s")


def test_parquet_larger_than_memory(race, folder):
    write_parquet(folder, 20, 10**6, 50)
    reading = "import sys, pyarrow.parquet as pq\nfor file in sys.argv[1:]: pq.read_table(file)"
    command = f"ulimit -v 2000000; {sys.executable} -m kernsens screen {folder} -y y --method hsic"
    race.within(
        "`kernsens screen --method hsic`, 2 × 10⁷ × 50, Parquet, under a 2 GB cap",
        lambda: subprocess.run(command, shell=True, check=True, capture_output=True),
        "pyarrow's reading, without a cap",
        lambda: subprocess.run([sys.executable, "-c", reading, *folder.iterdir()], check=True),
        1.5,
    )


@pytest.fixture
def on_a_cluster(race, monkeypatch):
    """Gives the seconds of `hsic`, and the bytes that crossed the network."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # as Dask will, for good

    def measure(processes, X, y):
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=processes, **options) as cluster, Client(cluster):
            seconds, before = race.best(lambda: ks.hsic(X, y)), psutil.net_io_counters(True)["lo"]
            ks.hsic(X, y)
            return seconds, psutil.net_io_counters(True)["lo"].bytes_sent - before.bytes_sent

    return measure


def test_a_local_cluster(race, on_a_cluster):
    X = da.random.default_rng(0).random((2 * 10**7, 50), chunks=(500_000, 50))
    y = X[:, 0] + da.sin(6 * X[:, 1]) * X[:, 2]
    (one, _), (two, sent) = on_a_cluster(1, X, y), on_a_cluster(2, X, y)
    name = "`hsic` of a generated Dask array, 2 × 10⁷ × 50, on two processes"
    race.record(name, two, f"one, {one:.3g} s", one / two, at_least=1.7, unit="× faster")
    share = 100 * sent / X.nbytes
    race.record("all that it sent", two, "the data's bytes", share, at_most=1, unit="%")


@pytest.mark.parametrize("rows", [50_000, 500_000])
def test_the_costs_of_a_cluster(race, on_a_cluster, folder, rows):
    """The two sizes part the cost of a value from that of a partition."""
    write_parquet(folder, files := 16, rows, 100)
    frame = dd.read_parquet(folder, split_row_groups=False)
    seconds, sent = on_a_cluster(2, frame.drop(columns="y"), frame["y"])
    name = f"`hsic` of a Dask frame, {files} Parquet files of {rows:,} × 100, on two processes"
    other = f"{sent / files / 1e6:.1f} MB sent for each"
    race.record(name, seconds, other, 2 * seconds / files, unit=" core seconds a file")


@pytest.mark.parametrize(
    ("name", "outputs", "options"),
    [
        ("2 outputs", 2, {}),
        ("20 outputs", 20, {}),
        ("a group of 3", 1, {"groups": {"g": [0, 1, 2]}}),
        ("a smooth condition, Sobolev", 1, {"kernel": ks.Sobolev()}),
    ],
)
def test_no_cliff(race, name, outputs, options):
    X, y = runs(10**6, 10)
    y = y[:, None] + np.random.default_rng(1).normal(size=(len(y), outputs))
    condition = ks.Exceedance(1.5, shape="logistic") if "condition" in name else None
    _, seconds, peak = measured(lambda: ks.hsic(X, y, condition=condition, **options))
    name = f"`hsic`, n = 10⁶, d = 10, {name}"
    race.record(name, seconds, f"{peak:.0f} MB", seconds, at_most=20, unit=" s")


def test_anova_in_two_passes(race):
    X, y = runs(10**6, 100)
    y += 2 * (X[:, 3] - 0.5) * (X[:, 4] - 0.5)
    result, seconds, peak = measured(lambda: ks.hsic_anova(X, y))
    start, plain = time.perf_counter(), ks.hsic_anova(X, y, block_size=4096)
    plain_seconds = time.perf_counter() - start
    assert result.selected(fdr=1e-3) == ["x1", "x2", "x3", "x4", "x5"]
    ratio = (result.total_order_stderr / plain.total_order_stderr)[:5].max()
    name, other = "`hsic_anova`, n = 10⁶, d = 100", f"`block_size=4096`, {plain_seconds:.3g} s"
    race.record(name, seconds, f"{peak:.0f} MB", seconds, at_most=10, unit=" s")
    race.record("its influential totals' errors", seconds, other, ratio, at_most=1.05)
