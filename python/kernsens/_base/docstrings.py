"""Lets a parameter or an attribute be described once, and shown wherever it occurs."""

import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_ENTRY = re.compile(r"^\w.*\n(?:    .*\n)+", re.MULTILINE)


def other_parameters_from(*sources: Callable[..., Any]) -> Callable[[F], F]:
    """Complete a function's Parameters section from the first of the sources that has each."""

    def complete(function: F) -> F:
        complete_section(function, "Parameters", inspect.signature(function).parameters, sources)
        return function

    return complete


def complete_section(owner: Any, title: str, names: Iterable[str], sources: Iterable[Any]) -> None:
    """With the entries for `names`, in that order. The owner's own come before the sources'."""
    if owner.__doc__ is None:  # as under python -OO
        return
    heading = f"{title}\n{'-' * len(title)}\n"
    section = re.compile(rf"^{heading}((?:.+\n)*)", re.MULTILINE)
    texts = [inspect.cleandoc(item.__doc__ or "") + "\n" for item in (owner, *sources)]
    entries: dict[str, str] = {}
    for found in filter(None, map(section.search, reversed(texts))):
        for entry in _ENTRY.findall(found[1]):
            described = re.split(r" :|\n", entry)[0].split(", ")
            entries |= dict.fromkeys(described, entry)
    whole = heading + "".join(dict.fromkeys(entries[name] for name in names if name in entries))
    text, replaced = section.subn(lambda _: whole, texts[0])
    owner.__doc__ = text if replaced else f"{text}\n{whole}"
