import itertools
import math

import numpy as np
import pytest
import scipy.stats

import kernsens as ks
import plain
from kernsens.testfunctions import ishigami
from plain import assert_close

pytestmark = pytest.mark.loops


def sample(n, d=4, seed=0):
    X = np.random.default_rng(seed).random((n, d))
    return X, 2 * X[:, 0] + np.sin(6 * X[:, -1]) * X[:, d // 2]


def matrices(result, X, y):
    columns = zip(result.kernels, X.T, result.weights, strict=True)
    return [plain.anova_kernel(*c) for c in columns], plain.product_matrix(result.output_kernels, y)


def assert_definition(result, ks_, L):
    first, total, joint = plain.anova(ks_, L, result.estimator)
    assert_close(result.first_order, first)
    assert_close(result.total_order, total)
    assert_close(result.joint, joint)


@pytest.mark.parametrize("n", [11, 16, 29, 33, 70, 131])
@pytest.mark.parametrize("estimator", ["u", "v"])
@pytest.mark.parametrize("stderr", [False, True])
def test_sizes_around_tiles_and_registers(n, estimator, stderr):
    X, y = sample(n, d=1 + n % 7, seed=n)
    result = ks.hsic_anova(X, y, estimator=estimator, test=None, stderr=stderr)
    assert_definition(result, *matrices(result, X, y))


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("estimator", ["u", "v"])
def test_every_kernel_in_one_product(ties, estimator):
    kernels = [
        ks.Gaussian(), ks.Laplace(0.3), ks.Matern(1.5), ks.Matern(2.5), ks.RationalQuadratic(),
        ks.Linear(), ks.Distance(), ks.Distance(1.4), ks.Categorical(), ks.Sobolev(1, 0.3),
        ks.Sobolev(3),
    ]  # fmt: skip
    X, y = sample(75, d=len(kernels))
    X = X.round(1) if ties else X
    X[:, 8] = (X[:, 8] * 3).round()
    Y = np.column_stack([y, X[:, 1]])
    result = ks.hsic_anova(
        X, Y, kernel=kernels, output_kernel=[ks.Gaussian(), ks.Sobolev(2, 3)], estimator=estimator
    )
    assert_definition(result, *matrices(result, X, Y))


def test_the_output_weight_scales_only_the_joint():
    X, y = sample(60)
    result = ks.hsic_anova(X, y, output_kernel=ks.Sobolev(weight=3))
    assert_definition(result, *matrices(result, X, y))


def test_given_marginals_are_used_as_they_are():
    U, y = sample(90)
    laws = [scipy.stats.norm(), scipy.stats.expon(), "uniform", scipy.stats.uniform(2, 3)]
    X = np.column_stack(
        [u if law == "uniform" else law.ppf(u) for law, u in zip(laws, U.T, strict=True)]
    )
    result = ks.hsic_anova(X, y, marginals=laws)
    ks_ = [plain.kernel_matrix(ks.Sobolev(), u) - 1 for u in U.T]
    assert_definition(result, ks_, plain.product_matrix(result.output_kernels, y))


def test_a_hundred_inputs_with_default_settings():
    X = np.random.default_rng(0).uniform(-np.pi, np.pi, (1000, 100))
    result = ks.hsic_anova(X, ishigami(X[:, :3]))
    assert result.total_order[0] == pytest.approx(0.75, abs=0.06)
    assert result.total_order[3:].std() < 0.015
    assert abs(result.total_order[3:].mean()) < 0.003
    assert result.selected(fwer=0.01) == ["x1", "x2", "x3"]


def test_the_weight_shrinks_above_a_hundred_inputs():
    X, _ = sample(150, d=400)
    y = X[:, 0]
    result = ks.hsic_anova(X, y, test=None)
    assert set(result.kernels) == {ks.Sobolev(1, 0.5)}
    ks_ = [plain.kernel_matrix(ks.Sobolev(1, 0.5), u) - 1 for u in plain.ranks(X).T]
    assert_definition(result, ks_, plain.product_matrix(result.output_kernels, y))


def test_many_categorical_inputs_do_not_drown_the_indices():
    rng = np.random.default_rng(0)
    X = rng.random((1000, 80)) < 0.5
    result = ks.hsic_anova(X, X[:, 0] + 0.3 * rng.normal(size=1000))
    assert result.total_order[0] == pytest.approx(1, abs=2 * result.total_order_stderr[0])
    assert result.total_order_stderr.max() < 0.05


def test_groups():
    X, y = sample(110, d=5)
    result = ks.hsic_anova(X, y, groups={"g": [4, 2]})
    k, L = matrices(result, X, y)
    assert result.names == ["g", "x1", "x2", "x4"]
    assert_definition(result, [(1 + k[4]) * (1 + k[2]) - 1, k[0], k[1], k[3]], L)


def test_a_group_may_hold_dependent_inputs():
    X, _ = sample(300)
    X[:, 2] = X[:, 1] + 0.1 * X[:, 2]
    y = X[:, 0]
    result = ks.hsic_anova(X, y, groups={"g": [1, 2]})
    k, L = matrices(result, X, y)
    assert_definition(result, [plain.centred((1 + k[1]) * (1 + k[2])), k[0], k[3]], L)
    assert result.selected() == ["x1"]


@pytest.mark.parametrize("block_size", ["auto", 100])
@pytest.mark.parametrize("estimator", ["u", "v"])
def test_per_output_equals_separate_calls(block_size, estimator):
    X, y = sample(301, d=7)
    Y = y[:, None] + 2 * X
    options = {"block_size": block_size if estimator == "u" else 301, "estimator": estimator}
    together = ks.hsic_anova(X, Y, per_output=True, **options)
    apart = [ks.hsic_anova(X, y, **options) for y in Y.T]
    for order, suffix in itertools.product(("first", "total"), ("", "_stderr", "_pvalue")):
        field = f"{order}_order{suffix}"
        close = plain.assert_pvalues_close if suffix == "_pvalue" else assert_close
        close(getattr(together, field), [getattr(result, field) for result in apart], 1e-9)


def test_blocks_are_unbiased_on_a_sorted_file():
    X, y = sample(1200)
    X, y = X[np.argsort(y)], np.sort(y)
    exact = ks.hsic_anova(X, y, block_size=1200)
    runs = [ks.hsic_anova(X, y, block_size=100, rng=s, test=None, stderr=False) for s in range(60)]
    totals = np.array([run.total_order * run.joint for run in runs])
    error = totals.mean(axis=0) - exact.total_order * exact.joint
    assert (np.abs(error) < 3.5 * totals.std(axis=0) / 60**0.5).all()
    assert_close(runs[0].first_order * runs[0].joint, exact.first_order * exact.joint)
    assert "12 random blocks of 100" in repr(runs[0])


def test_large_samples_use_blocks_by_default():
    X, y = sample(20_500, d=3)
    X[:, 1] = (4 * X[:, 1]).round()
    result, exact = ks.hsic_anova(X, y), ks.hsic_anova(X, y, block_size=len(y), test=None)
    assert 2000 < result.block_size < 5000
    assert exact.block_size == len(y)
    assert (np.abs(result.total_order - exact.total_order) < exact.total_order_stderr).all()
    assert result.total_order_stderr == pytest.approx(exact.total_order_stderr, rel=0.15)


def test_blocks_with_an_output_of_full_rank():
    X, y = sample(900, d=5)
    Y = y[:, None] + np.random.default_rng(1).normal(0, 0.3, (900, 8))
    result = ks.hsic_anova(X, Y, block_size=300, groups={"unused": [1, 3]})
    assert result.selected() == ["x1", "x3", "x5"]


@pytest.mark.parametrize("estimator", ["u", "v"])
def test_terms_and_shapley_effects_equal_their_definitions(estimator):
    X, y = sample(80, d=5)
    terms = ks.hsic_interactions(X, y, "all", estimator=estimator)
    k, L = matrices(terms, X, y)
    subsets = [[int(name[1:]) - 1 for name in subset] for subset in terms.subsets]
    values = [plain.hsic(math.prod(k[i] for i in subset), L, estimator) for subset in subsets]
    assert_close(terms.index * terms.joint, values)
    assert terms.index.sum() == pytest.approx(1, abs=1e-12)
    shapley = [
        sum(v / len(s) for s, v in zip(subsets, terms.index, strict=True) if i in s)
        for i in range(5)
    ]
    assert_close(ks.hsic_shapley(X, y, estimator=estimator).shapley, shapley)


def test_all_pairs_as_a_matrix_product():
    X, y = sample(50, d=70)
    pairs = ks.hsic_interactions(X, y)
    assert len(pairs.subsets) == 70 * 69 // 2
    listed = ks.hsic_interactions(X, y, [*pairs.subsets, ("x1",)])
    assert_close(pairs.index, listed.index[:-1])


@pytest.mark.parametrize("estimator", ["u", "v"])
def test_few_quadrature_nodes_match_the_exact_rule(estimator):
    X, y = sample(150, d=100)
    result = ks.hsic_shapley(X, y, estimator=estimator)
    k = np.array([plain.kernel_matrix(ks.Sobolev(), u) - 1 for u in plain.ranks(X).T])
    L = plain.centred(plain.product_matrix(result.output_kernels, y), estimator)
    effects = np.zeros(100)
    for node, weight in zip(*np.polynomial.legendre.leggauss(50), strict=True):
        factors = 1 + (node + 1) / 2 * k
        effects += weight * np.einsum("iab,ab->i", k / factors, L * factors.prod(axis=0))
    assert_close(result.shapley, effects / effects.sum())


def test_dependence_spectrum_names_the_shape():
    X = np.random.default_rng(0).random((1500, 3))
    modes = [np.cos(j * np.pi * x) for j, x in zip((1, 2, 5), X.T, strict=True)]
    result = ks.dependence_spectrum(X, sum(modes))
    assert list(result.share.argmax(axis=1)) == [0, 1, 4]
    assert abs(np.corrcoef(X[:, 1], sum(modes))[0, 1]) < 0.06
    assert result.pvalue[1] < 1e-20
    L = plain.product_matrix(result.output_kernels, sum(modes))
    phi = 2**0.5 * np.cos(2 * np.pi * plain.ranks(X[:, 1]))
    value = plain.hsic(np.outer(phi, phi), L, "v") / (2 * np.pi) ** 2
    assert_close(result.share[1, 1] * result.hsic[1], value)


def test_the_modes_add_up_to_the_whole():
    X, y = sample(200, d=2)
    share = ks.dependence_spectrum(X, y, 60, kernel=ks.Sobolev(2)).share
    np.testing.assert_allclose(share.sum(axis=1), 1, atol=1e-5)
