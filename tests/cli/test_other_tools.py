"""Files as other programs write them. Each must give the library's result on the same runs."""

import os
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.stats

import kernsens as ks
from plain import assert_close

rng = np.random.default_rng(1)
X = pd.DataFrame(rng.random((40, 3)), columns=["Mass", "b", "c"])
y = (3 * X["Mass"] + X["b"] ** 2).rename("y")
RUNS = X.assign(y=y)
ORDER = rng.permutation(40)
SPACED = RUNS.to_csv(sep=" ", index=False, header=False)


@pytest.fixture
def screen(kernsens):
    def run(*arguments):
        run = kernsens("screen", *arguments, "--method", "hsic", "--json")
        assert run.status == 0, run.err
        return run

    return run


def assert_result(run, X=X, y=y, **options):
    assert run.json["hsic"] == ks.hsic(X, y, **options).hsic.tolist()


def netlogo(columns):
    table = RUNS[columns].set_axis(ORDER + 1).to_csv(index_label="[run number]", quoting=1)
    preamble = '"BehaviorSpace results (NetLogo 6.4.0)"\n"fire.nlogo"\n"sweep"\n"01/02/2024"\n'
    world = '"min-pxcor","max-pxcor","min-pycor","max-pycor"\n"-16","16","-16","16"\n'
    return preamble + world + table


TEXTS = {
    "Dakota": "%eval_id interface Mass b c y\n"
    + RUNS.assign(id=range(1, 41), face="NO_ID")[["id", "face", *RUNS]].to_csv(
        sep=" ", index=False, header=False
    ),
    "Dakota without its own columns": f"%Mass b c y\n{SPACED}",
    "Uranie": "#NAME: tds\n#TITLE: one of four words\n#COLUMN_NAMES: Mass| b| c| y\n"
    f"#COLUMN_TITLES: m| B| C| Y\n#COLUMN_UNITS: kg| m| m| s\n#COLUMN_TYPES: D|D|D|D\n\n{SPACED}",
    "NetLogo": netlogo(list(RUNS)),
    "PEST++": RUNS.set_axis([*ORDER[:-1] * 3, "base"]).to_csv(index_label="real_name"),
    "R's write.csv": RUNS.set_axis(map(str, ORDER)).to_csv(quoting=2),
    "R's write.csv2": RUNS.to_csv(sep=";", decimal=","),
    "R's write.table": RUNS.set_axis(map(str, ORDER)).to_csv(sep=" ", quoting=2, index_label=False),
}


@pytest.mark.parametrize("tool", TEXTS)
def test_tables(screen, tool):
    Path("runs.txt").write_text(TEXTS[tool])
    Path("z.txt").write_text(y.to_csv(index=False).replace("y", "z"))
    # With a second file, no expected name points to the header.
    for run in screen("runs.txt", "-y", "y"), screen("runs.txt", "z.txt", "--ignore", "y"):
        assert run.json["names"] == list(X)
        assert_result(run)


def test_a_preamble_as_wide_as_the_table(screen):
    Path("runs.csv").write_text(netlogo(["Mass", "b", "y"]))
    assert_result(screen("runs.csv", "-y", "4"), X[["Mass", "b"]])


def test_names_from_a_comment_get_a_note(screen):
    Path("runs.txt").write_text(f"# made by my solver\n{SPACED}")
    assert "comment in line 1 of runs.txt" in screen("runs.txt", "-y", "4").err
    assert screen("runs.txt", "-y", "4", "--no-header").json["names"] == ["x1", "x2", "x3"]


