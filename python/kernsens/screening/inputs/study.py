"""From X and y to the runs and outputs that can be analysed, and from their results back to y."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kernsens._base.types import Data, Floats, Indices, Mask
from kernsens._base.validate import listing, refuse_gaps, same_runs, warn
from kernsens.kernels import Categorical, Kernel
from kernsens.kernels.bandwidths import Outliers
from kernsens.kernels.columns import Kernels, single
from kernsens.kernels.curve import as_curve
from kernsens.runs.failures import FailureRule, any_of
from kernsens.runs.frames import require_same_order
from kernsens.runs.rounding import without_rounding_noise
from kernsens.runs.table import Table, as_table, require_repeated_labels
from kernsens.screening.inputs.curves import read_outputs
from kernsens.screening.inputs.targets import Weighting, condition_weights, recorded, weigh
from kernsens.screening.inputs.variables import (
    GAUSSIAN,
    Variables,
    output_variables,
    with_numeric_switches,
)

FEWEST_RUNS = 4


class Part(NamedTuple):
    """Outputs that vary, and have the same runs."""

    inputs: Table
    outputs: Variables
    places: list[int]  # of its columns among all the outputs
    observed: Table  # the columns of y that they were made from


class PartResult(NamedTuple):
    by_output: dict[str, Floats | None]  # the fields of a result that have a row for each output
    shared: dict[str, Any]  # the other fields
    output_kernels: dict[int, list[Kernel]]  # of each output's columns, as used

    def pvalues(self) -> dict[str, Floats]:
        fields = self.by_output.items()
        return {name: p for name, p in fields if name.endswith("pvalue") and p is not None}

    def with_fields(self, by_output: dict[str, Floats]) -> "PartResult":
        return self._replace(by_output=self.by_output | by_output)


@dataclass(frozen=True)
class Study:
    parts: list[Part]  # those with the most runs first
    condition: Floats | None  # a weight for each run
    _output_kernels: tuple[Kernel, ...]
    record: dict[str, Any]  # the fields of a result that say what was analysed

    def fields(self, results: list[PartResult]) -> dict[str, Any]:
        """Of the result. Outputs that are in no part get NaN."""
        kernels = list(self._output_kernels)
        for part, result in zip(self.parts, results, strict=True):
            used = (k for _, some in sorted(result.output_kernels.items()) for k in some)
            for place, kernel in zip(part.places, used, strict=True):
                kernels[place] = kernel
        arrays = {
            name: self.gathered([result.by_output[name] for result in results])
            for name in results[0].by_output
        }
        return self.record | results[0].shared | arrays | {"output_kernels": tuple(kernels)}

    def gathered(self, arrays: list[Any]) -> Floats | float | None:
        if arrays[0] is None:
            return None
        if self.record["output_names"] is None:
            only: Floats = arrays[0][0]
            return only if only.ndim else float(only)
        whole = np.full((len(self._output_kernels), *arrays[0].shape[1:]), np.nan)
        for part, array in zip(self.parts, arrays, strict=True):
            whole[part.places] = array
        return whole


def open_study(
    X: Data,
    y: Data,
    rule: FailureRule,
    output_kernel: Kernels,
    target: Weighting | None,
    per_output: bool = False,
    condition: Weighting | None = None,
) -> Study:
    require_same_order({"X": X, "y": y})
    inputs, (observed, curves) = as_table(X, check=False), read_outputs(y, output_kernel)
    same_runs(inputs.n, "y", observed.n)
    n = inputs.n
    lost, lacking = _failed_runs(inputs, observed, rule, per_output and condition is None)
    rows = np.flatnonzero(~lost)
    if len(rows) < FEWEST_RUNS:
        failed = f" that did not fail, of {n}" * bool(lost.any())
        raise ValueError(f"screening needs at least {FEWEST_RUNS} runs; got {len(rows)}{failed}")
    if lost.any():
        inputs, observed = inputs.take(rows), observed.take(rows)
    lacking = {j: mask[rows] for j, mask in lacking.items()}
    for table in inputs, observed:
        require_repeated_labels(table)
    observed = without_rounding_noise(_blanked(observed, lacking))
    if not _varies(observed).any():
        raise _constant("the output", observed)

    outputs, event, weights = observed, None, None
    if target is not None:
        values, event = weigh("target", curves.seen_by(target) if curves else target, observed)
        outputs, lacking = _target_outputs(values, observed, lacking)
    if condition is not None:
        weighted = weigh("condition", curves.seen_by(condition) if curves else condition, observed)
        weights, event = condition_weights(weighted), weighted.event
    outliers = Outliers.STRAY if target is None else Outliers.NONE
    times = curves.column_times if curves and outputs.d == observed.d else None
    by_time = (
        times is not None
        and not per_output
        and (as_curve(output_kernel) or output_kernel is GAUSSIAN)
    )
    if curves and by_time:
        kernels = curves.kernels(outputs, outliers)
    else:
        given = GAUSSIAN if as_curve(output_kernel) else output_kernel
        kernels = _output_kernels(outputs, given, target, per_output)
    parts = []
    for own, places in _divided(outputs, lacking):
        some = _columns(outputs, places).take(own)
        variables = output_variables(some, [kernels[j] for j in places], per_output, outliers)
        sources = _columns(observed, places) if observed.d == outputs.d else observed
        parts.append(Part(inputs.take(own), variables, places, sources.take(own)))
    parts.sort(key=lambda part: -part.inputs.n)
    if not parts:
        raise _constant("the output" if target is None else "the target", observed)
    if per_output:
        _warn_of_the_rest(outputs, parts, target)

    left_out: Indices | list[Indices] = np.flatnonzero(lost)
    if per_output:
        left_out = [
            np.union1d(left_out, rows[lacking[j]]) if j in lacking else np.flatnonzero(lost)
            for j in range(outputs.d)
        ]
    record = {
        "output_names": list(outputs.names) if per_output else None,
        "n": len(rows),
        "left_out": left_out,
        "times": times,
        "target": recorded(target),
        "n_events": None if event is None else _count(event, lacking, outputs.d, per_output),
    }
    return Study(parts, weights, kernels, record)


def _failed_runs(
    inputs: Table, outputs: Table, rule: FailureRule, separately: bool
) -> tuple[Mask, dict[int, Mask]]:
    """The runs that are lost to all outputs, and if `separately` those that only some lack."""
    n = inputs.n
    lacking = rule.failed_outputs(outputs, np.zeros(n, bool))
    anywhere = any_of(lacking.values(), n)
    lost = any_of((gap.rows for gap in rule.allowed(inputs.gaps(), anywhere)), n)
    if not separately:
        return lost | anywhere, {}
    if len(lacking) == outputs.d:
        lost |= np.logical_and.reduce(list(lacking.values()))
    return lost, {j: mask for j, mask in lacking.items() if (mask & ~lost).any()}


def _blanked(outputs: Table, lacking: dict[int, Mask]) -> Table:
    """With NaN in place of the codes of failed runs."""
    if not lacking:
        return outputs
    columns = list(outputs.columns)
    for j, mask in lacking.items():
        if outputs.levels[j] is None:
            columns[j] = np.where(mask, np.nan, columns[j])
    return replace(outputs, columns=columns)


def _target_outputs(
    values: Data, observed: Table, lacking: dict[int, Mask]
) -> tuple[Table, dict[int, Mask]]:
    """The table of target(y), and the runs that each of its columns lacks."""
    table = as_table(values, "y", check=False)
    incomplete = any_of(lacking.values(), table.n)
    gaps = list(table.gaps("target(y)"))
    refuse_gaps(gap._replace(rows=gap.rows & ~incomplete) for gap in gaps)
    if table.d != observed.d:  # any column may have read any output
        return table, dict.fromkeys(range(table.d), incomplete) if lacking else {}
    spread = {gap.column: gap.rows | lacking.get(gap.column, False) for gap in gaps}
    return replace(table, names=observed.names), lacking | spread


def _output_kernels(
    outputs: Table, kernel: Kernels, target: Weighting | None, per_output: bool
) -> tuple[Kernel, ...]:
    """An event is a category under the default kernel, and 0 or 1 under any other."""
    kernels = outputs.kernels(kernel, "output_kernel")
    if target is None or outputs.levels[0] != (False, True):
        products = [] if per_output else [range(outputs.d)]
        return with_numeric_switches(outputs, kernels, kernel, products)
    given = (single(kernel) or k for k in kernels)
    return tuple(Categorical() if k._widest() == GAUSSIAN else k for k in given)


def _divided(outputs: Table, lacking: dict[int, Mask]) -> list[tuple[slice | Indices, list[int]]]:
    """The rows and places of each part."""
    alike: dict[bytes, list[int]] = {}
    for j in range(outputs.d):
        alike.setdefault(np.packbits(lacking[j]).tobytes() if j in lacking else b"", []).append(j)
    parts = []
    for places in alike.values():
        rows: slice | Indices = slice(None)
        some = _columns(outputs, places)
        if places[0] in lacking:
            some = some.take(rows := np.flatnonzero(~lacking[places[0]]))
        if some.n >= FEWEST_RUNS and (varying := np.flatnonzero(_varies(some)).tolist()):
            parts.append((rows, [places[j] for j in varying]))
    return parts


def _columns(table: Table, places: list[int]) -> Table:
    return table if len(places) == table.d else table.select(places)


def _varies(table: Table) -> Mask:
    low, high = table.ranges
    return np.asarray(low < high)


def _constant(subject: str, observed: Table) -> ValueError:
    low, high = np.nanmin(observed.ranges), np.nanmax(observed.ranges)
    return ValueError(
        f"{subject} is constant, so no input can explain it (y runs from {low:g} to {high:g})"
    )


def _warn_of_the_rest(outputs: Table, parts: list[Part], target: Weighting | None) -> None:
    analysed = {place for part in parts for place in part.places}
    if rest := [name for j, name in enumerate(outputs.names) if j not in analysed]:
        warn(
            f"{'the output' if target is None else 'the target'} is constant in {listing(rest)}, "
            f"up to rounding, or has fewer than {FEWEST_RUNS} runs there, so those results are NaN"
        )


def _count(event: Mask, lacking: dict[int, Mask], q: int, per_output: bool) -> int | Indices:
    """The runs in each output's event or, jointly, in that of any."""
    inside = event.reshape(len(event), -1)
    if not per_output:
        return int(inside.any(axis=1).sum())
    inside = np.broadcast_to(inside, (len(inside), q))
    counts: Indices = inside.sum(axis=0)
    for j, mask in lacking.items():
        counts[j] -= inside[mask, j].sum()
    return counts
