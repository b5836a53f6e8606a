"""Models on the unit cube, which read only the first few columns, and their true shares."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.stats import norm, qmc

from kernsens import testfunctions


class Cube(NamedTuple):
    name: str
    d: int
    formula: Callable

    def __call__(self, u):
        return self.formula(u[:, : self.d])


def on_cube(model, name):
    lower, upper = model.bounds
    return Cube(name, len(lower), lambda u: model(lower + u * (upper - lower)))


def friedman(u):
    a, b, c, d, e = u.T
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def oscillator(u):
    """The peak gain of a damped spring over five driving frequencies."""
    mass, stiffness, damping, force = (u * [1, 2, 0.4, 0.3] + [1, 1, 0.4, 1]).T[..., None]
    w = np.linspace(0.5, 1.5, 5)
    return (force / np.hypot(stiffness - mass * w**2, damping * w)).max(axis=1)


USUAL = [
    on_cube(testfunctions.piston, "piston"),
    on_cube(testfunctions.borehole, "borehole"),
    on_cube(testfunctions.ishigami, "Ishigami"),
    on_cube(testfunctions.sobol_g, "Sobol' g"),
    Cube("Friedman", 5, friedman),
    Cube("product", 2, lambda u: np.prod(2 * u - 1, axis=1)),
]
# These had no part in the design of the method.
OTHERS = [
    Cube("oscillator", 4, oscillator),
    Cube("log-normal", 6, lambda u: np.exp(norm.ppf(u) @ [0.6, -0.5, 0.4, 0.3, -0.2, 0.15])),
    Cube("weakest link", 4, lambda u: (u * [1, 1.2, 1.4, 1.6]).min(axis=1)),
]


@cache
def true_shares(model, event=None):
    """First orders and totals, of the model or of its exceeding `event`."""
    a, b = np.hsplit(qmc.Sobol(2 * model.d, seed=0).random(2**18), 2)
    f = model if event is None else lambda u: 1.0 * (model(u) > event)
    of_a, of_b = f(a), f(b)
    changes = np.array([f(np.where(own, b, a)) - of_a for own in np.eye(model.d)])
    return (
        np.array([changes @ (of_b - of_b.mean()), np.vecdot(changes, changes) / 2])
        / len(a)
        / of_a.var()
    )


def notable(model):
    return set(np.flatnonzero(true_shares(model)[1] > 0.01).tolist())
