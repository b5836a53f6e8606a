"""Indexes, names and column types mean the same everywhere."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.stats

import kernsens as ks
from kernsens.sklearn import ActiveSubspaceRegressor, HSICSelector
from plain import assert_close

rng = np.random.default_rng(0)
LOWER, UPPER = pd.Series({"a": 0.0, "b": 100.0, "c": -5.0}), pd.Series({"a": 1, "b": 900, "c": 5})
X = pd.DataFrame(rng.uniform(LOWER, UPPER, (120, 3)), columns=LOWER.index)
y = X["a"] + X["b"] / 900
G = pd.DataFrame({"a": 1.0, "b": 1 / 900, "c": 0.0}, X.index)


def shuffled(data):
    return data.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "call",
    [
        lambda: ks.hsic(X, shuffled(y)),
        lambda: ks.hsic_anova(shuffled(X), y.to_frame()),
        lambda: ks.hsic_shapley(X.set_axis(X.index.astype(str)), shuffled(y).rename(str)),
        lambda: ks.hsic(X[:-1].drop(3), shuffled(y.drop([3, 5]))),
        lambda: ks.hsic({"a": X["a"], "b": shuffled(X["b"])}, y.to_numpy()),
        lambda: ks.active_subspace(X, y, shuffled(G)),
        lambda: ks.active_subspace(X.to_numpy(), y, weights=shuffled(y)),
        lambda: ks.nonlinear_active_subspace(X, shuffled(y)),
        lambda: ks.FourierFeatures.sample(3, 9).pseudo_gradients(X, shuffled(G)),
        lambda: ks.rrmse(y, shuffled(y)),
        lambda: HSICSelector().fit(X, shuffled(y)),
        lambda: ActiveSubspaceRegressor().fit(X, y, shuffled(G)),
    ],
)
def test_the_same_labels_in_another_order_are_refused(call):
    with pytest.raises(ValueError, match="same labels in another order"):
        call()


def test_labels_that_agree_or_say_nothing_go_by_position():
    inputs, output = shuffled(X)[:100], shuffled(y)[:100]
    expected = ks.hsic(inputs.to_numpy(), output.to_numpy()).r2
    for other in output, output.reset_index(drop=True), output.rename(str), output.tolist():
        assert_close(ks.hsic(inputs, other).r2, expected)


def test_bounds_and_laws_go_by_name():
    expected = ks.active_subspace(X, y, G, bounds=(LOWER.to_numpy(), UPPER.to_numpy())).eigenvalues
    laws = pd.Series({n: scipy.stats.uniform(LOWER[n], UPPER[n] - LOWER[n]) for n in "cab"})
    for options in (
        {"bounds": (LOWER[::-1], pd.concat([pd.Series({"unused": 7}), UPPER]))},
        {"bounds": (LOWER[::-1].to_dict(), UPPER.reset_index(drop=True))},
        {"marginals": laws},
    ):
        assert_close(ks.active_subspace(X, y, G.iloc[:, ::-1], **options).eigenvalues, expected)
    for some in laws, laws[:2]:
        by_series, by_dict = (ks.hsic_anova(X, y, marginals=m) for m in (some, some.to_dict()))
        assert by_series.to_dict() == by_dict.to_dict()
    slopes = ks.finite_difference(lambda x: x[:, 0] + x[:, 1] / 900, X, (LOWER[::-1], UPPER[::-1]))
    assert_close(slopes, G, 1e-8)
    with pytest.raises(ValueError, match="bounds has no entry for a; did you mean 'A'"):
        ks.active_subspace(X, y, bounds=(LOWER.rename({"a": "A"}), UPPER))


def test_other_arguments_go_by_name():
    kernels = pd.Series({"c": ks.Linear(), "a": ks.Laplace(1), "b": ks.Gaussian(9)})
    assert ks.hsic(X, y, kernel=kernels).kernels == tuple(kernels[X.columns])
    assert_close(ks.gram(ks.Gaussian(), X, X.iloc[:, ::-1]), ks.gram(ks.Gaussian(), X))
    assert ks.rrmse(X, X.iloc[:, ::-1]) == 0
    model = ks.nonlinear_active_subspace(X, y, G, n_features=9, lengthscale=UPPER[::-1], ridge=1)
    assert model.lengthscale.tolist() == UPPER.tolist()
    Y, slopes = X[["a", "c"]], np.broadcast_to([[1, 0, 0], [0, 0, 1]], (120, 2, 3))
    expected = ks.active_subspace(X, Y, slopes, metric=[9, 1]).eigenvalues
    frame = pd.DataFrame([[0, 1], [9, 0]], ["c", "a"], ["a", "c"])
    for metric in pd.Series({"c": 1, "a": 9}), frame, pd.DataFrame(np.diag([9, 1])):
        assert_close(ks.active_subspace(X, Y, slopes, metric=metric).eigenvalues, expected)


MIXED = pd.DataFrame({
    "mesh": pd.Categorical(rng.choice([10, 20, 30, 40], 120)),
    "coolant": rng.choice(["Na", "He", "water"], 120),
    "flag": rng.random(120) < 0.5,
    "x": X["a"],
})  # fmt: skip
OUTPUT = (MIXED["mesh"].astype(int) % 20 + 10 * MIXED["x"]).to_numpy()
ARROW = pa.Table.from_pandas(MIXED)
FORMS = {
    "Arrow table": ARROW,
    "Arrow batch": ARROW.to_batches()[0],
    "Arrow in chunks": pa.concat_tables([ARROW[:50], ARROW[50:]]),
    "pandas on Arrow": ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.from_pandas(MIXED.astype({"mesh": str})),
    "structured array": MIXED.astype({"mesh": str}).to_records(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_frame_has_the_same_categories(form):
    expected = ks.hsic_anova(MIXED, OUTPUT).to_dict()
    assert ks.hsic_anova(FORMS[form], pa.array(OUTPUT)).to_dict() == expected


def test_nulls_in_arrow_are_missing():
    labels = pa.array([None, *MIXED["mesh"][1:]]).dictionary_encode()
    table = pa.table({"mesh": labels, "flag": [True, None, *MIXED["flag"][2:]]})
    for form in table, table.to_pandas(types_mapper=pd.ArrowDtype):
        assert ks.hsic(form, OUTPUT, drop_missing=True).left_out.tolist() == [0, 1]


def test_a_model_takes_arrow_tables_by_name():
    model = ks.active_subspace(pa.Table.from_pandas(X), y, pa.Table.from_pandas(G.iloc[:, ::-1]))
    points = pa.Table.from_pandas(X.iloc[:, ::-1])
    assert_close(model.predict(points), ks.active_subspace(X, y, G).predict(X))


@pytest.mark.parametrize(("method", "function"), [("hsic", ks.hsic), ("anova", ks.hsic_anova)])
def test_the_selector_sees_categories(method, function):
    for inputs in MIXED, MIXED[["mesh", "x"]], FORMS["Polars"], MIXED.iloc[:, 1:].to_numpy():
        selector = HSICSelector(method, fwer=0.01).fit(inputs, OUTPUT)
        assert selector.result_.to_dict() == function(inputs, OUTPUT).to_dict()
        assert selector.transform(inputs).shape == (120, selector.support_.sum())
    labels = HSICSelector(method).fit(X.to_numpy(), (3 * X["a"]).round().astype("category")).result_
    assert labels.output_kernels == (ks.Categorical(),)


def test_a_regressor_does_not_take_categories_for_numbers():
    numbers = MIXED[["mesh", "x"]].astype(float)
    fitted = ActiveSubspaceRegressor().fit(MIXED[["mesh", "x"]], OUTPUT)
    assert np.abs(fitted.result_.eigenvectors[:, 0]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="'mesh' is a number, but is categorical in X"):
        ActiveSubspaceRegressor().fit(numbers, OUTPUT).predict(MIXED[["mesh", "x"]])
