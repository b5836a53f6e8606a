"""Runs that come in batches."""

import copy
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import kernsens as ks
from designs import replicated, saltelli
from plain import assert_close

N = 30_000  # more than totals=False keeps
rng = np.random.default_rng(0)
X = np.column_stack([rng.random((N, 3)), rng.normal(size=N), rng.exponential(size=N)])
y = np.sin(6 * X[:, 0]) + X[:, 1] * X[:, 3] + 0.3 * X[:, 4] + 0.2 * rng.normal(size=N)
FRAME = pd.DataFrame(X, columns=list("abcde")).assign(
    kind=rng.choice(["u", "v", "w"], N), on=rng.random(N) < 0.3, mesh=rng.integers(5, size=N)
)
MIXED = y + (FRAME["kind"] == "v") + 0.5 * FRAME["on"]


def filled(X=X, y=y, totals=False, **options):
    return ks.Accumulator(X[:1000], y[:1000], totals=totals, **options).update(X, y)


def same(first, second):
    """Apart from any word on drift."""
    return first.to_dict() | {"notes": []} == second.to_dict() | {"notes": []}


@pytest.mark.loops
@pytest.mark.parametrize("estimator", ["u", "v"])
@pytest.mark.parametrize("kernel", [ks.Gaussian(), ks.Sobolev(2), ks.Distance()], ids=repr)
def test_few_valued_runs_give_exactly_what_they_give_in_memory(kernel, estimator):
    x, out = np.round(4 * X.clip(-1, 2)), np.round(2 * y.clip(-1, 2))
    options = {"kernel": kernel, "estimator": estimator, "check_design": False}
    counted, exact = filled(x, out).hsic(**options), ks.hsic(x, out, **options)
    assert (counted.algorithm, counted.n) == ("counted", N)
    assert_close(counted.hsic, exact.hsic, 1e-9)
    assert_close(counted.r2, exact.r2, 1e-9)
    assert_close(np.log(counted.pvalue), np.log(exact.pvalue), 1e-6)


@pytest.mark.loops
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": ks.Sobolev(), "output_kernel": ks.Sobolev()},
        {"kernel": ks.Matern(), "output_kernel": ks.Laplace(0.7)},
        {"kernel": ks.Sobolev(), "marginals": {"a": "uniform", "d": scipy.stats.norm()}},
        {"kernel": ks.Multiscale()},
    ],
)
def test_rounding_to_levels_costs_under_a_thousandth(options):
    counted, exact = filled(FRAME, MIXED).hsic(**options), ks.hsic(FRAME, MIXED, **options)
    assert np.linalg.norm(counted.hsic - exact.hsic) < 1e-3 * np.linalg.norm(exact.hsic)
    assert counted.selected() == exact.selected()


@pytest.mark.loops
@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_inputs_over_many_decades_and_with_an_atom(scale):
    x = scale * np.column_stack([10 ** (6 * X[:, 0]), np.maximum(X[:, 3], 0), 1e9 + X[:, 1]])
    counted = filled(x, y).hsic(kernel=ks.Sobolev()).hsic
    assert_close(counted, ks.hsic(x, y, kernel=ks.Sobolev()).hsic, 2e-3)


@pytest.mark.filterwarnings("ignore:the runs drift")
@pytest.mark.parametrize("outputs", [1, 2])
def test_the_bits_dont_depend_on_splits_or_order(outputs):
    out = pd.DataFrame({"p": MIXED, "q": FRAME["c"] + X[::-1, 0]}).iloc[:, :outputs]
    whole, parts = filled(FRAME, out), []
    for rows in np.split(np.argsort(MIXED.to_numpy()), [1, 700, 20_000]):
        part = ks.Accumulator(FRAME[:1000], out[:1000], totals=False)
        parts.append(part.update(FRAME.iloc[rows, ::-1], out.iloc[rows]))
    merged = pickle.loads(pickle.dumps(parts[2])).merge(parts[0]).merge(parts[3]).merge(parts[1])
    assert same(merged.hsic(), whole.hsic())
    assert same(merged.hsic(per_output=True), whole.hsic(per_output=True))


def test_a_large_batch_threads_and_single_runs():
    x, out = np.tile(X, (5, 1)), np.tile(y, 5)
    shared = ks.Accumulator(x[:1000], out[:1000], totals=False)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(shared.update, np.array_split(x[2:], 14), np.array_split(out[2:], 14)))
    shared.update(x[0], out[0]).update(list(x[1]), float(out[1])).update(x[:0], out[:0])
    assert np.array_equal(shared.hsic().hsic, filled(x, out, workers=3).hsic().hsic)


