import base64
import csv
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import kernsens as ks
from kernsens.testfunctions import piston
from plain import assert_close

X = pd.DataFrame(piston.sample(200, 0), columns=piston.names)
y, G = pd.Series(piston(X), name="time"), piston.gradient(X)
SLOPES = pd.DataFrame(G, columns=[f"dtime/d{name} [s]" for name in piston.names])
BOUNDS = pd.DataFrame({"Name": piston.names, "Lower": piston.bounds[0], "Upper": piston.bounds[1]})


@pytest.fixture(autouse=True)
def files(kernsens):
    X.assign(time=y).to_csv("runs.csv", index=False)
    pd.concat([X, y, SLOPES.iloc[:, ::-1]], axis=1).to_csv("gradients.csv", index=False)
    BOUNDS.to_csv("bounds.csv", index=False)


def test_demo(kernsens):
    out = kernsens("demo").out
    assert "3 of 100 inputs influence y (false discovery rate 0.05): x1, x2, x3." in out
    assert int(re.search(r"(\d+) times smaller", out)[1]) > 10


@pytest.mark.parametrize("command", [[], ["screen"], ["reduce"], ["predict"]])
def test_help_has_examples(kernsens, command):
    assert "examples:\n  kernsens " in kernsens(*command, "--help").out


def test_the_table_is_sorted_and_concludes(kernsens):
    run = kernsens("screen", "runs.csv", "-y", "time", "--method", "anova")
    *_, table, conclusion = run.out.split("\n\n")
    result = ks.hsic_anova(X, y)
    assert [line.split()[0] for line in table.splitlines()[1:]] == list(
        X.columns[np.lexsort([-result.total_order, ~X.columns.isin(result.selected())])]
    )
    assert conclusion.startswith(f"{len(result.selected())} of 7 inputs influence time")


@pytest.mark.parametrize(
    ("flags", "function", "options"),
    [
        ("", ks.screen, {}),
        ("--above 0.5", ks.screen, {"target": ks.Exceedance(0.5)}),
        ("--method anova", ks.hsic_anova, {}),
        (
            "--above 0.5 --kernel sobolev2",
            ks.hsic_anova,
            {"target": ks.Exceedance(0.5), "kernel": ks.Sobolev(2)},
        ),
        ("--below 0.5 --conditional", ks.hsic, {"condition": ks.Exceedance(0.5, "below")}),
        (
            "--group gas=P0,T* --block-size 50",
            ks.hsic_anova,
            {"groups": {"gas": ["P0", "Ta", "T0"]}, "block_size": 50},
        ),
        (
            "--method hsic --test sequential --estimator v",
            ks.hsic,
            {"test": "sequential", "estimator": "v"},
        ),
        (
            "--bounds bounds.csv --method anova",
            ks.hsic_anova,
            {
                "marginals": [
                    scipy.stats.uniform(a, b - a) for a, b in zip(*piston.bounds, strict=True)
                ]
            },
        ),
    ],
)
def test_json_is_the_result_of_the_library(kernsens, flags, function, options):
    run = kernsens("screen", "runs.csv", "-y", "time", "--json", *flags.split())
    record = {name: value for name, value in run.json.items() if name != "risk"}
    assert record == function(X, y, rng=0, **options).to_dict()


def test_several_outputs(kernsens):
    run = kernsens(
        "screen",
        "runs.csv",
        "-y",
        "time",
        "-y",
        "M",
        "--per-output",
        "--fwer",
        "0.001",
        "--method",
        "anova",
    )
    first, second = run.out.splitlines()[-2:]
    assert "of 6 inputs influence time (family-wise error rate 0.001): S, V0" in first
    assert second.startswith("No input is shown to influence M")


def test_dependent_inputs_switch_the_method(kernsens):
    X.assign(time=y, twin=X["S"] * (1 + X["M"] / 100)).to_csv("runs.csv", index=False)
    run = kernsens("screen", "runs.csv", "-y", "time", "--json", "--method", "anova")
    assert "switched to --method screen, because these sets of inputs are dependent" in run.err
    assert run.json["design"]["dependent"] == [["M", "S", "twin"]]


