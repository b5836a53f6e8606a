"""Prints the subspaces' tables of docs/accuracy.md: errors on fresh points."""

import numpy as np
import scipy.stats

import kernsens as ks
from kernsens.testfunctions import borehole, ishigami, log, parabola, piston, sobol_g
from markdown_tables import markdown_table
from simulators import NOUY_PASCO, WING, cube

REPEATS, RUNS, TEST_RUNS = 10, 1500, 3000
# AS and NAS as published for this setting, by the uncentred error.
PUBLISHED = {
    parabola: (0.076314, 0.037359),
    log: (0.038513, 0.031320),
    piston: (0.080755, 0.076236),
}


def bump(x):
    return np.exp(-np.sum(x * x / np.arange(1, 41)[:, None], axis=0) / 4)


MODELS = [
    *PUBLISHED,
    cube("sin‖x‖² on [−3, 3]²", lambda x: np.sin(np.sum(x * x, axis=0)), 2, -3, 3),
    borehole,
    cube("bump in 40 inputs", bump, 40, -1, 2),
    ishigami,
    sobol_g,
    WING,
    cube(
        "Rosenbrock in 30 inputs",
        lambda x: np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2, axis=0),
        30,
        -2,
        2,
    ),
    cube("corner peak in 6 inputs", lambda x: (1 + np.arange(1, 7) @ x / 10) ** -7, 6, 0, 1),
]


def errors(model, seed):
    """(AS, pinv, aligned) × (uncentred, centred)."""
    rng = np.random.default_rng(seed)
    X, new = model.sample(RUNS, rng), model.sample(TEST_RUNS, rng)
    runs, options = (X, model(X), model.gradient(X)), {"dim": 1, "bounds": model.bounds, "rng": rng}
    fits = [ks.active_subspace(*runs, **options)]
    fits += [ks.nonlinear_active_subspace(*runs, method=m, **options) for m in ("pinv", "aligned")]
    return [[ks.rrmse(model(new), fit.predict(new), c) for c in (False, True)] for fit in fits]


def one_variable():
    rows = []
    for model in MODELS:
        table = np.array([errors(model, seed) for seed in range(REPEATS)])
        for kind, name in enumerate(["uncentred", "centred"]):
            published = " / ".join(f"{x:.4f}" for x in PUBLISHED.get(model, ()) if not kind)
            cells = [f"{e.mean():.3g} ± {e.std(ddof=1):.1g}" for e in table[:, :, kind].T]
            if kind or published:
                rows.append(
                    [model.name * (not kind or model not in PUBLISHED), name, *cells, published]
                )
    header = ["function", "error", "AS", "pinv", "aligned (default)", "published AS / NAS"]
    return markdown_table(header, rows)


def nouy_pasco_error(model, dim, n, seed):
    X = scipy.stats.qmc.scale(scipy.stats.qmc.LatinHypercube(8, seed=seed).random(n), *model.bounds)
    fit, new = (
        ks.nonlinear_active_subspace(X, model(X), model.gradient(X), dim=dim),
        model.sample(TEST_RUNS, [1, seed]),
    )
    return ks.rrmse(model(new), fit.predict(new), centered=False)


def nouy_pasco():
    rows = []
    for model, dim, published in NOUY_PASCO:
        for n, theirs in published.items():
            low, ours, high = np.quantile(
                [nouy_pasco_error(model, dim, n, s) for s in range(15)], [0.25, 0.5, 0.75]
            )
            rows.append(
                [
                    model.name,
                    dim,
                    n,
                    f"{ours:.2g} ({low:.1g} to {high:.1g})",
                    theirs,
                    f"{ours / theirs:.2g}",
                ]
            )
    return markdown_table(
        ["function", "dim", "runs", "median (quartiles)", "theirs", "ratio"], rows
    )


if __name__ == "__main__":
    print(one_variable(), nouy_pasco(), sep="\n\n")
