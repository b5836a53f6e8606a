"""What a command found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import kernsens as ks
from kernsens._base.result import Block, Columns, as_text, printable, text_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Screened = ks.ScreenResult | ks.ANOVAResult | ks.HSICResult


class Picture(NamedTuple):
    caption: str
    draw: Callable[["Axes"], object]
    small: bool = False
    rows: int = 0  # of bars, if its height should follow them


class Section(NamedTuple):
    """Of a report."""

    title: str
    sentences: Sequence[str]
    pictures: Sequence[Picture] = ()
    tables: Sequence[Columns] = ()
    folded: bool = False


@dataclass(frozen=True)
class Findings:
    title: str
    table: Columns
    conclusions: list[str]
    record: Callable[[], dict[str, Any]]  # for JSON
    story: Callable[[], list[Section]]  # for a report, the most important first
    lead: Sequence[str] = ()  # what the reader must know before anything else
    digits: int = 4
    most_printed: int | None = None
    printed: Sequence[Block] = ()  # in place of all that, on standard output

    def text(self) -> str:
        if self.printed:
            return "\n\n".join(map(as_text, self.printed))
        title = "\n".join(map(printable, [*self.lead, *self.title.splitlines()]))
        table = text_table(self.table, self.most_printed, self.digits)
        return "\n\n".join(
            filter(None, [title, table, "\n".join(map(printable, self.conclusions))])
        )
