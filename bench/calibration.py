"""Prints the tables of docs/calibration.md: levels, power and coverage.

Give "levels", "power" or "coverage" to print only that.
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

import kernsens as ks
from kernsens.testfunctions import borehole, ishigami, piston, sobol_g
from markdown_tables import markdown_table

LEVELS = np.array([0.05, 1e-3])
OUTPUTS = {
    "normal": lambda z: z,
    "skewed": lambda z: np.exp(1.5 * z),
    "tied": np.round,
    "rare event": lambda z: z >= np.sort(z, axis=0)[-max(3, len(z) // 200)],
}
INPUTS = {
    "uniform": lambda rng, shape: rng.random(shape),
    "log-normal": lambda rng, shape: rng.lognormal(0, 1.5, shape),
    "binary, 10%": lambda rng, shape: rng.random(shape) < 0.1,
}
MODELS = {
    "Ishigami": lambda U: ishigami(np.pi * (2 * U[:, :3] - 1)),
    "linear": lambda U: U[:, :3] @ [1, 0.7, 0.5],
    "exponential": lambda U: np.exp(U[:, :3] @ [2, 2, 1]),
    "borehole": lambda U: on_unit_cube(borehole, U),
    "piston": lambda U: on_unit_cube(piston, U),
    "Sobol' g": lambda U: on_unit_cube(sobol_g, U),
    "kink": lambda U: np.maximum(U[:, 0] + 0.6 * U[:, 1] - 0.8, 0) + 0.1 * U[:, 2],
}
ACTIVE = 8  # inputs that a model may read
MAIN_MODELS, FURTHER_MODELS = list(MODELS)[:4], list(MODELS)[4:]
COVERAGE_CASES = [  # models, n, d, samples
    (MAIN_MODELS, 300, 10, 3000),
    (MAIN_MODELS, 1000, 10, 3000),
    (MAIN_MODELS, 1000, 100, 1000),
    (FURTHER_MODELS, 500, 10, 3000),
]


def on_unit_cube(model, U):
    low, high = model.bounds
    return model(low + (high - low) * U[:, : len(low)])


def ratios(pvalues):
    rates = (np.reshape(pvalues, (-1, 1)) <= LEVELS).mean(axis=0) / LEVELS
    return f"{rates[0]:.2f}" + f" / {rates[1]:.2f}" * (np.size(pvalues) >= 10_000)


def marginal_level(inputs, n, calls, test, output):
    rng, q = np.random.default_rng(n), 100 if inputs == "uniform" else 10
    draws = (
        (INPUTS[inputs](rng, (n, 100)), OUTPUTS[output](rng.normal(size=(n, q))))
        for _ in range(calls)
    )
    pvalues = [ks.hsic(X, Y, per_output=True, test=test, workers=1).pvalue for X, Y in draws]
    return np.size(pvalues), ratios(pvalues)


def total_level(n, d, calls, output):
    """Each output is a wave in the first input, plus noise; the other inputs are tested."""
    rng, pvalues = np.random.default_rng(n + d), []
    for _ in range(calls):
        X, (frequency, phase) = rng.random((n, d)), rng.random((2, 32))
        signal = np.cos(2 * np.pi * ((0.25 + 2 * frequency) * X[:, :1] + phase))
        Y = OUTPUTS[output](1.1 * signal + 0.6 * rng.normal(size=signal.shape))
        result = ks.hsic_anova(X, Y, per_output=True, stderr=False, workers=1)
        pvalues.append(result.total_order_pvalue[:, 1:])
    return np.size(pvalues), ratios(pvalues)


def power(model, n, method, test):
    rng, pvalues = np.random.default_rng(n), []
    for _ in range(1000):
        X = rng.random((n, 5))
        y = (
            X[:, 0] + 0.8 * rng.normal(size=n)
            if model == "x1 + noise"
            else X[:, :2].sum(axis=1) % 1
        )
        if method == "hsic":
            pvalues.append(ks.hsic(X[:, 0], y, test=test, workers=1).pvalue[0])
        else:
            pvalues.append(ks.hsic_anova(X, y, test=test, workers=1).total_order_pvalue[0])
    return " / ".join(f"{np.mean(np.array(pvalues) <= level):.3f}" for level in LEVELS)


def analyse(models, U, **options):
    """Models share their samples, and so the work on the inputs."""
    Y = np.column_stack([MODELS[model](U) for model in models])
    options |= {"test": None, "check_independence": False, "workers": 1}
    return ks.hsic_anova(U, Y, per_output=True, **options)


def coverage(models, n, d, samples):
    """A row for each model."""
    rng, covered = np.random.default_rng(n), []
    large = analyse(models, rng.random((500_000, ACTIVE)), stderr=False, block_size=1000)
    truth = np.zeros((len(models), 2, d))
    truth[..., :ACTIVE] = np.stack([large.first_order, large.total_order], axis=1)
    for _ in range(samples):
        r = analyse(models, rng.random((n, d)))
        errors = np.abs(np.stack([r.first_order, r.total_order], axis=1) - truth)
        stderr = np.stack([r.first_order_stderr, r.total_order_stderr], axis=1)
        covered.append(errors <= 1.96 * stderr)
    rows = []
    for model, rates, indices in zip(models, np.mean(covered, axis=0), truth, strict=True):
        used, unused = rates[indices >= 0.02], rates[:, ACTIVE:]
        rows.append([model, n, d, f"{used.min():.1%} to {used.max():.1%}", f"{unused.min():.1%}"])
    return rows


def each(pool, function, cases):
    return list(pool.map(function, *zip(*cases, strict=True)))


def show(title, header, rows):
    print(f"\n{title}\n\n{markdown_table(header, rows)}", flush=True)


def by_output(pool, function, cases):
    cells = iter(each(pool, function, [(*case, output) for case in cases for output in OUTPUTS]))
    rows = [[next(cells) for _ in OUTPUTS] for _ in cases]
    return [[f"{row[0][0]:,}", *(text for _, text in row)] for row in rows]


def levels(pool):
    sizes = (20, 40), (50, 40), (100, 40), (1000, 20), (10**4, 10), (10**5, 8)
    cases = [("uniform", n, calls, "spectral") for n, calls in sizes]
    cases += [(law, n, 60, "spectral") for law in list(INPUTS)[1:] for n in (50, 500)]
    cases += [("uniform", 100, 40, "gamma")]
    rows = zip(cases, by_output(pool, marginal_level, cases), strict=True)
    rows = [[test, law, f"{n:,}", *row] for (law, n, _, test), row in rows]
    show("hsic", ["test", "inputs", "n", "p-values", *OUTPUTS], rows)

    cases = [(n, d, calls) for n in (20, 100) for d, calls in ((3, 2000), (20, 300), (100, 60))]
    cases += [(1000, 3, 500), (1000, 100, 40), (10**4, 20, 12), (10**5, 20, 3)]
    rows = zip(cases, by_output(pool, total_level, cases), strict=True)
    show(
        "total order",
        ["n", "d", "p-values", *OUTPUTS],
        [[f"{n:,}", d, *row] for (n, d, _), row in rows],
    )


def powers(pool):
    cases = [
        ("x1 + noise", 100),
        ("x1 + noise", 200),
        ("(x1 + x2) mod 1", 200),
        ("(x1 + x2) mod 1", 500),
    ]
    columns = list(product(["hsic", "total order"], ["spectral", "gamma"]))
    cells = np.reshape(
        each(pool, power, [(*a, *b) for a in cases for b in columns]), (len(cases), -1)
    )
    rows = [[*case, *row] for case, row in zip(cases, cells, strict=True)]
    show("power", ["y", "n", *map(", ".join, columns)], rows)


def coverages(pool):
    rows = [row for case in each(pool, coverage, COVERAGE_CASES) for row in case]
    rows.sort(key=lambda row: list(MODELS).index(row[0]))
    show(
        "coverage", ["model", "n", "d", "indices of 0.02 or more", "unused inputs, at least"], rows
    )


warnings.simplefilter("ignore", ks.KernsensWarning)  # of samples whose joint HSIC is negative

if __name__ == "__main__":
    with ProcessPoolExecutor() as processes:
        for name, study in {"levels": levels, "power": powers, "coverage": coverages}.items():
            if name in sys.argv or len(sys.argv) == 1:
                study(processes)
