"""One self-contained HTML page."""

import base64
import io
import warnings
from argparse import Namespace
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

import matplotlib
from matplotlib.figure import Figure

import kernsens
from kernsens import plot
from kernsens._base.result import html_table, printable
from kernsens.cli.report.findings import Findings, Plot

_MOST_ROWS = 5000
_NOT_SETTINGS = ("json", "output", "report", "progress", "workers", "reading", "reading_for")


def page(findings: Findings, options: Namespace, notes: list[str]) -> str:
    settings = {
        name.replace("_", "-"): _setting(value)
        for name, value in vars(options).items()
        if name not in _NOT_SETTINGS and (value or type(value) in (int, float))
    }
    for path, given in options.reading.items():
        scope = f" for {path.name}" if path else ""
        settings |= {name + scope: _setting(value) for name, value in given.items()}
    paths = [
        v
        for value in vars(options).values()
        for v in (value if isinstance(value, list) else [value])
    ]
    for path in paths:  # a page gets passed around, and its reader needn't learn of our folders
        notes = (
            [note.replace(str(path), path.name) for note in notes]
            if isinstance(path, Path)
            else notes
        )
    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.substitute(
        command=escape(options.command),
        source=escape(settings.get("files") or settings["file"]),
        conclusions=_each("p", findings.conclusions),
        notes=_each("li", notes),
        plots="\n".join(map(_figure, findings.plots)),
        table=html_table(findings.title, findings.table, _MOST_ROWS, findings.digits),
        settings=html_table("", {"option": list(settings), "value": list(settings.values())}),
        version=kernsens.__version__,
    )


def _setting(value: object) -> str:
    if isinstance(value, list | set):
        return ", ".join(map(_setting, value))
    return value.name if isinstance(value, Path) else str(value)


def _each(tag: str, texts: list[str]) -> str:
    return "\n".join(f"<{tag}>{escape(printable(text))}</{tag}>" for text in texts)


def _figure(item: Plot) -> str:
    """An SVG image whose text the browser sets, so that any script has its glyphs."""
    caption, draw = item
    figure, image = Figure((6, 4.4), layout="constrained"), io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "kernsens"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(plot, figure.add_subplot())
        figure.savefig(image, format="svg", metadata={"Date": None})
    source = base64.b64encode(image.getvalue()).decode()
    return (
        f'<figure><img alt="{escape(caption)}" src="data:image/svg+xml;base64,{source}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
