"""The polynomial exp, log, sin and cos, against 100-bit arithmetic."""

from pathlib import Path

import mpmath
import numpy as np
import pytest

from compiling import extension
from kernsens._core import ISA

pytestmark = pytest.mark.loops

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


@pytest.fixture(scope="module")
def evaluate(tmp_path_factory):
    """With fused multiply-adds if the instruction set in use has them, as they change rounding."""
    flags = [] if ISA == "baseline" else ["-O2", "-mavx2", "-mfma", "-ffp-contract=fast"]
    source, folder = Path(__file__).with_name("elementary.pyx"), tmp_path_factory.mktemp("core")
    module = extension(source, folder, *flags)
    return lambda name, x: np.array([module.evaluate(value)[name] for value in x])


@pytest.mark.parametrize("name", RANGES)
def test_within_four_ulp(name, evaluate):
    with mpmath.workprec(100):
        exact = np.array([float(getattr(mpmath, name)(x)) for x in RANGES[name]])
    assert (np.abs(evaluate(name, RANGES[name]) - exact) <= 4 * np.spacing(np.abs(exact))).all()


def test_exp_is_exact_at_its_ends(evaluate):
    assert evaluate("exp", [0, -708, -1e300, -np.inf]).tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_huge_angles_stay_within_their_own_rounding(name, evaluate):
    x = 10.0 ** rng.uniform(7, 15, 500)
    assert (np.abs(evaluate(name, x) - getattr(np, name)(x)) <= 2 * np.spacing(x)).all()
