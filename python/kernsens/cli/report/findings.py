"""What a command found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import kernsens as ks
from kernsens._base.result import Columns, printable, text_table
from kernsens.loading import AnyModel

Screening = ks.ANOVAResult | ks.HSICResult


@dataclass(frozen=True)
class Findings:
    result: Screening | AnyModel  # which gives the plots
    title: str
    table: Columns
    conclusions: list[str]
    record: Callable[[], dict[str, Any]]  # for JSON
    lead: Sequence[str] = ()  # what the reader must know before anything else
    digits: int = 4
    most_printed: int | None = None

    def text(self) -> str:
        title = "\n".join(map(printable, [*self.lead, *self.title.splitlines()]))
        table = text_table(self.table, self.most_printed, self.digits)
        return "\n\n".join(
            filter(None, [title, table, "\n".join(map(printable, self.conclusions))])
        )
