"""Each part of a standard error, against its definition or against the scatter of many samples."""

import numpy as np
import pytest
import scipy.optimize
import scipy.stats

import kernsens as ks
import plain
from kernsens.screening.inference import standard_errors
from kernsens.screening.inference.standard_errors import skew_allowance
from kernsens.screening.sums.anova import AnovaSums
from kernsens.testfunctions import borehole, ishigami


def indices(result):
    return np.concatenate([result.first_order, result.total_order], axis=-1)


def errors(result):
    return np.concatenate([result.first_order_stderr, result.total_order_stderr], axis=-1)


def replicate(model, n, d, samples, **options):
    """The indices and their errors, (samples, 2 d) each."""
    draws = np.random.default_rng(0).random((samples, n, d))
    options |= {"test": None, "check_independence": False, "workers": 1}
    results = [ks.hsic_anova(U, model(U), **options) for U in draws]
    return np.array(list(map(indices, results))), np.array(list(map(errors, results)))


def rms(values):
    return np.sqrt(np.mean(np.square(values), axis=0))


def sobolev(u):
    return plain.kernel_matrix(ks.Sobolev(), u) - 1


def largest_eigenvalue(K):
    return np.linalg.eigvalsh(plain.centred(K, "v"))[-1] / len(K)


@pytest.mark.loops
def test_errors_equal_their_formula_when_nothing_is_fitted(monkeypatch):
    n, output_kernel = 150, ks.Gaussian(0.4)
    X = np.random.default_rng(0).random((n, 4))
    y = X[:, 0] + 0.5 * X[:, 1] + X[:, 0] * X[:, 2]
    result = ks.hsic_anova(X, y, marginals="uniform", output_kernel=output_kernel)
    k, L = np.array([sobolev(x) for x in X.T]), plain.kernel_matrix(output_kernel, y)
    S, P, scale = indices(result), (1 + k).prod(axis=0), result.joint * n * (n - 3)

    energies = np.array([plain.hsic(each, each) for each in k])
    unused = 2 * energies * plain.hsic(L, L) / (result.joint * scale)
    B = np.concatenate([P / (1 + k), [P - 1]]) * plain.centred(L, "u") / scale
    *totals, joint = 2 * np.append(energies, 1) * np.sum(B**2, axis=(1, 2))
    remainder = np.append(unused, totals) * (1 - 2 * S) + S**2 * joint
    spread = np.sum(plain.fixed_influence(k, L) ** 2, axis=1) / n**2
    remainder = np.minimum(remainder, spread / 2)
    projection = spread - 2 * remainder
    means = np.array([each[~np.eye(n, dtype=bool)].mean() for each in k])
    bias = np.append(result.first_order * (means @ (1 - result.total_order)), np.zeros(4))
    mode = np.array(list(map(largest_eigenvalue, k))) * largest_eigenvalue(L) / (n * result.joint)
    variance = projection + remainder + bias**2
    others = [np.delete(mode, i).max() for i in range(4)]
    largest = np.where(S > 0.5, np.tile(others, 2), np.tile(mode, 2))
    allowance = skew_allowance(S, projection, remainder, largest)
    # The code takes its eigenvalues from a few quantiles.
    np.testing.assert_allclose(errors(result) ** 2 - variance, allowance, rtol=0.06)
    monkeypatch.setattr(standard_errors, "skew_allowance", lambda *_: 0.0)
    without = ks.hsic_anova(X, y, marginals="uniform", output_kernel=output_kernel)
    np.testing.assert_allclose(errors(without), np.sqrt(variance), rtol=1e-8)


