"""Stand-ins for real simulators. `runs(n, seed)` gives X, y and exact gradients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg

from kernsens.testfunctions import Model, borehole, ishigami, piston, sobol_g


def cube(name, formula, d, low, high):
    return Model(name, formula, {f"x{j + 1}": (low, high) for j in range(d)})


def box(name, formula, ranges):
    return Model(name, formula, {f"x{j + 1}": ends for j, ends in enumerate(ranges)})


def positive_part(x):
    """Written so that a complex step passes through it."""
    return x * (x.real > 0)


@dataclass(frozen=True)
class Analytic:
    model: Model
    noise: float = 0.0  # of the runs, relative to the output's spread
    decades: tuple = ()  # the inputs that are drawn log-uniformly

    @property
    def name(self):
        return self.model.name + f", {self.noise:.0%} noise" * bool(self.noise)

    def runs(self, n, seed):
        rng, (lower, upper) = np.random.default_rng(seed), self.model.bounds
        u = rng.random((n, len(lower)))
        X = lower + u * (upper - lower)
        for j in self.decades:
            X[:, j] = lower[j] * (upper[j] / lower[j]) ** u[:, j]
        y = self.model(X)
        return X, y + self.noise * y.std() * rng.normal(size=n), self.model.gradient(X)


@dataclass(frozen=True)
class Elliptic:
    """−∇·(a∇u) = 1 on a square, with u = 0 on three sides; y is the mean of u on the fourth.

    log a is a field with an exponential covariance, whose Karhunen–Loève coefficients are the
    standard normal inputs. Gradients come from one adjoint solve.
    """

    length: float
    noise: float = 0.0
    cells: int = 20
    modes: int = 50

    @property
    def name(self):
        return f"elliptic PDE, 50 inputs, correlation length {self.length:g}"

    @cached_property
    def _operators(self):
        """The modes of log a on the faces, and the differences of u across them."""
        m = self.cells
        t = (np.arange(m) + 0.5) / m
        values, vectors = np.linalg.eigh(np.exp(-np.abs(t - t[:, None]) / self.length))
        products = np.kron(values, values)
        leading = np.argsort(-products, kind="stable")[: self.modes]
        field = np.kron(vectors, vectors)[:, leading] * np.sqrt(products[leading])
        step, same = (
            scipy.sparse.eye(m + 1, m) - scipy.sparse.eye(m + 1, m, -1),
            scipy.sparse.eye(m),
        )
        across = scipy.sparse.kron(same, step.tocsr()[:m])  # no flux through the last side
        differences = scipy.sparse.vstack([scipy.sparse.kron(step, same), across]).tocsr()
        touching = abs(differences)
        return touching @ field / (touching @ np.ones((m * m, 1))), differences * m

    def runs(self, n, seed):
        (field, differences), m = self._operators, self.cells
        X, y, gradients = np.random.default_rng(seed).normal(size=(n, self.modes)), [], []
        observed = (np.arange(m * m) % m == m - 1) / m
        for x in X:
            a = np.exp(field @ x)
            matrix = differences.T @ scipy.sparse.diags(a) @ differences
            solve = scipy.sparse.linalg.splu(matrix.tocsc()).solve
            u, adjoint = solve(np.ones(m * m)), solve(observed)
            y.append(observed @ u)
            gradients.append(-(a * (differences @ u) * (differences @ adjoint)) @ field)
        return X, np.array(y), np.array(gradients)


def robertson(x):
    """The product of Robertson's stiff reactions at t = 40, by linearly implicit Euler steps."""
    slow, fast, medium, start, catalyst = x
    state = np.stack([start, 0 * start, catalyst], axis=-1)
    for step in np.diff(np.r_[0, np.geomspace(1e-6, 40, 150)]):
        a, b, c = state.T
        rates = np.stack([slow * a, fast * b * b, medium * b * c], axis=-1)
        slopes = [
            [slow, 0 * a, 0 * a],
            [0 * a, 2 * fast * b, 0 * a],
            [0 * a, medium * c, medium * b],
        ]
        changes = np.array([[-1, 0, 1], [1, -1, -1], [0, 1, 0]])
        matrix = np.eye(3) - step * changes @ np.transpose(slopes, (2, 0, 1))
        state = state + step * np.linalg.solve(matrix, (rates @ changes.T)[..., None])[..., 0]
    return state[:, 2]


def catchment(x):
    """The peak flow of a storm through a soil store, a quick store and an aquifer."""
    conductivity, drainage, capacity, shape, quick, evaporation, wetness, storm, *_ = x
    soil, surface, aquifer, peak = wetness * capacity, 0, 0, 0
    for rain in np.maximum(np.sin(np.linspace(0, 5, 40)), 0) ** 2:
        filled = soil / (soil + capacity)
        soaked = storm * rain * conductivity / (conductivity + storm * rain + 1e-9)
        runoff, recharge = storm * rain - soaked * (1 - filled**shape), drainage * filled**3
        soil = soil + storm * rain - runoff - (recharge + evaporation * filled) * filled
        surface, aquifer = surface * (1 - quick) + runoff, 0.97 * aquifer + recharge
        peak = peak + (quick * surface + 0.03 * aquifer) ** 6
    return peak ** (1 / 6)


