import pickle

import numpy as np
import pandas as pd
import pytest

import kernsens as ks
from kernsens.testfunctions import piston
from plain import assert_close

X = piston.sample(3000, 0)
G, WEIGHTS = piston.gradient(X), np.random.default_rng(0).random(3000)
BOTH = np.stack([G, 1e6 * G[::-1] * X], axis=1)


@pytest.mark.parametrize(("gradients", "weights"), [(G, None), (BOTH, WEIGHTS)])
def test_batches_merges_and_files_give_the_subspace_of_all(gradients, weights, tmp_path):
    first, second = ks.GradientAccumulator(piston.bounds), ks.GradientAccumulator(piston.bounds)
    for own, rows in (first, slice(1)), (first, slice(1, 900)), (second, slice(900, None)):
        own.update(gradients[rows], None if weights is None else weights[rows])
    first.save(tmp_path / "state.npz")
    merged = ks.load(tmp_path / "state.npz").merge(pickle.loads(pickle.dumps(second)))
    metric = None if weights is None else [1, 1e-12]
    model = merged.active_subspace(2, metric=metric)
    whole = ks.active_subspace(
        gradients=gradients, bounds=piston.bounds, weights=weights, dim=2, metric=metric
    )
    assert model.n == merged.n == 3000
    assert_close(model.eigenvalues, whole.eigenvalues, 1e-10)
    assert_close(model.transform(X), whole.transform(X), 1e-8)


def test_columns_go_by_name():
    bounds = [dict(zip(piston.names, side, strict=True)) for side in piston.bounds]
    frame = pd.DataFrame(G, columns=piston.names)
    model = (
        ks.GradientAccumulator(bounds).update(frame.iloc[:, ::-1]).update(G[0]).active_subspace()
    )
    whole = ks.active_subspace(gradients=np.vstack([G, G[0]]), bounds=piston.bounds)
    assert model.names == list(piston.names)
    assert_close(model.activity_scores, whole.activity_scores, 1e-10)


@pytest.mark.parametrize(
    ("batch", "message"),
    [(G * [1, 1, np.nan, 1, 1, 1, 1], "column 'x3'"), (G[:, :3], r"\(n, 7\)"), (BOTH, "2 outputs")],
)
def test_a_bad_batch_changes_nothing(batch, message):
    g = ks.GradientAccumulator((-1, 1)).update(G)
    before = g.active_subspace().to_dict()
    with pytest.raises(ValueError, match=message):
        g.update(batch)
    assert g.active_subspace().to_dict() == before


def test_drift_is_named():
    drifting = G * np.where(np.arange(7) == 1, np.linspace(1, 5, 3000)[:, None], 1)
    with pytest.warns(UserWarning, match="in the slope in x2\\."):
        ks.GradientAccumulator(piston.bounds).update(drifting).active_subspace()
