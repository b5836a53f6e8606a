from functools import partial
from itertools import pairwise

import numpy as np
import pytest
import scipy.linalg
import scipy.stats

import kernsens as ks
from kernsens._base.eigen import eigenpairs_of_rows
from kernsens.subspaces.methods import METHODS, Method
from kernsens.subspaces.methods.aligned import Aligned
from kernsens.testfunctions import Model, log, parabola, piston, sobol_g
from plain import assert_close

nas = ks.nonlinear_active_subspace


def runs(model=piston, n=400, seed=0):
    X = model.sample(n, seed)
    return X, model(X), model.gradient(X)


def held_out_error(model, function):
    X = function.sample(1000, 99)
    return ks.rrmse(function(X), model.predict(X))


@pytest.mark.parametrize(("n", "count"), [(301, 203), (21_000, 203)])
@pytest.mark.loops
def test_pinv_equals_the_definition(n, count):
    rng = np.random.default_rng(0)
    X, J, w = rng.uniform(-1, 1, (n, 3)), 1 + rng.normal(size=(n, 2, 3)), rng.random(n)
    features = ks.FourierFeatures.sample(3, count, rng=0)
    options = {"features": features, "bounds": (-1, 1), "weights": w, "metric": [1, 1], "dim": 2}
    model = nas(X, gradients=J, method="pinv", **options)
    p = (J @ np.linalg.pinv(features.jacobian(X)) * np.sqrt(w / w.sum())[:, None, None]).reshape(
        -1, count
    )
    values, vectors = np.linalg.eigh(p.T @ p)
    assert_close(model.eigenvalues, values[::-1][:6], 1e-8)
    assert_close(np.abs(vectors[:, :-3:-1].T @ model.eigenvectors[:, :2]), np.eye(2), 1e-7)


@pytest.mark.loops
def test_aligned_equals_the_definition():
    rng = np.random.default_rng(0)
    X, J, w = rng.uniform(-1, 1, (150, 3)), 1 + rng.normal(size=(150, 2, 3)), rng.random(150)
    features = ks.FourierFeatures.sample(3, 60, lengthscale=0.5, rng=0)
    options = {"features": features, "bounds": (-1, 1), "weights": w, "metric": [1, 1], "dim": 2}
    model = nas(X, gradients=J, ridge=1e-3, **options)
    Z = features.jacobian(X)
    for value, vector in zip(model.eigenvalues, model.eigenvectors.T, strict=True):
        A = np.einsum("a,aio,ajo->ij", w, Z @ J.mT, Z @ J.mT)
        B = np.einsum("a,aik,ajk->ij", w * (J**2).sum(axis=(1, 2)), Z, Z)
        values, vectors = scipy.linalg.eigh(A, B + 1e-3 * B.trace() / 60 * np.eye(60))
        assert value == pytest.approx(values[-1], rel=1e-9)
        assert abs(vector @ vectors[:, -1]) == pytest.approx(
            np.linalg.norm(vectors[:, -1]), rel=1e-9
        )
        along = vector @ Z
        rest = (
            np.eye(3) - along[:, :, None] * along[:, None] / (along**2).sum(axis=1)[:, None, None]
        )
        J, Z = J @ rest, Z @ rest


@pytest.mark.parametrize("function", [parabola, log, piston])
def test_the_default_is_far_better_than_one_linear_variable(function):
    model = nas(*runs(function), n_features=300, bounds=function.bounds)
    linear = ks.active_subspace(*runs(function), dim=1)
    assert held_out_error(model, function) < 0.1 * held_out_error(linear, function)


def test_it_compares_itself_with_the_default_linear_model():
    model, linear = nas(*runs(log, 60), n_features=100), ks.active_subspace(*runs(log, 60))
    assert linear.dim > 1
    assert model.cv_error < model.linear_cv_error == linear.cv_error
    assert "does not beat" not in repr(model)


def test_cv_error_and_intervals_describe_new_runs():
    model = nas(*runs(n=1000), n_features=300, bounds=piston.bounds)
    X, y, _ = runs(n=3000, seed=1)
    mean, deviation = model.predict(X, return_std=True)
    assert 0.6 < model.cv_error / ks.rrmse(y, mean) < 1.6
    assert 0.9 < np.mean(np.abs(y - mean) < 1.96 * deviation) < 0.99


