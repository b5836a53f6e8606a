"""A file with what the user has said about reading it, and the table found there."""

import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from kernsens._base.types import Indices
from kernsens._base.validate import listing

_FEW = 10


@dataclass(frozen=True)
class Source:
    path: Path
    alone: bool  # whether the command reads no other table
    expected: Sequence[str] = ()  # names that tell the header from a title
    prefix: str = "x"  # for columns that have no name
    verbatim: bool = False  # whether cells that look like numbers may be wanted as labels
    likely_decimal: str | None = None  # for when the file leaves it open
    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: Collection[int] = ()
    sheet: str | None = None
    encoding: str | None = None

    def option(self, *choices: str) -> str:
        """As they must be typed to reach this file."""
        scope = "" if self.alone else f"--for {shlex.quote(str(self.path))} "
        return " or ".join(scope + choice for choice in choices)

    def mending(self, lines: Sequence[int], runs: int) -> str:
        """Advice on faulty lines, which may be passed over if they are few among the `runs`."""
        skip = self.option(f"--skip {','.join(map(str, lines))}")
        return "mend it" + f", or pass over it with {skip}" * (len(lines) <= min(_FEW, runs // 2))


@dataclass(frozen=True)
class Sheet:
    source: Source
    table: pa.Table  # text, unless the file has types or the cells are plain fractions
    lines: Indices  # where each run stands, from 1
    unit: str = "row"  # what the file calls a line
    named: bool = True
    decimal: str = "."
    notes: list[str] = field(default_factory=list)


def distinct(names: list[str]) -> list[str]:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"more than one column is named {listing(repeated)}")
    return [name or f"Unnamed: {j}" for j, name in enumerate(names)]
