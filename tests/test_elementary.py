"""The polynomial exp, log, sin and cos, against 100-bit arithmetic."""

import mpmath
import numpy as np
import pytest

from kernsens._loops import elementary

rng = np.random.default_rng(0)
SMALL = np.concatenate([rng.uniform(-4, 4, 1500), 10.0 ** rng.uniform(-300, 0, 300)])
QUARTER_TURNS = np.pi / 2 * rng.integers(1, 10**6, 300)  # next to the zeros
ANGLES = np.concatenate([SMALL, rng.uniform(-1e7, 1e7, 1000), QUARTER_TURNS])
RANGES = {
    "exp": np.concatenate([SMALL, rng.uniform(-706, 709, 1500)]),
    "log": np.concatenate([10.0 ** rng.uniform(-306, 308, 1000), rng.uniform(0.5, 2, 1500)]),
    "sin": ANGLES,
    "cos": ANGLES,
}


def evaluate(name, x):
    out = np.empty((4, len(x)))
    elementary.evaluate(np.array(x, float), out)
    return out[list(RANGES).index(name)]


@pytest.mark.parametrize("name", RANGES)
def test_within_four_ulp(name):
    with mpmath.workprec(100):
        exact = np.array([float(getattr(mpmath, name)(x)) for x in RANGES[name]])
    assert (np.abs(evaluate(name, RANGES[name]) - exact) <= 4 * np.spacing(np.abs(exact))).all()


def test_exp_is_exact_at_its_ends():
    assert evaluate("exp", [0, -708, -1e300, -np.inf]).tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_huge_angles_stay_within_their_own_rounding(name):
    x = 10.0 ** rng.uniform(7, 15, 500)
    assert (np.abs(evaluate(name, x) - getattr(np, name)(x)) <= 2 * np.spacing(x)).all()
