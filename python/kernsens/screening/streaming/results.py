"""`hsic` and `hsic_anova` of a stream: from its counts, or where those can't do, its sample."""

import warnings
from dataclasses import replace

import numpy as np

from kernsens._base.types import Floats
from kernsens.runs.design.arrangement import Arrangement
from kernsens.runs.design.survey import Survey
from kernsens.runs.failures import KEEP_ALL
from kernsens.screening.aliases import Aliases
from kernsens.screening.analyses.anova import ANOVARequest, anova_in_memory
from kernsens.screening.analyses.hsic import HSICRequest, hsic_in_memory
from kernsens.screening.analyses.indices import HSICIndices
from kernsens.screening.inference.counted import CountedIndependence
from kernsens.screening.inference.selection import simes
from kernsens.screening.inference.significance import that_ran
from kernsens.screening.inputs.independence import RelatedRunsError
from kernsens.screening.inputs.study import PartResult, open_study
from kernsens.screening.inputs.variables import GAUSSIAN, Variables, input_variables
from kernsens.screening.multiscale import at_each_scale
from kernsens.screening.results import ANOVAResult, HSICResult
from kernsens.screening.streaming.stream import Stream
from kernsens.screening.sums.counted import Counted

_FEWEST_EVENTS = 20  # in a sample, for totals


def hsic_of(stream: Stream, request: HSICRequest) -> HSICResult:
    stream = _checked(stream, request.check_design)
    is_joint = stream.outputs.d > 1 and not request.per_output
    if stream.counts is None or request.condition is not None:
        result = hsic_in_memory(*stream.sample(), KEEP_ALL, stream.as_target, request)
        in_event = {"n": result.n, "n_points": result.n_points} if request.condition else {}
        result = stream.described(result, **in_event)
    elif is_joint or request.groups:
        result = _with_products(stream, request, is_joint)
    else:
        result = _by_counts(stream, request)
        result = stream.described(result, sample_size=stream.n, block_size=stream.n)
    if result.pvalue is not None and (least := _of_aliases(stream, request)) is not None:
        result = replace(result, pvalue=np.maximum(result.pvalue, least))
    return result


def anova_of(stream: Stream, request: ANOVARequest) -> ANOVAResult:
    stream = _checked(stream, request.given.check_design)
    if not stream.is_whole and stream.remainder.events is not None:
        rare = min(events := int(stream.remainder.events[-1]), stream.n - events)
        if 0 < rare * stream.inputs.n < _FEWEST_EVENTS * stream.n:
            raise ValueError(
                f"total indices come from a sample of {stream.inputs.n:,} runs, which has too few "
                f"of the {rare:,} on the event's rare side; hsic counts them all"
            )
    result = anova_in_memory(*stream.sample(), KEEP_ALL, stream.as_target, request, stream.counts)
    result = stream.described(result)
    if result.test and (floor := _of_aliases(stream, request)) is not None:
        fields = "first_order_pvalue", "total_order_pvalue"
        result = replace(
            result, **{name: np.maximum(getattr(result, name), floor) for name in fields}
        )
    return result


def _checked(stream: Stream, check_design: bool) -> Stream:
    """Without its counts, if the sample is all the runs, or if those are not independent."""
    if not check_design:
        stream = replace(stream, arrangement=Arrangement())
    if stream.arrangement.related:
        raise RelatedRunsError(stream.arrangement.related)
    return (
        replace(stream, counts=None) if stream.is_whole or stream.arrangement.repeated else stream
    )


def _by_counts(stream: Stream, request: HSICRequest) -> HSICResult:
    counts = stream.counts
    assert counts
    kernel, output_kernel = request.kernels()
    study = open_study(
        *stream.outline(), KEEP_ALL, output_kernel, stream.as_target, request.per_output
    )
    (part,), test = study.parts, request.chosen_test(stream.n, counts.d)
    inputs = input_variables(part.inputs, kernel, request.marginals, None, anova=False)

    def analyse(inputs: Variables, outputs: Variables) -> PartResult:
        counted, indices = (
            Counted.of(counts, inputs, outputs, part.places),
            HSICIndices(inputs, outputs, request.estimator),
        )
        sums = counted.sums()
        pvalues = (
            test.pvalues(CountedIndependence(counted, sums, request.estimator)) if test else None
        )
        indices.add(range(outputs.count), list(range(inputs.count)), sums, pvalues)
        indices.output_kernels |= {k: [y.used] for k, y in enumerate(counted.outputs.values())}
        return indices.result(stream.n)

    fields = study.fields([at_each_scale(analyse, inputs, part.outputs)])
    return HSICResult(**fields, test=that_ran([test]), condition=None)


def _with_products(stream: Stream, request: HSICRequest, is_joint: bool) -> HSICResult:
    """Counts know pairs of columns only. A product's index is the sample's, but they add a test."""
    X, y = stream.sample()
    result = hsic_in_memory(X, y, KEEP_ALL, stream.as_target, request)
    members = input_variables(X, request.kernel, request.marginals, request.groups, False).members
    apart = request._replace(groups=None)
    if is_joint:
        apart = apart._replace(per_output=True, output_kernel=GAUSSIAN)
    with warnings.catch_warnings(action="ignore"):  # on outputs that the joint can do without
        counted = _by_counts(stream, apart)
    fields: dict[str, Floats] = {}
    if result.pvalue is not None and counted.pvalue is not None:
        each = [counted.pvalue[..., list(own)] for own in members]
        of_columns = np.stack([simes(own.ravel() if is_joint else own) for own in each], axis=-1)
        fields["pvalue"] = np.minimum(2 * np.fmin(result.pvalue, of_columns), 1)
    single = [] if is_joint else [v for v, own in enumerate(members) if len(own) == 1]
    for name in ("hsic", "r2", *fields):
        fields[name] = fields.get(name, getattr(result, name)).copy()
        if single:
            fields[name][..., single] = getattr(counted, name)[..., [members[v][0] for v in single]]
    return stream.described(result, **fields)


def _of_aliases(stream: Stream, request: HSICRequest | ANOVARequest) -> Floats | None:
    """The least that the p-values may be, on a balanced design that a sample doesn't look like."""
    if stream.is_whole or not stream.arrangement.balanced:
        return None
    study = open_study(*stream.sample(), KEEP_ALL, GAUSSIAN, stream.as_target, request.per_output)
    (part,) = study.parts
    inputs = input_variables(part.inputs, GAUSSIAN, "rank", request.groups, anova=False)
    found = Aliases.searched(part, inputs, Survey.of(part.inputs), request.scheduler)
    return study.gathered([found.pvalues])  # type: ignore[return-value]
