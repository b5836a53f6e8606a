"""What the plots share: colours, rows of inputs, heat maps, and names that stay plain text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from kernsens._base.result import shortened
from kernsens._base.types import Floats, Indices
from kernsens._base.validate import integer

BLUE, ORANGE, GREY = "#2b6ca3", "#e08a1e", "#8a8f98"
ROUNDING = 1e-16  # the floor of a log scale, relative to its top


class Rows(NamedTuple):
    shown: Indices  # the inputs that have a row each, from the top
    rest: Indices  # those that share the last row

    def draw(self, ax: Axes, sizes: Floats, tick: str, offset: float = 0, **bars: Any) -> Any:
        """A bar in each row, which it returns, and marks of the colour `tick` in the last."""
        last = len(self.shown) + offset
        drawn = ax.barh(np.arange(len(self.shown)) + offset, sizes[self.shown], **bars)
        ax.plot(sizes[self.rest], np.full(len(self.rest), last), "|", color=tick, alpha=0.6)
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
    ax: Axes, table: Floats, names: list[str], label: str, opacity: Floats | None = None
) -> None:
    alpha = None if opacity is None else opacity[:, None] * np.ones(table.shape)
    top = np.nan_to_num(table).max(initial=1e-12)  # a scale needs some length
    image = ax.imshow(
        table, "Blues", aspect="auto", interpolation="nearest", alpha=alpha, vmin=0, vmax=top
    )
    ax.figure.colorbar(image, ax=ax, label=label)
    name_ticks(ax.yaxis, range(len(names)), names)


def name_ticks(axis: Any, places: Any, names: Sequence[str], **style: Any) -> None:
    axis.set_ticks(places, map(shortened, names), parse_math=False, usetex=False, **style)
