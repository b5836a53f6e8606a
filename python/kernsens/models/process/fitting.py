"""From the runs of one output to a fitted process."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from kernsens._base.costs import COSTS
from kernsens._base.eigen import eigenpairs_of_rows
from kernsens._base.schedule import Scheduler
from kernsens._base.types import Floats, Indices, Mask
from kernsens._base.validate import require_memory
from kernsens.models.process.conditioning import FEWEST_DIRECTIONS, condition
from kernsens.models.process.fitted import GaussianProcess
from kernsens.models.process.observations import Observations
from kernsens.models.process.scaling import Scaling, scalings
from kernsens.models.process.skew import Skew
from kernsens.models.process.tuning import Budget, ProcessTuner, Tuning, expected_ratios

EMULATOR = Budget(
    1000, runs_per_rate=500, rank=1000, gain=0.5, turns=4, turn_gain=1.5, logarithms=True, skew=True
)
# The surrogate is fitted for its gradients.
SURROGATE = EMULATOR._replace(runs=500, rank=600, turns=6, turn_gain=0.1, skew=False)
SURFACE = Budget(500, runs_per_rate=128, rank=500, gain=0.5, turns=2, turn_gain=0.5)
QUICK = Budget(120, runs_per_rate=60, rank=200, gain=1.5, turns=0, turn_gain=0.0)  # to compare by
FIT_SECONDS = 40 * COSTS.blas * 300**3  # of a typical one

_COMPARED, _SKEW_GAIN = QUICK._replace(runs=100, logarithms=True), 12.0  # the last in −2 log L
_MOST_RATES = 150  # a Newton step costs their cube
_FLAT = 1e-12  # a mean squared slope, relative to the steepest


class ColumnRoles(NamedTuple):
    """Those that a process takes: numbers, and then the indicators of levels."""

    numbers: int
    input_of: Indices  # (p,), ascending
    strengths: Floats | None  # (numbers,): their mean squared slopes, if known


class Runs(NamedTuple):
    """The arguments of `Observations.of`, with y standardised."""

    x: Floats
    y: Floats
    weights: Floats | None
    gradients: Floats | None


class Summary(NamedTuple):
    metric: str  # as in `Emulator`
    gradient_noise: float  # likewise


class _Plan(NamedTuple):
    """All but the conditioning."""

    scaling: Scaling
    kept: Indices  # the columns that vary, as the tuning ordered them
    directions: Floats  # (k, kept): those of the derivatives that are observed
    tuned: Tuning


def fit(
    runs: Runs,
    columns: ColumnRoles,
    budget: Budget,
    scheduler: Scheduler,
    report: Callable[[], object] = lambda: None,
) -> tuple[GaussianProcess, Summary]:
    """`report` is called after each search."""
    known, p = Observations.of(*runs), runs.x.shape[1]
    require_memory(f"the metric of {p:,} inputs and levels", 40 * p * p)
    if not np.ptp(known.values):
        return _constant(p, known), Summary("per input", np.nan)
    plan_for = partial(_plan, columns=columns, budget=budget, report=report)
    values_alone, gradient_noise = known._replace(gradients=None), np.nan
    plan = None if runs.gradients is None else plan_for(known)
    if plan and len(plan.directions):  # unless the values are likelier without them
        gradient_noise, compared = plan.tuned.gradient_noise(), len(plan.tuned.fit.sites.points)
        rival = plan_for(values_alone.take(slice(compared)))
        if rival.tuned.cost_of_values() >= plan.tuned.cost_of_values():
            process = _conditioned(known, plan, budget, scheduler)
            return process, Summary(plan.tuned.kind(), gradient_noise)
        plan = rival if compared == len(known.values) else None

    if skew := Skew.of(runs.y) if budget.skew else None:
        straight = Observations.of(*runs._replace(y=skew.straightened(runs.y), gradients=None))
        if _gain(skew, values_alone, straight, columns) >= _SKEW_GAIN:
            process = _conditioned(straight, plan := plan_for(straight), budget, scheduler)
            process = process._replace(skew=np.array(skew.with_noise(process.noise)))
            return process, Summary(plan.tuned.kind(), gradient_noise)
    plan = plan or plan_for(values_alone)
    process = _conditioned(values_alone, plan, budget, scheduler)
    return process, Summary(plan.tuned.kind(), gradient_noise)


def _gain(skew: Skew, known: Observations, straight: Observations, columns: ColumnRoles) -> float:
    """In −2 log L, between quick fits to the output as it is and straightened."""
    plain, skewed = (
        _plan(own, columns, _COMPARED, lambda: None).tuned.fit for own in (known, straight)
    )
    some = straight.take(slice(len(skewed.weights)))
    counts = 1 + some.repeats * bool(some.scatter.any())
    return float(plain.cost - skewed.cost - 2 * counts @ np.log(skew.slopes(some.values)))


def _plan(
    known: Observations, columns: ColumnRoles, budget: Budget, report: Callable[[], object]
) -> _Plan:
    scaling, other = scalings(known, columns.numbers, budget.logarithms)
    some = known.take(slice(budget.runs))
    standard = scaling.standardised(some)
    kept, rate_of, ratios = _rates(standard, columns, np.flatnonzero(scaling.units))
    tuner = ProcessTuner(standard.select(kept), rate_of, ratios, budget, report)
    if len(directions := _directions(tuner.known, kept < columns.numbers)):
        return _Plan(scaling, kept, directions, tuner.on_gradients(directions))
    bending = (other.standardised(some).points - standard.points)[:, kept]
    tuned = tuner.on_values(bending * (np.bincount(rate_of) == 1)[rate_of])
    return _Plan(scaling.mixed(other, kept[tuned.bent]), kept, directions, tuned)


def _conditioned(
    known: Observations, plan: _Plan, budget: Budget, scheduler: Scheduler
) -> GaussianProcess:
    (scaling, kept, directions, tuned), chosen = plan, plan.tuned.hyperparameters()
    centred = known._replace(values=known.values - tuned.fit.level)
    posterior = condition(
        scaling.standardised(centred).select(kept), directions, chosen, budget.rank, scheduler
    )
    metric = np.zeros((len(scaling.units), chosen.metric.shape[1]))
    metric[kept] = scaling.units[kept, None] * chosen.metric
    return GaussianProcess(
        floors=scaling.floors,
        centre=scaling.centre,
        metric=metric,
        roughness=chosen.roughness,
        level=tuned.fit.level,
        signal=tuned.fit.signal,
        noise=tuned.fit.signal * chosen.value_noise,
        parts=chosen.parts,
        shifts=scaling.shifts if scaling.shifts.any() else None,
        **posterior._asdict(),
    )


def _rates(
    known: Observations, columns: ColumnRoles, varying: Indices
) -> tuple[Indices, Indices, Floats]:
    """The varying columns in the order of their rates, those rates, and the ratios expected.

    An input's levels share a rate. Of very many inputs, so do those with the least linear effect.
    """
    inputs, input_of = np.unique(columns.input_of[varying], return_inverse=True)
    strengths = columns.strengths if known.gradients is None else np.square(known.gradients).mean(0)
    ratios, numeric = np.zeros(len(inputs)), inputs < columns.numbers
    if strengths is not None:
        ratios[numeric] = expected_ratios(strengths[inputs[numeric]])
    if len(inputs) <= _MOST_RATES:
        return varying, input_of, ratios
    effects = np.bincount(input_of, np.square(known.values @ known.points[:, varying]))
    order = np.lexsort([-effects, -ratios])
    rate_of = np.minimum(np.argsort(order), _MOST_RATES - 1)[input_of]
    ratios = ratios[order[:_MOST_RATES]]
    ratios[-1] -= np.log(len(inputs) - _MOST_RATES + 1) / 2  # so that together they count as one
    return varying[np.argsort(rate_of, kind="stable")], np.sort(rate_of), ratios


def _directions(known: Observations, numeric: Mask) -> Floats:
    """(k, p): those in which derivatives are taken as observations, the most telling first.

    None is taken in which all are zero: a perfect fit to those would outweigh everything else.
    """
    axes = np.eye(len(numeric))[numeric]
    if known.gradients is None or not (slopes := known.gradients[:, numeric]).any():
        return axes[:0]
    values, vectors = eigenpairs_of_rows(slopes)
    rank, steep = (values > _FLAT * values[0]).sum(), np.square(slopes).sum(0) > _FLAT * values[0]
    # Noise falls on each input's derivative apart, so the axes are best if all can be taken.
    return axes[steep] if rank == steep.sum() <= FEWEST_DIRECTIONS else vectors.T[:rank] @ axes


def _constant(p: int, known: Observations) -> GaussianProcess:
    zeros, origin = np.zeros(p), np.zeros((1, 1))
    return GaussianProcess(
        floors=zeros,
        centre=zeros,
        metric=zeros[:, None],
        roughness=0.0,
        landmarks=origin,
        limits=np.zeros((2, 1)),
        coefficients=origin[0],
        pulls=origin[:0],
        level=known.values[0],
        explainer=origin,
        signal=0.0,
        noise=known.scatter.sum() / max(known.repeats.sum(), 1),
    )
