"""What is noticed about the runs, and what HSIC does on each design."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import norm, qmc

import designs
import kernsens as ks
import plain
from kernsens.runs.design.survey import Survey
from kernsens.runs.table import as_table

FUNCTIONS = ks.hsic, ks.hsic_anova, ks.hsic_shapley, ks.hsic_interactions, ks.dependence_spectrum
RELATED = {
    "saltelli": "Saltelli",
    "morris": "Morris",
    "one_at_a_time": "one at a time",
    "scenarios_by_policies": "scenarios",
    "markov_chain": "Markov chain",
}


def correlated(n, d, rng, share=0.7):
    return share**0.5 * rng.normal(size=(n, 1)) + (1 - share) ** 0.5 * rng.normal(size=(n, d))


def in_order(x):
    return x[np.lexsort(x.T[::-1])]


ORDINARY = {
    "latin hypercube": designs.latin_hypercube,
    "rounded": lambda n, d, rng: rng.normal(size=(n, d)).round(1),
    "switches": lambda n, d, rng: 1.0 * (rng.random((n, d)) < 0.1),
    "mostly zero": lambda n, d, rng: rng.random((n, d)) * (rng.random((n, d)) < 0.2),
    "sorted levels": lambda n, d, rng: in_order(1.0 * rng.integers(3, size=(n, d))),
    "sorted and correlated": lambda n, d, rng: in_order(correlated(n, d, rng, 0.95)),
    "correlated levels": lambda n, d, rng: correlated(n, d, rng).round(),
    "correlated switches": lambda n, d, rng: 1.0 * (correlated(n, d, rng) > 0),
    "indicators": lambda n, d, rng: np.eye(d)[rng.integers(d, size=n)],
    "copies": lambda n, d, rng: np.outer(rng.random(n).round(2), np.arange(1, d + 1)),
    "grid": lambda n, d, rng: np.array(list(product(range(4), repeat=min(d, 5))), float),
}


def run(name, n=256, d=20, seed=0):
    X = designs.DESIGNS[name](n, d, np.random.default_rng(seed))
    return X, np.sin(6 * X[:, 0]) + 4 * (X[:, 1] - 0.5) * (X[:, 2] - 0.3)


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_runs_are_left_alone(name):
    for n, d in (60, 3), (200, 8), (3000, 24):
        survey = Survey.of(as_table(ORDINARY[name](n, d, np.random.default_rng(n))))
        assert (survey.repeats, survey.relation, survey.balance) == (None, None, None)


def test_a_halton_sequence_is_no_chain():
    assert Survey.of(as_table(qmc.Halton(12, scramble=False).random(200))).relation is None


@pytest.mark.parametrize("name", RELATED)
def test_related_runs_are_refused_by_name(name):
    for function in FUNCTIONS:
        with pytest.raises(ks.RelatedRunsError, match=rf"{RELATED[name]}.*kernsens\.screen"):
            function(*run(name))
    assert RELATED[name] in " ".join(str(ks.screen(*run(name)).design).split())
    assert ks.hsic(*run(name), check_design=False).n_points == len(run(name)[1])


@pytest.mark.parametrize("name", ["saltelli", "morris", "scenarios_by_policies"])
def test_families_are_noticed_among_many_shuffled_runs(name):
    X = np.random.default_rng(0).permutation(run(name, 30_000, 12)[0])
    with pytest.raises(ks.RelatedRunsError, match=RELATED[name]):
        ks.hsic(X, X[:, 0])


def test_near_repeats_are_refused():
    X, y = run("resubmitted", 300, 60)
    X[-5:] = X[-5:].round(4)
    with pytest.raises(ks.RelatedRunsError, match="nearly equal"):
        ks.hsic_anova(X, y)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_exact_repeats_count_once(function):
    X, y = run("resubmitted", 120, 30)
    repeated, distinct = function(X, y).to_dict(), function(X[:-5], y[:-5]).to_dict()
    assert repeated == distinct | {"n": 120}


@pytest.mark.parametrize("output_kernel", [ks.Gaussian(0.7), ks.Laplace(0.7)])
def test_replicates_have_their_mean_kernel(output_kernel):
    rng = np.random.default_rng(0)
    points, point = rng.random((40, 3)), np.append(np.arange(40), rng.integers(40, size=70))
    y = points[point, 0] + points[point, 1] * rng.normal(size=110)
    averaging = (point == np.arange(40)[:, None]) / np.bincount(point)[:, None]
    L, H = averaging @ ks.gram(output_kernel, y) @ averaging.T, np.eye(40) - 1 / 40
    expected = [np.trace(ks.gram(ks.Gaussian(0.3), x) @ H @ L @ H) / 40**2 for x in points.T]
    result = ks.hsic(
        points[point], y, kernel=ks.Gaussian(0.3), output_kernel=output_kernel, estimator="v"
    )
    plain.assert_close(result.hsic, expected, 1e-9)


def test_replicates_select_no_unused_input():
    X, y = run("replicated", 450, 80)
    y = np.column_stack([y + 0.3 * np.random.default_rng(1).normal(size=450)] * 2)
    for selected in ks.hsic_anova(X, y, per_output=True).selected():
        assert {"x1"} <= set(selected) <= {"x1", "x2", "x3"}
    assert len(ks.hsic_anova(X, y, check_design=False, check_independence=False).selected()) > 40
    assert ks.hsic(X, y[:, 0], condition=ks.Exceedance(0)).pvalue[3:].min() > 1e-3


@pytest.mark.parametrize(("n", "d"), [(128, 20), (256, 100), (1024, 60)])
def test_sobol_sequences_are_answered(n, d):
    u, y = run("sobol_sequence", n, d, seed=1)
    for function in ks.hsic, ks.hsic_anova:
        assert {"x1"} <= set(function(norm.ppf(u), y).selected()) <= {"x1", "x2", "x3"}


def test_a_real_dependence_shows_on_a_sobol_sequence():
    z = norm.ppf(run("sobol_sequence")[0])
    z[:, 4] = 0.6 * z[:, 3] + 0.8 * z[:, 4]
    with pytest.raises(ks.DependentInputsError, match="'x4' and 'x5'"):
        ks.hsic_anova(z, z[:, 0])


def test_a_fraction_has_the_shares_of_the_full_factorial():
    X, y = run("two_level", d=31)
    full = np.array(list(product([0.1, 0.7], repeat=3)) * 8)
    truth = np.sin(6 * full[:, 0]) + 4 * (full[:, 1] - 0.5) * (full[:, 2] - 0.3)
    expected = ks.hsic_anova(full, truth, estimator="v").total_order
    assert ks.hsic_anova(X, y).total_order == pytest.approx(np.pad(expected, (0, 28)), abs=0.01)
    assert ks.hsic_shapley(X, y).shapley[:3].sum() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("n", "count"), [(300, 5), (300, 12)])
def test_a_refusal_names_every_dependent_set(n, count):
    rng = np.random.default_rng(0)
    X = np.hstack([rng.dirichlet(np.ones(count), n), correlated(n, 2, rng), rng.random((n, 4))])
    with pytest.raises(ks.DependentInputsError, match=f"'x{count + 2}'") as refusal:
        ks.hsic_anova(X, X[:, 0])
    assert list(map(len, refusal.value.sets)) == [count, 2]


def test_more_fractions_than_runs():
    X = np.random.default_rng(0).dirichlet(np.ones(60), 50)
    with pytest.raises(ks.DependentInputsError):
        ks.hsic_anova(X, X[:, 0])
