"""Which inputs `screen` selects."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import designs
import kernsens as ks
from kernsens.testfunctions import borehole, ishigami, piston


def friedman(u):
    a, b, c, d, e = u[:, :5].T
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def kinked(u):
    return np.prod(np.abs(4 * u[:, :4] - 2) + np.array([0, 1, 4.5, 9]), axis=1)


def on_cube(model):
    lower, upper = np.array(model.bounds)
    return lambda u: model(lower + u[:, : len(lower)] * (upper - lower))


def found(X, y, **options):
    return set(np.flatnonzero(ks.screen(X, y, **options)._passing()).tolist())


def uniform(n, d, seed=0):
    return np.random.default_rng(seed).random((n, d))


def noise(n, seed=1):
    return np.random.default_rng(seed).normal(size=n)


@pytest.mark.parametrize(
    ("model", "n", "notable"),
    [
        (on_cube(piston), 50, {0, 1, 2, 3}),
        (on_cube(borehole), 50, {0, 3, 5, 6}),
        (on_cube(ishigami), 100, {0, 1, 2}),
    ],
)
def test_few_runs_find_the_notable_inputs_among_100(model, n, notable):
    tables = (uniform(n, 100, seed) for seed in range(3))
    assert sum(notable <= found(table, model(table)) for table in tables) >= 2


def test_the_weakest_inputs_show_in_1000_runs():
    X = uniform(1000, 100)
    assert found(X, on_cube(piston)(X)) == set(range(7))


@pytest.mark.parametrize("name", designs.DESIGNS)
def test_any_design(name):
    true = false = 0
    for seed, level in enumerate([0, 0.05]):
        X = designs.DESIGNS[name](256, 20, np.random.default_rng(seed))
        selected = found(X, friedman(X) + level * friedman(X).std() * noise(len(X)))
        true, false = true + sum(j < 5 for j in selected), false + sum(j >= 5 for j in selected)
    assert true >= (7 if name == "scenarios_by_policies" else 10)  # which has only 51 draws
    assert false <= 1


@pytest.mark.parametrize(("design", "d"), [(designs.followers, 20), (designs.sobol_sequence, 100)])
def test_what_the_process_misses_is_not_credited_to_followers_or_aliases(design, d):
    X = design(1024, d, np.random.default_rng(0))
    assert found(X, kinked(X)) == set(range(4))


def test_a_scenario_counts_as_one_draw():
    rng = np.random.default_rng(0)
    X = designs.scenarios_by_policies(250, 60, rng)
    y = 3 * np.sin(6 * X[:, 1]) + rng.normal(size=50).repeat(5)
    assert found(X, y) == {1}


@pytest.mark.parametrize(
    ("function", "n", "d", "count"),
    [
        (lambda x: (x[0] - 0.5) * (x[1] - 0.5), 40, 100, 2),
        (lambda x: np.sin(25 * x[0]) + x[1], 200, 30, 2),
        (lambda x: x[0] + x[1] * noise(300), 300, 20, 2),
        (lambda x: np.linspace(1, 2, 20) @ x[:20], 110, 60, 20),
        (lambda x: np.linspace(1, 2, 10) @ x, 16, 10, 10),
        (lambda x: np.exp(40 * x[:3].sum(axis=0)), 60, 30, 3),
        (lambda x: x[:3].sum(axis=0) + 1e4 * (noise(120) > 2), 120, 30, 3),
    ],
    ids=["product", "wave", "spread", "many", "saturated", "skewed", "wild"],
)
def test_effects_of_every_kind(function, n, d, count):
    X = uniform(n, d)
    assert set(range(count)) <= (selected := found(X, function(X.T)))
    assert len(selected) <= count + 1


def test_a_single_step_proves_an_input_only_if_the_output_is_exact():
    X = 0.3 + 0.3 * np.eye(21, 20)
    assert found(X, friedman(X)) == set(range(5))
    assert not found(X, noise(21))
    assert not found(X, noise(21).round())


@pytest.mark.parametrize("switches", [False, True])
@pytest.mark.parametrize("rare", [False, True])
def test_null_pvalues_hold_their_level(switches, rare):
    pvalues = []
    for seed in range(25):
        X, y = uniform(50, 200, seed), noise(50, seed + 100)
        pvalues.append(
            ks.screen(X < 0.1 if switches else X, y > np.sort(y)[-4] if rare else y).pvalue
        )
    assert 0.005 < np.mean(np.array(pvalues) <= 0.05) < 0.065
    assert np.mean(np.array(pvalues) <= 0.001) < 0.0022  # 1.3 times, and a sampling error


def test_categories_switches_and_groups():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((200, 14))).add_prefix("p")
    X = X.assign(
        alloy=rng.integers(40, size=200),
        pump=rng.random(200) < 0.05,
        idle=rng.choice(list("abc"), 200),
    )
    y = 0.3 * rng.normal(size=40)[X["alloy"]] + 2 * X["pump"] + X.iloc[:, :8].sum(axis=1) / 4
    groups = {"many": list(range(8)), "none": list(range(8, 12))}
    result = ks.screen(X.astype({"alloy": "category"}), y, groups=groups)
    assert result.selected() == ["many", "alloy", "pump"]


def test_labels_and_several_outputs():
    X = uniform(150, 12)
    assert found(X, np.where(X[:, 0] > 0.6, "hot", np.where(X[:, 1] > 0.5, "wet", "dry"))) == {0, 1}
    curves = np.outer(X[:, 2], np.ones(60)) + np.sin(np.outer(X[:, 3], np.arange(60) / 30))
    assert ks.screen(X, curves).selected(fwer=0.001) == ["x3", "x4"]
    y = pd.DataFrame(
        {"a": np.where(np.arange(150) < 9, np.nan, X[:, 0]), "b": X[:, 1] ** 2, "c": 1.0}
    )
    with pytest.warns(ks.KernsensWarning, match="constant in c"):
        result = ks.screen(X, y, per_output=True, drop_missing=True)
    assert result.selected(fwer=0.001) == [["x1"], ["x2"], []]
    assert np.array_equal(result.pvalue[1], ks.screen(X, y["b"]).pvalue)
    assert result.convergence("a").runs[-1] == 141


@pytest.mark.parametrize("target", [ks.Exceedance(3.5), lambda y: y > 3.5])
def test_a_threshold_is_learnt_from_y_but_keeps_only_what_moves_it(target):
    X = uniform(200, 30)
    y = (
        2 * X[:, 0]
        + X[:, 1]
        + X[:, 2]
        + 0.4 * X[:, 3]
        + 3 * np.maximum(0.4 - X[:, 0], 0) ** 2 * X[:, 4]
    )
    result = ks.screen(X, y, target)
    assert result.n_events < 6
    assert result.selected() == ["x1", "x2", "x3", "x4"]
    assert "x5" in result.emulator.names


def test_an_effect_that_a_correlation_masks():
    flow, own = np.random.default_rng(0).normal(size=(2, 200))
    friction = 0.6 * flow + 0.8 * own
    X, y = np.column_stack([flow, friction, uniform(200, 8)]), np.exp((flow - 0.6 * friction) / 3)
    assert ks.hsic(X, y).selected() == ["x1"]
    assert found(X, y) == {0, 1}


@pytest.mark.parametrize(
    ("twin", "alike"),
    [(lambda x: 32 - 1.8 * x[0], ["x1", "x9"]), (lambda x: x[0] + 1e-3 * x[8], ["x1", "x9"])],
)
def test_inputs_that_cannot_be_told_apart_come_together(twin, alike):
    X = uniform(120, 9)
    X[:, 8] = twin(X.T)
    result = ks.screen(X, X[:, 0] + X[:, 1] + 0.1 * noise(120))
    assert result.selected() == ["x1", "x2", "x9"]
    assert result.design.indistinguishable == [alike]


@pytest.mark.parametrize("design", [designs.independent, designs.followers])
def test_all_of_many_runs_are_tested(design):
    X = design(60_000, 12, np.random.default_rng(0))
    y = np.abs(X[:, 0] - 0.5) * 4 + 0.12 * X[:, 1] + noise(len(X))
    assert ks.screen(X[:1500], y[:1500]).selected(fwer=0.01) == ["x1"]
    assert ks.screen(X, y).selected(fwer=0.01) == ["x1", "x2"]


def test_order_units_and_workers_change_nothing():
    X = uniform(90, 12)
    y, rows = friedman(X) + noise(90), np.random.default_rng(0).permutation(90)
    logs = np.log(ks.screen(X, y).pvalue)
    assert np.log(ks.screen(X[rows, ::-1] * 1e150, y[rows] * 1e-150).pvalue[::-1]) == pytest.approx(
        logs, abs=1e-3
    )
    both = np.column_stack([y, X[:, 7]])
    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(
            ks.screen(X, both, workers=pool).pvalue, ks.screen(X, both, workers=1).pvalue
        )


@pytest.mark.parametrize(("n", "d"), [(4, 1), (4, 30), (5, 2), (30, 1)])
@pytest.mark.filterwarnings("ignore:the joint HSIC")
def test_the_smallest_studies(n, d):
    result = ks.screen(X := uniform(n, d), X[:, 0])
    assert result.pvalue[0] < (1e-9 if n > 5 else 0.5)
    assert "input" in repr(result)
    assert result.convergence().runs[-1] == n
