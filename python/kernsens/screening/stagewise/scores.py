"""Score tests of inputs against what a stage leaves (Liu, Lin and Ghosh 2007).

A feature f is a mode of an input, alone or times a partner: a low mode of an input found, or the
fitted value. Its score z = fᵀα / √(σ² fᵀPf) holds the design fixed. Each feature has a share of
its input's significance level.
"""

from functools import cached_property

import numpy as np
import scipy

from kernsens._base.types import Floats, Indices, Mask
from kernsens.runs.design.ranks import centred_ranks, unit_scores
from kernsens.screening.stagewise.modes import LOW_MODES, Modes
from kernsens.screening.stagewise.scales import normal_scores
from kernsens.screening.stagewise.stage import Stage
from kernsens.screening.stagewise.tails import kurtosis, systematic, tail, tempered

MOST_PARTNERS = 7  # of the columns found
SPREAD_SHARE = 0.05  # of the level

_ALONE = 0.7  # the share of the features without a partner
_TOGETHER_SHARE = 0.5
_SPARE = 0.1  # of the level, for a search that chooses its stages by the same runs
_SLACK = 1.5  # by which a score may exceed its first estimate, on independent inputs
_DEPENDENT = 3.5  # a score between an input and a partner
_MOST_LACKING, _POINTS_PER_LACKING = 48, 16
_LOPSIDED = 3.0  # a kurtosis
_LEAST_VARIANCE = 1e-9  # of a feature, beside a typical one's, below which it is predicted exactly


def pvalues(stage: Stage, variables: Indices) -> Floats:
    """That each of some variables, which the stage lacks, adds nothing to it."""
    points = stage.points
    sheets = points.sheets_of(variables)
    scores, variable = _Scores(stage, sheets), points.variable[sheets]
    columns = np.array(list(map(len, points.members)))[variable]
    least = np.full(points.count, np.inf)
    by_sheet = np.minimum(
        scores.of_features() / (1 - SPREAD_SHARE), scores.of_spread() / SPREAD_SHARE
    )
    np.minimum.at(least, variable, by_sheet * columns)
    for v in np.unique(variable[(columns > 1) | ~scores.modes.ordered]):
        together = scores.together(np.flatnonzero(variable == v))
        least[v] = min(least[v] / (1 - _TOGETHER_SHARE), together / _TOGETHER_SHARE)
    return np.asarray(np.minimum(least[variables] / (1 - _SPARE), 1))


def feature_shares(modes: Modes, partners: int) -> Floats:
    """(sheets, partners, SHEET), of a column's level. The first partner is the constant."""
    shares = np.zeros((len(modes.shares), partners, modes.shares.shape[1]))
    shares[:, 0] = modes.shares * (_ALONE if partners > 1 else 1)
    low = modes.shares.copy()
    low[modes.ordered, LOW_MODES:] = 0
    low[modes.ordered] /= np.maximum(low[modes.ordered].sum(axis=1, keepdims=True), 1e-300)
    shares[:, 1:] = low[:, None] * (1 - _ALONE) / max(partners - 1, 1)
    return shares


def partners_of(stage: Stage) -> Floats:
    """(partners, n): the constant, and standardised functions of the inputs found."""
    points, ones = stage.points, np.ones((1, stage.points.n))
    if not stage.found:
        return ones
    sheets = np.searchsorted(points.modes.column, stage.strongest()[:MOST_PARTNERS])
    which, numbers = np.nonzero(points.modes.shares[sheets, :LOW_MODES])
    fitted = unit_scores(centred_ranks((stage.response.values - stage.residuals)[None]))
    modes = points.modes.values(points.levels, sheets[which], numbers)
    return np.concatenate([ones, fitted * np.sqrt(points.n), modes])


