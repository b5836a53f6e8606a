"""Prints the tables of docs/decisions.md. Name some of its functions for those alone."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np
import scipy.optimize
from scipy.stats import qmc

import kernsens as ks
import peers
from cubes import OTHERS, USUAL, Cube, true_shares
from markdown_tables import markdown_table
from selection import quiet

PISTON, BOREHOLE, ISHIGAMI, SOBOL_G, FRIEDMAN, _ = USUAL
OSCILLATOR, _, WEAKEST_LINK = OTHERS


def peaks(u):
    return np.exp(-8 * np.square(u - 0.3).sum(axis=1)) + 0.7 * np.exp(
        -6 * np.square(u - 0.8).sum(axis=1)
    )


PEAKS = Cube("two peaks", 4, peaks)
SMOOTH = [PISTON, BOREHOLE, ISHIGAMI, FRIEDMAN, PEAKS]
RISKS = [
    *((model, 0) for model in (*SMOOTH, OSCILLATOR, WEAKEST_LINK, SOBOL_G)),
    *((model, 0.05) for model in (PISTON, BOREHOLE, FRIEDMAN)),
]


def space_filling(n, d, seed):
    return qmc.LatinHypercube(d, optimization="random-cd" if n < 100 else None, seed=seed).random(n)


def emulated(X, y):
    return ks.emulate(X, y, bounds=(0, 1), workers=1)


@cache
def one_in_100(model, noise=0):
    """The threshold that 1% of runs pass, and the noise's deviation."""
    y = np.concatenate([model(qmc.Sobol(model.d, seed=k).random(2**19)) for k in range(8)])
    noise *= y.std()
    return np.quantile(y + noise * np.random.default_rng(0).normal(size=len(y)), 0.99), noise


def root_mean_square(errors):
    return np.sqrt(np.mean(np.square(errors)))


def risk_row(case):
    (model, share), risks = RISKS[case], []
    threshold, noise = one_in_100(model, share)
    for seed in range(20):
        X, z = space_filling(200, model.d, seed), np.random.default_rng(seed).normal(size=200)
        risks.append(emulated(X, model(X) + noise * z).exceedance(threshold))
    error = root_mean_square([risk.probability / 0.01 - 1 for risk in risks])
    covered = np.mean([risk.interval[0] <= 0.01 <= risk.interval[1] for risk in risks])
    width = np.median([np.ptp(risk.interval) / 2 / 0.01 for risk in risks])
    worth = f"{float(f'{99 / error**2:.2g}'):,.0f}"
    name = model.name + f", {share:.0%} noise" * bool(share)
    return [name, f"{error:.1%}", worth, f"± {width:.1%}", f"{covered:.0%}"]


def risk(pool):
    header = ["model", "error", "as of so many Monte Carlo runs", "interval", "covers"]
    return markdown_table(header, list(pool.map(risk_row, range(len(RISKS)))))


def salib_totals(model, seed):
    from SALib.analyze import sobol as analysis
    from SALib.sample import sobol as design

    problem = {
        "num_vars": model.d,
        "names": list(map(str, range(model.d))),
        "bounds": [[0, 1]] * model.d,
    }
    X = design.sample(problem, 100_000 // (model.d + 2), calc_second_order=False, seed=seed + 1)
    return analysis.analyze(problem, model(X), calc_second_order=False, num_resamples=2)["ST"]


def chaos_totals(X, y):
    import openturns as ot

    d = X.shape[1]
    indices = ot.FunctionalChaosSobolIndices(peers.fitted_chaos(X, y, [0.0] * d, [1.0] * d))
    return [indices.getSobolTotalIndex(j) for j in range(d)]


def totals_row(m):
    model, each = (*SMOOTH, SOBOL_G)[m], []
    for seed in range(8):
        y = model(X := space_filling(200, model.d, seed))
        each.append(
            [emulated(X, y).sobol().total_order, salib_totals(model, seed), chaos_totals(X, y)]
        )
    errors = np.abs(np.array(each) - true_shares(model)[1]).max(axis=2)
    return [model.name, *(f"{root_mean_square(column):.4f}" for column in errors.T)]


def totals(pool):
    header = ["model", "kernsens, 200 runs", "SALib, 100,000", "OpenTURNS's chaos, 200"]
    return markdown_table(header, list(pool.map(totals_row, range(len(SMOOTH) + 1))))


@cache
def greatest(model):
    u = qmc.Sobol(model.d, seed=0).random(2**14)
    bounds = [(0, 1)] * model.d
    starts = u[np.argsort(-model(u))[:10]]
    ends = (scipy.optimize.minimize(lambda x: -model(x[None])[0], x, bounds=bounds) for x in starts)
    return -min(end.fun for end in ends), model(u).std()


def error_of(goal, model, emulator):
    """Of the probability, relative to it; or the shortfall of the optimum, in deviations of y."""
    if goal == "maximize":
        best, spread = greatest(model)
        return (best - model(emulator.maximize().x[None])[0]) / spread
    return emulator.exceedance(goal).probability / 0.01 - 1


def next_runs_row(m):
    model, row = (*SMOOTH, OSCILLATOR)[m], []
    for goal in ks.Exceedance(one_in_100(model)[0]), "maximize":
        errors = []
        for seed in range(10):
            X, even = (space_filling(n, model.d, seed) for n in (30, 60))
            for _ in range(3):
                X = np.vstack([X, emulated(X, model(X)).suggest(10, goal)])
            errors.append([error_of(goal, model, emulated(own, model(own))) for own in (X, even)])
        row.append(" / ".join(f"{root_mean_square(own):.2g}" for own in np.transpose(errors)))
    return [model.name, *row]


def next_runs(pool):
    header = ["model", "a 1% event's probability", "the maximum"]
    return markdown_table(header, list(pool.map(next_runs_row, range(len(SMOOTH) + 1))))


if __name__ == "__main__":
    with ProcessPoolExecutor(initializer=quiet) as pool:
        for table in risk, totals, next_runs:
            if table.__name__ in sys.argv or len(sys.argv) == 1:
                print(table(pool), end="\n\n", flush=True)
