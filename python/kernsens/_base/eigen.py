"""Leading eigenpairs of positive semi-definite matrices, in one convention."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from kernsens._base import interruptible
from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats
from kernsens._core import VECTORS

_EIGH_WORK, _SVD_WORK = 3.5, 9  # the time that each takes at size m, in m³ multiply-adds
_ARPACK_VECTORS = 10  # its default of 20 is twice what a clear top eigenvalue needs
_ARPACK_RESTARTS = 10  # a top eigenvalue that needs more lies in a cluster


class Eigenpairs(NamedTuple):
    values: Floats  # descending
    vectors: Floats  # in columns, `oriented`


def oriented(vectors: Floats) -> Floats:
    """With the entry of largest magnitude in each column positive; the first, among equals."""
    size = np.abs(vectors)
    largest = np.argmax(size >= size.max(axis=0) * (1 - 1e-12), axis=0)
    return np.where(vectors[largest, range(vectors.shape[1])] < 0, -vectors, vectors)


def eigenpairs(matrix: Floats) -> Eigenpairs:
    work = _EIGH_WORK * len(matrix) ** 3
    values, vectors = interruptible.call(np.linalg.eigh, matrix, multiply_adds=work)
    return Eigenpairs(np.maximum(values[::-1], 0.0), oriented(vectors[:, ::-1]))


def eigenpairs_of_rows(rows: Floats) -> Eigenpairs:
    """`eigenpairs` of rows.T @ rows, at a cost of n·d² rather than d³ if the rows are few."""
    n, d = rows.shape
    if n > d / 2:  # where the SVD stops being the quicker
        return eigenpairs(interruptible.squares(rows))
    # LAPACK takes the thin SVD, and completes its n vectors with the reflections that it has made.
    work = 3 * n * d**2 + _SVD_WORK * n**3
    _, singular, vectors = interruptible.call(np.linalg.svd, rows, multiply_adds=work)
    return Eigenpairs(np.pad(singular**2, (0, d - n)), oriented(vectors.T))


def top_eigenvector(multiply: Callable[[Floats], Floats], size: int, tolerance: float) -> Floats:
    """Of the matrix that `multiply` applies to a vector or to columns; of either sign."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    def step(vector: Floats) -> Floats:
        checkpoint()
        return multiply(vector)

    start = np.random.default_rng(0).standard_normal(size)
    # On the zero matrix, some versions of ARPACK start again from a vector that we can't seed.
    if size > _ARPACK_VECTORS and multiply(start).any():
        matrix = LinearOperator((size, size), matvec=step, dtype=np.float64)
        arpack = partial(eigsh, which="LA", ncv=_ARPACK_VECTORS, maxiter=_ARPACK_RESTARTS)
        with suppress(ArpackError):  # a cluster
            return np.asarray(arpack(matrix, 1, v0=start, tol=tolerance)[1][:, 0])
    return leading_eigenpairs(multiply, size, 1, tolerance).vectors[:, 0]


def leading_eigenpairs(
    multiply: Callable[[Floats], Floats],
    size: int,
    count: int,
    tolerance: float = 1e-10,
    vectors_wanted: int | None = None,
) -> Eigenpairs:
    """The largest few of the matrix that `multiply` applies to columns, by block Lanczos.

    It takes a multiple of VECTORS columns at a time, which cost hardly more than one, since reading
    the matrix dominates. Unlike ARPACK's single vector they find every copy of a repeated
    eigenvalue. Vectors after `vectors_wanted` reach only √tolerance, enough for their eigenvalues.
    """
    width = VECTORS * math.ceil((count + 2) / VECTORS)  # two to spare speed up the last ones
    limits = np.where(np.arange(count) < (vectors_wanted or count), tolerance, tolerance**0.5)
    panel = np.linalg.qr(np.random.default_rng(0).standard_normal((size, width))).Q
    basis, projected = panel, np.zeros((0, 0))
    while basis.shape[1] + width <= size:
        checkpoint()
        image = multiply(np.ascontiguousarray(panel))
        overlaps = basis.T @ image
        known, projected = projected, np.zeros((len(overlaps), len(overlaps)))
        projected[: len(known), : len(known)], projected[-width:] = known, overlaps.T
        values, vectors = np.linalg.eigh(projected)
        values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
        image -= basis @ overlaps
        if (np.linalg.norm(image @ vectors[-width:], axis=0) <= limits * values[0]).all():
            return Eigenpairs(np.maximum(values, 0.0), oriented(basis @ vectors))
        panel = np.linalg.qr(image).Q
        panel = np.linalg.qr(panel - basis @ (basis.T @ panel)).Q
        basis = np.hstack([basis, panel])
    values, vectors = eigenpairs(
        multiply(np.eye(size, math.ceil(size / VECTORS) * VECTORS))[:, :size]
    )
    return Eigenpairs(values[:count], vectors[:, :count])
