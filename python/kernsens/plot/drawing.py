"""What the plots share: colours, rows of inputs, heat maps, and names that stay plain text."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from kernsens._base.result import shortened
from kernsens._base.types import Floats, Indices
from kernsens._base.validate import DEVIATIONS_95, integer

BLUE, ORANGE, GREY = "#2b6ca3", "#e08a1e", "#8a8f98"
ROUNDING = 1e-16  # the floor of a log scale, relative to its top
MOST_LEVELS = 12  # that are named along an axis
_LONGEST_LABEL, _LONGEST_KEY, _LONGEST_TICK, _LONGEST_LEVEL = 48, 14, 24, 12
_JITTER = 0.22


class Bars(NamedTuple):
    label: str
    sizes: Floats
    errors: Floats | None = None
    colour: str = BLUE

    def of_output(self, output: Any) -> "Bars":
        errors = None if self.errors is None else self.errors[output]
        return self._replace(sizes=self.sizes[output], errors=errors)


class Rows(NamedTuple):
    shown: Indices  # the inputs that have a row each, from the top
    rest: Indices  # those that share the last row

    def draw(self, ax: Axes, sizes: Floats, tick: str, offset: float = 0, **bars: Any) -> Any:
        """A bar in each row, which it returns, and marks of the colour `tick` in the last."""
        last = len(self.shown) + offset
        drawn = ax.barh(np.arange(len(self.shown)) + offset, sizes[self.shown], **bars)
        ax.plot(sizes[self.rest], np.full(len(self.rest), last), "|", color=tick, alpha=0.6)
        return drawn

    def draw_series(self, ax: Axes, series: Sequence[Bars]) -> list[Any]:
        """Side by side in each row, with any 95% intervals."""
        drawn, height = [], 0.8 / len(series)
        for s, bars in enumerate(series):
            style = {"height": height, "color": bars.colour, "label": bars.label}
            if bars.errors is not None:
                style |= {"xerr": DEVIATIONS_95 * bars.errors[self.shown], "error_kw": {"lw": 0.9}}
            offset = (s - (len(series) - 1) / 2) * height
            drawn.append(self.draw(ax, bars.sizes, bars.colour, offset, **style))
        if len(series) > 1:
            ax.legend(loc="lower right", frameon=False)
        return drawn


def new_axes() -> Axes:
    import matplotlib.pyplot as plt  # which a caller with an Axes of their own may do without

    return plt.figure(layout="constrained").add_subplot()


def largest(sizes: Floats, most: int) -> Indices:
    return np.argsort(-sizes, kind="stable")[: integer("most", most)]


def label_rows(
    ax: Axes, names: Sequence[str], sizes: Floats, most: int, by_size: bool = True
) -> Rows:
    """A row for each of the largest, in that order or in their own, and one for the rest."""
    shown = largest(sizes, most) if by_size else np.sort(largest(sizes, most))
    rest = np.setdiff1d(range(len(names)), shown)
    labels = [names[j] for j in shown] + [f"{len(rest)} others"] * bool(len(rest))
    name_ticks(ax.yaxis, range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.spines[["top", "right"]].set_visible(False)
    return Rows(shown, rest)


def heat_map(
    ax: Axes,
    table: Floats,
    names: list[str],
    label: str,
    opacity: Floats | None = None,
    edges: Floats | None = None,
) -> None:
    """`edges` are those of the columns, if they are uneven."""
    alpha = None if opacity is None else opacity[:, None] * np.ones(table.shape)
    top = np.nan_to_num(table).max(initial=1e-12)  # a scale needs some length
    style: dict[str, Any] = {"cmap": "Blues", "alpha": alpha, "vmin": 0, "vmax": top}
    image: Any
    if edges is None:
        image = ax.imshow(table, aspect="auto", interpolation="nearest", **style)
    else:
        image = ax.pcolormesh(
            edges, np.arange(len(table) + 1) - 0.5, table, rasterized=True, **style
        )
        ax.invert_yaxis()
    ax.figure.colorbar(image, ax=ax, label=label)
    name_ticks(ax.yaxis, range(len(names)), names)


def name_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(shortened(x, _LONGEST_LABEL), parse_math=False, usetex=False)
    ax.set_ylabel(shortened(y), parse_math=False, usetex=False)
    ax.spines[["top", "right"]].set_visible(False)


def plain_legend(ax: Axes) -> None:
    """Beside the axes. Labels start with a space, or Matplotlib would hide those like "_a"."""
    for text in ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False).get_texts():
        text.set(
            text=shortened(text.get_text().strip(), _LONGEST_KEY), parse_math=False, usetex=False
        )


def name_levels(axis: Any, labels: Sequence[object], **style: Any) -> None:
    """At 0, 1, 2 and so on; of many, only some."""
    shown = range(0, len(labels), -(-len(labels) // MOST_LEVELS))
    name_ticks(axis, shown, [shortened(str(labels[k]), _LONGEST_LEVEL) for k in shown], **style)


def scattered(runs: Iterable[object], labels: Sequence[object]) -> Floats:
    """The place of each run's label, a little apart from the others there."""
    codes = {str(label): code for code, label in enumerate(labels)}
    places = [codes[str(label)] for label in runs]
    return np.random.default_rng(len(codes)).uniform(-_JITTER, _JITTER, len(places)) + places


def name_ticks(axis: Any, places: Any, names: Sequence[str], **style: Any) -> None:
    labels = [shortened(name, _LONGEST_TICK) for name in names]
    axis.set_ticks(places, labels, parse_math=False, usetex=False, **style)
