"""What was noticed about the runs, in words."""

from dataclasses import dataclass

from kernsens._base.result import as_text
from kernsens._base.validate import counted, listing
from kernsens.runs.design.balance import Balance
from kernsens.runs.design.relations import Relation

_MOST_SETS = 4  # that are spelt out


@dataclass(frozen=True, repr=False)
class Design:
    """What `screen` noticed about the runs. It prints as a few sentences.

    Parameters
    ----------
    runs, points : int
        The runs analysed, and the distinct points among them if any was run more than once.
    failed : int
        The runs that were left out.
    related : {"saltelli", "morris", "one_at_a_time", "scenarios", "chain", None}
        How runs were made from one another, if they were.
    balanced : {"quasi_random", "orthogonal", None}
        Whether the columns are more nearly orthogonal than chance would make them.
    dependent : list of list of str
        The sets of columns that clearly depend on each other.
    indistinguishable : list of list of str
        Sets of inputs of which any one explains the runs as well as another. All are selected.
    constant : list of str
        The columns that never vary, of which the runs can say nothing.
    """

    runs: int
    points: int
    failed: int
    related: str | None
    balanced: str | None
    dependent: list[list[str]]
    indistinguishable: list[list[str]]
    constant: list[str]

    def __repr__(self) -> str:
        return as_text(self._sentences())

    def _sentences(self) -> list[str]:
        return self._remarks() or [f"The {self.runs:,} runs look like independent draws."]

    def _remarks(self) -> list[str]:
        again = self.runs - self.points
        remarks = [
            self.failed and f"{counted(self.failed, 'failed run')} had to be left out.",
            again
            and f"The {self.runs:,} runs are at {self.points:,} distinct points, with "
            f"{counted(again, 'repeat')}.",
            self.related and f"The runs {Relation[self.related.upper()].value}.",
            self.balanced and f"The runs are {Balance[self.balanced.upper()].value}.",
            self.dependent and f"Some inputs are dependent: {named_sets(self.dependent)}.",
            self.indistinguishable
            and "The runs can't tell these inputs apart, so they are selected together: "
            f"{named_sets(self.indistinguishable)}.",
            self.constant and f"Nothing can be said of what is constant: {listing(self.constant)}.",
        ]
        return [remark for remark in remarks if isinstance(remark, str)]


def named_sets(sets: list[list[str]], most: int = _MOST_SETS) -> str:
    return listing((f"({listing(names, 2 * most)})" for names in sets), most)