def test_few_runs_are_analysed_exactly():
    a = ks.Accumulator(X[:1000], y[:1000])
    with pytest.raises(ValueError, match="got 0 so far"):
        a.hsic()
    a.update(X[:300], y[:300])
    assert_close(a.hsic().pvalue, ks.hsic(X[:300], y[:300]).pvalue, 1e-9)
    assert_close(a.hsic_anova().total_order, ks.hsic_anova(X[:300], y[:300]).total_order, 1e-9)


def test_totals_find_a_pure_interaction_even_in_sorted_runs():
    x = np.random.default_rng(1).random((N, 6))
    out = 8 * (x[:, 0] - 0.5) * (x[:, 1] - 0.5) + x[:, 2]
    a, order = ks.Accumulator(x[:1000], out[:1000], totals=8192), np.argsort(out)
    with pytest.warns(UserWarning, match="drift, or are sorted, in .*y"):
        result = a.update(x[order], out[order]).hsic_anova()
    exact = ks.hsic_anova(x, out)
    assert (result.selected(fdr=0.01), result.sample_size) == (["x1", "x2", "x3"], 8192)
    assert (np.abs(result.total_order - exact.total_order) < 4 * result.total_order_stderr).all()
    assert result.total_order_stderr.max() < 0.015
    with pytest.raises(ValueError, match="totals=False"):
        filled().hsic_anova()


@pytest.mark.parametrize(
    "target",
    [ks.Exceedance(2.0), ks.Exceedance(-1.0, "below", "logistic"), lambda y: np.abs(y) > 1],
)
def test_targets(target):
    counted, exact = filled(target=target).hsic(), ks.hsic(X, y, target=target)
    assert (counted.n_events, counted.target) == (exact.n_events, exact.target)
    assert_close(counted.r2, exact.r2, 0.02)


def test_an_event_that_the_pilot_and_the_sample_lack():
    inside = ks.Exceedance(np.sort(X[1000:, 2])[-6])
    result = filled(X[1000:].clip(max=2)[::-1], X[1000:, 2][::-1], target=inside).hsic()
    assert (result.n_events, result.selected(fdr=0.01)) == (5, ["x3"])


def test_a_target_that_looks_at_other_runs_is_refused():
    with pytest.raises(ValueError, match="must not depend on the other runs"):
        filled(target=lambda y: y > np.quantile(y, 0.9))


def test_permutations_of_counts_follow_fishers_exact_test():
    x, out = np.arange(N) < 100, (np.arange(N) < 2) | (np.arange(N) >= N - 58)
    order = np.random.default_rng(0).permutation(N)
    result = filled(x[order], out[order]).hsic(test="permutation", permutations=4999, rng=0)
    exact = scipy.stats.hypergeom(N, 100, 60).sf(1)
    assert result.pvalue[0] == pytest.approx(exact, abs=4 * (exact / 5000) ** 0.5)


def test_unused_inputs_have_uniform_pvalues():
    noise = np.random.default_rng(2).normal(size=(9000, 300))
    assert scipy.stats.kstest(filled(noise, y[:9000]).hsic().pvalue, "uniform").pvalue > 1e-3


def test_groups_and_joint_outputs_come_from_the_sample():
    a, groups = filled(X, np.column_stack([y, X[:, 2]])), {"g": [1, 3]}
    joint = a.hsic(groups=groups)
    assert "random sample of 8,192" in repr(joint)
    assert_close(joint.r2, ks.hsic(X, np.column_stack([y, X[:, 2]]), groups=groups).r2, 0.06)
    each = a.hsic(groups=groups, per_output=True)
    assert np.array_equal(each.hsic[:, 1], a.hsic(per_output=True).hsic[:, 0])


@pytest.mark.parametrize("rows", [50, 70_000])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x, y: (x.assign(b=x["b"].mask(x.index == x.index[-1])), y), "column 'b' of X"),
        (lambda x, y: (x.assign(kind=x["kind"].mask(x.index == 3)), y), "column 'kind' of X"),
        (lambda x, y: (x, np.append(y[1:], np.inf)), "y has a NaN"),
        (lambda x, y: (x, y[1:]), "one row per run"),
        (lambda x, y: (x.drop(columns="c"), y), "no column c"),
        (lambda x, y: (x.assign(a="text"), y), "column 'a' holds labels"),
    ],
)
def test_a_bad_batch_changes_nothing(spoil, message, rows):
    a, picks = filled(FRAME[:9000], y[:9000]), np.arange(rows) % N
    before = a.hsic()
    with pytest.raises(ValueError, match=message):
        a.update(*spoil(FRAME.iloc[picks].reset_index(drop=True), y[picks]))
    assert same(a.hsic(), before)


