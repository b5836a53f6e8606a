import itertools

import numpy as np
import pytest
import scipy.stats

import kernsens as ks
import plain
from kernsens.screening.inference.tails import chi2_mixture_tail
from levels import rejections, total_pvalues

TESTS = ["spectral", "gamma", "permutation", "sequential"]
OUTPUTS = {
    "normal": lambda z: z,
    "skewed": lambda z: np.exp(1.5 * z),
    "tied": np.round,
    "rare": lambda z: z >= np.sort(z, axis=0)[-4],
}


@pytest.mark.parametrize("dof", [1, 3, 40])
def test_the_tail_keeps_its_relative_accuracy(dof):
    exact = 10.0 ** -np.array([0.05, 0.3, 1, 3, 10, 50, 250])
    z = (scipy.stats.chi2.isf(exact, dof) - dof) / np.sqrt(2 * dof)
    weights = np.full((len(z), dof), 1 / np.sqrt(2 * dof))
    plain.assert_pvalues_close(chi2_mixture_tail(z, weights, np.ones_like(weights)), exact, 0.17)


def test_the_tail_of_a_mixture():
    x, scale = np.array([1.0, 10, 100, 1000]), np.sqrt(2 * 2 * (9 + 1))
    exact = 1.5 * np.exp(-x / 6) - 0.5 * np.exp(-x / 2)  # of 3 χ²(2) + χ²(2)
    tail = chi2_mixture_tail((x - 8) / scale, np.tile([3, 1] / scale, (4, 1)), np.full((4, 2), 2.0))
    plain.assert_pvalues_close(tail, exact, 0.1)


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("n", [20, 100])
def test_the_default_holds_its_level(output, n):
    rng, marginal, total = np.random.default_rng(n), [], []
    for _ in range(25):
        X, noise = rng.random((n, 41)), rng.normal(size=(n, 40))
        Y = OUTPUTS[output](3 * X[:, :1] - 1.5 + 0.5 * noise)
        marginal.append(ks.hsic(X[:, 1:], OUTPUTS[output](noise), per_output=True).pvalue)
        total.append(total_pvalues(X, Y)[:, 1:])
    for pvalues in np.array(marginal), np.array(total):
        assert 0.9 <= rejections(pvalues, 0.05) <= 1.2
        assert 0.5 <= rejections(pvalues, 0.01) <= 1.2
        assert rejections(pvalues, 0.001) <= 1.3
        if output != "rare":  # four events leave too few pairs for so small a p-value
            assert rejections(pvalues, 0.001) >= 0.3


@pytest.mark.parametrize("test", ["spectral", "permutation", "sequential"])
def test_a_binary_input_and_two_events_in_twenty_runs(test):
    """Exactly: every placing of the events, as the inputs of one call."""
    events = np.array([np.isin(range(20), pair) for pair in itertools.combinations(range(20), 2)]).T
    for ones in 3, 5, 10:
        pvalues = ks.hsic(events, np.arange(20) < ones, test=test, rng=0).pvalue
        assert np.mean(pvalues <= 0.05) <= 0.05
        if ones == 3:  # the only case in which any placing is rare enough
            assert np.array_equal(pvalues <= 0.05, events[:ones].sum(axis=0) == 2)


def test_a_rare_switch_that_causes_a_rare_event_is_found():
    X = np.random.default_rng(0).random((20_000, 30)) < 0.002
    result = ks.hsic(X, X[:, 0], workers=1)
    assert result.selected(fwer=0.01) == ["x1"]


@pytest.mark.parametrize("block_size", ["auto", 200])
def test_the_fallback_for_rare_events_equals_the_exact_test(block_size):
    """Two of the three events have the switch on, which a tenth of the runs do."""
    switch, events = np.arange(1000) < 100, np.isin(range(1000), [0, 1, 500])
    exact = scipy.stats.hypergeom(1000, 100, 3).sf(1)
    options = {"permutations": 20_000, "rng": 0}
    pvalues = [ks.hsic(switch, events, rng=seed).pvalue[0] for seed in range(40)]
    assert np.mean(pvalues) == pytest.approx(exact, rel=0.2)
    total = ks.hsic_anova(switch, events, block_size=block_size, **options).total_order_pvalue[0]
    assert exact / 2 < total < 3 * exact


def test_blocks_do_not_hide_the_cause_of_a_rare_event():
    X = np.random.default_rng(0).random((50_000, 4))
    assert ks.hsic_anova(X, X[:, 0] > 0.9997, block_size=500).selected(fwer=0.01) == ["x1"]


