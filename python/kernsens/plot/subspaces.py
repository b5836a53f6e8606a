"""Plots of the active variables: what they are made of, and how the output follows them."""

import math
from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kernsens._base.docstrings import other_parameters_from
from kernsens._base.result import Result, shortened
from kernsens._base.types import Floats
from kernsens._base.validate import DEVIATIONS_95, choice, integer
from kernsens.models.surface import Surface
from kernsens.plot.drawing import BLUE, GREY, ORANGE, label_rows, new_axes
from kernsens.runs.table import position
from kernsens.subspaces.results import ActiveSubspace, Subspace, Training

_MOST_RUNS = 3000  # more only hide one another
_MOST_ROWS = {"size": 20, "inputs": 60}
_MOST_CURVES = 6
_CURVE_POINTS, _GRID_SIDE, _CONTOURS = 200, 60, 12


@other_parameters_from(Result.plot)
def eigenvector(
    value: ActiveSubspace,
    ax: Axes | None = None,
    *,
    index: int = 0,
    most: int | None = None,
    order: str = "size",
) -> Axes:
    """The weights of the scaled inputs in one eigenvector, with any bootstrap intervals.

    Parameters
    ----------
    value : ActiveSubspace
        A linear subspace.
    index : int, default 0
        Which eigenvector, from 0.
    most : int, optional
        How many of the heaviest inputs get a row each; the rest share the last row. By default
        20, or 60 in the inputs' order.
    order : {"size", "inputs"}
        The heaviest first, or as the inputs come, which shows a pattern along a shape or a field.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(value, ActiveSubspace):
        raise TypeError(
            f"only an ActiveSubspace has eigenvectors that weigh the inputs; got "
            f"{type(value).__name__}. Try plot.summary or plot.eigenvalues"
        )
    weights = value.eigenvectors[:, integer("index", index, 0, len(value.names) - 1)]
    ax = ax or new_axes()
    usual = _MOST_ROWS[choice("order", order, _MOST_ROWS)]
    rows = label_rows(
        ax, value.names, np.abs(weights), usual if most is None else most, order == "size"
    )
    rows.draw(ax, weights, GREY, color=np.where(weights[rows.shown] > 0, BLUE, ORANGE))
    if value.eigenvector_intervals is not None and index < value.dim:
        low, high = value.eigenvector_intervals[rows.shown, index].T
        ax.hlines(range(len(low)), low, high, color="black", lw=1, label="95% bootstrap")
        ax.legend(frameon=False)
    if len(rows.shown) > _MOST_ROWS["size"]:
        ax.tick_params(axis="y", labelsize=max(260 / len(rows.shown), 4))
    ax.axvline(0, color="black", lw=0.6)
    ax.set_xlabel(f"weight in active variable {index + 1}")
    return ax


@other_parameters_from(Result.plot)
def summary(value: Subspace, ax: Axes | None = None, *, output: int | str = 0) -> Axes:
    """The runs against one or two active variables, with the fitted surface.

    Of more than two, the first two are shown without the surface. A model that was saved without
    its runs shows the surface alone, there with the other active variables at mid-range and
    categorical inputs at their first level. With one active variable, levels get a curve each.

    Parameters
    ----------
    value : ActiveSubspace or NonlinearSubspace
        A subspace that was found with `y`.
    output : int or str, default 0
        Which output, by name or from 0.

    Returns
    -------
    matplotlib.axes.Axes
    """
    value._predictor()  # or it says why there is no surface
    names = value.output_names or []
    o, ax = position(names, output, "output"), ax or new_axes()
    if runs := value._training:
        every = math.ceil(len(runs.y) / _MOST_RUNS)
        runs = Training(runs.active[::every], runs.y[::every, o])
    ax.set_xlabel("active variable 1")
    draw = _curve if value.dim == 1 else _contours
    draw(ax, value, runs, o, shortened(names[o]))
    return ax


def _curve(ax: Axes, value: Subspace, runs: Training | None, output: int, name: str) -> None:
    if runs:
        ax.plot(runs.active[:, 0], runs.y, ".", color=GREY, ms=4, label="runs")
    predictor, (low, high) = value._predictor(calibrated=True), _extent(value)[:, 0]
    x = np.linspace(low, high, _CURVE_POINTS)
    levels = [list(enumerate(labels)) for labels in value._domain.levels if labels]
    for number, setting in enumerate(islice(product(*levels), _MOST_CURVES)):
        columns = np.column_stack(np.broadcast_arrays(x, *(code for code, _ in setting)))
        mean, colour = predictor.surface.mean(columns)[:, output], f"C{number}" if levels else BLUE
        label = shortened(", ".join(str(label) for _, label in setting)) or "surface"
        ax.plot(x, mean, color=colour, label=f" {label}")  # a leading _ would hide it
        if isinstance(predictor.surface, Surface) and not levels:  # whose bands would hide all
            half = DEVIATIONS_95 * predictor.deviation(columns)[:, output]
            ax.fill_between(x, mean - half, mean + half, color=colour, alpha=0.2, lw=0, label="95%")
    ax.set_ylabel(name, parse_math=False)
    for text in ax.legend(frameon=False).get_texts():
        text.set_parse_math(False)


def _contours(ax: Axes, value: Subspace, runs: Training | None, output: int, name: str) -> None:
    codes = np.zeros(value._domain.categorical.sum())
    if value.dim + len(codes) == 2 or not runs:
        extent = _extent(value)
        sides = np.linspace(extent[0, :2], extent[1, :2], _GRID_SIDE).T
        grid = np.stack(np.broadcast_arrays(*np.meshgrid(*sides), *extent.mean(0)[2:], *codes), -1)
        means = value._predictor().surface.mean(grid.reshape(_GRID_SIDE**2, -1))
        mean = means[:, output].reshape(_GRID_SIDE, _GRID_SIDE)
        shown = runs.y if runs else mean
        levels = np.linspace(shown.min(), shown.max() + 1e-300, _CONTOURS)  # rising, even from 0
        draw = partial(ax.contour, linewidths=0.8) if runs else ax.contourf
        colours: Any = draw(sides[0], sides[1], mean, levels, cmap="viridis")
    if runs:
        colours = ax.scatter(runs.active[:, 0], runs.active[:, 1], s=12, c=runs.y, cmap="viridis")
    ax.set_ylabel("active variable 2")
    ax.figure.colorbar(colours, ax=ax).set_label(name, parse_math=False)


def _extent(value: Subspace) -> Floats:
    assert value._extent is not None  # as there is a surface
    return value._extent
