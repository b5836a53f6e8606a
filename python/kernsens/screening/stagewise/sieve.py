"""Screens outputs on one table of runs: first on a few points, then on more, and at last on all."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Floats, Indices, Mask
from kernsens._core import LEVELS
from kernsens.models.inputs.scaled import sampled_rows, spreads
from kernsens.runs.design.balance import Balance
from kernsens.runs.design.dependence import Dependence, dependent_pairs, linked_sets
from kernsens.runs.design.families import equal_but_for_one
from kernsens.runs.design.survey import Survey
from kernsens.screening.stagewise.census import Census
from kernsens.screening.stagewise.modes import Levels, Modes
from kernsens.screening.stagewise.points import Points
from kernsens.screening.stagewise.proofs import find_proofs
from kernsens.screening.stagewise.rivals import rivals
from kernsens.screening.stagewise.scales import evened
from kernsens.screening.stagewise.search import Search
from kernsens.screening.stagewise.stage import Found, Response

MOST_DENSE = 1500  # points, on which the tests are exact

_FIRST_POINTS = 256
_TUNING_POINTS = 128, 256  # on the first points, and on more
_LEVEL_POINTS = 2**13
_DITHER = 2e-6  # of the output's spread. Below that the process's own rounding would be tested.
_DISTINCT, _DISTINCT_ON_LEVELS = 0.8, 5  # values of a continuous output: per point, and in all
_SETTLED, _SURE = 1e-10, 1e-6  # p-values: that more points can't overturn, and hardly will
_DENSE_SHARE = 0.1  # of the level, beside the test on all points


class Sifted(NamedTuple):
    pvalues: Floats  # of each variable
    alike: list[tuple[int, ...]]  # sets of variables that the runs can't tell apart


@dataclass(frozen=True)
class Sieve:
    survey: Survey
    members: tuple[tuple[int, ...], ...]  # the columns of each variable
    dependences: list[Dependence]
    constant: Mask  # of each column
    _rows: Indices  # of the points for the exact tests, at random
    _rungs: list[Points]
    _census: Census | None

    @classmethod
    def of(
        cls, survey: Survey, members: tuple[tuple[int, ...], ...], scheduler: Scheduler = SERIAL
    ) -> "Sieve":
        table, balance, relation = survey.points, survey.balance, survey.relation
        sample = table.take(np.union1d(sampled_rows(table.n, _LEVEL_POINTS), _extremes(survey)))
        modes = Modes.of(sample)
        rows = sampled_rows(table.n, MOST_DENSE)
        rows = rows[_shuffled(modes.levels_of(table.take(rows)))]
        sizes = [_FIRST_POINTS] * (len(rows) > 1.5 * _FIRST_POINTS) + [len(rows)]
        family, rungs = survey.families, []
        for some in (rows[:size] for size in sizes):
            levels = modes.levels_of(points := table.take(some))
            kin = None if family is None else family[some]
            rungs.append(
                Points(points, members, modes.standardised(levels), levels, relation, kin, balance)
            )
        census = None
        if table.n > len(rows):
            kin = np.arange(table.n) if relation and family is None else family
            census = Census.of(table, modes, kin, balance, scheduler)
        dependences, constant = dependent_pairs(survey, scheduler), np.isinf(modes.edges[:, 0])
        return cls(survey, members, dependences, constant, rows, rungs, census)

    def sift(self, y: Floats, scheduler: Scheduler = SERIAL) -> Sifted:
        """`y` has a value for each run."""
        response, proven = self._response(y), self._proven(y)
        found: Found = ()
        near = None
        for points, tuning in zip(self._rungs, _TUNING_POINTS, strict=False):
            search = Search(points, response.take(self._rows[: points.n]), proven, tuning, near)
            found = search.run(found)
            pvalues, near = search.pvalues(found), search.stage(found).tuned
            proven |= {v: pvalues[v] for v in found if pvalues[v] < _SETTLED and self._is_free(v)}
        alike = rivals(search, found, self.dependent_variables)
        if self._census:
            sure = tuple(v for v in found if pvalues[v] < _SURE)
            columns = search.points.columns_of(sure)
            ranked = [j for j in search.stage(found).strongest() if j in columns]
            of_columns = self._census.pvalues(
                response.values, ranked, search.stage(found).misfit, scheduler
            )
            on_all = np.array([of_columns[list(own)].min() * len(own) for own in self.members])
            on_all[[*sure, *proven]] = 1
            pvalues = np.minimum(pvalues / _DENSE_SHARE, np.minimum(on_all / (1 - _DENSE_SHARE), 1))
        for variables in alike:
            pvalues[list(variables)] = np.minimum(pvalues[list(variables)], pvalues[variables[0]])
        return Sifted(np.maximum(pvalues, np.finfo(float).tiny), alike)

    def _response(self, y: Floats) -> Response:
        y = evened(y)
        y = (y - y.mean()) / (spreads(y[:, None])[0] or 1.0)
        scatter = None
        if repeats := self.survey.repeats:
            means = repeats.means(y[None])[0]
            y, scatter = means, repeats.means(np.square(y - means[repeats.point])[None])[0]
        dither = np.random.default_rng(0).standard_normal(len(y))
        dither[self._rows] = dither[np.sort(self._rows)]  # whatever the order of the runs
        on_levels = self.survey.balance is Balance.ORTHOGONAL  # where any output has few values
        fewest = _DISTINCT_ON_LEVELS if on_levels else _DISTINCT * len(self._rows)
        continuous = len(np.unique(y[self._rows])) > fewest
        return Response(y + _DITHER * dither, scatter, continuous)

    def _proven(self, y: Floats) -> dict[int, float]:
        repeats = self.survey.repeats
        if not self._pairs or (repeats and (y != y[repeats.first][repeats.point]).any()):
            return {}
        active, idle = map(set, find_proofs(self._pairs, y[repeats.first] if repeats else y))
        return {
            v: 0.0 if active & set(own) else 1.0
            for v, own in enumerate(self.members)
            if active & set(own) or idle >= set(own)
        }

    @cached_property
    def _pairs(self) -> list[Indices]:
        survey = self.survey
        wanted = survey.has_ties and (survey.relation or not self._census)
        return list(equal_but_for_one(survey.points)) if wanted else []

    @cached_property
    def dependent_variables(self) -> list[set[int]]:
        owner = {j: v for v, own in enumerate(self.members) for j in own}
        sets = linked_sets(self.dependences, len(owner))
        return [{owner[j] for j in columns.tolist()} for columns in sets]

    def _is_free(self, v: int) -> bool:
        """Whether it can't be standing in for another."""
        survey = self.survey
        return not (
            survey.relation or survey.balance or any(v in s for s in self.dependent_variables)
        )


def _extremes(survey: Survey) -> Indices:
    """Rows that show the other value of a switch, if it is too rare for a sample to."""
    table = survey.points
    if table.n <= _LEVEL_POINTS:
        return np.empty(0, np.intp)
    sample = table.by_column(sampled_rows(table.n, _LEVEL_POINTS))
    flat = [table.columns[j] for j in np.flatnonzero(sample.min(axis=1) == sample.max(axis=1))]
    return np.array([at for column in flat for at in (column.argmin(), column.argmax())], np.intp)


def _shuffled(levels: Levels) -> Indices:
    """An order that looks random, and is the same whatever the order of rows and columns."""
    rng = np.random.default_rng(0)
    keys = rng.integers(2**40, size=LEVELS)[levels].sum(axis=1)
    return np.argsort(keys, kind="stable")[rng.permutation(len(keys))]
