"""Looks for inputs that clearly depend on each other, which an ANOVA decomposition rules out."""

import math
from typing import NamedTuple

import numpy as np

from kernsens import _core
from kernsens._base.costs import COSTS
from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Floats
from kernsens.runs.table import Table
from kernsens.screening.inputs.reading import sorted_columns
from kernsens.screening.inputs.variables import Variables

_RUNS = 1024  # enough to put any strong dependence beyond doubt
_STRONG = 0.3
_FALSE_ALARM = 1e-6  # over all pairs together
_STRIP = 512


class DependentInputsError(ValueError):
    """Two inputs depend on each other, so their effects can't be told apart.

    Attributes
    ----------
    pair : tuple of str
        Their names.
    strength : float
        The absolute correlation of their ranks, or squared ranks.
    """

    def __init__(self, first: str, second: str, strength: float) -> None:
        super().__init__(first, second, strength)
        self.pair = (first, second)
        self.strength = strength

    def __str__(self) -> str:
        return (
            f"inputs {self.pair[0]!r} and {self.pair[1]!r} are dependent (correlation "
            f"{self.strength:.2f} in ranks), and HSIC-ANOVA needs independent inputs. Use "
            "kernsens.hsic, put the two in one group, or pass check_independence=False"
        )


class Dependence(NamedTuple):
    strength: float
    first: int
    second: int


def dependent_groups(inputs: Variables, check: bool, scheduler: Scheduler) -> list[int]:
    """Refuse dependence between variables, and list the groups that have some within them."""
    if not check and inputs.count == inputs.table.d:
        return []
    owner = {j: v for v, members in enumerate(inputs.members) for j in members}
    groups, names = set(), inputs.table.names
    for strength, i, j in _dependent_pairs(inputs.table, scheduler):
        if owner[i] == owner[j]:
            groups.add(owner[i])
        elif check:
            raise DependentInputsError(names[i], names[j], strength)
    return sorted(groups)


def _dependent_pairs(table: Table, scheduler: Scheduler) -> list[Dependence]:
    """Columns whose ranks, or squared ranks, correlate strongly and surely; strongest first."""
    if table.d < 2:
        return []
    rows = np.random.default_rng(0).choice(table.n, min(table.n, _RUNS), replace=False)
    order, ascending = sorted_columns(table.by_column(np.sort(rows)))
    ranks = _core.unsort(_core.mid_ranks(ascending), order) - 0.5
    scores = np.stack([ranks, ranks * ranks], axis=1).reshape(-1, len(rows))
    scores -= scores.mean(axis=1, keepdims=True)
    norms = np.sqrt(np.vecdot(scores, scores))[:, None]
    scores = np.divide(scores, norms, out=np.zeros_like(scores), where=norms > 1e-9)
    surprise = math.log(len(scores) ** 2 / _FALSE_ALARM)
    compact, strips = scores.astype(np.float32), spans(len(scores), _STRIP)
    found = scheduler.map(
        _strong_pairs,
        ((compact[strip.start :], strip, surprise) for strip in strips),
        count=len(strips),
        seconds=COSTS.blas * scores.size * len(scores) / 2,
        label="Independence of inputs",
        blas=True,
    )
    return sorted((pair for pairs in found for pair in pairs), reverse=True)


def _strong_pairs(scores: Floats, strip: slice, surprise: float) -> list[Dependence]:
    """Between the first rows of `scores`, which have unit norm, and all of them."""
    n = scores.shape[1]
    strengths = np.abs(scores[: strip.stop - strip.start] @ scores.T)
    least = max(_STRONG, math.sqrt(-math.expm1(-2 * surprise / max(n - 2, 1))))
    i, j = np.divmod(np.flatnonzero(strengths > least), len(scores))
    i, j = i[i // 2 < j // 2], j[i // 2 < j // 2]
    # Under independence the tail is about (1 − r²)^(n/2). Scores that sit in a few runs count for
    # fewer runs, and two binary columns agree by chance with probability 2^−n.
    peaks = np.abs(scores).max(axis=1) * math.sqrt(n)
    runs = n / np.maximum(peaks[i] * peaks[j] / 3, 1)
    evidence = -(runs - 2) / 2 * np.log1p(-np.minimum(strengths[i, j] ** 2, 0.75))
    return [
        Dependence(float(strengths[a, b]), (strip.start + a) // 2, (strip.start + b) // 2)
        for a, b in zip(
            i[evidence > surprise].tolist(), j[evidence > surprise].tolist(), strict=True
        )
    ]
