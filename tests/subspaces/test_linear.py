import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.linalg
import scipy.stats
from sklearn.linear_model import BayesianRidge, LinearRegression

import kernsens as ks
from kernsens.subspaces.dimension import DimensionErrors
from kernsens.testfunctions import borehole, ishigami, log, parabola, piston, sobol_g
from plain import assert_close


def runs(model=piston, n=300, seed=0):
    X = model.sample(n, seed)
    return X, model(X), model.gradient(X)


def ridge(dim, d=10, n=400, seed=0):
    rng = np.random.default_rng(seed)
    W, X = np.linalg.qr(rng.normal(size=(d, dim))).Q, rng.uniform(-1, 1, (n, d))
    sizes = 0.5 ** np.arange(dim)
    return X, np.sin(1.5 * X @ W + 0.3) @ sizes, 1.5 * np.cos(1.5 * X @ W + 0.3) * sizes @ W.T, W


def degrees(model, W):
    return np.degrees(scipy.linalg.subspace_angles(model.eigenvectors[:, : W.shape[1]], W).max())


@pytest.mark.parametrize(("n", "d"), [(1, 3), (5, 9), (70_001, 3), (3000, 70)])
@pytest.mark.loops
def test_equals_the_definition(n, d):
    rng = np.random.default_rng(n)
    J, w, R = rng.normal(size=(n, 2, d)), rng.random(n), np.array([[2, -1], [-1, 3]])
    model = ks.active_subspace(gradients=J, weights=w, metric=R)
    C = np.einsum("a,aoi,op,apj->ij", w / w.sum(), J, R, J, optimize=True)
    vectors = model.eigenvectors
    assert_close(vectors * model.eigenvalues @ vectors.T, C)
    assert_close(vectors.T @ vectors, np.eye(d))
    assert (np.diff(model.eigenvalues) <= 0).all()
    assert (vectors[np.abs(vectors).argmax(axis=0), range(d)] > 0).all()


def test_the_first_eigenvector_keeps_its_signs():
    first = ks.active_subspace(gradients=np.tile([1, -1], (10, 1))).eigenvectors[:, 0]
    assert_close(first, [0.5**0.5, -(0.5**0.5)])


@pytest.mark.parametrize("bounded", [True, False])
@pytest.mark.loops
def test_units_do_not_matter(bounded):
    X, y, G = runs()
    lower, upper = piston.bounds
    physical = ks.active_subspace(X, y, G, bounds=piston.bounds if bounded else None)
    for scale, shift in (
        (10.0 ** np.arange(-3, 4), 5),
        (2 / (upper - lower), -(upper + lower) / (upper - lower)),
    ):
        bounds = (lower * scale + shift, upper * scale + shift) if bounded else None
        other = ks.active_subspace(X * scale + shift, y, G / scale, bounds=bounds)
        assert_close(other.eigenvalues, physical.eigenvalues, 1e-9)
        assert_close(other.transform(X * scale + shift), physical.transform(X), 1e-9)


def test_marginals_follow_the_chain_rule():
    rng = np.random.default_rng(0)
    Z = np.column_stack([*rng.uniform(-1, 1, (2, 500)), *rng.normal(size=(2, 500))])
    X = np.column_stack(
        [3 + 2 * Z[:, 0], 10 ** (1 + Z[:, 1]), 5 + 3 * Z[:, 2], 2 * np.exp(0.5 * Z[:, 3])]
    )
    w = np.array([1, 2, -3, 4]) / 30**0.5
    G = w / np.column_stack([np.full(500, 2), X[:, 1] * np.log(10), np.full(500, 3), X[:, 3] / 2])
    laws = [
        scipy.stats.uniform(1, 4),
        scipy.stats.loguniform(1, 100),
        scipy.stats.norm(5, 3),
        scipy.stats.lognorm(0.5, scale=2),
    ]
    model = ks.active_subspace(X, Z @ w, G, marginals=laws)
    assert_close(model.eigenvectors[:, 0], w)
    assert_close(model.transform(X)[:, 0], Z @ w)
    named = ks.active_subspace(
        X, Z @ w, G, marginals=["uniform", "log-uniform", "normal", "log-normal"]
    )
    assert_close(named.eigenvectors[:, 0], w, 0.05)
    back = model.inverse_transform([0.5], 4000, rng=0)
    assert_close(model.transform(back), np.full((4000, 1), 0.5), 1e-8)
    many = rng.normal(size=(10**6, 4))
    many[:, :2] = rng.uniform(-1, 1, (10**6, 2))
    near = many[np.abs(many @ w - 0.5) < 0.02]
    assert scipy.stats.ks_2samp((back[:, 2] - 5) / 3, near[:, 2]).pvalue > 0.01


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("rule", ["gap", "ladle"])
def test_clean_ridges_have_their_dimension(rule, dim):
    X, y, G, W = ridge(dim)
    model = ks.active_subspace(X, y, G, dim=rule, bounds=(-1, 1))
    assert model.dim == dim
    assert degrees(model, W) < 1e-6


