"""How a stream's runs were chosen, judged by some that lie together. A sample would part them."""

from typing import NamedTuple

import numpy as np

from kernsens.runs.design.survey import Survey
from kernsens.runs.failures import any_of
from kernsens.runs.table import Table

_FEWEST_RUNS, _MOST_RUNS = 8, 4096
_FEW_REPEATS = 0.02  # a share of the runs, which changes no test of one input


class Arrangement(NamedTuple):
    """The names are those of `Design`."""

    related: str | None = None
    balanced: str | None = None
    repeated: bool = False

    @classmethod
    def of(cls, inputs: Table) -> "Arrangement":
        first = inputs.take(slice(_MOST_RUNS))
        first = first.take(np.flatnonzero(~any_of((gap.rows for gap in first.gaps()), first.n)))
        if first.n < _FEWEST_RUNS:
            return cls()
        survey = Survey.of(first)
        return cls(
            survey.relation and survey.relation.name.lower(),
            survey.balance and survey.balance.name.lower(),
            survey.points.n < (1 - _FEW_REPEATS) * first.n,
        )
