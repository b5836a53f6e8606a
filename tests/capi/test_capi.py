import itertools
import os
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import compiling
import kernsens as ks
import plain
from kernsens import capi as compiled
from plain import assert_close

pytestmark = pytest.mark.loops

OK, BAD_SIZE, BAD_KERNEL, BAD_VALUE, UNDEFINED, NULL_POINTER, OVERFLOW = range(7)
KERNELS = [
    (0, 0.3, ks.Gaussian(0.3)), (1, 0.3, ks.Laplace(0.3)), (2, 0.3, ks.Matern(1.5, 0.3)),
    (3, 0.3, ks.Matern(2.5, 0.3)), (4, 0.3, ks.RationalQuadratic(0.3)), (5, 0, ks.Linear()),
    (6, 1, ks.Distance()), (6, 0.5, ks.Distance(0.5)), (7, 0, ks.Categorical()),
    (8, 1, ks.Sobolev()), (8, 3, ks.Sobolev(3)),
]  # fmt: skip
X = np.random.default_rng(0).random((53, 5)).round(2)
y = X[:, 0] + X[:, 1] ** 2
FUNCTIONS = {  # valid sizes, and the number of pointers that must not be NULL
    "gram": ([6, 5], 4),
    "hsic": ([6, 2], 5),
    "hsic_anova": ([6, 2], 6),
    "fourier_features": ([4, 2, 3], 5),
    "fourier_jacobians": ([4, 2, 3], 5),
    "pseudo_gradients": ([4, 2, 3, 2], 6),
}
BAD_SIZES = [0, -1, -(2**63), 2**60, 2**61 + 1, 2**63 - 1]
L = plain.kernel_matrix(ks.Gaussian(0.4), y)


@pytest.fixture(scope="module")
def capi(tmp_path_factory):
    return compiling.consumer(tmp_path_factory.mktemp("consumer"))


def test_signatures_are_pinned():
    array, size = "double const *", "Py_ssize_t"
    sample = f"{array}, {size}, {size}, int, double, {array}, int, double *, double *, double *"
    waves = f"{array}, {array}, {size}, {size}, double, {array}, {size}"
    assert {
        name: repr(capsule).split('"')[1] for name, capsule in compiled.__pyx_capi__.items()
    } == {
        "sobolev": "double (int, double, double)",
        "gram": f"int (int, double, {array}, {size}, {array}, {size}, double *, double *)",
        "hsic": f"int (int, {array}, {sample})",
        "hsic_anova": f"int (int, double, {sample}, double *)",
        "fourier_features": f"int ({waves}, double *, double *)",
        "fourier_jacobians": f"int ({waves}, double *, double *)",
        "pseudo_gradients": f"int ({waves}, {array}, {size}, double *, double *)",
        **{f"{name}_workspace": f"{size} ({size}, {size})" for name in ("gram", "hsic", "fourier")},
    }


@pytest.mark.parametrize("order", [1, 2, 5, 14])
def test_sobolev(capi, order):
    assert_close(
        [[capi.sobolev(order, 0.2, 0.9)]],
        plain.kernel_matrix(ks.Sobolev(order), [0.2], [0.9]),
        1e-15,
    )
    assert np.isnan([capi.sobolev(0, 0.2, 0.9), capi.sobolev(order, 0.2, 1.1)]).all()


@pytest.mark.parametrize(("code", "parameter", "kernel"), KERNELS)
def test_gram_and_hsic(capi, code, parameter, kernel):
    x, z = X[:, 0].copy(), X[:11, 1].copy()
    status, matrix = capi.gram(code, parameter, x, z)
    assert status == OK
    assert_close(matrix, plain.kernel_matrix(kernel, x, z), 1e-14)
    Ks, parameters = [plain.kernel_matrix(kernel, x) for x in X.T], np.full(5, float(parameter))
    for estimator in "uv":
        expected = [[f(K, L, estimator) for K in Ks] for f in (plain.hsic, plain.r2)]
        assert_close(capi.hsic(code, parameters, X, y, 0.4, estimator == "u")[1], expected)
        assert_close(
            capi.hsic(code, parameters, X, y, 0.4, estimator == "u", False)[1][0], expected[0]
        )


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("estimator", ["u", "v"])
def test_anova(capi, order, estimator):
    ks_ = [plain.kernel_matrix(ks.Sobolev(order, 0.7), x) - 1 for x in X.T]
    status, values = capi.hsic_anova(order, 0.7, X, y, 0.4, estimator == "u")
    assert status == OK
    assert_close(values, np.hstack(plain.anova(ks_, L, estimator)))


