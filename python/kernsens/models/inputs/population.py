"""The joint law of the inputs: their marginals, and how some sets of them are coupled.

A point is drawn as its levels, the probabilities that each marginal turns into a value.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from kernsens._base.schedule import SERIAL
from kernsens._base.types import Floats, Mask
from kernsens._base.validate import finite, listing
from kernsens.models.format import QUANTILE_SCORES, Entries
from kernsens.models.inputs.couplings import Copula, Rows, is_gaussian
from kernsens.models.inputs.domain import Domain, labelled, labels_of
from kernsens.models.inputs.marginals import Marginal, as_seen, marginals_of
from kernsens.models.inputs.scaled import sampled_rows
from kernsens.runs.design.dependence import dependent_pairs, linked_sets
from kernsens.runs.design.ranks import centred_ranks, unit_scores
from kernsens.runs.design.survey import Survey
from kernsens.runs.table import Table, position

_MOST_ROWS = 1000


class Population(NamedTuple):
    names: list[str]
    labels: list[list[Any]]  # as the `levels` of a `Domain`
    marginals: list[Marginal]
    couplings: list[Copula | Rows]

    @classmethod
    def of(cls, table: Table, laws: Sequence[Any], among: Mask | None = None) -> "Population":
        """A law of None is estimated. With `among`, it is that of some columns only."""
        survey, among = Survey.of(table), np.ones(table.d, bool) if among is None else among
        sets = linked_sets(dependent_pairs(survey, SERIAL), table.d)
        kept, place = np.flatnonzero(among).tolist(), among.cumsum() - 1
        table = survey.points.select(kept)
        marginals = marginals_of(table, [laws[j] for j in kept], survey.relation is not None)
        couplings: list[Copula | Rows] = []
        for columns in (place[own[among[own]]] for own in sets if among[own].sum() > 1):
            values = table.select(columns.tolist()).by_column(sampled_rows(table.n, _MOST_ROWS))
            rows = Rows(columns, centred_ranks(values).T + 0.5)
            scores = unit_scores(scipy.special.ndtri(rows.levels.T))
            if not any(len(marginals[j].shares) for j in columns) and is_gaussian(scores, values):
                couplings.append(rows.copula())
                continue
            couplings.append(rows)
            for j, column in zip(columns, values, strict=True):
                marginals[j] = as_seen(column)._replace(runs=0)
        return cls(list(table.names), labels_of(table), marginals, couplings)

    @classmethod
    def of_domain(cls, domain: Domain) -> "Population":
        marginals = [Marginal.of_domain(domain, j) for j in range(domain.d)]
        return cls(domain.names, domain.levels, marginals, [])

    @classmethod
    def read(cls, entries: Entries, group: str) -> "Population":
        names, labels, knots, logarithmic, bounded, runs, atoms, couplings = entries.group(group)
        marginals = []
        for j, own in enumerate(map(json.loads, atoms)):
            values, shares = np.array(own, float) if own else (knots[j], np.empty(0))
            marginals.append(Marginal(values, shares, logarithmic[j], bounded[j], int(runs[j])))
        restored: list[Copula | Rows] = [
            Rows(np.array(own["columns"], np.intp), np.array(own["levels"], float))
            if "levels" in own
            else Copula(
                np.array(own["columns"], np.intp),
                np.array(own["correlation"], float),
                int(own["runs"]),
            )
            for own in map(json.loads, couplings)
        ]
        return cls(names, [list(json.loads(own)) for own in labels], marginals, restored)

    def add_to(self, entries: Entries, group: str) -> None:
        laws, blank = self.marginals, np.full(len(QUANTILE_SCORES), np.nan)
        entries.add(
            group,
            self.names,
            list(map(json.dumps, self.labels)),
            [blank if len(law.shares) else law.knots for law in laws],
            *zip(*((law.logarithmic, law.bounded, law.runs) for law in laws), strict=True),
            [
                json.dumps([law.knots.tolist(), law.shares.tolist()] * bool(len(law.shares)))
                for law in laws
            ],
            [json.dumps(own._asdict(), default=np.ndarray.tolist) for own in self.couplings],
        )

    @property
    def d(self) -> int:
        return len(self.marginals)

    @property
    def is_estimated(self) -> bool:
        return bool(self.couplings) or any(law.runs for law in self.marginals)

    def coupled(self, kind: type | tuple[type, ...] = (Copula, Rows)) -> Mask:
        columns = [j for own in self.couplings if isinstance(own, kind) for j in own.columns]
        return np.isin(np.arange(self.d), columns)

    def anonymous(self) -> "Population":
        """Without any of the runs."""
        by_rows = zip(self.marginals, self.coupled(Rows), strict=True)
        return self._replace(
            marginals=[law.summarised() if own else law for law, own in by_rows],
            couplings=[own.copula() if isinstance(own, Rows) else own for own in self.couplings],
        )

    def draw(self, u: Floats) -> Floats:
        """Levels, from independent uniform numbers."""
        return self.given(u, u, np.ones(self.d, bool)) if self.couplings else u

    def given(self, levels: Floats, u: Floats, free: Mask) -> Floats:
        """With the `free` columns drawn anew, given the others."""
        out = np.where(free, u, levels)
        for coupling in self.couplings:
            if free[own := coupling.columns].any():
                out[:, own] = coupling.given(levels[:, own], u[:, own], free[own])
        return out

    def values(self, levels: Floats) -> Floats:
        each = zip(self.marginals, levels.T, strict=True)
        return np.column_stack([law.quantile(column) for law, column in each])

    def sample(self, u: Floats, fixed: Floats | None = None) -> Floats:
        """Values, given those of `fixed` that aren't NaN: one row, or one for each point."""
        if fixed is None or (free := np.isnan(np.atleast_2d(fixed)[0])).all():
            return self.values(self.draw(u))
        levels = np.column_stack(
            [law.level(x) for law, x in zip(self.marginals, np.atleast_2d(fixed).T, strict=True)]
        )
        return np.where(free, self.values(self.given(np.where(free, u, levels), u, free)), fixed)

    def point(self, given: Mapping[Any, Any]) -> Floats:
        """The values of some inputs, with NaN for the others."""
        point = np.full(self.d, np.nan)
        for key, value in given.items():
            j = position(self.names, key, "given")
            if not (labels := self.labels[j]):
                point[j] = finite(f"given {key!r}", value)
            elif codes := [
                k for k, own in enumerate(labels) if own == value or str(own) == str(value)
            ]:
                point[j] = codes[0]
            else:
                raise ValueError(
                    f"no run had {value!r} as {key!r}; its levels are {listing(labels)}"
                )
        return point

    def labelled(self, x: Floats) -> NDArray[Any]:
        return labelled(x, self.labels)

    def redrawn(self, rng: np.random.Generator) -> "Population":
        """As other runs might have shown it."""
        return self._replace(
            marginals=[law.redrawn(rng) for law in self.marginals],
            couplings=[coupling.redrawn(rng) for coupling in self.couplings],
        )


def unit_points(count: int, d: int, rng: np.random.Generator) -> Floats:
    """Scrambled Sobol' points, strictly inside the cube."""
    from scipy.stats import qmc  # which is slow to import

    return np.asarray(qmc.Sobol(d, bits=30, seed=rng).random(count) + 2.0**-31)
