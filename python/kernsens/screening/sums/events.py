"""Permutation statistics for an output that differs from its usual value in only a few runs.

Anchored at that value, L is zero outside the pairs of those runs. A permutation then amounts to
drawing new inputs for them, at a cost that doesn't depend on n.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import SERIAL
from kernsens._base.types import Floats, Indices
from kernsens._core import Job
from kernsens.matrices.described import Matrices
from kernsens.matrices.pairs import pair_sums
from kernsens.screening.inputs.samples import ColumnSample, Sample
from kernsens.screening.sums.draws import Draws

_RARE, _MOST_EVENTS = 1 / 8, 2500  # unusual runs: their largest share, and number


class Events(NamedTuple):
    n: int
    rows: Indices
    output: Matrices  # L on those rows, anchored

    @classmethod
    def of(cls, output: Sample) -> "Events | None":
        """Of a single output, if it is of this kind."""
        if not isinstance(output, ColumnSample):
            return None
        ascending, n = output.ascending[0], output.n
        unusual = np.flatnonzero(ascending != ascending[n // 2])
        if not 0 < len(unusual) <= min(_RARE * n, _MOST_EVENTS):
            return None
        usual, values = (
            Matrices.of(output.kernel._form(), ascending[None, at]) for at in ([n // 2], unusual)
        )
        offsets = usual.dense()[0] / 2 - usual.dense(values)[0]
        return cls(n, output.order[0, unusual], values.shifted(offsets))

    def statistics(
        self,
        inputs_at: Callable[[Indices], Matrices],
        with_others: bool,
        active: Indices,
        draws: Draws,
    ) -> Floats:
        """(active inputs, draws): Σ k_i L over the pairs of events, times P₋ᵢ if `with_others`."""
        weights = [self.output] * len(active)
        if with_others:
            weights = list(map(products_without(inputs_at(self.rows), self.output), active))
        parts = []
        for piece in draws.split(8 * len(self.rows)):
            rng = np.random.default_rng([*piece.seed, piece.start])
            rows = np.array([rng.choice(self.n, len(self.rows), False) for _ in range(piece.count)])
            rows[0] = rows[0] if piece.start else self.rows
            drawn, places = inputs_at(rows.ravel()), np.arange(rows.size).reshape(rows.shape)
            sums = [
                pair_sums(Job.PLAIN, drawn.select(i).reordered(places), w, SERIAL, diagonal=False)
                for i, w in zip(active, weights, strict=True)
            ]
            parts.append(np.hstack(sums).T)
        return np.hstack(parts)


def products_without(inputs: Matrices, output: Matrices) -> Callable[[int], Matrices]:
    """The function that gives P₋ᵢ ∘ L for an input i."""
    d = inputs.count
    factors = Matrices.concatenate([inputs.shifted(np.full((d, inputs.n), 0.5)), output])
    return lambda i: factors.combine([[j for j in range(d + 1) if j != i]])
