"""What the emulator and both subspaces have in common."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

import kernsens as ks
from kernsens import plot
from kernsens.testfunctions import piston
from plain import assert_close

NAS = partial(ks.nonlinear_active_subspace, n_features=30, lengthscale=3, ridge=1e-4, monotone=True)
MODELS = {"emulator": ks.emulate, "linear": ks.active_subspace, "nonlinear": NAS}
every_model = pytest.mark.parametrize("fit", MODELS.values(), ids=MODELS)
NEW = piston.sample(2000, 99)


def runs(n, seed=0):
    X = piston.sample(n, seed)
    return X, piston(X), piston.gradient(X)


@every_model
def test_the_error_and_the_intervals_describe_new_runs(fit):
    ratios, covered = [], []
    # The emulator's error lies in a few corners, so one study's ratio scatters by a factor of 1.7.
    for seed in range(30 if fit is ks.emulate else 5):
        model = fit(*runs(50, seed)[:2])
        mean, deviation = model.predict(NEW, return_std=True)
        ratios.append(model.cv_error / ks.rrmse(piston(NEW), mean))
        covered.append(np.mean(np.abs(piston(NEW) - mean) < 1.96 * deviation))
    assert 1 / 1.5 < np.median(ratios) < 1.5
    assert 0.88 < np.mean(covered) < 0.99


@every_model
@pytest.mark.parametrize("design", ["independent", "replicates", "seeds"])
def test_noise_is_not_explained(fit, design):
    rng = np.random.default_rng(0)
    X, y = rng.random((40, 6)), rng.normal(size=40)
    if design != "independent":  # whose copies would predict each other perfectly
        X, y = X.repeat(3, axis=0), y.repeat(3)
    if design == "seeds":
        X[:, 0] = np.tile([1, 2, 3], 40)
    model = fit(X, y)
    assert 0.95 < model.cv_error < 1.5
    first, second, *_ = repr(model).splitlines()
    assert first.startswith(f"Held-out error {model.cv_error:.3g} ± ")
    assert "explains nothing" in second


@every_model
def test_an_output_that_is_not_predicted_is_named(fit):
    rng = np.random.default_rng(0)
    X = rng.random((60, 3))
    y = pd.DataFrame({"lift": 1e6 * X.sum(axis=1), "buffet": rng.normal(size=60)})
    model = fit(X, y, **{} if fit is ks.emulate else {"dim": 2})
    lift, buffet = model.cv_error_per_output
    assert lift < 0.2 < 0.9 < buffet
    assert model.cv_error == pytest.approx(np.sqrt((lift**2 + buffet**2) / 2), rel=1e-9)
    assert "explains nothing of 1 of them: buffet" in repr(model)


def test_the_standard_error_is_the_scatter_of_the_error():
    errors = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=100)
        model = ks.active_subspace(
            x, x + rng.normal(size=100), np.ones(100), dim=1, regressor=LinearRegression()
        )
        errors.append([model.cv_error, model.cv_error_stderr])
    values, stderrs = np.transpose(errors)
    assert values.mean() == pytest.approx(0.5**0.5, abs=0.03)
    assert stderrs.mean() == pytest.approx(values.std(), rel=0.3)


@every_model
def test_the_deviation_grows_away_from_the_runs_even_where_the_model_is_flat(fit):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (80, 4))
    X[:, 3] = X[:, 2] + 0.02 * rng.normal(size=80)
    model = fit(X, np.exp(X[:, 0]), np.exp(X[:, :1]) * np.eye(4)[0])
    inside, outside, further, off_the_line = model.predict(
        [[0, 0, 0, 0], [0, 1.5, 0, 0], [0, 3, 0, 0], [0, 0, 0.5, -0.5]], return_std=True
    )[1]
    assert 5 * inside < outside < further
    assert min(further, off_the_line) > np.exp(X[:, 0]).std()


@every_model
@pytest.mark.parametrize("given", [True, False])
@pytest.mark.loops
def test_the_gradient_is_that_of_the_prediction(fit, given):
    X, y, G = runs(40)
    Y, J = (
        np.column_stack([y, X[:, 0] * y]),
        np.stack([G, X[:, :1] * G + y[:, None] * np.eye(7)[0]], axis=1),
    )
    model = fit(X, Y, J if given else None, marginals={1: "log-uniform"})
    points, width = np.vstack([NEW[:5], 30 * NEW[:1]]), np.ptp(X, axis=0)
    expected = ks.finite_difference(model.predict, points, step=1e-6)
    assert_close(model.gradient(points) * width, expected * width, 1e-4)
    assert fit(X, y, G).gradient(NEW[0]).shape == (1, 7)


def test_the_gradient_of_your_own_regressor():
    X, y, G = runs(40)
    model = ks.active_subspace(X, y, G, dim=7, regressor=LinearRegression())
    slopes = LinearRegression().fit(X / X.std(axis=0), y).coef_
    assert_close(model.gradient(NEW[:1])[0] * X.std(axis=0), slopes, 1e-6)


@every_model
def test_gradients_in_scaled_units(fit):
    X, y, G = runs(40)
    (lower, upper), options = piston.bounds, {"bounds": piston.bounds}
    scaled = fit(X, y, G * (upper - lower) / 2, gradient_units="scaled", **options)
    assert_close(scaled.predict(NEW), fit(X, y, G, **options).predict(NEW), 1e-5)


def study(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (n, 3)), columns=list("abc"))
    X.insert(1, "mesh", rng.choice(["coarse", "fine", "medium"], n))
    X["limiter"] = rng.random(n) < 0.5
    t, size = X["a"] + X["b"] / 2, X["mesh"].map({"coarse": 2, "medium": -1, "fine": 1})
    slopes = pd.DataFrame({"c": 0 * t, "b": size * np.cos(t) / 2, "a": size * np.cos(t)})
    return X, size * np.sin(t) + X["limiter"], slopes


@every_model
@pytest.mark.parametrize("given", [True, False])
def test_categorical_inputs(fit, given, tmp_path):
    (X, y, slopes), (new, truth, true_slopes) = study(90, 0), study(200, 1)
    options = {"monotone": False, "lengthscale": 10} if fit is NAS else {}
    bounds = dict.fromkeys("abc", -1), [1, None, 1, 1, None]
    fit(X, y, slopes if given else None, bounds=bounds, **options).save(tmp_path / "model.npz")
    model = ks.load(tmp_path / "model.npz")
    assert ks.rrmse(truth, model.predict(new)) < 0.05
    assert_close(model.gradient(new), true_slopes.reindex(columns=X.columns, fill_value=0), 0.2)
    one_level = new["mesh"] == "medium"
    assert_close(
        model.predict(new[one_level].astype({"limiter": int})), model.predict(new)[one_level]
    )
    assert_close(model.predict(list(new.iloc[0])), model.predict(new)[:1])
    with pytest.raises(
        ValueError, match="no run had 'finest' as input 'mesh'; its levels are 'coarse'"
    ):
        model.predict(new.replace("fine", "finest"))
    with pytest.raises(ValueError, match=r"column 'mesh' of X has .* missing value in row 3"):
        model.predict(new.assign(mesh=new["mesh"].where(new.index != 3)))


@pytest.mark.parametrize("method", ["surrogate", "local_linear", "linear", "quadratic"])
def test_categories_stay_beside_the_active_variables(method):
    X, _, _ = study(300, 0)
    y = np.sin(X["a"] + X["b"] / 2) + 10 * (X["mesh"] == "fine")
    model = ks.active_subspace(X, y, dim=1, gradient_method=method, bounds=(-1, 1))
    assert_close(model.eigenvectors[:, 0], np.array([2, 0, 1, 0, 0]) / 5**0.5, 0.05)
    points = model.inverse_transform(0.3, 30, rng=0)
    assert set(points[:, 1]) == set(X["mesh"])
    assert_close(model.transform(points), np.full((30, 1), 0.3), 1e-8)
    assert len(plot.summary(model, Figure().add_subplot()).get_legend().get_texts()) == 7


@every_model
def test_the_plot_of_predicted_against_observed(fit, tmp_path):
    X, y, _ = runs(40)
    model = fit(X, y)
    model.save(tmp_path / "model.npz", runs=True)
    for shown in model, ks.load(tmp_path / "model.npz"):
        ax = plot.validation(shown, Figure().add_subplot())
        observed, predicted = np.vstack([line.get_xydata() for line in ax.lines[:-1]]).T
        assert sorted(observed) == sorted(y)
        assert ks.rrmse(observed, predicted) == pytest.approx(model.cv_error)
    with pytest.raises(ValueError, match="without runs=True"):
        plot.validation(pickle.loads(pickle.dumps(model)))


@every_model
def test_later_changes_to_the_arrays_do_not_reach_the_error(fit):
    X, y, G = runs(20)
    model, expected = fit(X, y, G), fit(X, y, G).cv_error
    X[:], y[:], G[:] = 1, 1, 1
    assert model.cv_error == expected
