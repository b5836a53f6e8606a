"""Plots of how well a model predicts the runs that it never saw."""

import math

import numpy as np
from matplotlib.axes import Axes

from kernsens._base.docstrings import other_parameters_from
from kernsens._base.result import Result, shortened
from kernsens._base.validate import DEVIATIONS_95
from kernsens.models.model import Model
from kernsens.plot.drawing import BLUE, GREY, ORANGE, label_rows, new_axes
from kernsens.runs.table import position

_MOST_BARS = 150  # more only hide one another


@other_parameters_from(Result.plot)
def validation(value: Model, ax: Axes | None = None, *, output: int | str = 0) -> Axes:
    """Predicted against observed, on the runs that cross-validation held out.

    Parameters
    ----------
    value : Emulator, ActiveSubspace or NonlinearSubspace
        As it was fitted, or saved with `runs=True`.
    output : int or str, default 0
        Which output, by name or from 0.

    Returns
    -------
    matplotlib.axes.Axes
    """
    held_out, measured = value._held_out(), value._errors()
    if held_out is None or measured is None or not value.output_names:
        raise ValueError(
            "there are no held-out runs to plot: the model has no y or too few runs, or was saved "
            "without runs=True"
        )
    o, ax = position(value.output_names, output, "output"), ax or new_axes()
    y, mean, deviation = (array[:, o] for array in held_out)
    half, some = DEVIATIONS_95 * deviation, slice(None, None, math.ceil(len(y) / _MOST_BARS))
    ax.vlines(y[some], (mean - half)[some], (mean + half)[some], color=BLUE, alpha=0.25, lw=1)
    missed = (np.abs(y - mean) > half) & (half > 0)
    ax.plot(y[~missed], mean[~missed], ".", color=BLUE, ms=5, label="held-out runs")
    if missed.any():
        ax.plot(
            y[missed], mean[missed], ".", color=ORANGE, ms=5, label="outside their 95% interval"
        )
    ax.axline((y[0], y[0]), slope=1, color=GREY, lw=0.8, zorder=0)
    name = shortened(value.output_names[o])
    ax.set_xlabel(f"observed {name}", parse_math=False)
    ax.set_ylabel(f"predicted {name}", parse_math=False)
    ax.set_title(f"held-out error {measured.each[o]:.3g} ± {measured.each_stderr[o]:.2g}")
    ax.legend(frameon=False, loc="upper left")
    return ax


@other_parameters_from(Result.plot)
def errors(value: Model, ax: Axes | None = None, *, most: int = 20) -> Axes:
    """The held-out error of each output, the worst first, with 95% intervals.

    Parameters
    ----------
    value : Emulator, ActiveSubspace or NonlinearSubspace
        A model that has a `cv_error`.
    most : int, default 20
        How many outputs get a row each. The rest share the last row.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if (measured := value._errors()) is None or not value.output_names:
        raise ValueError("there is no held-out error to plot: the model has no y, or too few runs")
    ax, sizes = ax or new_axes(), np.nan_to_num(measured.each)
    rows = label_rows(ax, value.output_names, sizes, most)
    margins = DEVIATIONS_95 * np.nan_to_num(measured.each_stderr[rows.shown])
    rows.draw(ax, sizes, GREY, color=BLUE, xerr=margins)
    ax.axvline(1, color=GREY, ls="--")
    ax.set(xlabel="held-out error (1 is no better than the mean)", xlim=(0, None))
    return ax
