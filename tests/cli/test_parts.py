"""Runs in many files, and files too large to hold."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernsens as ks
from kernsens.cli.study import parts
from plain import assert_close

N = 24_000
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.random((N, 3)), columns=list("abc"))
X["site"], X["on"] = np.repeat(["north", "south", "west"], N // 3), np.arange(N) >= N // 6
RUNS = X.assign(T=X["a"] + (X["site"] == "south") + 0.5 * X["on"] + 0.1 * rng.normal(size=N))


def write(frame, ending, count=6):
    Path("runs").mkdir()
    Path("runs/_SUCCESS").touch()
    for k, rows in enumerate(np.array_split(np.arange(len(frame)), count)):
        if ending == "parquet":
            frame.iloc[rows].to_parquet(f"runs/{k}.parquet", row_group_size=3000)
        else:
            frame.iloc[rows].to_csv(f"runs/{k}.{ending}", sep=";", decimal=",", index=False)


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(parts, "_MOST_HELD", 1000)
    monkeypatch.setattr(parts, "_SHEET_VALUES", 1000)


@pytest.mark.parametrize(
    "given", [["runs"], ["runs/*.csv.gz"], [f"runs/{k}.csv.gz" for k in range(6)]]
)
def test_small_files_are_one_table(kernsens, given):
    write(some := RUNS[::100], "csv.gz")
    run = kernsens("screen", *given, "-y", "T", "--method", "hsic", "--json")
    assert run.json["hsic"] == pytest.approx(ks.hsic(X[::100], some["T"]).hsic, 1e-9)
    assert kernsens("emulate", *given, "-y", "T", "--json").json["n"] == 240


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize(("ending", "count"), [("parquet", 6), ("csv", 6), ("csv", 1)])
@pytest.mark.parametrize("order", [[], ["T"]], ids=["by site", "by output"])
def test_large_files_are_counted(kernsens, ending, count, order):
    write(RUNS.sort_values(order), ending, count)
    given = "runs" if count > 1 else "runs/0.csv"
    run = kernsens("screen", given, "-y", "T", "--method", "hsic", "--json")
    assert (run.json["n"], run.json["algorithm"]) == (N, "counted")
    assert_close(run.json["hsic"], ks.hsic(X, RUNS["T"]).hsic, 1e-3)


@pytest.mark.usefixtures("little_memory")
def test_folders_that_name_a_value_give_a_column(kernsens):
    RUNS.to_parquet("runs", partition_cols=["site"])
    assert "site" in kernsens("screen", "runs", "-y", "T", "--method", "hsic").out.splitlines()[-1]


@pytest.mark.usefixtures("little_memory")
def test_a_whole_study_of_large_files(kernsens, monkeypatch):
    monkeypatch.setattr("kernsens.runs.stream.sampling._MOST_KEPT", 400)
    monkeypatch.setattr("kernsens.runs.stream.sampling.FEW_KEPT", 400)
    write(RUNS, "parquet")
    run = kernsens("screen", "runs", "-y", "T", "--above", "90%", "--report", "study.html")
    assert "on 24,000 runs" in run.out
    assert "random sample" in Path("study.html").read_text("utf-8")


@pytest.mark.usefixtures("little_memory")
def test_faults_are_named_by_file_and_line(kernsens):
    write(RUNS.assign(b=RUNS["b"].mask(RUNS.index == 14_500)), "csv")
    command = "screen", "runs", "-y", "T", "--method", "hsic"
    assert "3.csv, line 2502, column 'b': the value is missing" in kernsens(*command).err
    assert "1 failed run" in kernsens(*command, "--drop-missing").out
    RUNS.drop(columns="c").to_csv("runs/6.csv", index=False)
    assert "6.csv has no column c" in kernsens(*command, "--drop-missing").err
    assert "won't write over" in kernsens(*command, "-o", "runs/2.csv").err
    assert "no Parquet or CSV file" in kernsens("screen", "runs/*.pq", "-y", "T").err


@pytest.mark.process
def test_a_scheduler_reads_the_files(kernsens, cluster):
    write(RUNS, "parquet")
    command = "screen", "runs", "-y", "T", "--method", "hsic", "--json"
    run = kernsens(*command, "--scheduler", cluster.scheduler.address)
    assert run.json["algorithm"] == "counted"
    assert_close(run.json["hsic"], kernsens(*command).json["hsic"], 1e-3)
