"""Every option that a message offers is tried, as it is printed."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernsens as ks

RUNS = pd.DataFrame(np.random.default_rng(2).random((30, 3)).round(4), columns=["a", "b", "y"])
X, Y = RUNS[["a", "b"]], RUNS[["y"]]
OFFER = re.compile(r"(?:--for \S+ )?--(?:drop-missing|(?:no-)?header|[a-z-]+ (?:[\w,.]*\w|[,.]))")


def text(frame, line=None, content=None, **form):
    lines = frame.to_csv(index=False, **form).splitlines()
    if line:
        lines[line - 1] = content
    return "\n".join(lines) + "\n"


def labelled(odd_one):
    return text(RUNS.assign(s=[odd_one, *["on", "off"] * 14, "on"]))


ONE, TWO = "screen runs.csv -y y", "screen X.csv y.csv"
BOUNDED, PREDICT = f"{ONE} --bounds bounds.csv", "predict model.npz X.csv"
CASES = [
    (ONE, "runs.csv", text(RUNS, 5, "0.1,failed,0.2"), 2),
    (ONE, "runs.csv", text(RUNS, 5, "0.1,,0.2"), 1),
    (ONE, "runs.csv", text(RUNS, 5, "0.1,1,2,3") + "1,2,3,4", 1),
    (ONE, "runs.csv", text(RUNS, decimal=",").replace('"', ""), 0),
    (ONE, "runs.csv", text(RUNS, 5, '0.1,"1,2'), 1),
    (ONE, "runs.csv", text(RUNS, 5, "0.1 1", sep=" "), 1),
    (ONE, "runs.csv", text(RUNS) + "Mean,0.5,0.5", 1),
    (ONE, "runs.csv", text(RUNS.assign(k=["many", *[1, 2] * 14, 1])), 2),
    (ONE, "runs.csv", labelled("ON"), 2),
    (ONE, "runs.csv", labelled("NA"), 2),
    (ONE, "runs.csv", text(RUNS + 1, sep=";", decimal=",", float_format="%.3f"), 2),
    ("screen runs.csv -y 3", "runs.csv", "# made by me\n# " + text(RUNS, sep=" "), 2),
    ("reduce runs.csv -y y", "runs.csv", labelled("ON"), 2),
    (TWO, "y.csv", text(Y, 2, "crashed"), 2),
    (TWO, "y.csv", text(Y, 9, "crashed"), 2),
    (TWO, "y.csv", text(Y, 1, "300"), 1),
    (TWO, "X.csv", text(X, 9, "1,2,3"), 1),
    (
        BOUNDED.replace("screen", "reduce"),
        "bounds.csv",
        "name;lower;upper\na;0;1,500\nb;0;2,500\n",
        2,
    ),
    (BOUNDED, "bounds.csv", "name,lower,upper\na,0,one\nb,0,1\n", 1),
    (BOUNDED, "bounds.csv", "name,lower,upper\na,0,1\nb,0,1\nTotal,0,2\n", 1),
    (BOUNDED, "runs.csv", text(RUNS, 2, "0.1,1,2,3"), 1),
    (PREDICT, "X.csv", text(X, 5, "0.1,soon"), 1),
    (PREDICT, "X.csv", text(X, 5, "0.1,"), 1),
]


@pytest.fixture(autouse=True)
def files(kernsens):
    for name, frame in {"runs.csv": RUNS, "X.csv": X, "y.csv": Y}.items():
        Path(name).write_text(text(frame))
    Path("bounds.csv").write_text("name,lower,upper\na,0,1\nb,0,1\n")
    ks.active_subspace(X, gradients=X.to_numpy()).save("model.npz")


@pytest.mark.parametrize(("command", "name", "content", "count"), CASES, ids=range(len(CASES)))
def test_each_way_out_works(kernsens, command, name, content, count):
    Path(name).write_text(content)
    refusal = kernsens(*command.split())
    offers = OFFER.findall(refusal.err.splitlines()[-1])
    assert (refusal.status, len(offers)) == (2, count), refusal.err
    for offer in offers:
        run = kernsens(*command.split(), *shlex.split(offer))
        assert run.status == 0, (offer, run.err)


def test_a_run_skipped_in_one_file_leaves_the_other_too(kernsens):
    Path("X.csv").write_text(text(X, 5, "?,what"))
    Path("y.csv").write_text("Title\n\n" + text(Y, 9, "crashed"))
    skips = "--for X.csv --skip 5 --for y.csv --skip 11"
    run = kernsens(*f"{TWO} --method hsic --json {skips}".split())
    assert run.json["hsic"] == ks.hsic(X.drop([3, 7]), Y.drop([3, 7])).hsic.tolist()
    assert "none of the tables" in kernsens(*f"{TWO} --for z.csv --skip 2".split()).err


def test_the_options_of_the_runs_settle_the_bounds_where_they_can(kernsens):
    Path("runs.csv").write_text(text(RUNS, 1, "ж;b;y", sep=";", decimal=","), "cp1251")
    options = f"{BOUNDED} --json --encoding cp1251 --decimal , --sep ; --method anova".split()
    results = []
    for bounds in "ж;0;1,500\nb;0;2,500", "ж,0,1.5\nb,0,2.5":
        Path("bounds.csv").write_text(bounds, "cp1251")
        results.append(kernsens(*options).json["total_order"])
    assert results[0] == results[1] != kernsens(*ONE.split(), *options[6:]).json["total_order"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16-le", "cp1252", "mac_roman"])
def test_a_given_encoding_is_used(kernsens, encoding):
    Path("runs.csv").write_text(text(RUNS, 1, "Ã©,b,y"), encoding)
    assert kernsens(*ONE.split(), "--json", "--encoding", encoding).json["names"][0] == "Ã©"
