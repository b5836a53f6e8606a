"""How ranks and the output's bandwidth, which are fitted to the sample, change an index's variance.

To first order, a sum's error is the mean over runs of their influence. With the kernels held
fixed, that is twice a run's mean over its pairs, which the tiles give. But a run also raises the
ranks above its own, and moves the bandwidth. Those parts need the slope of every sum in every run's
value. They vary smoothly, so a few runs and the leading inputs are enough to find them.

Arrays of pairs are (..., run, partner). Terms are in the order of sums/anova.py.
"""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np

from kernsens._base.schedule import spans
from kernsens._base.types import Floats
from kernsens.kernels import Kernel
from kernsens.kernels.bandwidths import Rule
from kernsens.kernels.base import Takes
from kernsens.matrices.described import Matrices
from kernsens.screening.inputs.samples import ColumnSample, Sample
from kernsens.screening.inputs.variables import Law
from kernsens.screening.sums.anova import Pilot
from kernsens.screening.sums.blocks import Blocks

# An input's ranks change a variance by a fraction of the order of its total index.
_LEAST_INDEX, _MOST_INPUTS = 0.05, 6
_STEP = 1e-6  # of a central difference, in standardised units
_WINDOW = 0.4  # of log distances around the median, in which to count their density
_BATCH_PAIRS = 2**16  # of outputs that are handled together


