"""Every stored value from R's sensitivity and from OpenTURNS."""

import json
from pathlib import Path

import numpy as np
import pytest

import kernsens as ks
from plain import assert_close

pytestmark = pytest.mark.loops

FOLDER = Path(__file__).parents[1] / "data" / "reference"
CASES = json.loads((FOLDER / "hsic.json").read_text())
KERNELS = {
    "gaussian": ks.Gaussian,
    "laplace": ks.Laplace,
    "matern32": lambda **options: ks.Matern(1.5, **options),
    "matern52": lambda **options: ks.Matern(2.5, **options),
    "rational_quadratic": ks.RationalQuadratic,
    "linear": ks.Linear,
    "distance": ks.Distance,
    "categorical": ks.Categorical,
    "sobolev1": lambda **options: ks.Sobolev(1, **options),
    "sobolev2": lambda **options: ks.Sobolev(2, **options),
    "sobolev3": lambda **options: ks.Sobolev(3, **options),
}


def kernels(entries):
    return [KERNELS[e["kernel"]](**{k: v for k, v in e.items() if k != "kernel"}) for e in entries]


def arguments(case):
    data = np.loadtxt(FOLDER / case["data"], delimiter=",", skiprows=1)
    d = len(case["inputs"])
    events = {key: ks.Exceedance(**case[key]) for key in ("target", "condition") if key in case}
    return {
        "X": data[:, :d],
        "y": data[:, d:],
        "kernel": kernels(case["inputs"]),
        "output_kernel": kernels(case["outputs"]),
        "marginals": "uniform",
        "estimator": case["estimator"],
        "test": "gamma",
        **events,
    }


def assert_pvalues(actual, expected):
    """Entry by entry, down to 1e-15: the stored values stop there, and smaller ones are 0."""
    np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-15)


def routes(case):
    full_rank = len(case["outputs"]) > 1 or case["inputs"][0].get("exponent", 1) != 1
    return ["pairwise"] if full_rank else ["pairwise", "factored"]


@pytest.mark.parametrize(
    ("case", "algorithm"),
    [(case, route) for case in CASES if "hsic" in case["expected"] for route in routes(case)],
)
def test_hsic(case, algorithm):
    result, expected = ks.hsic(**arguments(case), algorithm=algorithm), case["expected"]
    assert_close(result.hsic, expected["hsic"], 1e-8)
    assert_close(result.r2, expected["r2"], 1e-8)
    if "gamma_pvalue" in expected:
        assert_pvalues(result.pvalue, expected["gamma_pvalue"])


@pytest.mark.parametrize("case", [case for case in CASES if "joint" in case["expected"]])
def test_anova(case):
    result, expected = ks.hsic_anova(**arguments(case)), case["expected"]
    for field in ("first_order", "total_order", "joint"):
        assert_close(getattr(result, field), expected[field], 1e-8)
    if "gamma_pvalue" in expected:
        assert_pvalues(result.first_order_pvalue, expected["gamma_pvalue"])
