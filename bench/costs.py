"""Measures the unit costs of kernsens/_base/costs.py, on the instruction set that is in use."""

import time

import numpy as np
import threadpoolctl

from kernsens import Gaussian, _core
from kernsens._base.costs import COSTS
from kernsens._base.schedule import SERIAL
from kernsens.matrices.described import Matrices
from kernsens.matrices.pairs import pair_sums
from markdown_tables import markdown_table

RUNS, WIDTH, VALUES = 1200, 48, 2_000_000
PAIRS = RUNS**2 / 2


def best(work):
    times = []
    for _ in range(7):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def over_pairs(inputs, outputs):
    return best(lambda: pair_sums(_core.Job.PLAIN, inputs, outputs, SERIAL, diagonal=True)) / PAIRS


def measure():
    rng = np.random.default_rng(0)
    columns, square, values = rng.random((WIDTH, RUNS)), rng.random((600, 600)), rng.random(VALUES)
    cheap, gaussian = Matrices.additive(columns), Matrices.of(Gaussian()._form(), columns)
    order, out, few = rng.permutation(VALUES), np.empty(VALUES), cheap.take(slice(30))
    return {
        "arithmetic": over_pairs(cheap, cheap) / WIDTH**2,
        "exponential": over_pairs(gaussian, cheap.select(0)) / WIDTH,
        "blas": best(lambda: square @ square.copy()) / len(square) ** 3,
        "stream": best(lambda: np.copyto(out, values)) / VALUES,
        "gather": best(lambda: values.take(order, out=out, mode="clip")) / VALUES,
        "sort": best(lambda: _core.sort(values.reshape(20, -1))) / VALUES,
        "call": best(lambda: [few.select(0).dense() for _ in range(100)]) / 100,
    }


if __name__ == "__main__":
    with threadpoolctl.threadpool_limits(1):
        rows = [[name, f"{s:.2g}", f"{getattr(COSTS, name):.2g}"] for name, s in measure().items()]
    print(markdown_table([f"seconds on {_core.ISA}", "measured", "assumed"], rows))