@pytest.mark.parametrize(
    ("marginals", "output_kernel", "groups"),
    [
        ("rank", ks.Gaussian(0.3), None),
        ("rank", ks.Gaussian(0.3), {"g": [0, 1]}),
        ("uniform", ks.Gaussian("std"), None),
        ("uniform", ks.Gaussian("median"), None),
        ("uniform", ks.Sobolev(), None),
        ("rank", ks.Gaussian("std"), None),
    ],
)
def test_ranks_and_bandwidths_have_the_influence_of_a_change_of_weights(
    marginals, output_kernel, groups, monkeypatch
):
    n = 80
    X = plain.ranks(np.random.default_rng(1).random((n, 3)))
    y = np.exp(X[:, 0] * X[:, 1] + 0.5 * X[:, 1] + np.sin(5 * X[:, 2]) / 3)

    def matrices(weights):
        k = [sobolev(plain.weighted_ranks(x, weights) if marginals == "rank" else x) for x in X.T]
        k = [(1 + k[0]) * (1 + k[1]) - 1, k[2]] if groups else k
        if output_kernel == ks.Sobolev():
            return k, sobolev(plain.weighted_ranks(y, weights))
        return k, plain.kernel_matrix(ks.Gaussian(bandwidth(weights)), y)

    def bandwidth(weights):
        if output_kernel.bandwidth == "std":
            return np.sqrt(weights @ (y - weights @ y) ** 2 * n / (n - 1))
        if output_kernel.bandwidth == "median":  # of a smoothed law, so that it has a derivative
            gaps = np.abs(y[:, None] - y)
            return scipy.optimize.brentq(
                lambda m: weights @ (m**12 / (m**12 + gaps**12)) @ weights - 0.5,
                0.01,
                9,
                xtol=1e-15,
            )
        return output_kernel.bandwidth

    fixed = plain.fixed_influence(*matrices(np.full(n, 1 / n)))
    expected = (fixed + plain.fitted_influence(matrices, n)).var(axis=1) / fixed.var(axis=1)

    found, compute = [], standard_errors.variance_ratios
    monkeypatch.setattr(
        standard_errors, "variance_ratios", lambda *a: found.append(compute(*a)) or found[0]
    )
    ks.hsic_anova(X, y, marginals=marginals, output_kernel=output_kernel, groups=groups)
    # The two treat the centring differently, which matters to order 1/√n.
    plain.assert_close(found[0][0] - 1, expected - 1, 0.1)


@pytest.mark.parametrize("options", [{}, {"block_size": 150}, {"kernel": ks.Gaussian()}])
def test_ranks_narrow_the_errors_of_strong_effects(options):
    """With the ranks taken as given, they would be 1.4 times the scatter."""
    values, stderr = replicate(lambda U: U.sum(axis=1), 300, 2, 200, **options)
    assert rms(stderr) == pytest.approx(values.std(axis=0), rel=0.15)


def covered_squares(amplitude, near_one=False):
    """How often one mode's σ² (x² − 1) is within 1.96 standard errors of its mean."""
    noise, x = 1e-7, amplitude + scipy.stats.norm.ppf(np.arange(0.5, 10**4) / 10**4)
    index, spread = noise * (x**2 - 1), 4 * noise**2 * x**2
    remainder = np.minimum(2 * noise**2, spread / 2)
    projection = spread - 2 * remainder
    allowance = skew_allowance(1 - index if near_one else index, projection, remainder, noise)
    stderr = np.sqrt(projection + remainder + allowance)
    return np.mean(np.abs(index - noise * amplitude**2) <= 1.96 * stderr)


@pytest.mark.parametrize("near_one", [False, True])
@pytest.mark.parametrize(
    ("amplitude", "tolerance"), [(2, 0.01), (3, 0.015), (4, 0.015), (10, 0.001), (30, 0.001)]
)
def test_the_square_of_a_normal_variable_is_covered(amplitude, tolerance, near_one):
    assert covered_squares(amplitude, near_one) == pytest.approx(0.95, abs=tolerance)


def test_the_skews_of_an_input_and_of_the_others_cancel_at_one_half():
    assert skew_allowance(np.array([0.5]), np.array([1e-3]), np.array([1e-5]), 1e-3) == 0


def test_the_allowance_follows_the_noise_of_the_modes_that_carry_the_effect():
    index, noise = np.full(3, 0.1), np.array([1e-3, 1e-4, 1e-2])
    loud, quiet, beyond = skew_allowance(index, 4 * noise * index * (1 - index), np.zeros(3), 1e-3)
    assert [quiet, beyond] == pytest.approx([loud / 10, loud], rel=1e-9)


