"""Reads the outputs a few at a time, to bound memory."""

from collections.abc import Iterator

from kernsens._base.schedule import Scheduler, spans
from kernsens.kernels import Kernel
from kernsens.screening.inputs.samples import Sample, kernels_by_variable, read
from kernsens.screening.inputs.variables import Columns

_OUTPUT_VALUES = 2**23  # outputs are analysed together up to this many values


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
