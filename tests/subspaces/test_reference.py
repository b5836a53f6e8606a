"""Every stored value from ATHENA and from Constantine's library."""

import json
from pathlib import Path

import numpy as np
import pytest

import kernsens as ks
from plain import assert_close

pytestmark = pytest.mark.loops

FOLDER = Path(__file__).parents[1] / "data" / "reference"
CASES = json.loads((FOLDER / "subspace.json").read_text())


def table(name):
    return np.loadtxt(FOLDER / name, delimiter=",", skiprows=1)


def arguments(sample, key):
    data = table(CASES[sample]["data"])
    if sample == "piston60":
        return {"X": data[:, :7], "y": data[:, 7], "gradients": data[:, 8:], "bounds": (-1, 1)}
    y, gradients = data[:, 4:6], data[:, 6:14].reshape(-1, 2, 4)
    given = {
        "X": data[:, :4],
        "bounds": (-1, 1),
        "weights": None if "unweighted" in key else data[:, 14],
    }
    if "vector" in key:
        return given | {"y": y, "gradients": gradients, "metric": CASES[sample]["metric"]}
    return given | {"y": y[:, 0], "gradients": gradients[:, 0]}


def assert_subspace(model, expected, X):
    assert_close(model.eigenvalues, expected["eigenvalues"])
    signs = np.sign(model.eigenvectors[0, :2])
    assert_close((model.eigenvectors[:, :2] * signs).T, expected["eigenvectors_first2"])
    assert_close(model.transform(X[:3]) * signs, expected["active_first3_rows"])


def cases(prefix):
    return [(sample, key) for sample in CASES for key in CASES[sample] if key.startswith(prefix)]


@pytest.mark.parametrize(("sample", "key"), cases("as"))
def test_linear(sample, key):
    given, expected = arguments(sample, key), CASES[sample][key]
    model = ks.active_subspace(**given, dim=2)
    assert_subspace(model, expected, given["X"])
    assert_close(model.activity_scores, expected["activity_scores_dim2"])


@pytest.mark.parametrize(("sample", "key"), cases("kas"))
def test_pseudo_inverse(sample, key):
    given, expected = arguments(sample, key), CASES[sample][key]
    rows, X = table(CASES[sample]["features"]), given["X"]
    features = ks.FourierFeatures(rows[:, :-1], rows[:, -1], expected["sigma_f"])
    model = ks.nonlinear_active_subspace(**given, dim=2, method="pinv", features=features)
    assert_subspace(model, expected, X)
    assert_close(features.transform(X[:3]), expected["features_first3"])
    gradients = given["gradients"].reshape(len(X), -1, X.shape[1])
    assert_close(features.pseudo_gradients(X, gradients)[:3], expected["pseudo_gradients_first3"])


@pytest.mark.parametrize(
    ("key", "method"), [("AS", None), ("OLS", "linear"), ("QPHD", "quadratic")]
)
def test_constantine(key, method):
    given, expected = arguments("piston60", key), CASES["piston60"]["constantine"][key]
    if method:
        given |= {"gradients": None, "gradient_method": method}
    model = ks.active_subspace(**given)
    assert_close(model.eigenvalues, expected["eigenvalues"])
    first = model.eigenvectors[:, 0]
    assert_close(first * np.sign(first[0]), expected["eigenvector_first"])
