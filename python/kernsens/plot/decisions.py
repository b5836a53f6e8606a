"""Plots of what a model says: its shares, effects, risks and optimum."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from kernsens._base.docstrings import other_parameters_from
from kernsens._base.result import Result, shortened
from kernsens._base.types import Data
from kernsens.models.decisions.results import Effects, Optimum, Risk, SobolIndices
from kernsens.plot.drawing import (
    BLUE,
    GREY,
    MOST_LEVELS,
    ORANGE,
    Bars,
    label_rows,
    name_axes,
    name_levels,
    new_axes,
    plain_legend,
    scattered,
)
from kernsens.runs.table import position

_MOST_CURVES = 8


@other_parameters_from(Result.plot)
def sobol(
    value: SobolIndices, ax: Axes | None = None, *, output: int | str = 0, most: int = 20
) -> Axes:
    """Bars of each input's share of the variance, with 95% intervals.

    Parameters
    ----------
    value : SobolIndices
        From a model's `sobol`.
    output : int or str, default 0
        Which output, by name or from 0.
    most : int, default 20
        How many of the most influential get a row each. The rest share the last row.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax, o = ax or new_axes(), position(value.output_names, output, "output")
    rows = label_rows(ax, value.names, np.atleast_2d(value.total_order)[o], most)
    series = (
        Bars("total", value.total_order, value.total_order_stderr),
        Bars("alone", value.first_order, value.first_order_stderr, ORANGE),
    )
    of_output = o if value.total_order.ndim > 1 else slice(None)
    rows.draw_series(ax, [bars.of_output(of_output) for bars in series])
    ax.set_xlabel("share of the variance")
    return ax


@other_parameters_from(Result.plot)
def effects(
    value: Effects,
    ax: Axes | None = None,
    *,
    input: str | None = None,
    runs: tuple[Data, Data] | None = None,
) -> Axes:
    """The mean output along the range of each of the leading inputs, with 95% bands.

    Parameters
    ----------
    value : Effects
        From a model's `effects`.
    input : str, optional
        To draw this one alone, in its own units.
    runs : (x, y), optional
        That input and the output in some runs, to draw behind it.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax = ax or new_axes()
    if input is None:
        for name in value.names[:_MOST_CURVES]:
            values, places = value.values[name], np.linspace(0, 1, len(value.values[name]))
            style = "o" if values.dtype == object else "-"
            (line,) = ax.plot(places, value.mean[name], style, label=f" {shortened(name)}")
            _band(ax, places, value, name, line.get_color())
            if values.dtype == object and len(values) <= MOST_LEVELS:
                for label, place, mean in zip(values, places, value.mean[name], strict=True):
                    side = "left" if place < 1 else "right"
                    text = f"  {shortened(str(label), 12)}  "
                    ax.text(place, mean, text, ha=side, va="center", parse_math=False)
        plain_legend(ax)
        name_axes(ax, "each input, from its least value to its greatest", value.output_name)
        return ax

    name = value.names[position(value.names, input, "input")]
    values = places = value.values[name]
    if are_labels := values.dtype == object:
        places = np.arange(len(values), dtype=float)
        slanted = {"rotation": 40, "ha": "right"} if len("".join(map(str, values))) > 24 else {}
        name_levels(ax.xaxis, list(values), **slanted)
    elif len(values) > 2 and values[0] > 0 and np.diff(values)[-1] > 10 * np.diff(values)[0]:
        ax.set_xscale("log")
    if runs is not None:
        x = scattered(runs[0], list(values)) if are_labels else np.asarray(runs[0])
        ax.plot(x, runs[1], ".", color=GREY, ms=3, alpha=0.5, mew=0)
    ax.plot(places, value.mean[name], "o" if are_labels else "-", color=BLUE, lw=2)
    _band(ax, places, value, name, BLUE)
    name_axes(ax, name, value.output_name)
    return ax


@other_parameters_from(Result.plot)
def risk(value: Risk, ax: Axes | None = None) -> Axes:
    """A probability with its 95% interval.

    Parameters
    ----------
    value : Risk
        From a model's `exceedance`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax, (low, high) = ax or new_axes(), value.interval
    label = f"{shortened(value.output_name, 14)} {value.event.side} {value.event.threshold:g}"
    rows, size = label_rows(ax, [label], np.ones(1), 1), np.array([value.probability])
    rows.draw(ax, size, BLUE, height=0.3, color=BLUE, xerr=[size - low, high - size])
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("probability")
    return ax


@other_parameters_from(sobol)
def optimum(value: Optimum, ax: Axes | None = None, *, most: int = 20) -> Axes:
    """Where in its range each input lies at an optimum.

    Parameters
    ----------
    value : Optimum
        From a model's `minimize` or `maximize`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax = ax or new_axes()
    rows = label_rows(ax, value.names, np.abs(value._places - 0.5), most, by_size=False)
    ax.hlines(range(len(rows.shown)), 0, 1, color=GREY, lw=1)
    ax.plot(value._places[rows.shown], range(len(rows.shown)), "o", color=BLUE)
    ax.set_xticks([0, 1], ["lower bound", "upper bound"])
    ax.set_title(value._title().removesuffix(", at"), parse_math=False, usetex=False)
    return ax


def _band(ax: Axes, places: Any, value: Effects, name: str, colour: Any) -> None:
    if value.values[name].dtype == object:
        ax.vlines(places, value.lower[name], value.upper[name], color=colour)
    else:
        ax.fill_between(
            places, value.lower[name], value.upper[name], color=colour, alpha=0.25, lw=0
        )
