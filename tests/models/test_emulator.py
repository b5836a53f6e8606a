import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

import kernsens as ks
from kernsens.testfunctions import Model, borehole, piston, sobol_g
from plain import assert_close


def cube(formula, d, low=-1, high=1):
    return Model("", formula, dict.fromkeys(map(str, range(d)), (low, high)))


def error(model, function):
    new = function.sample(1000, 99)
    return ks.rrmse(function(new), model.predict(new))


def emulated(function, n, gradients=False, seed=0):
    X = function.sample(n, seed)
    return ks.emulate(X, function(X), function.gradient(X) if gradients else None)


WEIGHTS = np.random.default_rng(0).normal(size=30) / 4
RIDGE = cube(lambda x: np.tanh(WEIGHTS[:12] @ x[:12] * 2), 12)
SPARSE = cube(lambda x: np.sin(3 * x[0]) + x[1] ** 2, 12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("function", [piston, RIDGE])
def test_it_beats_a_process_with_a_length_per_input(function):
    X, new = function.sample(80, 0), function.sample(1000, 99)
    kernel = ConstantKernel() * RBF(np.full(X.shape[1], 3.0)) + WhiteKernel(1e-2, (1e-10, 1))
    theirs = GaussianProcessRegressor(kernel, normalize_y=True).fit(X / X.std(axis=0), function(X))
    assert error(emulated(function, 80), function) < 0.75 * ks.rrmse(
        function(new), theirs.predict(new / X.std(axis=0))
    )


def test_it_says_which_metric_and_smoothness_it_chose():
    ridge, sparse, kinked = (emulated(f, 120) for f in (RIDGE, SPARSE, sobol_g))
    assert ridge.metric == ["rotated"]
    assert (sparse.metric, sparse.smoothness) == (["per input"], ["Gaussian"])
    assert kinked.smoothness != ["Gaussian"]
    assert error(sparse, SPARSE) < 1e-3
    assert "rotated" in repr(ridge)


@pytest.mark.parametrize("with_gradients", [False, True])
@pytest.mark.parametrize("sampled_by_decades", [False, True])
def test_it_finds_which_inputs_want_a_logarithm(with_gradients, sampled_by_decades):
    u = np.random.default_rng(0).random((60, 2))
    X = pd.DataFrame(100**u if sampled_by_decades else 1 + 99 * u, columns=["k", "load"])
    y = np.sin(np.log(X["k"]) / 2) + X["load"] / 50 + (X["load"] / 100) ** 2
    slopes = np.column_stack([np.cos(np.log(X["k"]) / 2) / X["k"] / 2, 1 / 50 + X["load"] / 5000])
    model = ks.emulate(X, y, slopes if with_gradients else None)
    assert model.logarithmic.tolist() == [[True, False]]
    assert model.to_frame()["logarithms"].item() == "k"
    mean, deviation = model.predict({"k": [10, 0, -5], "load": [50] * 3}, return_std=True)
    assert mean[0] == pytest.approx(np.sin(np.log(10) / 2) + 1.25, abs=1e-3)
    assert (deviation[1:] > 100 * deviation[0]).all()


def test_a_slight_curve_does_not_earn_a_logarithm_that_fails_near_zero():
    lower, upper = borehole.bounds
    unit = cube(lambda u: borehole(lower + u[:8].T * (upper - lower)), 10, 0, 1)
    assert max(error(emulated(unit, 128, seed=seed), unit) for seed in (1, 3, 5)) < 0.005


def test_gradients_that_hardly_favour_a_logarithm_do_not_earn_it():
    X = np.random.default_rng(0).random((30, 2))
    G = np.column_stack([(1 - X[:, 0]) ** 1.5, 1 / X[:, 1]])
    model = ks.emulate(X, np.log(X[:, 1]) - (1 - X[:, 0]) ** 2.5 / 2.5, G)
    assert model.logarithmic.tolist() == [[False, True]]


def test_fine_detail_that_a_sample_would_take_for_noise():
    ripples = cube(lambda x: np.sin(14 * x[0]) * np.cos(12 * x[1]) + x[0], 2)
    assert error(emulated(ripples, 1200), ripples) < 0.01


@pytest.mark.parametrize(
    ("function", "n"),
    [(piston, 30), (cube(lambda x: np.exp(WEIGHTS @ x) + (x * x).mean(0), 30), 25), (SPARSE, 15)],
)
def test_gradients_are_observations(function, n):
    model = emulated(function, n, gradients=True)
    assert error(model, function) < error(emulated(function, n), function) / 2
    assert model.gradient_noise < 0.05


def test_the_noise_of_gradients_is_fitted():
    X, rng = piston.sample(40, 0), np.random.default_rng(0)
    model = ks.emulate(X, piston(X), piston.gradient(X) * (1 + 0.2 * rng.normal(size=X.shape)))
    assert model.gradient_noise[0] == pytest.approx(0.2, rel=0.25)
    assert error(model, piston) < error(emulated(piston, 40), piston)


def test_gradients_that_mislead_are_set_aside():
    X = piston.sample(60, 0)
    with pytest.warns(ks.KernsensWarning, match="gradients disagree"):
        model = ks.emulate(X, piston(X), -piston.gradient(X))
    assert np.array_equal(model.predict(X[:9] * 1.01), emulated(piston, 60).predict(X[:9] * 1.01))


def test_replicates_give_the_noise_and_average_it_out():
    X, rng = borehole.sample(40, 0).repeat(6, axis=0), np.random.default_rng(0)
    model = ks.emulate(X, borehole(X) + 8 * rng.normal(size=len(X)))
    assert model.noise[0] == pytest.approx(8, rel=0.15)
    assert error(model, borehole) < 0.6 * 8 / borehole(X).std()


def test_resubmitted_jobs_change_nothing():
    X = piston.sample(50, 0)
    twice, once = ks.emulate(X[np.r_[:50, :5]], piston(X)[np.r_[:50, :5]]), emulated(piston, 50)
    assert_close(twice.predict(new := piston.sample(20, 1)), once.predict(new), 1e-3)


def test_weights_say_how_precise_each_run_is():
    X, rng = borehole.sample(100, 0), np.random.default_rng(0)
    noise = np.where(np.arange(100) % 2, 30.0, 0.3)
    y = borehole(X) + noise * rng.normal(size=100)
    weighted, plain = ks.emulate(X, y, weights=noise**-2), ks.emulate(X, y)
    assert error(weighted, borehole) < error(plain, borehole) / 3


def test_each_output_has_its_own_metric_and_units():
    X, new = np.random.default_rng(0).uniform(-1, 1, (2, 60, 6))

    def outputs(x):
        return np.column_stack(
            [1e8 + np.sin(3 * x[:, 0]), 1e-9 * np.cos(2 * x[:, 5]), 0 * x[:, 0] + 7]
        )

    model = ks.emulate(X, outputs(X))
    mean, deviation = model.predict(new, return_std=True)
    assert max(ks.rrmse(outputs(new)[:, o], mean[:, o]) for o in (0, 1)) < 1e-3
    assert (mean[:, 2] == 7).all()
    assert deviation[:, 2].max() < 1e-100
    assert np.isnan(model.cv_error_per_output).tolist() == [False, False, True]


def test_a_curve_is_fitted_by_its_components():
    (X, new), t = np.random.default_rng(0).uniform(1, 2, (2, 50, 2)), np.linspace(0, 3, 500)
    curves = [x[:, :1] * np.exp(-x[:, 1:] * t) for x in (X, new)]
    model = ks.emulate(X, curves[0])
    assert len(model._surface.get().processes) < 10
    assert ks.rrmse(curves[1], model.predict(new)) < 1e-3


def test_categories_alone_and_beside_numbers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"solver": rng.choice(list("abcd"), 80), "limiter": rng.random(80) < 0.5})
    y = X["solver"].map({"a": 0, "b": 5, "c": 1, "d": -2}) * (1 + X["limiter"])
    assert_close(ks.emulate(X, y).predict(X), y, 1e-4)


