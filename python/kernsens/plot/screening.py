"""Plots of which inputs matter."""

from itertools import compress
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kernsens._base.docstrings import other_parameters_from
from kernsens._base.result import Result, shortened
from kernsens.plot.drawing import (
    BLUE,
    GREY,
    ORANGE,
    ROUNDING,
    Bars,
    heat_map,
    label_rows,
    largest,
    name_ticks,
    new_axes,
    plain_legend,
)
from kernsens.plot.times import over_outputs
from kernsens.runs.table import position
from kernsens.screening.convergence import Convergence
from kernsens.screening.results import (
    ANOVAResult,
    DependenceSpectrum,
    HSICResult,
    InteractionResult,
    Screening,
    Selection,
    ShapleyResult,
)
from kernsens.screening.screen_result import ScreenResult

_SHARE = "share of the joint HSIC"
_PALE = 0.3
_MOST_CURVES = 8


@other_parameters_from(Result.plot, Selection.selected)
def indices(
    value: ScreenResult | HSICResult | ANOVAResult | ShapleyResult,
    ax: Axes | None = None,
    *,
    output: int | str | None = None,
    fdr: float | None = None,
    fwer: float | None = None,
    most: int = 20,
) -> Axes:
    """Bars of the inputs' indices, with any 95% intervals. Those not selected are pale.

    Parameters
    ----------
    value : ScreenResult, HSICResult, ANOVAResult or ShapleyResult
        The indices; of `screen`, the Sobol' shares of the inputs that it selected.
    output : int or str, optional
        Which output of a `per_output` result, by name or from 0. By default, a map of them all.
    most : int, default 20
        How many of the most influential get a row each. The rest share the last row.

    Returns
    -------
    matplotlib.axes.Axes
    """
    axis = _SHARE
    if isinstance(value, ScreenResult):
        axis, series = (
            "share of the variance",
            [
                Bars("total", value.sobol_total, value.sobol_total_stderr),
                Bars("alone", value.sobol_first, value.sobol_first_stderr, ORANGE),
            ],
        )
    elif isinstance(value, ANOVAResult):
        series = [
            Bars("total order", value.total_order, value.total_order_stderr),
            Bars("first order", value.first_order, value.first_order_stderr, ORANGE),
        ]
    elif isinstance(value, HSICResult):
        series = [Bars("R2-HSIC", value.r2)]
    else:
        series = [Bars("Shapley effect", value.shapley)]
    ax, first = ax or new_axes(), series[0]
    if value.output_names is not None and output is None:
        over_outputs(
            ax, first.sizes, value.names, value.output_names, value.times, first.label, most
        )
        return ax

    of_output = _output_index(value, output)
    leading = value._sizes() if isinstance(value, Selection) else first.sizes
    sizes = np.nan_to_num(leading[of_output])
    pale = np.zeros(len(sizes), bool)
    if isinstance(value, Selection) and value._evidence() is not None:
        pale = ~value._passing(fdr, fwer)[of_output]
    if isinstance(value, ScreenResult):  # whose other inputs have no bars
        most = min(most, max(int((~pale).sum()), 1))
    rows = label_rows(ax, value.names, sizes - pale * (1 + np.ptp(sizes)), most)
    for drawn in rows.draw_series(ax, [bars.of_output(of_output) for bars in series]):
        for bar in compress(drawn, pale[rows.shown]):
            bar.set_alpha(_PALE)
    ax.axvline(0, color="black", lw=0.6)
    ax.set_xlabel(
        (axis if len(series) > 1 else first.label)
        + " (pale: not selected)" * bool(pale[rows.shown].any())
    )
    return ax


