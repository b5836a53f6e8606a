"""The matrices of an ANOVA decomposition, on all runs at once or on random blocks of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Indices
from kernsens._base.validate import choice, integer
from kernsens.kernels import Categorical, Kernel, Sobolev
from kernsens.kernels.columns import Kernels
from kernsens.matrices.described import Form, Matrices
from kernsens.matrices.moments import tiled_moments
from kernsens.screening.inputs.independence import DependentInputsError, dependent_pairs
from kernsens.screening.inputs.samples import Sample, read_scalars
from kernsens.screening.inputs.variables import Columns, in_order
from kernsens.screening.inputs.weights import anova_weights
from kernsens.screening.sums.summaries import Variables, summarise

T = TypeVar("T")

ALL_PAIRS_RUNS = 20_000
_AUTO_BLOCK = 4096
_LEVELS = 2**14  # in blocks, [0, 1] is rounded to this many values, so that a run takes 2 bytes


class Block(NamedTuple):
    """Some runs, with all that a task needs to know about them."""

    number: int
    inputs: Matrices  # the zero-mean kernels k_i
    outputs: list[Sample]
    dependent_groups: list[int]

    def matrices(self, estimator: str, scheduler: Scheduler) -> tuple[Matrices, Matrices]:
        """The k_i, and the centred outputs."""
        inputs = self.inputs
        if self.dependent_groups:  # their products aren't zero-mean under their joint law
            groups = Matrices.concatenate([inputs.select(v) for v in self.dependent_groups])
            offsets = np.zeros((inputs.count, inputs.n))
            offsets[self.dependent_groups] = tiled_moments(groups, scheduler).offsets("v")
            inputs = inputs.shifted(offsets)
        outputs = [_centred(summarise(sample, scheduler), estimator) for sample in self.outputs]
        return inputs, Matrices.concatenate(outputs)


def _centred(outputs: Variables, estimator: str) -> Matrices:
    """Zero where at most one run differs from the rest, in place of what rounding leaves."""
    matrices, varies = outputs.centred(estimator), outputs.moments.u_norm > 0
    if varies.all():
        return matrices
    zero = Matrices.of(Form("nothing"), np.zeros((1, outputs.n)))
    return Matrices.concatenate([matrices.select(o) if v else zero for o, v in enumerate(varies)])


class _Stored(NamedTuple):
    """A batch of columns: as they are, or as a table of levels and each run's place in it."""

    matrices: Matrices
    codes: NDArray[np.unsignedinteger[Any]] | None
    kernels: list[Kernel]

    def take(self, rows: slice | Indices) -> Matrices:
        if self.codes is None:
            return self.matrices.take(rows)
        places = np.repeat(self.codes[:, rows], 2, axis=0)
        return replace(self.matrices, slots=np.take_along_axis(self.matrices.slots, places, axis=1))


@dataclass(frozen=True)
class Design:
    """The inputs of a decomposition, and how its runs are divided into blocks."""

    columns: Columns
    kernels: tuple[Kernel, ...]
    rows: list[Indices]  # of each block; empty for all pairs
    dependent_groups: list[int]
    _stored: list[_Stored]
    _members: list[list[int]]  # where each variable's columns are among the stored ones

    @property
    def blocks(self) -> int:
        return len(self.rows) or 1

    @property
    def block_size(self) -> int:
        return len(self.rows[0]) if self.rows else self.columns.n

    def map(
        self,
        function: Callable[..., T],
        outputs: list[Sample],
        scheduler: Scheduler,
        *arguments: Any,
    ) -> list[T]:
        """function(block, scheduler, *arguments) for each block. Blocks are tasks, if several."""
        if not self.rows:
            whole = Block(0, self.inputs_at(slice(None)), outputs, self.dependent_groups)
            return [function(whole, scheduler, *arguments)]
        tasks = ((block, SERIAL, *arguments) for block in self._each_block(outputs))
        seconds = 2e-10 * self.columns.n * self.block_size * self.columns.count
        return scheduler.map(
            function, tasks, count=self.blocks, seconds=seconds, label="Blocks of runs", blas=True
        )

    def inputs_at(self, rows: slice | Indices) -> Matrices:
        """The zero-mean kernels k_i."""
        columns = Matrices.concatenate([part.take(rows) for part in self._stored])
        return columns.combine(self._members, "compose")

    def _each_block(self, outputs: list[Sample]) -> Iterator[Block]:
        parts = zip(*(sample.split(self.rows) for sample in outputs), strict=True)
        for number, (rows, taken) in enumerate(zip(self.rows, parts, strict=True)):
            yield Block(number, self.inputs_at(rows), list(taken), self.dependent_groups)