def test_more_inputs_than_have_lengths_of_their_own():
    wide = cube(lambda x: 3 * x[7] + x[250] + x[250] ** 2, 300)
    assert error(emulated(wide, 100), wide) < 0.05


@pytest.mark.parametrize("with_gradients", [False, True])
def test_many_runs_rest_on_a_bounded_number_of_landmarks(with_gradients):
    function = cube(lambda x: np.sin(2 * x[0] + x[1]) * x[2], 3)
    X, rng = function.sample(8000, 0), np.random.default_rng(0)
    y, gradients = (
        function(X) + 0.1 * rng.normal(size=8000),
        function.gradient(X) + 0.1 * rng.normal(size=X.shape),
    )
    model = ks.emulate(X, y, gradients if with_gradients else None)
    assert len(model._surface.get().processes[0].landmarks) <= 1000
    assert error(model, function) < (0.01 if with_gradients else 0.025)


def test_units_do_not_matter():
    X, scale = piston.sample(50, 0), 10.0 ** np.arange(-90, 120, 30)
    scaled, new = ks.emulate(X * scale, 1e-100 * piston(X)), piston.sample(20, 1)
    assert_close(
        1e100 * np.array(scaled.predict(new * scale, True)),
        emulated(piston, 50).predict(new, True),
        1e-5,
    )


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.eye(2), [1, 2], "at least 3 runs; got 2"),
        (np.eye(5), None, "needs both X and y"),
        (np.eye(5), np.ones(5), "output is constant"),
        (np.eye(5), list("ababa"), "numeric output"),
        (
            {"run": [f"job{j}" for j in range(40)], "x": np.arange(40)},
            np.arange(40),
            "'run'.* labels",
        ),
    ],
)
def test_what_cannot_be_emulated(X, y, message):
    with pytest.raises(ValueError, match=message):
        ks.emulate(X, y)


