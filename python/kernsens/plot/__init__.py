"""Plots of results. Each function draws on a matplotlib Axes, or on a new one, and returns it.

With many inputs, the `most` influential get a row each and the rest share the last row.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kernsens._base.result import Result, printable
from kernsens._base.types import Floats, Indices
from kernsens._base.validate import integer
from kernsens.kernel_analysis.spectrum import KernelSpectrum
from kernsens.kernels import Sobolev
from kernsens.runs.table import position
from kernsens.screening.results import (
    ANOVAResult,
    DependenceSpectrum,
    HSICResult,
    InteractionResult,
    Screening,
    ShapleyResult,
)
from kernsens.subspaces.results import ActiveSubspace, Subspace

__all__ = [
    "dependence_spectrum",
    "eigenfunctions",
    "eigenvalues",
    "eigenvector",
    "indices",
    "interactions",
    "pvalues",
    "result",
    "summary",
]

_BLUE, _ORANGE, _GREY = "#2b6ca3", "#e08a1e", "#8a8f98"
_MOST_POINTS = 3000
_LONGEST_NAME = 32


def result(value: Result, ax: Axes | None = None) -> Axes:
    """The natural plot of any result, as `value.plot()` draws it."""
    match value:
        case HSICResult() | ANOVAResult() | ShapleyResult():
            return indices(value, ax)
        case InteractionResult():
            return interactions(value, ax)
        case DependenceSpectrum():
            return dependence_spectrum(value, ax)
        case Subspace() if value._response and value.dim <= 2:
            return summary(value, ax)
        case Subspace() | KernelSpectrum():
            return eigenvalues(value, ax)
    raise TypeError(f"there is no plot of {type(value).__name__}")


def indices(
    value: HSICResult | ANOVAResult | ShapleyResult,
    ax: Axes | None = None,
    *,
    output: int | str | None = None,
    most: int = 20,
) -> Axes:
    """Bars with 95% intervals. A `per_output` result is a map, unless an output is named."""
    series: list[tuple[str, Floats, Floats | None]]
    if isinstance(value, ANOVAResult):
        series = [
            ("total order", value.total_order, value.total_order_stderr),
            ("first order", value.first_order, value.first_order_stderr),
        ]
    elif isinstance(value, HSICResult):
        series = [("R2-HSIC", value.r2, None)]
    else:
        series = [("Shapley effect", value.shapley, None)]
    ax = ax or _new_axes()
    if value.output_names is not None and output is None:
        label, table, _ = series[0]
        shown = _largest(np.nan_to_num(table).max(axis=0), most)
        _heat_map(ax, table[:, shown].T, [value.names[j] for j in shown], label)
        some = np.unique(np.linspace(0, len(table) - 1, 12).round().astype(int))
        _name_ticks(ax.xaxis, some, [value.output_names[o] for o in some], rotation=90)
        return ax

    row = _row(value, output)
    shown, rest = _rows(ax, value.names, series[0][1][row], most)
    height = 0.8 / len(series)
    for s, ((label, sizes, errors), colour) in enumerate(
        zip(series, (_BLUE, _ORANGE), strict=False)
    ):
        places = np.arange(len(shown) + 1) + (s - (len(series) - 1) / 2) * height
        spread = None if errors is None else 1.96 * errors[row][shown]
        style: dict[str, Any] = {"xerr": spread, "error_kw": {"lw": 0.9}, "label": label}
        ax.barh(places[:-1], sizes[row][shown], height, color=colour, **style)
        ax.plot(sizes[row][rest], np.full(len(rest), places[-1]), "|", color=colour, alpha=0.6)
    ax.axvline(0, color="black", lw=0.6)
    ax.set_xlabel("share of the joint HSIC" if len(series) > 1 else series[0][0])
    if len(series) > 1:
        ax.legend(loc="lower right", frameon=False)
    return ax


def pvalues(
    value: HSICResult | ANOVAResult,
    ax: Axes | None = None,
    *,
    output: int | str | None = None,
    fdr: float | None = None,
    fwer: float | None = None,
    most: int = 20,
) -> Axes:
    """The p-values that `selected` goes by, with the selected inputs in colour."""
    chosen, row = value.selected(fdr, fwer=fwer), _row(value, output)
    table = value.total_order_pvalue if isinstance(value, ANOVAResult) else value.pvalue
    assert table is not None
    table = np.nan_to_num(table, nan=1.0)  # of an output that doesn't vary
    p, ax = np.maximum(table[row], 1e-16), ax or _new_axes()
    shown, rest = _rows(ax, value.names, -table[row], most)
    picked = np.isin(value.names, chosen[row])
    places = np.full(len(p), len(shown))
    places[shown] = range(len(shown))
    for mask, colour, label in (picked, _BLUE, "selected"), (~picked, _GREY, "not selected"):
        ax.plot(p[mask], places[mask], "o", color=colour, ms=4 if len(rest) else 6, label=label)
    ax.set(xscale="log", xlim=(min(p.min(), 1e-3) / 3, 1.5))
    ax.set_xlabel("p-value" + " (drawn no lower than 1e-16)" * bool(p.min() <= 1e-16))
    ax.legend(loc="lower left", frameon=False)
    return ax


def interactions(value: InteractionResult, ax: Axes | None = None, *, most: int = 20) -> Axes:
    """A map of the pairs among the inputs that interact most; bars if the subsets aren't pairs."""
    ax = ax or _new_axes()
    if any(len(subset) != 2 for subset in value.subsets):
        shown, rest = _rows(ax, [" × ".join(s) for s in value.subsets], value.index, most)
        ax.barh(range(len(shown)), value.index[shown], color=_BLUE)
        ax.plot(value.index[rest], np.full(len(rest), len(shown)), "|", color=_BLUE)
        ax.set_xlabel("share of the joint HSIC")
        return ax
    place = {name: j for j, name in enumerate(value.names)}
    i, j = np.array([[place[name] for name in pair] for pair in value.subsets]).T
    table = np.full((len(place), len(place)), np.nan)
    table[i, j] = table[j, i] = value.index
    shown = _largest(np.nan_to_num(table).max(axis=0), most)
    names = [value.names[j] for j in shown]
    _heat_map(ax, table[np.ix_(shown, shown)], names, "share of the joint HSIC")
    _name_ticks(ax.xaxis, range(len(names)), names, rotation=90)
    return ax


