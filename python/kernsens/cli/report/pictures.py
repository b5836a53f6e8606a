"""The pictures that only a report has."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

import kernsens as ks
from kernsens._base.types import Floats, Mask
from kernsens.models.decisions.effects import grid_of
from kernsens.models.decisions.risk import chances_given
from kernsens.models.inputs.scaled import sampled_rows
from kernsens.plot.drawing import (
    BLUE,
    GREY,
    MOST_LEVELS,
    ORANGE,
    Bars,
    label_rows,
    name_axes,
    name_levels,
    scattered,
)

_MOST_DOTS, _MOST_CURVES, _GRID = 600, 60, 20


def histogram(y: pd.Series, event: ks.Exceedance | None, ax: Axes) -> None:
    if y.dtype.kind == "f":
        counts, edges = np.histogram(y, int(np.clip(np.sqrt(len(y)) * 1.5, 5, 50)))
        ax.stairs(counts, edges, fill=True, color=BLUE)
    else:
        common = y.value_counts().iloc[:MOST_LEVELS]
        ax.bar(range(len(common)), common.to_numpy(), color=BLUE)
        name_levels(ax.xaxis, list(common.index), rotation=40)
    if event:
        ax.axvline(event.threshold, color=ORANGE, label="threshold")
        ax.legend(frameon=False)
    name_axes(ax, str(y.name), "runs")


def curves(values: Floats, times: Floats, name: str, ax: Axes) -> None:
    order = np.argsort(times)
    some = values[sampled_rows(len(values), _MOST_CURVES)][:, order]
    ax.plot(times[order], some.T, color=BLUE, lw=0.6, alpha=0.4)
    name_axes(ax, "time", name)


def failures(inputs: pd.DataFrame, failed: Mask, ax: Axes) -> None:
    """Over one input or two."""
    places = [
        _places(inputs[name], axis)
        for name, axis in zip(inputs, (ax.xaxis, ax.yaxis), strict=False)
    ]
    if len(places) == 1:
        places.append(scattered(failed, [False, True]))
        ax.set_yticks([0, 1], ["succeeded", "failed"])
    _dots(ax, np.array(places), failed, ("succeeded", "failed"))
    name_axes(ax, *[*map(str, inputs), ""][:2])


def drivers(of_y: ks.ScreenResult, of_event: ks.ScreenResult, most: int, ax: Axes) -> None:
    sizes = np.maximum(of_event.sobol_total, 1e-3 * of_y.sobol_total)
    rows = label_rows(ax, of_y.names, sizes, min(most, max(int((sizes > 0).sum()), 1)))
    series = [
        Bars("the event", of_event.sobol_total, of_event.sobol_total_stderr, ORANGE),
        Bars("the output", of_y.sobol_total, of_y.sobol_total_stderr),
    ]
    rows.draw_series(ax, series)
    ax.set(xlabel="total share of the variance", xlim=(0, min(ax.get_xlim()[1], 1.02)))


def risk_map(
    model: ks.Emulator, event: ks.Exceedance, inputs: pd.DataFrame, inside: Mask, ax: Axes
) -> None:
    """Over one input or two, given in some runs, of which those `inside` are in the event."""
    outcome, columns = (
        model._outcome(None),
        np.array([model.names.index(name) for name in map(str, inputs)]),
    )
    grids = [grid_of(outcome, j, _GRID) for j in columns]
    values = np.stack(np.meshgrid(*grids), axis=-1).reshape(-1, len(grids))
    chances = chances_given(outcome, event, columns, values, np.random.default_rng(0))
    places = []
    for name, j, grid, axis in zip(inputs, columns, grids, (ax.xaxis, ax.yaxis), strict=False):
        places.append(_places(inputs[name], axis, outcome.population.labels[j]))
        if outcome.population.marginals[j].logarithmic and grid[-1] > 10 * grid[0]:
            ax.set(**{f"{'x' if axis is ax.xaxis else 'y'}scale": "log"})
    if len(grids) == 1:
        ax.plot(
            grids[0], chances, "o" if outcome.population.labels[columns[0]] else "-", color=ORANGE
        )
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        name_axes(ax, str(inputs.columns[0]), "probability")
        return
    table = chances.reshape(len(grids[1]), -1)
    image = ax.pcolormesh(*grids, table, cmap="Oranges", vmin=0, vmax=max(table.max(), 1e-6))
    ax.figure.colorbar(image, ax=ax, label="probability", format=PercentFormatter(1))
    _dots(ax, np.array(places), inside, ("other runs", "runs in the event"), "black")
    name_axes(ax, *map(str, inputs))


def _places(column: pd.Series, axis: Any, labels: list[Any] | None = None) -> Floats:
    """Its numbers; or its labels' places, a little apart, with those labels on the axis."""
    if column.dtype.kind == "f":
        return column.to_numpy()
    name_levels(axis, labels := labels or sorted(set(column)))
    return scattered(column, labels)


def _dots(
    ax: Axes, places: Floats, marked: Mask, labels: tuple[str, str], colour: str = ORANGE
) -> None:
    plain: dict[str, Any] = {"marker": ".", "color": GREY, "ms": 3, "mew": 0}
    crosses: dict[str, Any] = {"marker": "x", "color": colour, "ms": 4}
    for rows, label, style in (~marked, labels[0], plain), (marked, labels[1], crosses):
        own = places[:, rows]
        ax.plot(*own[:, sampled_rows(own.shape[1], _MOST_DOTS)], ls="", label=label, **style)
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), borderaxespad=0)
