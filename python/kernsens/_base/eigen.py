"""Leading eigenpairs of positive semi-definite matrices, in one convention."""

from collections.abc import Callable

import numpy as np

from kernsens._base import interruptible
from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats
from kernsens._core import VECTORS

_EIGH_WORK, _SVD_WORK = 3.5, 9  # the time that each takes at size m, in m³ multiply-adds


def oriented(vectors: Floats) -> Floats:
    """With the entry of largest magnitude in each column positive; the first, among equals."""
    size = np.abs(vectors)
    largest = np.argmax(size >= size.max(axis=0) * (1 - 1e-12), axis=0)
    return np.where(vectors[largest, range(vectors.shape[1])] < 0, -vectors, vectors)


def eigenpairs(matrix: Floats) -> tuple[Floats, Floats]:
    """All of them, descending."""
    work = _EIGH_WORK * len(matrix) ** 3
    values, vectors = interruptible.call(np.linalg.eigh, matrix, multiply_adds=work)
    return np.maximum(values[::-1], 0.0), oriented(vectors[:, ::-1])


def eigenpairs_of_rows(rows: Floats) -> tuple[Floats, Floats]:
    """`eigenpairs` of rows.T @ rows, at a cost of n·d² rather than d³ if the rows are few."""
    n, d = rows.shape
    if n > d / 2:  # where the SVD stops being the quicker
        return eigenpairs(interruptible.squares(rows))
    # LAPACK takes the thin SVD, and completes its n vectors with the reflections that it has made.
    work = 3 * n * d**2 + _SVD_WORK * n**3
    _, singular, vectors = interruptible.call(np.linalg.svd, rows, multiply_adds=work)
    return np.pad(singular**2, (0, d - n)), oriented(vectors.T)


def leading_eigenpairs(
    multiply: Callable[[Floats], Floats],
    size: int,
    count: int,
    tolerance: float = 1e-10,
    vectors_wanted: int | None = None,
) -> tuple[Floats, Floats]:
    """The largest few of the matrix that `multiply` applies to columns, by block Lanczos.

    A panel of columns costs hardly more than one, since reading the matrix dominates, and it
    finds repeated eigenvalues. Vectors after the first `vectors_wanted` reach only √tolerance,
    which is enough for their eigenvalues.
    """
    width = VECTORS * -(-(count + 2) // VECTORS)
    limits = np.where(np.arange(count) < (vectors_wanted or count), tolerance, tolerance**0.5)
    panel = _orthonormal(np.random.default_rng(0).standard_normal((size, width)))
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
            return np.maximum(values, 0.0), oriented(basis @ vectors)
        panel = _orthonormal(image)
        panel = _orthonormal(panel - basis @ (basis.T @ panel))
        basis = np.hstack([basis, panel])
    values, vectors = eigenpairs(multiply(np.eye(size, -(-size // VECTORS) * VECTORS))[:, :size])
    return values[:count], vectors[:, :count]


def _orthonormal(columns: Floats) -> Floats:
    return np.linalg.qr(columns).Q
