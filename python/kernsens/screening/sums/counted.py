"""The sums of HSIC from counts. They are exact for the runs as rounded to their levels' means.

With N the counts less what independence would give, and K and L the kernels between the levels,
⟨HKH, HLH⟩ = ⟨KN, NL⟩.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from kernsens import _core
from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats, Indices
from kernsens.kernels import Kernel
from kernsens.kernels.base import Role, Takes
from kernsens.kernels.columns import require_unit_interval
from kernsens.matrices.described import Matrices
from kernsens.matrices.lowrank import evenly_spaced
from kernsens.runs.stream.counts import Counts, Histogram
from kernsens.screening.inputs.reading import DISCRETE
from kernsens.screening.inputs.samples import QUANTILES, ColumnSample
from kernsens.screening.inputs.variables import Law, Variables
from kernsens.screening.sums.hsic import HSICSums, expected_squares, u_products
from kernsens.screening.sums.routes import Algorithm
from kernsens.screening.sums.summaries import Summary

_BANDWIDTH_RUNS = 2**15  # that stand for all
_ROUNDING = 1e-13  # what is left of a norm that cancels to zero


class LevelKernel(NamedTuple):
    """Of one column, between the levels that any run has."""

    levels: Indices
    counts: Floats
    matrix: Any  # centred; or for labels, which may be many, the sparse identity
    diagonal: Floats  # of the centred matrix
    summary: Summary
    used: Kernel

    @classmethod
    def of(cls, counts: Counts, column: int, variables: Variables, j: int) -> "LevelKernel":
        """That column of the counts is column j of the variables, whose runs aren't read."""
        checkpoint()
        histogram, weights = counts.histogram(column), variables.anova_weights
        kernel = variables.kernels[j]._with_weight(weights[j]) if weights else variables.kernels[j]
        histogram = _mapped(histogram, variables, j)
        n, shares = counts.n, histogram.counts / counts.n
        quantiles = histogram.quantiles(min(n, _BANDWIDTH_RUNS))[None]
        units = kernel._units(quantiles, Role(1, True, variables.outliers))
        if kernel._takes is Takes.LABELS:
            matrix, squares = scipy.sparse.eye_array(len(shares), format="csr"), shares @ shares
            diagonal = 1 - 2 * shares + squares
            norm = whole = squares - 2 * shares @ np.square(shares) + squares**2
        else:
            matrix = Matrices.of(kernel._form(), units.apply(histogram.means[None])).dense()[0]
            whole, means = shares @ np.square(matrix) @ shares, matrix @ shares
            matrix += means @ shares - means - means[:, None]
            diagonal, norm = matrix.diagonal(), shares @ np.square(matrix) @ shares
        few = units.apply(quantiles[:, evenly_spaced(quantiles.size, QUANTILES)])
        order, weight = np.arange(few.size)[None], weights[j] if weights else kernel._weight()
        sample = ColumnSample(kernel, few, order, kernels=[units.kernels], weight=weight)
        varies = len(shares) > 1 and norm > _ROUNDING * whole
        moments = _moments(float(n * n * norm), histogram.counts, diagonal) * varies
        fields = dict(zip(("trace", "diagonal_norm", "norm", "u_norm"), moments, strict=True))
        summary = Summary.of(sample, True)._replace(**fields)
        return cls(histogram.levels, histogram.counts, matrix, diagonal, summary, units.kernels[0])


class Counted(NamedTuple):
    """Some inputs and outputs of a stream."""

    counts: Counts
    inputs: dict[int, LevelKernel]  # by their places in the counts
    outputs: dict[int, LevelKernel]

    @classmethod
    def of(
        cls, counts: Counts, inputs: Variables, outputs: Variables, places: Sequence[int]
    ) -> "Counted":
        return cls(
            counts,
            {j: LevelKernel.of(counts, j, inputs, j) for j in range(counts.d)},
            {o: LevelKernel.of(counts, counts.d + o, outputs, k) for k, o in enumerate(places)},
        )

    def select(self, inputs: Sequence[int]) -> "Counted":
        return self._replace(inputs={j: self.inputs[j] for j in inputs})

    def table(self, j: int, output: int) -> Floats:
        levels = np.ix_(self.inputs[j].levels, self.outputs[output].levels)
        return self.counts.table(j, output)[levels].astype(np.float64)

    def sums(self) -> HSICSums:
        n, outputs = self.counts.n, self.outputs.items()
        each = [
            [products(self.table(j, o), x, y) for j, x in self.inputs.items()] for o, y in outputs
        ]
        x, y = (
            Summary.concatenate((own.summary for own in side), slice(None))
            for side in (self.inputs.values(), self.outputs.values())
        )
        product, diagonals = np.array(each).transpose(2, 0, 1)
        kernels = tuple(own.used for own in self.inputs.values())
        sums = u_products(product, diagonals, x, y, n)
        return HSICSums(n, *sums, expected_squares(x, y, n), x, y, kernels, {Algorithm.COUNTED})


def products(table: Floats, x: LevelKernel, y: LevelKernel) -> tuple[float, float]:
    """As in factored.py."""
    checkpoint()
    excess = table - np.outer(x.counts, y.counts / y.counts.sum())
    return np.vdot(x.matrix @ excess, excess @ y.matrix), float(x.diagonal @ table @ y.diagonal)


def _moments(norm: float, counts: Floats, diagonal: Floats) -> Floats:
    """(4, 1): the last four of `Moments`."""
    trace, diagonal_norm = counts @ diagonal, counts @ np.square(diagonal)
    n, sums = int(counts.sum()), np.array([norm, diagonal_norm, trace**2])[:, None]
    u_norm = _core.u_product(sums[0], sums[1], sums[2], n)[0] * (n - counts.max() > 1)
    return np.array([trace, diagonal_norm, norm, u_norm])[:, None]


def _mapped(histogram: Histogram, variables: Variables, j: int) -> Histogram:
    """To [0, 1], if the column has a law."""
    name, law, (_, counts, means, edges, exact) = (
        variables.table.names[j],
        variables.laws[j],
        histogram,
    )
    if variables.kernels[j]._takes is Takes.LABELS and not exact.all():
        raise ValueError(f"column {name!r} was counted as a number, so it can't take Categorical")
    if law is None:
        return histogram
    is_discrete = counts[exact].sum() > DISCRETE * counts.sum()
    if law is Law.RANK or (variables.anova_weights and is_discrete):
        edges = np.array([counts.cumsum() - counts, counts.cumsum()]) / counts.sum()
        means = edges.mean(axis=0)
        edges = np.where(exact, means, edges)
    elif law is not Law.UNIFORM:
        means, edges = np.asarray(law.cdf(means), float), np.asarray(law.cdf(edges), float)
        if np.isnan(means).any():
            raise ValueError(f"the marginal of column {name!r} gives NaN; check its parameters")
    require_unit_interval([name], means[:1].round(2), means[-1:].round(2), "marginals='uniform'")
    return histogram._replace(means=means, edges=edges)
