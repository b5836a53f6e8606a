"""The Gaussian process against its textbook formulas."""

import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from sklearn.gaussian_process.kernels import RBF, Matern

from kernsens._base.schedule import SERIAL
from kernsens.models.process.conditioning import condition
from kernsens.models.process.covariance import Sites, covariance, variances
from kernsens.models.process.fitted import GaussianProcess
from kernsens.models.process.likelihood import Likelihood, Settings
from kernsens.models.process.observations import Hyperparameters, Noise, Observations
from plain import assert_close

pytestmark = pytest.mark.loops
NOISES = {Noise.MISFIT: 1e-3, Noise.SCATTER: 2e-3, Noise.EVEN: 1e-2, Noise.PROPORTIONAL: 3e-2}


def plain_covariance(a, b, roughness):
    """scikit-learn's kernels, with derivatives as central differences."""

    def functionals(sites):
        n, step = len(sites.points), 1e-4
        shifted = [
            sites.points[: sites.sloped] + s * t for t in sites.tangents for s in (step, -step)
        ]
        differences = np.kron(np.eye(len(sites.tangents)), np.kron([1, -1], np.eye(sites.sloped)))
        return np.vstack([sites.points, *shifted]), scipy.linalg.block_diag(
            np.eye(n), differences / 2 / step
        )

    (x, left), (z, right) = functionals(a), functionals(b)
    return left @ ((1 - roughness) * RBF()(x, z) + roughness * Matern(nu=2.5)(x, z)) @ right.T


def observations(n, sloped, weighted=False):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(n, 3))
    y, gradients = np.sin(x.sum(axis=1)), np.cos(x.sum(axis=1))[:, None] * np.ones(3)
    return Observations.of(
        x, y, rng.random(n) + 0.1 if weighted else None, gradients if sloped else None
    )


@pytest.mark.parametrize("roughness", [0.0, 0.3, 1.0])
@pytest.mark.parametrize(
    ("rows", "columns"), [((5, 0), (70, 0)), ((9, 4), (37, 33)), ((3, 0), (1, 1))]
)
def test_covariances(roughness, rows, columns):
    rng = np.random.default_rng(0)
    tangents = rng.normal(size=(2, 3))
    a, b = (Sites(rng.normal(size=(n, 3)), tangents, sloped) for n, sloped in (rows, columns))
    assert_close(covariance(a, b, roughness), plain_covariance(a, b, roughness), 1e-6)
    assert_close(variances(b, roughness), plain_covariance(b, b, roughness).diagonal(), 1e-6)


def likelihood_and_settings(sloped):
    rng, known = np.random.default_rng(1), observations(25, sloped)
    x, y = np.vstack([known.points, known.points[:6]]), np.r_[known.values, rng.normal(size=6)]
    gradients = np.vstack([known.gradients, known.gradients[:6]]) if sloped else None
    observed = Observations.of(x, y, rng.random(31) + 0.1, gradients).observed(
        np.eye(3)[: 2 * sloped], 10
    )
    bendable = np.arange(0 if sloped else 2) + 1
    likelihood = Likelihood(
        observed, np.array([0, 1, 1]), bendable, rng.normal(size=(25, len(bendable)))
    )
    noises = np.linspace(-3, -2, len(observed.noises))
    return likelihood, Settings(np.array([-0.5, -1]), bendable / 5, np.array([0.3]), noises)


@pytest.mark.parametrize("sloped", [False, True])
def test_the_slope_of_the_likelihood(sloped):
    likelihood, settings = likelihood_and_settings(sloped)
    x = settings.flat()

    def cost(at):
        return likelihood.at(settings.like(at)).cost

    slope, curvature = likelihood.at(settings).derivatives
    expected = [(cost(x + step) - cost(x - step)) / 2e-6 for step in 1e-6 * np.eye(len(x))]
    assert_close(slope, expected, 5e-3 if sloped else 1e-6)  # which are one-sided differences
    assert np.linalg.eigvalsh(curvature).min() > -1e-9


def test_the_likelihood_of_merged_replicates_is_that_of_all_their_contrasts():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12, 2)).repeat(rng.integers(1, 4, 12), axis=0)
    y, contrasts = rng.normal(size=len(x)), scipy.linalg.null_space(np.ones((1, len(x))))
    observed = Observations.of(x, y, None, None).observed()
    likelihood = Likelihood(observed, np.arange(2), np.arange(0), np.empty((12, 0)))
    differences = []
    for rate, misfit, scatter in rng.normal(size=(3, 3)):
        settings = Settings(
            np.full(2, rate), np.empty(0), np.array([-np.inf]), np.array([misfit, scatter])
        )
        fit, same = likelihood.at(settings), (x[:, None] == x).all(axis=2)
        K = RBF(np.exp(-rate))(x) + np.exp(misfit) * same + np.exp(scatter) * np.eye(len(x))
        law = scipy.stats.multivariate_normal(cov=fit.signal * contrasts.T @ K @ contrasts)
        differences.append(fit.cost + 2 * law.logpdf(y @ contrasts))
    assert np.ptp(differences) < 1e-8


@pytest.mark.parametrize(
    ("n", "sloped", "rank", "tolerance"),
    [
        (40, False, 100, 1e-6),
        (40, True, 100, 1e-6),
        (1500, False, 400, 2e-3),
        (300, True, 200, 2e-3),
    ],
)
def test_the_posterior(n, sloped, rank, tolerance):
    known, metric = (
        observations(n, sloped, weighted=True),
        np.array([[0.5, 0.1], [0.2, 0.4], [0.3, 0.5]]),
    )
    chosen, directions = Hyperparameters(metric, 0.1, NOISES), np.eye(3)[: 3 * sloped]
    posterior = condition(known, directions, chosen, rank, SERIAL)
    process = GaussianProcess(
        np.zeros(3),
        np.zeros(3),
        metric,
        0.1,
        level=0.0,
        signal=1.0,
        noise=0.5,
        **posterior._asdict(),
    )
    observed, new = known.observed(directions, n), np.random.default_rng(0).uniform(-1, 1, (50, 3))
    sites = observed.sites.through(metric)
    K = plain_covariance(sites, sites, 0.1) + np.diag(chosen.noise(observed))
    cross = plain_covariance(Sites(new, np.eye(3), 50).through(metric), sites, 0.1)
    expected = cross @ np.linalg.solve(K, observed.data)
    assert_close(process.mean(new), expected[:50], 10 * tolerance if sloped else tolerance)
    assert_close(process.gradients(new), expected[50:].reshape(3, 50).T, 20 * tolerance)
    if not sloped:
        explained = np.vecdot(cross[:50], np.linalg.solve(K, cross[:50].T).T)
        assert_close(process.variance(new) - 0.5, 1 - explained, 50 * tolerance)
