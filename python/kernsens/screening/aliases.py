"""Keeps the aliases of a balanced design out of HSIC.

There an unused input can equal a product of others in some pattern, and so share their effect. A
stagewise search tells the two apart. An input must pass its test too, and those that don't are set
aside from the ANOVA's product.
"""

from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats
from kernsens.runs.design.survey import Survey
from kernsens.screening.inference.selection import benjamini_hochberg
from kernsens.screening.inputs.study import Part, PartResult
from kernsens.screening.inputs.variables import Variables
from kernsens.screening.stagewise.outputs import Outputs, sift
from kernsens.screening.stagewise.search import LEVEL
from kernsens.screening.stagewise.sieve import Sieve

# A weight this small leaves the other inputs' terms as if the kernel were absent. Its own terms and
# their errors are in proportion to it, so that it still has a test.
_ASIDE = 1e-5


class Aliases(NamedTuple):
    pvalues: Floats  # (outputs, variables), of the stagewise search

    @classmethod
    def of(
        cls, part: Part, inputs: Variables, survey: Survey, scheduler: Scheduler
    ) -> "Aliases | None":
        """`part` has all the runs, repeats included."""
        is_balanced = survey.checked and survey.balance
        return cls.searched(part, inputs, survey, scheduler) if is_balanced else None

    @classmethod
    def searched(
        cls, part: Part, inputs: Variables, survey: Survey, scheduler: Scheduler
    ) -> "Aliases":
        y, count = part.observed, part.outputs.count  # what matters to a target matters to y
        each = [y.select([k]) for k in range(count)] if count == y.d else [y]
        sieve = Sieve.of(survey, inputs.members, scheduler)
        sifted = sift(sieve, [Outputs.of(own, own, None) for own in each], scheduler)
        pvalues = np.array([own.pvalues for own in sifted])
        # To HSIC, an input that follows an influential one is no false selection.
        for linked in sieve.dependent_variables:
            pvalues[:, list(linked)] = pvalues[:, list(linked)].min(axis=1, keepdims=True)
        return cls(pvalues)

    def applied(self, result: PartResult) -> PartResult:
        """With no p-value below the search's."""
        return result.with_fields(
            {k: np.maximum(p, self.pvalues) for k, p in result.pvalues().items()}
        )

    @property
    def factors(self) -> Floats:
        """On each variable's weight in the product."""
        kept = np.asarray(benjamini_hochberg(self.pvalues, LEVEL).any(axis=0))
        kept[self.pvalues.min(axis=0).argmin()] = True
        return np.where(kept, 1.0, _ASIDE)
