"""A few runs that can stand for very many in a permutation test."""

import numpy as np

from kernsens._base.schedule import checkpoint, spans
from kernsens._base.types import Floats, Indices
from kernsens.screening.inputs.samples import Sample

_REFERENCES, _STRIP = 32, 2**13


def telling_rows(variables: list[Sample], count: int) -> Indices:
    """Half are the most unusual runs of one of the variables, and half are drawn at random.

    Chosen by one variable alone, they keep its independence of the other, and so the test's level.
    """
    distances = max(map(_distances, variables), key=_unevenness)
    rng = np.random.default_rng(0)
    keys = rng.random(len(distances))
    keys[np.lexsort((keys, -distances))[: count // 2]] = -1
    return np.sort(np.argpartition(keys, count - 1)[:count])


def _distances(sample: Sample) -> Floats:
    """Of each run from a few others, squared, in the kernel's space."""
    matrix = sample.matrices()
    others = matrix.take(np.random.default_rng(0).choice(matrix.n, _REFERENCES, replace=False))
    distances = matrix.diagonals()[0] + others.diagonals().mean()
    for rows in spans(matrix.n, _STRIP):
        checkpoint()
        distances[rows] -= 2 * others.dense(matrix.take(rows))[0].mean(axis=0)
    return np.asarray(distances)


def _unevenness(distances: Floats) -> float:
    return float(distances.std() / (np.abs(distances).mean() or 1.0))
