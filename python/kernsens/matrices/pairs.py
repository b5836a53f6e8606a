"""Cuts a sum over all pairs of runs into rectangles for the core.

src/pairwise/pairs.pxd says which operands each job makes of the inputs.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernsens import _core
from kernsens._base.costs import COSTS
from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Floats
from kernsens._core import PACK, Job
from kernsens.matrices.described import Matrices

_HEIGHT = 2048  # of a rectangle: enough for its work to outweigh its results
_TASK_SECONDS = (5e-4, 4e-3)  # the shortest worth a thread's while, and the longest wanted
_FEWEST_TASKS = 8  # so that threads can share even a short sum
_OPERANDS_PER_INPUT = {Job.PLAIN: 1, Job.SQUARES: 2, Job.ANOVA: 2, Job.ANOVA_SQUARES: 3}


def contraction_seconds(job: Job, d: int, q: int) -> float:
    """Per pair of runs, beyond evaluating the matrices."""
    return COSTS.arithmetic * d * q * _OPERANDS_PER_INPUT[job]


def pair_sums(
    job: Job, inputs: Matrices, outputs: Matrices, scheduler: Scheduler, *, diagonal: bool
) -> Floats:
    """(operands, outputs): over all a and b, or without the `diagonal` over a ≠ b."""
    total: Floats = np.sum(_panels(job, inputs, outputs, scheduler, diagonal, None), axis=0)
    return total[..., 0]


def column_sums(
    job: Job,
    inputs: Matrices,
    outputs: Matrices,
    scheduler: Scheduler,
    *,
    diagonal: bool,
    reduce: Callable[[Floats, slice], Any] = lambda sums, _: sums,
) -> list[Any]:
    """reduce(the (operands, outputs, b) sums over a, b), for one range b after another."""
    return _panels(job, inputs, outputs, scheduler, diagonal, reduce)


def _panels(
    job: Job,
    inputs: Matrices,
    outputs: Matrices,
    scheduler: Scheduler,
    diagonal: bool,
    reduce: Callable[[Floats, slice], Any] | None,
) -> list[Any]:
    """A panel is a range of columns. Without `reduce`, symmetry spares the pairs a > b."""
    n, by_column = inputs.n, reduce is not None
    per_pair = inputs.seconds_per_entry + outputs.seconds_per_entry
    per_pair += contraction_seconds(job, inputs.count, outputs.count)
    seconds, height = per_pair * n * n / (1 if by_column else 2), min(n, _HEIGHT)
    task_seconds = min(max(seconds / _FEWEST_TASKS, _TASK_SECONDS[0]), _TASK_SECONDS[1])
    width = PACK * max(round(task_seconds / (per_pair * height * PACK)), 1)
    panels = [(b, spans(n if by_column else b.stop, height)) for b in spans(n, width)]
    x, y = inputs.packed(), outputs.packed()
    tasks = (
        (job, x.within(a, b), y.within(a, b), a, b, diagonal, by_column)
        for b, strips in panels
        for a in strips
    )
    finished: list[Any] = []
    unfinished: list[Floats] = []

    def collect(sums: Floats) -> None:
        unfinished.append(sums)
        b, strips = panels[len(finished)]
        if len(unfinished) == len(strips):
            panel = sum(unfinished[1:], unfinished[0])
            finished.append(reduce(panel, b) if reduce else panel)
            unfinished.clear()

    count = sum(len(strips) for _, strips in panels)
    scheduler.each(
        _core.sum_pairs, tasks, collect, count=count, seconds=seconds, label="Pairs of runs"
    )
    return finished
