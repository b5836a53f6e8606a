"""From a file of runs to a report and the next runs."""

import io
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernsens as ks
from kernsens.cli.study.curves import curve_columns

HOSTILE = (
    "<img src=x onerror=alert(1)>$\\frac{$",
    "</table><script>document.title=1</script>" + "W" * 70,
)
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.random((120, 4)), columns=[*HOSTILE, "mesh", "idle"])
X["=kind"] = rng.choice(["<b>", "@x"], 120)
T = 100 * X[HOSTILE[0]] * (1 + X[HOSTILE[1]]) + 30 * (X["=kind"] == "<b>")
CRASHED = X["mesh"] > 0.93
STUDY = "screen", "runs.csv", "-y", "T"
A4_PIXELS = 680  # between the margins


@pytest.fixture(autouse=True)
def runs(kernsens):
    X.assign(T=T.where(~CRASHED, -9999)).to_csv("runs.csv", index=False)


def test_a_study_with_a_threshold(kernsens):
    run = kernsens(*STUDY, "--above", "90%", "--save", "m.npz")
    words, threshold = " ".join(run.out.split()), np.quantile(T[~CRASHED], 0.9)
    assert f"whether T is above {threshold:g}" in words
    assert 5 < float(re.search(r"is ([\d.]+)% \(95% interval", words)[1]) < 15
    assert f"The {CRASHED.sum()} failed runs are predicted by mesh." in words

    assert 0.05 < kernsens(*STUDY, "--above", "90%", "--json").json["risk"]["probability"] < 0.15

    text = kernsens("suggest", "m.npz", "-n", 5, "--above", threshold).out
    runs = pd.read_csv(io.StringIO(text))
    assert list(runs) == [*HOSTILE, "mesh", "idle", "'=kind"]
    truth = 100 * runs[HOSTILE[0]] * (1 + runs[HOSTILE[1]]) + 30 * (runs["'=kind"] == "<b>")
    assert np.abs(truth - threshold).max() < T.std() / 5
    kernsens("suggest", "m.npz", "-n", 5, "--above", threshold, "-o", "next.csv")
    assert Path("next.csv").read_text("utf-8") == text


def test_three_failures_at_one_end_are_explained(kernsens):
    X.assign(T=T.where(X["idle"].rank() > 3)).to_csv("runs.csv", index=False)
    assert "predicted by idle." in kernsens(*STUDY, "--drop-missing").out


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium, which .ci/run installs")
@pytest.mark.process
def test_the_reports_in_a_browser(kernsens):
    from playwright.sync_api import sync_playwright

    kernsens(*STUDY, "--above", 150, "--report", "screen.html")
    kernsens("reduce", *STUDY[1:], "--dim", 2, "--report", "reduce.html")
    titles, complaints = {}, []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for kind in "console", "pageerror", "dialog", "requestfailed":
            page.on(kind, lambda event: complaints.append(event))
        for name in "screen", "reduce":
            page.goto(Path(f"{name}.html").resolve().as_uri())
            titles[name] = page.locator("h2, summary").all_inner_texts()
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            for media, width in ("screen", 320), ("screen", 1280), ("print", A4_PIXELS):
                page.emulate_media(media=media)
                page.set_viewport_size({"width": width, "height": 700})
                assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.locator("script, b, img:not([src^='data:'])").count() == 0
            assert all(own in page.inner_text("body") for own in HOSTILE)
    assert complaints == []
    assert titles["screen"] == [
        "The answer", "The runs", "Which way each input pushes", "When T is above 150",
        "How far the model can be trusted", "The method", "The full table", "Settings and notes",
    ]  # fmt: skip
    assert titles["reduce"][:2] == ["The answer", "The combinations"]


@pytest.mark.parametrize(
    ("names", "variables", "times"),
    [
        (["T_10", "T_0.5", "T_2"], [["T_0.5", "T_2", "T_10"]], [0.5, 2, 10]),
        (["CO2(t=-1) [kg]", "CO2(t=1e3) [kg]"], [["CO2(t=-1) [kg]", "CO2(t=1e3) [kg]"]], [-1, 1e3]),
        (["a-1", "b-1", "a-2", "b-2"], [["a-1", "a-2"], ["b-1", "b-2"]], [1, 2]),
        (["q_1 [m3]", "q_2 [m3]"], [["q_1 [m3]", "q_2 [m3]"]], [1, 2]),
        (["inlet", "outlet"], [["inlet", "outlet"]], None),
    ],
)
def test_times_are_read_from_the_names(names, variables, times):
    assert curve_columns(names) == (variables, times)


def test_a_curve(kernsens):
    times, x = [0, 1, 2, 5, 20], X[["mesh", "idle"]]
    y = pd.DataFrame({f"T_{t}": x["mesh"] * np.exp(-t) + x["idle"] / 1000 for t in times})
    x.join(y).to_csv("runs.csv", index=False)
    command = "screen", "runs.csv", "-y", "T_*", "--curve"
    expected = ks.hsic(x, y, output_kernel=ks.Curve(times), rng=0).to_dict()
    assert kernsens(*command, "--method", "hsic", "--json").json["hsic"] == pytest.approx(
        expected["hsic"]
    )
    assert "of the 5 outputs" in kernsens(*command, "--per-output", "--report", "c.html").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--above 150%", "between 0% and 100%"),
        ("--above hot", "such as 900 or 95%"),
        ("-y idle --above 95%", "needs one numeric output"),
        ("--method hsic --save m.npz", "--save is for --method screen"),
        ("--above 1e6", "never above"),
    ],
)
def test_refusals(kernsens, flags, message):
    assert message in kernsens(*STUDY, *flags.split()).err
