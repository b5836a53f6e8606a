import copy
import pickle
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import kernsens as ks
from kernsens import plot
from kernsens.testfunctions import piston
from plain import assert_close

DATA = Path(__file__).parents[1] / "data"
X = piston.sample(80, 0)
y, G = piston(X), piston.gradient(X)
MODELS = {
    "emulator": lambda: ks.emulate(X[:30], y[:30], G[:30]),
    "linear": lambda: ks.active_subspace(pd.DataFrame(X, columns=piston.names), y, G, bootstrap=5),
    "gradients alone": lambda: ks.active_subspace(gradients=G),
    "log laws": lambda: ks.active_subspace(X, y[:, None], marginals="log-normal"),
    "aligned": lambda: ks.nonlinear_active_subspace(
        X, y, G, n_features=20, dim=2, lengthscale=2, ridge=1e-3, joint=True
    ),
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
    for twin in ks.load(tmp_path / "model"), pickled:
        assert type(twin) is type(model)
        assert twin.to_dict() == model.to_dict()
        if name != "emulator":
            assert np.array_equal(twin.transform(X), model.transform(X))
        if model.output_names:
            assert np.array_equal(
                twin.predict(X, return_std=True), model.predict(X, return_std=True)
            )
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(
    ("version", "kind"),
    [(1, "linear"), (1, "nonlinear"), *product((2, 3), ("emulator", "linear", "nonlinear"))],
)
def test_files_of_every_format_open(version, kind):
    model = ks.load(DATA / f"version{version}_{kind}.npz")
    points = pd.read_csv(DATA / f"version{version}_predictions.csv")
    assert_close(
        model.predict(points, return_std=True), points[[f"{kind}_mean", f"{kind}_std"]].T, 1e-8
    )
    assert model.names[:7] == piston.names


@pytest.mark.parametrize("kind", ["linear", "nonlinear"])
def test_format_1_opens_whole(kind, tmp_path):
    ks.load(DATA / f"version1_{kind}.npz").save(tmp_path / "new.npz", runs=True)
    old, new = dict(np.load(DATA / f"version1_{kind}.npz")), dict(np.load(tmp_path / "new.npz"))
    moved = {
        "training.flat": "flat",
        "validation.error": "errors.overall",
        "validation.linear_error": "linear_cv_error",
    }
    # The rest says how to predict, which the test above holds.
    kept = [
        key
        for key in old
        if key in moved or not key.startswith(("surface", "validation", "format"))
    ]
    assert [key for key in kept if not np.array_equal(old[key], new[moved.get(key, key)])] == []
    assert "training.y" in kept
    assert ks.load(tmp_path / "new.npz").plot(Figure().add_subplot()).has_data()


@pytest.mark.parametrize(
    "function",
    [
        ks.active_subspace,
        partial(ks.nonlinear_active_subspace, n_features=20, lengthscale=2, ridge=1),
    ],
)
def test_a_saved_or_pickled_model_keeps_no_runs_unless_asked(function, tmp_path):
    def runs_in(content):
        return sum(value.tobytes() in content for value in [*y, *X[:, 0], *G[:, 0]])

    model, path = function(X, y, G, dim=7), tmp_path / "model.npz"
    assert runs_in(pickle.dumps(model)) == 0
    model.save(path)
    assert runs_in(path.read_bytes()) == 0
    with pytest.raises(ValueError, match="no runs to save"):
        ks.load(path).save(path, runs=True)
    copy.deepcopy(model).save(path, runs=True)
    assert runs_in(path.read_bytes()) == len(y)


@pytest.mark.parametrize("kind", ["linear", "nonlinear"])
def test_format_1_with_two_outputs_and_with_none(kind, tmp_path):
    old, path = dict(np.load(DATA / f"version1_{kind}.npz")), tmp_path / "old.npz"
    powers = {"coefficients": 1, "level": 1, "y": 1, "signal": 2, "noise": 2}
    tripled = {
        key: array * np.array([1, 3]) ** power
        for key, array in old.items()
        if (power := powers.get(key.partition(".")[2]))
    }
    np.savez(path, **old | tripled | {"output_names": ["y", "3y"], "training.flat": False})
    one = ks.load(DATA / f"version1_{kind}.npz")
    expected = np.array(one.predict(X, return_std=True))[..., None] * [1, 3]
    assert_close(ks.load(path).predict(X, return_std=True), expected, 1e-6)
    without_y = ("output_names", "surface", "training", "validation")
    np.savez(path, **{key: array for key, array in old.items() if not key.startswith(without_y)})
    assert np.array_equal(ks.load(path).transform(X), one.transform(X))
    assert ks.load(path).cv_error is None


def test_a_model_of_too_few_runs_for_a_surface(tmp_path):
    model = pickle.loads(pickle.dumps(ks.active_subspace(X[:2], y[:2], G[:2])))
    with pytest.raises(ValueError, match="at least 3 runs; got 2"):
        model.predict(X)


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_a_model_without_its_runs_plots_its_surface(dim):
    model = ks.active_subspace(X, y, G, dim=dim)
    ax = plot.summary(pickle.loads(pickle.dumps(model)), Figure().add_subplot())
    first = model.transform(X)[:, 0]
    assert ax.dataLim.intervalx == pytest.approx([first.min(), first.max()])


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
    np.savez(path, **entries | {"format_version": 99})
    with pytest.raises(ValueError, match="format version 99"):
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


@pytest.mark.parametrize("function", [ks.emulate, partial(ks.active_subspace, dim=2)])
def test_curves_of_several_variables_keep_their_shape(function, tmp_path):
    x, new = np.random.default_rng(0).random((2, 30, 2))
    slopes = np.arange(12.0).reshape(3, 2, 2) - 5  # times, variables, inputs
    model = function(x, np.inner(x, slopes), np.tile(slopes, (30, 1, 1, 1)))
    model.save(tmp_path / "model.npz")
    for own in model, ks.load(tmp_path / "model.npz"):
        assert ks.rrmse(np.inner(new, slopes), own.predict(new)) < 1e-3
        assert own.predict(new, return_std=True)[1].shape == (30, 3, 2)
        assert_close(own.gradient(new[:1]), slopes[None], 1e-2)
