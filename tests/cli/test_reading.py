"""Files as people save them."""

import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernsens as ks
from kernsens.cli.reading.cells import number

rng = np.random.default_rng(0)
RUNS = pd.DataFrame({
    "débit": rng.random(250).round(4), "length": rng.uniform(1000, 3000, 250).round(2),
    "k": rng.integers(1, 5, 250), "material": rng.choice(["steel", "alu"], 250),
})  # fmt: skip
RUNS["Tmax"] = (3 * RUNS["débit"] + RUNS["length"] / 1000).round(4)
EXPECTED = ks.hsic(RUNS.iloc[:, :4], RUNS["Tmax"])
CLEAN = RUNS.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)
FRENCH = CLEAN.replace(",", ";").replace(".", ",")
SPACED = "".join(f"{line.replace(',', '    ')} \n" for line in CLEAN.splitlines())


def with_line(number, text, source=CLEAN, replace=False):
    lines = source.splitlines()
    lines[number - 1 : number - 1 + replace] = [text]
    return "\n".join(lines)


def screen(kernsens, content, *options, name="runs.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return kernsens("screen", name, "-y", "Tmax", "--method", "hsic", "--json", *options)


def assert_clean(run):
    assert run.status == 0, run.err
    assert (run.json["n"], run.json["hsic"]) == (250, EXPECTED.hsic.tolist())


FORMS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "Windows-1252": FRENCH.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": FRENCH,
    "tabs and decimal commas": FRENCH.replace(";", "\t"),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands": re.sub(r";(\d)(\d{3}),", r";\1.\2,", FRENCH),
    "Fortran exponents": re.sub(r"(\.\d+)", r"\1D+00", SPACED),
    "spaces around commas": CLEAN.replace(",", " , "),
    "whitespace": SPACED,
    "blank rows": with_line(230, " ", with_line(5, ",,,,", with_line(2, ""))) + "\n\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title": f"Study of May, second try\n\n{FRENCH}",
    "long preamble": "setting " * 15000 + "\n" + "Remark\n" * 30 + CLEAN,
    "wide title": f"Study,,,,\n{CLEAN}",
    "comments": "# solver 2.1, 250 runs\n#\n" + with_line(240, "# restarted, a, b, c, d, e, f"),
    "separator line": f"sep=;\n{FRENCH}",
    "title above a commented header": f"Results of my first study\n# {SPACED}",
    "commented units": with_line(2, "# m3/s m - - K", f"# {SPACED}"),
    "title as wide as the table": f"Results of my first study\n{SPACED}",
    "units in the header": SPACED.replace("length", "length [m]").replace("Tmax", "Tmax (K)"),
    "wrapped heading": CLEAN.replace("length", '"length\n(mm)"'),
    "quote in a comment": with_line(9, '#,"5 inch'),
    "units": with_line(2, "m3/s,m,-,,K"),
    "dashes for units": with_line(2, "-,-,-,,-"),
    "a repeated header": with_line(3, HEADER, with_line(200, HEADER)),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "big-endian UTF-16": CLEAN.encode("utf-16-be"),
    "typographic minus": re.sub(r"(?m)^(0\.\d+)", r"\1e−0", CLEAN),
    "spaces before quotes": re.sub("(steel|alu)", r' "\1, rolled"', CLEAN),
    "a wrapped cell": CLEAN.replace("steel", '"steel\nplate"'),
    "NumPy's header with commas": f"# {HEADER}\n{BODY.replace(',', ' ')}",
    "Tecplot": f'TITLE = "trial"\nVARIABLES = {HEADER}\n{BODY.replace(",", " ")}',
    "commented header": f"# {SPACED}",
    "capitals": f"{HEADER.upper().replace('DÉBIT', 'débit')}\n{BODY}",
    "unnamed index": RUNS.set_axis(rng.permutation(250)).to_csv(),
    "row names from R": RUNS.set_axis([f"r{i}" for i in range(250)]).to_csv(
        sep=" ", index_label=False
    ),
    "Dakota": "%eval_id interface "
    + "\n".join(f"{i} NO_ID {line}" if i else line for i, line in enumerate(SPACED.splitlines())),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(kernsens, form):
    run = screen(kernsens, FORMS[form])
    assert_clean(run)
    assert run.json["names"][0] == "débit"


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_binary_formats(kernsens, suffix):
    RUNS.to_parquet("runs.parquet")
    with pd.ExcelWriter("runs.xlsx") as book:
        pd.DataFrame({"notes": ["first try"]}).to_excel(book, sheet_name="About")
        RUNS.to_excel(book, sheet_name="Runs", startrow=2, startcol=1)
    assert_clean(kernsens("screen", "-y", "tmax", f"runs.{suffix}", "--method", "hsic", "--json"))
    Path(f"cut.{suffix}").write_bytes(Path(f"runs.{suffix}").read_bytes()[:500])
    assert f"can't read cut.{suffix}" in kernsens("screen", f"cut.{suffix}", "-y", "Tmax").err


def test_no_header_and_two_files(kernsens):
    Path("bare.csv").write_text(BODY)
    run = kernsens("screen", "bare.csv", "-y", "5", "--method", "hsic", "--json")
    assert_clean(run)
    assert "has no header" in run.err
    RUNS.iloc[:, :4].to_csv("inputs.csv")
    RUNS["Tmax"].to_csv("outputs.csv")
    np.save("y.npy", RUNS["Tmax"])
    np.savetxt("y.txt", RUNS["Tmax"])
    for outputs in "outputs.csv", "y.npy", "y.txt":
        assert_clean(kernsens("screen", "inputs.csv", outputs, "--method", "hsic", "--json"))


@pytest.mark.parametrize(
    ("content", "message", "remedy"),
    [
        (with_line(2, "0.1,failed,1,alu,2"), r"line 2, column 'length': 'failed'", ["--skip", "2"]),
        (with_line(240, "0.1,~3,1,alu,2"), r"line 240, column 'length': '~3'", ["--skip", "240"]),
        (with_line(9, "0.1,1,1,Steel,2"), r"line 9.*'Steel' looks like 'steel'", ["--skip", "9"]),
        (
            with_line(7, "0.1,,1,alu,2"),
            r"line 7, column 'length'.*--drop-missing",
            ["--drop-missing"],
        ),
        (with_line(2, "#N/A,1,1,alu,2"), r"line 2, column 'débit'.*missing", ["--drop-missing"]),
        (with_line(7, "0.1,1,1,alu,inf"), r"line 7, column 'Tmax'.*not finite", ["--drop-missing"]),
        (with_line(7, "0,1,1,1,alu,2"), "line 7 has more values than", ["--skip", "7"]),
        (with_line(240, "0,1,1,1,alu,2"), "line 240", ["--skip", "240"]),
        (with_line(7, "0.1 1 alu 2", SPACED), "line 7 has fewer values", ["--skip", "7"]),
        (
            CLEAN.replace("k", "к").encode("cp1251", "replace").replace(b"?", b"\x90"),
            "--encoding",
            ["--encoding", "cp1251"],
        ),
    ],
)
def test_faults_are_named_and_can_be_settled(kernsens, content, message, remedy):
    run = screen(kernsens, content)
    assert run.status == 2
    assert re.search(message, run.err), run.err
    settled = screen(kernsens, content, *remedy)
    assert_clean(settled)
    assert "--drop-missing" not in remedy or "dropped 1 of 251 runs" in settled.err


def test_nothing_is_dropped_or_split_silently(kernsens):
    colours = RUNS.assign(material=RUNS["material"].map({"steel": "#ff0000", "alu": "#A"}))
    signs = RUNS.assign(material=RUNS["material"].map({"steel": "-", "alu": "+"}))
    for frame in colours.iloc[:, [3, 0, 1, 2, 4]], signs:
        run = screen(kernsens, frame.to_csv(index=False), "-x", *RUNS.columns[:4])
        assert_clean(run)
    Path("x.csv").write_text(re.sub(";[^;]*$", "", FRENCH, flags=re.M), "utf-8")
    Path("y.csv").write_text(re.sub("^.*;", "", FRENCH, flags=re.M))
    assert_clean(kernsens("screen", "x.csv", "y.csv", "--method", "hsic", "--json"))
    quotes = with_line(10, '0.1,1,1,"big,2', with_line(30, '0.1,1,1,5",2'))
    assert "line 10 has a quote that runs on" in screen(kernsens, quotes).err
    assert "line 252 has a quote" in screen(kernsens, CLEAN + '0.1,1,1,alu,"2.').err  # cut short
    Path("gaps.csv").write_text(f"0.5,,,,\n{BODY}")
    assert "line 1, column 'x2'" in kernsens("screen", "gaps.csv", "-y", "5").err
    summed = RUNS.set_axis([*(f"r{i}" for i in range(249)), "Mean"]).to_csv()
    assert "line 251 looks like a summary" in screen(kernsens, summed).err
    percentages = RUNS.assign(length=RUNS["length"].astype(str) + "%").to_csv(index=False)
    assert "%' is not a number" in screen(kernsens, percentages).err


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.1234-100", 0.1234e-100),
        ("1.5D+02", 150),
        ("1d3", 1000),
        ("-1 234.5", -1234.5),
        ("2020-101", np.nan),
    ],
)
def test_numbers(text, value):
    np.testing.assert_equal(number(text, "."), value)


