"""Failed runs and rare events, and what a saved model keeps."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernsens as ks
from plain import assert_close

X = pd.DataFrame(np.random.default_rng(3).random((60, 3)), columns=["a", "b", "c"])
y = (X["a"] + X["b"] ** 2).rename("y")
FAILED = [3, 17]
SCREEN = ["screen", "runs.csv", "-y", "y", "--method", "hsic", "--json"]


def write(failure):
    X.assign(y=y.astype(object).mask(y.index.isin(FAILED), failure)).to_csv("runs.csv", index=False)


@pytest.mark.parametrize(
    ("failure", "flags"),
    [
        (-9999, ""),
        (-1, "--failure-codes -1e0 7"),
        ("crashed", "--failure-codes crashed"),
        (np.nan, "--drop-missing"),
    ],
)
def test_failed_runs_are_left_out_by_line(kernsens, failure, flags):
    write(failure)
    screened = kernsens(*SCREEN, *flags.split())
    assert_close(screened.json["hsic"], ks.hsic(X.drop(FAILED), y.drop(FAILED)).hsic)
    reduced = kernsens("reduce", "runs.csv", "-y", "y", "--json", *flags.split())
    assert reduced.json["n"] == 58
    for run in screened, reduced:
        assert "dropped 2 of 60 runs: line 5, 19 of runs.csv" in run.err


def test_the_advice_of_the_library_is_spelled_as_options(kernsens):
    write(-9999)
    assert "--failure-codes none keeps them" in kernsens(*SCREEN).err
    assert kernsens(*SCREEN, "--failure-codes", "none").json["n"] == 60
    write(0.5)
    blocks = ["screen", "runs.csv", "-y", "y", "--block-size", "20", "--estimator"]
    assert "use --estimator u" in kernsens(*blocks, "v").err
    assert kernsens(*blocks, "u").status == 0
    Path("bounds.csv").write_text("a,0,100")
    assert "or leave it out of --bounds" in kernsens(*blocks, "u", "--bounds", "bounds.csv").err


def test_a_coded_run_may_lack_other_values(kernsens):
    failed = y.index.isin(FAILED)
    X.assign(c=X["c"].mask(failed), y=y.mask(failed, -9999)).to_csv("runs.csv", index=False)
    assert kernsens(*SCREEN).json["n"] == 58


def test_a_run_is_lost_only_to_the_outputs_that_it_lacks(kernsens):
    X.assign(y=y.drop(FAILED), z=-y).to_csv("runs.csv", index=False)
    run = kernsens(*SCREEN, "-y", "z", "--per-output", "--drop-missing")
    assert_close(run.json["hsic"][0], ks.hsic(X.drop(FAILED), y.drop(FAILED)).hsic)
    assert_close(run.json["hsic"][1], ks.hsic(X, -y).hsic)
    assert "dropped 2 of 60 runs for y: line 5, 19" in run.err
    assert "for z" not in run.err


@pytest.mark.parametrize(
    ("count", "flags", "conclusion"),
    [
        (20, ["--method", "anova"], "with 20 runs in the event"),
        (20, ["--conditional"], "with 20 runs in the event"),
        (20, ["--per-output", "--method", "anova"], "with 20 runs in the event"),
        (1, ["--method", "anova"], "undefined (NaN), so nothing can be said of whether y is above"),
    ],
)
def test_a_conclusion_counts_the_runs_in_the_event(kernsens, count, flags, conclusion):
    X.assign(y=y).to_csv("runs.csv")
    threshold = y.nlargest(count + 1).iloc[-2:].mean()
    run = kernsens(
        "screen", "runs.csv", "-y", "y", "--above", threshold, *flags, "--report", "r.html"
    )
    assert conclusion in run.out.splitlines()[-1]
    assert f"with {count} run" in run.out.splitlines()[-1]


def test_a_model_keeps_its_runs_only_if_asked(kernsens):
    X.assign(y=y).to_csv("runs.csv")
    for flags, note in ([], "of some runs"), (["--save-runs"], "it holds their outputs"):
        assert note in kernsens("reduce", "runs.csv", "-y", "y", "--save", "m.npz", *flags).err
        with np.load("m.npz") as saved:
            outputs = [a for a in saved.values() if a.dtype.kind == "f" and np.isin(y, a).all()]
        assert bool(outputs) == bool(flags)
        assert kernsens("predict", "m.npz", "runs.csv", "--report", "r.html").status == 0
