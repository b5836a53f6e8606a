"""One test for each correction to the p-values, which fails without it."""

import warnings

import numpy as np
import pytest
import scipy.stats

import kernsens as ks
import plain
from kernsens.screening.inference.tails import chi2_mixture_tail, gamma_pvalues
from levels import rejections, total_pvalues


def events(count):
    return lambda z: z >= np.sort(z, axis=0)[-count]


def null_totals(n, d, calls, output=lambda z: z, **options):
    """Of outputs that are pure noise."""
    rng = np.random.default_rng(0)
    draws = ((rng.random((n, d)), rng.normal(size=(n, 40))) for _ in range(calls))
    return np.array([total_pvalues(X, output(Z), **options) for X, Z in draws])


def test_the_total_order_tail_is_spectral():
    """With one input, it is the first-order test."""
    rng = np.random.default_rng(0)
    x = rng.random(300)
    Y = x[:, None] * [0.5, 1, 2, 4] + rng.normal(size=(300, 4))
    result = ks.hsic_anova(x, Y, per_output=True)
    plain.assert_pvalues_close(result.total_order_pvalue, result.first_order_pvalue)


def test_the_noise_of_many_inputs_lightens_the_tail():
    p = null_totals(200, 100, 4)
    assert 0.7 <= rejections(p, 0.01) <= 1.3


@pytest.mark.parametrize(("test", "least"), [("spectral", 0.85), ("gamma", 0.95)])
def test_blocks_lighten_the_tail_and_pay_for_a_second_test(test, least):
    p = null_totals(600, 8, 25, block_size=40, test=test)
    assert least <= rejections(p, 0.05) <= 1.2
    assert 0.85 <= rejections(p, 0.2) <= 1.1


def test_blocks_without_a_pair_of_events_do_not_lighten_the_tail():
    p = null_totals(4000, 30, 4, events(20), block_size=20)
    assert 0.5 <= rejections(p, 0.01) <= 1.2
    assert 0.3 <= rejections(p, 0.002) <= 1.3


def test_a_rare_event_and_a_noisy_product_skew_the_rest_of_the_spectrum():
    assert 0.6 <= rejections(null_totals(200, 100, 8, events(3)), 0.05) <= 1


@pytest.mark.parametrize("dependent", [False, True])
def test_a_strong_input_does_not_hide_the_others(dependent):
    """A centred kernel is negative on average off its diagonal, which shifts their statistic."""
    rng, p = np.random.default_rng(1), []
    kernels = [ks.Sobolev(weight=10)] + [ks.Sobolev()] * 8
    for _ in range(80):
        X = rng.random((200, 9))
        groups = {f"g{j}": [j, j + 4] for j in range(1, 5)} if dependent else None
        if dependent:
            X[:, 5:] = X[:, 1:5] + 0.1 * X[:, 5:]
        found = total_pvalues(X, X[:, :1], groups=groups, kernel=kernels)
        p.append(found[0, :-1] if dependent else found[0, 1:])
    assert np.mean(p) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("function", [ks.hsic, ks.hsic_anova])
def test_the_default_test_is_the_same_for_both_estimators(function):
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 2, (40, 6))
    y = np.exp(3 * rng.normal(size=40)) + X[:, 0]
    u, v = (function(X, y, estimator=estimator) for estimator in "uv")
    field = "pvalue" if function is ks.hsic else "total_order_pvalue"
    plain.assert_pvalues_close(getattr(u, field), getattr(v, field))


@pytest.mark.parametrize("test", ["spectral", "gamma", "permutation"])
def test_a_single_unusual_run_is_no_evidence(test):
    x = np.arange(50.0)
    y = np.where(x == 49, 0.7, 0.1)
    with pytest.warns(ks.KernsensWarning):
        total = ks.hsic_anova(x, y, test=test, output_kernel=ks.Laplace()).total_order_pvalue
    with warnings.catch_warnings(action="ignore"):
        marginal = ks.hsic(x, y, test=test, output_kernel=ks.Laplace()).pvalue
    assert [*total, *marginal] == [1, 1]


def test_two_binary_variables_get_a_continuity_correction():
    n, both = 100, np.arange(28, 34)
    X = np.array([np.roll(np.arange(n) < n // 2, n // 2 - k) for k in both]).T
    exact = 2 * scipy.stats.hypergeom(n, n // 2, n // 2).sf(both - 1)
    plain.assert_pvalues_close(ks.hsic(X, np.arange(n) < n // 2).pvalue, exact, 0.2)


def test_few_runs_are_permuted():
    x = np.arange(12.0)
    plain.assert_pvalues_close(ks.hsic(x, x, permutations=1999).pvalue, [1 / 2000])


def test_the_fallback_resolves_what_many_inputs_need():
    X = np.random.default_rng(0).random((15, 200))
    assert ks.hsic(X, X[:, 0]).selected(fwer=0.05) == ["x1"]


def test_an_overwhelming_case_goes_below_what_permutations_resolve():
    x = np.arange(5000) < 10
    assert 0 < ks.hsic(x, x).pvalue[0] < 1e-6


def test_the_tail_at_its_ends_and_at_its_mean():
    z, weights = np.array([-5, 0, 1e5]), np.full((3, 1), 0.5)
    tail = chi2_mixture_tail(z, weights, np.full((3, 1), 2.0))
    plain.assert_pvalues_close(tail, [1, np.exp(-1), np.finfo(float).tiny], 0.01)


def test_the_gamma_tail_is_never_zero_and_is_one_without_a_law():
    tail = gamma_pvalues(np.array([1e5, 1, -1]), np.array([1.0, 0, 1]), np.ones(3))
    plain.assert_pvalues_close(tail, [np.finfo(float).tiny, 1, 1])


def test_many_small_blocks_need_no_permutations():
    X = np.random.default_rng(0).random((20_000, 2))
    assert total_pvalues(X, X.sum(axis=1, keepdims=True) % 1, block_size=16).max() < 1e-9


@pytest.mark.parametrize("kernel", [ks.Gaussian(1e7), ks.RationalQuadratic(1e7)])
def test_a_kernel_that_varies_only_by_rounding_counts_as_constant(kernel):
    x = np.random.default_rng(0).random(50)
    result = ks.hsic(x, x, kernel=kernel, estimator="v")
    assert [*result.hsic, *result.pvalue] == [0, 1]
