"""Memory, sizes and what importing costs."""

import gc
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import kernsens as ks


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_memory_map_is_never_copied_whole(order, tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "X.npy", np.asarray(rng.random((60_000, 200), np.float32), order=order))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    y, options = np.array(X[:, 0]), {"workers": 1}
    ks.hsic(X[:100], y[:100])  # so that imports aren't counted
    assert peak_bytes(lambda: ks.hsic(X, y, **options)) < X.nbytes / 3
    assert peak_bytes(lambda: ks.active_subspace(X, gradients=X, **options)) < X.nbytes / 3


def test_pairwise_memory_is_linear_in_the_runs():
    X = np.random.default_rng(0).random((12_000, 4))
    small, large = (
        peak_bytes(lambda n=n: ks.hsic_anova(X[:n], X[:n, :3], workers=1)) for n in (3000, 12_000)
    )
    assert large < 12_000**2 * 8 / 10
    assert large < 8 * small


@pytest.mark.process
def test_memory_does_not_grow_over_ten_thousand_calls():
    import psutil

    X = np.random.default_rng(0).random((24, 2))
    features = ks.FourierFeatures.sample(2, 8, rng=0)
    calls = [
        lambda: ks.hsic(X, X[:, 0], algorithm="factored", test=None),
        lambda: ks.hsic_anova(X, X[:, 0], stderr=False, test=None),
        lambda: ks.gram(ks.Laplace(), X),
        lambda: features.pseudo_gradients(X, X),
        lambda: ks.active_subspace(X, gradients=X),
    ]
    sizes = []
    for rounds in 200, 2000:
        for call in calls * rounds:
            call()
        gc.collect()
        sizes.append((psutil.Process().memory_info().rss, sys.getallocatedblocks()))
    assert sizes[1][0] - sizes[0][0] < 2**20
    assert sizes[1][1] - sizes[0][1] < 1000


def test_counts_past_two_to_the_31():
    n = 46_400
    assert n * n > 2**31
    X = np.random.default_rng(0).random((n, 1))
    exact = ks.hsic(X, X[:, 0] > 0.5, kernel=ks.Sobolev(), algorithm="pairwise", test=None)
    assert exact.hsic == pytest.approx(1 / 24, rel=1e-3)
    wide = np.broadcast_to(np.float32([1, 2]), (2**30 + 8, 2))
    assert ks.active_subspace(gradients=wide).eigenvalues[0] == pytest.approx(5)


@pytest.mark.process
def test_what_cannot_fit_is_refused_under_a_memory_cap():
    refusals = python("""
import resource, numpy as np, kernsens as ks
resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9,) * 2)
for call in (
    lambda: ks.gram(ks.Gaussian(), np.arange(10**6)),
    lambda: ks.gram(ks.Gaussian(), np.arange(25_000)),
    lambda: ks.Sobolev().features(np.zeros(10**6), 1000),
    lambda: ks.nonlinear_active_subspace(E := np.eye(9), None, E, n_features=10**5, lengthscale=1),
):
    try:
        call()
    except MemoryError as error:
        print(error)
""").splitlines()
    assert (
        refusals[0]
        == "a 1,000,000 × 1,000,000 Gram matrix would need 8,000.0 GB; this process may use 3.0 GB"
    )
    assert ["would need" in line for line in refusals] == [True] * 4


def test_importing_loads_nothing_optional():
    loaded = python("import sys, kernsens.cli; print(*sys.modules)").split()
    heavy = {"scipy.stats", "scipy.linalg", "pandas", "polars", "matplotlib", "sklearn", "pyarrow"}
    assert not heavy & set(loaded)
    used = python(
        "import sys, kernsens; kernsens.hsic_anova(range(30), range(30)); print(*sys.modules)"
    )
    assert heavy & set(used.split()) == {"scipy.linalg"}
