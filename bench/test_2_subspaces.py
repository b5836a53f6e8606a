import tracemalloc

import numpy as np
import pytest

import kernsens as ks
import peers
from kernsens.testfunctions import borehole, parabola, piston


def runs(model, n, seed=0):
    X = model.sample(n, seed)
    return X, model(X), model.gradient(X)


@pytest.mark.parametrize(("d", "least"), [(8, 3), (100, 1)])
def test_pinv(race, one_thread, d, least):
    X = np.random.default_rng(0).uniform(-1, 1, (1500, d))
    G, features = 2 * X + 2, ks.FourierFeatures.sample(d, 1000, lengthscale=0.7 * d**0.5, rng=0)
    options = {"method": "pinv", "features": features, "bounds": (-1, 1), "workers": 1}
    race.faster(
        f"pinv NAS with given features, n = 1500, D = 1000, d = {d}, one thread",
        lambda: ks.nonlinear_active_subspace(X, gradients=G, **options),
        "fused NumPy", lambda: peers.pinv(X, G, features.weights, features.bias), least,
    )  # fmt: skip


@pytest.mark.parametrize("dim", ["energy", "cv"])
def test_active_subspace(race, dim):
    X = np.random.default_rng(0).random((10**6, 100))
    G = X * 0.8 ** np.arange(100)
    y = np.vecdot(X, G) / 2
    race.within(
        f"`active_subspace(X, y, G, dim={dim!r})`, n = 10⁶, d = 100",
        lambda: ks.active_subspace(X, y, G, dim=dim),
        "`G.T @ G`", lambda: G.T @ G, 1.5,
    )  # fmt: skip


def test_bootstrap(race):
    G = np.random.default_rng(0).normal(size=(10**4, 100))
    race.within(
        "100 bootstrap replicates, n = 10⁴, d = 100",
        lambda: ks.active_subspace(gradients=G, bootstrap=100),
        "one fit", lambda: ks.active_subspace(gradients=G), 100,
    )  # fmt: skip


def test_gaussian_process(race):
    given, (new, truth, _) = runs(piston, 1500), runs(piston, 3000, 1)
    model, fitted = ks.active_subspace(*given, dim=1), []
    active, y = model.transform(given[0]), given[1]
    theirs = race.best(lambda: fitted.append(peers.gaussian_process(active, y)))
    ours = race.ours(lambda: ks.active_subspace(*given, dim=1).predict(new[:1]))
    errors = [
        ks.rrmse(truth, p) for p in (model.predict(new), fitted[0].predict(model.transform(new)))
    ]
    race.record(
        f"AS and its Gaussian process, n = 1500 (held-out error {errors[0]:.4f})", ours,
        f"scikit-learn ({errors[1]:.4f}), {theirs:.3g} s", theirs / ours, 100, unit="× faster",
    )  # fmt: skip


@pytest.mark.parametrize("function", [parabola, borehole], ids=lambda function: function.name)
def test_default_nas(race, function):
    X, y, G = runs(function, 1500)
    seconds = race.ours(lambda: ks.nonlinear_active_subspace(X, y, G).predict(X[:1]))
    name = f"NAS with tuning and surface, n = 1500, d = 8, {function.name}"
    race.record(name, seconds, "the clock", seconds, at_most=0.7, unit=" s")
    seconds = race.best(lambda: ks.nonlinear_active_subspace(X, y, G).cv_error)
    race.record(
        f"the same {function.name} with its `cv_error`", seconds, "the clock", seconds, unit=" s"
    )


@pytest.mark.parametrize("method", ["aligned", "pinv"])
def test_nas_on_a_million_runs(race, method):
    X, y, G = runs(parabola, 10**6)
    tracemalloc.start()
    race.benchmark.pedantic(
        lambda: ks.nonlinear_active_subspace(X, y, G, method=method).predict(X[:1])
    )
    peak, seconds = tracemalloc.get_traced_memory()[1], race.benchmark.stats.stats.min
    tracemalloc.stop()
    name = f"{method} NAS of the parabola, n = 10⁶, d = 8"
    race.record(name, seconds, "the clock", seconds, at_most=60, unit=" s")
    race.record(f"memory of {name}", seconds, "data of 0.14 GB", peak / 1e9, None, 1, " GB more")


@pytest.mark.parametrize("kind", ["AS", "NAS"])
@pytest.mark.parametrize("method", ["transform", "predict"])
def test_new_points(race, kind, method):
    function = ks.active_subspace if kind == "AS" else ks.nonlinear_active_subspace
    model, X = function(*runs(piston, 500), dim=1, bounds=piston.bounds), piston.sample(10**6, 1)
    (process,), (lower, upper) = model._surface.get().processes, piston.bounds
    part = X if kind == "AS" else X[:20_000]  # the whole NAS expression would need 8 GB at a time

    def expression():
        z = (part - (lower + upper) / 2) * (2 / (upper - lower))
        if kind == "NAS":
            z = np.cos(z @ model.features.weights.T + model.features.bias)
        active = z @ model.eigenvectors[:, :1]
        if method == "predict":
            r = np.abs((active - process.centre) * process.metric - process.landmarks.T)
            values = np.exp(-0.5 * r * r)
            if process.roughness:
                s = 5**0.5 * r
                values += process.roughness * ((1 + s + s * s / 3) * np.exp(-s) - values)
            values @ process.coefficients

    race.faster(
        f"{kind} `{method}` on 10⁶ points", lambda: getattr(model, method)(X),
        "NumPy" + ", 50 × its time on 20,000" * (kind == "NAS"),
        expression, 4, scale=len(X) / len(part),
    )  # fmt: skip


def test_jacobian(race):
    X, features = parabola.sample(1500, 0), ks.FourierFeatures.sample(8, 1000, rng=0)
    race.within(
        "`FourierFeatures.jacobian`, 1500 × 1000 × 8, one thread",
        lambda: features.jacobian(X, workers=1), "`np.ones`", lambda: np.ones((1500, 1000, 8)), 2,
    )  # fmt: skip
