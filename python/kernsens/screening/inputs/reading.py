"""Reads a batch of variables: sorts each column, maps it to [0, 1] if need be, and standardises."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from kernsens import _core
from kernsens._base.costs import COSTS
from kernsens._base.schedule import Scheduler, spans
from kernsens._base.types import Floats, Mask
from kernsens._core import Join
from kernsens.kernels import Kernel
from kernsens.kernels.base import Role, Takes
from kernsens.kernels.columns import product_matrix, require_unit_interval
from kernsens.matrices.described import Matrices
from kernsens.matrices.lowrank import factor_bytes, pivoted_cholesky
from kernsens.runs.design.ranks import sorted_columns
from kernsens.runs.design.repeats import Repeats
from kernsens.screening.inputs.samples import ColumnSample, ProductSample, Sample, restricted
from kernsens.screening.inputs.variables import GAUSSIAN, Law, Variables, in_order

_VALUES_AT_ONCE = 2**23  # of outputs, to bound memory
DISCRETE = 0.1  # with more than this share of tied runs, a column has no continuous law
_LAW_MISFIT, _LAW_FALSE_ALARM = 0.05, 1e-9  # a given law is refused if off by much, beyond doubt
_WIDEST_SPAN = 1e35  # HSIC may have the data's units to the eighth power, which must be a double
_MOST_FEATURES, _FEATURE_TOLERANCE = 256, 1e-12  # of a kernel that is averaged over replicates
_MANY_COLUMNS = 24  # from which a rotation to fewer is worth trying
_LARGEST_ROTATED = 10  # in bandwidths; outliers would cost the other runs their digits


def read(variables: Variables) -> Sample:
    """One of `Variables.batches`."""
    is_product = variables.count < variables.table.d
    sample = _read_product(variables) if is_product else read_columns(variables)
    if variables.repeats:
        sample = _averaged(sample, variables.repeats, variables.run_weights)
    return restricted(sample, variables.rows)


def read_in_turn(
    outputs: Variables, scheduler: Scheduler
) -> Iterator[tuple[list[int], list[Sample]]]:
    """The places and samples of as many outputs at a time as memory allows."""
    batches, n = outputs.batches(), outputs.table.n
    for some in spans(len(batches), max(_VALUES_AT_ONCE // (n * max(map(len, batches))), 1)):
        places = [v for batch in batches[some] for v in batch]
        tasks = [(outputs.select(batch),) for batch in batches[some]]
        seconds = COSTS.sort * n * len(places)
        samples = scheduler.map(
            read, tasks, count=len(tasks), seconds=seconds, label="Outputs", blas=True
        )
        yield places, samples


def kernels_by_place(places: list[int], samples: list[Sample]) -> dict[int, list[Kernel]]:
    return dict(zip(places, (used for sample in samples for used in sample.kernels), strict=True))


def read_columns(variables: Variables, siblings: int = 1) -> ColumnSample:
    """Columns of one kernel, each as a variable, though it may have `siblings` in its own."""
    kernel, weights = variables.kernels[0], variables.anova_weights
    kernel = kernel._with_weight(weights[0]) if weights else kernel
    order, ascending = sorted_columns(variables.table.by_column())
    discrete = np.ones(len(order), bool)
    if kernel._takes is Takes.LABELS:  # as the codes 0, 1, 2, ...
        np.cumsum(ascending[:, 1:] != ascending[:, :-1], axis=1, out=ascending[:, 1:])
        ascending[:, 0] = 0
    elif variables.laws[0] is not None:
        ascending, discrete = _to_unit_interval(ascending, variables)
    elif kernel._takes is Takes.OWN_SCALE:
        _require_moderate(variables.table.names, ascending[:, -1] - ascending[:, 0], kernel)
    units = kernel._units(ascending, Role(siblings, siblings == 1, variables.outliers))
    return ColumnSample(
        kernel,
        units.apply(ascending),
        order,
        units.apply(np.where(discrete[:, None], np.nan, [0.0, 1.0])) if weights else None,
        kernels=[[used] for used in units.kernels],
        weight=weights[0] if weights else kernel._weight(),
    )


def _averaged(sample: Sample, repeats: Repeats, weights: Floats | None) -> ProductSample:
    """The kernel between two points is its mean over their runs (Da Veiga 2021, section 4.2)."""
    most = min(_MOST_FEATURES, factor_bytes() // (8 * sample.n))
    features = pivoted_cholesky(sample.matrices(whole=True), _FEATURE_TOLERANCE, most).factor
    if weights is None:
        means = repeats.means(features)
    else:
        means = repeats.means(features * weights) / np.maximum(repeats.means(weights[None]), 1e-300)
    matrix = Matrices.inner_products(means if len(means) else np.zeros((1, len(repeats.first))))
    return ProductSample(matrix, kernels=sample.kernels, weight=sample.weight)


def _read_product(variable: Variables) -> ProductSample:
    columns, anova = variable.separately(), variable.anova_weights is not None
    batches = columns.batches()
    kernels, members, by_kernel = [], [], dict[Kernel, list[Floats]]()
    for batch in batches:  # of which only the values are kept
        part = read_columns(columns.select(batch), 1 if anova else columns.count)
        kernels.append(part.kernels)
        if anova:
            members.append(part.anova_matrices())
        else:
            kind = GAUSSIAN if part.kernel._is_radial else part.kernel
            by_kernel.setdefault(kind, []).append(part.values())
    if anova:
        matrix = Matrices.concatenate(members).combine([range(columns.count)], Join.COMPOSE)
    else:
        stacked = ((kind, np.concatenate(by_kernel.pop(kind))) for kind in list(by_kernel))
        matrix = product_matrix((k, _principal(x) if k._is_radial else x) for k, x in stacked)
    used = in_order(batches, kernels)
    return ProductSample(matrix, kernels=[[kernel for (kernel,) in used]])


def _require_moderate(names: Sequence[str], widths: Floats, kernel: Kernel) -> None:
    extreme = (widths > _WIDEST_SPAN) | ((widths > 0) & (widths < 1 / _WIDEST_SPAN))
    for j in np.flatnonzero(extreme).tolist():
        raise ValueError(f"column {names[j]!r} spans {widths[j]:g}; rescale it for {kernel}")


def _principal(values: Floats) -> Floats:
    """The same distances between runs in fewer coordinates, as smooth curves and fields allow."""
    columns, n = values.shape
    if not _MANY_COLUMNS <= columns <= n / 2 or np.abs(values).max() > _LARGEST_ROTATED:
        return values
    energies, axes = np.linalg.eigh(values @ values.T)
    kept: Floats = axes[:, energies > 1e-14 * energies[-1]]  # the others are rounding
    return kept.T @ values if 0 < kept.shape[1] < columns / 2 else values


def _to_unit_interval(ascending: Floats, variables: Variables) -> tuple[Floats, Mask]:
    """The mapped columns, and which of them must be centred against their own law."""
    n, anova = ascending.shape[1], variables.anova_weights is not None
    unit = _core.mid_ranks(ascending)
    ties = np.count_nonzero(ascending[:, 1:] == ascending[:, :-1], axis=1)
    discrete = ties > 0
    by_chance = math.sqrt(math.log(2 / _LAW_FALSE_ALARM) / (2 * n))  # Dvoretzky–Kiefer–Wolfowitz
    for j, (name, law) in enumerate(zip(variables.table.names, variables.laws, strict=True)):
        if law is Law.RANK:
            continue
        mapped = ascending[j] if law is Law.UNIFORM else np.asarray(law.cdf(ascending[j]), float)
        if np.isnan(mapped).any():
            raise ValueError(f"the marginal of column {name!r} gives NaN; check its parameters")
        require_unit_interval([name], mapped[:1], mapped[-1:], "marginals='uniform'")
        if anova and ties[j] > DISCRETE * n:
            continue
        if anova and (gap := np.abs(mapped - unit[j]).max()) > max(_LAW_MISFIT, by_chance):
            claim = "uniform on [0, 1]" if law is Law.UNIFORM else "from its given marginal"
            raise ValueError(
                f"column {name!r} is not {claim}: its distribution function is off by {gap:.2f}. "
                "Give its true law, or use marginals='rank'"
            )
        unit[j], discrete[j] = mapped, False
    return unit, discrete
