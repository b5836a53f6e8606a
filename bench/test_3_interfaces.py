import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

import compiling
import kernsens as ks
import peers
from cubes import USUAL


def command(*arguments):
    return lambda: subprocess.run([sys.executable, *arguments], capture_output=True, check=True)


@pytest.mark.parametrize(
    ("suffix", "n", "d"), [("parquet", 10**6, 100), ("csv", 10**5, 100), ("csv", 200, 3000)]
)
def test_a_large_file(race, tmp_path, suffix, n, d):
    X, y = peers.sample(n, d)
    path, frame = tmp_path / f"runs.{suffix}", pd.DataFrame(X).add_prefix("x").assign(y=y)
    getattr(frame, f"to_{suffix}")(path, index=False)
    script = f"import pandas, kernsens; f = pandas.read_{suffix}({str(path)!r}); y = f.pop('y')"
    race.within(
        f"`kernsens screen --method hsic`, {n:,} × {d:,}, {suffix}",
        command("-m", "kernsens", "screen", path, "-y", "y", "--method", "hsic"),
        "a script of pandas and `hsic`",
        command("-c", f"{script}; kernsens.hsic(f, y)"),
        1.3,
    )


def test_help(race):
    race.within(
        "`kernsens --help`",
        command("-m", "kernsens", "--help"),
        "importing NumPy",
        command("-c", "import numpy"),
    )


def test_a_data_frame(race):
    X, y = peers.sample(10**5, 50)
    frame = pd.DataFrame(X)
    race.within(
        "`hsic` of a frame, n = 10⁵, d = 50",
        lambda: ks.hsic(frame, y),
        "an array",
        lambda: ks.hsic(X, y),
        1.3,
    )


@pytest.fixture(scope="module")
def capi(tmp_path_factory):
    return compiling.consumer(tmp_path_factory.mktemp("consumer"))


@pytest.mark.parametrize("name", ["hsic", "hsic_anova", "Fourier"])
def test_a_small_call_from_c(race, capi, name):
    (X, y), repeats = peers.sample(30, 3), 1000
    f = ks.FourierFeatures.sample(3, 32, rng=0)

    def fourier():
        phases = X @ f.weights.T + f.bias
        jacobians = np.sin(phases)[..., None] * f.weights
        return np.cos(phases), jacobians @ np.linalg.solve(jacobians.mT @ jacobians, X[..., None])

    work, peer = {
        "hsic": (
            lambda: capi.hsic(0, np.full(3, 0.3), X, y, 1, True, True, repeats),
            lambda: peers.hsic(X, y),
        ),
        "hsic_anova": (
            lambda: capi.hsic_anova(1, 1, X, y, 1, True, repeats),
            lambda: peers.anova(X, y),
        ),
        "Fourier": (lambda: capi.fourier(f.weights, f.bias, 1, X, X[:, None], repeats), fourier),
    }[name]
    theirs, ours = race.best(peer), race.ours(work) / repeats
    what = "the three Fourier functions, D = 32" if name == "Fourier" else f"`{name}`"
    race.record(
        f"C API, {what}, n = 30, d = 3",
        ours,
        f"NumPy, {theirs * 1e6:.3g} µs",
        theirs / ours,
        2,
        unit="× faster",
    )


def test_the_whole_report(race, tmp_path):
    X = np.random.default_rng(0).random((500, 80))
    runs = pd.DataFrame(X).add_prefix("p").assign(y=np.where(X[:, 9] > 0.98, -9999, USUAL[0](X)))
    runs.to_csv(tmp_path / "runs.csv", index=False)
    command = [
        "-m",
        "kernsens",
        "screen",
        "runs.csv",
        "-y",
        "y",
        "--above",
        "95%",
        "--report",
        "study.html",
    ]
    run = partial(subprocess.run, cwd=tmp_path, check=True, capture_output=True)
    imports = race.best(
        lambda: run([sys.executable, "-c", "import pandas, scipy.stats, matplotlib.figure"])
    )
    ours = race.ours(lambda: run([sys.executable, *command]))
    other = f"importing pandas, SciPy and Matplotlib, {imports:.2g} s"
    race.record(
        "`kernsens screen --above --report`, 500 runs of 80 inputs",
        ours,
        other,
        ours,
        at_most=5,
        unit=" s",
    )