WRITERS = {
    "runs.csv.gz": RUNS.to_csv,
    "runs.csv.bz2": RUNS.to_csv,
    "runs.csv.xz": RUNS.to_csv,
    "runs.csv.zip": RUNS.to_csv,
    "runs.feather": RUNS.to_feather,
    "runs.dta": RUNS.to_stata,
    "runs.npz": lambda path: np.savez(path, X=X, y=y, seed=3),
    "runs.mat": lambda path: scipy.io.savemat(path, {"X": X.to_numpy(), "y": y.to_numpy()}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(screen, kernsens, name):
    WRITERS[name](name)
    assert_result(screen(name, "-y", "y"))
    Path(name).write_bytes(Path(name).read_bytes()[:200])
    error = kernsens("screen", name, "-y", "y").err
    assert f"can't read {name}" in error
    assert "--encoding" not in error


def test_a_folder_of_parquet(screen):
    Path("runs").mkdir()
    RUNS[:25].to_parquet("runs/0.parquet")
    RUNS[25:].to_parquet("runs/1.parquet")
    assert_result(screen("runs", "-y", "y"))


def test_a_pipe(screen):
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=[RUNS.to_csv()], daemon=True).start()
    assert_result(screen("pipe", "-y", "y"))


def test_a_binary_file_is_called_so(kernsens):
    RUNS.to_parquet("runs.bin")
    assert "it is not text" in kernsens("screen", "runs.bin", "-y", "y").err


@pytest.mark.parametrize("decimal", ".,")
def test_numbers_are_exact(screen, decimal):
    tiny = X * [1e-18, 1, 1e15]
    tiny.assign(y=y).map(lambda x: f"{x:.40f}".replace(".", decimal)).to_csv("runs.csv", sep=";")
    assert_result(screen("runs.csv", "-y", "y"), tiny)


def test_a_long_file_with_a_word_far_down(screen):
    long = pd.concat([RUNS] * 250, ignore_index=True)
    long.assign(y=long["y"].astype(object).mask(long.index == 9000, "crashed")).to_csv("runs.csv")
    run = screen("runs.csv", "-y", "y", "--failure-codes", "crashed")
    assert "line 9002 of runs.csv" in run.err
    assert_close(run.json["hsic"], ks.hsic(long[list(X)].drop(9000), long["y"].drop(9000)).hsic)


@pytest.mark.parametrize(
    ("levels", "flags"),
    [
        (["1.1", "1.10"], ["--categorical", "s"]),
        (["007", "7"], ["--categorical", "s"]),
        (["Na", "He"], []),
        (["None", "full"], []),
        ([False, True], []),
    ],
)
def test_labels_stay_labels(kernsens, levels, flags):
    inputs = X.assign(s=np.array(levels)[ORDER % 2])
    inputs.assign(y=y + ORDER % 2).to_csv("runs.csv")
    run = kernsens("screen", "runs.csv", "-y", "y", "--json", "--method", "anova", *flags)
    assert_close(run.json["total_order"], ks.hsic_anova(inputs, y + ORDER % 2).total_order)


def test_an_ignored_column_is_never_parsed(screen):
    X.assign(memo=["?!", *X["c"][1:]]).to_csv("X.csv")
    y.to_frame().assign(memo=range(40)).to_csv("y.csv")
    assert_result(screen("X.csv", "y.csv", "--ignore", "memo"))


@pytest.mark.parametrize("index", [True, False])
def test_frames_without_names(screen, kernsens, index):
    pd.DataFrame(X.to_numpy()).to_csv("X.csv", index=index)
    pd.DataFrame(y.to_numpy()).to_csv("y.csv", index=index)
    Path("bounds.csv").write_text("0,-1,1\n1,0,2\n2,0,3\n")
    for flags in [], ["-y", "1"], ["-y", "0"]:
        assert_result(screen("X.csv", "y.csv", *flags))
    laws = [scipy.stats.uniform(-1, 2), scipy.stats.uniform(0, 2), scipy.stats.uniform(0, 3)]
    assert_result(screen("X.csv", "y.csv", "--bounds", "bounds.csv"), marginals=laws)


@pytest.mark.parametrize(
    "names", [range(40), [f"job{i}" for i in ORDER], [*ORDER[:-1] * 3, "base"]]
)
@pytest.mark.parametrize("heading", ["sim", ""])
def test_two_files_are_joined_on_their_run_column(screen, names, heading):
    X.set_axis(names).to_csv("X.csv", index_label=heading)
    y.set_axis(names).iloc[ORDER[(ORDER != 3) & (ORDER != 8)]].to_csv("y.csv", index_label=heading)
    run = screen("X.csv", "y.csv")
    assert_result(run, X.drop([3, 8]), y.drop([3, 8]))
    assert "2 failed runs, which y.csv lacks: line 5, 10 of X.csv" in run.err


def test_files_that_may_not_match_are_refused(kernsens):
    X.to_csv("X.csv")
    y.drop(3).reset_index(drop=True).to_csv("renumbered.csv")
    assert "40 runs but renumbered.csv has 39" in kernsens("screen", "X.csv", "renumbered.csv").err
    RUNS[["b", "y"]].assign(b=X["c"]).to_csv("other.csv")
    assert "line 2, column 'b' differs" in kernsens("screen", "X.csv", "other.csv").err


def test_numbers_count_the_outputs_of_a_second_file(screen):
    X.to_csv("X.csv", index_label="run")
    y.to_frame().assign(z=X["c"]).to_csv("y.csv", index_label="run")
    assert_result(screen("X.csv", "y.csv", "-y", "1"))
    assert_result(screen("X.csv", "y.csv", "-y", "2"), y=X["c"])


def test_inputs_after_the_output_get_a_note(screen):
    RUNS.assign(z=y**2, dy=y**3).to_csv("runs.csv")
    assert "after the output: z, dy;" in screen("runs.csv", "-y", "y").err
    assert "as inputs" not in screen("runs.csv", "-y", "y", "--ignore", "z", "dy").err


@pytest.mark.parametrize(
    "parameters",
    [
        "Mass 0 2 g0 unif\nb 0.5 0.25 g0 norm\nc 1e-4 1 g1 logunif\n",
        "#name,lower_bound,upper_bound,group,dist\nMass,0,2,NA,unif\nb,0.5,0.25,NA,norm\n"
        "c,1e-4,1,NA,logunif\n",
    ],
)
def test_salib(screen, parameters):
    np.savetxt("X.txt", X)
    np.savetxt("y.txt", y)
    Path("parameters.txt").write_text(parameters)
    run = screen("X.txt", "y.txt", "--bounds", "parameters.txt")
    assert run.json["names"] == list(X)
    laws = [scipy.stats.uniform(0, 2), scipy.stats.norm(0.5, 0.25), scipy.stats.loguniform(1e-4, 1)]
    assert_result(run, marginals=laws)


def test_rounded_bounds_hold_their_runs(kernsens):
    narrow = 101300.4 + 30 * X
    narrow.assign(y=y).to_csv("runs.csv")
    narrow.agg(["min", "max"]).T.to_csv("bounds.csv", float_format="%.5g")
    assert kernsens("reduce", "runs.csv", "-y", "y", "--bounds", "bounds.csv").status == 0
    Path("bounds.csv").write_text("Mass,101310,101340")
    assert kernsens("reduce", "runs.csv", "-y", "y", "--bounds", "bounds.csv").status == 2


def test_a_row_of_errors_in_a_workbook_is_a_failed_run(kernsens, screen):
    cells = RUNS.astype(object)
    cells.loc[5], cells.loc[9] = "#N/A", ""
    cells.to_excel("runs.xlsx", index=False)
    assert "row 7, column 'Mass'" in kernsens("screen", "runs.xlsx", "-y", "y").err
    run = screen("runs.xlsx", "-y", "y", "--drop-missing")
    assert "dropped 1 of 39 runs: row 7" in run.err
    assert_close(run.json["hsic"], ks.hsic(X.drop([5, 9]), y.drop([5, 9])).hsic)
