"""The few numbers per variable that outlive its sample, for normalisation and for the tests."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kernsens._base.types import Floats, Indices, Mask
from kernsens.matrices.moments import Estimator
from kernsens.screening.inputs.samples import ColumnSample, Sample

MODES = 8  # eigenvalues kept per kernel


class Summary(NamedTuple):
    """Each field has a row for each variable, whose weight it leaves out."""

    weight: Floats
    anova_mean: Floats  # see `Sample.anova_means`
    trace: Floats  # this and the next three as in `Moments`
    diagonal_norm: Floats
    norm: Floats
    u_norm: Floats
    binary: Mask  # whether the variable takes two values
    spectrum: Floats  # (variables, MODES): the top eigenvalues of HKH over its Frobenius norm

    @classmethod
    def of(cls, sample: Sample, with_spectra: bool) -> "Summary":
        m, count = sample.moments, sample.count
        binary, spectrum = np.zeros(count, bool), np.zeros((count, MODES))
        if with_spectra:
            few = sample.representatives()
            if isinstance(sample, ColumnSample):
                binary = np.count_nonzero(np.diff(values := few.values), axis=1) <= 1
                few = few.select(0) if (values == values[0]).all() else few  # as ranks are
            spectrum[:] = spectra(few.dense())
        weights, means = np.full(count, sample.weight), sample.anova_means()
        return cls(weights, means, m.trace, m.diagonal_norm, m.norm, m.u_norm, binary, spectrum)

    @classmethod
    def of_all(cls, samples: Iterable[Sample], with_spectra: bool) -> "Summary":
        return cls.concatenate((cls.of(sample, with_spectra) for sample in samples), slice(None))

    @classmethod
    def concatenate(cls, parts: Iterable["Summary"], order: Indices | slice) -> "Summary":
        return cls(*(np.concatenate(field)[order] for field in zip(*parts, strict=True)))

    @classmethod
    def mean(cls, blocks: Sequence["Summary"]) -> "Summary":
        """With the spectra of the first."""
        fields = "trace", "diagonal_norm", "norm", "u_norm"
        return blocks[0]._replace(
            **{name: np.mean([getattr(own, name) for own in blocks], axis=0) for name in fields}
        )

    def scaled(self, size: int, n: int) -> "Summary":
        """What n runs would give, from a block of that size."""
        pairs = Estimator.U.divisor(n) / Estimator.U.divisor(size)
        return self._replace(
            trace=self.trace * n / size,
            diagonal_norm=self.diagonal_norm * n / size,
            norm=self.u_norm * pairs + self.diagonal_norm * n / size,
            u_norm=self.u_norm * pairs,
        )

    def self_hsic(self, estimator: Estimator, n: int) -> Floats:
        """HSIC(K, K), with the weight."""
        norm = self.u_norm if estimator is Estimator.U else self.norm
        return self.weight**2 * (norm / estimator.divisor(n))


def spectra(grams: Floats) -> Floats:
    """Missing small modes, or a rare level, only concentrates a spectrum, and so thickens tails."""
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
    return np.asarray(top / norms[:, None])