def design(
    columns: Columns,
    kernel: Kernels,
    estimator: str,
    block_size: int | str,
    check_independence: bool,
    seed: int,
    scheduler: Scheduler,
) -> Design:
    choice("estimator", estimator, ("u", "v"))
    rows = _partition(columns.n, estimator, block_size, seed)
    dependent_groups = _dependent_groups(columns, check_independence, scheduler)
    columns = replace(columns, anova_weights=anova_weights(columns, kernel))
    single = columns.separately()
    batches = single.batches()
    stored = scheduler.map(
        _store,
        ((single.select(batch), bool(rows)) for batch in batches),
        count=len(batches),
        seconds=3e-8 * columns.n * single.count,
        label="Marginals",
        blas=True,
    )
    kernels = in_order(batches, [part.kernels for part in stored])
    places = np.argsort(np.concatenate(batches))
    members = [places[list(member)].tolist() for member in columns.members]
    return Design(columns, tuple(kernels), rows, dependent_groups, stored, members)


def _partition(n: int, estimator: str, block_size: int | str, seed: int) -> list[Indices]:
    if isinstance(block_size, str):
        choice("block_size, if not a number,", block_size, ("auto",))
        size = n if n <= ALL_PAIRS_RUNS or estimator == "v" else _AUTO_BLOCK
    else:
        size = integer("block_size", block_size, min(n, 8))
    if size >= n:
        return []
    if estimator == "v":
        raise ValueError("blocks would multiply the V-statistic's bias; use estimator='u'")
    shuffled = np.random.default_rng([seed, 1]).permutation(n)
    return [np.sort(rows) for rows in np.array_split(shuffled, -(-n // size))]


def _dependent_groups(columns: Columns, check: bool, scheduler: Scheduler) -> list[int]:
    """Refuse dependence between variables, and list the groups that have some within them."""
    if not check and columns.count == columns.table.d:
        return []
    owner = {j: v for v, members in enumerate(columns.members) for j in members}
    groups, names = set(), columns.table.names
    for strength, i, j in dependent_pairs(columns.table, scheduler):
        if owner[i] == owner[j]:
            groups.add(owner[i])
        elif check:
            raise DependentInputsError(names[i], names[j], strength)
    return sorted(groups)


def _store(columns: Columns, rounded: bool) -> _Stored:
    sample = read_scalars(columns)
    matrices = sample.anova_matrices()
    kernels = sample.kernels
    if isinstance(sample.kernel, Sobolev):
        kernels = [replace(sample.kernel, weight=sample.weight)] * len(kernels)
    if not rounded:
        return _Stored(matrices, None, kernels)
    values = matrices.slots[1::2]
    low, span = values.min(axis=1, keepdims=True), np.ptp(values, axis=1, keepdims=True)
    categorical = isinstance(sample.kernel, Categorical)
    levels = int(span.max()) + 1 if categorical else _LEVELS
    stretch = 1.0 if categorical else (levels - 1) / np.where(span > 0, span, 1)
    codes = np.rint((values - low) * stretch).astype(np.intp)
    table = np.empty((len(matrices.slots), levels))
    for j, places in enumerate(codes):  # a level stands for the mean of its runs
        counts = np.maximum(np.bincount(places, minlength=levels), 1)
        for slot in (2 * j, 2 * j + 1):
            table[slot] = np.bincount(places, matrices.slots[slot], levels) / counts
    return _Stored(
        replace(matrices, slots=table), codes.astype(np.min_scalar_type(levels)), kernels
    )