def test_errors_match_the_scatter_when_many_inputs_make_the_remainder():
    """Here it is as large as the projection, but has too many modes to call for an allowance."""
    rng, values, stderr = np.random.default_rng(0), [], []
    for U in rng.random((80, 300, 60)):
        pairs = U[:, :16].reshape(300, 8, 2).sum(axis=2)
        result = ks.hsic_anova(U, pairs, per_output=True, test=None, workers=1)
        values.append(result.total_order[np.arange(16) // 2, np.arange(16)])
        stderr.append(result.total_order_stderr[np.arange(16) // 2, np.arange(16)])
    assert rms(np.ravel(stderr)) == pytest.approx(np.std(values), rel=0.05)


@pytest.mark.parametrize("test", [None, "gamma"])
def test_errors_do_not_depend_on_the_test(test):
    X = np.random.default_rng(0).random((100, 3))
    y = X @ [1, 0.5, 0.2]
    plain.assert_close(errors(ks.hsic_anova(X, y, test=test)), errors(ks.hsic_anova(X, y)))


def test_an_output_has_the_same_errors_among_others_as_alone():
    rng = np.random.default_rng(0)
    X = rng.random((100, 4))
    Y = X @ rng.random((4, 30)) ** 2
    alone = [errors(ks.hsic_anova(X, y)) for y in Y.T]
    plain.assert_close(errors(ks.hsic_anova(X, Y, per_output=True)), alone, 1e-7)


def test_errors_include_the_bias_from_many_ranked_inputs():
    values, stderr = replicate(lambda U: U[:, 0], 200, 100, 100)
    misses = values[:, 0] - 1
    assert misses.mean() > misses.std() / 2
    assert rms(stderr[:, 0]) == pytest.approx(rms(misses), rel=0.15)


def test_the_v_statistic_keeps_the_diagonal_and_so_has_no_bias_from_ranks(monkeypatch):
    X = np.random.default_rng(0).random((50, 3))
    expected = errors(ks.hsic_anova(X, X[:, 0], estimator="v", test=None))
    monkeypatch.setattr(AnovaSums, "off_diagonal_means", lambda _: np.ones(3))
    plain.assert_close(errors(ks.hsic_anova(X, X[:, 0], estimator="v", test=None)), expected)


def test_the_ranks_of_a_dependent_group_count_as_given():
    X = np.random.default_rng(0).random((200, 3))
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    X = plain.ranks(X)
    options = {"groups": {"g": [0, 1]}, "output_kernel": ks.Gaussian(0.3)}
    ranked, given = (ks.hsic_anova(X, X[:, 0], marginals=m, **options) for m in ("rank", "uniform"))
    plain.assert_close(errors(ranked), errors(given))


def test_errors_on_blocks_know_that_first_order_terms_use_all_pairs():
    X = np.random.default_rng(0).random((4000, 6))
    blocks, whole = (ks.hsic_anova(X, X[:, 0], block_size=s, test=None) for s in (100, 4000))
    assert np.median(blocks.first_order_stderr[1:] / whole.first_order_stderr[1:]) < 2.5


@pytest.mark.parametrize(("model", "n"), [(ishigami, 400), (borehole, 300)])
def test_intervals_cover(model, n):
    (low, high), d = model.bounds, 10

    def on_unit_cube(U):
        return model(low + (high - low) * U[:, : len(low)])

    U = np.random.default_rng(1).random((50_000, d))
    large = ks.hsic_anova(U, on_unit_cube(U), test=None, stderr=False, block_size=1000)
    truth = np.where(np.tile(np.arange(d) < len(low), 2), indices(large), 0)
    values, stderr = replicate(on_unit_cube, n, d, 400)
    coverage = np.mean(np.abs(values - truth) <= 1.96 * stderr, axis=0)
    assert 0.93 <= coverage[truth >= 0.02].mean() <= 0.97
    assert coverage.min() >= 0.92
    assert coverage[truth == 0].min() >= 0.95


@pytest.mark.parametrize("decimals", [1, 12])
def test_the_order_of_runs_and_inputs_plays_no_part(decimals):
    rng = np.random.default_rng(0)
    X = rng.random((500, 3)).round(decimals)
    y, rows = X @ [1, 0.8, 0.6], rng.permutation(500)
    shuffled = ks.hsic_anova(X[rows, ::-1], y[rows])
    plain.assert_close(shuffled.total_order_stderr[::-1], ks.hsic_anova(X, y).total_order_stderr)


def test_an_outlier_that_the_bandwidth_passes_over_does_not_widen_the_errors():
    X = np.random.default_rng(0).random((80, 3))
    y = X @ [1, 0.8, 0.6]
    spoilt = ks.hsic_anova(X, np.append(y[:-1], 1e3))
    assert errors(spoilt) == pytest.approx(errors(ks.hsic_anova(X, y)), rel=0.3)


def test_a_factor_of_the_product_may_vanish():
    """Between the two levels of this switch, 1 + k is exactly 0."""
    X = np.column_stack([np.arange(64) % 2, np.random.default_rng(0).random(64)])
    exact, near = (
        ks.hsic_anova(X, X.sum(axis=1), kernel=[ks.Sobolev(weight=weight), ks.Sobolev()])
        for weight in (8, 8 + 1e-7)
    )
    plain.assert_close(errors(exact), errors(near), 1e-5)


@pytest.mark.parametrize("n", [5, 33, 400])
@pytest.mark.parametrize("constants", [0, 2])
def test_the_only_input_that_varies_has_an_index_of_one_without_error(n, constants):
    x = np.random.default_rng(n).random(n)
    result = ks.hsic_anova(np.column_stack([x, np.ones((n, constants))]), x**2, test=None)
    assert result.first_order[0] == pytest.approx(1)
    assert errors(result).max() < 1e-6
