"""Runs the examples of a Markdown page, in order, in the current folder."""

import re
import shlex
from pathlib import Path

from kernsens.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Blocks of Python, and `console` blocks of commands. A comment above can exempt one."""
    return re.findall(
        r"(?<!-->\n)^```(python|console)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M
    )


def run(page):
    """Returns the outputs that the page shows, as `# → ...` in Python or as a command's lines."""
    names, shown = {}, []
    for language, block in examples(page):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
            shown += re.findall(r"# → (.*)", block)
            continue
        for line in block.splitlines():
            if line.startswith("$ kernsens "):
                assert main(shlex.split(line)[2:]) == 0, line
            elif line.strip(". "):
                shown.append(line)
    return shown
