"""Prints the emulator's and the error bars' tables of docs/accuracy.md.

Name some of `values`, `gradients` and `honesty` to print those alone.
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial

import numpy as np
import threadpoolctl

import kernsens as ks
import peers
from markdown_tables import markdown_table
from simulators import SIMULATORS

NEW_RUNS = 1000
# Each with its repeats at some numbers of runs.
MODELS = {
    "`emulate`": (ks.emulate, {30: 8, 50: 8, 100: 4, 300: 1}),
    "AS": (ks.active_subspace, {30: 5, 50: 5, 100: 2}),
    "NAS": (ks.nonlinear_active_subspace, {30: 2, 50: 2}),
}


@cache
def new_runs(simulator):
    return simulator.runs(NEW_RUNS, 0)[:2]


def error(simulator, predict):
    X, truth = new_runs(replace(simulator, noise=0.0))
    return ks.rrmse(truth, predict(X))


def emulator(*runs):
    return ks.emulate(*runs, workers=1).predict


def on_values(simulator, X, y, gradients):
    fits = emulator, peers.sklearn_emulator, peers.kpls, peers.sparse_chaos
    return [error(simulator, fit(X, y)) for fit in fits]


def on_gradients(simulator, X, y, gradients):
    noisy = gradients * (1 + 0.2 * np.random.default_rng(0).normal(size=X.shape))
    predictors = [
        fit(X, y, gradients) for fit in (emulator, peers.kpls, peers.dense_gradient_process)
    ]
    return [error(simulator, p) for p in (*predictors, emulator(X, y, noisy), emulator(X, y))]


def error_and_coverage(fit, simulator, X, y, gradients):
    model, (new, truth) = fit(X, y, workers=1), new_runs(simulator)
    mean, deviation = model.predict(new, return_std=True)
    return model.cv_error / ks.rrmse(truth, mean), np.mean(np.abs(truth - mean) < 1.96 * deviation)


def trial(measure, simulator, n, repeat):
    with threadpoolctl.threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return measure(simulator, *simulator.runs(n, [n, repeat]))


def trials(measure, n, repeats):
    """(simulators, repeats, what is measured)."""
    tasks = [(simulator, n, repeat) for simulator in SIMULATORS for repeat in range(repeats)]
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(partial(trial, measure), *zip(*tasks, strict=True), chunksize=1))
    return np.reshape(results, (len(SIMULATORS), repeats, -1))


def geometric_mean(values, axis=0):
    return np.exp(np.log(values).mean(axis=axis))


def ratio_table(measure, repeats, ratios):
    """Each cell has one figure for each number of runs."""
    errors = np.array([geometric_mean(trials(measure, *pair), axis=1) for pair in repeats.items()])
    columns = {"error": errors[..., 0]} | {
        name: errors[..., i] / errors[..., j] for name, (i, j) in ratios.items()
    }
    table = np.array(list(columns.values())).transpose(2, 0, 1)
    names = [*(simulator.name for simulator in SIMULATORS), "**geometric mean**"]
    rows = [
        [name, *(" / ".join(f"{x:.2f}" if x > 0.095 else f"{x:.2g}" for x in cell) for cell in row)]
        for name, row in zip(names, [*table, geometric_mean(table)], strict=True)
    ]
    return markdown_table([f"at {' / '.join(map(str, repeats))} runs", *columns], rows)


def values():
    ratios = {"over scikit-learn's": (0, 1), "over KPLS's": (0, 2), "over sparse chaos's": (0, 3)}
    return ratio_table(on_values, {30: 10, 100: 5, 300: 1}, ratios)


def gradients():
    ratios = {
        "over GEKPLS's": (0, 1),
        "over the dense process's": (0, 2),
        "with 20% noise, over none": (3, 4),
    }
    return ratio_table(on_gradients, {30: 5, 100: 2}, ratios)


def honesty():
    rows = []
    for name, (fit, repeats_by_runs) in MODELS.items():
        for n, repeats in repeats_by_runs.items():
            ratio, covered = trials(partial(error_and_coverage, fit), n, repeats).transpose(2, 0, 1)
            ratios, means = np.median(ratio, axis=1), 100 * covered.mean(axis=1)
            cells = (
                f"{np.median(ratio):.2f} ({ratios.min():.2f} to {ratios.max():.2f})",
                f"{means.mean():.1f}% ({means.min():.0f} to {means.max():.0f})",
            )
            rows.append([name, n, repeats, *cells])
    return markdown_table(
        ["model", "runs", "repeats", "`cv_error` over the true error", "covered"], rows
    )


if __name__ == "__main__":
    for table in values, gradients, honesty:
        if table.__name__ in sys.argv or len(sys.argv) == 1:
            print(table(), end="\n\n", flush=True)
