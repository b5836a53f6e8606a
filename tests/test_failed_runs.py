"""One rule for failed runs, in every function that reads runs."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import kernsens as ks
from kernsens.sklearn import ActiveSubspaceRegressor, HSICSelector
from plain import assert_close

rng = np.random.default_rng(0)
X = rng.random((200, 4))
y = 300 + 50 * X[:, 0] + 30 * X[:, 1] ** 2
G = np.column_stack([np.full(200, 50), 60 * X[:, 1], np.zeros((200, 2))])
CRASHED = np.flatnonzero(X[:, 3] > 0.95)  # x4 causes crashes, and nothing else
FUNCTIONS = {
    "hsic": ks.hsic,
    "anova": ks.hsic_anova,
    "interactions": ks.hsic_interactions,
    "shapley": ks.hsic_shapley,
    "modes": ks.dependence_spectrum,
    "emulator": ks.emulate,
    "linear": ks.active_subspace,
    "nonlinear": partial(ks.nonlinear_active_subspace, n_features=20, lengthscale=2, ridge=1e-3),
}
every_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


def spoilt(array, place, value):
    array = array.copy()
    array[place] = value
    return array


def assert_as_without(result, function, rows):
    expected = function(np.delete(X, rows, axis=0), np.delete(y, rows)).to_dict()
    assert result.to_dict() == expected | {"left_out": list(rows)}
    assert f"{len(rows)} left out" in repr(result)


@every_function
def test_a_code_is_left_out_with_its_value_and_count(function):
    with pytest.warns(ks.KernsensWarning, match=rf"{len(CRASHED)} of 200 runs.* -9999:"):
        result = function(X, spoilt(y, CRASHED, -9999))
    assert_as_without(result, function, CRASHED)


@every_function
def test_codes_can_be_named_or_forbidden(function):
    assert_as_without(function(X, spoilt(y, CRASHED, 0), failure_codes=[0]), function, CRASHED)
    kept = function(X, spoilt(y, CRASHED, -9999), failure_codes=[])
    assert (kept.n, len(kept.left_out)) == (200, 0)


@every_function
def test_missing_values_are_an_error_that_offers_to_drop_them(function):
    for inputs, output in (X, spoilt(y, 7, np.nan)), (spoilt(X, (7, 2), np.inf), y):
        with pytest.raises(ValueError, match=r"row 7 .*drop_missing=True"):
            function(inputs, output)
    result = function(spoilt(X, (3, 2), np.inf), spoilt(y, 7, np.nan), drop_missing=True)
    assert_as_without(result, function, [3, 7])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "codes",
    [
        [-999.9],
        [9999, -9999],
        [-999, -9999, -999],
        [9.99e9],
        [1e20],
        [-1e30, 1e30],
        [9.969209968386869e36] * 2,
        [3.1e25, -7.2e29, 4.4e37],
        [-9999] * 150,
    ],
)
def test_what_counts_as_a_code(codes, dtype):
    rows = np.arange(len(codes))
    with pytest.warns(ks.KernsensWarning, match="code of a failed run"):
        result = ks.hsic(X, spoilt(y, rows, codes).astype(dtype))
    assert result.left_out.tolist() == rows.tolist()


REGIME = np.where(X[:, 2] > 0.8, 1e9 * (1 + 14 * X[:, 1]), 1 + X[:, 0])


@pytest.mark.parametrize("function", [ks.hsic, ks.active_subspace])
@pytest.mark.parametrize(
    "output",
    [
        REGIME,
        1e15 * REGIME,
        1e21 * np.exp(8 * X[:, 0]),
        spoilt(y, CRASHED, 0),
        spoilt(y, 0, 1e12),
        spoilt(-12_000 * X[:, 0], 0, -9999),
        np.minimum(3 * y, 999),
        99.0 * (X[:, 0] > 0.9),
    ],
)
def test_real_outputs_are_kept(function, output):
    assert function(X, output).n == 200


def test_a_model_predicts_its_large_outputs():
    model = ks.active_subspace(X[:, 1:3], REGIME, dim=2)
    assert model.predict([0.9, 0.92])[0] == pytest.approx(1.36e10, rel=0.3)


def test_a_code_that_one_output_gives_away_counts_in_all():
    Y = np.column_stack([y, 4e4 * (X[:, 2] - 0.5)])
    Y[3, 0] = Y[5, 1] = -9999
    with pytest.warns(ks.KernsensWarning, match="2 of 200"):
        assert ks.hsic(X, Y).left_out.tolist() == [3, 5]


@pytest.mark.parametrize("function", [ks.hsic, ks.hsic_anova])
@pytest.mark.parametrize("target", [None, ks.Exceedance(330, shape="logistic"), np.log])
def test_a_run_is_lost_only_to_the_outputs_that_it_lacks(function, target):
    Y = y[:, None] + 20 * X
    Y[:30, 0], Y[20:25, 2], Y[:30, 3], Y[99] = np.nan, -1, np.nan, np.nan
    options = {"drop_missing": True, "failure_codes": [-1], "target": target}
    together = function(X, Y, per_output=True, **options)
    assert together.n == 199
    for o, column in enumerate(Y.T):
        alone = function(X, column, **options)
        assert together.left_out[o].tolist() == alone.left_out.tolist()
        assert together.output_kernels[o] == alone.output_kernels[0]
        assert_close(together.to_frame().loc[f"y{o + 1}"], alone.to_frame())
    assert function(X, Y, **options).n == 169


def test_an_output_that_hardly_ever_came_is_nan():
    Y = np.column_stack([y, spoilt(y, slice(3, None), np.nan)])
    with pytest.warns(ks.KernsensWarning, match="y2.*fewer than 4 runs"):
        result = ks.hsic(X, Y, per_output=True, drop_missing=True)
    assert result.selected(fwer=0.01) == [["x1", "x2"], []]


def test_missing_labels_and_labels_that_mark_failures():
    frame = pd.DataFrame({
        "text": spoilt(np.where(X[:, 0] > 0.5, "a", "b").astype(object), 1, None),
        "flag": pd.array(spoilt((X[:, 1] > 0.5).astype(object), 2, None), "boolean"),
        "level": pd.Categorical(spoilt(X[:, 2].round(), 3, np.nan)),
    })  # fmt: skip
    outcome = spoilt(np.where(y > 335, "hot", "cold").astype(object), 4, "crash")
    result = ks.hsic(frame, outcome, drop_missing=True, failure_codes=["crash"])
    assert result.left_out.tolist() == [1, 2, 3, 4]
    assert_close(result.r2, ks.hsic(frame.drop([1, 2, 3, 4]), np.delete(outcome, [1, 2, 3, 4])).r2)


def test_gradients_and_weights_follow_their_runs():
    expected = ks.active_subspace(X[3:], y[3:], G[3:]).eigenvalues
    weights = spoilt(np.ones(200), [1, 2], [np.nan, 0])
    model = ks.active_subspace(X, y, spoilt(G, 0, np.nan), weights=weights, drop_missing=True)
    assert model.left_out.tolist() == [0, 1, 2]
    assert_close(model.eigenvalues, expected)
    # A run that is known to have failed needs no gradient.
    coded = spoilt(y, [0, 1, 2], -1), spoilt(G, [0, 1, 2], np.nan)
    assert_close(ks.active_subspace(X, *coded, failure_codes=[-1]).eigenvalues, expected)
    with pytest.raises(ValueError, match=r"gradients .* row 9 .*drop_missing"):
        ks.active_subspace(X, coded[0], spoilt(G, 9, np.nan), failure_codes=[-1])


@pytest.mark.parametrize("estimator", [HSICSelector, ActiveSubspaceRegressor])
def test_estimators_take_the_same_rule(estimator):
    output = spoilt(y, [3, 4], [np.nan, 0])
    fitted = estimator(drop_missing=True, failure_codes=[0]).fit(X, output)
    assert fitted.result_.left_out.tolist() == [3, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"failure_codes": -9999}, "'auto' or a list"),
        ({"failure_codes": "none"}, "'auto' or a list"),
        ({"failure_codes": ["-9999"]}, "must list numbers"),
        ({"drop_missing": "no"}, "True or False"),
        ({"failure_codes": y}, "got 0 that did not fail|all 200 runs failed"),
    ],
)
@pytest.mark.parametrize("function", [ks.hsic, ks.active_subspace])
def test_wrong_arguments(function, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        function(X, y, **options)