def variance_ratios(pilot: Pilot, blocks: Blocks, outputs: list[Sample], index: Floats) -> Floats:
    """(outputs, indices): the variance of the whole influence over that with fixed kernels."""
    d, ratios = blocks.inputs.count, np.ones(index.shape)
    kernels = [
        sample.kernel if isinstance(sample, ColumnSample) else None
        for sample in outputs
        for _ in range(sample.count)
    ]
    alike: dict[tuple[tuple[int, ...], Kernel | None], list[int]] = {}
    for o, totals in enumerate(index[:, d:]):
        if leading := _leading(totals, blocks):
            alike.setdefault((leading, kernels[o]), []).append(o)
    for (leading, kernel), members in alike.items():
        product = _Product(pilot.inputs, blocks, leading)
        terms = [*leading, *(d + v for v in leading), 2 * d]
        for some in spans(len(members), max(_BATCH_PAIRS // pilot.inputs.n**2, 1)):
            which = members[some]
            influence = pilot.influence[which]
            fixed = _variance(influence, index[which])
            chosen = pilot.outputs if kernel is None else pilot.outputs.layers_of(which)
            influence[:, terms] += product.influence(chosen, kernel)
            whole = _variance(influence, index[which])
            ratios[which] = np.divide(whole, fixed, out=np.ones_like(fixed), where=fixed > 0)
    return ratios


def _leading(totals: Floats, blocks: Blocks) -> tuple[int, ...]:
    """Not dependent groups, whose columns' kernels don't multiply to a zero-mean one."""
    largest = np.argsort(-totals)[:_MOST_INPUTS]
    chosen = largest[totals[largest] >= _LEAST_INDEX].tolist()
    return tuple(sorted(set(chosen) - set(blocks.dependent_groups)))


def _variance(influence: Floats, index: Floats) -> Floats:
    """Of each term less its index times the joint."""
    variance: Floats = (influence[:, :-1] - index[..., None] * influence[:, -1:]).var(axis=2)
    return variance


class _Product:
    """P = Π (1 + k) over the columns of some inputs, on the pilot's runs."""

    def __init__(self, inputs: Matrices, blocks: Blocks, leading: Sequence[int]) -> None:
        members = [blocks.inputs.members[v] for v in leading]
        owners = np.repeat(np.arange(len(leading)), [len(columns) for columns in members])
        ranked = np.array([blocks.inputs.laws[j] is Law.RANK for j in chain(*members)])
        columns = inputs.layers_of(leading)
        factors, self._log_slopes = _with_slopes(columns)
        factors += 1
        factors[factors == 0] = 1e-30  # so that dividing P by a factor leaves the others
        self._log_slopes /= factors
        self._shifts = _rank_shifts(columns.values * ranked[:, None])
        self._inside = (owners[:, None] == np.arange(len(leading)))[..., None]

        self._parts = np.ones((2 * len(leading) + 1, columns.n, columns.n))
        own, without, whole = _split_parts(self._parts)
        for owner, factor in zip(owners, factors, strict=True):
            own[owner] *= factor
            whole *= factor
        np.divide(whole, own, out=without)

    def influence(self, outputs: Matrices, kernel: Kernel | None) -> Floats:
        """(outputs, terms, runs). `kernel` is None for several columns, taken as given."""
        n = outputs.n
        if kernel is None or (shifts := _output_shifts(outputs.values, kernel)) is None:
            influence = self._through_inputs(outputs.dense())
        else:
            values, slopes = _with_slopes(outputs)
            influence = self._through_inputs(values) + self._through_outputs(slopes, shifts)
        return 2 * influence / (n * (n - 1))  # a run is first or second in a pair

    def _through_inputs(self, outputs: Floats) -> Floats:
        """A column's slope enters only the parts that it is a factor of."""
        first, without, joint = self._sums(outputs[:, None] * self._log_slopes)
        slopes = [first * self._inside, joint - without * ~self._inside, joint]
        influence: Floats = (np.concatenate(slopes, axis=2) @ self._shifts).sum(axis=1)
        return influence

    def _through_outputs(self, slopes: Floats, shifts: Floats) -> Floats:
        first, without, joint = self._sums(slopes)
        one = slopes.sum(axis=2)[:, None]
        return np.concatenate([first - one, joint - without, joint - one], axis=1) @ shifts

    def _sums(self, pairs: Floats) -> list[Floats]:
        """(..., parts, run): over partners, of `pairs` times each kind of part."""
        n = pairs.shape[-1]
        sums = self._parts.transpose(1, 0, 2) @ pairs.reshape(-1, n, n).transpose(1, 2, 0)
        shape = *pairs.shape[:-2], -1, n
        return [
            part.transpose(2, 0, 1).reshape(shape) for part in _split_parts(sums.swapaxes(0, 1))
        ]


def _split_parts(parts: Floats) -> tuple[Floats, Floats, Floats]:
    """Into each 1 + k_i, each P₋ᵢ, and P."""
    count = len(parts) // 2
    return parts[:count], parts[count:-1], parts[-1:]


def _with_slopes(columns: Matrices) -> tuple[Floats, Floats]:
    """Centred matrices and their slopes in a run's value, which are zero on the diagonal."""
    n, values = columns.n, columns.dense()
    slopes = columns.moved(_STEP).dense(columns) - columns.moved(-_STEP).dense(columns)
    slopes -= slopes.mean(axis=2, keepdims=True)  # the offsets move too, and keep the mean at zero
    slopes *= (1 - np.eye(n)) / (2 * _STEP)
    return values, slopes


def _rank_shifts(values: Floats) -> Floats:
    """(columns, run, cause): the influence of one run on another's standardised mid-rank."""
    shifts: Floats = values[:, :, None] - values[:, None]
    np.sign(shifts, out=shifts)
    widths = np.ptp(shifts.mean(axis=2), axis=1)  # the means are the pilot's own ranks
    shifts *= (np.ptp(values, axis=1) / np.where(widths > 0, widths, 1.0))[:, None, None]
    return shifts


def _output_shifts(values: Floats, kernel: Kernel) -> Floats | None:
    """The same for standardised outputs, if the sample sets their scale."""
    if kernel._takes is Takes.UNIT_INTERVAL:
        return _rank_shifts(values)
    if (rule := kernel._rule()) is None:
        return None
    centred = values - values.mean(axis=1, keepdims=True)
    widening = _on_median(values) if rule is Rule.MEDIAN else _on_deviation(values)
    shifts: Floats = -centred[..., None] * widening[:, None]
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
