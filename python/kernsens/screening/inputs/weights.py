"""The weight of each column's zero-mean kernel in the product of an ANOVA decomposition."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernsens._base.schedule import SERIAL
from kernsens.kernels import Categorical, Kernel, Sobolev
from kernsens.kernels.columns import Kernels, choose_units
from kernsens.matrices.described import Matrices
from kernsens.screening.inputs.samples import read_scalars
from kernsens.screening.inputs.variables import Columns
from kernsens.screening.sums.summaries import summarise

_FULL_WEIGHT_COLUMNS = 100
_SOBOLEV_NOISE = 1 / 90  # E k² of the default kernel
_MOST_NOISE = 3.0  # Σ E k², about log E P², above which the default weights shrink
_NOISE_RUNS = 512
_MOST_LEVELS = 16  # a larger weight would add more noise to every index than it adds signal to one


def anova_weights(columns: Columns, kernel: Kernels) -> tuple[float, ...]:
    """For the `kernel` argument that the columns were given. A Sobolev weight in it stands."""
    given = [kernel] if isinstance(kernel, Kernel) else columns.kernels
    of_numbers = next((k for k in given if not isinstance(k, Categorical)), Sobolev())
    relative = [
        _category_weight(of_numbers, column) if isinstance(k, Categorical) else 1.0
        for k, column in zip(columns.kernels, columns.table.columns, strict=True)
    ]
    default = _default_weight(columns, tuple(relative))
    models = (of_numbers if isinstance(k, Categorical) else k for k in columns.kernels)
    weights = ((k.weight if isinstance(k, Sobolev) else None) or default for k in models)
    return tuple(weight * share for weight, share in zip(weights, relative, strict=True))


def _category_weight(of_numbers: Kernel, column: NDArray[Any]) -> float:
    """What puts a category on the scale of a number with the same effect.

    Any kernel on two values is the categorical one times a constant, so a switch gets that. More
    levels share the same variance among more modes, and each mode must keep its weight.
    """
    counts, n = np.unique(column, return_counts=True)[1], len(column)
    if len(counts) == 2:
        return _switch_weight(of_numbers, int(counts[0]), n)
    levels = round(1 / np.square(counts / n).sum())  # of equal size, so that rare ones don't count
    return _switch_weight(of_numbers, n // 2, n) * min(max(levels, 2), _MOST_LEVELS) / 2


@lru_cache
def _switch_weight(kernel: Kernel, off: int, n: int) -> float:
    """k(off, off) − k(off, on), on the mid-ranks of a switch: ¼ for the default kernel."""
    ranks = np.array([[off, off + n]]) / (2 * n)
    units = choose_units(kernel, np.repeat(ranks, [off, n - off], axis=1), 1, centred=True)
    gram = Matrices.of(kernel._form(), units.apply(ranks)).dense()[0]
    return round(float(gram.trace() / 2 - gram[0, 1]), 14)  # equal weights are handled together


def _default_weight(columns: Columns, relative: tuple[float, ...]) -> float:
    """1, or less where the product's noise Π(1 + weight² E k²) would drown the indices."""
    weight = min(1.0, math.sqrt(_FULL_WEIGHT_COLUMNS / columns.table.d))
    if all(isinstance(kernel, Sobolev) for kernel in columns.kernels):
        return weight
    rows = np.random.default_rng(0).choice(columns.n, min(columns.n, _NOISE_RUNS), False)
    table = replace(columns.table, columns=columns.table.by_column(rows))
    laws = tuple(law if law is None else "rank" for law in columns.marginals)
    probe = replace(columns, table=table, marginals=laws, anova_weights=relative).separately()
    samples = (read_scalars(probe.select(batch)) for batch in probe.batches())
    noise = sum(s.weight**2 * summarise(s, SERIAL).moments.norm.sum() for s in samples)
    noise /= len(rows) ** 2
    if noise * weight**2 <= _MOST_NOISE:
        return weight
    # Rounded, so that it doesn't depend on the order of the runs in the probe.
    return max(round(math.sqrt(_FULL_WEIGHT_COLUMNS * _SOBOLEV_NOISE / noise), 2), 0.005)
