"""Ranks, and the scores made of them by which columns are compared."""

import numpy as np

from kernsens import _core
from kernsens._base.types import Floats, Indices
from kernsens.runs.rounding import only_last_digits


def sorted_columns(values: Floats) -> tuple[Indices, Floats]:
    """The order of each row, and the sorted rows; constant where only rounding varies."""
    order, ascending = _core.sort(values)
    if (constant := only_last_digits(ascending[:, 0], ascending[:, -1])).any():
        ascending[constant] = ascending[constant, :1]
    return order, ascending


def centred_ranks(columns: Floats) -> Floats:
    """Of each row, between −½ and ½. Tied values share theirs."""
    order, ascending = sorted_columns(np.ascontiguousarray(columns))
    return _core.unsort(_core.mid_ranks(ascending), order) - 0.5


def unit_scores(scores: Floats, centred: bool = True) -> Floats:
    """Rows whose products are correlations. One that doesn't vary becomes zero."""
    scores = scores - scores.mean(axis=-1, keepdims=True) if centred else scores
    norms = np.sqrt(np.vecdot(scores, scores))[..., None]
    return np.asarray(scores / np.where(norms > 1e-9, norms, np.inf))
