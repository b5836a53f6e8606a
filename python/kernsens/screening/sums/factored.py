"""⟨HKH, HLH⟩ without visiting pairs. routes.py says which of these applies.

Each gives (2, outputs, inputs): that product, and the inner product of the two diagonals. With a
`shuffle`, run a of the inputs goes with run shuffle[a] of the outputs.
"""

import numpy as np

from kernsens import _core
from kernsens._base.interruptible import steps
from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats, Indices
from kernsens._core import Factor
from kernsens.screening.inputs.samples import ColumnSample, Sample


def sweep_inputs(x: ColumnSample, y: list[Factor], shuffle: Indices | None = None) -> Floats:
    """One pass over each input in sorted order, which reads an output's factor as it goes."""
    order = x.order if shuffle is None else shuffle[x.order]
    sums = []
    for factor in y:
        checkpoint()
        running, diagonal = x.sweep.running, x.moments.diagonal
        sums.append(_core.sweep(running, x.ascending, order, diagonal, factor, checkpoint))
    return np.stack(sums, axis=1)


def sweep_outputs(x: list[Factor], y: ColumnSample, shuffle: Indices | None = None) -> Floats:
    return sweep_inputs(y, x, None if shuffle is None else np.argsort(shuffle)).swapaxes(1, 2)


def divide_and_conquer(x: ColumnSample, y: ColumnSample, shuffle: Indices | None = None) -> Floats:
    """For two running-sum kernels, in n log n."""
    sums = [[_two_running(x, i, y, o, shuffle) for i in range(x.count)] for o in range(y.count)]
    return np.array([sums, diagonal_products(x, y, shuffle)])


def multiply_factors(x: Sample, y: Sample, shuffle: Indices | None = None) -> Floats:
    """For two dense factors."""
    sums = [[_two_dense(f, g, shuffle) for f in x.dense or []] for g in y.dense or []]
    return np.array([sums, diagonal_products(x, y, shuffle)])


def diagonal_products(x: Sample, y: Sample, shuffle: Indices | None = None) -> Floats:
    return y.diagonals()[:, slice(None) if shuffle is None else shuffle] @ x.diagonals().T


def _two_dense(x: Floats, y: Floats, shuffle: Indices | None) -> float:
    cross = np.zeros((len(y), len(x)))
    for some in steps(x.shape[1], cross.size):
        checkpoint()
        cross += y[:, some if shuffle is None else shuffle[some]] @ x[:, some].T
    return float(np.square(cross).sum())


def _two_running(
    x: ColumnSample, i: int, y: ColumnSample, o: int, shuffle: Indices | None
) -> float:
    of_x, of_y, n = x.sweep.running, y.sweep.running, x.n
    assert of_x and of_y  # noqa: PT018
    rank = np.empty(n, np.intp)
    rank[y.order[o]] = np.arange(n)
    rank = (rank if shuffle is None else rank[shuffle])[x.order[i]]  # in y, in the order of x
    # ⟨K, L⟩ has the concordant pairs, the discordant ones, which x's mirror image makes
    # concordant, and the diagonal.
    total = 0.0
    for values, ranks in (x.ascending[i], rank), (-x.ascending[i, ::-1], rank[::-1].copy()):
        checkpoint()
        total += 2 * _core.concordant_sum(of_x, of_y, values, ranks, y.ascending[o], checkpoint)
    k_means, l_means = x.moments.row_means[i], y.moments.row_means[o]
    k_mean, l_mean = k_means.mean(), l_means.mean()
    k_diagonal = x.moments.diagonal[i] + 2 * k_means - k_mean
    l_diagonal = y.moments.diagonal[o] + 2 * l_means - l_mean
    total += k_diagonal @ l_diagonal[rank]
    return float(total - n * (2 * (k_means - k_mean) @ l_means[rank] + n * k_mean * l_mean))