def test_fourier_gives_the_bits_that_python_gets(capi):
    f, gradients = ks.FourierFeatures.sample(5, 21, amplitude=2, rng=0), np.stack([X, X**2], axis=1)
    status, *arrays = capi.fourier(f.weights, f.bias, 2, X, gradients)
    assert status == OK
    assert all(
        map(
            np.array_equal,
            arrays,
            [f.transform(X), f.jacobian(X), f.pseudo_gradients(X, gradients)],
        )
    )


def test_status_codes(capi):
    ones = np.ones(5)
    assert capi.hsic(0, ones, X[:3], y, 1, True)[0] == BAD_SIZE
    assert capi.fourier(np.ones((4, 5)), ones, 1, X, X[:, None])[0] == BAD_SIZE
    for code, parameter in (9, 1), (-1, 1), (0, 0), (0, np.nan), (6, 3), (8, 1.5):
        assert capi.gram(code, parameter, ones, ones)[0] == BAD_KERNEL
    assert capi.hsic(0, ones, X, y * np.inf, 1, True)[0] == BAD_VALUE
    assert capi.hsic_anova(1, 1, X + 1, y, 1, True)[0] == BAD_VALUE
    status, values = capi.hsic_anova(
        1, 1, np.linspace(0, 1, 53)[:, None], np.arange(53.0) % 2, 1, True
    )
    assert status == UNDEFINED
    assert np.isnan(values[:-1]).all()


@pytest.mark.parametrize("function", FUNCTIONS)
def test_null_pointers_and_impossible_sizes_give_a_status(capi, function):
    sizes, pointers = FUNCTIONS[function]
    assert capi.status_of(function, sizes) == OK
    for null in range(pointers):
        assert capi.status_of(function, sizes, null) == NULL_POINTER
    for place, bad in itertools.product(range(len(sizes)), BAD_SIZES):
        assert capi.status_of(function, [*sizes[:place], bad, *sizes[place + 1 :]]) == BAD_SIZE
    assert capi.status_of(function, [2**32] * len(sizes)) == BAD_SIZE  # whose products wrap to 0


def test_workspace_sizes_never_wrap(capi):
    for bad in BAD_SIZES:
        assert {*capi.workspaces(bad, 5).values(), *capi.workspaces(5, bad).values()} == {0}
    for first, second in itertools.product([2**power for power in range(2, 63)], repeat=2):
        least = {"gram": first + second, "hsic": first * second, "fourier": first * second}
        for name, size in capi.workspaces(first, second).items():
            assert size == 0 or least[name] <= size < 2**63 // 8


@pytest.mark.parametrize("estimator", ["u", "v"])
@pytest.mark.parametrize("column", [0, 2, 5])
def test_a_constant_input_gets_exactly_zero(capi, estimator, column):
    padded, unbiased = np.insert(X, column, 0.3, axis=1), estimator == "u"
    for order in 1, 2:
        status, values = capi.hsic_anova(order, 1, padded, y, 0.4, unbiased)
        assert (status, values[column], values[6 + column]) == (OK, 0, 0)
        without = capi.hsic_anova(order, 1, X, y, 0.4, unbiased)[1]
        assert_close(np.delete(values, [column, 6 + column]), without)
    for code, parameter, _ in KERNELS:
        status, values = capi.hsic(code, np.full(6, float(parameter)), padded, y, 0.4, unbiased)
        assert (status, *values[:, column]) == (OK, 0, 0)


@pytest.mark.parametrize("unbiased", [True, False])
def test_a_constant_output_is_undefined(capi, unbiased):
    constant = np.full(len(X), 0.3)
    status, values = capi.hsic(0, np.ones(5), X, constant, 1, unbiased)
    assert status == UNDEFINED
    assert np.isnan(values).all()
    status, values = capi.hsic_anova(1, 1, X, constant, 1, unbiased)
    assert status == UNDEFINED
    assert np.isnan(values[:-1]).all()


