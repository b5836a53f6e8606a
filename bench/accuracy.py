"""Prints the table of docs/accuracy.md: the error of one active variable on fresh points."""

import numpy as np

import kernsens as ks
from kernsens.testfunctions import borehole, ishigami, log, parabola, piston, sobol_g
from markdown_tables import markdown_table
from simulators import WING, cube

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


if __name__ == "__main__":
    rows = []
    for model in MODELS:
        table = np.array([errors(model, seed) for seed in range(REPEATS)])
        for kind, name in enumerate(["uncentred", "centred"]):
            spreads = zip(
                table[:, :, kind].mean(axis=0), table[:, :, kind].std(axis=0, ddof=1), strict=True
            )
            published = " / ".join(f"{x:.4f}" for x in PUBLISHED.get(model, ()) if not kind)
            rows.append(
                [
                    model.name * (not kind),
                    name,
                    *(f"{m:.3g} ± {s:.1g}" for m, s in spreads),
                    published,
                ]
            )
    print(
        markdown_table(
            ["function", "error", "AS", "pinv", "aligned (default)", "published AS / NAS"], rows
        )
    )
