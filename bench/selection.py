"""Prints the tables on `screen` in docs/calibration.md. Name functions to run only those."""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import threadpoolctl

import kernsens as ks
import selection_peers as peers
from cubes import OTHERS, USUAL, notable, true_shares
from markdown_tables import markdown_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from designs import DESIGNS

MODELS = USUAL + OTHERS
SIZES = 30, 40, 50, 70, 100, 140, 200, 300, 500
METHODS = {
    "`screen`": lambda X, y, _: np.flatnonzero(ks.screen(X, y, workers=1)._passing()),
    "`hsic_anova`": lambda X, y, _: np.flatnonzero(ks.hsic_anova(X, y, workers=1)._passing()),
    "t-tests": lambda X, y, _: peers.t_tests(X, y),
    "lasso": lambda X, y, _: peers.lasso(X, y),
    "sparse chaos": lambda X, y, _: peers.sparse_chaos(X, y),
    "boosting": lambda X, y, _: peers.boosting(X, y),
    "pyHSICLasso": peers.hsic_lasso,
}


def outcome(method, model, X, y):
    """The share of false selections, and that of the notable inputs found."""
    chosen = set(METHODS[method](X, y, model.d).tolist())
    false = sum(j >= model.d for j in chosen) / max(len(chosen), 1)
    return false, len(chosen & notable(model)) / len(notable(model))


def runs_needed(method, m):
    for n in SIZES:
        tables = (np.random.default_rng([1, n, seed]).random((n, 100)) for seed in range(9))
        false, recall = np.transpose([outcome(method, MODELS[m], X, MODELS[m](X)) for X in tables])
        if np.median(recall) == 1:
            return f"{n}" + f" ({false.mean():.0%} false)" * bool(false.mean() > 0.1)
    return f"over {n}"


def runs(pool):
    cells = pool.map(runs_needed, *zip(*product(METHODS, range(len(MODELS))), strict=True))
    rows = [[method, *(next(cells) for _ in MODELS)] for method in METHODS]
    return markdown_table(["", *(model.name for model in MODELS)], rows)


def on_design(design, method, noise, repeats):
    outcomes = []
    for (m, model), seed in product(enumerate(USUAL), range(repeats)):
        X = DESIGNS[design](256, 20, rng := np.random.default_rng([2, m, seed]))
        y = model(X) + noise * model(X).std() * rng.normal(size=len(X))
        outcomes.append(outcome(method, model, X, y))
    return np.mean(outcomes, axis=0)


def designs(pool):
    columns = {f"`screen`, {noise:.0%} noise": ("`screen`", noise, 16) for noise in (0, 0.05, 0.3)}
    columns |= {name: (name, 0.05, 2) for name in list(METHODS)[2:]}
    jobs = [(design, *column) for design in DESIGNS for column in columns.values()]
    table = np.reshape(list(pool.map(on_design, *zip(*jobs, strict=True))), (len(DESIGNS), -1, 2))
    rows = zip([*DESIGNS, "all"], [*table, table.mean(axis=0)], strict=True)
    cells = [
        [name.replace("_", " "), *(f"{a:.3f} / {b:.2f}" for a, b in row)] for name, row in rows
    ]
    return markdown_table(["design", *columns], cells)


NULL_INPUTS = {
    "uniform": lambda u: u,
    "10% switches": lambda u: 1.0 * (u < 0.1),
    "2% switches": lambda u: 1.0 * (u < 0.02),
}
NULL_OUTPUTS = {
    "noise": lambda u, z: z,
    "heavy tails": lambda u, z: np.exp(2 * z),
    "Ishigami": lambda u, z: USUAL[2](u),
    "uneven noise": lambda u, z: u[:, 0] + u[:, 1] ** 3 * z,
    "rare event": lambda u, z: u[:, 0] + z > np.sort(u[:, 0] + z)[-5],
}


def null_rates(inputs, n, output):
    pvalues = []
    for seed in range(100):
        u = (rng := np.random.default_rng([3, n, seed])).random((n, 203))
        X, y = (
            np.hstack([u[:, :3], NULL_INPUTS[inputs](u[:, 3:])]),
            NULL_OUTPUTS[output](u, rng.normal(size=n)),
        )
        pvalues.append(ks.screen(X, y, workers=1, failure_codes=[]).pvalue[3:])
    return " / ".join(
        f"{np.mean(np.array(pvalues) <= level) / level:.2f}" for level in (0.05, 1e-3)
    )


def levels(pool):
    cases = list(product(NULL_INPUTS, (40, 200)))
    cells = pool.map(null_rates, *zip(*((*c, o) for c in cases for o in NULL_OUTPUTS), strict=True))
    rows = [[inputs, str(n), *(next(cells) for _ in NULL_OUTPUTS)] for inputs, n in cases]
    return markdown_table(["inputs", "n", *NULL_OUTPUTS], rows)


def share_errors(m):
    model, errors, stderrs = MODELS[m], [], []
    for seed in range(20):
        X = np.random.default_rng([4, seed]).random((200, 20))
        s = ks.screen(X, model(X), workers=1)
        errors.append(
            np.abs(np.array([s.sobol_first, s.sobol_total])[:, : model.d] - true_shares(model))
        )
        stderrs.append(np.array([s.sobol_first_stderr, s.sobol_total_stderr])[:, : model.d])
    worst, covered = np.max(errors, axis=(1, 2)), np.less_equal(errors, 1.96 * np.array(stderrs))
    coverage = covered[:, true_shares(model) > 0.01].mean()
    return [model.name, f"{np.median(worst):.4f}", f"{worst.max():.4f}", f"{coverage:.0%}"]


def shares(pool):
    header = ["model", "largest error: median", "worst", "intervals that cover"]
    return markdown_table(header, list(pool.map(share_errors, range(len(MODELS)))))


def perturbed_uniform(n, height, rng):
    """Schrab, Kim, Guedj and Gretton's density on a square: two by two cells of four bumps."""
    u = rng.random((4 * n, 2))
    signs, t = rng.choice([-1, 1], (2, 2))[tuple((2 * u).astype(int).T)], 4 * u % 2 - 1
    bumps = np.sign(t) * np.exp(1 - 1 / np.maximum(1 - (2 * np.abs(t) - 1) ** 2, 1e-9))
    return u[2 * rng.random(4 * n) < 1 + height * signs * bumps.prod(axis=1)][:n].T


def power(height):
    samples = (perturbed_uniform(600, height, np.random.default_rng(seed)) for seed in range(400))
    kernels = ks.Gaussian(), ks.Multiscale()
    found = [[ks.hsic(x, y, kernel=k).pvalue[0] <= 0.05 for k in kernels] for x, y in samples]
    return [f"{height:g}", *(f"{share:.2f}" for share in np.mean(found, axis=0))]


def multiscale(pool):
    rows = list(pool.map(power, (0, 0.5, 0.7, 1)))
    return markdown_table(["height of the bumps", "`Gaussian()`", "`Multiscale()`"], rows)


def quiet():
    warnings.simplefilter("ignore")
    threadpoolctl.threadpool_limits(1)


if __name__ == "__main__":
    with ProcessPoolExecutor(initializer=quiet) as pool:
        for table in shares, multiscale, levels, designs, runs:
            if table.__name__ in sys.argv or len(sys.argv) == 1:
                print(table(pool), end="\n\n", flush=True)
