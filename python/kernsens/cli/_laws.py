"""The optional file of the inputs' bounds or laws."""

import math
from argparse import Namespace
from typing import Any

import scipy

from kernsens._validate import choice
from kernsens.cli._cells import clean, folded
from kernsens.cli._columns import named, values
from kernsens.cli._read import read
from kernsens.cli._study import Study
from kernsens.subspaces._domain import LAWS

_HEADINGS = {
    "lower": ("lower", "min", "low"),
    "upper": ("upper", "max", "high"),
    "mean": ("mean", "mu"),
    "std": ("std", "sd", "sigma"),
    "law": ("law", "distribution"),
}


def read_laws(study: Study, inputs: list[str]) -> dict[str, Any]:
    """SciPy distributions by input. A log-normal's mean and std are those of its logarithm."""
    path = study.options.bounds
    if path is None:
        return {}
    plain = Namespace(sep=None, decimal=None, header=None, skip=set(), sheet=None, encoding=None)
    sheet = read(path, plain)
    names = sheet.names
    headings = {
        key: [n for word in words for n in named(names, word)] for key, words in _HEADINGS.items()
    }
    if not sheet.named and len(names) == 3:
        headings.update(lower=names[1:2], upper=names[2:])
    numbers = {
        key: values(sheet, found[0]) for key, found in headings.items() if found and key != "law"
    }
    laws: dict[str, Any] = {}
    for row, key in enumerate(sheet.frame[names[0]]):
        given = {key: column.iloc[row] for key, column in numbers.items()}
        kind = "".join(folded(clean(sheet.frame[n].iloc[row])) for n in headings["law"][:1])
        try:
            law = _law(kind, given)
        except ValueError as error:
            raise ValueError(f"{sheet.place(names[0], row)}: {error}") from None
        laws |= dict.fromkeys(study.find([clean(key)], f"in {path}, the name"), law)
    if absent := [name for name in inputs if name not in laws]:
        study.note(f"{path} doesn't list {', '.join(absent)}, so the sample stands for their laws")
    return {name: laws[name] for name in inputs if name in laws}


def _law(kind: str, given: dict[str, Any]) -> Any:
    spellings = {law.replace("-", ""): law for law in LAWS}
    kind = spellings.get("".join(filter(str.isalpha, kind)), kind) or "uniform"
    choice("the law", kind, LAWS)
    keys = ("lower", "upper") if kind.endswith("uniform") else ("mean", "std")
    a, b = (given.get(key, math.nan) for key in keys)
    if isinstance(a, str) or isinstance(b, str) or not math.isfinite(a + b):
        raise ValueError(f"a {kind} law needs numbers in the columns {keys[0]} and {keys[1]}")
    if b <= (a if keys[0] == "lower" else 0) or (kind == "log-uniform" and a <= 0):
        raise ValueError(f"no {kind} law has {keys[0]} {a:g} and {keys[1]} {b:g}")
    if kind == "uniform":
        return scipy.stats.uniform(a, b - a)
    if kind == "log-uniform":
        return scipy.stats.loguniform(a, b)
    return scipy.stats.norm(a, b) if kind == "normal" else scipy.stats.lognorm(b, scale=math.exp(a))
