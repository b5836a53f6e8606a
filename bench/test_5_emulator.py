import time
import warnings
from functools import cache, partial

import numpy as np
import pytest

import kernsens as ks
import peers
from kernsens.testfunctions import piston
from simulators import SIMULATORS


@pytest.mark.filterwarnings("ignore:Benchmark fixture was not used")
@pytest.mark.parametrize("validated", [False, True])
def test_beside_sklearn(race, validated):
    """The geometric mean over all the stand-ins."""
    fit = (lambda X, y: ks.emulate(X, y).cv_error) if validated else ks.emulate
    theirs, ours = [], []
    for simulator in SIMULATORS:
        X, y, _ = simulator.runs(300, 0)
        theirs.append(sklearn_seconds(simulator))
        ours.append(race.best(partial(fit, X, y)))
    ratios, (a, b) = np.divide(theirs, ours), np.exp(np.log([ours, theirs]).mean(axis=1))
    name = "the same with its `cv_error`" if validated else "`emulate`, n = 300, 13 simulators"
    other = f"scikit-learn's fit, {b:.2g} s; from {ratios.min():.2g} to {ratios.max():.0f} times"
    race.record(name, a, other, b / a, at_least=None if validated else 10, unit="× faster")


@cache
def sklearn_seconds(simulator):
    (X, y, _), start = simulator.runs(300, 0), time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        peers.sklearn_emulator(X, y)
    return time.perf_counter() - start


def test_the_time_is_linear(race):
    X = piston.sample(400_000, 0)
    y = piston(X)
    race.within(
        "`emulate`, n = 400,000, d = 7", lambda: ks.emulate(X, y),
        "n = 40,000", lambda: ks.emulate(X[:40_000], y[:40_000]), 11,
    )  # fmt: skip


@pytest.mark.parametrize("with_std", [False, True])
def test_predictions(race, with_std):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF

    X, new = piston.sample(300, 0), piston.sample(100_000, 1)
    ours = ks.emulate(X, piston(X))
    theirs = GaussianProcessRegressor(RBF(3 * X.std(axis=0)), optimizer=None).fit(X, piston(X))
    race.faster(
        f"`Emulator.predict`{' with deviations' * with_std}, 300 runs, 10⁵ points",
        lambda: ours.predict(new, with_std),
        "scikit-learn", lambda: theirs.predict(new, with_std), 2,
    )  # fmt: skip
