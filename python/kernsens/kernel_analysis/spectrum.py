"""Kernel feature analysis: a kernel's eigenpairs under the law of a sample."""

from dataclasses import dataclass

import numpy as np

from kernsens._base.blas import serial_blas
from kernsens._base.eigen import leading_eigenpairs
from kernsens._base.result import Columns, Result
from kernsens._base.schedule import spans
from kernsens._base.types import Data, Floats
from kernsens._base.validate import integer, warn
from kernsens.kernel_analysis.gram import FittedKernel
from kernsens.kernels import Kernel
from kernsens.kernels.columns import Kernels
from kernsens.matrices.described import Matrices
from kernsens.matrices.lowrank import pivoted_cholesky
from kernsens.runs.table import Table, as_table

_DENSE_RUNS = 4096  # whose matrix takes 134 MB
_LANDMARKS = 512
_STRIP = 256  # points at a time, so that their rows of the matrix stay in cache


@dataclass(frozen=True, repr=False, eq=False)
class KernelSpectrum(Result):
    """The leading eigenvalues of a Gram matrix over n, and the functions that go with them.

    Attributes
    ----------
    eigenvalues : ndarray of shape (n_modes,)
        From the largest.
    kernels : tuple of Kernel
        One for each column, with the bandwidths that were used.
    n : int
        The points of the sample.
    """

    eigenvalues: Floats
    kernels: tuple[Kernel, ...]
    n: int
    _fitted: FittedKernel
    _template: Table
    _landmarks: Matrices
    _coefficients: Floats

    def eigenfunctions(self, x: Data) -> Floats:
        """Their values, of shape (m, n_modes). They are orthonormal over the sample.

        Parameters
        ----------
        x : array or data frame of m rows
            With the sample's columns.
        """
        points = self._fitted.matrix(as_table(x, "x").arranged_like(self._template))
        strips = (points.take(rows).dense(self._landmarks)[0] for rows in spans(points.n, _STRIP))
        return np.concatenate([strip @ self._coefficients for strip in strips])

    def _title(self) -> str:
        return f"Spectrum of {' × '.join(map(repr, self.kernels))} on {self.n:,} points"

    def _columns(self) -> Columns:
        return {"mode": range(1, len(self.eigenvalues) + 1), "eigenvalue": self.eigenvalues}


@serial_blas()
def kernel_spectrum(kernel: Kernels, x: Data, n_modes: int = 10) -> KernelSpectrum:
    """Estimate the Mercer eigenpairs of any kernel from a sample x.

    For a Sobolev kernel 1 + k the first mode is the constant, and those of k follow. Above 4096
    points the kernel is projected on landmarks (Nyström), so that the cost stays linear in n.

    Parameters
    ----------
    kernel : Kernel or list of Kernel
        One, or one per column. The kernel of several columns is their product.
    x : array or data frame of shape (n,) or (n, d)
        The sample.
    n_modes : int
        How many eigenpairs, from the largest.

    Returns
    -------
    KernelSpectrum
        The eigenvalues, and `eigenfunctions`.
    """
    table = as_table(x, "x")
    n_modes = integer("n_modes", n_modes, 1, min(table.n, _DENSE_RUNS))
    fitted = FittedKernel.of(kernel, table)
    points = fitted.matrix(table)
    if table.n <= _DENSE_RUNS:
        landmarks, matrix = points, points.dense()[0]
        values, coefficients = leading_eigenpairs(matrix.dot, table.n, n_modes)
        scale = values
    else:
        pool = points.take(np.random.default_rng(0).choice(table.n, _DENSE_RUNS, replace=False))
        low_rank = pivoted_cholesky(pool, 1e-13, max(_LANDMARKS, 4 * n_modes))
        landmarks, whitener = pool.take(low_rank.pivots), low_rank.whitener()
        whitener = np.pad(whitener, ((0, max(n_modes - len(whitener), 0)), (0, 0)))
        matrix = np.zeros((len(whitener), len(whitener)))
        for rows in spans(table.n, 4 * _STRIP):
            features = whitener @ landmarks.dense(points.take(rows))[0]
            matrix += features @ features.T
        values, vectors = leading_eigenpairs(matrix.dot, len(matrix), n_modes)
        coefficients, scale = whitener.T @ vectors, np.sqrt(values)
    lost = values <= 1e-14 * values[0]
    if lost.any():
        warn(f"the Gram matrix has rank {np.argmax(lost)}, so later eigenfunctions are NaN")
    coefficients = coefficients * np.sqrt(table.n) / np.where(lost, np.nan, scale)
    template = Table([], table.names, table.levels, table.named, table.flat)
    return KernelSpectrum(
        values / table.n, fitted.kernels, table.n, fitted, template, landmarks, coefficients
    )