def test_energy_keeps_95_percent():
    assert ks.active_subspace(gradients=np.diag(np.sqrt([90, 4, 3, 2, 1]))).dim == 3


def test_bootstrap_intervals_cover_and_distances_match():
    sizes, inside, ratios = np.array([3, 1, 0.3]), [], []
    for seed in range(120):
        G = np.random.default_rng(seed).uniform(-1, 1, (200, 3)) * sizes
        model = ks.active_subspace(gradients=G, dim=1, bootstrap=100, rng=seed)
        low, high = model.eigenvalue_intervals.T
        inside.append((low < sizes**2 / 3) & (sizes**2 / 3 < high))
        ratios.append([model.subspace_distance, np.linalg.norm(model.eigenvectors[1:, 0])])
    assert 0.9 < np.mean(inside) < 0.98
    assert np.divide(*np.mean(ratios, axis=0)) == pytest.approx(1, abs=0.15)


def test_the_bootstrap_refits_estimated_gradients():
    X, y, _, W = ridge(1)
    model = ks.active_subspace(X, y, gradient_method="linear", bounds=(-1, 1), bootstrap=60, dim=1)
    assert 0.5 < model.subspace_distance / np.sin(np.radians(degrees(model, W))) < 2


def test_the_surrogate_finds_a_noisy_ridge_among_twenty_inputs():
    X, y, _, W = ridge(2, d=20)
    noisy = y + 0.02 * y.std() * np.random.default_rng(1).normal(size=len(y))
    assert degrees(ks.active_subspace(X, noisy, dim=2, bounds=(-1, 1)), W) < 2


@pytest.mark.parametrize(
    ("method", "n", "limit"),
    [
        ("surrogate", 2500, 0.1),
        ("local_linear", 3000, 2),
        ("linear", 3000, 2),
        ("quadratic", 3000, 2),
    ],
)
def test_every_gradient_method_with_two_outputs(method, n, limit):
    X, y, _, W = ridge(1, d=4, n=n)
    model = ks.active_subspace(
        X, np.column_stack([y, y**3]), gradient_method=method, bounds=(-1, 1)
    )
    assert degrees(model, W) < limit
    assert model.gradient_method == method


@pytest.mark.parametrize("dim", [1, 2, 4])
def test_intervals_cover_held_out_runs(dim):
    model = ks.active_subspace(*runs(n=800), dim=dim, bounds=piston.bounds)
    X, y, _ = runs(n=3000, seed=1)
    mean, deviation = model.predict(X, return_std=True)
    assert 0.9 < np.mean(np.abs(y - mean) < 1.96 * deviation) < 0.98
    assert ks.rrmse(y, mean) < {1: 0.32, 2: 0.15, 4: 0.04}[dim]


@pytest.mark.loops
def test_far_predictions_level_off_near_the_last_runs():
    x = np.linspace(0, 1, 100)
    model = ks.active_subspace(x, 10 * x + np.sin(20 * x), 10 + 20 * np.cos(20 * x))
    mean, deviation = model.predict([0.5, 3, 30], return_std=True)
    assert mean[1] == mean[2]
    assert abs(mean[1] - 11) < 3
    assert deviation[1] > 1000 * deviation[0]


def test_vector_outputs_predict_each_in_its_own_units():
    X, y, G, _ = ridge(1)
    Y, J = (
        np.column_stack([y, 1e6 * y**2, 0 * y]),
        np.stack([G, 2e6 * y[:, None] * G, 0 * G], axis=1),
    )
    mean, deviation = ks.active_subspace(X, Y, J, bounds=(-1, 1)).predict(X, return_std=True)
    assert max(ks.rrmse(Y[:, o], mean[:, o]) for o in (0, 1)) < 1e-4
    assert not mean[:, 2].any()
    assert deviation.shape == Y.shape


