"""Ways in which people choose runs. Each gives about n rows on [0, 1]."""

import numpy as np
from scipy.linalg import hadamard
from scipy.stats import norm, qmc


def independent(n, d, rng):
    return rng.random((n, d))


def latin_hypercube(n, d, rng):
    return qmc.LatinHypercube(d, seed=rng).random(n)


def sobol_sequence(n, d, rng):
    return rng.permutation(qmc.Sobol(d, seed=rng).random(n), axis=1)


def resubmitted(n, d, rng):
    return rng.random((n - 5, d))[np.arange(n) % (n - 5)]


def replicated(n, d, rng):
    return rng.random((n // 3, d)).repeat(3, axis=0)


def saltelli(n, d, rng):
    a, b = rng.random((2, n // (d + 2), 1, d))
    from_b = np.vstack([np.zeros(d), np.eye(d), np.ones(d)])
    return np.where(from_b, b, a).reshape(-1, d)


def morris(n, d, rng):
    starts = rng.integers(4, size=(n // (d + 1), 1, d))
    turns = rng.random(starts.shape).argsort()
    return 0.02 + 0.3 * ((starts + 2 * (turns < np.arange(d + 1)[:, None])) % 4).reshape(-1, d)


def one_at_a_time(n, d, rng):
    sweeps = np.tile(np.linspace(0, 1, n // d), d)[:, None]
    return np.where(np.eye(d).repeat(n // d, axis=0), sweeps, rng.uniform(0.2, 0.4, d))


def scenarios_by_policies(n, d, rng):
    x = rng.random((n // 5, d)).repeat(5, axis=0)
    x[:, 1] = np.arange(len(x)) % 5 / 4
    return x


def two_level(n, d, rng):
    """Of resolution IV, always in 64 runs."""
    half = hadamard(32)[:, 1 + rng.permutation(31)[:d]]
    return np.where(np.vstack([half, -half]) > 0, 0.7, 0.1)


def markov_chain(n, d, rng):
    """Three proposals in ten are turned down."""
    z = [rng.normal(size=d)]
    for stays in rng.random(n - 1) < 0.3:
        z.append(z[-1] if stays else 0.9 * z[-1] + 0.19**0.5 * rng.normal(size=d))
    return norm.cdf(z)


def followers(n, d, rng):
    """Each input of the second half has a correlation of 0.85 with one of the first."""
    first, own = rng.normal(size=(2, n, d // 2))
    return norm.cdf(np.hstack([first, 0.85 * first + 0.2775**0.5 * own]))


def fractions(n, d, rng):
    shares = rng.dirichlet(np.ones(d), n)
    return shares / shares.max()


DESIGNS = {
    design.__name__: design
    for design in (
        independent, latin_hypercube, sobol_sequence, resubmitted, replicated, saltelli, morris,
        one_at_a_time, scenarios_by_policies, two_level, markov_chain, followers, fractions,
    )
}  # fmt: skip
