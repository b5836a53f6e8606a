"""Inputs that break naive implementations, through every screening function."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kernsens as ks
from plain import assert_close, assert_pvalues_close

pytestmark = pytest.mark.loops

rng = np.random.default_rng(0)
X = rng.integers(0, 2**14, (300, 5)).astype(float)  # exact in every type
y = np.round(X[:, 0] + 2**14 * np.sin(X[:, 1] / 2**12) + 3000 * rng.normal(size=300))
FIELDS = {
    ks.hsic: ["r2", "pvalue"],
    ks.hsic_anova: ["first_order", "total_order", "total_order_pvalue", "total_order_stderr"],
    ks.hsic_interactions: ["index"],
    ks.hsic_shapley: ["shapley"],
    ks.dependence_spectrum: ["share"],
}
every_function = pytest.mark.parametrize("function", FIELDS)
decompositions = pytest.mark.parametrize(
    "function", [ks.hsic_anova, ks.hsic_interactions, ks.hsic_shapley]
)
with_pvalues = pytest.mark.parametrize("function", [ks.hsic, ks.hsic_anova])


def assert_same(function, first, second, tolerance=1e-9):
    for field in FIELDS[function]:
        close = assert_pvalues_close if field.endswith("pvalue") else assert_close
        close(getattr(first, field), getattr(second, field), tolerance)


def replaced(array, place, value):
    array = array.astype(object if isinstance(value, str | None) else float)
    array[place] = value
    return array


@every_function
@pytest.mark.parametrize("bad", [np.nan, np.inf, None])
def test_missing_values_are_named(function, bad):
    with pytest.raises(ValueError, match=r"column 'x3' of X .* rows 4, 9"):
        function(replaced(X, ([4, 9], 2), bad), y)
    with pytest.raises(ValueError, match=r"^y .* row 7"):
        function(X, replaced(y, 7, bad))


@pytest.mark.parametrize(
    "table",
    [
        np.ma.masked_equal(replaced(X, (5, 0), -1), -1),
        pd.DataFrame({"x1": pd.array(replaced(X[:, 0], 5, None), "Int64")}),
        pd.DataFrame({"x1": pd.Categorical(replaced(X[:, 0] % 3, 5, np.nan))}),
        pd.DataFrame({"x1": ["a"] * 5 + [None] + ["b"] * 294}),
        pl.DataFrame({"x1": [1] * 5 + [None] + [2] * 294}),
        pl.DataFrame({"x1": ["a"] * 5 + [None] + ["b"] * 294}),
    ],
)
def test_masked_and_null_values_are_missing(table):
    with pytest.raises(ValueError, match=r"column 'x1' of X .* row 5"):
        ks.hsic(table, y)


@every_function
def test_any_array_layout_gives_the_same_result(function, tmp_path):
    clean, frozen = function(X, y), X.copy()
    frozen.flags.writeable = False
    np.save(tmp_path / "X.npy", np.asfortranarray(X, np.float32))
    forms = [
        X.astype(int),
        X.astype(np.float32),
        X.astype(">f8"),
        np.asfortranarray(X),
        X.tolist(),
        frozen,
        np.repeat(X, 2, axis=0)[::2],
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        pd.DataFrame(X),
        pl.DataFrame(X),
    ]
    for form, output in zip(
        forms, [y.astype(int), y.tolist(), y[:, None], pd.Series(y), pl.Series(y)] * 2, strict=True
    ):
        assert_same(function, function(form, output), clean, 1e-13)
    assert np.array_equal(frozen, X)


@every_function
def test_units_offsets_and_row_order_do_not_matter(function):
    clean, rows = function(X, y), rng.permutation(len(y))
    for inputs, output in (
        (X, y * 1e-15),
        (X, y + 1e8),
        (X * [1000, 1, 1e-200, 1, 1e200], y),
        (X[rows], y[rows]),
    ):
        assert_same(function, function(inputs, output), clean)


@with_pvalues
@pytest.mark.parametrize("failure", [1e30, -1e300])
def test_a_failed_run_does_not_blind_the_analysis(function, failure):
    kept = partial(function, X, replaced(y, 0, failure), failure_codes=[])
    assert kept().selected() == function(X, y).selected()
    assert kept(target=ks.Exceedance(10_000, shape="logistic")).selected(0.001) == ["x1", "x2"]


@pytest.mark.parametrize("test", ["spectral", "gamma", "permutation", "sequential"])
@pytest.mark.parametrize(
    "kernel", [ks.Gaussian(), ks.Sobolev(), ks.Distance(), ks.RationalQuadratic(), ks.Linear()]
)
def test_constant_and_almost_constant_inputs(test, kernel):
    wide, options = (
        np.column_stack([X, np.full(300, 0.1), np.arange(300) == 3]),
        {"test": test, "kernel": kernel, "rng": 0},
    )
    result = ks.hsic(wide, y, **options)
    assert (result.hsic[5:].tolist(), result.r2[5:].tolist(), result.pvalue[5:].tolist()) == (
        [0, 0],
        [0, 0],
        [1, 1],
    )
    assert_close(result.hsic[:5], ks.hsic(X, y, **options).hsic)
    anova = ks.hsic_anova(wide[:, :6], y, **options)
    assert anova.total_order[5] == anova.first_order[5] == 0
    assert anova.total_order_pvalue[5] == anova.first_order_pvalue[5] == 1
    assert_close(anova.total_order[:5], ks.hsic_anova(X, y, **options).total_order)
    assert np.isfinite(ks.hsic_anova(wide, y, **options).to_frame()).all(axis=None)


@every_function
def test_constant_outputs_and_empty_events(function):
    with pytest.raises(ValueError, match=r"output is constant.*from 2\.5 to 2\.5"):
        function(X, np.full(300, 2.5))
    for threshold, word in (1e9, "never"), (-1e9, "always"):
        with pytest.raises(ValueError, match=f"{word} above .* from {y.min():g} to {y.max():g}"):
            function(X, y, target=ks.Exceedance(threshold))
    with pytest.raises(ValueError, match="target is constant"):
        function(X, y, target=lambda y: y > 1e9)


@decompositions
def test_an_output_that_depends_on_nothing(function):
    with pytest.warns(ks.KernsensWarning, match="not positive") as caught:
        result = function(X, np.random.default_rng(3).random(300))
    assert caught[0].filename == __file__
    assert result.joint <= 0
    assert np.isnan(getattr(result, FIELDS[function][0])).all()
    if function is ks.hsic_anova:
        assert ((result.total_order_pvalue > 0.05) & (result.total_order_pvalue <= 1)).all()


@with_pvalues
def test_independent_columns_in_a_sample_whose_fourth_power_overflows(function):
    columns = np.random.default_rng(1).random((70_000, 2))
    assert function(columns, columns[:, 0]).selected() == ["x1"]


@pytest.mark.parametrize("warp", [lambda u: u / 100, lambda u: u**8])
def test_an_unused_input_that_is_not_uniform(warp):
    U = X / 2**14
    U[:, 4] = warp(U[:, 4])
    assert_same(ks.hsic_anova, ks.hsic_anova(U, y), ks.hsic_anova(X, y))
    with pytest.raises(ValueError, match="'x5' is not uniform"):
        ks.hsic_anova(U, y, marginals="uniform")
    with pytest.raises(ValueError, match=r"'x1' runs from .* needs \[0, 1\]"):
        ks.hsic_anova(X, y, marginals="uniform")


@decompositions
@pytest.mark.parametrize(
    "link", [lambda z, noise: 0.8 * z + 0.6 * noise, lambda z, noise: z**2 + 0.3 * noise]
)
def test_dependent_inputs_are_refused(function, link):
    Z = np.random.default_rng(0).normal(size=(200, 6))
    Z[:, 4] = link(Z[:, 0], Z[:, 4])
    with pytest.raises(ks.DependentInputsError, match=r"'x1' and 'x5' .*kernsens\.hsic"):
        function(Z, Z[:, 0])
    assert function(Z, Z[:, 0], check_independence=False).joint > 0


@pytest.mark.filterwarnings("ignore:the joint HSIC")
@pytest.mark.parametrize(("n", "d"), [(4, 1000), (10, 1000), (30, 1000), (200, 1000), (21_000, 4)])
@pytest.mark.parametrize("cut", [None, 0.5, 0.02])
def test_independent_inputs_are_never_refused(n, d, cut):
    U = np.random.default_rng(n).random((n, d))
    result = ks.hsic_anova(U if cut is None else cut > U, U[:, 0], test=None, stderr=False)
    assert result.total_order.shape == (d,)


@every_function
@pytest.mark.filterwarnings("ignore:the joint HSIC")
def test_small_samples(function):
    assert function(X[:4], y[:4]).n == 4
    with pytest.raises(ValueError, match="at least 4 runs; got 3"):
        function(X[:3], y[:3])
    if function is not ks.hsic_interactions:
        assert function(X[:, 0], y).names == ["x1"]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_text_boolean_and_category_columns(frame):
    codes = X[:, :3].astype(int) // 2**12
    codes[:, 1] //= 2
    table = frame(
        {
            "text": np.array(["z", "a", "é", ""])[codes[:, 0]],
            "flag": codes[:, 1] > 0,
            "level": codes[:, 2].astype(str),
            "x": X[:, 3],
        }
    )
    table = (
        table.astype({"level": "category"})
        if frame is pd.DataFrame
        else table.cast({"level": pl.Categorical})
    )
    for function, kernel in (ks.hsic, ks.Gaussian()), (ks.hsic_anova, ks.Sobolev()):
        result = function(table, y)
        assert result.names == ["text", "flag", "level", "x"]
        assert_same(
            function,
            result,
            function(
                np.column_stack([codes, X[:, 3]]), y, kernel=[ks.Categorical()] * 3 + [kernel]
            ),
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "U"}, "estimator must be one of 'u', 'v'"),
        ({"test": "permutations"}, "'spectral', 'gamma', 'permutation', 'sequential', None"),
        ({"marginals": "ranks"}, "'rank', 'uniform'"),
        ({"marginals": ["rank"]}, "1 entries for 5 columns"),
        ({"kernel": [ks.Sobolev()]}, "1 kernels for 5 columns"),
        ({"kernel": "gaussian"}, "must be a kernel"),
        ({"permutations": 0}, "at least 1"),
        ({"workers": 0}, "at least 1"),
        ({"groups": {"g": ["x11"]}}, "did you mean 'x1'"),
        ({"groups": {"x5": [0, 1]}}, "name of a column"),
        ({"target": 3.0}, "Exceedance or a function"),
        ({"y": y[1:]}, "X has 300 runs but y has 299"),
        ({"X": X[None]}, "one row per run"),
        ({"X": X[:, :0]}, "X is empty"),
        ({"y": y.astype(str)}, "different labels in 300 runs"),
        ({"y": y * 1e80, "output_kernel": ks.Linear()}, "rescale it"),
        ({"X": X + 0j}, "complex128"),
        ({"X": replaced(X, (2, 1), "oops")}, "'x2' of X .* row 2 .* 'oops'"),
    ],
)
@with_pvalues
def test_wrong_arguments(function, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(**{"X": X, "y": y} | options)


def test_too_many_subsets_are_refused():
    with pytest.raises(ValueError, match=r"about 10\^30 subsets"):
        ks.hsic_interactions(np.tile(X, 20), y, "all")
