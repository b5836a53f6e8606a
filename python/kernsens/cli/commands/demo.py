"""kernsens demo."""

import time
from argparse import Namespace
from dataclasses import replace

import numpy as np

import kernsens as ks
from kernsens._base.result import text_table
from kernsens.cli.commands import screen
from kernsens.testfunctions import ishigami, piston


def run(options: Namespace) -> None:
    rng = np.random.default_rng(options.seed)
    settings = {"rng": options.seed, "workers": options.workers, "progress": options.progress}

    print("1. Which inputs matter? The Ishigami function uses x1, x2 and x3 of these 100.\n")
    X = rng.uniform(-np.pi, np.pi, (1000, 100))
    start = time.perf_counter()
    found = screen.findings(ks.hsic_anova(X, ishigami(X[:, :3]), **settings), ["y"], fwer=0.01)
    seconds = time.perf_counter() - start
    top = {name: column[:6] for name, column in found.table.items() if "first_order_" not in name}
    print(replace(found, title=f"{found.title}; {seconds:.2f} s. The top six:", table=top).text())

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
