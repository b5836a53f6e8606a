import itertools

import numpy as np
import pytest

import kernsens as ks
import plain
from plain import assert_close

pytestmark = pytest.mark.loops

SORTABLE = [
    ks.Gaussian(),
    ks.Laplace(),
    ks.Matern(1.5),
    ks.Matern(2.5),
    ks.Linear(),
    ks.Distance(),
    ks.Categorical(),
    ks.Sobolev(1),
    ks.Sobolev(2, weight=0.5),
    ks.Sobolev(4),
]
KERNELS = [*SORTABLE, ks.RationalQuadratic(), ks.Distance(0.7)]
LAWS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "ties": lambda rng, shape: rng.poisson(3, shape) * 0.1,
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "log-normal": lambda rng, shape: rng.lognormal(0, 2, shape),
    "offset": lambda rng, shape: 1e8 + rng.random(shape),
    "outliers": lambda rng, shape: rng.random(shape) + 1e4 * (rng.random(shape) < 0.01),
}


def sample(n, d=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, np.sin(X[:, 0]) + X[:, -1] ** 2 / 2 + 0.3 * rng.normal(size=n)


def expected(result, X, y):
    L = plain.product_matrix(result.output_kernels, y)
    Ks = [plain.product_matrix([k], x) for k, x in zip(result.kernels, X.T, strict=True)]
    return [[f(K, L, result.estimator) for K in Ks] for f in (plain.hsic, plain.r2)]


@pytest.mark.parametrize(("kernel", "output_kernel"), list(itertools.product(KERNELS, KERNELS)))
def test_every_pair_of_kernels_equals_the_definition(kernel, output_kernel):
    seed = KERNELS.index(kernel) * 20 + KERNELS.index(output_kernel)
    X, y = sample(np.random.default_rng(seed).integers(40, 150), seed=seed)
    X = X.round() if kernel == ks.Categorical() else X
    y = y.round() if output_kernel == ks.Categorical() else y
    routes = ["pairwise", "factored"] if {kernel, output_kernel} <= {*SORTABLE} else ["auto"]
    for algorithm, estimator in itertools.product(routes, "uv"):
        result = ks.hsic(
            X, y, kernel=kernel, output_kernel=output_kernel, algorithm=algorithm,
            estimator=estimator, test=None,
        )  # fmt: skip
        values, r2 = expected(result, X, y)
        assert_close(result.hsic, values)
        assert_close(result.r2, r2)
        assert algorithm in ("auto", result.algorithm)


@pytest.mark.parametrize("n", [*range(4, 20), 31, 33, 63, 65, 129, 257])
@pytest.mark.parametrize("algorithm", ["pairwise", "factored"])
def test_sizes_around_tiles_and_registers(n, algorithm):
    X, y = sample(n, d=1 + n % 6, seed=n)
    for kernel in (ks.Gaussian(), ks.Laplace()):
        options = {"kernel": kernel, "output_kernel": kernel, "algorithm": algorithm, "test": None}
        result = ks.hsic(X, y, **options)
        assert_close([result.hsic, result.r2], expected(result, X, y))


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("dependent", [True, False])
@pytest.mark.parametrize(
    ("kernel", "output_kernel"),
    [
        *itertools.product(SORTABLE[:2] + SORTABLE[3:6] + SORTABLE[7:9], [ks.Gaussian()]),
        *itertools.product([ks.Gaussian(), ks.Distance(), ks.Matern()], SORTABLE[3:6]),
    ],
)
def test_routes_agree_on_hard_data(law, dependent, kernel, output_kernel):
    rng = np.random.default_rng(1)
    X, y = LAWS[law](rng, (2500, 3)), LAWS[law](rng, 2500)
    y[:800] = X[:800, 0] if dependent else y[:800]
    options = {"kernel": kernel, "output_kernel": output_kernel, "test": None}
    pairwise, factored = (ks.hsic(X, y, algorithm=a, **options) for a in ("pairwise", "factored"))
    assert_close(factored.hsic, pairwise.hsic)
    assert_close(factored.r2, pairwise.r2)


def test_routes_agree_on_a_large_sample():
    X, y = sample(21_000, d=2)
    pairwise, auto = (ks.hsic(X, y, algorithm=a) for a in ("pairwise", "auto"))
    assert auto.algorithm == "factored"
    assert_close(auto.hsic, pairwise.hsic)


@pytest.mark.parametrize(("bandwidth", "estimator"), [(1e-3, "v"), (0.02, "u"), (8.0, "u")])
@pytest.mark.parametrize("family", [ks.Gaussian, ks.Matern])
def test_extreme_bandwidths(family, bandwidth, estimator):
    X, y = sample(700)
    kernel = family(bandwidth=bandwidth)
    options = {"algorithm": "factored", "estimator": estimator, "test": None}
    result = ks.hsic(X, y, kernel=kernel, output_kernel=kernel, **options)
    assert_close([result.hsic, result.r2], expected(result, X, y))


@pytest.mark.parametrize("algorithm", ["pairwise", "factored"])
def test_curves_as_a_vector_output(algorithm):
    X, _ = sample(600)
    y = np.sin(np.outer(np.tanh(X[:, 0]), np.linspace(0.1, 2, 30)))
    kernels = [ks.Gaussian(), ks.RationalQuadratic(), ks.Matern()]
    result = ks.hsic(X, y, kernel=kernels, algorithm=algorithm)
    assert result.algorithm == algorithm
    assert result.output_kernels[3].bandwidth == pytest.approx(y[:, 3].std(ddof=1) * 30**0.5)
    assert_close([result.hsic, result.r2], expected(result, X, y))


def test_factored_is_refused_where_the_rank_is_full():
    X, _ = sample(300, d=12)
    with pytest.raises(ValueError, match="'factored' does not apply"):
        ks.hsic(X[:, :2], X, algorithm="factored")


def test_inputs_may_take_different_routes():
    X, y = sample(3000, d=2)
    kernels = [ks.Distance(0.5), ks.Gaussian()]
    result = ks.hsic(X, y, kernel=kernels)
    assert result.algorithm == "mixed"
    assert_close(result.hsic, ks.hsic(X, y, kernel=kernels, algorithm="pairwise").hsic)


@pytest.mark.parametrize("algorithm", ["pairwise", "factored"])
@pytest.mark.parametrize("test", ["spectral", "gamma", "permutation"])
def test_per_output_equals_separate_calls(algorithm, test):
    X, y = sample(203, d=5)
    Y = np.column_stack([y, X[:, 1] ** 3, y > 1, *(y + X.T)])
    kernels = [ks.Gaussian(), ks.Laplace(), ks.Categorical(), *[ks.Gaussian()] * 5]
    options = {"algorithm": algorithm, "test": test, "permutations": 50, "rng": 0}
    together = ks.hsic(X, Y, output_kernel=kernels, per_output=True, **options)
    apart = [ks.hsic(X, y, output_kernel=k, **options) for y, k in zip(Y.T, kernels, strict=True)]
    for field in ("hsic", "r2"):
        assert_close(getattr(together, field), [getattr(result, field) for result in apart])
    plain.assert_pvalues_close(together.pvalue, [result.pvalue for result in apart])
    assert together.selected() == [result.selected() for result in apart]


def test_groups_multiply_their_kernels():
    X, y = sample(120, d=5)
    kernels = [ks.Gaussian(), ks.Sobolev(), ks.Distance(), ks.Gaussian(), ks.Linear()]
    result = ks.hsic(X, y, kernel=kernels, groups={"ends": ["x5", 0], "middle": [1, 2]})
    assert result.names == ["ends", "middle", "x4"]
    L = plain.product_matrix(result.output_kernels, y)
    Ks = [
        plain.product_matrix([result.kernels[j] for j in members], X[:, members])
        for members in ([4, 0], [1, 2], [3])
    ]
    assert_close(result.r2, [plain.r2(K, L) for K in Ks])


@pytest.mark.parametrize("n", [90, 1200])
@pytest.mark.parametrize("kernel", [ks.Gaussian(), ks.Sobolev(weight=2), ks.Distance()])
@pytest.mark.parametrize("shape", ["step", "logistic"])
def test_conditional_equals_the_definition(n, kernel, shape):
    X, y = sample(n)
    event = ks.Exceedance(0.5, "below", shape)
    result = ks.hsic(X, y, kernel=kernel, condition=event)
    assert result.estimator == "v"
    p = event(y) / event(y).sum()

    def centred(K):
        return K - p @ K - (K @ p)[:, None] + p @ K @ p

    def product(K, L):
        return p @ (K * L) @ p

    L = centred(plain.product_matrix(result.output_kernels, y))
    Ks = [centred(plain.product_matrix([k], x)) for k, x in zip(result.kernels, X.T, strict=True)]
    assert_close(result.hsic, [product(K, L) for K in Ks])
    assert_close(result.r2, [product(K, L) / (product(K, K) * product(L, L)) ** 0.5 for K in Ks])
    assert result.pvalue[0] < 0.01


def test_a_target_is_a_transform_of_the_output():
    X, y = sample(150)
    assert_close(ks.hsic(X, y, target=np.tanh).hsic, ks.hsic(X, np.tanh(y)).hsic)
    step = ks.hsic(X, y, target=ks.Exceedance(1))
    assert step.output_kernels == (ks.Categorical(),)
    assert_close(step.hsic, ks.hsic(X, y > 1).hsic)
    linear = ks.hsic(X, y, target=ks.Exceedance(1), output_kernel=ks.Linear())
    assert_close(linear.hsic, step.hsic / 2)


def test_sobolev_marginals():
    import scipy.stats

    X, y = sample(100)
    result = ks.hsic(X, y, kernel=ks.Sobolev(), marginals=scipy.stats.norm())
    L = plain.product_matrix(result.output_kernels, y)
    Ks = [plain.kernel_matrix(ks.Sobolev(), u) for u in scipy.stats.norm.cdf(X.T)]
    assert_close(result.hsic, [plain.hsic(K, L) for K in Ks])
