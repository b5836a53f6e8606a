"""Dask arrays and frames."""

import os
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import kernsens as ks
from designs import saltelli
from kernsens.runs.stream import sampling
from kernsens.testfunctions import piston
from plain import assert_close

N = 40_000
rng = np.random.default_rng(0)
X = rng.random((N, 6))
y = X[:, 0] + 6 * (X[:, 1] - 0.5) * (X[:, 2] - 0.5) + 0.2 * rng.normal(size=N)


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_KEPT", sampling.FEW_KEPT)


def lazy(*arrays):
    return [da.from_array(array, (3000, *[2] * (array.ndim - 1))) for array in arrays]


@pytest.mark.parametrize("order", [slice(None), np.argsort(y)], ids=["as drawn", "sorted"])
def test_hsic_and_its_anova_are_those_in_memory(order):
    result, exact = ks.hsic(*lazy(X[order], y[order])), ks.hsic(X, y)
    assert (result.n, result.algorithm) == (N, "counted")
    assert_close(result.hsic, exact.hsic, 1e-3)
    result, exact = ks.hsic_anova(*lazy(X[order], y[order])), ks.hsic_anova(X, y)
    assert (np.abs(result.total_order - exact.total_order) < 4 * result.total_order_stderr).all()
    assert result.selected(fdr=1e-4) == ["x1", "x2", "x3"]


@pytest.mark.parametrize("function", [ks.hsic, ks.hsic_anova, ks.screen])
def test_few_runs_are_gathered(function):
    uneven = da.from_array(X[:300], ((1, 0, 280, 19), 6))
    assert function(uneven, y[:300]).to_dict() == function(X[:300], y[:300]).to_dict()


def test_a_parquet_folder_is_split_into_inputs_and_an_output(tmp_path):
    """Dask would merge the partitions of the narrow part alone."""
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(y=y)
    dd.from_pandas(frame, npartitions=16).to_parquet(tmp_path)
    parts = dd.read_parquet(tmp_path)
    parts = parts[parts["f"] > 0.1]
    result, exact = ks.hsic(parts.drop(columns="y"), parts["y"]), frame[frame["f"] > 0.1]
    assert_close(result.hsic, ks.hsic(exact.drop(columns="y"), exact["y"]).hsic, 1e-3)


def test_frames_with_labels_that_only_some_partitions_have():
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(y=y, kind=np.arange(N) * 4 // N)
    frame = frame.assign(y=frame["y"] + frame["kind"] % 2, kind=frame["kind"].map("k{}".format))
    frame.loc[[7, 30_000], "b"], frame.loc[20_000, "y"] = np.nan, -9999
    parts = dd.from_pandas(frame, npartitions=9)
    with pytest.raises(ValueError, match=r"in partition \d: column 'b' of X has a NaN"):
        ks.hsic(parts.drop(columns="y"), parts["y"])
    with pytest.warns(UserWarning, match="-9999"):
        result, exact = (
            ks.hsic(own.drop(columns="y"), own["y"], drop_missing=True) for own in (parts, frame)
        )
    assert (result.names, result.n) == (exact.names, N - 3)
    assert_close(result.hsic, exact.hsic, 1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"target": ks.Exceedance(1.2), "per_output": True},
        {"groups": {"pair": [1, 2]}},
        {"condition": lambda y: y[:, 0] > 0.2},
    ],
)
def test_other_options(options):
    both = np.column_stack([y, X[:, 3] + y])
    result, exact = ks.hsic(*lazy(X, both), **options), ks.hsic(X, both, **options)
    assert_close(result.r2, exact.r2, 0.1)
    assert np.array_equal(result.n_events, exact.n_events) or "condition" in options


def test_partitions_that_dont_match_and_related_runs_are_refused():
    frame = pd.DataFrame(X).assign(y=y)
    with pytest.raises(ValueError, match="X has 4 and y has 5"):
        ks.hsic(dd.from_pandas(frame, 4), dd.from_pandas(frame, 5)["y"])
    with pytest.raises(ValueError, match="40,000 and 39,999 runs"):
        ks.hsic(*lazy(X, y[1:]))
    with pytest.raises(ks.RelatedRunsError):
        ks.hsic(*lazy(x := saltelli(N, 6, np.random.default_rng(0)), x[:, 0]))


def test_screen_finds_on_all_runs_what_its_sample_cant_and_no_follower():
    x = (rng := np.random.default_rng(1)).random((400_000, 6))
    x[:, 5] = x[:, 0] + 0.3 * x[:, 5]
    out = np.abs(x[:, 0] - 0.3) + 0.003 * x[:, 1] + 0.1 * rng.normal(size=len(x))
    assert ks.screen(x[:8192], out[:8192]).selected() == ["x1"]
    result = ks.screen(da.from_array(x, (50_000, 6)), da.from_array(out, 50_000))
    assert (result.selected(fdr=0.01), result.n) == (["x1", "x2"], 400_000)
    assert "tested on all" in repr(result)


@pytest.mark.parametrize("units", ["inputs", "scaled"])
def test_active_subspace_has_every_gradient(units):
    x, weights = piston.sample(N, 0), X[:, 0]
    out, gradients = piston(x), piston.gradient(x) * (1, np.ptp(x, axis=0) / 2)[units == "scaled"]
    gradients[12_345, 2] = np.nan
    options = {"dim": 2, "gradient_units": units, "drop_missing": True}
    *arguments, lazy_weights = lazy(x, out, gradients, weights)
    model = ks.active_subspace(*arguments, weights=lazy_weights, **options)
    whole = ks.active_subspace(x, out, gradients, weights=weights, **options)
    assert model.n == N - 1
    assert_close(model.eigenvalues, whole.eigenvalues, 1e-10)
    assert ks.rrmse(whole.predict(x[:500]), model.predict(x[:500])) < 0.05
    with pytest.raises(ValueError, match="in partition 4: column 'x3' of gradients"):
        ks.active_subspace(gradients=arguments[2])


@pytest.mark.process
def test_a_cluster_that_loses_a_worker_midway(cluster):
    x = da.random.default_rng(0).random((600_000, 5), chunks=(25_000, 5))
    victims, out = list(cluster.run(os.getpid).values())[:1], x[:, 0] * x[:, 1]

    def kill_midway(label, done, total):
        if label == "Counting" and done == 3 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    with cluster.as_current():
        result = ks.hsic(x, out, progress=kill_midway)
    assert not victims
    assert result.to_dict() == ks.hsic(x, out).to_dict()
