"""The user's columns, with the kernels, marginals and groups that say how to read them."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from kernsens._base.types import Indices
from kernsens._base.validate import choice
from kernsens.kernels import Categorical, Gaussian, Kernel, Sobolev
from kernsens.kernels.bandwidths import Outliers
from kernsens.kernels.columns import Kernels, kernels_for
from kernsens.runs.laws import Marginals, law_of_each
from kernsens.runs.table import Table, position

Groups: TypeAlias = Mapping[str, Sequence[str | int]]

GAUSSIAN = Gaussian()
SOBOLEV = Sobolev()

_BATCH_VALUES = 2**16  # columns are handled together up to this many values, to spread overhead


@dataclass(frozen=True)
class Columns:
    """Variables, each the product of the kernels of its member columns."""

    table: Table
    kernels: tuple[Kernel, ...]
    marginals: tuple[Any, ...]  # what maps each column to [0, 1], or None
    members: tuple[tuple[int, ...], ...]
    names: tuple[str, ...]
    anova_weights: tuple[float, ...] | None = None  # if given, column j's kernel is 1 + weight·k
    rows: Indices | None = None  # the runs to keep, once units have been chosen on all
    outliers: Outliers = Outliers.ALL

    @property
    def n(self) -> int:
        return self.table.n if self.rows is None else len(self.rows)

    @property
    def count(self) -> int:
        return len(self.members)

    def select(self, variables: Sequence[int]) -> "Columns":
        """Some variables, with only the columns that they need."""
        which: Sequence[int] = [j for v in variables for j in self.members[v]]
        if which == list(run := range(which[0], which[0] + len(which))):
            which = run
        places = iter(range(len(which)))
        return replace(
            self,
            table=self.table.select(which),
            kernels=tuple(self.kernels[j] for j in which),
            marginals=tuple(self.marginals[j] for j in which),
            members=tuple(tuple(next(places) for _ in self.members[v]) for v in variables),
            names=tuple(self.names[v] for v in variables),
            anova_weights=self.anova_weights and tuple(self.anova_weights[j] for j in which),
        )

    def by_column(self, kernels: list[list[Kernel]]) -> tuple[Kernel, ...]:
        """Kernels that were listed variable by variable, in the order of the columns."""
        return tuple(in_order(self.members, kernels))

    def separately(self) -> "Columns":
        """With every column as a variable."""
        members = tuple((j,) for j in range(self.table.d))
        return replace(self, members=members, names=self.table.names)

    def batches(self, shared: bool = True) -> list[list[int]]:
        """The variables in sets that can be handled at once: like single columns, or one group.

        `shared` asks for several even from a small table, so that threads can share them.
        """
        alike: dict[object, list[int]] = {}
        for v, (j, *others) in enumerate(self.members):
            weight = self.anova_weights and self.anova_weights[j]
            alike.setdefault(v if others else (self.kernels[j], weight), []).append(v)
        n = self.table.n
        values = (
            min(max(n * self.count // 4, 2**13), _BATCH_VALUES) if shared else 4 * _BATCH_VALUES
        )
        size = max(values // n, 1)
        return [run[i : i + size] for run in alike.values() for i in range(0, len(run), size)]


def input_columns(
    table: Table, kernel: Kernels, marginals: Marginals, groups: Groups | None, anova: bool
) -> Columns:
    kernels = kernels_for(table, kernel, "kernel")
    variables = _variables(table, groups or {})
    members = tuple(variables.values())
    if not anova:
        kernels = with_numeric_switches(table, kernels, kernel, members)
    given = map(_checked, law_of_each(marginals, table.names, table.named, "rank"))
    laws = tuple(
        law if isinstance(k, Sobolev) or (anova and not isinstance(k, Categorical)) else None
        for k, law in zip(kernels, given, strict=True)
    )
    if anova and sum(map(len, members)) > table.d:
        raise ValueError("the groups of an ANOVA decomposition must not share a column")
    return Columns(table, kernels, laws, members, tuple(variables))


def with_numeric_switches(
    table: Table, kernels: tuple[Kernel, ...], given: Kernels, products: Iterable[Sequence[int]]
) -> tuple[Kernel, ...]:
    """In a product of several columns a switch counts as 0 and 1 do, or it would outweigh them."""
    if not isinstance(given, Kernel):
        return kernels
    shared = {j for members in products if len(members) > 1 for j in members}
    switches = {j for j in shared if len(table.levels[j] or ()) == 2}
    return tuple(given if j in switches else kernel for j, kernel in enumerate(kernels))


def output_columns(
    table: Table, kernels: tuple[Kernel, ...], per_output: bool, outliers: Outliers
) -> Columns:
    laws = tuple("rank" if isinstance(k, Sobolev) else None for k in kernels)
    joint = Columns(table, kernels, laws, (tuple(range(table.d)),), ("y",), outliers=outliers)
    return joint.separately() if per_output or table.d == 1 else joint


def in_order(batches: Sequence[Sequence[int]], items: list[list[Any]]) -> list[Any]:
    """Items that were listed batch by batch, by their indices."""
    placed = {
        j: x for b, xs in zip(batches, items, strict=True) for j, x in zip(b, xs, strict=True)
    }
    return [placed[j] for j in sorted(placed)]


def _checked(law: Any) -> Any:
    if hasattr(law, "cdf"):
        return law
    return choice("marginals, if not SciPy distributions,", law, ("rank", "uniform"))


def _variables(table: Table, groups: Groups) -> dict[str, tuple[int, ...]]:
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
