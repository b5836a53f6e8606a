"""The same work, done by other libraries or by plain NumPy."""

import numpy as np
import scipy.linalg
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


def _standardiser(X):
    return lambda points: (points - X.mean(axis=0)) / X.std(axis=0)


def sklearn_emulator(X, y, nu=np.inf):
    """A length per input and a fitted noise. Like the emulators below, it returns its predictor."""
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

    scaled, lengths = _standardiser(X), (np.full(X.shape[1], X.shape[1] ** 0.5), (1e-2, 1e3))
    shape = RBF(*lengths) if nu == np.inf else Matern(*lengths, nu=nu)
    kernel = ConstantKernel() * shape + WhiteKernel(1e-2, (1e-10, 1))
    process = GaussianProcessRegressor(kernel, normalize_y=True).fit(scaled(X), y)
    return lambda new: process.predict(scaled(new))


def kpls(X, y, gradients=None):
    """SMT's KPLS, or with gradients its GEKPLS."""
    from smt.surrogate_models import GEKPLS, KPLS

    options = {"n_comp": 2, "theta0": [1e-2] * 2, "print_global": False, "eval_noise": True}
    if gradients is None:
        model = KPLS(**options)
    else:
        limits = np.column_stack([X.min(axis=0), X.max(axis=0)])
        model = GEKPLS(xlimits=limits, extra_points=1, **options | {"eval_noise": False})
    model.set_training_values(X, y)
    for j, column in enumerate([] if gradients is None else gradients.T):
        model.set_training_derivatives(X, column[:, None], j)
    model.train()
    return lambda new: model.predict_values(new)[:, 0]


def sparse_chaos(X, y):
    margin = np.ptp(X, axis=0) / len(X)
    model = fitted_chaos(X, y, X.min(axis=0) - margin, X.max(axis=0) + margin).getMetaModel()
    return lambda new: np.asarray(model(new))[:, 0]


def fitted_chaos(X, y, lower, upper):
    """OpenTURNS's LARS on some 1,500 Legendre polynomials, stopped by corrected leave-one-out."""
    import openturns as ot

    d, ends = X.shape[1], zip(lower, upper, strict=True)
    law = ot.JointDistribution([ot.Uniform(*pair) for pair in ends])
    order = ot.HyperbolicAnisotropicEnumerateFunction(d, 0.75) if d < 15 else None
    order = order or ot.LinearEnumerateFunction(d)
    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * d, order)
    selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    terms = ot.FixedStrategy(basis, min(1500, 60 * d))
    chaos = ot.FunctionalChaosAlgorithm(
        X, y[:, None], law, terms, ot.LeastSquaresStrategy(selection)
    )
    chaos.run()
    return chaos.getResult()


def dense_gradient_process(X, y, gradients, directions=12):
    """A Gaussian kernel in the leading active directions, with the metric C^½.

    Its length and the noises of values and gradients are the likeliest on a grid.
    """
    scaled, spread = _standardiser(X), y.std()
    slopes = gradients * X.std(axis=0) / spread
    _, singular, vectors = np.linalg.svd(slopes, full_matrices=False)
    k = min(directions, int((singular > 1e-6 * singular[0]).sum()))
    reach, vectors = np.sqrt(singular[:k] / singular[:k].sum()), vectors[:k].T
    data = np.r_[(y - y.mean()) / spread, (slopes @ vectors).ravel()]

    def covariances(a, rates):
        gaps = ((scaled(a) @ vectors)[:, None] - scaled(X) @ vectors) * rates
        K, pulls = np.exp(-0.5 * np.square(gaps).sum(axis=2)), gaps * rates
        return K, pulls, np.hstack([K, (K[..., None] * pulls).reshape(len(a), -1)])

    best = np.inf, None, None
    for size in np.geomspace(0.1, 2, 7):
        K, pulls, top = covariances(X, rates := size * reach)
        both = K[..., None, None] * (np.diag(rates**2) - pulls[..., None] * pulls[:, :, None])
        bottom = np.hstack([top[:, len(X) :].T, both.swapaxes(1, 2).reshape(len(X) * k, -1)])
        for of_values in (1e-9, 1e-6, 1e-4, 1e-2):
            for of_slopes in (1e-9, 1e-6, 1e-4, 1e-3, 1e-2):
                noise = np.repeat([of_values, of_slopes], [len(X), len(X) * k])
                factor = scipy.linalg.cho_factor(np.vstack([top, bottom]) + np.diag(noise))
                weights = scipy.linalg.cho_solve(factor, data)
                cost = len(data) * np.log(data @ weights) + 2 * np.log(factor[0].diagonal()).sum()
                best = min(best, (cost, rates, weights), key=lambda fit: fit[0])
    return lambda new: y.mean() + spread * covariances(new, best[1])[2] @ best[2]