def _section(x):
    """Thin-airfoil lift and the suction peak of a section with nine bumps on either side."""
    angle = np.linspace(0.1, np.pi - 0.1, 48)
    chord, peaks = (1 - np.cos(angle)) / 2, np.linspace(0.1, 0.9, 9)[:, None]
    bumps = np.sin(np.pi * chord ** (np.log(0.5) / np.log(peaks))) ** 3
    upper, lower = bumps.T @ x[:9], bumps.T @ x[9:]
    slope = np.gradient((upper - lower) / 2, chord, axis=0)
    lift = 0.3 + 2 * np.pi * np.mean(slope * (np.cos(angle) - 1)[:, None], axis=0)
    above, below = (3 * side + 0.1 * np.sin(angle)[:, None] for side in (upper, lower))
    suction = [np.log(np.mean(np.exp(25 * side), axis=0)) / 25 for side in (above, below)]
    return lift, suction[0] + 0.12 * lift, suction[1] - 0.12 * lift, np.mean(slope**2, axis=0)


def lift(x):
    ideal, above, below, _ = _section(x)
    return ideal * (1 + 2 * (above + below)) - 12 * positive_part(above - 0.12) ** 2


def drag(x):
    """Wave drag sets in beyond a critical suction on either side."""
    ideal, above, below, roughness = _section(x)
    waves = positive_part(above - 0.1) ** 2 + positive_part(below - 0.04) ** 2
    return 0.002 + 0.004 * ideal**2 + 0.3 * roughness + 2 * waves


def weakest_member(x):
    """The utilisation of the more loaded of two members, which has a kink where they swap."""
    load, wind, first, second, span, height, *_ = x
    sagging, swaying = load * span**2 / first, (wind * height**2 + 0.3 * load * span) / second
    return sagging + positive_part(swaying - sagging)


def wing_weight(x):
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = x
    cosine = np.cos(sweep * np.pi / 180)
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    return (
        0.036 * area**0.758 * fuel**0.0035 * pressure**0.006 * shape * (load * gross) ** 0.49
        + area * paint
    )


def friedman(x):
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


WING = box(
    "wing weight",
    wing_weight,
    [(150, 200), (220, 300), (6, 10), (-10, 10), (16, 45), (0.5, 1), (0.08, 0.18), (2.5, 6),
     (1700, 2500), (0.025, 0.08)],
)  # fmt: skip
_RATES = [(0.004, 0.4), (3e6, 3e8), (1e3, 1e5), (0.8, 1.2), (0, 0.05)]
_SOILS = [(0.1, 100), (0.05, 20), (20, 200), (0.5, 3), (0.1, 0.5), (0, 1), (0.1, 0.9), (8, 12)]
SIMULATORS = [
    Elliptic(1.0),
    Elliptic(0.1),
    Analytic(box("stiff ODE, rates over two decades", robertson, _RATES), decades=(0, 1, 2)),
    Analytic(box("catchment, 12 inputs", catchment, _SOILS + [(1, 2)] * 4), decades=(0, 1)),
    Analytic(cube("lift, 18 inputs", lift, 18, -0.01, 0.01)),
    Analytic(cube("drag, 18 inputs", drag, 18, -0.01, 0.01)),
    Analytic(cube("kink, 8 inputs", weakest_member, 8, 0.7, 1.3)),
    Analytic(piston),
    Analytic(WING, noise=0.1),
    Analytic(borehole, noise=0.02),
    Analytic(cube("Friedman among 20 inputs", friedman, 20, 0, 1), noise=0.1),
    Analytic(ishigami),
    Analytic(sobol_g),
]


def sum_of_waves(x):
    return np.exp(np.mean(np.sin(x) * np.exp(np.cos(x)), axis=0))


def two_quadratics(x):
    hilbert = scipy.linalg.hilbert(len(x))
    return np.cos(np.sum(x * x, axis=0) / 2) + np.sin(np.sum(x * (hilbert @ x), axis=0) / 2)


# Nouy and Pasco (arXiv 2505.01807): each function, its variables, and their median errors by runs.
NOUY_PASCO = [
    (
        cube("exp(mean(sin x · exp cos x))", sum_of_waves, 8, -np.pi / 2, np.pi / 2),
        1,
        {100: 0.02, 500: 0.01},
    ),
    (
        cube("cos(xᵀx/2) + sin(xᵀMx/2)", two_quadratics, 8, -np.pi / 2, np.pi / 2),
        2,
        {100: 0.009, 500: 0.00019},
    ),
]
