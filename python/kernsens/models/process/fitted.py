"""A fitted Gaussian process: its mean, variance and gradient anywhere."""

from collections.abc import Iterator
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from kernsens import _core
from kernsens._base.costs import COSTS
from kernsens._base.schedule import checkpoint, spans
from kernsens._base.types import Floats, Indices
from kernsens.models.process.covariance import axes_of, by_part, radials
from kernsens.models.process.skew import Skew

_STRIP_ENTRIES, _STRIP_POINTS = 2**16, 256  # to stay in cache, but with few calls
_LEAST_VARIANCE = 1e-14  # of the signal, which is rounding


def warped(x: Floats, floors: Floats) -> Floats:
    """The logarithm of each column that has a positive floor, continued below that by a line."""
    if not (logged := np.flatnonzero(floors)).size:
        return x
    out, ratios = x.copy(), x[:, logged] / floors[logged]
    out[:, logged] = np.log(np.maximum(ratios, 1)) + np.minimum(ratios - 1, 0)
    return out


def warp_slopes(x: Floats, floors: Floats) -> Floats:
    """The derivatives of `warped`."""
    return 1 / np.where(floors > 0, np.maximum(x, floors), 1)


class GaussianProcess(NamedTuple):
    """Of one output. It takes p columns to the point u = (warped(x) − centre) @ metric.

    The mean is the level, and for each landmark a multiple of the kernel and of its derivatives.
    Beyond the `limits` it stops changing, while the variance goes on growing.
    """

    floors: Floats  # (p,)
    centre: Floats  # (p,)
    metric: Floats  # (p, k)
    roughness: float
    landmarks: Floats  # (r, k), as points u
    limits: Floats  # (2, k): the least and greatest u
    coefficients: Floats  # (r,)
    pulls: Floats  # (m, k), at the first landmarks, if gradients were observed
    level: float
    explainer: Floats  # (r, r): ‖kernel values @ explainer‖² is the share of the signal known
    signal: float  # the prior variance
    noise: float  # the variance of a run about the surface
    parts: Indices | None = None  # (k,): of each axis, if the kernel is the mean of one for each
    skew: Floats | None = None  # the fields of a `Skew`, if it fits the output through one
    shifts: Floats | None = None  # (p,): added to x first

    def mean(self, x: Floats) -> Floats:
        z = self._straight_mean(x)
        return z if self.skew is None else Skew(*self.skew).outputs(z)

    def stretch(self, x: Floats) -> Floats:
        """The output's slope in what the process fits."""
        return (
            np.ones(len(x))
            if self.skew is None
            else Skew(*self.skew).slopes(self._straight_mean(x))
        )

    @property
    def typical_noise(self) -> float:
        """In the output."""
        return self.noise if self.skew is None else self.noise * float(self.skew[1:].prod()) ** 2

    def _straight_mean(self, x: Floats) -> Floats:
        x, functions = (
            np.ascontiguousarray(warped(self._shifted(x), self.floors)),
            radials(self.roughness)[:2],
        )
        mean = reduce(iadd, (_core.surface_mean(x, part, functions) for part in self._each_part()))
        mean += self.level
        return mean

    def variance(self, x: Floats) -> Floats:
        """Of a new run: the surface's own uncertainty, and the noise."""
        known = [
            np.vecdot(shares := values @ self.explainer, shares)
            for _, (values,) in self._strips(self._points(x), slice(1))
        ]
        straight = self.signal * np.maximum(1 - np.concatenate(known), 0) + self.noise
        return np.asarray(straight * np.square(self.stretch(x)))

    def error_covariances(self, a: Floats, b: Floats) -> tuple[Floats, Floats, Floats]:
        """Of the mean's error: between two sets of points, and the variances at each."""
        u, v, kernel = self._points(a), self._points(b), radials(self.roughness)[:1]

        def between(rows: Floats, columns: Floats) -> Floats:
            return np.asarray(reduce(iadd, by_part(kernel, rows, columns, self.parts))[0])

        of_u, of_v = (between(points, self.landmarks) @ self.explainer for points in (u, v))
        at_a, at_b = (self.signal**0.5 * self.stretch(x) for x in (a, b))
        left_a, left_b = (
            np.maximum(1 - np.vecdot(own, own), _LEAST_VARIANCE) for own in (of_u, of_v)
        )
        return (
            np.outer(at_a, at_b) * (between(u, v) - of_u @ of_v.T),
            at_a**2 * left_a,
            at_b**2 * left_b,
        )

    def gradients(self, x: Floats) -> Floats:
        """(n, p), of the mean."""
        straight = reduce(iadd, (part._straight_gradients(x) for part in self._each_part()))
        return straight * self.stretch(x)[:, None]

    def _straight_gradients(self, x: Floats) -> Floats:
        landmarks, pulls, points = self.landmarks, self.pulls, self._points(x)
        within = np.clip(points, *self.limits)
        pulled, parts = slice(len(pulls)), []
        for u, (slope, bend) in self._strips(within, slice(1, 3)):
            towards = slope * self.coefficients
            towards[:, pulled] += bend[:, pulled] * (
                u @ pulls.T - np.vecdot(landmarks[pulled], pulls)
            )
            parts.append(
                towards @ landmarks - towards.sum(axis=1)[:, None] * u + slope[:, pulled] @ pulls
            )
        in_u = np.concatenate(parts) * (within == points)
        return np.asarray(in_u @ self.metric.T * warp_slopes(self._shifted(x), self.floors))

    def seconds(self, with_variance: bool) -> float:
        """Per point."""
        rank, k = self.landmarks.shape
        mean = rank * (
            len(axes_of(self.parts)) * COSTS.exponential * (1 + 2 * bool(self.roughness))
            + 2 * k * COSTS.arithmetic
        )
        return float(mean + with_variance * (mean + COSTS.blas * rank**2))

    def _each_part(self) -> list["GaussianProcess"]:
        """For their means, which add up."""
        if self.parts is None:
            return [self]
        axes, fields = axes_of(self.parts), ("metric", "landmarks", "limits", "pulls")
        shared = self._replace(coefficients=self.coefficients / len(axes), parts=None)
        return [
            shared._replace(**{name: getattr(self, name)[:, own].copy() for name in fields})
            for own in axes
        ]

    def _shifted(self, x: Floats) -> Floats:
        return x if self.shifts is None else x + self.shifts

    def _points(self, x: Floats) -> Floats:
        return (warped(self._shifted(x), self.floors) - self.centre) @ self.metric

    def _strips(self, u: Floats, orders: slice) -> Iterator[tuple[Floats, Floats]]:
        """Strips of points, each with some of the `radials` between them and the landmarks."""
        functions, landmarks = radials(self.roughness)[orders], np.ascontiguousarray(self.landmarks)
        for strip in spans(len(u), max(_STRIP_ENTRIES // len(landmarks), _STRIP_POINTS)):
            checkpoint()
            yield u[strip], reduce(iadd, by_part(functions, u[strip], landmarks, self.parts))
