"""What is to be analysed: the columns of each variable, with their kernels and laws."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, TypeAlias, TypeVar

from kernsens._base.types import Floats, Indices
from kernsens._base.validate import choice
from kernsens.kernels import Gaussian, Kernel, Sobolev
from kernsens.kernels.bandwidths import Outliers
from kernsens.kernels.base import Takes
from kernsens.kernels.columns import Kernels, single
from kernsens.runs.design.repeats import Repeats
from kernsens.runs.laws import Marginals, law_of_each
from kernsens.runs.table import Table, position

T = TypeVar("T")

Groups: TypeAlias = Mapping[str, Sequence[str | int]]

GAUSSIAN = Gaussian()
SOBOLEV = Sobolev()

# Columns are handled together to spread the overhead of Python, up to about what the cache holds.
_BATCH_VALUES = (2**13, 2**16)
_FEWEST_BATCHES = 4


class Law(Enum):
    """The ways to [0, 1] other than a distribution function."""

    RANK = "rank"
    UNIFORM = "uniform"


@dataclass(frozen=True)
class Variables:
    """A variable is an input, a group or an output: the product of the kernels of its columns."""

    table: Table
    kernels: tuple[Kernel, ...]  # of each column
    laws: tuple[Any, ...]  # what maps each column to [0, 1]: a `Law`, a distribution, or None
    members: tuple[tuple[int, ...], ...]  # the columns of each variable
    names: tuple[str, ...]
    anova_weights: tuple[float, ...] | None = None  # if given, column j's kernel is 1 + weight·k
    rows: Indices | None = None  # the runs to keep, once units have been chosen on all
    outliers: Outliers = Outliers.ALL
    repeats: Repeats | None = None  # if given, a point stands for its runs, and `rows` are points
    run_weights: Floats | None = None  # among the runs of a point

    @property
    def n(self) -> int:
        if self.rows is not None:
            return len(self.rows)
        return len(self.repeats.first) if self.repeats else self.table.n

    @property
    def count(self) -> int:
        return len(self.members)

    def select(self, variables: Sequence[int]) -> "Variables":
        """Some of them, with only the columns that they need."""
        which: Sequence[int] = [j for v in variables for j in self.members[v]]
        if which == list(consecutive := range(which[0], which[0] + len(which))):
            which = consecutive  # which keeps an array's columns one view
        places = iter(range(len(which)))
        return replace(
            self,
            table=self.table.select(which),
            kernels=tuple(self.kernels[j] for j in which),
            laws=tuple(self.laws[j] for j in which),
            members=tuple(tuple(next(places) for _ in self.members[v]) for v in variables),
            names=tuple(self.names[v] for v in variables),
            anova_weights=self.anova_weights and tuple(self.anova_weights[j] for j in which),
        )

    def separately(self) -> "Variables":
        """With every column as a variable."""
        members = tuple((j,) for j in range(self.table.d))
        return replace(self, members=members, names=self.table.names)

    def batches(self, for_threads: bool = True) -> list[list[int]]:
        """The variables in sets that make one sample each: like single columns, or one group."""
        alike: dict[object, list[int]] = {}
        for v, (j, *others) in enumerate(self.members):
            weight = self.anova_weights and self.anova_weights[j]
            alone = others or self.repeats
            alike.setdefault(v if alone else (self.kernels[j], weight), []).append(v)
        n, (fewest, most) = self.table.n, _BATCH_VALUES
        values = min(max(n * self.count // _FEWEST_BATCHES, fewest), most)
        size = max((values if for_threads else _FEWEST_BATCHES * most) // n, 1)
        return [some[i : i + size] for some in alike.values() for i in range(0, len(some), size)]


def input_variables(
    table: Table, kernel: Kernels, marginals: Marginals, groups: Groups | None, anova: bool
) -> Variables:
    """In an ANOVA every number is mapped to [0, 1]; elsewhere only for a kernel that needs it."""
    kernels, named = table.kernels(kernel, "kernel"), _members(table, groups or {})
    members = tuple(named.values())
    if not anova:
        kernels = with_numeric_switches(table, kernels, kernel, members)
    elif sum(map(len, members)) > table.d:
        raise ValueError("the groups of an ANOVA decomposition must not share a column")
    mapped = set(Takes) - {Takes.LABELS} if anova else {Takes.UNIT_INTERVAL}
    given = map(_checked, law_of_each(marginals, table.names, table.named, Law.RANK.value))
    laws = tuple(law if k._takes in mapped else None for k, law in zip(kernels, given, strict=True))
    return Variables(table, kernels, laws, members, tuple(named))


def output_variables(
    table: Table, kernels: Sequence[Kernel], per_output: bool, outliers: Outliers
) -> Variables:
    laws = tuple(Law.RANK if k._takes is Takes.UNIT_INTERVAL else None for k in kernels)
    everything = tuple(range(table.d))
    joint = Variables(table, tuple(kernels), laws, (everything,), ("y",), outliers=outliers)
    return joint.separately() if per_output or table.d == 1 else joint


def with_numeric_switches(
    table: Table, kernels: tuple[Kernel, ...], given: Kernels, products: Iterable[Sequence[int]]
) -> tuple[Kernel, ...]:
    """In a product of several columns a switch counts as 0 and 1 do, or it would outweigh them."""
    shared = {j for members in products if len(members) > 1 for j in members}
    switches = {j for j in shared if len(table.levels[j] or ()) == 2}
    return tuple(single(given) or k if j in switches else k for j, k in enumerate(kernels))


def in_order(places: Iterable[Sequence[int]], items: Iterable[Sequence[T]]) -> list[T]:
    """Items that were listed set by set, in the order of their places."""
    placed: dict[int, T] = {}
    for some_places, some_items in zip(places, items, strict=True):
        placed.update(zip(some_places, some_items, strict=True))
    return [placed[j] for j in sorted(placed)]


def _checked(law: Any) -> Any:
    if hasattr(law, "cdf"):
        return law
    return Law(choice("marginals, if not SciPy distributions,", law, ("rank", "uniform")))


def _members(table: Table, groups: Groups) -> dict[str, tuple[int, ...]]:
    """The groups in the order given, then every other column on its own."""
    if not isinstance(groups, Mapping):
        raise TypeError(f"groups must be a dict from names to lists of columns; got {groups!r}")
    variables = {}
    for name, keys in groups.items():
        keys = [keys] if isinstance(keys, str | numbers.Integral) else keys
        members = tuple(position(table.names, key, f"group {name!r}") for key in keys)
        if not members or len(set(members)) < len(members):
            raise ValueError(f"group {name!r} must list at least one column, and each only once")
        variables[str(name)] = members
    grouped = {j for members in variables.values() for j in members}
    for j, name in enumerate(table.names):
        if j not in grouped and variables.setdefault(name, (j,)) != (j,):
            raise ValueError(f"group {name!r} has the name of a column outside the groups")
    return variables