def test_overflow_gives_a_status(capi):
    gaussian, linear, distance = 0, 5, 6
    x, ones = X[:, 0].copy(), np.ones(5)
    assert capi.gram(linear, 0, 1e200 * x, 1e200 * x)[0] == OVERFLOW
    assert capi.gram(distance, 2, 1e200 * x, x)[0] == OVERFLOW
    assert capi.gram(gaussian, 1e-200, 1e200 * x, 1e200 * x)[0] == OVERFLOW
    assert capi.hsic(linear, ones, 1e200 * X, y, 1, True, False)[0] == OVERFLOW
    for scale in 1e100, 1e-100:  # only the squares in R2 are out of range
        assert capi.hsic(linear, ones, scale * X, y, 1, True)[0] == OVERFLOW
    assert capi.hsic_anova(1, 1e100, X, y, 1, True)[0] == OVERFLOW
    f = ks.FourierFeatures.sample(5, 21, rng=0)
    for weight, amplitude, size, gradient in [
        (1, 1, 1e20, 1),  # the phases
        (1e20, 1e299, 1e-20, 1),  # the Jacobian
        (1, 1e200, 1, 1),  # its normal matrix
        (1, 1e-20, 1, 1e300),  # the pseudo-gradients
    ]:
        arguments = weight * f.weights, f.bias, amplitude, size * X, gradient * X[:, None]
        assert capi.fourier(*arguments)[0] == OVERFLOW


@pytest.mark.parametrize(("code", "parameter"), [kernel[:2] for kernel in KERNELS])
def test_results_are_finite_or_come_with_a_status(capi, code, parameter):
    for scale in 1e-310, 1e-160, 1e77, 1e153, 1e155, 1e307:
        x = scale * (X - 0.5)
        for status, values in [
            capi.gram(code, parameter, x[:, 0].copy(), x[:, 1].copy()),
            capi.hsic(code, np.full(5, float(parameter)), x, y, 0.4, True),
        ]:
            assert status != OK or np.isfinite(values).all()


def test_pseudo_gradients_need_weights_that_span_the_inputs(capi):
    f = ks.FourierFeatures.sample(4, 21, rng=0)
    for last in np.zeros(21), f.weights[:, 0] - 0.3 * f.weights[:, 2]:
        weights = np.column_stack([f.weights, last])
        assert capi.fourier(weights, f.bias, 1, X, X[:, None])[0] == BAD_KERNEL


def test_the_consumer_may_use_its_own_threads(capi):
    def call(shift):
        return capi.hsic_anova(1, 1, X, y + shift * X[:, 2], 0.4, True, 200)[1]

    with ThreadPoolExecutor(8) as pool:
        assert np.array_equal(list(pool.map(call, range(32))), list(map(call, range(32))))


@pytest.mark.process
def test_a_c_program_that_embeds_python(tmp_path):
    config = sysconfig.get_config_var
    linking = [f"-L{config('LIBDIR')}", f"-L{config('LIBPL')}", f"-Wl,-rpath,{config('LIBDIR')}"]
    linking += [f"-lpython{config('LDVERSION')}"]
    linking += " ".join(map(config, ["LIBS", "SYSLIBS", "LINKFORSHARED"])).split()
    compiling.compile_c(
        f"-I{ks.get_include()}", compiling.FOLDER / "embed.c", *linking, "-o", tmp_path / "embed"
    )
    environment = os.environ | {
        "SITE_PACKAGES": sysconfig.get_path("platlib"),
        "PYTHONHOME": config("installed_base"),
    }
    out = subprocess.run(
        [tmp_path / "embed"], env=environment, capture_output=True, check=True
    ).stdout
    x = np.array([[0.1, 0.2, 0.4, 0.6, 0.8, 0.9], [0.9, 0.1, 0.6, 0.3, 0.8, 0.4]])
    ks_ = [plain.kernel_matrix(ks.Sobolev(), column) - 1 for column in x]
    _, total, joint = plain.anova(ks_, plain.kernel_matrix(ks.Gaussian(3), 10 * x[0]))
    assert_close(np.array(out.split(), float), [4 / 3 - 0.5 + 0.15625, total[0], joint])