def test_ambiguous_files_ask(kernsens):
    thousands = "a;Tmax\n" + "".join(
        f"{1 + i % 7},{100 + i * 37 % 900};{i % 7}\n" for i in range(30)
    )
    assert "--decimal" in screen(kernsens, thousands).err
    assert screen(kernsens, thousands, "--decimal", ",").json["kernels"][0]["bandwidth"] < 3
    numbered = "1,2,3,material,Tmax\n" + BODY
    assert "--header" in screen(kernsens, numbered).err
    assert_clean(screen(kernsens, numbered, "--header"))
    with pd.ExcelWriter("two.xlsx") as book:
        RUNS[:100].to_excel(book, sheet_name="old")
        RUNS.to_excel(book, sheet_name="new")
    assert "old, new; choose with --sheet" in kernsens("screen", "two.xlsx", "-y", "Tmax").err
    assert_clean(
        kernsens("screen", "two.xlsx", "-y", "Tmax", "--sheet", "new", "--method", "hsic", "--json")
    )


def test_labels_of_runs_are_left_out_with_a_note(kernsens):
    extra = RUNS.assign(step=range(250), folder=[f"job{i}" for i in range(250)], blank=None)
    run = screen(kernsens, extra.to_csv(index=False))
    assert_clean(run)
    assert all(f"left out column {name!r}" in run.err for name in ("step", "folder", "blank"))
    assert re.findall(r"'(\w+)'.*name it to use it", run.err) == ["step"]
    assert screen(kernsens, extra.to_csv(index=False), "-x", "step", "l*").json["names"] == [
        "step",
        "length",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no runs"),
        (HEADER, "a header but no runs"),
        (CLEAN.replace("Tmax", "T_max"), "did you mean 'T_max'"),
        (CLEAN.replace("length", "k"), "more than one column is named k"),
        ("\n".join(CLEAN.splitlines()[:4]), "at least 4 runs"),
    ],
)
def test_unusable_files(kernsens, content, message):
    assert message in screen(kernsens, content).err
