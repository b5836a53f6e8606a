"""Shares, effects, risks, optima and next runs, against closed forms."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from sklearn.linear_model import LinearRegression

import kernsens as ks
from kernsens.testfunctions import ishigami

U = np.random.default_rng(0).random((80, 2))
KINDS = {
    "emulator": ks.emulate,
    "linear": lambda X, y, **given: ks.active_subspace(X, y, np.ones(X.shape), dim=1, **given),
    "nonlinear": lambda X, y, **given: ks.nonlinear_active_subspace(
        X, y, np.ones(X.shape), n_features=30, lengthscale=4, ridge=1e-8, **given
    ),
    "regressor": lambda X, y, **given: ks.active_subspace(
        X, y, np.ones(X.shape), dim=1, regressor=LinearRegression(), **given
    ),
}


@cache
def of_the_sum(kind):
    return KINDS[kind](U, U.sum(axis=1), bounds=(0, 1))


@cache
def reactor():
    """The coolant is mostly water, and flow and pressure have a correlation of 0.8."""
    rng = np.random.default_rng(0)
    flow, own = rng.normal(size=(2, 300))
    coolant = np.resize(["water"] * 3 + ["lead"], 300)
    X = pd.DataFrame({"flow": flow, "pressure": 0.8 * flow + 0.6 * own, "coolant": coolant})
    y = X["flow"] - 2 * X["pressure"] + 3 * (X["coolant"] == "lead")
    return X, ks.emulate(X, y.rename("T"))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_on_a_triangular_law(kind):
    model = of_the_sum(kind)
    assert model.sobol().total_order == pytest.approx([0.5, 0.5], abs=0.005)
    assert model.exceedance(1.8).probability == pytest.approx(0.02, rel=0.02)
    assert model.exceedance(ks.Exceedance(0.5, "below"), {0: 0.2}).probability == pytest.approx(
        0.3, rel=0.01
    )
    assert model.quantiles([0.02, 0.5]) == pytest.approx([0.2, 1], abs=0.003)
    effects = model.effects()
    assert effects.mean["x2"] == pytest.approx(effects.values["x2"] + 0.5, abs=0.01)
    assert 0 <= model.minimize().x.min() <= model.minimize().y + 1e-3 < 0.3
    assert len(np.unique(model.suggest(7, "maximize"), axis=0)) == 7


def test_ishigami_s_indices():
    X = ishigami.sample(250, 0)
    indices = ks.emulate(X, ishigami(X), bounds=ishigami.bounds).sobol()
    assert indices.first_order == pytest.approx([0.3139, 0.4424, 0], abs=0.002)
    assert indices.second_order == pytest.approx(0.2437 * np.eye(3)[::-1] * [1, 0, 1], abs=0.005)


def test_what_a_subspace_leaves_out_is_counted():
    rng = np.random.default_rng(0)
    X, new = rng.uniform(-1, 1, (400, 6)), rng.uniform(-1, 1, (10**5, 6))

    def drag(x):
        return np.exp(x[:, 0]) * (1 + 0.5 * x[:, 1] * x[:, 2])

    model, truth = (
        ks.active_subspace(X, drag(X), dim=1, bounds=(-1, 1)),
        np.quantile(drag(new), [0.01, 0.99]),
    )
    assert model.quantiles([0.01, 0.99]) == pytest.approx(truth, rel=0.1)
    assert np.quantile(model.predict(new), 0.99) < 0.92 * truth[1]
    low, high = model.exceedance(truth[1]).interval
    assert low < 0.01 < high


def test_intervals_cover_under_noise():
    covered, threshold = 0, 2.326 * 1.25**0.5
    for seed in range(10):
        X = np.random.default_rng(seed).normal(size=(60, 2))
        risk = ks.emulate(X[:, 0], X @ [1, 0.5], marginals=scipy.stats.norm()).exceedance(threshold)
        covered += risk.interval[0] < 0.01 < risk.interval[1] < 0.06
    assert covered >= 8


def test_an_event_out_of_reach_has_an_upper_bound():
    risk = of_the_sum("emulator").exceedance(5)
    assert risk.probability == risk.interval[0] == 0 < risk.interval[1] < 1e-4


def test_laws_levels_and_dependence_are_those_of_the_runs():
    X, model = reactor()
    spread = np.std(X["flow"] - 2 * X["pressure"])
    centre = np.mean(X["flow"] - 2 * X["pressure"])
    above = scipy.stats.norm(centre + np.array([0, 3]), spread).sf(3)
    assert model.exceedance(3).probability == pytest.approx(above @ [0.75, 0.25], rel=0.05)
    assert model.exceedance(3, {"coolant": "lead"}).probability == pytest.approx(above[1], rel=0.05)
    assert model.quantiles(0.5, {"flow": 2, "coolant": "water"}) == pytest.approx(2 - 3.2, abs=0.25)


def test_an_effect_is_the_input_s_own_push():
    effects = reactor()[1].effects()
    assert np.gradient(effects.mean["flow"], effects.values["flow"]) == pytest.approx(1, abs=0.01)
    shapes = dict(effects.to_frame().index)
    assert shapes == {
        "pressure": "falls",
        "flow": "rises",
        "coolant": "is highest for lead and lowest for water",
    }


def test_an_optimum_keeps_to_the_runs_where_inputs_are_dependent():
    X, model = reactor()
    best = model.maximize()
    assert best.x[2] == "lead"
    assert best.y > 6
    assert abs(best.x[1] - 0.8 * best.x[0]) < 3  # the box's corner is off by 5
    assert (best.y, best.std) == pytest.approx(np.ravel(model.predict([best.x], return_std=True)))
    assert list(model.suggest(5)) == list(X)


def test_proposals_keep_a_constant_sum():
    shares = np.random.default_rng(0).dirichlet(np.ones(3), 100)
    model = ks.emulate(shares, np.sin(3 * shares[:, 0]) + shares[:, 1])
    runs = np.vstack([model.suggest(4), model.suggest(4, "minimize"), model.maximize().x])
    assert runs.sum(axis=1) == pytest.approx(1)
    assert runs.min() >= 0


def test_an_optimum_does_not_run_off():
    X = 0.3 * U
    best = ks.emulate(
        X, np.sin(20 * X[:, 0]) + X[:, 1] + 0.1 * U[::-1, 0], bounds=(0, 3)
    ).minimize()
    assert best.x[0] < 0.4
    assert best.std < 0.15


def test_suggested_runs_serve_their_goal():
    def bump(u):
        return np.exp(-9 * np.square(u - [0.3, 0.7]).sum(axis=1))

    half = U[U[:, 0] < 0.5][:20]
    assert (ks.emulate(half, bump(half), bounds=(0, 1)).suggest(6)[:, 0] > 0.5).mean() > 0.8
    model = ks.emulate(U[:25], bump(U[:25]), bounds=(0, 1))
    assert bump(model.suggest(5, "maximize")).max() > 0.99
    edge = model.suggest(8, ks.Exceedance(0.5))
    assert np.abs(bump(edge) - 0.5).max() < 0.1
    assert np.ptp(edge, axis=0).min() > 0.3


def test_a_screened_emulator_suggests_whole_runs(tmp_path):
    X = pd.DataFrame(U, columns=["a", "b"]).assign(idle=5 + U[::-1, 0], kind=["p", "q"] * 40)
    ks.screen(X, X["a"] ** 2).emulator.save(tmp_path / "m.npz")
    model = ks.load(tmp_path / "m.npz")
    runs = model.suggest(12)
    assert list(runs) == list(X)
    assert set(runs["kind"]) == {"p", "q"}
    assert runs["idle"].between(5, 6).all()
    assert model.exceedance(0.25, {"idle": 5.5}).probability == pytest.approx(0.5, abs=0.02)


def test_saving_keeps_the_answers(tmp_path):
    model = reactor()[1]
    model.save(tmp_path / "m.npz")
    for copy in ks.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(model)):
        assert copy.exceedance(3).to_dict() == model.exceedance(3).to_dict()


def test_a_saved_subspace_tells_nothing_of_dependent_runs(tmp_path):
    shares = np.random.default_rng(0).dirichlet(np.ones(3), 400)
    ks.active_subspace(shares, shares[:, 0], np.tile([1.0, 0, 0], (400, 1)), dim=1).save(
        tmp_path / "m.npz"
    )
    with np.load(tmp_path / "m.npz") as file:
        assert "levels" not in str(file["population0.couplings"])
        assert set(file["population0.atoms"]) == {"[]"}


def test_files_of_earlier_formats_decide_too(request):
    model = ks.load(request.path.parents[1] / "data" / "version1_linear.npz")
    median = np.ravel(model.quantiles(0.5))[0]
    assert model.exceedance(median, output=0).probability == pytest.approx(0.5, abs=0.01)


def test_several_outputs():
    model = ks.emulate(U, pd.DataFrame({"a": U[:, 0], "b": -U[:, 1]}), bounds=(0, 1))
    assert model.sobol().first_order == pytest.approx(np.eye(2), abs=0.002)
    assert model.quantiles([0.1]) == pytest.approx(np.array([[0.1, -0.9]]), abs=0.002)
    assert model.minimize(output="b").x[1] == pytest.approx(1)
    with pytest.raises(ValueError, match="choose one with output=: a, b"):
        model.exceedance(0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.quantiles([5, 95]), "between 0 and 1"),
        (lambda m: m.exceedance(1, {"flw": 1}), "did you mean 'flow'"),
        (lambda m: m.exceedance(1, {"coolant": "gas"}), "its levels are lead, water"),
        (lambda m: m.suggest(10**6), "from 1 to 2000"),
        (lambda m: m.suggest(3, "best"), "must be one of"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(reactor()[1])


def test_few_combinations_allow_few_runs():
    X = pd.DataFrame({"a": ["p", "q"] * 10, "b": ["r"] * 10 + ["s"] * 10})
    with pytest.raises(ValueError, match="only 4 different runs"):
        ks.emulate(X, U[:20, 0]).suggest(5)


def test_a_long_batch_from_a_model_that_is_exact_to_rounding():
    X = np.random.default_rng(0).random((60, 3))
    model = ks.emulate(X, np.exp(X @ [1, 0.5, 0.2]), bounds=(0, 1))
    runs = model.suggest(100, ks.Exceedance(3))
    assert len(np.unique(runs, axis=0)) == 100
    assert np.exp(runs @ [1, 0.5, 0.2]) == pytest.approx(3, abs=0.1)


def test_the_plot_of_effects_names_the_levels():
    runs = {"x": np.linspace(0, 1, 20), "fuel": ["MOX", "UO2"] * 10}
    ax = ks.emulate(runs, runs["x"] + np.resize([0, 1], 20)).effects().plot()
    assert [text.get_text().strip() for text in ax.texts] == ["MOX", "UO2"]


def test_runs_for_an_optimum_in_a_corner_differ_in_what_matters():
    X = np.random.default_rng(0).random((30, 4))
    model = ks.emulate(X, np.exp(X[:, :3].sum(axis=1)) + 1e-3 * np.sin(40 * X[:, 3]), bounds=(0, 1))
    assert scipy.spatial.distance.pdist(model.suggest(5, "maximize")[:, :3]).min() > 0.01
