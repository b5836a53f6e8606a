"""Kernels, shapes and data that the loops were not tuned on, beside plain NumPy.

NumPy computes indices alone, while kernsens runs with its defaults, tests and errors included.
"""

import numpy as np
import pytest

import kernsens as ks
import peers

KERNELS = {
    "Gaussian": ks.Gaussian(),
    "Laplace": ks.Laplace(),
    "Matérn": ks.Matern(),
    "rational quadratic": ks.RationalQuadratic(),
    "Distance(0.7)": ks.Distance(0.7),
    "categorical": ks.Categorical(),
    "Sobolev 1": ks.Sobolev(),
    "Sobolev 2": ks.Sobolev(2),
}
FUNCTIONS = {"hsic": (ks.hsic, peers.hsic), "hsic_anova": (ks.hsic_anova, peers.anova)}

pytestmark = pytest.mark.filterwarnings("ignore:the joint HSIC")


@pytest.mark.parametrize("function", ["gram", *FUNCTIONS])
def test_the_slowest_kernel(race, function):
    X, y = peers.sample(1237, 7)
    ratios = {}
    for name, kernel in KERNELS.items():
        Z = (7 * X).round() if name == "categorical" else X
        if function == "gram":
            pair = (
                lambda k=kernel, x=Z[:, 0]: ks.gram(k, x),
                lambda k=name, x=Z[:, 0]: peers.gram(k, x),
            )
        else:
            ours, theirs = FUNCTIONS[function]
            pair = (
                lambda f=ours, k=kernel, Z=Z: f(Z, y, kernel=k),
                lambda f=theirs, k=name, Z=Z: f(Z, y, k),
            )
        ratios[race.best(pair[1]) / race.best(pair[0])] = name, pair
    name, (ours, theirs) = ratios[min(ratios)]
    race.faster(
        f"`{function}`, n = 1237, the worst of 8 kernels ({name})", ours, "NumPy", theirs, 2
    )


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    ("n", "d", "q"),
    [(30, 3, 1), (30, 5000, 1), (150, 9, 1), (777, 1, 1), (333, 9, 1000), (1500, 9, 3)],
)
def test_shapes(race, function, n, d, q):
    (X, y), (ours, theirs) = peers.sample(n, d), FUNCTIONS[function]
    Y = y if q == 1 else y[:, None] + np.random.default_rng(0).normal(size=(n, q))
    race.faster(
        f"`{function}`, n = {n}, d = {d}, q = {q}",
        lambda: ours(X, Y),
        "NumPy",
        lambda: theirs(X, Y),
        2,
    )


@pytest.mark.parametrize("kind", ["ties", "heavy tails", "rare events"])
def test_kinds_of_data(race, kind):
    X, y = peers.sample(1237, 7)
    X, y = {
        "ties": (X.round(1), y.round()),
        "heavy tails": (np.tan(3 * X - 1.5) ** 3, np.exp(2 * y)),
        "rare events": ((X > 0.9) * 1.0, (y > 3.7) * 1.0),
    }[kind]
    race.faster(
        f"`hsic`, n = 1237, d = 7, {kind}",
        lambda: ks.hsic(X, y),
        "NumPy",
        lambda: peers.hsic(X, y),
        2,
    )


def test_the_cost_model(race):
    """Around the size at which the routes change places."""
    losses = {}
    for n in 100, 200, 400, 800:
        for name in "Gaussian", "Matérn", "Sobolev 1":
            X, y = peers.sample(n, 40)
            calls = {
                route: lambda X=X, y=y, k=KERNELS[name], a=route: ks.hsic(
                    X, y, kernel=k, algorithm=a, workers=1
                )
                for route in ("auto", "pairwise", "factored")
            }
            times = {route: race.best(call) for route, call in calls.items()}
            fastest = min(("pairwise", "factored"), key=times.get)
            losses[times["auto"] / times[fastest]] = calls["auto"], calls[fastest]
    auto, fastest = losses[max(losses)]
    race.within(
        '`algorithm="auto"`, the worst of 12 cases, n = 100 to 800',
        auto,
        "the faster route",
        fastest,
        1.3,
    )
