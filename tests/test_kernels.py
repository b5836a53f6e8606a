import dataclasses

import numpy as np
import pytest
import scipy.spatial

import kernsens as ks
import plain
from plain import assert_close

pytestmark = pytest.mark.loops

KERNELS = [
    ks.Gaussian(0.3), ks.Laplace(0.3), ks.Matern(0.5, 2), ks.Matern(1.5, 0.3), ks.Matern(2.5, 0.3),
    ks.RationalQuadratic(0.3), ks.Linear(), ks.Distance(), ks.Distance(0.4), ks.Distance(2),
    ks.Categorical(), ks.Sobolev(1, 0.3), ks.Sobolev(2, 5), ks.Sobolev(3), ks.Sobolev(7),
    ks.Sobolev(15),
]  # fmt: skip


def bandwidth(rule, x):
    return ks.hsic(x, np.arange(len(x)), kernel=ks.Gaussian(rule), test=None).kernels[0].bandwidth


@pytest.mark.parametrize("kernel", KERNELS)
def test_gram_equals_the_formula(kernel):
    rng = np.random.default_rng(KERNELS.index(kernel))
    x, z = (rng.random(rng.integers(1, 50)).round(2) for _ in "xz")
    assert_close(ks.gram(kernel, x, z), plain.kernel_matrix(kernel, x, z), 1e-14)
    assert_close(ks.gram(kernel, x), plain.kernel_matrix(kernel, x), 1e-14)


@pytest.mark.parametrize("kind", [k for k in vars(ks).values() if hasattr(k, "bandwidth")])
@pytest.mark.parametrize("n", [41, 300])
def test_a_stationary_kernel_gives_the_plain_indices(kind, n):
    """Every one that is exported, so that a new one needs only its formula in plain.py."""
    X = np.random.default_rng(n).random((n, 2))
    y, kernel = X[:, 0] * np.sin(3 * X[:, 1]), kind(bandwidth=0.4)
    L = plain.kernel_matrix(kernel, y)
    assert_close(ks.gram(kernel, y), L, 1e-14)
    expected = [plain.hsic(plain.kernel_matrix(kernel, x), L) for x in X.T]
    for algorithm in "pairwise", "auto":
        found = ks.hsic(X, y, kernel=kernel, output_kernel=kernel, algorithm=algorithm)
        assert_close(found.hsic, expected)
    first, total, _ = plain.anova([plain.anova_kernel(kernel, x) for x in X.T], L)
    found = ks.hsic_anova(X, y, kernel=kernel, output_kernel=kernel)
    assert_close([found.first_order, found.total_order], [first, total])


def test_several_columns_multiply():
    x = np.random.default_rng(0).random((21, len(KERNELS) + 1)).round(1)
    kernels = [*KERNELS, KERNELS[0]]
    factors = [plain.kernel_matrix(k, column) for k, column in zip(kernels, x.T, strict=True)]
    assert_close(ks.gram(kernels, x), np.prod(factors, axis=0), 1e-13)
    squared = scipy.spatial.distance.cdist(x, x, "seuclidean", V=x.var(axis=0, ddof=1)) ** 2
    assert_close(ks.gram(ks.Gaussian(), x), np.exp(-squared / (2 * x.shape[1])), 1e-14)


def test_text_is_compared_by_value_across_samples():
    assert ks.gram(ks.Categorical(), ["b", "c"], ["a", "c", "b"]).tolist() == [[0, 0, 1], [0, 1, 0]]


def test_gram_fills_out_in_strips():
    x, out = np.linspace(0, 1, 1531), np.full((1531, 1531), np.nan)
    assert ks.gram(ks.Laplace(1), x, out=out) is out
    assert_close(out, np.exp(-abs(x - x[:, None])), 1e-15)
    with pytest.raises(ValueError, match="C-ordered float64"):
        ks.gram(ks.Linear(), x, out=out.T)
    with pytest.raises(ValueError, match="must have the shape"):
        ks.gram(ks.Linear(), x[:3], out=out)


@pytest.mark.parametrize("kernel", KERNELS[:6])
def test_far_points_give_zero(kernel):
    assert ks.gram(kernel, [0.0], [1e300]) == 0


def test_bandwidth_rules():
    x = np.random.default_rng(0).normal(size=101)
    assert bandwidth("auto", x) == bandwidth("std", x) == pytest.approx(x.std(ddof=1))
    assert bandwidth("auto", [*x, 1e30, 1e30, -1e300]) == pytest.approx(x.std(ddof=1))
    for points in x, x[:100], x.round():
        assert bandwidth("median", points) == np.median(
            scipy.spatial.distance.pdist(points[:, None])
        )
    binary = np.arange(100) % 5 > 0
    assert bandwidth("median", binary * 3.0) == 3
    assert bandwidth("auto", [*binary * 1.0, 1e30]) == pytest.approx(binary.std(ddof=1))
    assert bandwidth("std", x * 1e200) == pytest.approx(1e200 * x.std(ddof=1))


def test_kernels_are_values():
    assert {ks.Matern(), ks.Matern(2.5, "auto"), ks.Sobolev(np.int64(2))} == {
        ks.Matern(),
        ks.Sobolev(2),
    }
    with pytest.raises(dataclasses.FrozenInstanceError):
        ks.Gaussian().bandwidth = 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ks.Gaussian("sd"), "'auto', 'std', 'median'"),
        (lambda: ks.Gaussian(0), "must be positive"),
        (lambda: ks.Laplace(np.nan), "must be finite"),
        (lambda: ks.Matern(2), "0.5, 1.5, 2.5"),
        (lambda: ks.Distance(3), "at most 2"),
        (lambda: ks.Sobolev(0), "at least 1"),
        (lambda: ks.gram(ks.Sobolev(), [0.5], [1.5]), r"needs \[0, 1\]"),
        (lambda: ks.gram(ks.Linear(), np.ones((3, 2)), np.ones(3)), "1 columns"),
        (lambda: ks.Sobolev(13).eigenvalues(3), "from 1 to 12"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make()
