"""Leading eigenpairs of positive semi-definite matrices, in one convention."""

from collections.abc import Callable

import numpy as np
import scipy

from kernsens._schedule import checkpoint
from kernsens._types import Floats


def oriented(vectors: Floats) -> Floats:
    """With the entry of largest magnitude in each column positive; the first, among equals."""
    size = np.abs(vectors)
    largest = np.argmax(size >= size.max(axis=0) * (1 - 1e-12), axis=0)
    return np.where(vectors[largest, range(vectors.shape[1])] < 0, -vectors, vectors)


def eigenpairs(matrix: Floats) -> tuple[Floats, Floats]:
    """All of them, descending."""
    values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values[::-1], 0.0), oriented(vectors[:, ::-1])


def leading_eigenpairs(
    multiply: Callable[[Floats], Floats], size: int, count: int
) -> tuple[Floats, Floats]:
    """The largest few of the matrix that `multiply` applies to vectors and to columns."""
    if size <= max(4 * count, 64):
        values, vectors = eigenpairs(multiply(np.eye(size)))
        return values[:count], vectors[:, :count]

    def step(vector: Floats) -> Floats:
        checkpoint()
        return multiply(vector)

    operator = scipy.sparse.linalg.LinearOperator((size, size), step, dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(size)
    values, vectors = scipy.sparse.linalg.eigsh(operator, count, v0=start, which="LA", tol=1e-13)
    return np.maximum(values[::-1], 0.0), oriented(vectors[:, ::-1])
