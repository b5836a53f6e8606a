"""A map of the inputs' influence over many outputs, along their true times if they have any."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from kernsens._base.result import shortened
from kernsens._base.types import Floats
from kernsens.plot.drawing import heat_map, largest, name_ticks

_MOST_NAMED_OUTPUTS = 12


def over_outputs(
    ax: Axes,
    sizes: Floats,
    names: Sequence[str],
    outputs: Sequence[str],
    times: Floats | None,
    label: str,
    most: int,
) -> None:
    """`sizes` are (outputs, inputs). Each variable of a curve gets rows of its own."""
    peaks = np.nan_to_num(sizes).max(axis=0)
    steps = 0 if times is None else len(np.unique(times))
    if times is None or steps < 2:
        shown = largest(peaks, min(most, max(int(np.count_nonzero(peaks)), 1)))
        heat_map(ax, sizes[:, shown].T, [names[j] for j in shown], label)
        named = np.unique(np.linspace(0, len(sizes) - 1, _MOST_NAMED_OUTPUTS).round().astype(int))
        name_ticks(ax.xaxis, named, [outputs[o] for o in named], rotation=90)
        return
    count, order = len(times) // steps, np.argsort(times[:steps])
    shown = largest(peaks, max(min(most // count, int(np.count_nonzero(peaks))), 1))
    table = np.vstack([own[order][:, shown].T for own in np.split(sizes, count)])
    variables = [
        f" on {shortened(name.partition('[')[0], 10)}" * (count > 1) for name in outputs[::steps]
    ]
    padded = np.pad(times[order], 1, "edge")
    rows = [names[j] + variable for variable in variables for j in shown]
    heat_map(ax, table, rows, label, edges=(padded[1:] + padded[:-1]) / 2)
    ax.set_xlabel("time")
