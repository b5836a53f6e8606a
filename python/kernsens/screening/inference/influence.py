"""How ranks and the output's bandwidth, which are fitted to the sample, change an index's variance.

To first order, a sum's error is the mean over runs of their influence. With the kernels held
fixed, that is twice a run's mean over its pairs, which the tiles give. But a run also raises the
ranks above its own, and moves the bandwidth. Those parts need the slope of every sum in every run's
value. They vary smoothly, so a few runs and the leading inputs are enough to find them.

Arrays of pairs are (..., run, partner). Terms are the leading inputs', ordered as in sums/anova.py.
"""

import math
from collections.abc import Sequence

import numpy as np

from kernsens._base.schedule import spans
from kernsens._base.types import Floats
from kernsens.kernels import Kernel
from kernsens.kernels.bandwidths import Rule
from kernsens.kernels.base import Takes
from kernsens.matrices.described import Matrices
from kernsens.screening.inputs.samples import ColumnSample
from kernsens.screening.inputs.variables import Law, Variables
from kernsens.screening.sums.anova import JOINT, AnovaSums

_LEAST_INDEX = 0.05  # an input's ranks change a variance by a fraction of the order of its total
_MOST_INPUTS = 6  # the time grows with their square
_STEP = 1e-6  # of a central difference, in standardised units
_WINDOW = 0.4  # of log distances around the median, in which to count their density
_BATCH_PAIRS = 2**15  # of outputs that are handled together, so that they stay in the cache