def dependence_spectrum(
    value: DependenceSpectrum, ax: Axes | None = None, *, most: int = 20
) -> Axes:
    """Each input's shares by mode. Inputs that aren't significant are faded: theirs are noise."""
    ax, shown = ax or _new_axes(), _largest(value.hsic, most)
    opacity = np.where(value.pvalue[shown] <= 0.05 / len(value.names), 1.0, 0.15)
    names = [value.names[j] for j in shown]
    _heat_map(ax, value.share[shown], names, "share of the input's HSIC", opacity)
    modes = range(value.share.shape[1])
    shapes = {0: "1\nmonotone", 1: "2\nU"}
    ax.set_xticks(modes, [shapes.get(j, str(j + 1)) for j in modes])
    ax.set_xlabel("mode")
    return ax


def eigenfunctions(kernel: Sobolev, ax: Axes | None = None, *, n_modes: int = 4) -> Axes:
    """The first Mercer modes of a Sobolev kernel."""
    ax, x = ax or _new_axes(), np.linspace(0, 1, 401)
    labels = [f"λ{j} = {value:.3g}" for j, value in enumerate(kernel.eigenvalues(n_modes), 1)]
    for curve, label in zip(kernel.eigenfunctions(x, n_modes).T, labels, strict=True):
        ax.plot(x, curve, label=label)
    ax.set(xlabel="x", ylabel="eigenfunction", title=f"Sobolev kernel of order {kernel.order}")
    ax.legend(ncols=2, frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.15))
    return ax


def eigenvalues(
    value: Subspace | KernelSpectrum, ax: Axes | None = None, *, most: int = 20
) -> Axes:
    """On a log scale, with the bootstrap's intervals and the cut after `dim`."""
    ax, floor = ax or _new_axes(), 1e-16 * value.eigenvalues.max()
    values = np.maximum(value.eigenvalues[: integer("most", most)], floor)
    modes = np.arange(1, len(values) + 1)
    ax.semilogy(modes, values, "o-", color=_BLUE)
    if isinstance(value, ActiveSubspace) and value.eigenvalue_intervals is not None:
        low, high = np.maximum(value.eigenvalue_intervals[:most].T, floor)
        ax.fill_between(modes, low, high, color=_BLUE, alpha=0.25, lw=0, label="95% bootstrap")
        ax.legend(frameon=False)
    if isinstance(value, Subspace) and value.dim < len(values):
        ax.axvline(value.dim + 0.5, color=_GREY, ls="--")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="index", ylabel="eigenvalue")
    return ax


