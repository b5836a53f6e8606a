"""A sample together with the summaries of its kernel matrices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernsens._base.platform import memory_limit
from kernsens._base.schedule import Scheduler, checkpoint
from kernsens._base.types import Floats, Indices
from kernsens.matrices.described import Matrices
from kernsens.matrices.lowrank import evenly_spaced, pivoted_cholesky
from kernsens.matrices.moments import (
    Moments,
    factored_moments,
    is_sortable,
    sorted_moments,
    tiled_moments,
)
from kernsens.screening.inputs.samples import Product, Sample, Scalars

MODES = 8  # eigenvalues kept per kernel for the spectral test
_QUANTILES = 24
_PRODUCT_POINTS = 160
_FACTOR_TOLERANCE = 1e-12
_MOST_FACTOR_BYTES = 2**31
FACTOR_COPIES = 3  # at most: the factor, its layout for the loops, and temporaries


class Profile(NamedTuple):
    """The few numbers per variable that normalisation and the tests need, for a weight of 1."""

    weight: Floats
    anova_mean: Floats  # of the entries of the zero-mean kernel of an ANOVA input
    trace: Floats
    diagonal_norm: Floats
    norm: Floats
    u_norm: Floats
    binary: NDArray[np.bool_]  # whether the variable takes two values
    spectrum: Floats  # (variables, MODES): the top eigenvalues of HKH over its Frobenius norm

    def self_hsic(self, estimator: str, n: int) -> Floats:
        """HSIC(K, K), with the weight."""
        return self.weight**2 * (
            self.u_norm / (n * (n - 3)) if estimator == "u" else self.norm / n**2
        )


@dataclass(frozen=True)
class Variables:
    """`moments` lists the runs in sorted order if `sortable`, and otherwise as they came."""

    sample: Sample
    moments: Moments
    dense: list[Floats] | None = None  # for each variable, a centred (rank, n) factor

    @property
    def count(self) -> int:
        return self.sample.shape[0]

    @property
    def n(self) -> int:
        return self.sample.shape[1]

    @property
    def sortable(self) -> Scalars | None:
        return sortable(self.sample)

    def in_run_order(self, values: Floats) -> Floats:
        return self.sample.in_run_order(values) if self.sortable else values

    def subset(self, which: Sequence[int] | Indices) -> "Variables":
        if len(which) == self.count:
            return self
        moments = Moments(*(field[which] for field in self.moments))
        dense = self.dense and [self.dense[j] for j in which]
        return Variables(self.sample.subset(which), moments, dense)

    def centred(self, estimator: str) -> Matrices:
        return self.sample.matrices().shifted(self.in_run_order(self.moments.offsets(estimator)))

    def profile(self, spectral: bool) -> Profile:
        m = self.moments
        spectrum = _spectra(self.sample) if spectral else np.zeros((self.count, MODES))
        weight = np.full(self.count, self.sample.weight)
        return Profile(
            weight,
            self._anova_means(),
            m.trace,
            m.diagonal_norm,
            m.norm,
            m.u_norm,
            _binary(self.sample),
            spectrum,
        )

    def _anova_means(self) -> Floats:
        means: Floats = self.moments.row_means.mean(axis=1)
        if isinstance(self.sample, Product) or self.sample.unit_ends is None:
            return means
        values = self.sample.ascending
        offsets = (self.sample.uniform_offsets(values) - self.sample.offsets(values)).mean(axis=1)
        # A discrete input has no such offsets: it is centred on the sample.
        return np.where(np.isnan(offsets), 0.0, means + 2 * offsets)


def sortable(sample: Sample) -> Scalars | None:
    return sample if isinstance(sample, Scalars) and is_sortable(sample.kernel) else None


def summarise(sample: Sample, scheduler: Scheduler, dense: list[Floats] | None = None) -> Variables:
    """From sorted values or the `dense` factors, which it centres in place; or else all pairs."""
    if scalars := sortable(sample):
        return Variables(sample, sorted_moments(scalars.kernel, scalars.ascending))
    if dense is None:
        return Variables(sample, tiled_moments(sample.matrices(), scheduler))
    moments = factored_moments(dense)
    for factor in dense:
        checkpoint()
        factor -= factor.mean(axis=1, keepdims=True)
    return Variables(sample, moments, dense)


def factor_bytes() -> int:
    """What a sample's dense factors may take, so that their copies leave half of our memory."""
    return min(_MOST_FACTOR_BYTES, memory_limit() // (2 * FACTOR_COPIES))


def dense_factors(matrices: Matrices, max_rank: int) -> list[Floats] | None:
    """A (rank, n) factor of each positive semi-definite matrix, unless one needs a higher rank."""
    max_rank = min(max_rank, factor_bytes() // (8 * matrices.n * matrices.count))
    factors = []
    for i in range(matrices.count):
        matrix = matrices.select(i)
        probe = matrix.take(evenly_spaced(matrix.n, 4 * max_rank + 4))  # a cheap way to fail
        for points in (probe, matrix) if 4 * probe.n < matrix.n else (matrix,):
            low_rank = pivoted_cholesky(points, _FACTOR_TOLERANCE, max_rank)
            if not low_rank.converged:
                return None
        factors.append(low_rank.factor)
    return factors


def _binary(sample: Sample) -> NDArray[np.bool_]:
    if isinstance(sample, Product):
        return np.zeros(1, bool)
    points = sample.ascending[:, evenly_spaced(sample.shape[1], _QUANTILES)]
    binary: NDArray[np.bool_] = np.count_nonzero(np.diff(points), axis=1) <= 1
    return binary


def _spectra(sample: Sample) -> Floats:
    """From the Gram matrix of a few quantiles, or of a few runs for several columns.

    Missing small modes, or a rare level, only concentrates the spectrum, which makes tails heavier.
    """
    count, n = sample.shape
    shared = False
    if isinstance(sample, Product):
        rows = evenly_spaced(n, _PRODUCT_POINTS)
        if len(rows) < n:  # chosen by value, so that the order of the runs plays no part
            rows = np.argsort(sample.matrix.slots.sum(axis=0))[rows]
        grams = sample.matrix.take(rows).dense()
    else:
        points = sample.ascending[:, evenly_spaced(n, _QUANTILES)]
        shared = bool((points == points[0]).all())  # as ranks are
        grams = Matrices.of(sample.kernel._form(), points[:1] if shared else points).dense()
    grams -= grams.mean(axis=1, keepdims=True)
    grams -= grams.mean(axis=2, keepdims=True)
    values = np.maximum(np.linalg.eigvalsh(grams)[:, ::-1], 0.0)
    top = np.zeros((len(values), MODES))
    top[:, : values.shape[1]] = values[:, :MODES]
    # The diagonal of a small Gram matrix would pass for a long flat tail of the spectrum.
    off_diagonal = np.vecdot(values, values) - np.einsum("jaa,jaa->j", grams, grams)
    norms = np.sqrt(np.maximum(np.vecdot(top, top), off_diagonal))
    unseen = norms == 0
    top[unseen, 0] = norms[unseen] = 1.0
    return np.repeat(top / norms[:, None], count if shared else 1, axis=0)
