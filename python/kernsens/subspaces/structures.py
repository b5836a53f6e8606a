"""The sets of Fourier features that tuning chooses among.

Features of all inputs at once can stand for anything, but need very many runs to find a function
that is a polynomial, or a sum over single inputs or a few pairs.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from kernsens._base.types import Floats, Indices
from kernsens.models.inputs.scaled import ScaledRuns
from kernsens.subspaces.fourier import FourierFeatures

_SLOW = 5e-4  # a frequency at which a cosine is a parabola to 1e-7, with eight digits left
_FEWEST_FREQUENCIES, _FREQUENCIES_PER_TURN = 3, 2.5  # of one input, and more for a shorter scale
_SHORT = 1 / 16
_PAIR_FEATURES = 16  # which span the polynomials of degree 4 in two inputs
_PAIR_MODES = 3
_EVIDENT = 4.0  # standard errors


@dataclass(frozen=True)
class Structure(ABC):
    name: ClassVar[str]
    scalable: ClassVar[bool] = True

    @abstractmethod
    def features(self, lengthscale: Floats) -> FourierFeatures: ...

    def starts(self, shapes: list[Floats], variance: Floats) -> list[Floats]:
        """The length scales to try first, from some ratios between the inputs' own."""
        return [np.sqrt(3 * variance)]


@dataclass(frozen=True)
class Dense(Structure):
    name = "dense"

    unscaled: FourierFeatures  # at length scales of 1

    def features(self, lengthscale: Floats) -> FourierFeatures:
        unscaled = self.unscaled
        return FourierFeatures(unscaled.weights / lengthscale, unscaled.bias, unscaled.amplitude)

    def starts(self, shapes: list[Floats], variance: Floats) -> list[Floats]:
        """Each is sized so that a typical feature turns by the same angle across the inputs."""
        return [shape * math.sqrt(variance @ shape**-2.0) for shape in shapes]


@dataclass(frozen=True)
class Quadratic(Structure):
    """Each input and its square, and the products among some directions."""

    name, scalable = "quadratic", False

    inputs: Floats  # (m, d): unit vectors along the inputs that vary
    directions: Floats | None = None  # (k, d), if not the inputs themselves

    def features(self, lengthscale: Floats) -> FourierFeatures:
        paired = self.inputs if self.directions is None else self.directions
        i, j = np.triu_indices(len(paired), 1 if self.directions is None else 0)
        squares = np.vstack([self.inputs, (paired[i] + paired[j]) / math.sqrt(2)])
        # A sine's slope is its frequency and a cosine's the square, so this gives all a like size.
        weights = np.vstack([_SLOW**2 * self.inputs, _SLOW * squares])
        return FourierFeatures(
            weights, np.repeat([-np.pi / 2, 0], [len(self.inputs), len(squares)])
        )


@dataclass(frozen=True)
class Additive(Structure):
    """A sine and a cosine of each input, at the quantiles of a Gaussian kernel's frequencies."""

    name = "additive"

    inputs: Floats
    most: int  # features

    def starts(self, shapes: list[Floats], variance: Floats) -> list[Floats]:
        """A short one too, for kinks: they gain little from each octave, and much from several."""
        return [scale * np.sqrt(3 * variance) for scale in (1, _SHORT)]

    def features(self, lengthscale: Floats) -> FourierFeatures:
        wanted = _FEWEST_FREQUENCIES + math.ceil(_FREQUENCIES_PER_TURN / lengthscale.min())
        count = min(wanted, self.most // (2 * len(self.inputs)))
        frequencies = scipy.special.ndtri(0.5 + (np.arange(count) + 0.5) / (2 * count))
        weights = np.kron(self.inputs / lengthscale, frequencies.repeat(2)[:, None])
        return FourierFeatures(weights, np.resize([0, -np.pi / 2], len(weights)))


@dataclass(frozen=True)
class Pairs(Structure):
    """Additive features, and those of two inputs for the pairs that interact most."""

    name = "pairs"

    additive: Additive
    pairs: Indices  # (m, 2)

    def features(self, lengthscale: Floats) -> FourierFeatures:
        alone, steps = self.additive.features(lengthscale), np.arange(_PAIR_FEATURES // 2)
        # A sunflower spiral spreads the frequencies evenly over a normal law in the plane.
        radii = np.sqrt(-2 * np.log1p(-(steps + 0.5) / len(steps)))
        angles = np.pi * (math.sqrt(5) - 1) / 2 * (steps + 0.5)
        planar = (radii * np.array([np.cos(angles), np.sin(angles)])).T.repeat(2, axis=0)
        together = np.vstack(list(planar @ np.diag(1 / lengthscale)[self.pairs]))
        weights = np.vstack([alone.weights, together])
        return FourierFeatures(weights, np.resize([0, -np.pi / 2], len(weights)))


def simple_structures(runs: ScaledRuns, leading: Floats, most: int) -> list[Structure]:
    """Those that fit into `most` features. `leading` has the linear subspace's eigenvectors."""
    inputs = np.eye(runs.domain.d)[runs.domain.scale > 0]
    m, structures = len(inputs), list[Structure]()
    if m * (m + 3) // 2 <= most // 2:
        structures.append(Quadratic(inputs))
    elif 2 * m < most // 2:
        count = (math.isqrt(1 + 8 * (most // 2 - 2 * m)) - 1) // 2
        structures.append(Quadratic(inputs, leading.T[:count]))
    if 2 * _FEWEST_FREQUENCIES * m <= most:
        structures.append(Additive(inputs, most))
    return structures


def pairs_structure(runs: ScaledRuns, unexplained: Floats, additive: Additive) -> Pairs | None:
    """From the (n, q, d) gradients that an additive coordinate leaves.

    Two inputs interact if what is left of the slope in one depends on the other.
    """
    z, (n, q, d) = runs.points(), unexplained.shape
    angles = np.pi * (z.argsort(axis=0).argsort(axis=0) + 0.5) / n
    modes = np.cos(np.arange(_PAIR_MODES)[:, None, None] * angles) * (runs.domain.scale > 0)
    others = np.hstack(list(modes[1:]))
    evidence = np.zeros((d, d))
    for slopes in (mode * unexplained[:, o] for mode in modes for o in range(q)):
        excess = np.square(slopes.T @ others) - _EVIDENT**2 * np.square(slopes).T @ np.square(
            others
        )
        evidence += np.maximum(excess, 0).reshape(d, -1, d).sum(axis=1)
    i, j = np.triu_indices(d, 1)
    strength = (evidence + evidence.T)[i, j]
    room = min(additive.most // 2, additive.most - 2 * _FEWEST_FREQUENCIES * len(additive.inputs))
    chosen = np.argsort(-strength, kind="stable")[
        : min(room // _PAIR_FEATURES, (strength > 0).sum())
    ]
    if not len(chosen):
        return None
    rest = Additive(additive.inputs, additive.most - _PAIR_FEATURES * len(chosen))
    return Pairs(rest, np.column_stack([i[chosen], j[chosen]]))
