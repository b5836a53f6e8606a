"""What a command found."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import kernsens as ks
from kernsens._base.result import Columns, printable, text_table

Screening = ks.ANOVAResult | ks.HSICResult
Model = ks.ActiveSubspace | ks.NonlinearSubspace


@dataclass(frozen=True)
class Findings:
    result: Screening | Model  # which gives the plots
    title: str
    table: Columns
    conclusions: list[str]
    record: Callable[[], dict[str, Any]]  # for JSON
    digits: int = 4
    most_printed: int | None = None

    def text(self) -> str:
        title = "\n".join(map(printable, self.title.splitlines()))
        table = text_table(self.table, self.most_printed, self.digits)
        return "\n\n".join([title, table, "\n".join(map(printable, self.conclusions))])