def test_runs_at_a_single_point():
    model = ks.emulate(np.ones((6, 2)), [1, 2, 3, 4, 5, 6])
    assert_close(model.predict([[1, 1]], return_std=True), [[3.5], [3.5**0.5]])
    assert model.cv_error is None
    assert "no held-out error" in repr(model)


def test_progress_is_reported():
    X, seen = piston.sample(40, 0), []
    model = ks.emulate(X, piston(X), progress=lambda *state: seen.append(state))
    assert seen[-1][0] == "Tuning"
    assert seen[0][1] < seen[-1][1] == seen[-1][2]
    assert model.cv_error > 0
    assert seen[-1] == ("Validation", 10, 10)


@pytest.mark.process
@pytest.mark.parametrize("with_gradients", [False, True])
def test_ctrl_c_stops_it_within_a_second(with_gradients):
    X, pressed = np.random.default_rng(0).random((200_000, 10)), []

    def press():
        pressed.append(time.monotonic())
        signal.raise_signal(signal.SIGINT)

    previous, timer = (
        signal.signal(signal.SIGINT, signal.default_int_handler),
        threading.Timer(1.5, press),
    )
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        ks.emulate(X, np.sin(3 * X).sum(axis=1), 3 * np.cos(3 * X) if with_gradients else None)
    signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - pressed[0] < 1
    timer.join()


def test_a_sum_of_parts_is_learnt_part_by_part(tmp_path):
    def output(u):
        return np.sin(4 * u[:, 0] * u[:, 1]) + np.sin(5 * u[:, 2]) + u[:, 3] ** 3

    u, new = np.random.default_rng(0).random((2, 120, 4))
    model = ks.emulate(u, output(u))
    model.save(tmp_path / "sum.npz")
    mean, std = ks.load(tmp_path / "sum.npz").predict(new, return_std=True)
    assert model.metric == ["sum of parts"]
    assert ks.rrmse(output(new), mean) < 1e-3
    assert np.mean(np.abs(mean - output(new)) < 2 * std) > 0.85
    assert model.gradient(new)[:, 2] == pytest.approx(5 * np.cos(5 * new[:, 2]), abs=0.01)


def test_a_product_of_effects_on_a_scaled_box():
    def output(u):
        return (1 + 2 * u[:, 0]) * np.sqrt(1 + 3 * u[:, 1]) / (0.4 + u[:, 2]) ** 2

    u, new = np.random.default_rng(0).random((2, 60, 3))
    model = ks.emulate(u, output(u))
    (process,) = model._predictor().surface.processes
    assert process.skew is not None
    assert process.shifts.any()
    assert ks.rrmse(output(new), model.predict(new)) < 0.004
    assert model.gradient(new)[:, 0] == pytest.approx(
        2 * output(new) / (1 + 2 * new[:, 0]), rel=0.1
    )
