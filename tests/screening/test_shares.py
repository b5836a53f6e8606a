"""What `screen` says beyond its selection."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import designs
import kernsens as ks
from kernsens.testfunctions import ishigami
from plain import assert_close

rng = np.random.default_rng(0)
X = rng.uniform(-np.pi, np.pi, (200, 30))
y = ishigami(X[:, :3])
FIRST, TOTAL = [0.3139, 0.4424, 0], [0.5576, 0.4424, 0.2437]


@pytest.fixture(scope="module")
def result():
    return ks.screen(X, y, marginals=scipy.stats.uniform(-np.pi, 2 * np.pi))


def test_sobol_shares_against_the_closed_form(result):
    assert result.sobol_first == pytest.approx(np.pad(FIRST, (0, 27)), abs=0.005)
    assert result.sobol_total == pytest.approx(np.pad(TOTAL, (0, 27)), abs=0.005)
    assert result.explained > 0.999


def test_the_errors_of_an_estimated_law_are_counted(result):
    estimated = ks.screen(X, y)
    assert (
        np.abs(estimated.sobol_total[:3] - TOTAL) < 2.5 * estimated.sobol_total_stderr[:3]
    ).all()
    assert (estimated.sobol_total_stderr > 2 * result.sobol_total_stderr)[:3].all()


def test_hsic_shares_are_those_among_the_selected(result):
    among = ks.hsic_anova(X[:, :3], y)
    for name in "first_order", "total_order", "first_order_stderr", "total_order_stderr":
        assert_close(getattr(result, name), np.pad(getattr(among, name), (0, 27)))


def test_round_bounds_and_logarithms_are_recognised():
    u = np.random.default_rng(1).random((150, 3))
    inputs = np.column_stack([30 + 30 * u[:, 0], 10 ** (3 * u[:, 1] - 2), u[:, 2]])
    assert ks.screen(inputs, u[:, :2] @ [1, 2]).sobol_first == pytest.approx(
        [0.2, 0.8, 0], abs=1e-3
    )


def test_the_shares_of_an_event():
    u = np.random.default_rng(1).random((100, 4))
    result = ks.screen(u, u[:, 0] + u[:, 1], ks.Exceedance(1.5))
    variance = 1 / 8 * 7 / 8  # of the corner's indicator
    first = (1 / 24 - 1 / 64) / variance
    assert result.sobol_first[:2] == pytest.approx([first] * 2, abs=0.01)
    assert result.sobol_total[:2] == pytest.approx([1 - first] * 2, abs=0.01)


def test_dependent_inputs_have_shares_alone_and_lost():
    z = np.random.default_rng(1).normal(size=(400, 4))
    z[:, 1] = 0.6 * z[:, 0] + 0.8 * z[:, 1]
    result = ks.screen(z, z[:, 0] + z[:, 1])
    assert result.sobol_first[:2] == pytest.approx([1.6**2 / 3.2] * 2, abs=0.05)
    assert result.sobol_total[:2] == pytest.approx([0.64 / 3.2] * 2, abs=0.05)
    assert np.isnan(result.total_order[:2]).all()
    assert not result.total_order[2:].any()


def test_nothing_is_lost_without_one_of_some_fractions():
    shares = np.random.default_rng(1).dirichlet([1, 1, 1], 200)
    result = ks.screen(shares, shares @ [1, 2, 5])
    assert result.design.indistinguishable == result.design.dependent == [["x1", "x2", "x3"]]
    assert result.sobol_total.max() < 0.02 < result.sobol_first.min()


def test_related_runs_get_the_shares_of_independent_ones():
    u = designs.saltelli(480, 6, np.random.default_rng(0))
    truth = ks.hsic_anova(v := np.random.default_rng(1).random((3000, 2)), v @ [1, 2]).total_order
    assert ks.screen(u, u[:, :2] @ [1, 2]).total_order[:2] == pytest.approx(truth, abs=0.05)


def test_little_explained_asks_for_more_runs():
    weak = ks.screen(X, X[:, 0] + 3 * np.random.default_rng(1).normal(size=200))
    assert weak.explained == pytest.approx(0.27, abs=0.1)
    assert weak.sobol_total[0] == pytest.approx(0.27, abs=0.1)
    nothing = ks.screen(X, np.random.default_rng(2).normal(size=200))
    assert (nothing.explained, nothing.emulator, nothing.selected()) == (0, None, [])
    for text in map(repr, (weak, nothing)):
        assert "more runs are needed" in " ".join(text.lower().split())


def test_a_chance_selection_explains_nothing():
    chance = (ks.screen(X[:30], np.random.default_rng(seed).normal(size=30)) for seed in range(99))
    result = next(result for result in chance if result.selected())
    fixed = ks.emulate(X[:30, result._passing()], result._together.outputs.numbers)
    assert result.explained < 1 - fixed.cv_error**2 - 0.05


def test_replicates_are_held_out_together():
    points = np.random.default_rng(1).random((60, 5))
    shared = points[:, 0] + 0.3 * np.random.default_rng(2).normal(size=60)
    assert 0.3 < ks.screen(points.repeat(5, axis=0), shared.repeat(5)).explained < 0.65


def test_the_emulator_takes_the_whole_table_also_once_saved(result, tmp_path):
    new = np.random.default_rng(1).uniform(-3, 3, (50, 30))
    result.emulator.save(tmp_path / "m.npz")
    for model in result.emulator, ks.load(tmp_path / "m.npz"):
        assert ks.rrmse(ishigami(new[:, :3]), model.predict(new)) < 0.01
        assert np.array_equal(model.predict(new), model.predict(new[:, :3]))
        assert model.predict(new[0]).shape == (1,)


def test_later_changes_to_the_runs_change_nothing():
    inputs, output = X[:60, :4].copy(), X[:60, 0].copy()
    result = pickle.loads(pickle.dumps(ks.screen(inputs, output, progress=lambda *_: None)))
    same = ks.screen(inputs, output)
    inputs[:], output[:] = 0, 0
    assert result.to_dict() == same.to_dict()
    assert result.convergence().to_dict() == same.convergence().to_dict()


def test_convergence(result):
    steps = result.convergence()
    assert steps.runs.tolist() == [25, 35, 50, 70, 100, 141, 200]
    assert steps.selection[-2, :3].all()
    assert not steps.selection[0, :3].all()
    assert steps.explained[0] < 0.5
    assert steps.explained[-2] > 0.9
    assert steps.selection[steps.runs >= steps.settled_at, :3].all()
    assert not steps.selection[steps.runs < steps.settled_at, :3][-1].all()


def test_it_prints_the_selected_first_in_80_columns():
    frame = pd.DataFrame(X).add_prefix("a rather long name of an input, with its unit " * 2)
    frame.iloc[5:8, 9] = np.nan
    lines = repr(ks.screen(frame, X[:, :2] @ [1, 2], drop_missing=True)).splitlines()
    assert max(map(len, lines)) <= 80
    assert "3 failed runs" in lines[1]
    assert lines[-1 - lines[::-1].index("") + 1].startswith("Not selected: 28 inputs")
    rows = [line for line in lines if "±" in line]
    assert [row.split(" ±")[0].split()[-2] for row in rows] == ["1", "0"]
    for other in ks.hsic(X, y), ks.hsic_anova(X, y), ks.dependence_spectrum(X, y):
        assert f"{len(other.selected())} of 30 inputs influence" in repr(other)
        assert max(map(len, repr(other).splitlines())) <= 80
