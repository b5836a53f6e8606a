import mpmath
import numpy as np
import pytest
import scipy.special

import kernsens as ks
from plain import assert_close

NODES, WEIGHTS = (a / 2 for a in scipy.special.roots_legendre(400))
NODES = NODES + 0.5


def test_order_one_in_closed_form():
    j = np.arange(1, 6)
    assert_close(ks.Sobolev().eigenvalues(5), 1 / (j * np.pi) ** 2, 1e-15)
    assert_close(ks.Sobolev().eigenfunctions([0.2], 5), [2**0.5 * np.cos(0.2 * j * np.pi)], 1e-15)


def test_order_two_solves_its_root_equations_to_full_precision():
    omega = ks.Sobolev(2).eigenvalues(3000) ** -0.25
    equations = (
        lambda w: mpmath.tan(w / 2) + mpmath.tanh(w / 2),
        lambda w: mpmath.coth(w / 2) - mpmath.cot(w / 2) - 4 / w**3,
    )
    with mpmath.workprec(100):
        for mode in (1, 2, 3, 4, 10, 99, 1000, 2999, 3000):
            start = omega[mode - 1]
            root = mpmath.findroot(equations[mode % 2], (start, start + 1e-4))
            assert start == pytest.approx(float(root), rel=1e-15)
    assert_close(omega[200:], (np.arange(201, 3001) - 0.5) * np.pi, 1e-11)
    s, (odd, even) = NODES - 0.5, omega[:2]
    modes = np.column_stack([
        -np.sin(odd * s) / np.sin(odd / 2) - np.sinh(odd * s) / np.sinh(odd / 2),
        np.cos(even * s) / np.cos(even / 2) + np.cosh(even * s) / np.cosh(even / 2),
    ])  # fmt: skip
    assert_close(ks.Sobolev(2).eigenfunctions(NODES, 2), modes / np.sqrt(WEIGHTS @ modes**2), 1e-12)


@pytest.mark.parametrize("order", [1, 2, 3, 4, 7, 12])
def test_modes_are_orthonormal_and_none_is_missed(order):
    kernel = ks.Sobolev(order)
    modes = kernel.eigenfunctions(NODES, 60)
    assert_close(modes.T * WEIGHTS @ modes, np.eye(60), 1e-8)
    assert (np.count_nonzero(np.diff(np.sign(modes), axis=0), axis=0) == np.arange(1, 61)).all()
    if order > 2:
        assert_close(modes * kernel.eigenvalues(60) @ modes.T, ks.gram(kernel, NODES) - 1, 1e-9)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_differential_equation_and_its_boundary_conditions(order):
    kernel = ks.Sobolev(order)
    for j, value in enumerate(kernel.eigenvalues(4)):
        f = np.polynomial.Chebyshev.interpolate(
            lambda x, j=j: kernel.eigenfunctions(x, 4)[:, j], 14 + 3 * j, [0, 1]
        )
        omega, inner = value ** (-0.5 / order), NODES[100:-100]
        assert_close(value * f.deriv(2 * order)(inner), (-1) ** order * f(inner), 1e-4)
        np.testing.assert_allclose(f.deriv(order)([0, 1]) / omega**order, 0, atol=1e-5)
        for m in range(order - 1):
            high = 2 * order - 1 - m
            jump = (-1) ** (order - m) * (f.deriv(m)(1) - f.deriv(m)(0))
            np.testing.assert_allclose((f.deriv(high)([0, 1]) - jump) / omega**high, 0, atol=1e-3)


def test_high_modes_do_not_overflow():
    modes = ks.Sobolev(2).eigenfunctions([0, 0.5, 1], 2000)
    np.testing.assert_allclose(modes[0, 100:], 2, rtol=1e-6)
    assert np.abs(modes).max() < 2.1


@pytest.mark.parametrize("order", [1, 2, 3])
def test_features_rebuild_the_kernel_at_the_predicted_rate(order):
    kernel, x = ks.Sobolev(order, 0.7), NODES[::20]
    for count in 10, 40:
        features = kernel.features(x, count)
        error = np.abs(features @ features.T - ks.gram(kernel, x)).max()
        tail = 1.4 * scipy.special.zeta(2 * order, count + 1) / (2 * np.pi) ** (2 * order)
        assert error == pytest.approx(tail, rel=0.01)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("n", [1000, 6000])
def test_the_three_routes_agree(order, n):
    kernel, x = ks.Sobolev(order), (np.arange(n) + 0.5) / n
    exact, sampled = kernel.eigenvalues(5), ks.kernel_spectrum(kernel, x, 6)
    features = kernel.features(NODES, 60)[:, 1:] * np.sqrt(WEIGHTS)[:, None]
    np.testing.assert_allclose(np.linalg.svd(features)[1][:5] ** 2, exact, rtol=1e-3)
    np.testing.assert_allclose(sampled.eigenvalues, [1, *exact], rtol=1e-3)
    overlaps = sampled.eigenfunctions(NODES)[:, 1:].T * WEIGHTS @ kernel.eigenfunctions(NODES, 5)
    np.testing.assert_allclose(np.abs(overlaps), np.eye(5), atol=2e-3)


def test_the_gaussian_spectrum_under_a_normal_law():
    x = scipy.special.ndtri((np.arange(8000) + 0.5) / 8000)
    ratio = (3 - 5**0.5) / 2  # the eigenvalues are geometric
    spectrum = ks.kernel_spectrum(ks.Gaussian(1), x, 5)
    np.testing.assert_allclose(spectrum.eigenvalues, (1 - ratio) * ratio ** np.arange(5), rtol=1e-2)


def test_modes_beyond_the_rank_are_nan():
    with pytest.warns(ks.KernsensWarning, match="rank 1"):
        spectrum = ks.kernel_spectrum(ks.Linear(), np.arange(100.0), 2)
    assert np.isnan(spectrum.eigenfunctions([1.0])).tolist() == [[False, True]]