def test_failed_runs_are_left_out_even_if_the_pilot_had_none():
    x, out, kept = X.copy(), y.copy(), np.delete(np.arange(N), [5000, 6000, 7000])
    x[5000, 1], out[6000], out[7000] = np.nan, np.nan, -9999
    with pytest.warns(UserWarning, match="whose output is -9999"):
        result = filled(x, out, drop_missing=True).hsic()
    assert "3 failed runs" in repr(result)
    assert np.array_equal(result.hsic, filled(X[kept], y[kept]).hsic().hsic)


def test_leaving_the_pilots_range_drift_and_new_labels_are_named():
    a = ks.Accumulator(FRAME[:1000], y[:1000], totals=False)
    with pytest.warns(UserWarning, match="outside the pilot's range: b in"):
        copy.deepcopy(a).update(FRAME.assign(b=2 * FRAME["b"]), y).hsic()
    with pytest.warns(UserWarning, match="drift, or are sorted, in c\\."):
        copy.deepcopy(a).update(FRAME.assign(c=FRAME["c"] ** np.linspace(1, 2, N)), y).hsic()
    with pytest.warns(UserWarning, match="labels that the pilot lacked: kind in"):
        result = a.update(FRAME.assign(kind=FRAME["kind"].mask(y > 1, "new")), y).hsic()
    assert "kind" in result.selected()


def test_related_runs_are_refused_and_replicates_allowed_for():
    x = saltelli(9000, 8, np.random.default_rng(0))
    with pytest.raises(ks.RelatedRunsError, match="Saltelli"):
        filled(x, x[:, 0]).hsic()
    x = replicated(9000, 40, np.random.default_rng(0)).repeat(3, axis=0)
    assert filled(x, x[:, 0] + X[: len(x), 0] / 10).hsic().selected(fdr=0.01) == ["x1"]


@pytest.mark.parametrize(
    "other", [{"target": ks.Exceedance(1.0)}, {"totals": True}, {"X": X[::-1]}]
)
def test_only_like_accumulators_merge(other):
    with pytest.raises(ValueError, match="can't merge"):
        filled().merge(filled(**other))


@pytest.mark.parametrize("target", [None, ks.Exceedance(1.0, shape="logistic"), lambda y: y > 1])
def test_a_campaign_resumes_from_its_file(target, tmp_path):
    first = ks.Accumulator(FRAME[:1000], y[:1000], target, totals=False)
    first.update(FRAME[:9000], y[:9000]).save(path := tmp_path / "state.npz")
    assert same(ks.load(path).hsic(), first.hsic())
    assert same(pickle.loads(pickle.dumps(first)).hsic(), first.hsic())
    if callable(target) and not isinstance(target, ks.Exceedance):
        with pytest.raises(ValueError, match="give it again"):
            ks.load(path).update(FRAME, y)
    resumed = ks.Accumulator.load(path, target).update(FRAME[9000:], y[9000:])
    assert same(resumed.hsic(), filled(FRAME, y, target=target).hsic())


def test_the_state_stops_growing():
    a = filled()
    size = len(pickle.dumps(a))
    for seed in range(5):
        a.update(np.random.default_rng(seed).permuted(X, axis=0), y)
    assert len(pickle.dumps(a)) < 1.1 * size


def test_the_first_saved_files_open():
    data = Path(__file__).parents[1] / "data"
    a = ks.load(data / "version3_accumulator.npz")
    x = pd.DataFrame({"a": np.arange(40.0), "kind": ["u", "v"] * 20})
    assert_close(a.hsic().hsic, ks.hsic(x, x["a"] % 7).hsic, 1e-9)
    assert a.update(x, x["a"]).n == 80
    assert_close(
        ks.load(data / "version3_gradients.npz").active_subspace().eigenvalues, [25, 0], 1e-9
    )


@pytest.mark.process
@pytest.mark.skipif(not shutil.which("mpiexec"), reason="needs MPI, which the test extra installs")
def test_the_mpi_recipe_of_the_docs(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "streams.md").read_text("utf-8")
    recipe = "# mpiexec" + page.split("# mpiexec")[1].split("```")[0]
    (tmp_path / "study.py").write_text(recipe + "\nif total: total.save('total.npz')\n")
    command = ["mpiexec", "-n", "3", sys.executable, "study.py"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=120, capture_output=True)
    model = ks.testfunctions.ishigami
    x = np.vstack([model.sample(10_000, rng=[rank, k]) for rank in range(3) for k in range(5)])
    alone = ks.Accumulator(pilot := model.sample(1000, rng=0), model(pilot)).update(x, model(x))
    assert same(ks.load(tmp_path / "total.npz").hsic(), alone.hsic())