@pytest.mark.parametrize("method", ["aligned", "pinv"])
def test_each_coordinate_helps_where_three_are_needed(method):
    def outputs(X):
        return np.column_stack(
            [(X[:, :3] ** 2).sum(axis=1), np.sin(X[:, 3] + X[:, 0]), X[:, 4] * np.exp(X[:, 1] / 2)]
        )

    X, new = np.random.default_rng(0).uniform(0, 1.5, (2, 400, 5))
    models = [
        nas(X, outputs(X), ks.finite_difference(outputs, X), dim=k, method=method, n_features=150)
        for k in (1, 2, 3)
    ]
    errors = [ks.rrmse(outputs(new), model.predict(new)) for model in models]
    assert errors[2] < 0.9 * errors[1] < 0.81 * errors[0]


def test_noisy_gradients_do_not_make_it_worse_than_linear():
    X, y, G = runs()
    size = np.linalg.norm(G * np.ptp(X, axis=0), axis=1, keepdims=True) / np.ptp(X, axis=0)
    G = G + 0.1 * size * np.random.default_rng(0).normal(size=G.shape)
    linear = held_out_error(ks.active_subspace(X, y, G, dim=1), piston)
    assert held_out_error(nas(X, y, G, n_features=300), piston) < linear


@pytest.mark.parametrize("method", ["aligned", "pinv"])
@pytest.mark.parametrize("given", [True, False])
def test_pure_noise_does_not_leak_between_folds(method, given):
    rng = np.random.default_rng(0)
    X, G = rng.normal(size=(2, 100, 5))
    model = nas(X, rng.normal(size=100), G if given else None, method=method, n_features=40)
    assert model.cv_error > 0.97


def test_says_so_when_the_linear_subspace_is_as_good():
    X = np.random.default_rng(0).uniform(-1, 1, (200, 4))
    model = nas(X, X.sum(axis=1), np.ones_like(X), method="pinv", lengthscale=1, n_features=50)
    assert model.cv_error > model.linear_cv_error
    assert "NAS does not beat the linear AS" in repr(model)


@pytest.mark.parametrize("method", ["surrogate", "local_linear", "linear", "quadratic"])
def test_without_gradients(method):
    model = nas(*runs(parabola, 300)[:2], gradient_method=method, n_features=100)
    assert held_out_error(model, parabola) < {"local_linear": 0.2, "linear": 0.3}.get(method, 0.01)


def test_without_y_it_tunes_on_the_gradients():
    X, y, G = runs(parabola)
    model = nas(X, gradients=G, n_features=200)
    assert abs(np.corrcoef(model.transform(X)[:, 0], y)[0, 1]) > 0.99
    assert model.cv_error is None
    with pytest.raises(ValueError, match="without y"):
        model.predict(X)


def test_units_do_not_matter():
    X, y, G = runs()
    scale = 10.0 ** np.arange(-3, 4)
    first, second = (
        nas(X, y, G, n_features=100),
        nas(X * scale + 7, 1e-9 * y, 1e-9 * G / scale, n_features=100),
    )
    assert_close(1e9 * second.predict(X * scale + 7), first.predict(X), 1e-5)


def test_lengthscales_and_seeds():
    X, y, G = runs(n=60)
    options = {"n_features": 40, "dim": np.int64(1), "ridge": 1e-4}
    one, each = (
        nas(X, y, G, lengthscale=scale, rng=0, **options) for scale in (1, np.arange(1, 8))
    )
    assert_close(each.features.weights, one.features.weights / np.arange(1, 8))
    assert np.array_equal(
        one.eigenvectors, nas(X, y, G, lengthscale=1, rng=0, **options).eigenvectors
    )
    assert np.ptp(nas(X, y, G, lengthscale="isotropic", **options).lengthscale) == 0


@pytest.mark.parametrize("method", ["aligned", "pinv"])
def test_tuned_settings_can_be_passed_back(method):
    X = piston.sample(150, 0)
    fit = partial(ks.nonlinear_active_subspace, X, piston(X), piston.gradient(X), method=method)
    tuned = fit(n_features=60)
    assert tuned.monotone is (True if method == "aligned" else None)
    again = fit(**{key: getattr(tuned, key) for key in ("features", "ridge", "monotone", "joint")})
    assert np.array_equal(again.predict(X), tuned.predict(X))
    assert fit(n_features=60, monotone=False).monotone is not True


def cube(formula, d):
    return Model("", formula, dict.fromkeys(map(str, range(d)), (-1.5, 1.5)))


