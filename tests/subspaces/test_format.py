"""The keys, types and shapes of a saved file, and what they mean, as docs/format.md has them."""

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


@pytest.fixture(scope="module", params=["linear", "nonlinear"])
def saved(request, tmp_path_factory):
    laws = ["log-uniform", "normal", scipy.stats.beta(2, 2, 0.002, 0.008), *["uniform"] * 4]
    options = {"dim": 3, "marginals": laws, "gradient_method": "quadratic"}
    if request.param == "linear":
        model = ks.active_subspace(X, Y, bootstrap=2, **options | {"gradient_method": "linear"})
    else:
        model = ks.nonlinear_active_subspace(X, Y, n_features=30, lengthscale=3, ridge=1, **options)
    model.save(path := tmp_path_factory.mktemp("format") / "model.npz", runs=True)
    return model, dict(np.load(path))


def test_the_schema_is_the_documented_one():
    assert {key: (e.dtype.__name__, e.shape) for key, e in SCHEMA.items()} == DOCUMENTED


def test_keys_types_and_shapes(saved):
    model, file = saved
    linear = isinstance(model, ks.ActiveSubspace)
    released = np.load(TESTS / "data" / f"version2_{file['kernsens_model']}.npz")
    assert set(file) == {*released, "gradient_method", "training.active", "training.y"}
    sizes = {"d": 7, "q": 2, "k": 3, "D": 30, "m": 60, "l": 0, "s": 91, "2": 2}
    sizes |= {"r": len(file["surface.spectrum"]), "e": 7 if linear else 3, "b": 7 if linear else 30}
    for key, array in file.items():
        kind, axes = DOCUMENTED[key]
        assert array.dtype.type is np.dtype(kind).type, key
        assert array.shape == tuple(sizes[axis] for axis in axes), key


def test_the_file_alone_predicts(saved):
    model, f = saved
    new = piston.sample(9, 1)
    z = np.where(f["domain.logarithmic"], np.log(new), new) - f["domain.centre"]
    z /= f["domain.scale"]
    if "features.bias" in f:
        z = np.cos(z @ f["features.weights"].T + f["features.bias"])
        z *= f["features.amplitude"] * np.sqrt(2 / z.shape[1])
    u = (z @ f["eigenvectors"][:, : f["dim"]] - f["surface.centre"]) @ f["surface.metric"]
    kappa = np.exp(-np.square(u[:, None] - f["surface.landmarks"]).sum(axis=2) / 2)
    signal, noise, spectrum = (
        f["surface.signal"],
        f["surface.noise"],
        f["surface.spectrum"][:, None],
    )
    known = np.square(kappa @ f["surface.rotation"]) @ (spectrum / (spectrum + noise / signal))
    variance = signal * np.maximum(1 - known, 0) + np.maximum(noise, f.get("validation.noise", 0))
    mean = f["surface.level"] + kappa @ f["surface.coefficients"]
    assert_close(model.predict(new, return_std=True), [mean, np.sqrt(variance)], 1e-6)
    assert f["domain.bounded"].tolist() == [True, False, *[True] * 5]
    if "validation.error" in f:
        assert f["validation.error"] == model.cv_error
        assert f["validation.linear_error"] == model.linear_cv_error


@pytest.mark.parametrize("key", ["surface.coefficients", "domain.scale", "names", "eigenvectors"])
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
