"""Outputs along a time axis."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import kernsens as ks
from plain import assert_close

X = np.random.default_rng(0).random((120, 6))
TIMES = np.append(np.linspace(0, 4, 9), np.linspace(5, 100, 40))
PEAK_AND_TAIL = 100 * X[:, :1] * np.exp(-np.square(TIMES - 2)) + 0.01 * X[:, 1:2] * (TIMES > 4)


def test_it_is_a_gaussian_kernel_of_the_integrated_distance():
    y = np.cumsum(X[:, :5], axis=1)
    times, weights = [0, 1, 3, 4, 10], np.array([0.5, 1.5, 1.5, 3.5, 3])
    z = y * np.sqrt(weights / (weights @ y.var(axis=0)))
    expected = ks.hsic(X, z, output_kernel=ks.Gaussian(1.0)).hsic
    assert_close(ks.hsic(X, 7 * y + 3, output_kernel=ks.Curve(times)).hsic, expected)
    assert_close(ks.hsic(X, y[:, ::-1], output_kernel=ks.Curve(times[::-1])).hsic, expected)


def test_a_flat_tail_does_not_outvote_a_peak():
    assert ks.hsic_anova(X, PEAK_AND_TAIL).total_order.argmax() == 1
    assert ks.hsic_anova(X, PEAK_AND_TAIL, output_kernel=ks.Curve(TIMES)).total_order[0] > 0.95
    result = ks.screen(X, PEAK_AND_TAIL, output_kernel=ks.Curve(TIMES))
    assert result.sobol_total[0] > 0.99
    assert result.total_order[0] > 0.95


def test_each_variable_has_a_unit_of_its_own():
    y = np.stack([PEAK_AND_TAIL, 1e-6 * np.outer(X[:, 2], TIMES)], axis=2)
    assert ks.hsic_anova(X, y).total_order[[0, 2]] == pytest.approx([0.5, 0.5], abs=0.15)
    result = ks.hsic(X, y, target=lambda y: y[:, :, 1].max(axis=1))
    assert result.selected(fwer=0.001) == ["x3"]
    each = ks.hsic(X, y[:, 1:], output_kernel=ks.Curve(TIMES[1:]), per_output=True)
    assert each.output_names[48] == "y2[0.5]"
    assert each.times[48] == 0.5


def test_many_outputs_have_one_error_rate_a_short_print_and_a_map():
    noise = np.random.default_rng(1).normal(size=(120, 140))
    y, times = noise + 3 * X[:, :1] * (np.arange(140) < 10), np.geomspace(1, 500, 140)
    result = ks.hsic(X, y, output_kernel=ks.Curve(times), per_output=True)
    assert len({name for names in result.selected() for name in names}) > 2
    assert result.selected(union=True) == ["x1"]
    assert len(repr(result).splitlines()) < 10
    assert result.plot(Figure().add_subplot()).get_xlim() == pytest.approx((1, 500))


def test_many_outputs_share_one_emulator():
    y = np.outer(X[:, 0], np.linspace(1, 0, 6)) + np.outer(X[:, 1], np.linspace(0, 1, 6))
    result, shares = ks.screen(X, y, per_output=True), np.linspace(0, 1, 6) ** 2
    assert result.sobol_first[:, 1] == pytest.approx(shares / (shares + shares[::-1]), abs=0.01)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ks.Curve([0, 1, 1]), ValueError, "must all differ"),
        (lambda: ks.hsic(X, X, output_kernel=ks.Curve([0, 1])), ValueError, "2 times, but y has 6"),
        (lambda: ks.hsic(X, X, kernel=ks.Curve()), TypeError, "as output_kernel"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
