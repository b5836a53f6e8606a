"""Puts a column on a scale on which a process can fit it.

Which inputs matter is the same on any scale. These changes are smooth, where ranks would add
their own noise to an exact output.
"""

import numpy as np
import scipy

from kernsens._base.types import Floats

_CLEARLY_LESS_SKEW = 0.5
_FAR = 5.0  # interquartile ranges from the median


def evened(values: Floats) -> Floats:
    """The logarithm if that is much less skewed; and with any far values drawn in."""
    values = values / (np.abs(values).max() or 1.0)
    if values.min() > 0 and _skew(logs := np.log(values)) < _skew(values) - _CLEARLY_LESS_SKEW:
        values = logs
    distinct = np.unique(values)
    low, middle, high = distinct[np.arange(1, 4) * len(distinct) // 4]
    if high > low and max(distinct[-1] - middle, middle - distinct[0]) > _FAR * (high - low):
        return np.asarray(np.arcsinh((values - middle) / (high - low)))
    return values


def normal_scores(rows: Floats) -> Floats:
    """Of each row. Ties are broken by place, which is at random, so the scores are never skewed."""
    n = rows.shape[1]
    scores, ordered = np.empty(rows.shape), scipy.special.ndtri((np.arange(n) + 0.5) / n)
    np.put_along_axis(scores, np.argsort(rows, axis=1, kind="stable"), ordered / ordered.std(), 1)
    return scores


def _skew(values: Floats) -> float:
    centred = values - values.mean()
    squares = np.square(centred)
    return float(abs(squares @ centred) / len(values) / max(squares.mean(), 1e-100) ** 1.5)
