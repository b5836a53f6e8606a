"""The package's imports, including those inside functions, go only downwards."""

import ast
import graphlib
import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "python" / "kernsens"
STOREYS = [
    ["_core"],
    ["_base"],
    ["matrices"],
    ["kernels"],
    ["runs"],
    ["models", "kernel_analysis", "testfunctions"],
    ["subspaces", "screening.inputs"],
    ["screening.sums"],
    ["screening.inference"],
    ["screening.stagewise"],
    ["screening"],
    ["plot", "loading"],
    [""],  # the package itself
    ["sklearn", "cli"],
    ["__main__"],
]
SOURCES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
    .removesuffix("__init__")
    .strip("."): path
    for path in PACKAGE.rglob("*.py")
}


def imports(module):
    names = set()
    for node in ast.walk(ast.parse(SOURCES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for full in (f"{node.module}.{alias.name}" for alias in node.names):
                is_module = full.removeprefix("kernsens.") in [*SOURCES, "_core"]
                names.add(full if is_module else node.module)
    return {name[len("kernsens.") :] for name in names if name.split(".")[0] == "kernsens"}


def storey(module):
    """The longest name that the module lies under, and its height."""
    heights = {name: height for height, names in enumerate(STOREYS) for name in names}
    name = max((n for n in heights if module == n or module.startswith(f"{n}.")), key=len)
    return name, heights[name]


def test_each_storey_uses_only_those_below():
    upwards = [
        (module, used)
        for module in SOURCES
        for used in imports(module)
        if storey(used) != storey(module) and storey(used)[1] >= storey(module)[1]
    ]
    assert upwards == []


def test_screening_and_subspaces_stand_apart():
    used = {
        name for module in SOURCES if module.startswith("screening") for name in imports(module)
    }
    assert "runs.table" in used
    assert not [name for name in used if name.startswith("subspaces")]


def test_there_are_no_import_cycles():
    order = graphlib.TopologicalSorter({module: imports(module) for module in SOURCES})
    assert set(order.static_order()) == {*SOURCES, "_core"}


def test_only_the_kernels_ask_for_a_kernels_type():
    import kernsens.kernels

    kinds = "|".join([*kernsens.kernels.__all__, "Stationary"])
    pattern = re.compile(rf"(isinstance|issubclass)\([^)]*\b({kinds})\b|case ({kinds})\(")
    asking = [module for module, path in SOURCES.items() if pattern.search(path.read_text("utf-8"))]
    assert {module.split(".")[0] for module in asking} == {"kernels"}