@other_parameters_from(indices)
def pvalues(
    value: Selection,
    ax: Axes | None = None,
    *,
    output: int | str | None = None,
    fdr: float | None = None,
    fwer: float | None = None,
    most: int = 20,
) -> Axes:
    """The p-values that `selected` goes by, with the selected inputs in colour.

    Parameters
    ----------
    value : ScreenResult, HSICResult or ANOVAResult
        A result with a test.
    output : int or str, optional
        Which output of a `per_output` result, by name or from 0. By default, the first.

    Returns
    -------
    matplotlib.axes.Axes
    """
    chosen, of_output = value.selected(fdr, fwer=fwer), _output_index(value, output)
    table = value._evidence()
    assert table is not None
    p = np.nan_to_num(table[of_output], nan=1.0)  # of an output that doesn't vary
    ax = ax or new_axes()
    rows = label_rows(ax, value.names, -p, most)
    p, picked = np.maximum(p, ROUNDING), np.isin(value.names, chosen[of_output])
    places, size = np.full(len(p), len(rows.shown)), 4 if len(rows.rest) else 6
    places[rows.shown] = range(len(rows.shown))
    ax.plot(p[picked], places[picked], "o", color=BLUE, ms=size, label="selected")
    ax.plot(p[~picked], places[~picked], "o", color=GREY, ms=size, label="not selected")
    ax.set(xscale="log", xlim=(min(p.min(), 1e-3) / 3, 1.5))
    ax.set_xlabel("p-value" + f" (drawn no lower than {ROUNDING})" * bool(p.min() <= ROUNDING))
    ax.legend(loc="lower left", frameon=False)
    return ax


@other_parameters_from(indices)
def interactions(value: InteractionResult, ax: Axes | None = None, *, most: int = 20) -> Axes:
    """A map of the pairs among the inputs that interact most; bars if the subsets aren't pairs.

    Parameters
    ----------
    value : InteractionResult
        From `hsic_interactions`.
    most : int, default 20
        How many inputs the map has, or how many subsets get a bar each.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax = ax or new_axes()
    if any(len(subset) != 2 for subset in value.subsets):
        rows = label_rows(ax, [" × ".join(s) for s in value.subsets], value.index, most)
        rows.draw(ax, value.index, BLUE, color=BLUE)
        ax.set_xlabel(_SHARE)
        return ax
    place = {name: j for j, name in enumerate(value.names)}
    i, j = np.array([[place[name] for name in pair] for pair in value.subsets]).T
    table = np.full((len(place), len(place)), np.nan)
    table[i, j] = table[j, i] = value.index
    shown = largest(np.nan_to_num(table).max(axis=0), most)
    names = [value.names[j] for j in shown]
    heat_map(ax, table[np.ix_(shown, shown)], names, _SHARE)
    name_ticks(ax.xaxis, range(len(names)), names, rotation=90)
    return ax


@other_parameters_from(indices)
def dependence_spectrum(
    value: DependenceSpectrum, ax: Axes | None = None, *, most: int = 20
) -> Axes:
    """Each input's shares by mode. Inputs that aren't selected are faded: theirs are noise.

    Parameters
    ----------
    value : DependenceSpectrum
        From `dependence_spectrum`.
    most : int, default 20
        How many of the most influential inputs are shown.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax, shown = ax or new_axes(), largest(value.hsic, most)
    opacity = np.where(value._passing()[shown], 1.0, 0.15)
    names = [value.names[j] for j in shown]
    heat_map(ax, value.share[shown], names, "share of the input's HSIC", opacity)
    modes = range(value.share.shape[1])
    shapes = {0: "1\nmonotone", 1: "2\nU"}
    ax.set_xticks(modes, [shapes.get(j, str(j + 1)) for j in modes])
    ax.set_xlabel("mode")
    return ax


@other_parameters_from(Result.plot)
def convergence(value: Convergence, ax: Axes | None = None) -> Axes:
    """The largest total shares, and what the selected inputs explain, against the runs used.

    Parameters
    ----------
    value : Convergence
        From `ScreenResult.convergence`. An input's line starts where it is first selected.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax = ax or new_axes()
    ax.plot(value.runs, value.explained, "k--", label="explained")
    totals = np.where(value.selection, value.sobol_total, np.nan)
    for j in largest(value.sobol_total[-1], _MOST_CURVES):
        if value.selection[-1, j]:
            ax.plot(value.runs, totals[:, j], "o-", ms=4, label=f" {shortened(value.names[j])}")
    ax.set(xscale="log", xlabel="runs", ylabel="share of the variance", ylim=(-0.03, 1.03))
    ax.set_xticks(value.runs, [f"{runs:,}" for runs in value.runs])
    ax.minorticks_off()
    ax.spines[["top", "right"]].set_visible(False)
    plain_legend(ax)
    return ax


def _output_index(value: Screening, output: int | str | None) -> Any:
    """What picks one output's values from a field, which has an axis of outputs if `per_output`."""
    if value.output_names is None:
        return slice(None)
    return position(value.output_names, output or 0, "output")
