"""The `marginals` argument, in screening and in subspaces."""

import numpy as np
import pytest
import scipy.stats

import kernsens as ks
from plain import assert_close

rng = np.random.default_rng(0)
X = rng.normal([2, 200], [3, 300], (200, 2))
y, G = X @ [1, 0.01], np.tile([1, 0.01], (200, 1))
SEVERAL = [scipy.stats.norm([2, 200], [3, 300]), scipy.stats.norm(scale=[3, 300], loc=[2, 200])]
if hasattr(scipy.stats, "Normal"):
    SEVERAL.append(scipy.stats.Normal(mu=[2, 200], sigma=[3, 300]))


@pytest.mark.parametrize("law", SEVERAL)
def test_arrays_of_parameters_give_one_law_per_input(law):
    listed = [scipy.stats.norm(2, 3), scipy.stats.norm(200, 300)]
    indices = [ks.hsic_anova(X, y, marginals=laws).total_order for laws in (law, listed)]
    assert_close(*indices)
    assert_close(ks.active_subspace(X, y, G, marginals=law).eigenvalues[0], 18)
    with pytest.raises(ValueError, match="2 entries for 4 columns"):
        ks.active_subspace(np.hstack([X, X]), y, marginals=law)
    with pytest.raises(ValueError, match="'x2' has arrays as parameters"):
        ks.hsic_anova(X, y, marginals={"x2": law})


def test_a_joint_law_is_refused():
    with pytest.raises(ValueError, match="not the joint law"):
        ks.hsic_anova(X, y, marginals=scipy.stats.multivariate_normal([0, 0]))


class OnlyCdf:
    cdf = staticmethod(scipy.stats.gamma(3).cdf)


def central_68(law):
    return np.ptp(law.ppf(scipy.stats.norm.cdf([-1, 1]))) / 2


@pytest.mark.parametrize(
    ("law", "scale"),
    [
        (scipy.stats.triang(0.2, 10, 4), 2),
        (scipy.stats.beta(2, 5), 0.5),
        (scipy.stats.randint(0, 11), 5),
        (scipy.stats.gumbel_r(1000, 500), None),
        (scipy.stats.gamma(2), None),
        (scipy.stats.lognorm(0.5, 7), None),
        (scipy.stats.cauchy(), None),
    ],
)
def test_subspaces_scale_any_law(law, scale):
    x = law.rvs(50, random_state=0).astype(float)
    model = ks.active_subspace(x, 3 * x, np.full(50, 3.0), marginals=law)
    assert_close(model.eigenvalues, [(3 * (scale or central_68(law))) ** 2])


@pytest.mark.parametrize("law", ["rank", OnlyCdf()])
def test_the_sample_stands_for_a_law_without_quantiles(law):
    x = rng.gamma(3, size=50)
    model = ks.active_subspace(x, x, np.ones(50), marginals=law)
    assert_close(model.eigenvalues, [(np.ptp(x) / 2) ** 2])


def test_points_of_a_slice_follow_any_law(tmp_path):
    """Given their sum, a Gamma variable's share of it is Beta."""
    laws = [scipy.stats.gamma(2), scipy.stats.gamma(5), scipy.stats.dgamma(4)]
    points = np.column_stack([law.rvs(50, random_state=j) for j, law in enumerate(laws)])
    slopes = np.tile([1.0, 1, 0], (50, 1))
    ks.active_subspace(points, None, slopes, marginals=laws, dim=1).save(tmp_path / "model")
    model = ks.load(tmp_path / "model")
    drawn = model.inverse_transform(model.transform([3, 5, 0]), 3000, rng=0)
    assert_close(drawn[:, :2].sum(axis=1), np.full(3000, 8), 1e-8)
    assert scipy.stats.kstest(drawn[:, 0] / 8, scipy.stats.beta(2, 5).cdf).statistic < 0.035
    assert scipy.stats.kstest(drawn[:, 2], laws[2].cdf).statistic < 0.035  # which has two modes


def test_the_quadratic_method_averages_over_the_law():
    law = scipy.stats.triang(0.5, -1, 2)
    x = law.rvs(50, random_state=0)
    model = ks.active_subspace(x, x**2, marginals=law, gradient_method="quadratic")
    assert model.eigenvalues[0] == pytest.approx(4 * law.var(), rel=0.01)
    skewed = scipy.stats.beta(2, 8, -1, 2)
    model = ks.active_subspace(x, x**2, marginals=skewed, gradient_method="quadratic")
    assert model.eigenvalues[0] == pytest.approx(4 * skewed.moment(2), rel=0.01)
