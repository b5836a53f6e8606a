"""The keys, types and shapes of a saved file, and what they mean, as docs/format.md has them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

import kernsens as ks
from kernsens.models.format import SCHEMA
from kernsens.testfunctions import piston
from plain import assert_close

TESTS = Path(__file__).parents[1]
X = piston.sample(60, 0)
Y = np.column_stack([piston(X), X[:, 0] * X[:, 1]])
ROW = re.compile(r"^\| `([\w.]+)` \| (int|float|bool|str) \|([^|]*)\|", re.MULTILINE)
DOCUMENTED = {
    key: (kind, re.sub(r"\W", "", axes))
    for key, kind, axes in ROW.findall((TESTS.parent / "docs" / "format.md").read_text("utf-8"))
}


@pytest.fixture(scope="module", params=["emulator", "linear", "nonlinear"])
def saved(request, tmp_path_factory):
    laws = ["log-uniform", "normal", scipy.stats.beta(2, 2, 0.002, 0.008), *["uniform"] * 5]
    options = {"dim": 3, "marginals": laws, "gradient_method": "quadratic"}
    if request.param == "emulator":
        G = piston.gradient(X)
        J = np.stack([G, X[:, 1::-1] @ np.eye(2, 7)], axis=1)
        model = ks.emulate(labelled(X), Y, J, marginals=laws)
    elif request.param == "linear":
        model = ks.active_subspace(labelled(X), Y, bootstrap=2, **options)
    else:
        fixed = {"n_features": 30, "lengthscale": 3, "ridge": 1}
        model = ks.nonlinear_active_subspace(labelled(X), Y, **fixed | options)
    model.save(path := tmp_path_factory.mktemp("format") / "model.npz", runs=True)
    return model, dict(np.load(path))


def labelled(x):
    return dict(zip(piston.names, x.T, strict=True)) | {"gas": np.resize(["air", "argon"], len(x))}


def test_the_schema_is_the_documented_one():
    assert {key: (e.dtype.__name__, e.shape) for key, e in SCHEMA.items()} == DOCUMENTED


def required(file):
    keys = (re.sub(r"\d", "", key) for key in file)
    return {key for key in keys if not SCHEMA[key].optional}


def test_keys_and_types(saved):
    file = saved[1]
    with np.load(TESTS / "data" / f"version3_{file['kernsens_model']}.npz") as released:
        assert required(released) <= required(file)
    for key, array in file.items():
        kind, axes = DOCUMENTED[re.sub(r"\d", "", key)]
        assert (array.dtype.type, array.ndim) == (np.dtype(kind).type, len(axes)), key


def process_predicts(p, x):
    x = x + p.get("shifts", 0)
    ratios = x / np.where(p["floors"] > 0, p["floors"], 1)
    w = np.where(p["floors"] > 0, np.log(np.maximum(ratios, 1)) + np.minimum(ratios - 1, 0), x)

    def kernel(u):
        gaps = u[:, None] - p["landmarks"]
        r, share = np.linalg.norm(gaps, axis=2), p["roughness"]
        s, gaussian = 5**0.5 * r, (1 - share) * np.exp(-r * r / 2)
        value = gaussian + share * (1 + s + s * s / 3) * np.exp(-s)
        return gaps, value, gaussian + share * 5 / 3 * (1 + s) * np.exp(-s)

    u, g = (w - p["centre"]) @ p["metric"], len(p["pulls"])
    gaps, value, slope = kernel(np.clip(u, *p["limits"]))
    pulled = (slope[:, :g] * np.vecdot(gaps[:, :g], p["pulls"])).sum(axis=1)
    known = np.square(kernel(u)[1] @ p["explainer"]).sum(axis=1)
    mean = p["level"] + value @ p["coefficients"] + pulled
    variance = p["signal"] * np.maximum(1 - known, 0) + p["noise"]
    if "skew" not in p:
        return mean, variance
    origin, factor, rate = p["skew"]
    rise = factor * np.exp(rate * mean)
    return origin + rise, variance * (rate * rise) ** 2


def test_the_file_alone_predicts(saved):
    model, f = saved
    new = piston.sample(9, 1) * np.linspace(1, 1.1, 9)[:, None]
    codes = np.array(
        [json.loads(f["domain.levels"][-1]).index(gas) for gas in labelled(new)["gas"]]
    )
    t = np.column_stack([np.where(f["domain.logarithmic"][:-1], np.log(new), new), codes])
    z = (t - f["domain.centre"]) / np.where(f["domain.scale"] > 0, f["domain.scale"], np.inf)
    numbers = new
    if "dim" in f:
        basis = z
        if "features.bias" in f:
            basis = np.cos(z @ f["features.weights"].T + f["features.bias"])
            basis *= f["features.amplitude"] * np.sqrt(2 / basis.shape[1])
        numbers = basis @ f["eigenvectors"][:, : f["dim"]]
    x, loadings = np.hstack([numbers, np.eye(2)[codes]]), f["surface.loadings"]
    groups = [
        {key.split(".")[1]: f[key] for key in f if key.startswith(f"process{i}.")} for i in range(2)
    ]
    means, variances = np.transpose([process_predicts(group, x) for group in groups], (1, 2, 0))

    v, (low, high) = (z - f["reach.mean"]) * f["reach.units"], f["reach.ends"]
    squares = np.square(v).sum(axis=1) - np.square(v @ f["reach.slack"]).sum(axis=1)
    along = (np.abs(2 * z - low - high) / np.where(high > low, high - low, np.inf)).max(axis=1)
    rho = np.maximum(np.maximum(np.sqrt(squares), along), 1)[:, None]
    variance = (
        f["calibration.inflation"] * (variances @ loadings**2) + f["calibration.floor"]
    ) * rho**4
    variance += f["calibration.spread"] ** 2 * (rho - 1) ** 3
    assert rho.min() == 1 < rho.max()
    expected = [f["surface.level"] + means @ loadings, np.sqrt(variance)]
    assert_close(model.predict(labelled(new), return_std=True), expected, 1e-6)
    assert f["domain.bounded"].tolist() == [True, False, *[True] * 6]
    assert f["errors.overall"] == model.cv_error


@pytest.mark.parametrize("key", ["process1.coefficients", "domain.scale", "names", "reach.slack"])
def test_a_missing_or_misshapen_array_is_refused(saved, key, tmp_path):
    file = saved[1]
    lacking = {name: array for name, array in file.items() if name != key}
    for damaged in (
        lacking,
        file | {key: file[key][1:]},
        file | {key: np.ones(file[key].shape, int)},
    ):
        np.savez(tmp_path / "model.npz", **damaged)
        with pytest.raises(ValueError, match="is damaged"):
            ks.load(tmp_path / "model.npz")
