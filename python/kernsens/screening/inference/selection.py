"""Which of many p-values to act on. Each works along the last axis, and never selects NaN."""

import numpy as np

from kernsens._base.types import Floats, Mask


def benjamini_hochberg(pvalues: Floats, level: float) -> Mask:
    """For a false discovery rate: all up to the last that passes."""
    ascending, d = np.sort(pvalues), pvalues.shape[-1]
    return _up_to_the_last(pvalues, ascending, ascending * d <= level * np.arange(1, d + 1))


def holm(pvalues: Floats, level: float) -> Mask:
    """For a family-wise error rate: all before the first that fails."""
    ascending, d = np.sort(pvalues), pvalues.shape[-1]
    passes = np.logical_and.accumulate(ascending * np.arange(d, 0, -1) <= level, axis=-1)
    return _up_to_the_last(pvalues, ascending, passes)


def simes(pvalues: Floats) -> Floats:
    """One p-value for all the hypotheses together. It holds for positively correlated tests."""
    ascending, count = np.sort(pvalues), np.isfinite(pvalues).sum(axis=-1, keepdims=True)
    return np.asarray(
        np.fmin.reduce(ascending * count / np.arange(1, pvalues.shape[-1] + 1), axis=-1)
    )


def _up_to_the_last(pvalues: Floats, ascending: Floats, passes: Mask) -> Mask:
    return np.asarray(pvalues <= np.where(passes, ascending, -1).max(axis=-1, keepdims=True))