@pytest.mark.parametrize("estimator", ["u", "v"])
def test_permutation_pvalues_match_full_enumeration(estimator):
    X, y = np.random.default_rng(3).random((7, 3)), np.arange(7.0)
    result = ks.hsic(X, y, test="permutation", permutations=20_000, estimator=estimator, rng=0)
    L = plain.centred(plain.product_matrix(result.output_kernels, y), estimator)
    shuffled = np.array([L[np.ix_(p, p)] for p in itertools.permutations(range(7))])
    for kernel, x, pvalue in zip(result.kernels, X.T, result.pvalue, strict=True):
        values = np.tensordot(shuffled, plain.kernel_matrix(kernel, x))
        assert pvalue == pytest.approx(np.mean(values >= values[0] - 1e-12), abs=0.012)


def test_total_permutation_pvalues_match_full_enumeration():
    X = np.random.default_rng(4).random((7, 3))
    y = X[:, 0] + X[:, 1]
    result = ks.hsic_anova(X, y, test="permutation", permutations=20_000, rng=0)
    L = plain.centred(plain.product_matrix(result.output_kernels, y), "u")
    k = np.array([plain.anova_kernel(ks.Sobolev(), x) for x in X.T])
    for i, pvalue in enumerate(result.total_order_pvalue):
        B = plain.centred(np.delete(1 + k, i, axis=0).prod(axis=0) * L, "u")
        values = np.array(
            [np.sum(k[i][np.ix_(p, p)] * B) for p in itertools.permutations(range(7))]
        )
        assert pvalue == pytest.approx(np.mean(values >= values[0] - 1e-12), abs=0.012)


def test_a_permutation_pvalue_is_never_zero():
    x = np.arange(25)
    assert ks.hsic(x, x, test="permutation", permutations=100, rng=0).pvalue == [1 / 101]
    assert ks.hsic_anova(x, x, test="permutation", permutations=100, rng=0).total_order_pvalue == [
        1 / 101
    ]


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize(
    ("kernel", "output_kernel"),
    [
        (ks.Gaussian(), ks.Gaussian()),
        (ks.Sobolev(), ks.Gaussian()),
        (ks.Gaussian(), ks.Laplace()),
        (ks.Distance(), ks.Distance()),
        (ks.RationalQuadratic(), ks.RationalQuadratic()),
    ],
)
@pytest.mark.loops
def test_every_route_gives_the_same_pvalues(test, kernel, output_kernel):
    rng = np.random.default_rng(0)
    X = rng.random((300, 4))
    y = X[:, 0] + 2 * rng.random(300)
    options = {"kernel": kernel, "output_kernel": output_kernel, "test": test, "rng": 1}
    pvalues = [
        ks.hsic(X, y, algorithm=a, **options).pvalue for a in ("pairwise", "factored", "auto")
    ]
    plain.assert_pvalues_close(pvalues[1:], [pvalues[0]] * 2)


@pytest.mark.parametrize("test", TESTS[1:])
@pytest.mark.parametrize("block_size", ["auto", 100])
def test_all_tests_roughly_agree_on_anova(test, block_size):
    rng = np.random.default_rng(0)
    X = rng.random((400, 6))
    Y = X[:, :1] + rng.random((400, 2))
    options = {"block_size": block_size, "groups": {"pair": [4, 5]}, "rng": 0}
    spectral, other = ks.hsic_anova(X, Y, **options), ks.hsic_anova(X, Y, test=test, **options)
    tolerance = 0.2 if test == "sequential" else 0.1
    np.testing.assert_allclose(
        other.total_order_pvalue, spectral.total_order_pvalue, atol=tolerance
    )
    np.testing.assert_allclose(
        other.first_order_pvalue, spectral.first_order_pvalue, atol=tolerance
    )


def test_only_the_total_order_test_sees_a_pure_interaction():
    X = np.random.default_rng(0).random((1000, 5))
    y = (X[:, 0] + X[:, 1]) % 1
    assert ks.hsic(X, y).selected() == []
    assert ks.hsic_anova(X, y).selected() == ["x1", "x2"]


def test_selection_rules():
    rng = np.random.default_rng(0)
    X = rng.random((200, 40))
    result = ks.hsic(X, X @ 0.9 ** np.arange(40))
    for level in 0.01, 0.2:
        adjusted = scipy.stats.false_discovery_control(result.pvalue)
        assert result.selected(fdr=level) == list(np.array(result.names)[adjusted <= level])
        holm = np.maximum.accumulate(np.sort(result.pvalue) * np.arange(40, 0, -1))
        assert len(result.selected(fwer=level)) == np.sum(holm <= level) > 0
    with pytest.raises(ValueError, match="not both"):
        result.selected(0.05, fwer=0.05)
    with pytest.raises(ValueError, match="test=None"):
        ks.hsic(X, X[:, 0], test=None).selected()
