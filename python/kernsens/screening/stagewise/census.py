"""The same tests on very many points, in linear time, once a sample has shown the main inputs.

Their process is fitted on a sample too, and its error is then a smooth function of those inputs,
which another input may follow. So points are sorted into regions of them, residuals are regressed
on them again within each, and a score's variance comes from its sums over whole units of points.
"""

from dataclasses import dataclass

import numpy as np

from kernsens._base.costs import COSTS
from kernsens._base.schedule import Scheduler, checkpoint, spans
from kernsens._base.types import Floats, Indices, Mask
from kernsens.models.process.fitting import SURFACE
from kernsens.models.surface import Examples, Surface, fit_surface
from kernsens.runs.design.balance import Balance
from kernsens.runs.design.ranks import unit_scores
from kernsens.runs.table import Table
from kernsens.screening.inference.selection import benjamini_hochberg
from kernsens.screening.stagewise.modes import LOW_MODES, Levels, Modes
from kernsens.screening.stagewise.scales import evened
from kernsens.screening.stagewise.scores import MOST_PARTNERS, SPREAD_SHARE, feature_shares
from kernsens.screening.stagewise.search import LEVEL
from kernsens.screening.stagewise.tails import systematic, tail, tempered

_FITTED_POINTS, _COMPARED_POINTS = 2**13, 2**16
_UNITS, _POINTS_PER_CONTROL = 256, 25
_SPLIT_COLUMNS = 4
_CLIPPED = 25  # residuals on either side, lest a few wild ones hide all else
_STRIP = 2**14
_FOLLOWS = 4.0  # a score between two inputs
_LEADER_MODES = 4


