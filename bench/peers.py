"""The same work, done by other libraries or by plain NumPy."""

import numpy as np
import scipy.sparse.linalg
import scipy.stats


def sample(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, d))
    return X, np.sin(6 * X[:, 0]) + 3 * X[:, min(1, d - 1)] ** 2 + 0.3 * rng.normal(size=n)


def openturns(X, y, permutations=None):
    """The V-statistic with Gaussian kernels, and its asymptotic or permutation p-values."""
    import openturns as ot

    kernels = [ot.SquaredExponential([column.std(ddof=1)]) for column in (*X.T, y)]
    estimator = ot.HSICEstimatorGlobalSensitivity(
        kernels, ot.Sample(X), ot.Sample(y[:, None]), ot.HSICVStat()
    )
    estimator.getR2HSICIndices()
    if permutations is None:
        return estimator.getPValuesAsymptotic()
    estimator.setPermutationSize(permutations)
    return estimator.getPValuesPermutation()


def jaxgsa(X, y, permutations):
    import jaxgsa as gsa

    problem = gsa.Problem.from_dict({f"x{j}": (0.0, 1.0) for j in range(X.shape[1])})
    result = gsa.hsic.analyze(problem, X, y, n_perms=permutations, key=0, verbose=False)
    return np.asarray(result.p_values)


def dcor(X, y):
    import dcor as library

    return [library.u_distance_correlation_sqr(np.ascontiguousarray(x), y) for x in X.T]


def gram(name, x):
    gap = np.abs(x - x[:, None])
    r = gap / x.std() if name in ("Gaussian", "Laplace", "Matérn", "rational quadratic") else gap
    s = x - 0.5
    return {
        "Gaussian": lambda: np.exp(-0.5 * r * r),
        "Laplace": lambda: np.exp(-r),
        "Matérn": lambda: (1 + r * (5**0.5 + 5 / 3 * r)) * np.exp(-(5**0.5) * r),
        "rational quadratic": lambda: 1 / (1 + r * r),
        "Distance(0.7)": lambda: (x**0.7 + x[:, None] ** 0.7 - gap**0.7) / 2,
        "categorical": lambda: (gap == 0) * 1.0,
        "Sobolev 1": lambda: (s * s / 2 + 13 / 12) + (s * s / 2)[:, None] - gap / 2,
        "Sobolev 2": lambda: (
            np.outer(s, s) + np.outer(s * s / 2 - 1 / 24, s * s / 2 - 1 / 24)
            + (1 + 1 / 720 - np.square(gap * (1 - gap)) / 24)
        ),
    }[name]()  # fmt: skip


def centred(K):
    means = K.mean(axis=0)
    return K - (means - means.mean()) - means[:, None]


def output_matrix(y):
    z = np.reshape(y, (len(y), -1))
    z = (z - z.mean(axis=0)) / (z.std(axis=0) * (2 * z.shape[1]) ** 0.5)
    norms = np.vecdot(z, z)
    return centred(np.exp(2 * z @ z.T - norms - norms[:, None]))


def hsic(X, y, name="Gaussian"):
    """R2 only, by the V-statistic: less than kernsens does by default."""
    L = output_matrix(y).ravel()
    matrices = (centred(gram(name, x)).ravel() for x in X.T)
    return np.array([K @ L / np.sqrt(K @ K) for K in matrices]) / np.sqrt(L @ L)


def anova(X, y, name="Sobolev 1"):
    """Indices only."""
    L, U = output_matrix(y), (scipy.stats.rankdata(X, axis=0) - 0.5) / len(X)
    factors = [gram(name, u) if "Sobolev" in name else 1 + centred(gram(name, u)) for u in U.T]
    weighted = L.copy()
    for K in factors:
        weighted *= K
    return [(np.vdot(K, L), (weighted / K).sum()) for K in factors], weighted.sum()


def pinv(X, gradients, W, b):
    """The leading eigenvector of the pseudo-gradients, with no Jacobian formed."""
    d, s = X.shape[1], np.sin(X @ W.T + b)
    i, j = np.triu_indices(d)
    normal = np.empty((len(X), d, d))
    normal[:, i, j] = normal[:, j, i] = (s * s) @ (W[:, i] * W[:, j])
    s *= np.linalg.solve(normal, gradients[..., None])[..., 0] @ W.T
    return scipy.sparse.linalg.svds(s, 1, rng=0)[2]


def gaussian_process(x, y):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

    kernel = ConstantKernel() * RBF() + WhiteKernel()
    return GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y)
