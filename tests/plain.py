"""The definitions, written with n × n matrices and nothing from the package's own loops."""

import math

import mpmath
import numpy as np
import scipy.special
import scipy.stats

import kernsens as ks


def assert_close(actual, expected, tolerance=1e-10):
    """Norm-wise."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    error = np.linalg.norm(actual - expected)
    assert error <= tolerance * np.linalg.norm(expected), error / np.linalg.norm(expected)


def assert_pvalues_close(actual, expected, tolerance=1e-8):
    """Entry by entry, and relative: in a norm, the large p-values would hide the small ones."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    np.testing.assert_allclose(actual, expected, tolerance, 0, equal_nan=False, strict=True)


def bernoulli(degree, x):
    numbers = [float(mpmath.bernoulli(k)) for k in range(degree + 1)]
    return sum(math.comb(degree, k) * numbers[k] * x ** (degree - k) for k in range(degree + 1))


def kernel_matrix(kernel, x, z=None):
    """For one column, and a kernel whose bandwidth is a number."""
    x, z = np.asarray(x)[:, None], np.asarray(x if z is None else z)[None]
    if isinstance(kernel, ks.Categorical):
        return (x == z) * 1.0
    gap = np.abs(x - z)
    r = gap / getattr(kernel, "bandwidth", 1)
    match kernel:
        case ks.Gaussian():
            return np.exp(-(r**2) / 2)
        case ks.Laplace() | ks.Matern(nu=0.5):
            return np.exp(-r)
        case ks.Matern(nu=1.5):
            return (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)
        case ks.Matern(nu=2.5):
            return (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r)
        case ks.RationalQuadratic():
            return 1 / (1 + r**2)
        case ks.InverseMultiquadric():
            return (1 + r**2) ** -0.5
        case ks.Linear():
            return x * z
        case ks.Distance(exponent=a):
            return (abs(x) ** a + abs(z) ** a - gap**a) / 2
    order = kernel.order
    k = (-1) ** (order + 1) * bernoulli(2 * order, gap) / math.factorial(2 * order)
    for j in range(1, order + 1):
        k = k + bernoulli(j, x) * bernoulli(j, z) / math.factorial(j) ** 2
    return 1 + (kernel.weight or 1) * k


def ranks(x):
    return (scipy.stats.rankdata(x, axis=0) - 0.5) / len(x)


def product_matrix(kernels, columns):
    """With Sobolev kernels on ranks, as `hsic` takes them."""
    columns = np.reshape(columns, (len(columns), -1)).T
    factors = [
        kernel_matrix(k, ranks(x) if isinstance(k, ks.Sobolev) else x)
        for k, x in zip(kernels, columns, strict=True)
    ]
    return np.prod(factors, axis=0)


def centred(K, estimator="v"):
    n = len(K)
    if estimator == "v":
        return K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
    K = K - np.diag(np.diag(K))
    s = K.sum(axis=0)
    K = K - (s + s[:, None]) / (n - 2) + s.sum() / ((n - 1) * (n - 2))
    return K - np.diag(np.diag(K))


def hsic(K, L, estimator="u"):
    n = len(K)
    total = np.sum(centred(K, estimator) * centred(L, estimator))
    return total / (n * (n - 3) if estimator == "u" else n * n)


def r2(K, L, estimator="u"):
    return hsic(K, L, estimator) / np.sqrt(hsic(K, K, estimator) * hsic(L, L, estimator))


def anova_kernel(kernel, x, weight=1.0):
    """The zero-mean part for rank marginals. Means under the uniform law come from quadrature."""
    u = x if isinstance(kernel, ks.Categorical) else ranks(x)
    if isinstance(kernel, ks.Sobolev):
        kernel = ks.Sobolev(kernel.order)
    K = kernel_matrix(kernel, u)
    if len(np.unique(x)) < len(x) or isinstance(kernel, ks.Categorical):
        return weight * centred(K)
    nodes, weights = scipy.special.roots_legendre(150)
    t, w = (nodes + 1) / 2, weights / 2
    t, w = t**3 * (10 - 15 * t + 6 * t * t), w * 30 * (t * (1 - t)) ** 2  # crowd towards the kinks

    def mean(points):
        return np.array(
            [
                sum(
                    (b - a) * kernel_matrix(kernel, [p], a + (b - a) * t)[0] @ w
                    for a, b in ((0, p), (p, 1))
                )
                for p in points
            ]
        )

    m = mean(u)
    return weight * (K - m - m[:, None] + mean(t) @ w)


def anova(ks_, L, estimator="u"):
    """First-order indices, total indices and the joint HSIC, from the zero-mean kernels."""
    ones = 1 + np.array(ks_)
    joint = hsic(ones.prod(axis=0), L, estimator)
    first = [hsic(k, L, estimator) for k in ks_]
    unit = np.ones_like(ones[:1])
    before = np.concatenate([unit, ones[:-1]]).cumprod(axis=0)
    after = np.concatenate([unit, ones[:0:-1]]).cumprod(axis=0)[::-1]
    rest = [hsic(without, L, estimator) for without in before * after]
    return np.array(first) / joint, 1 - np.array(rest) / joint, joint


def index_matrices(ks_, L):
    """For each first-order index S, then each total, the kernel A − S (P − 1) over the joint."""
    first, total, joint = anova(ks_, L)
    ones = 1 + np.array(ks_)
    P = ones.prod(axis=0)
    terms = [*ks_, *(P - np.delete(ones, i, axis=0).prod(axis=0) for i in range(len(ks_)))]
    return np.array([A - S * (P - 1) for A, S in zip(terms, [*first, *total], strict=True)]) / joint


def fixed_influence(ks_, L):
    """(indices, runs): of each run on the indices, if the kernels didn't depend on the sample."""
    return 2 * (index_matrices(ks_, L) * centred(L, "u")).sum(axis=2) / (len(L) - 3)


def fitted_influence(matrices, n, step=1e-6):
    """The rest: what a little more weight on a run does through the k_i, L = matrices(weights)."""

    def indices(run, extra):
        weights = (1 - extra) / n + extra * (np.arange(n) == run)
        return np.concatenate(anova(*matrices(weights))[:2])

    return np.transpose([indices(run, step) - indices(run, -step) for run in range(n)]) / (2 * step)


def weighted_ranks(x, weights):
    return (1 + np.sign(x[:, None] - x)) / 2 @ weights
