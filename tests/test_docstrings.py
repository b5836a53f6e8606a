"""Everything public describes its parameters and fields, in NumPy's style."""

import dataclasses
import inspect
import re

import pytest

import kernsens as ks
import kernsens.plot
import kernsens.sklearn
from kernsens._base.result import Result

PUBLIC = [
    getattr(module, name)
    for module in (ks, ks.plot, ks.sklearn)
    for name in module.__all__
    if callable(getattr(module, name))
]
CLASSES = [item for item in PUBLIC if inspect.isclass(item)]
RESULTS = [cls for cls in CLASSES if issubclass(cls, Result)]
METHODS = {
    method
    for cls in CLASSES
    for name, method in inspect.getmembers(cls, inspect.isfunction)
    if not name.startswith("_") and method.__module__.startswith("kernsens")
}
CALLED = [
    *(item for item in PUBLIC if item not in CLASSES),
    *(cls for cls in CLASSES if not issubclass(cls, Result | Exception)),
    *sorted(METHODS, key=lambda method: method.__qualname__),
]


def described(item, title):
    section = re.search(rf"^{title}\n-+\n((?:.+\n)*)", f"{inspect.getdoc(item)}\n", re.MULTILINE)
    headings = re.findall(r"^(\*{0,2}\w[^:\n]*).*\n    \S", section[1], re.M) if section else []
    return {name.strip("* ") for heading in headings for name in heading.split(",")}


@pytest.mark.parametrize("item", CALLED, ids=lambda item: item.__qualname__)
def test_every_parameter_is_described(item):
    assert inspect.getdoc(item)
    assert described(item, "Parameters") == set(inspect.signature(item).parameters) - {"self"}


@pytest.mark.parametrize("cls", RESULTS)
def test_every_field_of_a_result_is_described(cls):
    fields = {field.name for field in dataclasses.fields(cls) if not field.name.startswith("_")}
    assert fields <= described(cls, "Attributes")