def eigenvector(
    value: ActiveSubspace, ax: Axes | None = None, *, index: int = 0, most: int = 20
) -> Axes:
    """The weights of the scaled inputs in one eigenvector, counted from 0."""
    if not isinstance(value, ActiveSubspace):
        raise TypeError(
            f"only an ActiveSubspace has eigenvectors that weigh the inputs; got "
            f"{type(value).__name__}. Try plot.summary or plot.eigenvalues"
        )
    weights = value.eigenvectors[:, integer("index", index, 0, len(value.names) - 1)]
    ax = ax or _new_axes()
    shown, rest = _rows(ax, value.names, np.abs(weights), most)
    ax.barh(range(len(shown)), weights[shown], color=np.where(weights[shown] > 0, _BLUE, _ORANGE))
    ax.plot(weights[rest], np.full(len(rest), len(shown)), "|", color=_GREY)
    ax.axvline(0, color="black", lw=0.6)
    ax.set_xlabel(f"weight in active variable {index + 1}")
    return ax


def summary(value: Subspace, ax: Axes | None = None, *, output: int | str = 0) -> Axes:
    """The runs against one or two active variables, with the fitted surface.

    Of more than two, the first two are shown without the surface. A model that was saved without
    its runs shows the surface alone, there with the other active variables at mid-range.
    """
    extent, names = value._fitted().extent, value.output_names or []
    o, ax = position(names, output, "output"), ax or _new_axes()
    active, y = np.empty((0, value.dim)), np.empty(0)
    if training := value._training:
        every = -(-len(training.y) // _MOST_POINTS)
        active, y = training.active[::every], training.y[::every, o]
    axes = np.linspace(extent[0], extent[1], 200 if value.dim == 1 else 60).T
    ax.set_xlabel("active variable 1")
    if value.dim == 1:
        if training:
            ax.plot(active[:, 0], y, ".", color=_GREY, ms=4, label="runs")
        with_std = value._has_deviation()
        mean, *deviation = value._responder(with_std)(axes.T)[:, o :: len(names)].T
        ax.plot(axes[0], mean, color=_BLUE, label="surface")
        for half in 1.96 * np.array(deviation):
            ax.fill_between(
                axes[0], mean - half, mean + half, color=_BLUE, alpha=0.2, lw=0, label="95%"
            )
        ax.set_ylabel(_short(names[o]), parse_math=False)
        ax.legend(frameon=False)
        return ax
    if value.dim == 2 or not training:
        grid = np.stack(np.broadcast_arrays(*np.meshgrid(*axes[:2]), *extent.mean(0)[2:]), axis=-1)
        mean = value._responder(False)(grid.reshape(-1, value.dim))[:, o].reshape(grid.shape[:2])
        shown = y if training else mean
        levels = np.linspace(shown.min(), shown.max() + 1e-300, 12)
        draw = partial(ax.contour, linewidths=0.8) if training else ax.contourf
        colours: Any = draw(axes[0], axes[1], mean, levels, cmap="viridis")
    if training:
        colours = ax.scatter(active[:, 0], active[:, 1], 12, y, cmap="viridis")
    ax.set_ylabel("active variable 2")
    ax.figure.colorbar(colours, ax=ax).set_label(_short(names[o]), parse_math=False)
    return ax


def _new_axes() -> Axes:
    import matplotlib.pyplot as plt

    figure: Figure = plt.figure(layout="constrained")
    return figure.add_subplot()


def _row(value: Screening, output: int | str | None) -> Any:
    if value.output_names is None:
        return slice(None)
    return position(value.output_names, output or 0, "output")


def _largest(sizes: Floats, most: int) -> Indices:
    return np.argsort(-sizes, kind="stable")[: integer("most", most)]


def _rows(ax: Axes, names: Sequence[str], sizes: Floats, most: int) -> tuple[Indices, Indices]:
    """Label a row for each of the largest, and one for the rest; returns both sets."""
    shown = _largest(sizes, most)
    rest = np.setdiff1d(range(len(names)), shown)
    labels = [names[j] for j in shown] + [f"{len(rest)} others"] * bool(len(rest))
    _name_ticks(ax.yaxis, range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.spines[["top", "right"]].set_visible(False)
    return shown, rest


def _heat_map(
    ax: Axes, table: Floats, names: list[str], label: str, opacity: Floats | None = None
) -> None:
    alpha = None if opacity is None else opacity[:, None] * np.ones(table.shape)
    top = np.nan_to_num(table).max(initial=1e-12)
    image = ax.imshow(
        table, "Blues", aspect="auto", interpolation="nearest", alpha=alpha, vmin=0, vmax=top
    )
    ax.figure.colorbar(image, ax=ax, label=label)
    _name_ticks(ax.yaxis, range(len(names)), names)


def _name_ticks(axis: Any, places: Any, names: Sequence[str], **style: Any) -> None:
    axis.set_ticks(places, map(_short, names), parse_math=False, usetex=False, **style)


def _short(name: str) -> str:
    name, half = printable(name), _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"
