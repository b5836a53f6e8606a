"""Which inputs predict that a run fails."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

import kernsens as ks
from kernsens._base.types import Indices
from kernsens._base.validate import counted, listing
from kernsens.cli.report.wording import value
from kernsens.screening.inference.selection import holm
from kernsens.screening.inputs.study import FEWEST_RUNS

_FEWEST_FAILURES, _MOST_NAMED = 2, 3
_LEVEL = 0.05


class Crashes:
    """Among the runs whose inputs are all known."""

    def __init__(self, inputs: pd.DataFrame, left_out: Indices, running: dict[str, Any]) -> None:
        known = inputs.replace([-np.inf, np.inf], np.nan).notna().all(axis=1).to_numpy()
        self.inputs, self.failed = inputs[known], np.isin(np.flatnonzero(known), left_out)
        self._running = running

    @cached_property
    def causes(self) -> list[str]:
        """The surest first."""
        count, failed = int(self.failed.sum()), self.failed
        if count < _FEWEST_FAILURES or len(failed) < max(FEWEST_RUNS, count + 1):
            return []
        result = ks.screen(self.inputs, failed, **self._running)
        order = np.argsort(result.pvalue)
        return list(self.inputs.columns[order[result._passing()[order]]]) or self._at_an_end()

    def _at_an_end(self) -> list[str]:
        """A few failures, all at one end of an input, are surer evidence than a score can be."""
        numbers = self.inputs.select_dtypes(float)
        x = numbers.to_numpy()
        low, high = x[self.failed].min(axis=0), x[self.failed].max(axis=0)
        shares = np.minimum((x >= low).mean(axis=0), (x <= high).mean(axis=0))
        pvalues = np.asarray(2 * shares ** self.failed.sum(), float)
        return list(numbers.columns[holm(pvalues, _LEVEL)]) if x.size else []

    def sentences(self) -> list[str]:
        if not (count := int(self.failed.sum())):
            return []
        if not self.causes:
            return [f"No input is shown to predict the {counted(count, 'failed run')}."]
        return [
            f"The {count:,} failed runs are predicted by {listing(self.causes)}. "
            + " ".join(map(self._where, self.causes[:_MOST_NAMED])),
            "So the other runs don't cover those inputs evenly, and what is said of the output "
            "holds for runs that succeed.",
        ]

    def _where(self, name: str) -> str:
        column = self.inputs[name]
        if column.dtype.kind != "f":
            counts = (
                pd.Series(self.failed, column.index)
                .groupby(column, observed=True)
                .agg(["sum", "size"])
            )
            worst = counts.iloc[int((counts["sum"] / counts["size"]).argmax())]
            return (
                f"Where {name} is {worst.name}, {worst['sum']:,} of {worst['size']:,} runs failed."
            )
        among, everywhere = (
            f"{value(c.min())} to {value(c.max())}" for c in (column[self.failed], column)
        )
        return f"They have {name} from {among}, of a whole range of {everywhere}."
