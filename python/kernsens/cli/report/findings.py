"""What a command found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import kernsens as ks
from kernsens._base.result import Block, Columns, as_text, printable, text_table
from kernsens.loading import AnyModel

Screened = ks.ScreenResult | ks.ANOVAResult | ks.HSICResult


@dataclass(frozen=True)
class Findings:
    result: Screened | AnyModel  # which gives the plots
    title: str
    table: Columns
    conclusions: list[str]
    record: Callable[[], dict[str, Any]]  # for JSON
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
