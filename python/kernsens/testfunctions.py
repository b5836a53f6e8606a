"""Analytic models with exact gradients, for trying and testing the methods.

>>> X = piston.sample(5, rng=0)
>>> piston(X).shape, piston.gradient(X).shape
((5,), (5, 7))
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernsens._base.types import Data, Floats, Seed
from kernsens._base.validate import integer
from kernsens.runs.table import as_table

__all__ = ["Model", "borehole", "ishigami", "log", "parabola", "piston", "sobol_g"]

Values = NDArray[Any]  # real, or complex while a gradient is taken


@dataclass(frozen=True)
class Model:
    """A function of independent inputs, each uniform between its bounds.

    Called on (n, d) points, it gives their (n,) values.

    Attributes
    ----------
    name, names : str, list of str
        Of the function, and of its inputs.
    bounds : (lower, upper)
        Each of shape (d,).
    """

    name: str
    _formula: Callable[[Values], Values] = field(repr=False)  # of the (d, n) inputs
    _ranges: dict[str, tuple[float, float]] = field(repr=False, hash=False)

    @property
    def names(self) -> list[str]:
        return list(self._ranges)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        lower, upper = np.array(list(self._ranges.values()), dtype=float).T
        return lower, upper

    def sample(self, n: int, rng: Seed = None) -> Floats:
        """Draw points from the inputs' law.

        Parameters
        ----------
        n : int
            How many.
        rng : int or numpy.random.Generator, optional
            The seed of the draws.

        Returns
        -------
        ndarray of shape (n, d)
        """
        shape = (integer("n", n), len(self._ranges))
        return np.random.default_rng(rng).uniform(*self.bounds, shape)

    def __call__(self, X: Data) -> Floats:
        return self._formula(self._inputs(X))

    def gradient(self, X: Data) -> Floats:
        """By the complex step Im f(x + ih) / h, which subtracts nothing and so is exact.

        Parameters
        ----------
        X : array_like or data frame of shape (n, d)
            The points.

        Returns
        -------
        ndarray of shape (n, d)
        """
        x, step = self._inputs(X).astype(complex), 1e-100
        gradient = np.empty(x.shape[::-1])
        for j, row in enumerate(x):
            row.imag = step
            gradient[:, j] = self._formula(x).imag / step
            row.imag = 0
        return gradient

    def _inputs(self, X: Data) -> Floats:
        table = as_table(X)
        if table.d != len(self._ranges):
            raise ValueError(f"{self.name} takes {len(self._ranges)} columns; X has {table.d}")
        return table.by_column()


def _piston(x: Values) -> Values:
    mass, area, volume, stiffness, pressure, ambient, filling = x
    gas = pressure * volume * ambient / filling
    force = pressure * area + 19.62 * mass - stiffness * volume / area
    compressed = area * (np.sqrt(force**2 + 4 * stiffness * gas) - force) / (2 * stiffness)
    return np.asarray(2 * np.pi * np.sqrt(mass / (stiffness + area**2 * gas / compressed**2)))


def _parabola(x: Values) -> Values:
    return np.asarray(np.sum(x * x, axis=0))


def _log(x: Values) -> Values:
    return np.log(_parabola(x))


def _ishigami(x: Values) -> Values:
    return np.asarray(np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2)


def _sobol_g(x: Values) -> Values:
    a, tent = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])[:, None], 4 * x - 2
    return np.asarray(np.prod((tent * np.sign(tent.real) + a) / (1 + a), axis=0))


def _borehole(x: Values) -> Values:
    radius, reach, upper, upper_head, lower, lower_head, length, conductivity = x
    spread = np.log(reach / radius)
    resistance = spread * (1 + upper / lower) + 2 * length * upper / (radius**2 * conductivity)
    return np.asarray(2 * np.pi * upper * (upper_head - lower_head) / resistance)


def _cube(d: int, low: float, high: float) -> dict[str, tuple[float, float]]:
    return {f"x{j + 1}": (low, high) for j in range(d)}


#: The cycle time of a piston, in seconds.
piston = Model(
    "piston",
    _piston,
    {
        "M": (30, 60),
        "S": (0.005, 0.02),
        "V0": (0.002, 0.01),
        "k": (1000, 5000),
        "P0": (90_000, 110_000),
        "Ta": (290, 296),
        "T0": (340, 360),
    },
)
#: ‖x‖² on [0, 2]⁸.
parabola = Model("parabola", _parabola, _cube(8, 0, 2))
#: ln ‖x‖² on [0, 2]⁸.
log = Model("log", _log, _cube(8, 0, 2))
#: sin x₁ + 7 sin² x₂ + 0.1 x₃⁴ sin x₁ on [−π, π]³.
ishigami = Model("ishigami", _ishigami, _cube(3, -np.pi, np.pi))
#: Π (|4xⱼ − 2| + aⱼ) / (1 + aⱼ) on [0, 1]⁸, with a = 0, 1, 4.5, 9, 99, 99, 99, 99.
sobol_g = Model("sobol_g", _sobol_g, _cube(8, 0, 1))
#: The flow of water through a borehole, in m³ a year.
borehole = Model(
    "borehole",
    _borehole,
    {
        "rw": (0.05, 0.15),
        "r": (100, 50_000),
        "Tu": (63_070, 115_600),
        "Hu": (990, 1110),
        "Tl": (63.1, 116),
        "Hl": (700, 820),
        "L": (1120, 1680),
        "Kw": (9855, 12_045),
    },
)
