import numpy as np
import pytest

import kernsens as ks
from plain import assert_close, kernel_matrix

pytestmark = pytest.mark.loops


@pytest.mark.parametrize("seed", range(25))
def test_against_the_formulas_at_any_size(seed):
    rng = np.random.default_rng(seed)
    n, d, q = rng.integers(1, 70), rng.integers(1, 20), rng.integers(1, 4)
    count = d + rng.integers(3, 40)
    W, b = rng.normal(size=(count, d)), rng.uniform(0, 7, count)
    X, gradients = rng.normal(size=(n, d)), rng.normal(size=(n, q, d))
    features, c = ks.FourierFeatures(W, b, 1.7), 1.7 * np.sqrt(2 / count)
    Z = -c * np.sin(X @ W.T + b)[:, :, None] * W
    assert_close(features.transform(X), c * np.cos(X @ W.T + b), 1e-14)
    assert_close(features.jacobian(X), Z, 1e-14)
    assert_close(features.pseudo_gradients(X, gradients), gradients @ np.linalg.pinv(Z))
    assert features.pseudo_gradients(X, gradients[:, 0]).shape == (n, count)


def test_the_jacobian_is_the_derivative():
    features, X = ks.FourierFeatures.sample(5, 30, rng=0), np.random.default_rng(0).random((9, 5))
    assert_close(features.jacobian(X), ks.finite_difference(features.transform, X), 1e-8)


@pytest.mark.parametrize(
    ("measure", "kernel"),
    [
        ("gaussian", ks.Gaussian(0.7)),
        ("laplace", ks.RationalQuadratic(0.7)),
        ("cauchy", ks.Laplace(0.7)),
        ("matern", ks.Matern(2.5, 0.7)),
        (ks.Gaussian(), ks.Gaussian(0.7)),
        (ks.Matern(1.5), ks.Matern(1.5, 0.7)),
        (lambda rng, shape: 2 * rng.normal(size=shape), ks.Gaussian(0.35)),
    ],
)
def test_each_measure_approximates_its_kernel(measure, kernel):
    x = np.linspace(0, 2, 9)
    z = ks.FourierFeatures.sample(1, 200_000, lengthscale=0.7, measure=measure, rng=0).transform(
        x[:, None]
    )
    np.testing.assert_allclose(z @ z.T, kernel_matrix(kernel, x), atol=0.01)


@pytest.mark.parametrize("kernel", [ks.Sobolev(), ks.Linear(), ks.RationalQuadratic()])
def test_a_kernel_that_declares_no_spectral_measure_is_refused(kernel):
    with pytest.raises(ValueError, match=f"{type(kernel).__name__} has no spectral measure"):
        ks.FourierFeatures.sample(2, measure=kernel)


def test_weights_that_repeat_an_input_are_refused_in_any_units():
    weights, ones = np.random.default_rng(0).normal(size=(30, 3)) * [1e-9, 1, 1e9], np.ones((2, 3))
    assert ks.FourierFeatures(weights, np.ones(30)).pseudo_gradients(ones, ones).shape == (2, 30)
    weights[:, 2] = 1e9 * weights[:, 0] + weights[:, 1]
    with pytest.raises(ValueError, match="span all 3 inputs"):
        ks.FourierFeatures(weights, np.ones(30)).pseudo_gradients(ones, ones)


def test_refusals():
    features = ks.FourierFeatures.sample(4, 3, rng=0)
    with pytest.raises(ValueError, match="span all 4 inputs"):
        features.pseudo_gradients(np.ones((2, 4)), np.ones((2, 4)))
    with pytest.raises(ValueError, match="X has 3 columns"):
        features.transform(np.ones((2, 3)))
    with pytest.raises(ValueError, match=r"column 1 of X .* row 0"):
        features.jacobian([[0, np.nan, 0, 0]])
    with pytest.raises(ValueError, match=r"bias \(D,\)"):
        ks.FourierFeatures(np.ones((3, 2)), np.ones(2))
    with pytest.raises(MemoryError, match="would need"):
        ks.FourierFeatures.sample(50, 10**5).jacobian(np.ones((10**5, 50)))