def test_screen_prints_what_the_library_does(kernsens):
    assert kernsens("screen", "runs.csv", "-y", "time").out == f"{ks.screen(X, y, rng=0)}\n"
    run = kernsens("screen", "runs.csv", "-y", "time", "--method", "screen", "--block-size", 50)
    assert "--block-size is for --method anova or hsic" in run.err


@pytest.mark.parametrize(
    ("flags", "function", "options"),
    [
        ("--dim gap --bootstrap 10", ks.active_subspace, {"dim": "gap", "bootstrap": 10}),
        (
            "--nonlinear --n-features 50 --lengthscale 2",
            ks.nonlinear_active_subspace,
            {"n_features": 50, "lengthscale": 2},
        ),
    ],
)
def test_reduce_then_predict(kernsens, flags, function, options):
    run = kernsens(
        "reduce",
        "gradients.csv",
        "-y",
        "time",
        "--gradients",
        "dtime*",
        "--bounds",
        "bounds.csv",
        "--save",
        "model.npz",
        "--report",
        "model.html",
        *flags.split(),
    )
    assert run.status == 0, run.err
    new = pd.DataFrame(piston.sample(9, 1), columns=piston.names)
    new.iloc[:, ::-1].rename(columns=str.upper).assign(note="x").to_csv("new.csv", index=False)
    assert kernsens("predict", "model.npz", "new.csv", "-o", "out.csv").status == 0
    expected = function(X, y, G, bounds=piston.bounds, rng=0, **options).predict(
        new, return_std=True
    )
    assert_close(pd.read_csv("out.csv")[["time_predicted", "time_std"]].T, expected, 1e-6)
    new.drop(columns="k").to_csv("new.csv", index=False)
    assert "lacks the model's inputs k" in kernsens("predict", "model.npz", "new.csv").err
    (new * 3).to_csv("new.csv", index=False, header=False)
    assert "9 points lie well outside" in kernsens("predict", "model.npz", "new.csv").err


def test_a_headerless_file_must_have_just_the_inputs(kernsens):
    ks.active_subspace(X.to_numpy(), y, G).save("model.npz")
    X.to_csv("new.csv", header=False)
    assert "no header and 8 columns" in kernsens("predict", "model.npz", "new.csv").err


def test_a_file_of_laws(kernsens):
    Path("laws.csv").write_text(
        "name;law;lower;upper;mean;std\n"
        "M;normal;;;45;8,5\nS;log uniform;0,005;0,02;;\nk;Lognormal;;;8;0,5\n"
    )
    run = kernsens(
        "reduce",
        "gradients.csv",
        "-y",
        "time",
        "--gradients",
        "dtime*",
        "--bounds",
        "laws.csv",
        "--json",
    )
    laws = {
        "M": scipy.stats.norm(45, 8.5),
        "S": scipy.stats.loguniform(0.005, 0.02),
        "k": scipy.stats.lognorm(0.5, scale=np.exp(8)),
    }
    assert_close(run.json["eigenvalues"], ks.active_subspace(X, y, G, marginals=laws).eigenvalues)
    assert "doesn't list V0, P0, Ta, T0" in run.err


