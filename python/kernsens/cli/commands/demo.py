"""kernsens demo."""

import time
from argparse import Namespace

import numpy as np

import kernsens as ks
from kernsens._base.result import text_table
from kernsens.testfunctions import ishigami, piston


def run(options: Namespace) -> None:
    rng = np.random.default_rng(options.seed)
    settings = {"rng": options.seed, "workers": options.workers, "progress": options.progress}

    print("1. Which inputs matter? The Ishigami function uses x1, x2 and x3 of these 100.\n")
    X = rng.uniform(-np.pi, np.pi, (150, 100))
    start = time.perf_counter()
    found = ks.screen(X, ishigami(X[:, :3]), **settings)
    seconds = time.perf_counter() - start
    print(f"{found}\nSelecting took {seconds:.2f} s.")

    print("\n2. Can one variable stand for a piston's 7 inputs? From 1,500 runs with gradients:\n")
    X, new = piston.sample(1500, rng), piston.sample(2000, rng)
    runs, errors, times = (X, piston(X), piston.gradient(X)), [], []
    for function in ks.active_subspace, ks.nonlinear_active_subspace:
        start = time.perf_counter()
        model = function(*runs, dim=1, bounds=piston.bounds, **settings)
        errors.append(ks.rrmse(piston(new), model.predict(new)))
        times.append(round(time.perf_counter() - start, 2))
    names = ["linear (AS)", "nonlinear (NAS)"]
    print(text_table({"subspace": names, "error on 2,000 new runs": errors, "seconds": times}))
    print(f"\nThe nonlinear variable's error is {errors[0] / errors[1]:.0f} times smaller.")
    print("\nNext, on your own runs: kernsens screen FILE -y COLUMN")
