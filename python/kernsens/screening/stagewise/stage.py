"""A Gaussian process on the inputs found so far, and what it leaves of the output."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from kernsens._base import lapack
from kernsens._base.types import Floats, Indices
from kernsens.models.process.covariance import Sites
from kernsens.models.process.likelihood import Fit, Likelihood, Settings
from kernsens.models.process.observations import Noise, Observed
from kernsens.models.process.search import NOISE, ROUGHNESS, Rates, search
from kernsens.screening.stagewise.points import FAMILY, Points

Found = tuple[int, ...]  # variables, ascending

_GAIN = 0.015  # in −2 log L per point, at which a search for settings stops
_SPREAD = 2.0  # expected of the logarithms of the rates
_LOWEST_RATE = -3.0  # beside the highest, from which a search can still raise it
_FLAT = -4.0  # beside the usual rates, for a process that is nearly linear
_UNEXPLAINED = -4.0  # a logarithm of the noise, at which to start if an input was taken away


class Response(NamedTuple):
    """One output, standardised, at the points."""

    values: Floats
    scatter: Floats | None  # the mean square of a point's replicates about their mean
    is_continuous: bool  # whether hardly any values were tied

    def take(self, rows: Indices) -> "Response":
        scatter = None if self.scatter is None else self.scatter[rows]
        return Response(self.values[rows], scatter, self.is_continuous)


class Tuned(NamedTuple):
    """Settings that can start the search for another set of inputs."""

    rates: dict[int, float]  # by column, as logarithms
    roughness: float
    noise: float


class Stage:
    """With P the inverse covariance once the level is projected out, `weights` are α = P y."""

    def __init__(
        self, points: Points, response: Response, found: Found, near: Tuned | None, tuning: int
    ) -> None:
        """Settings are sought from those `near`, on the first `tuning` points."""
        self.points, self.response, self.found = points, response, found
        self.tuned: Tuned | None = None
        self._settings: Settings | None = None
        self._columns = columns = points.columns_of(found) + points.always_fitted
        y, n = response.values, points.n
        if columns:
            prior, count = Rates.like(np.zeros(len(columns)), _SPREAD), min(tuning, n)
            starts = _starts(columns, prior, near)
            self._settings = search(
                self._likelihood(count), starts, [prior], _GAIN * count
            ).fit.settings
            fit = self._fit
            rates, _, roughness, noises = fit.settings
            self.tuned = Tuned(dict(zip(columns, rates, strict=True)), roughness[0], noises[0])
            self.weights, self.signal, self.cost = fit.weights, fit.signal, fit.cost
        else:
            self.weights = y - y.mean()
            self.signal = max(float(self.weights @ self.weights), 1e-300) / (n - 1)
            self.cost = float((n - 1) * np.log(self.signal * (n - 1)) + np.log(n))

    @cached_property
    def precisions(self) -> Floats:
        """The diagonal of P."""
        n = self.points.n
        if self.tuned is None:
            return np.full(n, 1 - 1 / n)
        whitener = self._whitener.T
        diagonal = np.vecdot(whitener, whitener) - np.square(self._level @ whitener.T)
        return np.asarray(np.maximum(diagonal, 1e-300))

    @cached_property
    def residuals(self) -> Floats:
        """Of each point, from the fit to all the others."""
        return self.weights / self.precisions

    @cached_property
    def white(self) -> Floats:
        """The whitened response."""
        return np.asarray(self.whitened(self.response.values[None].copy())[0])

    @property
    def misfit(self) -> float:
        """The share of the residuals' variance that is the process's own error, and not noise."""
        noise = np.exp(self.tuned.noise) if self.tuned else 1.0
        return float(np.clip(1 - noise * self.precisions.mean(), 0, 1))

    def whitened(self, rows: Floats) -> Floats:
        """Rows whose products are fᵀPg. It uses up those given."""
        if self.tuned and len(rows):
            lapack.multiply(self._whitener, rows.T)
        rows -= np.outer(rows @ self._level, self._level)
        return rows

    def strongest(self) -> list[int]:
        """Its columns, from the shortest length to the longest."""
        rates = self.tuned.rates if self.tuned else {}
        return sorted(set(rates) - {FAMILY}, key=lambda column: -rates[column])

    def shrink(self) -> None:
        """Lets go of its n × n matrix, which is made again if need be."""
        for name in "_fit", "_whitener":
            vars(self).pop(name, None)

    def _likelihood(self, n: int) -> Likelihood:
        parts = [self.points.coordinates(j)[:n] for j in self._columns]
        x, rate_of = np.hstack(parts), np.repeat(range(len(parts)), [p.shape[1] for p in parts])
        sites = Sites(x, np.empty((0, x.shape[1])), 0)
        observed = Observed(sites, self.response.values[:n], {Noise.MISFIT: np.ones(n)}, 0.0, 0)
        return Likelihood(observed, rate_of, np.empty(0, np.intp), np.empty((n, 0)))

    @cached_property
    def _fit(self) -> Fit:
        settings, whole = self._settings, self._likelihood(self.points.n)
        assert settings
        while not (fit := whole.at(settings, derivable=False)):
            settings = settings._replace(noises=settings.noises + 3)
        return fit

    @cached_property
    def _whitener(self) -> Floats:
        return self._fit.whitener()

    @cached_property
    def _level(self) -> Floats:
        """The whitened constant, of unit length."""
        level = np.ones(self.points.n) if self.tuned is None else self._whitener.sum(axis=1)
        return np.asarray(level / np.linalg.norm(level))


def _starts(columns: list[int], prior: Rates, near: Tuned | None) -> list[Settings]:
    def start(rates: Floats, roughness: float, noise: float) -> Settings:
        return Settings(rates, np.empty(0), np.array([roughness]), np.array([noise]))

    fresh = [
        start(prior.means, ROUGHNESS, NOISE / 2),
        start(prior.means + _FLAT, 4 * ROUGHNESS, 2 * NOISE),
    ]
    known = np.array([near.rates.get(j, np.nan) if near else np.nan for j in columns])
    if near is None or np.isnan(known).all():
        return fresh
    if np.isnan(known).any():
        top = np.nanmax(known)
        rates = np.where(np.isnan(known), top - 1, np.maximum(known, top + _LOWEST_RATE))
        return [*fresh, start(rates, near.roughness, near.noise - 2)]
    same = start(known, near.roughness, near.noise)
    return [same, fresh[0], start(known, near.roughness, (near.noise + _UNEXPLAINED) / 2)]