class _Scores:
    """Of some sheets of modes."""

    def __init__(self, stage: Stage, sheets: Indices) -> None:
        self.stage, self.points, self.n = stage, stage.points, stage.points.n
        self.modes = self.points.modes.select(sheets)
        self.partners = partners_of(stage)
        self.weights = self.partners * stage.weights
        self.energies = np.maximum(np.vecdot(self.weights, self.weights), 1e-300)

    def of_features(self) -> Floats:
        """For each sheet, the least p-value over its share. Hopeless features are passed over."""
        shares = feature_shares(self.modes, len(self.partners))
        sums = self.modes.sums(self.points.levels, self.weights)
        rough = np.abs(sums) / np.sqrt(self.energies)[:, None]
        slack = np.where(self._independent, _SLACK, 1e9)[:, None, None]
        sheet, partner, mode = at = np.nonzero(scipy.special.erfc(slack * rough / 2**0.5) < shares)
        modes = self.modes.values(self.points.levels, sheet, mode)
        z, peaks = self._scores(modes, sheet, partner), self.modes.kurtosis[sheet, mode]
        z = tempered(z, peaks, kurtosis(self.weights)[partner], self.n)
        least = np.full(len(shares), np.inf)
        np.minimum.at(least, sheet, tail(z, self.n) / shares[at])
        return least

    def of_spread(self) -> Floats:
        """For each sheet: an input may change the size of the residual, and not its sign."""
        stage, scatter = self.stage, self.stage.response.scatter
        if self.points.balance or not self._independent.any():
            return np.full(len(self._independent), np.inf)
        sizes = np.square(stage.residuals - np.median(stage.residuals))
        ranked = normal_scores((sizes if scatter is None else sizes + scatter)[None])
        z = self.modes.sums(self.points.levels, ranked)[:, 0] / np.sqrt(self.n)
        shares = feature_shares(self.modes, 2)[:, 1] / (1 - _ALONE) * self._independent[:, None]
        sheet, _ = at = np.nonzero(scipy.special.erfc(np.abs(z) / 2**0.5) < 2 * shares)
        least = np.full(len(z), np.inf)
        np.minimum.at(least, sheet, tail(z[at], self.n) / shares[at])
        return least

    def together(self, sheets: Indices) -> float:
        """For the low modes of a category or a group, of which no single one need stand out."""
        shares = feature_shares(self.modes.select(sheets), len(self.partners))
        which, numbers = np.nonzero(feature_shares(self.modes.select(sheets), 2)[:, 1])
        if not len(which):
            return 1.0
        modes, least = self.modes.values(self.points.levels, sheets[which], numbers), np.inf
        by_rank = _basis(modes) @ self._ranked.T
        by_rank = tail(
            np.linalg.norm(by_rank, axis=0) * np.sqrt(1 - 1 / self.n), self.n, len(by_rank)
        )
        partner_shares = shares.sum(axis=(0, 2)) / shares.sum()
        for p in np.flatnonzero((by_rank < partner_shares) | (np.arange(len(by_rank)) == 0)):
            features = self.stage.whitened(modes * self.partners[p])
            scores, own = (
                _basis(features) @ self.stage.white,
                max(np.square(features).sum(), 1e-300),
            )
            shared = np.sum(self._between_scenarios(modes, np.full(len(modes), p))) / own
            z = np.linalg.norm(scores) / np.sqrt(self.stage.signal * (self._inflation[p] + shared))
            exact = tail(z, self.n, len(scores)) if len(scores) else 1.0
            least = min(least, max(exact, by_rank[p]) / partner_shares[p])
        return float(least)

    def _scores(self, modes: Floats, sheet: Indices, partner: Indices) -> Floats:
        stage, features = self.stage, modes * self.partners[partner]
        inflation, dependent = self._inflation[partner], self._dependent[sheet]
        # An input that follows those found may be large just where the residual is.
        robust = dependent & (self.modes.kurtosis[sheet, 0] < _LOPSIDED)
        squares = np.square(features[robust])
        seen, expected = squares @ np.square(stage.weights), squares @ stage.precisions
        inflation[robust] = np.maximum(
            inflation[robust], seen / np.maximum(stage.signal * expected, 1e-300)
        )
        white = stage.whitened(features)
        if (exposed := dependent | bool(self.points.balance)).any():
            white[exposed] -= white[exposed] @ self._lacking.T @ self._lacking
            inflation[exposed] *= systematic(stage.misfit, self.n)
        variances = np.vecdot(white, white)
        variances[variances <= _LEAST_VARIANCE * stage.precisions.sum()] = np.inf
        variances = variances * inflation + self._between_scenarios(modes, partner)
        return np.asarray(white @ stage.white / np.sqrt(stage.signal * variances))

    @cached_property
    def _lacking(self) -> Floats:
        """A whitened basis of the found inputs' own features that the process most falls short of.

        An input that follows them, or is their alias, would otherwise take the credit for those.
        """
        points, stage = self.points, self.stage
        if not stage.found:
            return np.empty((0, self.n))
        modes = points.modes.select(points.sheets_of(stage.found))
        rough = np.abs(modes.sums(points.levels, self.weights)) / np.sqrt(self.energies)[:, None]
        rough *= feature_shares(modes, len(self.partners)) > 0
        count = min(_MOST_LACKING, self.n // _POINTS_PER_LACKING, np.count_nonzero(rough))
        sheet, partner, mode = np.unravel_index(np.argsort(-rough, None)[:count], rough.shape)
        return _basis(
            stage.whitened(modes.values(points.levels, sheet, mode) * self.partners[partner])
        )

    @cached_property
    def _inflation(self) -> Floats:
        """By partner: the variance that shuffling an input gives, over the process's own."""
        expected = self.stage.signal * np.square(self.partners) @ self.stage.precisions
        return np.asarray(np.maximum(self.energies / np.maximum(expected, 1e-300), 1))

    def _between_scenarios(self, modes: Floats, partner: Indices) -> Floats | float:
        """The variance to add, if a scenario's residuals share more than the process knows.

        What a scenario has in common was drawn once for all its points, and counts as one draw.
        """
        if (members := self.points.scenarios) is None:
            return 0.0
        means = modes @ members.T / members.sum(axis=1)
        seen = np.square(self.weights @ members.T).sum(axis=1) / self.stage.signal
        expected = np.square(self.stage.whitened(members.copy())).sum()
        white = self.stage.whitened(means @ members * self.partners[partner])
        return np.asarray(
            np.maximum(seen / max(expected, 1e-300) - 1, 0)[partner] * np.vecdot(white, white)
        )

    @cached_property
    def _ranked(self) -> Floats:
        """Against normal scores a sum has a normal tail, however lopsided its other factor."""
        return normal_scores(self.weights / np.sqrt(self.stage.precisions))

    @cached_property
    def _dependent(self) -> Mask:
        """For each sheet, whether it goes with the inputs found."""
        sums = self.modes.sums(self.points.levels, self.partners)[..., :LOW_MODES]
        draws = self.n if self.points.scenarios is None else len(self.points.scenarios)
        return np.asarray(np.abs(sums).max(axis=(1, 2)) / self.n > _DEPENDENT / np.sqrt(draws))

    @cached_property
    def _independent(self) -> Mask:
        return ~self._dependent & (self.points.relation is None)


def _basis(rows: Floats) -> Floats:
    """Orthonormal, of their span."""
    values, vectors = np.linalg.eigh(rows @ rows.T)
    kept = values > _LEAST_VARIANCE * values.max(initial=0)
    return np.asarray((vectors[:, kept] / np.sqrt(values[kept])).T @ rows)
