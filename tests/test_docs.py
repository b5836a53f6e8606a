import doctest
import importlib
import pkgutil
import re

import matplotlib.pyplot as plt
import pytest

import kernsens
import pages


@pytest.mark.parametrize(
    "page", [p for p in pages.PAGES if pages.examples(p)], ids=lambda p: p.name
)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    shown = pages.run(page)
    plt.close("all")
    printed = "".join(capsys.readouterr())
    assert [line for line in shown if line not in printed] == []


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_architecture_names_real_files():
    text = (pages.ROOT / "docs" / "architecture.md").read_text("utf-8")
    paths = re.findall(r"`([\w/]+(?:/|\.(?:py|pyx|pxd|h)))`", text)
    roots = pages.ROOT, pages.ROOT / "python" / "kernsens"
    assert paths
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []


def test_the_examples_in_docstrings():
    names = [m.name for m in pkgutil.walk_packages(kernsens.__path__, "kernsens.")]
    modules = [importlib.import_module(name) for name in names]
    failed, attempted = map(sum, zip(*map(doctest.testmod, modules), strict=True))
    assert failed == 0 < attempted


def test_the_reference_names_everything_public():
    text = (pages.ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in kernsens.__all__ if name not in text] == []
