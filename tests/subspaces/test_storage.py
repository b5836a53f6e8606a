import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernsens as ks
from kernsens.testfunctions import piston
from plain import assert_close

DATA = Path(__file__).parents[1] / "data"
X = piston.sample(80, 0)
y, G = piston(X), piston.gradient(X)
MODELS = {
    "linear": lambda: ks.active_subspace(pd.DataFrame(X, columns=piston.names), y, G, bootstrap=5),
    "gradients alone": lambda: ks.active_subspace(gradients=G),
    "log laws": lambda: ks.active_subspace(X, y[:, None], marginals="log-normal"),
    "aligned": lambda: ks.nonlinear_active_subspace(X, y, G, n_features=40, dim=2),
    "pinv": lambda: ks.nonlinear_active_subspace(
        X, y, G, method="pinv", features=ks.FourierFeatures.sample(7, 200, rng=0)
    ),
    "no output": lambda: ks.nonlinear_active_subspace(X, None, G, n_features=20),
}


@pytest.mark.parametrize("name", MODELS)
def test_round_trip_gives_the_same_bits(name, tmp_path):
    model = MODELS[name]()
    pickled = pickle.loads(pickle.dumps(model))
    model.save(tmp_path / "model")
    for copy in ks.load(tmp_path / "model"), pickled:
        assert type(copy) is type(model)
        assert copy.to_dict() == model.to_dict()
        assert np.array_equal(copy.transform(X), model.transform(X))
        if model.output_names:
            assert np.array_equal(
                copy.predict(X, return_std=True), model.predict(X, return_std=True)
            )
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize("kind", ["linear", "nonlinear"])
def test_version_1_files_open(kind):
    model = ks.load(DATA / f"version1_{kind}.npz")
    points = pd.read_csv(DATA / "version1_predictions.csv")
    assert_close(
        model.predict(points, return_std=True), points[[f"{kind}_mean", f"{kind}_std"]].T, 1e-8
    )
    assert model.names == piston.names


def test_damaged_and_foreign_files(tmp_path):
    path, whole = tmp_path / "file.npz", (DATA / "version1_linear.npz").read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for content in b"", b"x1,x2\n1,2\n", whole[:100], whole[:-5], flipped, pickle.dumps({}):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a kernsens model, or is damaged"):
            ks.load(path)
    entries = dict(np.load(DATA / "version1_linear.npz"))
    for foreign in (
        {"a": X},
        entries | {"dim": np.array([{}])},
        entries | {"eigenvectors": np.eye(3)},
    ):
        np.savez(path, **foreign)
        with pytest.raises(ValueError, match="not a kernsens model, or is damaged"):
            ks.load(path)
    np.savez(path, **entries | {"format_version": 2})
    with pytest.raises(ValueError, match="format version 2"):
        ks.load(path)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(file, **arrays):
        file.write(b"half")
        raise OSError("the disk is full")

    path = tmp_path / "model.npz"
    path.write_bytes(b"old")
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="disk is full"):
        MODELS["linear"]().save(path)
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]