def test_names_stay_text(kernsens):
    names = [
        "=cmd|' /C calc'!A0",
        "<img src=x onerror=1>",
        "$\\frac{$",
        "\x1b[31mred",
        "@sum",
        "长度",
        "+1",
    ]
    X.set_axis(names, axis=1).assign(time=y).to_csv("runs.csv", index=False)
    run = kernsens(
        "screen", Path("runs.csv").resolve(), "-y", "time", "-o", "out.csv", "--report", "out.html"
    )
    assert "\x1b" not in run.out + run.err
    with open("out.csv", encoding="utf-8") as file:
        assert not any(row[0].startswith(("=", "+", "-", "@")) for row in csv.reader(file))
    page = Path("out.html").read_text("utf-8")
    assert "&lt;img src=x onerror=1&gt;" in page
    assert "<img src=x" not in page
    assert str(Path.cwd()) not in page
    assert ks.__version__ in page
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    assert len(images) == page.count("<img") > 2
    assert set(names[:3]) <= set(ElementTree.fromstring(base64.b64decode(images[0])).itertext())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("screen runs.csv -y time -o ./runs.csv", "won't write over runs.csv"),
        ("screen runs.csv -y time --report link.csv", "won't write over runs.csv"),
        (
            "reduce runs.csv -y time --bounds bounds.csv --save bounds.csv",
            "won't write over bounds.csv",
        ),
        ("screen runs.csv -y time -o absent/out.csv", "folder doesn't exist"),
        ("screen runs.csv -y time -o out.xlsx", ".csv or .json"),
        ("screen absent.csv -y time", "absent.csv: No such file"),
        ("screen runs.csv", "name the output with -y"),
        ("screen runs.csv -y time --above 9", "never above"),
        ("screen runs.csv -y time --test gama", "invalid choice"),
        ("reduce runs.csv -y time --dim gaps", "'energy', 'gap', 'ladle'"),
        ("reduce gradients.csv -y time --gradients dtime/dT*", "--gradients matches 2 columns"),
        ("predict runs.csv runs.csv", "not a kernsens model"),
    ],
)
def test_refusals(kernsens, arguments, message):
    Path("link.csv").symlink_to("runs.csv")
    before = Path("runs.csv").read_bytes()
    assert message in kernsens(*arguments.split()).err
    assert Path("runs.csv").read_bytes() == before


def test_emulate_then_predict(kernsens):
    runs = X[:60].assign(
        mesh=["01", "1", "fine"] * 20, limiter=[True, False] * 30, order=[1, 2, 2, 1] * 15
    )
    output = y[:60] * (1 + (runs["mesh"] == "01")) + runs["limiter"] / 5 + runs["order"] / 9
    runs.assign(time=output).to_csv("runs.csv", index=False)
    flags = "--categorical mesh order --save model.npz --report model.html"
    run = kernsens("emulate", "runs.csv", "-y", "time", *flags.split())
    expected = ks.emulate(runs.astype({"order": "category"}), output, rng=0)
    assert run.out.startswith(f"Held-out error {expected.cv_error:.3g} ± ")
    assert "the inputs of the runs" in run.err
    assert "time on runs held out" in Path("model.html").read_text("utf-8")
    new = runs[:4].assign(M=50.0)
    new.assign(limiter=["TRUE", "false", 1, 0], order=["1.0", 2, 2, 1]).to_csv(
        "new.csv", index=False
    )
    assert kernsens("predict", "model.npz", "new.csv", "-o", "out.csv").status == 0
    assert_close(
        pd.read_csv("out.csv")[["time_predicted", "time_std"]].T, expected.predict(new, True), 1e-5
    )
    new.replace("fine", "finer").to_csv("new.csv", index=False)
    assert (
        "line 4, column 'mesh': 'finer' is none of"
        in kernsens("predict", "model.npz", "new.csv").err
    )


def test_emulate_with_scaled_gradients(kernsens):
    half_widths = (piston.bounds[1] - piston.bounds[0]) / 2
    pd.concat([X, y, SLOPES * half_widths], axis=1)[:20].to_csv("runs.csv", index=False)
    flags = "--gradients dtime* --gradient-units scaled --bounds bounds.csv --json"
    run = kernsens("emulate", "runs.csv", "-y", "time", *flags.split())
    assert run.json["cv_error"] == pytest.approx(
        ks.emulate(X[:20], y[:20], G[:20], rng=0).cv_error, 1e-3
    )


@pytest.mark.parametrize("command", ["emulate", "reduce"])
def test_a_model_of_noise_says_so_first(kernsens, command):
    X[:50].assign(time=np.random.default_rng(0).normal(size=50)).to_csv("runs.csv", index=False)
    run = kernsens(command, "runs.csv", "-y", "time", "--report", "model.html")
    assert "explains nothing" in run.out.splitlines()[1]
    assert "led by" not in run.out
    page = Path("model.html").read_text("utf-8")
    assert page.index("explains nothing") < page.index("<figure>")
