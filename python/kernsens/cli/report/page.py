"""One self-contained HTML page."""

import base64
import io
import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import kernsens
from kernsens import plot
from kernsens._base.result import html_table, printable
from kernsens.cli.report.findings import Findings, Screened
from kernsens.loading import AnyModel

Draw = Callable[[Axes], object]

_MOST_ROWS, _MOST_OUTPUTS, _MOST_EIGENVECTORS = 5000, 4, 3  # that a page stays readable with
_FIGURE_INCHES = 6, 4.4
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
    # A page gets passed around, and its reader needn't learn of our folders.
    for value in [*vars(options).values(), *getattr(options, "files", [])]:
        if isinstance(value, Path):
            notes = [note.replace(str(value), value.name) for note in notes]
    plots = _plots(findings.result, options)
    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.substitute(
        command=escape(options.command),
        source=escape(settings.get("files") or settings["file"]),
        conclusions=_each("p", [*findings.lead, *findings.conclusions]),
        notes=_each("li", notes),
        plots="\n".join(map(_figure, plots, plots.values())),
        table=html_table(findings.title, findings.table, _MOST_ROWS, findings.digits),
        settings=html_table("", {"option": list(settings), "value": list(settings.values())}),
        version=kernsens.__version__,
    )


def _plots(result: Screened | AnyModel, options: Namespace) -> dict[str, Draw]:
    """By caption."""
    plots: dict[str, Draw] = {}
    if isinstance(result, Screened):
        intervals = not (isinstance(result, kernsens.HSICResult) or result.output_names)
        levels = {"fdr": options.fdr, "fwer": options.fwer}
        caption = "Influence of each input" + ", with 95% intervals" * intervals
        plots[caption] = partial(plot.indices, result, **levels)
        if not result.output_names:
            plots["Evidence for each input"] = partial(plot.pvalues, result, **levels)
        return plots
    shown = (result.output_names or [])[:_MOST_OUTPUTS]
    for name in shown if result._held_out() else []:
        plots[f"{name} on runs held out"] = partial(plot.validation, result, output=name)
    if result.cv_error is not None and len(shown) > 1:
        plots["The held-out error of each output"] = partial(plot.errors, result)
    if isinstance(result, kernsens.Emulator):
        return plots
    for name in shown:
        plots[f"{name} against the active variables"] = partial(plot.summary, result, output=name)
    if isinstance(result, kernsens.ActiveSubspace):
        plots["Eigenvalues"] = partial(plot.eigenvalues, result)
        for j in range(min(result.dim, _MOST_EIGENVECTORS)):
            plots[f"Active variable {j + 1}"] = partial(plot.eigenvector, result, index=j)
    return plots


def _setting(value: object) -> str:
    if isinstance(value, list | set):
        return ", ".join(map(_setting, value))
    return value.name if isinstance(value, Path) else str(value)


def _each(tag: str, texts: list[str]) -> str:
    return "\n".join(f"<{tag}>{escape(printable(text))}</{tag}>" for text in texts)


def _figure(caption: str, draw: Draw) -> str:
    """An SVG image whose text the browser sets, so that any script has its glyphs."""
    figure, image = Figure(_FIGURE_INCHES, layout="constrained"), io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "kernsens"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(figure.add_subplot())
        figure.savefig(image, format="svg", metadata={"Date": None})
    source = base64.b64encode(image.getvalue()).decode()
    return (
        f'<figure><img alt="{escape(caption)}" src="data:image/svg+xml;base64,{source}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