def test_a_regressor_replaces_the_gaussian_process(tmp_path):
    X, y, G = runs()
    regressor = LinearRegression()
    model = ks.active_subspace(X, y, G, regressor=regressor)
    assert_close(
        model.predict(X), LinearRegression().fit(model.transform(X), y).predict(model.transform(X))
    )
    assert not hasattr(regressor, "coef_")
    with pytest.raises(ValueError, match="no standard deviation"):
        model.predict(X, return_std=True)
    with pytest.raises(ValueError, match="own regressor"):
        model.save(tmp_path / "model.npz")
    assert ks.active_subspace(X, y, G, regressor=BayesianRidge()).predict(X, True)[1].min() > 0


def test_later_changes_to_the_arrays_do_not_reach_the_model():
    X, y, G = runs()
    model, expected = ks.active_subspace(X, y, G), ks.active_subspace(X, y, G).predict(X)
    points = X.copy()
    X[:], y[:] = 1, 1
    assert np.array_equal(model.predict(points), expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(frame):
    X, y, G = runs()
    columns, slopes = (dict(zip(piston.names, a.T, strict=True)) for a in (X, G))
    model = ks.active_subspace(frame(columns), y, frame(dict(reversed(slopes.items()))))
    shuffled = frame({"note": ["text"] * len(y), **dict(reversed(columns.items()))})
    assert model.names == piston.names
    assert_close(model.predict(shuffled), ks.active_subspace(X, y, G).predict(X), 1e-7)
    assert_close(model.transform(X[0]), model.transform(X)[:1])
    columns["v0"] = columns.pop("V0")
    with pytest.raises(ValueError, match=r"lacks the model's inputs V0; did you mean 'v0'"):
        model.predict(frame(columns))


@pytest.mark.parametrize("dim", [1, 2, 7])
def test_inverse_transform_stays_in_the_box_and_on_the_slice(dim):
    X, y, G = runs()
    model = ks.active_subspace(X, y, G, dim=dim, bounds=piston.bounds)
    lower, upper = piston.bounds
    corner = np.where(model.eigenvectors[:, 0] > 0, upper, lower)
    active = model.transform(np.vstack([X[:20], corner]))
    points = model.inverse_transform(active, 3, rng=0)
    np.testing.assert_allclose(model.transform(points), np.repeat(active, 3, axis=0), atol=1e-8)
    assert ((points >= lower) & (points <= upper)).all()
    with pytest.raises(ValueError, match=r"no point within the bounds .* \(row 1\)"):
        model.inverse_transform([active[0], 1.001 * active[-1]])


def test_inverse_transform_is_uniform_on_the_slice():
    rng, w = np.random.default_rng(0), np.array([5, 4, 0.5, 0.1, 0, 0, 0, 0, 0, 1.0])
    model = ks.active_subspace(gradients=w[None], dim=1)
    many = rng.uniform(-1, 1, (10**6, 10))
    near, points = (
        many[np.abs(model.transform(many)[:, 0] - 0.8) < 0.01],
        model.inverse_transform(0.8, 3000, rng=0),
    )
    assert scipy.stats.ks_2samp(points, near).pvalue.min() > 1e-3


@pytest.mark.parametrize("model", [piston, parabola, log, ishigami, sobol_g, borehole])
@pytest.mark.parametrize("n", [12, 60, 1000])
def test_true_gradients_raise_no_alarm(model, n):
    for seed in range(10):
        X, y, G = runs(model, n, seed)
        noise = np.random.default_rng(seed).normal(size=(n, 1 + X.shape[1])) * 0.1 * (seed % 2)
        assert ks.active_subspace(X, y + y.std() * noise[:, 0], G * (1 + noise[:, 1:])).n == n


@pytest.mark.parametrize("function", [ks.active_subspace, ks.nonlinear_active_subspace])
@pytest.mark.parametrize("fault", ["units", "one column", "order", "sign", "reversed"])
def test_gradients_that_disagree_with_y(function, fault):
    X, y, G = runs(n=100)
    width = np.subtract(*piston.bounds[::-1])
    Z, G = (X - piston.bounds[0]) / width, G * width
    wrong = {
        "units": G / width,
        "one column": G * [1, 1, 1, 1000, 1, 1, 1],
        "order": G[:, [0, 2, 1, 3, 4, 5, 6]],
        "sign": -G,
        "reversed": G[:, ::-1],
    }
    options = {} if function is ks.active_subspace else {"n_features": 30}
    with pytest.warns(ks.KernsensWarning, match="gradients disagree with y"):
        function(Z, y, wrong[fault], **options)


@pytest.mark.parametrize("model", [piston, parabola, log, ishigami, sobol_g, borehole])
def test_finite_differences_match_exact_gradients_inside_the_bounds(model):
    lower, upper = model.bounds
    X, calls = model.sample(40, 0), []
    X[:2], X[2, 0] = (lower + 1e-7 * (upper - lower), upper), lower[0]

    def function(points):
        calls.append(((points >= lower) & (points <= upper)).all())
        return model(points)

    error = (ks.finite_difference(function, X, model.bounds) - model.gradient(X)) * (upper - lower)
    assert calls == [True]
    assert np.abs(error[1:]).max() < 1e-6 * np.abs(model(X[1:])).max()


@pytest.mark.parametrize(("n", "d"), [(150, 4), (150, 10), (2000, 50)])
def test_gradients_that_fall_on_unused_inputs(n, d):
    X, w = np.random.default_rng(0).random((n, d)), np.pad([1, 0.5], (0, d - 2))
    with pytest.warns(ks.KernsensWarning, match="gradients disagree with y"):
        ks.active_subspace(X, np.exp(X @ w), np.exp(X @ w)[:, None] * w[::-1])


def test_rrmse():
    assert ks.rrmse([3, 4], [3, 0], centered=False) == pytest.approx(0.8)
    assert ks.rrmse([[0, 10], [2, 14]], [[1, 12], [1, 12]]) == pytest.approx(1)
    with pytest.raises(ValueError, match="constant"):
        ks.rrmse([0.1] * 3, [1, 2, 3])


def test_fewer_runs_than_inputs_never_form_the_covariance(monkeypatch):
    rng = np.random.default_rng(0)
    G, weights = rng.normal(size=(6, 2, 40)), rng.random(6)
    C = np.einsum("a,aoi,aoj->ij", weights / weights.sum(), G, G)
    monkeypatch.delattr(np.linalg, "eigh")
    model = ks.active_subspace(gradients=G, weights=weights, metric=[1, 1], bootstrap=3)
    assert model.eigenvalues[11] > model.eigenvalues[12] == 0
    assert_close(model.eigenvectors * model.eigenvalues @ model.eigenvectors.T, C)
    assert_close(model.eigenvectors.T @ model.eigenvectors, np.eye(40))


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_cross_validation_finds_the_dimension_of_a_ridge(dim):
    X, y, G, _ = ridge(dim, n=150)
    jittered = G + 0.01 * np.random.default_rng(1).normal(size=G.shape)
    noisy = y + 0.02 * np.random.default_rng(2).normal(size=len(y))
    assert ks.active_subspace(X, y, G).dim == ks.active_subspace(X, noisy, jittered).dim == dim


def test_the_default_dimension_keeps_the_weak_directions_that_predict():
    X, y, G = runs(borehole, 150)
    new = runs(borehole, 1000, 1)
    chosen, by_energy = (ks.active_subspace(X, y, G, **rule) for rule in ({}, {"dim": "energy"}))
    assert (
        ks.rrmse(new[1], chosen.predict(new[0])) < ks.rrmse(new[1], by_energy.predict(new[0])) / 5
    )


def test_each_fold_chooses_its_dimension_without_its_own_runs():
    squares = np.array([[1.0, 1, 1, 50], [1, 1, 1, 1]]).repeat(20, axis=1)
    errors = DimensionErrors([1, 2], np.arange(80), squares)
    assert (errors.choice(), errors.choice(without=np.arange(60, 80))) == (2, 1)


@pytest.mark.parametrize("with_y", [True, False])
def test_outputs_count_equally_unless_a_metric_is_given(with_y):
    X = np.random.default_rng(0).uniform(-1, 1, (60, 3))
    sizes = np.array([1e6, 1e-3])
    given = (
        X,
        X[:, :2] * sizes if with_y else None,
        np.tile(np.eye(2, 3) * sizes[:, None], (60, 1, 1)),
    )
    equal, raw = (ks.active_subspace(*given, metric=metric) for metric in (None, [1, 1]))
    assert equal.dim == 2
    assert equal.eigenvalues[1] > 0.7 * equal.eigenvalues[0]
    assert raw.dim == 1


def test_the_intervals_of_an_eigenvector_cover():
    truth, inside = np.array([0.8, -0.6, 0]), []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        G = rng.normal(size=(100, 1)) * truth + 0.3 * rng.normal(size=(100, 3))
        model = ks.active_subspace(gradients=G, dim=1, bootstrap=100, rng=seed)
        low, high = model.eigenvector_intervals[:, 0].T
        inside.append((low < truth) & (truth < high))
    assert 0.88 < np.mean(inside) < 0.99
