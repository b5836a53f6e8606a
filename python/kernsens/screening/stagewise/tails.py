"""From scores to p-values."""

import numpy as np
import scipy

from kernsens._base.types import Floats

_FOLLOWED = 0.004  # the share of that error which such an input typically explains
_TAME = 2.0  # a kurtosis, up to which a factor keeps a sum's tail within the normal one


def tail(z: Floats, n: int, features: int = 1) -> Floats:
    """Of the length z of so many scores, if n centred residuals point in a random direction."""
    left = np.clip(1 - z * z / (n - 1), 1e-300, 1)
    return np.asarray(scipy.special.betainc(max(n - 1 - features, 1e-9) / 2, features / 2, left))


def tempered(z: Floats, of_modes: Floats, of_weights: Floats, n: int) -> Floats:
    """|z|, less what a few large terms could add by chance, as in Bernstein's inequality.

    It takes the kurtosis of both factors: a rare level must meet a rare residual for that.
    """
    skew = np.sqrt(np.maximum(of_modes - _TAME, 0) * np.maximum(of_weights - _TAME, 0) / n)
    return np.asarray(np.abs(z) / np.sqrt(1 + skew * np.abs(z) / 3))


def systematic(misfit: float, n: int) -> float:
    """The factor on a score's variance, if its input may follow the process's own error.

    That error doesn't average out as noise does. `misfit` is its share of the residual.
    """
    return 1 + _FOLLOWED * n * misfit**2


def kurtosis(rows: Floats) -> Floats:
    """About zero."""
    squares = np.square(rows / np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-300))
    return np.asarray(
        rows.shape[1] * np.vecdot(squares, squares) / np.maximum(squares.sum(1), 1) ** 2
    )
