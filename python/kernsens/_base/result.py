"""What every result has in common: it is frozen, and shows as a table, a dict or a frame."""

import html
import inspect
import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kernsens._base.docstrings import complete_section

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Columns: TypeAlias = dict[str, Sequence[Any] | NDArray[Any]]

Block: TypeAlias = list[str] | Columns  # sentences, or a table

_WIDTH = 80  # of what is printed
_MOST_ROWS = 120
_LONGEST_NAME, _SHORTEST_NAME = 32, 8
_BLOCK_DIGITS = 3


@dataclass(frozen=True, repr=False, eq=False)
class Result(ABC):
    """Subclasses are declared with the same dataclass options."""

    # The plots lie a storey above all results, so the package sets this when it is imported.
    _draw: ClassVar[Callable[["Result", "Axes | None"], "Axes"]]

    def __init_subclass__(cls) -> None:
        """Each class describes its own fields, and shows its parents' too."""
        names = [name for base in cls.__mro__[::-1] for name in inspect.get_annotations(base)]
        properties = [name for name in dir(cls) if isinstance(getattr(cls, name, None), property)]
        complete_section(cls, "Attributes", names + properties, cls.__mro__[1:])

    def __post_init__(self) -> None:
        for value in vars(self).values():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, np.ndarray):
                    item.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Result.__post_init__(self)

    @abstractmethod
    def _title(self) -> str:
        """What was computed, from how many runs and how."""

    @abstractmethod
    def _columns(self) -> Columns:
        """The table, with its row labels first."""

    def to_dict(self) -> dict[str, Any]:
        """The public fields as JSON-ready values. NaN becomes None."""
        return _public_fields(self)

    def to_frame(self) -> "pd.DataFrame":
        """The table as a pandas frame, indexed by its labels."""
        import pandas as pd

        columns = self._columns()
        labels = list(takewhile(lambda name: isinstance(columns[name][0], str), columns))
        return pd.DataFrame(columns).set_index(labels or list(columns)[:1])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the natural plot of this result; needs the `plot` extra.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.
        """
        return Result._draw(self, ax)

    def __repr__(self) -> str:
        return f"{self._title()}\n{text_table(self._columns(), _MOST_ROWS)}"

    def _repr_html_(self) -> str:
        return html_table(self._title(), self._columns(), _MOST_ROWS)


def printable(text: str) -> str:
    """The text with control characters spelt out, so that a terminal won't act on them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def shortened(name: str, most: int = _LONGEST_NAME) -> str:
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - (most + 1) // 2 :]}"


def as_text(block: Block) -> str:
    """Within 80 columns, if shortening a table's labels can achieve that."""
    if isinstance(block, list):
        return "\n".join(textwrap.fill(printable(s), _WIDTH, break_on_hyphens=False) for s in block)
    (label, names), *others = block.items()
    room = _WIDTH - 2 - max(map(len, text_table(dict(others), None, _BLOCK_DIGITS).splitlines()))
    names = [shortened(name, max(room, _SHORTEST_NAME)) for name in names]
    return text_table(block | {label: names}, None, _BLOCK_DIGITS)


def as_html(block: Block) -> str:
    if isinstance(block, list):
        text = html.escape(printable(" ".join(block)))
        return f'<p class="tex2jax_ignore mathjax_ignore">{text}</p>'
    return html_table("", block, None, _BLOCK_DIGITS)


def text_table(columns: Columns, most_rows: int | None = None, digits: int = 4) -> str:
    rows, note = _cells(columns, most_rows, digits)
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    pads = [str.ljust if isinstance(c[0], str) else str.rjust for c in columns.values()]
    lines = [
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
        for row in rows
    ]
    return "\n".join([*map(str.rstrip, lines), *note])


def html_table(
    caption: str, columns: Columns, most_rows: int | None = None, digits: int = 4
) -> str:
    kinds = [' class="text"' * isinstance(column[0], str) for column in columns.values()]

    def line(tag: str, cells: list[str]) -> str:
        each = zip(kinds, map(html.escape, cells), strict=False)
        return "<tr>" + "".join(f"<{tag}{kind}>{cell}</{tag}>" for kind, cell in each) + "</tr>"

    (header, *rows), note = _cells(columns, most_rows, digits)
    body = "\n".join(line("td", row) for row in [*rows, *([text] for text in note)])
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{html.escape(caption)}</caption>\n'
        f"<thead>{line('th', header)}</thead>\n<tbody>{body}</tbody></table>"
    )


def _cells(
    columns: Columns, most_rows: int | None, digits: int
) -> tuple[list[list[str]], list[str]]:
    """The header and rows as text, and a note on the rows left out."""
    body = list(zip(*(column[:most_rows] for column in columns.values()), strict=True))
    hidden = len(next(iter(columns.values()))) - len(body)
    rows = [[_cell(value, digits) for value in row] for row in [tuple(columns), *body]]
    return rows, [f"... and {hidden} more rows"] if hidden else []


def _cell(value: object, digits: int) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else printable(str(value))


def _public_fields(value: Any) -> dict[str, Any]:
    names = [field.name for field in fields(value) if not field.name.startswith("_")]
    return {name: plain(getattr(value, name)) for name in names}


def plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return {"type": type(value).__name__, **_public_fields(value)}
    return value if isinstance(value, str | int | None) else repr(value)
