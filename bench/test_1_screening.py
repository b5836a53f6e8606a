import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

import kernsens as ks
import peers
from cubes import USUAL

INDICES = {"test": None, "stderr": False}
KERNELS = {"Gaussian": ks.Gaussian(), "Sobolev 1": ks.Sobolev(), "Matérn": ks.Matern()}
sample = cache(peers.sample)


@pytest.mark.parametrize(("n", "seconds"), [(200, 0.1), (1000, 0.5), (10**6, 10)])
def test_screen(race, n, seconds):
    """The slowest of the usual models; of a million runs, the piston alone."""
    X = np.random.default_rng(n).random((n, 100))
    outputs = [model(X) for model in (USUAL if n < 10**6 else USUAL[:1])]
    slowest = max(outputs, key=lambda y: race.best(lambda: ks.screen(X, y)))
    ours = race.ours(lambda: ks.screen(X, slowest))
    tracemalloc.start()
    ks.screen(X, slowest)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    printed = race.best(lambda: repr(ks.screen(X, slowest)))
    other = f"{peak / 1e6:.0f} MB; {printed:.2g} s with the shares and `explained`"
    race.record(f"`screen`, n = {n:,}, d = 100", ours, other, ours, at_most=seconds, unit=" s")


@pytest.mark.parametrize(("n", "d"), [(200, 10), (1000, 100), (10**6, 10)])
def test_the_check_of_the_design(race, n, d):
    X, y = sample(n, d)
    race.within(
        f"`hsic`, n = {n:,}, d = {d}", lambda: ks.hsic(X, y),
        "`check_design=False`", lambda: ks.hsic(X, y, check_design=False), 1.1,
    )  # fmt: skip


def test_anova_beside_dgemm(race, one_thread):
    (X, y), A = sample(5000, 100), np.ones((2000, 2000))
    multiply_add = race.best(lambda: A @ A) / 2000**3
    ours = race.ours(lambda: ks.hsic_anova(X, y, workers=1, **INDICES))
    race.record(
        "`hsic_anova` indices, n = 5000, d = 100, one thread",
        ours,
        f"DGEMM, {1e-9 / multiply_add:.0f} multiply-adds a ns",
        ours / (X.size * 4999 / 2) / multiply_add,
        at_most=8,
        unit=" per pair and input",
    )


def test_anova_on_two_threads(race):
    def work(workers):
        return lambda: ks.hsic_anova(*sample(5000, 100), workers=workers, **INDICES)

    race.faster("the same on two threads", work(2), "one thread", work(1), 1.8)


def test_two_callers(race):
    def call(_=None):
        for _ in range(4):
            ks.hsic(*sample(200_000, 10), workers=1)

    with ThreadPoolExecutor(2) as pool:
        race.faster(
            "two callers, 4 × `hsic` each, n = 200,000, d = 10",
            lambda: list(pool.map(call, range(2))),
            "one after the other",
            call,
            1.8,
            scale=2,
        )


def test_anova_with_inference(race):
    X, y = sample(5000, 100)
    race.within(
        "`hsic_anova` with p-values and errors, n = 5000, d = 100",
        lambda: ks.hsic_anova(X, y),
        "indices alone",
        lambda: ks.hsic_anova(X, y, **INDICES),
        2.5,
    )


@pytest.mark.parametrize(
    ("function", "most"), [(ks.hsic_shapley, 10), (ks.hsic_interactions, None)]
)
def test_decompositions(race, function, most):
    X, y = sample(2000, 100)
    race.within(
        f"`{function.__name__}`, n = 2000, d = 100",
        lambda: function(X, y),
        "indices alone",
        lambda: ks.hsic_anova(X, y, **INDICES),
        most,
    )


@pytest.mark.parametrize("options", [{}, INDICES])
def test_per_output(race, options):
    X, y = sample(2000, 50)
    Y = y[:, None] + X
    race.faster(
        f"`hsic_anova` {'indices ' * bool(options)}`per_output`, q = d = 50, n = 2000",
        lambda: ks.hsic_anova(X, Y, per_output=True, **options),
        "50 calls",
        lambda: [ks.hsic_anova(X, y, **options) for y in Y.T],
        5,
    )


def test_gram(race):
    x = sample(4000, 1)[0]
    race.within(
        "Gaussian `gram`, 4000 × 4000, one thread",
        lambda: ks.gram(ks.Gaussian(), x, workers=1),
        "`np.ones`",
        lambda: np.ones((4000, 4000)),
        2,
    )


@pytest.mark.parametrize("name", KERNELS)
def test_a_million_runs_beside_a_sort(race, name):
    X, y = sample(10**6, 20)
    race.within(
        f"`hsic`, n = 10⁶, d = 20, {name}, one thread",
        lambda: ks.hsic(X, y, kernel=KERNELS[name], workers=1),
        "`np.argsort`",
        lambda: np.argsort(X, axis=0),
        3,
    )


@pytest.mark.parametrize("law", ["Cauchy", "log-normal"])
def test_heavy_tails(race, law):
    X, y = sample(10**6, 20)
    heavy = y + np.random.default_rng(0).standard_cauchy(len(y)) if law == "Cauchy" else np.exp(y)
    race.within(
        f"the Gaussian case with a {law} output",
        lambda: ks.hsic(X, heavy, workers=1),
        "a tame output",
        lambda: ks.hsic(X, y, workers=1),
        3,
    )


def test_distance_beside_dcor(race):
    (X, y), distance = sample(10**6, 2), ks.Distance()
    race.faster(
        "Distance × Distance, n = 10⁶, d = 2, one thread",
        lambda: ks.hsic(X, y, kernel=distance, output_kernel=distance, workers=1),
        "dcor",
        lambda: peers.dcor(X, y),
        4,
    )


def test_ten_million_runs(race):
    (X, y), small = peers.sample(10**7, 20), sample(10**6, 20)
    race.within(
        "`hsic`, n = 10⁷, d = 20, one thread",
        lambda: ks.hsic(X, y, workers=1),
        "n = 10⁶",
        lambda: ks.hsic(*small, workers=1),
        13,
    )


def test_a_hundred_inputs_and_a_million_runs(race):
    X, y = sample(10**6, 100)
    tracemalloc.start()
    race.benchmark.pedantic(lambda: ks.hsic(X, y))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    name, seconds = "`hsic`, n = 10⁶, d = 100", race.benchmark.stats.stats.min
    race.record(name, seconds, "the clock", seconds, at_most=60, unit=" s")
    race.record(f"memory of {name}", seconds, "data of 0.8 GB", peak / 1e9, None, 1, " GB more")


@pytest.mark.parametrize(("n", "d", "least"), [(200, 10, 10), (1000, 100, 200), (4000, 10, 500)])
def test_beside_openturns(race, n, d, least):
    X, y = sample(n, d)
    race.faster(
        f"`hsic` with p-values, n = {n}, d = {d}",
        lambda: ks.hsic(X, y),
        "OpenTURNS",
        lambda: peers.openturns(X, y),
        least,
    )


@pytest.mark.parametrize(("peer", "least"), [("jaxgsa", 40), ("OpenTURNS", 400)])
def test_permutations(race, peer, least):
    pytest.importorskip(peer.lower())
    X, y = sample(1000, 10)
    race.faster(
        f"999 permutations, n = 1000, d = 10, beside {peer}",
        lambda: ks.hsic(X, y, test="permutation"),
        peer,
        lambda: getattr(peers, peer.lower())(X, y, 999),
        least,
    )
