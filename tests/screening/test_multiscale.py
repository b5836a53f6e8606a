import numpy as np
import pytest

import kernsens as ks

rng = np.random.default_rng(0)
X = rng.random((400, 3))
CHEQUERED = (np.floor(6 * X[:, 0]) % 2 + 2 * rng.integers(3, size=400) + rng.random(400)) / 6


@pytest.mark.parametrize("function", [ks.hsic, ks.hsic_anova])
@pytest.mark.parametrize("y", [CHEQUERED, np.sin(40 * X[:, 0]) + rng.normal(size=400) + X[:, 1]])
@pytest.mark.filterwarnings("ignore:the joint HSIC")
def test_it_finds_what_one_bandwidth_misses(function, y):
    one, several = (function(X, y, kernel=kernel) for kernel in (ks.Gaussian(), ks.Multiscale()))
    assert "x1" in several.selected(fwer=1e-3)
    assert "x1" not in one.selected(fwer=1e-3)
    assert several.kernels == one.kernels


def test_its_pvalue_is_bonferroni_s():
    def pvalue(of_x, of_y):
        return ks.hsic(
            X, CHEQUERED, kernel=ks.Laplace(of_x), output_kernel=ks.Gaussian(of_y)
        ).pvalue

    kernels = ks.Multiscale(ks.Laplace(0.4), [0.25]), ks.Multiscale(ks.Gaussian(0.2), [0.25])
    expected = np.min(
        [pvalue(0.4, 0.2) / 0.15, pvalue(0.1, 0.05) / 0.75, pvalue(0.1, 0.2) / 0.1], 0
    )
    result = ks.hsic(X, CHEQUERED, kernel=kernels[0], output_kernel=kernels[1])
    assert result.pvalue == pytest.approx(np.minimum(expected, 1))


def test_it_holds_its_level():
    null = np.random.default_rng(1).random((100, 401))
    assert (
        0.01
        < np.mean(ks.hsic(null[:, 1:], null[:, 0], kernel=ks.Multiscale()).pvalue < 0.05)
        < 0.06
    )


def test_it_is_no_single_kernel():
    with pytest.raises(TypeError, match="only hsic and hsic_anova"):
        ks.gram(ks.Multiscale(), X)
    with pytest.raises(TypeError, match="with a bandwidth"):
        ks.Multiscale(ks.Sobolev())
