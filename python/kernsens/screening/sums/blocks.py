"""The matrices of an ANOVA decomposition, on all runs at once or on random blocks of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kernsens._base.costs import COSTS
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Indices
from kernsens._core import Job, Join
from kernsens.kernels import Kernel
from kernsens.kernels.base import Takes
from kernsens.matrices.described import Matrices
from kernsens.matrices.moments import Estimator, pairwise_moments
from kernsens.matrices.pairs import contraction_seconds
from kernsens.matrices.rounded import Rounded
from kernsens.screening.inputs.reading import read_columns
from kernsens.screening.inputs.samples import Sample, in_blocks
from kernsens.screening.inputs.variables import Variables, in_order
from kernsens.screening.sums.partition import partition, runs_per_block

T = TypeVar("T")


class Block(NamedTuple):
    """Some runs, with all that a task needs to know about them."""

    number: int
    inputs: Matrices  # the zero-mean kernels k_i
    outputs: list[Sample]
    dependent_groups: list[int]
    estimator: Estimator

    @property
    def divisor(self) -> float:
        return self.estimator.divisor(self.inputs.n)

    def matrices(self, scheduler: Scheduler) -> tuple[Matrices, Matrices]:
        """The k_i, and the centred outputs: zero where at most one run differs from the rest."""
        inputs = self.inputs
        if self.dependent_groups:  # their products aren't zero-mean under their joint law
            groups = Matrices.concatenate([inputs.select(v) for v in self.dependent_groups])
            offsets = np.zeros((inputs.count, inputs.n))
            moments = pairwise_moments(groups, scheduler)
            offsets[self.dependent_groups] = moments.offsets(Estimator.V)
            inputs = inputs.shifted(offsets)
        outputs = [y.find_moments(scheduler) for y in self.outputs]
        centred = [y.centred(self.estimator).zeroed(y.moments.u_norm == 0) for y in outputs]
        return inputs, Matrices.concatenate(centred)


@dataclass(frozen=True)
class Blocks:
    """The inputs of a decomposition, and how its runs are divided."""

    inputs: Variables
    estimator: Estimator
    kernels: tuple[Kernel, ...]  # of their columns, as used
    rows: list[Indices]  # of each block; empty for all pairs
    dependent_groups: list[int]
    _columns: list[Matrices | Rounded]  # the zero-mean kernels of each batch of columns
    _members: list[list[int]]  # where each variable's columns are among those

    @property
    def count(self) -> int:
        return len(self.rows) or 1

    @property
    def size(self) -> int:
        return len(self.rows[0]) if self.rows else self.inputs.n

    def seconds(self, outputs: int) -> float:
        """Of a pass over their pairs, with tests and errors."""
        per_pair = contraction_seconds(Job.ANOVA_SQUARES, self.inputs.count, outputs + 1)
        return (per_pair + 2 * outputs * COSTS.exponential) * self.count * self.size**2

    def map(
        self,
        function: Callable[..., T],
        outputs: list[Sample],
        scheduler: Scheduler,
        *arguments: Any,
    ) -> list[T]:
        """function(block, scheduler, *arguments) for each block. Blocks are tasks, if several."""
        if not self.rows:
            return [function(self.block(0, slice(None), outputs), scheduler, *arguments)]
        tasks = ((block, SERIAL, *arguments) for block in self._each(outputs))
        seconds = self.seconds(sum(y.count for y in outputs))
        return scheduler.map(
            function, tasks, count=self.count, seconds=seconds, label="Blocks of runs", blas=True
        )

    def inputs_at(self, rows: slice | Indices) -> Matrices:
        """The zero-mean kernels k_i. That of a group is Π (1 + k) − 1 over its columns."""
        columns = Matrices.concatenate([batch.take(rows) for batch in self._columns])
        return columns.combine(self._members, Join.COMPOSE)

    def _each(self, outputs: list[Sample]) -> Iterator[Block]:
        for number, taken in enumerate(in_blocks(outputs, self.rows)):
            yield self.block(number, self.rows[number], taken)

    def block(self, number: int, rows: slice | Indices, outputs: list[Sample]) -> Block:
        return Block(number, self.inputs_at(rows), outputs, self.dependent_groups, self.estimator)


def make_blocks(
    inputs: Variables,
    groups: list[int],
    estimator: Estimator,
    block_size: int | str,
    seed: int,
    scheduler: Scheduler,
) -> Blocks:
    """Centre the inputs' kernels, and divide the runs. `groups` have dependent columns."""
    rows = partition(inputs.n, runs_per_block(inputs.n, estimator, block_size), seed)
    columns = inputs.separately()
    batches = columns.batches()
    done = scheduler.map(
        _zero_mean_kernels,
        ((columns.select(batch), bool(rows)) for batch in batches),
        count=len(batches),
        seconds=2 * COSTS.sort * inputs.n * columns.count,
        label="Marginals",
        blas=True,
    )
    stored, kernels = [batch for batch, _ in done], in_order(batches, (used for _, used in done))
    places = np.argsort(np.concatenate(batches))
    members = [places[list(member)].tolist() for member in inputs.members]
    return Blocks(inputs, estimator, tuple(kernels), rows, groups, stored, members)


def _zero_mean_kernels(
    columns: Variables, rounded: bool
) -> tuple[Matrices | Rounded, list[Kernel]]:
    sample = read_columns(columns)
    matrices, are_codes = sample.anova_matrices(), sample.kernel._takes is Takes.LABELS
    used = [kernel for (kernel,) in sample.kernels]
    return Rounded.of(matrices, are_codes) if rounded else matrices, used
