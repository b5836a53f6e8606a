"""The weight of each column's zero-mean kernel in the product of an ANOVA decomposition."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernsens.kernels import Kernel
from kernsens.kernels.base import Role, Takes
from kernsens.kernels.columns import Kernels, single
from kernsens.matrices.described import Matrices
from kernsens.screening.inputs.reading import read_columns
from kernsens.screening.inputs.variables import SOBOLEV, Law, Variables

_FULL_WEIGHT_COLUMNS = 100
_SOBOLEV_NOISE = 1 / 90  # E k² of the default kernel
_MOST_NOISE = 3.0  # Σ E k², about log E P², above which the default weights shrink
_NOISE_RUNS = 512  # that probe it
_WEIGHT_DIGITS, _LEAST_WEIGHT = 2, 0.005  # coarser than the probe's own error, and never zero
_MOST_LEVELS = 16  # a larger weight would add more noise to every index than it adds signal to one


def anova_weights(inputs: Variables, kernel: Kernels) -> tuple[float, ...]:
    """For the `kernel` argument that the inputs were given. A weight in it stands."""
    given = [only._widest()] if (only := single(kernel)) else inputs.kernels
    of_numbers = next((k for k in given if k._takes is not Takes.LABELS), SOBOLEV)
    are_labels = [k._takes is Takes.LABELS for k in inputs.kernels]
    relative = tuple(
        _category_weight(of_numbers, column) if labels else 1.0
        for labels, column in zip(are_labels, inputs.table.columns, strict=True)
    )
    default = _default_weight(inputs, relative)
    return tuple(
        ((of_numbers if labels else k)._given_weight() or default) * share
        for labels, k, share in zip(are_labels, inputs.kernels, relative, strict=True)
    )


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
    units = kernel._units(np.repeat(ranks, [off, n - off], axis=1), Role(centred=True))
    gram = Matrices.of(kernel._form(), units.apply(ranks)).dense()[0]
    return round(float(gram.trace() / 2 - gram[0, 1]), 14)  # equal weights are handled together


def _default_weight(inputs: Variables, relative: tuple[float, ...]) -> float:
    """1, or less where the product's noise Π(1 + weight² E k²) would drown the indices."""
    weight = min(1.0, math.sqrt(_FULL_WEIGHT_COLUMNS / inputs.table.d))
    if all(kernel._takes is Takes.UNIT_INTERVAL for kernel in inputs.kernels):  # made for this
        return weight
    rows = np.random.default_rng(0).choice(inputs.n, min(inputs.n, _NOISE_RUNS), False)
    table = replace(inputs.table, columns=inputs.table.by_column(rows))
    laws = tuple(law if law is None else Law.RANK for law in inputs.laws)
    probe = replace(inputs, table=table, laws=laws, anova_weights=relative).separately()
    samples = (read_columns(probe.select(batch)) for batch in probe.batches())
    noise = float(sum(s.weight**2 * s.moments.norm.sum() for s in samples))
    noise /= len(rows) ** 2
    if noise * weight**2 <= _MOST_NOISE:
        return weight
    as_noisy_as_the_default = math.sqrt(_FULL_WEIGHT_COLUMNS * _SOBOLEV_NOISE / noise)
    return max(round(as_noisy_as_the_default, _WEIGHT_DIGITS), _LEAST_WEIGHT)
