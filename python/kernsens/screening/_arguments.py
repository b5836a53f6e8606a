"""The checks that every screening function makes on X and y."""

from collections.abc import Iterator

import numpy as np

from kernsens._schedule import Scheduler, spans
from kernsens._standardise import Kernels
from kernsens._table import Table, as_table
from kernsens._types import Data
from kernsens._validate import listing, same_runs
from kernsens.kernels import Gaussian, Kernel, Sobolev
from kernsens.screening._columns import Columns, output_columns
from kernsens.screening._samples import Sample, kernels_by_variable, read
from kernsens.screening._targets import Weighting, apply_target

GAUSSIAN = Gaussian()
SOBOLEV = Sobolev()

_MOST_LEVELS = 0.5  # per run; beyond that, labels hardly repeat and say nothing
_OUTPUT_VALUES = 2**23  # outputs are analysed together up to this many values, to bound memory


def tables(X: Data, y: Data) -> tuple[Table, Table]:
    inputs, outputs = as_table(X), as_table(y, "y")
    same_runs(inputs.n, "y", outputs.n)
    if inputs.n < 4:
        raise ValueError(f"HSIC needs at least 4 runs; got {inputs.n}")
    for table in inputs, outputs:
        for name, levels in zip(table.names, table.levels, strict=True):
            if levels and len(levels) > max(_MOST_LEVELS * table.n, 10):
                raise ValueError(
                    f"column {name!r} has {len(levels)} different labels in {table.n} runs, such "
                    f"as {levels[0]!r}: convert it if it holds numbers, and otherwise leave it out"
                )
    return inputs, outputs


def analysed_outputs(
    table: Table, kernel: Kernels, target: Weighting | None, per_output: bool
) -> Columns:
    _require_variation(table, table, per_output and target is None, "the output")
    if target is None:
        return output_columns(table, kernel, per_output)
    transformed = apply_target(target, table, as_numbers=kernel is not GAUSSIAN)
    _require_variation(transformed, table, per_output, "the target")
    return output_columns(transformed, kernel, per_output)


class OutputReader:
    """Reads batches of outputs, as many at a time as memory allows."""

    def __init__(self, outputs: Columns, scheduler: Scheduler) -> None:
        self._outputs, self._scheduler = outputs, scheduler
        self._kernels: dict[int, list[Kernel]] = {}

    def __iter__(self) -> Iterator[tuple[list[int], list[Sample]]]:
        """The indices of some outputs, and their samples."""
        outputs, batches = self._outputs, self._outputs.batches()
        per_group = max(_OUTPUT_VALUES // (outputs.table.n * max(map(len, batches))), 1)
        for some in spans(len(batches), per_group):
            which = [v for batch in batches[some] for v in batch]
            samples = self._scheduler.map(
                read,
                ((outputs.select(batch),) for batch in batches[some]),
                count=len(batches[some]),
                seconds=2e-8 * outputs.table.n * len(which),
                label="Outputs",
                blas=True,
            )
            used = (kernels for sample in samples for kernels in kernels_by_variable(sample))
            self._kernels.update(zip(which, used, strict=True))
            yield which, samples

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        """As they were used, once all outputs have been read."""
        return self._outputs.by_column([self._kernels[v] for v in sorted(self._kernels)])


def _require_variation(table: Table, original: Table, each: bool, subject: str) -> None:
    constant = [j for j, column in enumerate(table.columns) if column.min() == column.max()]
    if len(constant) == table.d or (each and constant):
        where = f" in {listing(table.names[j] for j in constant)}" if table.d > 1 else ""
        shown = original.select(constant) if original.d == table.d else original
        values = shown.by_column()
        raise ValueError(
            f"{subject} is constant{where}, so no input can explain it "
            f"(y runs from {np.min(values):g} to {np.max(values):g})"
        )
