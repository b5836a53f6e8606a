"""The restricted likelihood of a process's settings, and its first two derivatives.

The level and the signal variance are eliminated. With P the inverse covariance once the level is
projected out, α = P·data and v = (∂K/∂x)·α for a setting x, the slope of −2 log L is
tr(P ∂K/∂x) − αᵀv / σ². The curvature is the average information vᵀPv / σ² (Gilmour, Thompson and
Cullis 1995), which costs little more than the slope and saves most of a search's steps.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
import scipy

from kernsens._base import lapack
from kernsens._base.schedule import checkpoint
from kernsens._base.types import Floats, Indices
from kernsens.models.process.covariance import (
    GAUSSIAN,
    JITTER,
    MATERN,
    Sites,
    axes_of,
    by_part,
    cholesky,
    covariance,
    radials,
)
from kernsens.models.process.observations import Noise, Observed

_STEP = 1e-3  # of a difference quotient


class Settings(NamedTuple):
    """Each part is a vector, on a scale along which a search can move freely."""

    rates: Floats  # the logarithms of the inverse lengths
    bends: Floats  # how far some features are bent: from 0 to 1
    roughness: Floats  # its one logit
    noises: Floats  # the logarithms of their variances over the signal's

    def flat(self) -> Floats:
        return np.concatenate(self)

    def like(self, flat: Floats) -> "Settings":
        first = len(self.rates)
        second = first + len(self.bends)
        return Settings(
            flat[:first], flat[first:second], flat[second : second + 1], flat[second + 1 :]
        )

    @property
    def matern_share(self) -> float:
        return float(scipy.special.expit(self.roughness[0]))


@dataclass(frozen=True)
class Likelihood:
    """The distance between points is that of their features, each times its rate."""

    observed: Observed  # at points that are the features
    rate_of: Indices  # for each feature; ascending
    bendable: Indices  # some features
    bending: Floats  # (n, bendable): what a whole bend adds to them
    parts: Indices | None = None  # of each feature, if the process is a sum

    def at(self, settings: Settings, derivable: bool = True) -> "Fit | None":
        """None if the covariance is singular there. It is quicker if not to be `derivable`."""
        checkpoint()
        sites, noise = self.sites(settings), np.exp(settings.noises) @ self.noise_shares
        derived = None
        if sites.sloped or not derivable:
            matrix = covariance(sites, sites, settings.matern_share, self.parts)
        else:  # with the slope, and the derivative in the roughness, from the same distances
            functions = np.vstack([radials(settings.matern_share)[:2], MATERN[0] - GAUSSIAN[0]])
            values, slopes, changes = zip(
                *by_part(functions, sites.points, sites.points, self.parts), strict=True
            )
            matrix, derived = reduce(iadd, values), [*slopes, reduce(iadd, changes)]
        diagonal = matrix.reshape(-1)[:: len(matrix) + 1]
        diagonal += JITTER * diagonal + noise
        return Fit(self, settings, sites, matrix.T, derived) if lapack.factor(matrix.T) else None

    def sites(self, settings: Settings) -> Sites:
        sites = self.observed.sites._replace(points=np.array(self.observed.sites.points, order="C"))
        sites.points[:, self.bendable] += settings.bends * self.bending
        return sites.stretched(np.exp(settings.rates)[self.rate_of])

    @cached_property
    def noise_shares(self) -> Floats:
        return np.array(list(self.observed.noises.values()))

    @cached_property
    def first_features(self) -> Indices:
        """Of each rate."""
        return np.flatnonzero(np.diff(self.rate_of, prepend=-1))

    @cached_property
    def level_and_data(self) -> Floats:
        sites = self.observed.sites
        return np.array([np.arange(sites.size) < len(sites.points), self.observed.data]).T


class Fit:
    """The likelihood at some settings. `cost` is −2 log L, up to a constant."""

    def __init__(
        self,
        likelihood: Likelihood,
        settings: Settings,
        sites: Sites,
        factor: Floats,
        derived: list[Floats] | None,
    ) -> None:
        self.likelihood, self.settings, self.sites = likelihood, settings, sites
        self._factor, self._derived = factor, derived
        given, observed = likelihood.level_and_data, likelihood.observed
        of_level, of_data = scipy.linalg.lapack.dpotrs(factor, given, lower=True)[0].T
        precision = given[:, 0] @ of_level
        self.level = float(given[:, 0] @ of_data / precision)
        self.weights: Floats = of_data - self.level * of_level  # α
        self._level_part = of_level / np.sqrt(precision)
        # Replicates are further observations, of the noise Noise.SCATTER alone.
        log_scatter = settings.noises[Noise.SCATTER] if observed.repeats else 0.0
        self._within = observed.scatter * np.exp(-log_scatter)
        self._misfit = (
            max((observed.data - self.level * given[:, 0]) @ self.weights, 1e-300) + self._within
        )
        freedom = len(factor) - 1 + observed.repeats
        self.signal = float(self._misfit / max(freedom, 1))
        determinant = 2 * np.log(factor.diagonal()).sum() + observed.repeats * log_scatter
        self.cost = float(freedom * np.log(self._misfit) + determinant + np.log(precision))

    @cached_property
    def derivatives(self) -> tuple[Floats, Floats]:
        """The slope and the curvature of the cost in the flat settings. It uses up the factor."""
        likelihood, alpha = self.likelihood, self.weights
        # LAPACK and BLAS fill and read the lower triangle only; the upper one is made zero.
        lapack.invert_from_factor(inverse := self._factor)
        lapack.clear_above(inverse)
        inverse = scipy.linalg.blas.dsyr(
            -1.0, self._level_part, a=inverse, lower=True, overwrite_a=True
        )
        noises = np.exp(self.settings.noises)[:, None] * likelihood.noise_shares
        traces, images = (self._of_values if self._derived else self._by_differences)(inverse.T)
        traces = np.concatenate([traces, noises @ inverse.diagonal()])
        images = np.hstack([images, (noises * alpha).T])
        pulls = alpha @ images
        information = images.T @ scipy.linalg.blas.dsymm(1.0, inverse, images, lower=True)
        if likelihood.observed.repeats:
            scatter = len(traces) - len(noises) + Noise.SCATTER
            traces[scatter] += likelihood.observed.repeats
            pulls[scatter] += self._within
            information[scatter, scatter] += self._within
        information -= np.outer(pulls, pulls / self._misfit)
        return traces - pulls / self.signal, information / self.signal

    def whitener(self) -> Floats:
        """The inverse of the covariance's lower factor, which it uses up."""
        lapack.invert(inverse := self._factor)
        lapack.clear_above(inverse)
        return inverse

    def cost_of_values(self) -> float:
        """−2 log of their density given the derivatives, up to a constant that only they set."""
        sites, observed = self.sites, self.likelihood.observed
        freedom, slopes = sites.size - 1 + observed.repeats, slice(len(sites.points), None)
        whole = self.cost + freedom * (1 - np.log(freedom))
        if not sites.sloped:
            return float(whole)
        matrix = covariance(sites, sites, self.settings.matern_share)[slopes, slopes]
        noise = (np.exp(self.settings.noises) @ self.likelihood.noise_shares)[slopes]
        factor = cholesky(self.signal * (matrix + np.diag(noise)))
        white = scipy.linalg.solve_triangular(factor, observed.data[slopes], lower=True)
        return float(whole - white @ white - 2 * np.log(factor.diagonal()).sum())

    def gradients(self) -> Floats:
        """Of the mean in the features, at the points. Only for a fit to values alone."""
        assert self._derived
        slope, u, alpha = self._derived[0], self.sites.points, self.weights[:, None]
        rates = np.exp(self.settings.rates)[self.likelihood.rate_of]
        return np.asarray((slope @ (alpha * u) - slope @ alpha * u) * rates)

    def _of_values(self, half_inverse: Floats) -> tuple[Floats, Floats]:
        """tr(P ∂K) and ∂K·α for all but the noises."""
        assert self._derived
        likelihood, u, alpha = self.likelihood, self.sites.points, self.weights[:, None]
        (*slopes, by_roughness), bendable, count = self._derived, likelihood.bendable, u.shape[1]
        if likelihood.parts is None:
            bent = likelihood.bending * np.exp(self.settings.rates)[likelihood.rate_of[bendable]]
            moved = np.concatenate([np.arange(count), bendable])
            traces, images = _moving(np.hstack([u, bent]), moved, slopes[0], half_inverse, alpha)
        else:
            traces, images = np.empty(count), np.empty(u.shape)
            for own, slope in zip(axes_of(likelihood.parts), slopes, strict=True):
                moved = np.arange(u[:, own].shape[1])
                traces[own], images[:, own] = _moving(u[:, own], moved, slope, half_inverse, alpha)
        starts = np.concatenate([likelihood.first_features, np.arange(count, len(traces))])
        share = self.settings.matern_share * (1 - self.settings.matern_share)
        return (
            np.append(
                np.add.reduceat(traces, starts), 2 * share * np.vdot(half_inverse, by_roughness)
            ),
            np.hstack([np.add.reduceat(images, starts, axis=1), share * (by_roughness @ alpha)]),
        )

    def _by_differences(self, half_inverse: Floats) -> tuple[Floats, Floats]:
        """The same where derivatives are observed. The matrices cost little beside the inverse."""
        settings, flat = self.settings, self.settings.flat()
        here = covariance(self.sites, self.sites, settings.matern_share)
        traces, images = [], []
        for step in _STEP * np.eye(len(flat))[: -len(settings.noises)]:
            checkpoint()
            sites = self.likelihood.sites(there := settings.like(flat + step))
            change = covariance(sites, sites, there.matern_share)
            change -= here
            traces.append(
                2 * np.vdot(half_inverse, change) - half_inverse.diagonal() @ change.diagonal()
            )
            images.append(change @ self.weights)
        return np.array(traces) / _STEP, np.array(images).T / _STEP


def _moving(
    moves: Floats, moved: Indices, slope: Floats, half_inverse: Floats, alpha: Floats
) -> tuple[Floats, Floats]:
    """tr(P ∂K) and ∂K·α for each of some moves. The first moves are the features themselves.

    A setting that moves the feature f by m changes K_ab by −slope_ab (f_a − f_b)(m_a − m_b).
    Expanding that product turns the sums over pairs into matrix products.
    """
    features, width = moves[:, moved], len(moved)
    products = features * moves
    sums = slope @ (alpha * np.hstack([moves, products, np.ones_like(alpha)]))
    of_moves, of_products, alone = sums[:, :width], sums[:, width:-1], sums[:, -1:]
    images = features * of_moves + moves * of_moves[:, moved] - products * alone - of_products
    weighted = half_inverse * slope
    totals, pulled = weighted.sum(axis=0) + weighted.sum(axis=1), weighted @ moves
    traces = 2 * ((features * pulled + moves * pulled[:, moved]).sum(axis=0) - totals @ products)
    return traces, images
