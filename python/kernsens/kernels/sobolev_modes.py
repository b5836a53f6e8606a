"""The Mercer eigenpairs of the Sobolev kernels.

With λ = ω^(−2r), an eigenfunction of order r solves f^(2r) = (−1)^r ω^(2r) f. Varying the norm
Σ_{j<r} (∫f^(j))² + ∫(f^(r))² gives, at both ends,

    f^(r) = 0,   and for m ≤ r − 2,   f^(2r−1−m) = (−1)^(r−m) (f^(m)(1) − f^(m)(0)).

Modes are alternately odd and even about ½, which leaves r conditions at x = 1 on r exponentials.
ω is a root of their determinant. For r = 2 the two determinants are ω³(coth(ω/2) − cot(ω/2)) = 4
and tan(ω/2) + tanh(ω/2) = 0, cleared of their poles.
"""

import math
from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import NDArray

from kernsens._base.schedule import checkpoint, spans
from kernsens._base.types import Floats
from kernsens._base.validate import integer, require_memory
from kernsens._core import DISTINCT_ORDERS

Complexes = NDArray[np.complex128]

_VALUES_AT_ONCE = 2**18


@lru_cache(maxsize=16)
def frequencies(order: int, n_modes: int) -> Floats:
    """ω of the first modes, ascending."""
    integer("the order of a Sobolev spectrum", order, 1, DISTINCT_ORDERS)
    require_memory(f"{n_modes:,} modes", 400 * n_modes * order**2)
    if order == 1:
        return np.pi * np.arange(1, n_modes + 1, dtype=np.float64)
    # Roots of one parity are 2π apart in the end, and crowd towards 1 as the order grows.
    near = np.geomspace(1, 4 * order, 16 * order, endpoint=False)
    grid = np.concatenate([near, np.arange(4 * order, 4 * order + np.pi * (n_modes + 2))])
    omega = np.empty(n_modes)
    for first, sign in enumerate((-1, 1)):
        negative = np.linalg.det(_conditions(order, grid, sign)) < 0
        for k, cell in enumerate(np.flatnonzero(np.diff(negative))[: len(omega[first::2])]):
            omega[first + 2 * k] = scipy.optimize.brentq(
                _determinant, grid[cell], grid[cell + 1], (order, sign), xtol=1e-300
            )
    return omega


def _determinant(omega: float, order: int, sign: int) -> float:
    return float(np.linalg.det(_conditions(order, np.array([omega]), sign))[0])


def eigenfunctions(order: int, x: Floats, n_modes: int) -> Floats:
    omega, out = frequencies(order, n_modes), np.empty((len(x), n_modes))
    pieces = spans(len(x), max(_VALUES_AT_ONCE // n_modes, 1))
    if order == 1:
        for some in pieces:
            checkpoint()
            out[some] = math.sqrt(2) * np.cos(np.outer(x[some], omega))
        return out
    for first, sign in enumerate((-1, 1)):
        roots, phases = _basis(order, sign)
        mix = np.linalg.svd(_conditions(order, omega[first::2], sign))[2][:, -1] * phases
        rates = np.outer(omega[first::2], roots)
        mix /= np.sqrt(_squared_norms(rates, mix, sign))[:, None]
        mix *= np.sign(_evaluate(rates, mix, sign, np.zeros(1))).T
        for some in pieces:
            checkpoint()
            out[some, first::2] = _evaluate(rates, mix, sign, x[some])
    return out


def _basis(order: int, sign: int) -> tuple[Complexes, Complexes]:
    """Function k is Re phase_k (exp(z (x − ½)) + sign exp(−z (x − ½))) exp(−Re z / 2), with
    z = ω root_k. The last factor keeps it below 2 for any ω."""
    k = np.arange(order)
    phases = np.where((2 * k > order) | ((k == 0) & (sign < 0)), 1j, 1)
    return 1j * np.exp(-1j * np.pi * k / order), phases


def _wave(rates: Complexes, sign: int | Floats, x: float | Floats) -> Complexes:
    s = x - 0.5
    rising, falling = (np.exp(side * rates * s - rates.real / 2) for side in (1, -1))
    return np.asarray(rising + sign * falling)


def _conditions(order: int, omega: Floats, sign: int) -> Floats:
    """(len(omega), condition, function), each row divided by its leading power of ω."""
    roots, phases = _basis(order, sign)
    omega = omega[:, None, None]
    m = np.arange(order, dtype=float)[:, None]
    high = 2 * order - 1 - m

    def derivative(count: Floats) -> Complexes:
        return roots**count * _wave(omega * roots, sign * (-1.0) ** count, 1.0)

    jump = (1 - sign * (-1.0) ** m) * (m < order - 1)  # f^(m)(1) − f^(m)(0) over f^(m)(1)
    rows = derivative(high) - (-1.0) ** (order - m) * jump * omega ** (m - high) * derivative(m)
    return np.asarray((rows * phases).real)


def _evaluate(rates: Complexes, mix: Complexes, sign: int, x: Floats) -> Floats:
    total = np.zeros((len(x), len(rates)))
    for rate, coefficient in zip(rates.T, mix.T, strict=True):
        total += (coefficient * _wave(rate, sign, x[:, None])).real
    return total


def _squared_norms(rates: Complexes, mix: Complexes, sign: int) -> Floats:
    """∫f² in closed form, with f written as a plain sum of exponentials."""
    z = np.hstack([rates, -rates, rates.conj(), -rates.conj()])
    c = np.hstack([mix, sign * mix, mix.conj(), sign * mix.conj()]) / 2
    total = z[:, :, None] + z[:, None]
    damping = (abs(z.real[:, :, None]) + abs(z.real[:, None])) / 2
    flat = abs(total) < 1e-6
    ends = np.exp(total / 2 - damping) - np.exp(-total / 2 - damping)
    integrals = np.where(flat, np.exp(-damping), ends / np.where(flat, 1, total))
    norms: Floats = np.einsum("mi,mij,mj->m", c, integrals, c).real
    return norms
