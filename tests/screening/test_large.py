"""Above 20,000 runs, nothing visits all pairs unless it is asked to."""

import numpy as np
import pytest
import scipy.stats

import kernsens as ks
from kernsens.screening.analyses import focus
from plain import assert_close

N = 20_500
rng = np.random.default_rng(0)
X = rng.random((N, 4))
y = X[:, 0] + np.sin(6 * X[:, 1]) * X[:, 2] + 0.2 * rng.normal(size=N)
Y = y[:, None] + rng.normal(size=(N, 6))
SMOOTH = ks.Exceedance(1.0, shape="logistic")


@pytest.mark.parametrize(
    ("output", "options"),
    [
        (Y, {}),
        (y, {"groups": {"all": [0, 1, 2, 3], "first": [0], "last": [3]}, "kernel": ks.Laplace()}),
        (y, {"condition": SMOOTH, "kernel": ks.Sobolev(), "output_kernel": ks.Sobolev()}),
    ],
    ids=["outputs", "group", "condition"],
)
def test_blocks_are_close_to_all_pairs_and_say_so(output, options):
    blocked, exact = (ks.hsic(X, output, block_size=size, **options) for size in ("auto", N))
    assert (blocked.block_size, exact.block_size) == (3417, N)
    assert "random blocks" in repr(blocked)
    assert "blocks" not in repr(exact)
    assert_close(blocked.hsic, exact.hsic, 0.03)
    assert_close(blocked.r2, exact.r2, 0.04)
    assert blocked.selected(fdr=0.01) == exact.selected(fdr=0.01)


def test_what_can_be_sorted_stays_exact():
    grouped = ks.hsic(X, y, kernel=ks.Laplace(), groups={"pair": [0, 1]})
    assert np.array_equal(grouped.hsic[1:], ks.hsic(X, y, kernel=ks.Laplace()).hsic[2:])
    options = {"condition": SMOOTH, "kernel": ks.Sobolev()}
    result, exact = ks.hsic(X, y, **options), ks.hsic(X, y, block_size=N, **options)
    assert result.block_size == N
    assert_close(result.r2, exact.r2, 1e-3)


def test_blocks_are_the_mean_of_their_own_statistics():
    options = {"kernel": ks.Gaussian(0.3), "output_kernel": ks.Gaussian(1.0), "test": None}
    each = [ks.hsic(X[:300], y[:300], block_size=30, rng=k, **options).hsic for k in range(200)]
    exact = ks.hsic(X[:300], y[:300], **options).hsic
    assert (np.abs(np.mean(each, axis=0) - exact) < 4 * scipy.stats.sem(each)).all()


@pytest.mark.parametrize("test", ["spectral", "gamma", "permutation"])
def test_tests_on_blocks_keep_their_level(test):
    noise = np.random.default_rng(1).random((1200, 200))
    result = ks.hsic(noise, Y[:1200], block_size=300, test=test, permutations=99, rng=0)
    assert result.test == test
    assert 0.1 < np.mean(result.pvalue <= 0.2) < 0.28


def test_a_rare_event_is_found_in_a_group_by_permutations():
    rare = ks.Exceedance(np.sort(X[:, 0])[-13])
    result = ks.hsic(
        X, X[:, 0], target=rare, groups={"a": [0, 1], "b": [2, 3]}, kernel=ks.Laplace()
    )
    assert (result.test, result.selected(fdr=0.01)) == ("permutation", ["a"])


def test_heavy_tails_are_permuted_on_the_runs_that_tell():
    x = np.random.default_rng(2).standard_cauchy((N, 3))
    result = ks.hsic(x, x[:, 0] + y, kernel=ks.Distance(), output_kernel=ks.Distance())
    assert (result.test, result.selected(fdr=0.01)) == ("permutation", ["x1"])


def test_two_passes_keep_the_indices_and_a_pure_interaction(monkeypatch):
    x = np.random.default_rng(3).random((N, 24))
    out = x[:, 0] + 6 * (x[:, 1] - 0.5) * (x[:, 2] - 0.5)
    plain = ks.hsic_anova(x, out)
    monkeypatch.setattr(focus, "_FEWEST_RUNS", N)
    monkeypatch.setattr(focus, "_SAMPLED_RUNS", 4000)
    result = ks.hsic_anova(x, out)
    assert (result.sample_size, result.selected(fdr=0.01)) == (4000, ["x1", "x2", "x3"])
    assert (np.abs(result.total_order - plain.total_order) < 4 * result.total_order_stderr).all()
    assert_close(result.first_order, plain.first_order, 0.01)
    assert_close(result.total_order_stderr[:3], plain.total_order_stderr[:3], 0.2)


@pytest.mark.parametrize("function", [ks.hsic, ks.hsic_anova])
def test_a_long_wait_is_announced_first(function):
    x = np.random.default_rng(4).random((10**6, 3))
    with pytest.raises(UserWarning, match=r"will take about \d+ (minutes|hours).*block_size"):
        function(x, x, block_size=10**6, check_design=False)
