"""kernsens screen."""

from argparse import Namespace
from typing import Any

import numpy as np

import kernsens as ks
from kernsens._base.types import Data
from kernsens._base.validate import listing, positive
from kernsens.cli.options import KERNELS
from kernsens.cli.report.delivery import check_destinations, deliver
from kernsens.cli.report.findings import Findings, Screening
from kernsens.cli.study.roles import Study


def run(options: Namespace) -> None:
    check_destinations(options, [*options.files, options.bounds])
    if options.fdr is not None and options.fwer is not None:
        raise ValueError("give --fdr or --fwer, not both")
    for flag in "fdr", "fwer":
        if (level := getattr(options, flag)) is not None:
            positive(f"--{flag}", level, 1)
    study = Study(options, labelled_outputs=True)
    inputs, outputs = study.choose()
    settings = _settings(study, inputs)
    frame = study.frame(inputs + outputs)
    with study.failure_rule(frame) as rule:
        result = _analysis(study, frame[inputs], frame[outputs], settings | rule)
    if isinstance(result.left_out, list):
        for output, rows in zip(outputs, result.left_out, strict=True):
            study.note_left_out(rows, output)
    else:
        study.note_left_out(result.left_out)
    deliver(findings(result, outputs, options.fdr, options.fwer), options, study.notes)


def _analysis(study: Study, X: Data, y: Data, settings: dict[str, Any]) -> Screening:
    options = study.options
    if options.method == "anova" and not options.conditional:
        blocks, check = options.block_size or "auto", not options.assume_independent
        try:
            return ks.hsic_anova(X, y, block_size=blocks, check_independence=check, **settings)
        except ks.DependentInputsError as error:
            study.note(
                f"switched to --method hsic, because inputs {' and '.join(map(repr, error.pair))} "
                f"are dependent (correlation {error.strength:.2f}) and an ANOVA needs independent "
                "ones; an input may now show just because it follows an influential one"
            )
    return ks.hsic(X, y, **settings)


def _settings(study: Study, inputs: list[str]) -> dict[str, Any]:
    options = study.options
    shared = "estimator", "test", "permutations", "per_output", "workers", "progress"
    settings = {name: getattr(options, name) for name in shared}
    settings.update(rng=options.seed, marginals=study.laws(inputs), groups={})
    for name in "kernel", "output_kernel":
        if getattr(options, name):
            settings[name] = KERNELS[getattr(options, name)]
    for group in options.group:
        name, _, columns = group.partition("=")
        if not columns:
            raise ValueError(f"--group must look like NAME=a,b or NAME='p_*'; got {group!r}")
        settings["groups"][name] = [
            n for n in study.names.find([columns], "--group") if n in inputs
        ]
    sides = [side for side in ("above", "below") if getattr(options, side) is not None]
    if len(sides) > 1 or (not sides and (options.conditional or options.shape != "step")):
        raise ValueError("an event needs one of --above and --below")
    for side in sides:
        event = ks.Exceedance(getattr(options, side), side, options.shape)
        settings["condition" if options.conditional else "target"] = event
    return settings


def findings(
    result: Screening, outputs: list[str], fdr: float | None = None, fwer: float | None = None
) -> Findings:
    """Sorted by influence, output by output."""
    columns, d = result._columns(), len(result.names)
    anova = isinstance(result, ks.ANOVAResult)
    sizes = np.reshape(columns["total_order" if anova else "r2"], (-1, d))
    pvalues = np.reshape(columns["total_order_pvalue" if anova else "pvalue"], (-1, d))
    order = np.lexsort((pvalues, -np.nan_to_num(sizes)))
    selected = result.selected(fdr, fwer=fwer)
    chosen = [set(names) for names in (selected if result.output_names else [selected])]
    columns["selected"] = ["yes" if n in names else "no" for names in chosen for n in result.names]
    rows = (order + d * np.arange(len(order))[:, None]).ravel()
    table: Any = {name: [column[row] for row in rows] for name, column in columns.items()}

    rate = f"family-wise error rate {fwer:g}" if fwer else f"false discovery rate {fdr or 0.05:g}"
    conclusions = []
    for k, output in enumerate(result.output_names or [listing(outputs)]):
        subject = _subject(result, output, k)
        if np.isnan(sizes[k]).all():
            text = f"The indices are undefined (NaN), so nothing can be said of {subject}."
        elif ranked := [result.names[j] for j in order[k] if result.names[j] in chosen[k]]:
            count = f"{len(ranked)} of {d} inputs influence{'s' * (len(ranked) == 1)}"
            text = f"{count} {subject} ({rate}): {listing(ranked, most=20)}."
        else:
            text = f"No input is shown to influence {subject} ({rate})."
        conclusions.append(text)
    return Findings(result, result._title(), table, conclusions, result.to_dict)


def _subject(result: Screening, output: str, k: int) -> str:
    """What the inputs may influence: the k-th `output`, or an event of it."""
    if isinstance(event := result.target, ks.Exceedance):
        output = f"whether {output} is {event.side} {event.threshold:g}"
    if isinstance(event := getattr(result, "condition", None), ks.Exceedance):
        output = f"{output} where it is {event.side} {event.threshold:g}"
    if result.n_events is None:
        return output
    count = np.ravel(result.n_events)[k]
    return f"{output}, with {count:,} run{'s' * int(count != 1)} in the event"
