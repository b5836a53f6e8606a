"""One self-contained HTML page."""

import base64
import io
import warnings
from argparse import Namespace
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import matplotlib
from matplotlib.figure import Figure

import kernsens
from kernsens._base.result import Columns, html_table, printable
from kernsens.cli.report.findings import Findings, Picture, Section

_MOST_ROWS = 5000  # that a page stays readable with
_INCHES, _SMALL_INCHES, _ROW_INCHES = (4.4, 3.1), (3.0, 2.3), 0.27  # text keeps its size on a phone
_STYLE: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "kernsens", "font.size": 9}
_NOT_SETTINGS = (
    "json",
    "output",
    "report",
    "progress",
    "workers",
    "scheduler",
    "reading",
    "reading_for",
)


def page(findings: Findings, options: Namespace, notes: list[str]) -> str:
    settings = {
        name.replace("_", "-"): _setting(value)
        for name, value in vars(options).items()
        if name not in _NOT_SETTINGS and (value or type(value) in (int, float))
    }
    for path, given in options.reading.items():
        scope = f" for {path.name}" if path else ""
        settings |= {name + scope: _setting(value) for name, value in given.items()}
    # A page gets passed around, and its reader needn't learn of our folders.
    for value in [*vars(options).values(), *getattr(options, "files", [])]:
        if isinstance(value, Path):
            notes = [note.replace(str(value), value.name) for note in notes]
    chosen: Columns = {"option": list(settings), "value": list(settings.values())}
    sections = [
        *findings.story(),
        Section(
            "The full table", findings.title.splitlines(), tables=[findings.table], folded=True
        ),
        Section(
            "Settings and notes", [f"Note: {note}." for note in notes], tables=[chosen], folded=True
        ),
    ]
    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.substitute(
        command=escape(options.command),
        source=_text(settings.get("files") or settings["file"]),
        sections="\n".join(_section(section, findings.digits) for section in sections),
        version=kernsens.__version__,
    )


def _section(section: Section, digits: int) -> str:
    text = "".join(f"<p>{_text(sentence)}</p>" for sentence in section.sentences)
    parts = [f'<div class="words">{text}</div>' * bool(text)]
    for small in True, False:
        if figures := "\n".join(_figure(p) for p in section.pictures if p.small == small):
            parts.append(f'<div class="figures{" small" * small}">{figures}</div>')
    for table in section.tables:
        parts.append(f'<div class="table">{html_table("", table, _MOST_ROWS, digits)}</div>')
    body, title = "\n".join(parts), _text(section.title)
    if section.folded:
        return f"<details><summary>{title}</summary>\n{body}</details>"
    return f"<section><h2>{title}</h2>\n{body}</section>"


def _setting(value: object) -> str:
    if isinstance(value, list | set):
        return ", ".join(map(_setting, value))
    return value.name if isinstance(value, Path) else str(value)


def _text(text: str) -> str:
    return escape(printable(text))


def _figure(picture: Picture) -> str:
    """An SVG image whose text the browser sets, so that any script has its glyphs."""
    width, height = _SMALL_INCHES if picture.small else _INCHES
    image = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width, max(height, _ROW_INCHES * picture.rows)), layout="constrained")
        picture.draw(figure.add_subplot())
        figure.savefig(image, format="svg", metadata={"Date": None})
    source, caption = base64.b64encode(image.getvalue()).decode(), _text(picture.caption)
    return (
        f'<figure><img alt="{caption}" src="data:image/svg+xml;base64,{source}">'
        f"<figcaption>{caption}</figcaption></figure>"
    )
