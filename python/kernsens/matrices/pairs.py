"""Cuts a sum over all pairs of runs into rectangles for the compiled tiles."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Floats
from kernsens._loops import tiles
from kernsens.matrices.described import BLOCK, Matrices, blocks_of

_TASK_SECONDS = 4e-3
_MULTIPLY_ADD = 0.03e-9
_OPERANDS_PER_INPUT = {"plain": 1, "squares": 2, "anova": 2, "anova_squares": 3}


def seconds_per_pair(inputs: float, outputs: float, d: int, q: int, job: str = "plain") -> float:
    """Given the time to evaluate one entry of all inputs, and of all outputs."""
    return inputs + outputs + d * _MULTIPLY_ADD * q * _OPERANDS_PER_INPUT[job]


def pair_sums(
    job: str,
    inputs: Matrices,
    outputs: Matrices,
    scheduler: Scheduler,
    *,
    diagonal: bool,
) -> Floats:
    """(operands, outputs): a job of src/pairs.pxd, over all a and b or over a ≠ b."""
    panels = _panels(job, inputs, outputs, scheduler, diagonal, None)
    total: Floats = np.sum(panels, axis=0)[..., 0]
    return total


def column_sums(
    job: str,
    inputs: Matrices,
    outputs: Matrices,
    scheduler: Scheduler,
    *,
    diagonal: bool,
    reduce: Callable[[Floats, slice], Floats] = lambda sums, _: sums,
) -> list[Floats]:
    """reduce(the (operands, outputs, b) sums over a, b), for one range b after another."""
    return _panels(job, inputs, outputs, scheduler, diagonal, reduce)


def _panels(
    job: str,
    inputs: Matrices,
    outputs: Matrices,
    scheduler: Scheduler,
    diagonal: bool,
    reduce: Callable[[Floats, slice], Floats] | None,
) -> list[Floats]:
    n, by_column = inputs.n, reduce is not None
    costs = inputs.seconds_per_entry, outputs.seconds_per_entry
    cost = seconds_per_pair(*costs, inputs.count, outputs.count, job)
    seconds = cost * n * n / (1 if by_column else 2)
    # Tall enough to outweigh the results of a rectangle, and narrow enough to share out.
    height = min(n, 2048)
    task_seconds = min(_TASK_SECONDS, max(seconds / 8, 5e-4))
    width = BLOCK * max(round(task_seconds / (cost * height * BLOCK)), 1)
    panels = [(b, spans(n if by_column else b.stop, height)) for b in spans(n, width)]
    packed = [(matrices, matrices.pack()) for matrices in (inputs, outputs)]

    def tasks() -> Iterator[tuple[Any, ...]]:
        for b, strips in panels:
            for a in strips:
                both = [m.between(data[blocks_of(a)], data[blocks_of(b)]) for m, data in packed]
                yield tiles.CODES[job], *both, a, b, float(diagonal), by_column

    finished: list[Floats] = []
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
        _rectangle, tasks(), collect, count=count, seconds=seconds, label="Pairs of runs"
    )
    return finished


def _rectangle(*task: Any) -> Floats:
    """Pickles by a name that is the same under every instruction set."""
    return tiles.pair_sums(*task)
