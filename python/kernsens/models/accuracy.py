"""The error of predictions."""

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base.validate import floats
from kernsens.runs.frames import columns_by_name, labelled_columns, require_same_order


def rrmse(y: ArrayLike, prediction: ArrayLike, centered: bool = True) -> float:
    """The relative root-mean-square error ‖y − prediction‖ / ‖y − mean(y)‖.

    Parameters
    ----------
    y, prediction : array_like or data frame of shape (n,), (n, q) or (n, times, variables)
        The true outputs, and a model's.
    centered : bool
        If False the divisor is ‖y‖, as in much of the literature, which flatters any output that
        is far from zero.

    Returns
    -------
    float
        Centred, it is 1 for predicting the mean.

    Examples
    --------
    >>> rrmse([1.0, 3.0], [2.0, 2.0])
    1.0
    """
    require_same_order({"y": y, "prediction": prediction})
    if names := [name for name, _ in labelled_columns(y) or []]:
        prediction = columns_by_name(prediction, names)
    truth, guess = floats("y", y, (1, 2, 3)), floats("prediction", prediction, (1, 2, 3))
    if truth.size != guess.size or len(truth) != len(guess) or not truth.size:
        raise ValueError(f"y has the shape {truth.shape}, but prediction has {guess.shape}")
    unit = np.abs(truth).max() or 1.0  # so that no square overflows
    truth, guess = truth / unit, guess / unit
    size = np.linalg.norm(truth - truth.mean(axis=0) if centered else truth)
    if size == 0 or (centered and (truth == truth[0]).all()):
        raise ValueError(f"y is {'constant' if centered else 'zero'}: no error is relative to that")
    return float(np.linalg.norm(truth - guess.reshape(truth.shape)) / size)