def variance_ratios(sums: AnovaSums, index: Floats) -> Floats:
    """(outputs, indices): the variance of the whole influence over that with fixed kernels."""
    pilot, d, ratios = sums.spread.pilot, sums.blocks.inputs.count, np.ones(index.shape)
    for (leading, kernel), outputs in _alike_outputs(sums, index[:, d:]).items():
        product = _Product(pilot.inputs, sums.blocks.inputs, leading)
        indices = [*leading, *(d + v for v in leading)]
        for batch in spans(len(outputs), max(_BATCH_PAIRS // pilot.inputs.n**2, 1)):
            which, rows = outputs[batch], np.array(outputs[batch])[:, None]
            matrices = pilot.outputs if kernel is None else pilot.outputs.layers_of(which)
            fixed = pilot.influence[rows, [*indices, JOINT]]
            whole = fixed + product.influence(matrices, kernel)
            ratios[rows, indices] = _variance_ratio(whole, fixed, index[rows, indices])
    return ratios


def _alike_outputs(
    sums: AnovaSums, totals: Floats
) -> dict[tuple[tuple[int, ...], Kernel | None], list[int]]:
    """By their leading inputs and their kernel, which is None for several columns."""
    kernels = [
        y.kernel if isinstance(y, ColumnSample) else None
        for y in sums.outputs
        for _ in range(y.count)
    ]
    eligible = totals >= _LEAST_INDEX
    eligible[:, sums.blocks.dependent_groups] = False  # their columns don't multiply to zero mean
    alike: dict[tuple[tuple[int, ...], Kernel | None], list[int]] = {}
    for o, largest in enumerate(np.argsort(-totals)[:, :_MOST_INPUTS].tolist()):
        if leading := tuple(sorted(v for v in largest if eligible[o, v])):
            alike.setdefault((leading, kernels[o]), []).append(o)
    return alike


def _variance_ratio(whole: Floats, fixed: Floats, index: Floats) -> Floats:
    """Of the influence on each term less its index times that on the joint."""
    both = np.array([whole, fixed])
    above, below = (both[:, :, :JOINT] - index[..., None] * both[:, :, JOINT:]).var(axis=-1)
    return np.asarray(np.divide(above, below, out=np.ones_like(below), where=below > 0))


class _Product:
    """P = Π (1 + k) over the columns of the leading inputs, on the pilot's runs."""

    def __init__(self, kernels: Matrices, inputs: Variables, leading: Sequence[int]) -> None:
        owners = [place for place, v in enumerate(leading) for _ in inputs.members[v]]
        ranked = [[inputs.laws[j] is Law.RANK] for v in leading for j in inputs.members[v]]
        columns, count, n = kernels.layers_of(leading), len(leading), kernels.n
        self._owns = np.equal.outer(owners, range(count))  # (columns, inputs)
        self._shifts = _rank_shifts(columns.values * ranked)

        factors = columns.dense()
        factors += 1
        factors[factors == 0] = 1e-30  # so that dividing P by a factor leaves the others
        self._log_slopes = _slopes(columns)
        self._log_slopes /= factors

        self._terms = np.ones((2 * count + 1, n, n))  # each 1 + k_i, each P − P₋ᵢ, and P
        first, total, joint = self._terms[:count], self._terms[count:JOINT], self._terms[JOINT]
        for owner, factor in zip(owners, factors, strict=True):
            first[owner] *= factor
            joint *= factor
        np.subtract(joint, np.divide(joint, first, out=total), out=total)
        self._terms.reshape(-1, n * n)[:, :: n + 1] = 0  # a run isn't its own partner

    def influence(self, outputs: Matrices, kernel: Kernel | None) -> Floats:
        """(outputs, terms, runs). An output of several columns is taken as given."""
        influence = self._through_ranks(outputs.dense())
        if kernel is not None:
            influence += self._through_outputs(outputs, kernel)
        return influence * (2 / (outputs.n * (outputs.n - 1)))  # a run is first or second in a pair

    def _through_ranks(self, outputs: Floats) -> Floats:
        """A column is a factor of its own input's terms, and of the others' totals."""
        slopes, count = self._sums(outputs[:, None] * self._log_slopes), self._owns.shape[1]
        slopes[..., :count] *= self._owns
        np.copyto(slopes[..., count:JOINT], slopes[..., JOINT:], where=self._owns)
        by_term = slopes.transpose(1, 3, 2, 0)  # (outputs, terms, columns, run)
        return np.tensordot(by_term, self._shifts, axes=2)

    def _through_outputs(self, outputs: Matrices, kernel: Kernel) -> Floats | float:
        is_ranked, rule = kernel._takes is Takes.UNIT_INTERVAL, kernel._rule()
        if not is_ranked and rule is None:
            return 0.0
        slopes, values = self._sums(_slopes(outputs)).transpose(1, 2, 0), outputs.values
        if is_ranked:
            return slopes @ _rank_shifts(values)
        widening = _on_median(values) if rule is Rule.MEDIAN else _on_deviation(values)
        towards_mean = values.mean(axis=1, keepdims=True) - values  # as a wider kernel moves them
        return np.asarray(slopes @ towards_mean[..., None] * widening[:, None])

    def _sums(self, pairs: Floats) -> Floats:
        """(run, ..., terms): over partners, of `pairs` times each term."""
        n = pairs.shape[-1]
        sums: Floats = pairs.reshape(-1, n, n).swapaxes(0, 1) @ self._terms.transpose(1, 2, 0)
        return sums.reshape(n, *pairs.shape[:-2], -1)


def _slopes(columns: Matrices) -> Floats:
    """Of centred matrices, in a run's value. The offsets move too, and keep each mean at zero."""
    slopes = columns.moved(_STEP).dense(columns)
    slopes -= columns.moved(-_STEP).dense(columns)
    means = (slopes.sum(axis=2) - slopes.diagonal(axis1=1, axis2=2)) / (columns.n - 1)
    slopes -= means[..., None]
    slopes *= 1 / (2 * _STEP)
    return slopes


def _rank_shifts(values: Floats) -> Floats:
    """(columns, run, cause): the influence of one run on another's standardised mid-rank."""
    shifts: Floats = np.sign(values[:, :, None] - values[:, None])
    widths = np.ptp(shifts.mean(axis=2), axis=1)  # the means are the pilot's own ranks
    shifts *= (np.ptp(values, axis=1) / np.where(widths > 0, widths, 1.0))[:, None, None]
    return shifts


def _on_deviation(values: Floats) -> Floats:
    """A run's influence on the logarithm of the standard deviation, which is 1.

    A run whose square alone exceeds the pilot's expected sum counts as an outlier, passed over.
    """
    kept = np.abs(values) <= math.sqrt(values.shape[1])  # zero is the median
    inner = values * kept
    mean = inner.sum(axis=1, keepdims=True) / np.maximum(kept.sum(axis=1, keepdims=True), 1)
    influence: Floats = kept * ((inner - mean) ** 2 - 1) / 2
    return influence


def _on_median(values: Floats) -> Floats:
    """The same for the median distance: that on the share of nearer pairs, over their density."""
    distances = np.abs(values[:, :, None] - values[:, None])
    around = (distances > math.exp(-_WINDOW / 2)) & (distances < math.exp(_WINDOW / 2))
    density = around.mean(axis=(1, 2))[:, None] / _WINDOW
    excess = 1 - 2 * (distances <= 1).mean(axis=2)
    influence: Floats = excess / np.where(density > 0, density, np.inf)
    return influence
