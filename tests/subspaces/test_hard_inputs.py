from functools import partial

import numpy as np
import pytest
import scipy.stats

import kernsens as ks
from plain import assert_close

rng = np.random.default_rng(0)
X = rng.integers(1, 60, (80, 4)).astype(float)  # exact in every type
y, G = (
    X[:, 0] ** 2 + 20 * X[:, 1],
    np.column_stack([2 * X[:, 0], np.full(80, 20), np.zeros((80, 2))]),
)
FUNCTIONS = [
    ks.active_subspace,
    partial(ks.nonlinear_active_subspace, n_features=20, lengthscale=2, ridge=1e-3),
    partial(ks.nonlinear_active_subspace, n_features=20, lengthscale=2, method="pinv"),
]
pytestmark = pytest.mark.parametrize("function", FUNCTIONS)


def spoilt(array, bad):
    array = array.copy()
    array[(6, 2)[: array.ndim]] = 0 if bad is np.ma.masked else bad
    return (
        np.ma.array(array, mask=np.isnan(spoilt(array, np.nan))) if bad is np.ma.masked else array
    )


@pytest.mark.parametrize("bad", [np.nan, -np.inf, np.ma.masked])
@pytest.mark.parametrize("name", ["X", "y", "gradients", "weights"])
def test_missing_values_are_named(function, name, bad):
    given = {"X": X, "y": y, "gradients": G, "weights": np.ones(80)}
    place = f"column 'x3' of {name}" if given[name].ndim == 2 else name
    with pytest.raises(ValueError, match=f"{place} has .* row 6"):
        function(**given | {name: spoilt(given[name], bad)})


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_missing_values_in_new_points(function, bad):
    with pytest.raises(ValueError, match=r"column 'x3' of X has .* row 6"):
        function(X, y, G).predict(spoilt(X, bad))


def test_any_array_layout_gives_the_same_result(function):
    clean = function(X, y, G).transform(X)
    for form in (
        lambda a: a.astype(int),
        np.float32,
        lambda a: a.astype(">f8"),
        np.asfortranarray,
        np.ndarray.tolist,
        lambda a: np.repeat(a, 2, axis=0)[::2],
        lambda a: np.broadcast_to(a, a.shape),
    ):
        assert_close(function(form(X), form(y), form(G)).transform(form(X)), clean, 1e-12)


@pytest.mark.parametrize("gradients", [G, None])
def test_failed_runs_and_runs_of_no_weight_are_left_out(function, gradients):
    expected = function(X[2:], y[2:], None if gradients is None else G[2:]).predict(X)
    with pytest.warns(ks.KernsensWarning, match=r"left out 2 of 80 runs.* 1e\+30"):
        assert_close(function(X, np.r_[1e30, -1e20, y[2:]], gradients).predict(X), expected)
    weighted = function(X, np.r_[5e4, -3e4, y[2:]], gradients, weights=np.arange(80) >= 2)
    assert_close(weighted.predict(X), expected, 1e-6)


def test_a_constant_input_has_no_part(function):
    wide = np.column_stack([X, np.full(80, 3.0)])
    moved = wide + np.array([0, 0, 0, 0, 1])
    for gradients in np.column_stack([G, np.ones(80)]), None:
        model = function(wide, y, gradients)
        assert np.array_equal(model.predict(moved), model.predict(wide))
        assert ks.rrmse(y, model.predict(wide)) < 1


def test_one_input_and_fewer_runs_than_inputs(function):
    x = X[:, 0]
    assert ks.rrmse(x**2, function(x, x**2, 2 * x).predict(x)) < 0.2
    few = function(X[:3], y[:3], G[:3], dim=np.int64(1))
    assert len(few.eigenvalues) == {0: 4, 1: 1, 2: 20}[FUNCTIONS.index(function)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gradients": 0 * G}, "gradients are all zero"),
        ({"gradients": G[:, :3]}, r"gradients must be \(n, 4\)"),
        ({"gradients": G[1:]}, "80 runs but gradients has 79"),
        ({"y": np.column_stack([y, y])}, "y has 2 columns"),
        ({"y": 0 * y + 2}, "output is constant .* 2 to 2"),
        ({"y": None, "gradients": None}, "give gradients, or X and y"),
        ({"gradient_method": "local"}, "'surrogate', 'local_linear', 'linear', 'quadratic'"),
        (
            {"X": X[:9], "y": y[:9], "gradients": None, "gradient_method": "quadratic"},
            "at least 15",
        ),
        ({"dim": 0}, "dim must be from 1 to"),
        ({"bounds": (-1, 1)}, "'x1' runs from .* outside its bounds"),
        ({"bounds": (60, 0)}, "lower first"),
        ({"bounds": [(0, 60)] * 4}, r"must be \(lower, upper\)"),
        ({"marginals": "lognormal"}, "'log-normal'"),
        ({"marginals": scipy.stats.gamma(-2)}, "invalid parameters"),
        ({"X": X - 5, "marginals": "log-uniform"}, "'x1' has a log law"),
        ({"X": X > 30, "gradients": None}, "all are categorical"),
        ({"gradient_units": "physical"}, "'inputs', 'scaled'"),
        ({"dim": "best"}, "'cv'"),
        ({"weights": -np.ones(80)}, "non-negative"),
        ({"metric": [[-1]]}, "positive semi-definite"),
    ],
)
def test_wrong_arguments(function, options, message):
    with pytest.raises(ValueError, match=message):
        function(**{"X": X, "y": y, "gradients": G} | options)