@dataclass(frozen=True)
class Census:
    table: Table
    modes: Modes  # standardised
    levels: Levels
    family: Indices | None  # of each point, if points are related
    balance: Balance | None

    @classmethod
    def of(
        cls,
        table: Table,
        modes: Modes,
        family: Indices | None,
        balance: Balance | None,
        scheduler: Scheduler,
    ) -> "Census":
        levels, strips = np.empty((table.n, table.d), np.uint8), spans(table.n, _STRIP)
        places = iter(strips)
        scheduler.each(
            Modes.levels_of,
            ((modes.select(np.arange(0)), table.take(rows)) for rows in strips),
            lambda part: np.copyto(levels[next(places)], part),
            count=len(strips),
            seconds=COSTS.gather * levels.size,
            label="Levels",
        )
        return cls(table, modes.standardised(levels), levels, family, balance)

    def pvalues(self, y: Floats, found: list[int], misfit: float, scheduler: Scheduler) -> Floats:
        """Of each column given those `found`, which come strongest first and get 0."""
        fitted = self._fitted(y, found, scheduler)
        residuals = y - fitted
        residuals = np.clip(
            residuals, *np.quantile(residuals, [0, 1] + np.array([1, -1]) * _CLIPPED / len(y))
        )
        pvalues = np.zeros(self.table.d)
        controls: list[int] = []
        tested = np.delete(np.arange(self.table.d), found)
        while len(tested):
            pvalues[tested] = self._tested(
                tested, residuals, fitted, found, controls, misfit, scheduler
            )
            passing = tested[benjamini_hochberg(pvalues, LEVEL)[tested]]
            leaders, tested = self._leaders_and_followers(passing[np.argsort(pvalues[passing])])
            controls = controls + leaders
        return pvalues

    def _fitted(self, y: Floats, found: list[int], scheduler: Scheduler) -> Floats:
        if not found:
            return np.zeros(len(y))
        counts = np.array([len(self.table.levels[j] or ()) for j in found])
        x = self.table.select(found).by_column()
        x[counts == 0] = [evened(column) for column in x[counts == 0]] or 0
        rows, fitted = self._sample(_FITTED_POINTS), np.empty((len(y), 1))
        surface = fit_surface(Examples(x.T[rows], counts, y[rows, None]), SURFACE)[0]
        scheduler.fill(
            fitted,
            _fill_means,
            spans(len(y), max(_STRIP // max(counts.sum() // 64, 1), 1)),
            lambda strip: (surface, x.T[strip]),
            seconds=len(y) * surface.seconds(False),
            label="Residuals",
            blas=True,
        )
        return fitted[:, 0]

    def _tested(
        self,
        columns: Indices,
        residuals: Floats,
        fitted: Floats,
        found: list[int],
        controls: list[int],
        misfit: float,
        scheduler: Scheduler,
    ) -> Floats:
        n, sheets = self.table.n, np.flatnonzero(np.isin(self.modes.column, columns))
        modes, partners = self.modes.select(sheets), self._numbers(found[:MOST_PARTNERS], LOW_MODES)
        others = [self._numbers(found[MOST_PARTNERS:], 1), self._numbers(controls, _LEADER_MODES)]
        given = np.hstack([partners, *others])
        count = 2 ** int(
            np.log2(np.clip(n / (_POINTS_PER_CONTROL * (2 + given.shape[1])), 1, _UNITS))
        )
        order, unit = self._units(found)
        regions = np.split(order, np.searchsorted(unit, np.arange(1, count) * _UNITS // count))
        units = np.split(unit, np.cumsum(list(map(len, regions)))[:-1])
        sizes = np.abs(residuals - np.median(residuals))
        common = self.modes, sheets, given, partners.shape[1]
        parts = scheduler.map(
            _region_sums,
            (
                (
                    *common,
                    self.levels[rows],
                    np.array([residuals[rows], sizes[rows], fitted[rows]]),
                    own,
                )
                for rows, own in zip(regions, units, strict=True)
                if len(rows)
            ),
            count=sum(map(bool, map(len, regions))),
            seconds=COSTS.gather * n * len(sheets),
            label="All runs",
            blas=True,
        )
        sums, squares, energies, fourths = (sum(each) for each in zip(*parts, strict=True))
        energies = np.maximum(energies, 1e-150)
        z = sums / np.sqrt(np.maximum(squares, energies[:, None]))
        of_weights = (n * fourths / energies**2)[:, None]
        z = tempered(z, modes.kurtosis[:, None], of_weights, n)
        exposed = self._follow(sheets, found) | bool(self.balance)
        z[exposed] /= np.sqrt(systematic(misfit, n))
        shares = feature_shares(modes, len(energies) - 1) * (1 - SPREAD_SHARE)
        alone = ~(exposed | self._follow(sheets, controls)) & (self.family is None)
        of_spread = feature_shares(modes, 2)[:, 1:] * SPREAD_SHARE * alone[:, None, None]
        shares = np.concatenate([shares, of_spread], axis=1)
        ratios = np.divide(tail(z, _UNITS + 1), shares, out=np.ones(z.shape), where=shares > 0)
        least = np.ones(self.table.d)
        np.minimum.at(least, modes.column, ratios.min(axis=(1, 2)))
        return least[columns]

    def _units(self, found: list[int]) -> tuple[Indices, Indices]:
        """An order of the points, and then their ascending units: of kin, or else of neighbours."""
        n, key = self.table.n, np.zeros(self.table.n, np.uint8)
        if self.family is not None:
            key = (self.family * _UNITS // (self.family.max() + 1)).astype(np.uint8)
            order = np.argsort(key, kind="stable")
            return order, key[order].astype(np.intp)
        split = found[:_SPLIT_COLUMNS]
        for bit in range(8 if split else 0):  # the digits of their ranks, interleaved
            column, digit = split[bit % len(split)], bit // len(split)
            count = np.isfinite(self.modes.edges[column]).sum() + 1
            digits = (np.arange(count) * 2 ** (digit + 1) // count % 2).astype(np.uint8)
            key = 2 * key + digits[self.levels[:, column]]
        return np.argsort(key, kind="stable"), np.arange(n) * _UNITS // n

    def _leaders_and_followers(self, columns: Indices) -> tuple[list[int], Indices]:
        """Those that go with a more significant one, and must be tested again given that."""
        leaders: list[int] = []
        followers, needed = [], set()
        sheets = np.searchsorted(self.modes.column, columns)
        for j, links in zip(columns.tolist(), self._links(sheets, columns.tolist()), strict=True):
            if led_by := set(columns[links].tolist()) & set(leaders):
                followers.append(j)
                needed |= led_by
            else:
                leaders.append(j)
        return sorted(needed), np.sort(np.array(followers, np.intp))

    def _follow(self, sheets: Indices, columns: list[int]) -> Mask:
        return np.asarray(self._links(sheets, columns).any(axis=1))

    def _links(self, sheets: Indices, columns: list[int]) -> Mask:
        """(sheets, columns): whether their low modes correlate."""
        if not (columns and len(sheets)):
            return np.zeros((len(sheets), len(columns)), bool)
        levels = self.levels[self._sample(_COMPARED_POINTS)]
        firsts = np.searchsorted(self.modes.column, columns).repeat(LOW_MODES)
        theirs = unit_scores(self.modes.values(levels, firsts, np.arange(len(firsts)) % LOW_MODES))
        z = np.abs(self.modes.select(sheets).sums(levels, theirs)[..., :LOW_MODES])
        return np.asarray(z.reshape(len(sheets), len(columns), -1).max(axis=2) > _FOLLOWS)

    def _numbers(self, columns: list[int], count: int) -> Indices:
        """(2, modes): the sheet and the number of the first so many modes of each column."""
        sheets = np.searchsorted(self.modes.column, columns)
        which, numbers = np.nonzero(self.modes.shares[sheets, :count])
        return np.array([sheets[which], numbers])

    def _sample(self, most: int) -> Indices:
        n = self.table.n
        return np.sort(np.random.default_rng(0).choice(n, min(n, most), replace=False))


def _fill_means(out: Floats, surface: Surface, x: Floats) -> None:
    out[:] = surface.mean(x)


def _region_sums(
    modes: Modes,
    sheets: Indices,
    given: Indices,
    partners: int,
    levels: Levels,
    outputs: Floats,
    unit: Indices,
) -> tuple[Floats, Floats, Floats, Floats]:
    """The scores' sums, and their units' squares; the weights' squares, and their fourth powers.

    The weights are the residual, that times the fitted value and each partner, and its size.
    """
    (residuals, sizes, fitted), tested = outputs, modes.select(sheets)
    controls = np.concatenate([[np.ones(len(unit)), fitted], modes.values(levels, *given)])
    values, vectors = np.linalg.eigh(controls @ controls.T)
    kept = values > 1e-12 * values[-1]
    basis = (vectors[:, kept] / np.sqrt(values[kept])).T @ controls
    residuals = residuals - residuals @ basis.T @ basis
    weights = np.concatenate([controls[: 2 + partners if partners else 1] * residuals, [sizes]])
    weights -= weights @ basis.T @ basis
    cuts, each = np.flatnonzero(np.diff(unit)) + 1, []
    for own_levels, own in zip(np.split(levels, cuts), np.hsplit(weights, cuts), strict=True):
        checkpoint()
        each.append(tested.sums(own_levels, own))
    squares = np.square(weights)
    return (
        np.sum(each, axis=0),
        np.square(each).sum(axis=0),
        squares.sum(1),
        np.vecdot(squares, squares),
    )
