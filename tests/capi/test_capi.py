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

OK, BAD_SIZE, BAD_KERNEL, BAD_VALUE, UNDEFINED = range(5)
KERNELS = [
    (0, 0.3, ks.Gaussian(0.3)), (1, 0.3, ks.Laplace(0.3)), (2, 0.3, ks.Matern(1.5, 0.3)),
    (3, 0.3, ks.Matern(2.5, 0.3)), (4, 0.3, ks.RationalQuadratic(0.3)), (5, 0, ks.Linear()),
    (6, 1, ks.Distance()), (6, 0.5, ks.Distance(0.5)), (7, 0, ks.Categorical()),
    (8, 1, ks.Sobolev()), (8, 3, ks.Sobolev(3)),
]  # fmt: skip
X = np.random.default_rng(0).random((53, 5)).round(2)
y = X[:, 0] + X[:, 1] ** 2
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


def test_the_consumer_may_use_its_own_threads(capi):
    def call(shift):
        return capi.hsic_anova(1, 1, X, y + shift * X[:, 2], 0.4, True, 200)[1]

    with ThreadPoolExecutor(8) as pool:
        assert np.array_equal(list(pool.map(call, range(32))), list(map(call, range(32))))


@pytest.mark.host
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
