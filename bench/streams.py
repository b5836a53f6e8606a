"""Prints the table on very many runs in docs/calibration.md."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import threadpoolctl

import kernsens as ks
from markdown_tables import markdown_table

RUNS, UNUSED, REPEATS = 60_000, 60, 40
LAWS = {
    "uniform": lambda rng, shape: rng.random(shape),
    "log-normal, σ = 2": lambda rng, shape: np.exp(2 * rng.normal(size=shape)),
}


def study(law, seed, unused=UNUSED):
    X = LAWS[law](rng := np.random.default_rng([1, seed]), (RUNS, 3 + unused))
    return X, X[:, 0] + 4 * (X[:, 1] - 0.5) * (X[:, 2] - 0.5) + 0.3 * rng.normal(size=RUNS)


def accumulated(X, y):
    return ks.Accumulator(X[:1000], y[:1000], totals=8192, workers=1).update(X, y)


def joint(X, y):
    return np.column_stack([y, *(y + X[::-1, :3].T)])


TESTS = {
    "`hsic` by counts": lambda X, y: accumulated(X, y).hsic().pvalue,
    "total order, by counts and a sample": lambda X, y: (
        accumulated(X, y).hsic_anova().total_order_pvalue
    ),
    "`hsic` of four outputs, on blocks of 1,000": lambda X, y: (
        ks.hsic(X, joint(X, y), block_size=1000, workers=1).pvalue
    ),
}


def level(test, law):
    pvalues = np.array([TESTS[test](*study(law, seed))[3:] for seed in range(REPEATS)])
    return " / ".join(f"{np.mean(pvalues <= level) / level:.2f}" for level in (0.05, 0.005))


def indices(seed):
    result = accumulated(*study("uniform", seed, 2)).hsic_anova(test=None)
    return [
        np.append(getattr(result, f"first_order{end}"), getattr(result, f"total_order{end}"))
        for end in ("", "_stderr")
    ]


def coverage(pool):
    """Of the mean over all repeats, for x1 alone and the three totals."""
    values, errors = np.transpose(list(pool.map(indices, range(200))), (1, 0, 2))[..., [0, 5, 6, 7]]
    return np.mean(np.abs(values - values.mean(axis=0)) <= 1.96 * errors, axis=0)


def quiet():
    warnings.simplefilter("ignore")
    threadpoolctl.threadpool_limits(1)


if __name__ == "__main__":
    with ProcessPoolExecutor(initializer=quiet) as pool:
        cells = pool.map(level, *zip(*product(TESTS, LAWS), strict=True))
        print(markdown_table(["", *LAWS], [[t, *(next(cells) for _ in LAWS)] for t in TESTS]))
        print("\nIntervals that cover:", coverage(pool))
