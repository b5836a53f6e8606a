"""Plots of the active variables: what they are made of, and how the output follows them."""

import math
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kernsens._base.docstrings import other_parameters_from
from kernsens._base.result import Result
from kernsens._base.validate import integer
from kernsens.plot.drawing import BLUE, DEVIATIONS_95, GREY, ORANGE, label_rows, new_axes, short
from kernsens.runs.table import position
from kernsens.subspaces.parts import Training
from kernsens.subspaces.results import ActiveSubspace, Subspace

_MOST_RUNS = 3000  # more only hide one another
_CURVE_POINTS, _GRID_SIDE, _CONTOURS = 200, 60, 12


@other_parameters_from(Result.plot)
def eigenvector(
    value: ActiveSubspace, ax: Axes | None = None, *, index: int = 0, most: int = 20
) -> Axes:
    """The weights of the scaled inputs in one eigenvector.

    Parameters
    ----------
    value : ActiveSubspace
        A linear subspace.
    index : int, default 0
        Which eigenvector, from 0.
    most : int, default 20
        How many of the heaviest inputs get a row each. The rest share the last row.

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
    rows = label_rows(ax, value.names, np.abs(weights), most)
    rows.draw(ax, weights, GREY, color=np.where(weights[rows.shown] > 0, BLUE, ORANGE))
    ax.axvline(0, color="black", lw=0.6)
    ax.set_xlabel(f"weight in active variable {index + 1}")
    return ax


@other_parameters_from(Result.plot)
def summary(value: Subspace, ax: Axes | None = None, *, output: int | str = 0) -> Axes:
    """The runs against one or two active variables, with the fitted surface.

    Of more than two, the first two are shown without the surface. A model that was saved without
    its runs shows the surface alone, there with the other active variables at mid-range.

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
    value._fitted()  # or it says why there is no surface
    names = value.output_names or []
    o, ax = position(names, output, "output"), ax or new_axes()
    if runs := value._training:
        every = math.ceil(len(runs.y) / _MOST_RUNS)
        runs = Training(runs.active[::every], runs.y[::every, o])
    ax.set_xlabel("active variable 1")
    draw = _curve if value.dim == 1 else _contours
    draw(ax, value, runs, o, short(names[o]))
    return ax


def _curve(ax: Axes, value: Subspace, runs: Training | None, output: int, name: str) -> None:
    if runs:
        ax.plot(runs.active[:, 0], runs.y, ".", color=GREY, ms=4, label="runs")
    low, high = value._fitted().extent[:, 0]
    x = np.linspace(low, high, _CURVE_POINTS)
    responses = value._responder(value._has_deviation())(x[:, None])  # all means, then deviations
    mean, *deviation = responses[:, output :: len(value.output_names or [])].T
    ax.plot(x, mean, color=BLUE, label="surface")
    for half in DEVIATIONS_95 * np.array(deviation):
        ax.fill_between(x, mean - half, mean + half, color=BLUE, alpha=0.2, lw=0, label="95%")
    ax.set_ylabel(name, parse_math=False)
    ax.legend(frameon=False)


def _contours(ax: Axes, value: Subspace, runs: Training | None, output: int, name: str) -> None:
    if value.dim == 2 or not runs:
        extent = value._fitted().extent
        sides = np.linspace(extent[0, :2], extent[1, :2], _GRID_SIDE).T
        grid = np.stack(np.broadcast_arrays(*np.meshgrid(*sides), *extent.mean(0)[2:]), axis=-1)
        means = value._responder(False)(grid.reshape(-1, value.dim))
        mean = means[:, output].reshape(_GRID_SIDE, _GRID_SIDE)
        shown = runs.y if runs else mean
        levels = np.linspace(shown.min(), shown.max() + 1e-300, _CONTOURS)  # rising, even from 0
        draw = partial(ax.contour, linewidths=0.8) if runs else ax.contourf
        colours: Any = draw(sides[0], sides[1], mean, levels, cmap="viridis")
    if runs:
        colours = ax.scatter(runs.active[:, 0], runs.active[:, 1], s=12, c=runs.y, cmap="viridis")
    ax.set_ylabel("active variable 2")
    ax.figure.colorbar(colours, ax=ax).set_label(name, parse_math=False)
