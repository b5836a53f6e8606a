"""The indices and p-values of `hsic`, filled in as the sums of some inputs and outputs come."""

from collections.abc import Sequence

import numpy as np

from kernsens._base.types import Floats
from kernsens._base.validate import listing, warn
from kernsens.kernels import Kernel
from kernsens.matrices.moments import Estimator
from kernsens.screening.inputs.study import PartResult
from kernsens.screening.inputs.variables import Variables
from kernsens.screening.sums.hsic import HSICSums


class HSICIndices:
    def __init__(self, inputs: Variables, outputs: Variables, estimator: Estimator) -> None:
        self.input_norms, self.output_norms = np.empty(inputs.count), np.empty(outputs.count)
        self.output_kernels: dict[int, list[Kernel]] = {}
        self._inputs, self._outputs, self._estimator = inputs, outputs, estimator
        self._values = np.empty((outputs.count, inputs.count))
        self._pvalues: Floats | None = None
        self._kernels = list(inputs.kernels)
        self._algorithms: set[str] = set()
        self._block_size: int | None = None

    def add(
        self, outputs: Sequence[int], inputs: Sequence[int], sums: HSICSums, pvalues: Floats | None
    ) -> None:
        """Blocks give only the U-statistic."""
        estimator, places = Estimator.U if sums.blocks else self._estimator, np.ix_(outputs, inputs)
        self._values[places] = sums.hsic(estimator)
        if pvalues is not None:
            self._pvalues = np.empty(self._values.shape) if self._pvalues is None else self._pvalues
            self._pvalues[places] = pvalues
        self.input_norms[inputs] = sums.inputs.self_hsic(estimator, sums.n)
        varies = sums.outputs.u_norm > 0
        self.output_norms[outputs] = sums.outputs.self_hsic(estimator, sums.n) * varies
        columns = [j for v in inputs for j in self._inputs.members[v]]
        for j, kernel in zip(columns, sums.kernels, strict=True):
            self._kernels[j] = kernel
        self._algorithms |= {algorithm.value for algorithm in sums.algorithms}
        self._block_size = len(sums.blocks[0]) if sums.blocks else self._block_size

    def result(self, n: int) -> PartResult:
        shared = {
            "names": list(self._inputs.names),
            "n_points": n,
            "sample_size": n,
            "estimator": (Estimator.U if self._block_size else self._estimator).value,
            "kernels": tuple(self._kernels),
            "algorithm": min(self._algorithms) if len(self._algorithms) == 1 else "mixed",
            "block_size": self._block_size or n,
        }
        by_output = {"hsic": self._values, "r2": self._normalised(), "pvalue": self._pvalues}
        return PartResult(by_output, shared, self.output_kernels)

    def _normalised(self) -> Floats:
        """R2. As for distance correlation, an input that doesn't vary has 0."""
        if (flat := self.output_norms == 0).any():
            names = listing(np.array(self._outputs.names)[flat])
            warn(
                f"R2 is undefined, because {names} is the same in all the runs analysed, or all "
                "but one"
            )
        of_outputs = np.where(flat, np.nan, self.output_norms)
        scale = np.outer(np.sqrt(of_outputs), np.sqrt(self.input_norms))
        return self._values / np.where(scale == 0, np.inf, scale)