HILBERT = scipy.linalg.hilbert(5)
TWO_QUADRATICS = cube(
    lambda x: np.cos((x * x).sum(0) / 2) + np.sin((x * (HILBERT @ x)).sum(0) / 2), 5
)


@pytest.mark.parametrize(
    ("structure", "function"),
    [
        ("quadratic", cube(lambda x: np.tanh((x * (HILBERT @ x)).sum(0) / 4 + x[0]), 5)),
        ("additive", cube(lambda x: np.exp(np.mean(np.sin(x) * np.exp(np.cos(x)), 0)), 8)),
        ("pairs", cube(lambda x: np.sum((x[1::2] - x[::2] ** 2) ** 2, 0), 10)),
    ],
)
def test_it_finds_the_structure_of_a_coordinate(structure, function):
    model = nas(*runs(function, 200), n_features=400, bounds=function.bounds)
    assert model.structure == structure
    assert held_out_error(model, function) < 0.01


def test_joint_steps_find_the_coordinates_that_one_at_a_time_misses():
    given = runs(TWO_QUADRATICS, 150)
    tuned, alone = (nas(*given, dim=2, n_features=60, joint=joint) for joint in (None, False))
    assert tuned.joint
    assert tuned.eigenvalues[1] == pytest.approx(1, abs=1e-9)
    assert held_out_error(tuned, TWO_QUADRATICS) < 0.01 < held_out_error(alone, TWO_QUADRATICS) / 5
    assert nas(*given, dim="cv", n_features=60).dim == 2


@pytest.mark.parametrize(("function", "n"), [(parabola, 60), (piston, 40), (TWO_QUADRATICS, 80)])
def test_more_dimensions_are_never_worse(function, n):
    models = [nas(*runs(function, n), dim=k, n_features=60) for k in (1, 2, 3, 4)]
    errors = [held_out_error(model, function) for model in models]
    assert all(later <= 1.001 * earlier + 1e-6 for earlier, later in pairwise(errors))
    assert models[-1].transform(function.sample(3, 0)).shape == (3, 4)


def test_a_fit_that_goes_astray_on_all_the_runs_falls_back_on_a_larger_ridge(monkeypatch):
    def error():
        return held_out_error(nas(*runs(sobol_g, 1500, 4), bounds=sobol_g.bounds), sobol_g)

    steadied = error()
    monkeypatch.setattr(Aligned, "firmer", lambda *_: [])
    assert steadied < 0.08 < error()


def test_activity_scores_are_the_mean_squared_slopes_that_the_coordinate_explains():
    function = cube(lambda x: np.exp((x[0] ** 2 + 2 * x[1] + x[2] * x[0]) / 4), 4)
    X, y, G = runs(function, 100)
    model = nas(X, y, G, bounds=function.bounds, n_features=60)
    assert_close(model.activity_scores, np.mean((1.5 * G) ** 2, axis=0), 1e-5)


def test_inverse_transform_follows_the_law_on_a_level_set():
    model, (lower, upper) = nas(*runs(parabola, 100), bounds=parabola.bounds), parabola.bounds
    active = model.transform(start := parabola.sample(3, 1))
    points = model.inverse_transform(active, 400, rng=0)
    assert_close(parabola(points), parabola(start).repeat(400), 1e-5)
    assert ((points >= lower) & (points <= upper)).all()
    many = parabola.sample(200_000, 2)
    near = many[np.abs(parabola(many) - parabola(start)[0]) < 0.05]
    assert scipy.stats.ks_2samp(points[:400], near).pvalue.min() > 1e-3
    with pytest.raises(ValueError, match=r"no point within the bounds .* \(row 1\)"):
        model.inverse_transform(model.transform([upper / 2, 1.1 * upper]))


def test_a_new_method_is_one_object_and_one_line(monkeypatch, tmp_path):
    class Overlap(Method):
        matrices = 2

        def most_coordinates(self, features):
            return len(features.bias)

        def fit(self, problem, variants):
            Z = problem.features.jacobian(problem.runs.points(), workers=1)
            return [eigenpairs_of_rows((problem.runs.jacobians() @ Z.mT)[:, 0])]

    monkeypatch.setitem(METHODS, "overlap", Overlap())
    nas(*runs(parabola, 120), method="overlap", n_features=40).save(tmp_path / "model")
    model = ks.load(tmp_path / "model")
    assert (model.method, model.ridge, model.monotone) == ("overlap", None, None)
    assert held_out_error(model, parabola) < 0.8
