"""Outputs whose information lies in a few runs, or that have none."""

import numpy as np
import pytest
import scipy.special

import kernsens as ks
from plain import assert_close

pytestmark = pytest.mark.loops

X = np.random.default_rng(0).random((1000, 4))
JUMP = np.where(X[:, 1] > 0.95, 10 + X[:, 2], X[:, 0])
INDEX = {
    ks.hsic: "r2",
    ks.hsic_anova: "total_order",
    ks.hsic_shapley: "shapley",
    ks.hsic_interactions: "index",
    ks.dependence_spectrum: "share",
}


def logistic(y):
    return scipy.special.expit((y - 5) / 0.05)


@pytest.mark.parametrize(
    ("y", "target"),
    [
        (JUMP, ks.Exceedance(5, shape="exponential")),
        (JUMP, ks.Exceedance(5, shape="logistic")),
        (-JUMP, ks.Exceedance(-5, "below", "logistic")),
        (np.where(X[:, 1] > 0.99, 10, X[:, 0]), ks.Exceedance(5, shape="logistic")),
        (JUMP, logistic),
        (JUMP, np.exp),
        (logistic(JUMP), None),
        (np.exp(JUMP), None),
        (np.where(X[:, 1] > 0.8, 1e9 * (3 + X[:, 2]), X[:, 0]), None),
    ],
)
def test_an_event_is_not_trimmed_as_outliers(y, target):
    assert ks.hsic_anova(X, y, target=target).total_order[1] > 0.9
    r2 = ks.hsic(X, y, target=target).r2
    assert r2[1] > 5 * r2[0]


@pytest.mark.parametrize(
    "strays", [np.zeros(100), 1e6 * (1 + X[:20, 3]), 10 ** (4 + 12 * X[:50, 3])]
)
def test_placeholders_and_accidents_do_not_blind_the_analysis(strays):
    y = np.r_[strays, 1000 + X[len(strays) :, 0]]
    assert ks.hsic(X, y).r2[0] > 0.7


@pytest.mark.parametrize("function", INDEX)
def test_passing_the_default_output_kernel_changes_nothing(function):
    event = ks.Exceedance(0.5)
    expected = function(X[:200], JUMP[:200], target=event).to_dict()
    for kernel in ks.Gaussian(), [ks.Gaussian()]:
        assert (
            function(X[:200], JUMP[:200], target=event, output_kernel=kernel).to_dict() == expected
        )


@pytest.mark.parametrize("test", ["permutation", "sequential"])
def test_fresh_permutations_leave_the_blocks_alone(test):
    first, second, spectral = (
        ks.hsic_anova(X[:400], JUMP[:400], test=name, block_size=100, permutations=300)
        for name in (test, test, "spectral")
    )
    assert first.total_order.tolist() == second.total_order.tolist()
    assert first.total_order.tolist() == spectral.total_order.tolist()


@pytest.mark.parametrize("function", INDEX)
@pytest.mark.parametrize("estimator", ["u", "v"])
@pytest.mark.parametrize("side", ["above", "below"])
def test_one_run_in_or_out_of_the_event_says_nothing(function, estimator, side):
    for n in 50, 51, 120, 333:
        event = ks.Exceedance(np.sort(X[:n, 0])[-2:].mean(), side)
        with pytest.warns(ks.KernsensWarning, match="but one"):
            result = function(X[:n], X[:n, 0], target=event, estimator=estimator)
        assert np.isnan(getattr(result, INDEX[function])).all()
        assert result.n_events == (1 if side == "above" else n - 1)


def test_one_run_in_the_event_on_blocks_and_beside_other_outputs():
    Y = np.column_stack([np.arange(1000) == 7, X[:, 0] > 0.5]) + 0.0
    with pytest.warns(ks.KernsensWarning, match="y1 are NaN"):
        result = ks.hsic_anova(X, Y, target=ks.Exceedance(0.5), per_output=True, block_size=250)
    assert np.isnan([result.total_order[0], result.total_order_stderr[0]]).all()
    assert result.selected(fwer=0.01) == [[], ["x1"]]


def test_results_say_how_many_runs_are_in_the_event():
    count = int((JUMP > 5).sum())
    for options in (
        {"target": ks.Exceedance(5, shape="logistic")},
        {"target": lambda y: y > 5},
        {"condition": ks.Exceedance(5)},
    ):
        assert f"{count} in the event" in repr(ks.hsic(X, JUMP, **options))
    assert ks.hsic(X, JUMP, target=np.exp).n_events is None
    each = ks.hsic(X, X[:, :2], target=ks.Exceedance(0.9), per_output=True)
    assert each.n_events.tolist() == (X[:, :2] > 0.9).sum(axis=0).tolist()


CURVE = np.column_stack([t * X[:, 0] + t * t * X[:, 1] for t in (1, 2)])
STARTS = {
    "constant": np.full(1000, 20.0),
    "last bits": (20 + 64 * X[:, 3]) - 64 * X[:, 3] * (1 + 2e-16),
    "solver error": 20 + 1e-12 * X[:, 3],
    "cancelled": np.abs((X[:, 3] + 0.1) - X[:, 3] - 0.1),
    "cancelled and scaled": 1e-16 * (X[:, 3] - 0.5),
}


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("function", [ks.hsic, ks.hsic_anova])
def test_a_step_that_does_not_vary(function, start):
    Y, field = np.column_stack([STARTS[start], CURVE]), INDEX[function]
    assert_close(getattr(function(X, Y), field), getattr(function(X, CURVE), field))
    with pytest.warns(ks.KernsensWarning, match="constant in y1"):
        each = function(X, Y, per_output=True)
    assert np.isnan(getattr(each, field)[0]).all()
    assert_close(getattr(each, field)[1:], getattr(function(X, CURVE, per_output=True), field))
    assert each.selected(fwer=0.01) == [[], ["x1", "x2"], ["x1", "x2"]]
    assert len(each.output_kernels) == 3


def test_a_step_that_never_reaches_the_threshold():
    with pytest.warns(ks.KernsensWarning, match="target is constant in y1"):
        result = ks.hsic(X, CURVE, target=ks.Exceedance(3), per_output=True)
    assert result.selected(fwer=0.01) == [[], ["x1", "x2"]]


@pytest.mark.parametrize("units", [[1e-15, 1, 1e15], [1e-28, 1, 1], [1, 1e-9, 1e4]])
def test_outputs_in_any_units_are_not_rounding(units):
    Y = X[:, :3] - 0.5
    assert_close(ks.hsic(X, Y * units).r2, ks.hsic(X, Y).r2)


def test_an_input_that_differs_only_by_rounding_is_constant():
    wide = np.column_stack([X, 0.3 + 2e-16 * X[:, 0]])
    assert len(set(wide[:, 4])) > 1
    assert ks.hsic(wide, X[:, 0]).r2[4] == ks.hsic_anova(wide, X[:, 0]).total_order[4] == 0
    model = ks.active_subspace(wide, X[:, 0], gradient_method="linear")
    assert model.activity_scores[4] == 0
