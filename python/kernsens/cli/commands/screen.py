"""kernsens screen."""

from argparse import Namespace
from typing import Any

import numpy as np

import kernsens as ks
from kernsens._validate import listing, positive
from kernsens.cli._laws import read_laws
from kernsens.cli._options import KERNELS
from kernsens.cli._study import Study, open_study
from kernsens.cli.report.findings import Findings, Plot, check_destinations, deliver


def run(options: Namespace) -> None:
    check_destinations(options, [*options.files, options.bounds])
    if options.fdr is not None and options.fwer is not None:
        raise ValueError("give --fdr or --fwer, not both")
    for flag in "fdr", "fwer":
        if (level := getattr(options, flag)) is not None:
            positive(f"--{flag}", level, 1)
    study = open_study(options)
    inputs, outputs = study.choose()
    if not outputs:
        raise ValueError(f"name the output with -y; the columns are {listing(study.sheets, 12)}")
    settings = _settings(study, inputs)
    frame = study.frame(inputs + outputs, study.find(options.categorical, "--categorical"))
    X, y = frame[inputs], frame[outputs]

    result: ks.ANOVAResult | ks.HSICResult | None = None
    if options.method == "anova" and not options.conditional:
        blocks, check = options.block_size or "auto", not options.assume_independent
        try:
            result = ks.hsic_anova(X, y, block_size=blocks, check_independence=check, **settings)
        except ks.DependentInputsError as error:
            study.note(
                f"switched to --method hsic, because inputs {' and '.join(map(repr, error.pair))} "
                f"are dependent (correlation {error.strength:.2f}) and an ANOVA needs independent "
                "ones; an input may now show just because it follows an influential one"
            )
    found = findings(result or ks.hsic(X, y, **settings), outputs, options.fdr, options.fwer)
    deliver(found, options, study.notes)


def _settings(study: Study, inputs: list[str]) -> dict[str, Any]:
    options = study.options
    shared = "estimator", "test", "permutations", "per_output", "workers", "progress"
    settings = {name: getattr(options, name) for name in shared}
    settings.update(rng=options.seed, marginals=read_laws(study, inputs), groups={})
    for name in "kernel", "output_kernel":
        if getattr(options, name):
            settings[name] = KERNELS[getattr(options, name)]
    for group in options.group:
        name, _, columns = group.partition("=")
        if not columns:
            raise ValueError(f"--group must look like NAME=a,b or NAME='p_*'; got {group!r}")
        settings["groups"][name] = [n for n in study.find([columns], "--group") if n in inputs]
    sides = [side for side in ("above", "below") if getattr(options, side) is not None]
    if len(sides) > 1 or (not sides and (options.conditional or options.shape != "step")):
        raise ValueError("an event needs one of --above and --below")
    for side in sides:
        event = ks.Exceedance(getattr(options, side), side, options.shape)
        settings["condition" if options.conditional else "target"] = event
    return settings


def findings(
    result: ks.ANOVAResult | ks.HSICResult,
    outputs: list[str],
    fdr: float | None = None,
    fwer: float | None = None,
) -> Findings:
    """Sorted by influence."""
    anova = isinstance(result, ks.ANOVAResult)
    columns, d = result._columns(), len(result.names)
    sizes, pvalues = (
        np.reshape(columns[name], (-1, d))
        for name in (("total_order", "total_order_pvalue") if anova else ("r2", "pvalue"))
    )
    order = np.lexsort((pvalues, -np.nan_to_num(sizes)))
    chosen = result.selected(fdr, fwer=fwer)
    chosen = chosen if result.output_names else [chosen]
    columns["selected"] = [
        "yes" if n in names else "no" for names in map(set, chosen) for n in result.names
    ]
    rows = (order + d * np.arange(len(order))[:, None]).ravel()
    table: Any = {name: [column[row] for row in rows] for name, column in columns.items()}

    control = (
        f"family-wise error rate {fwer:g}" if fwer else f"false discovery rate {fdr or 0.05:g}"
    )
    conclusions = []
    for subject, ranking, names in zip(
        result.output_names or [listing(outputs)], order, chosen, strict=True
    ):
        if isinstance(event := result.target, ks.Exceedance):
            subject = f"whether {subject} is {event.side} {event.threshold:g}"
        if isinstance(event := getattr(result, "condition", None), ks.Exceedance):
            subject = f"{subject} where it is {event.side} {event.threshold:g}"
        ranked = [result.names[j] for j in ranking if result.names[j] in names]
        verb = "influences" if len(ranked) == 1 else "influence"
        conclusions.append(
            f"{len(ranked)} of {d} inputs {verb} {subject} ({control}): {listing(ranked, 20)}."
            if ranked
            else f"No input is shown to influence {subject} ({control})."
        )
    plots: list[Plot] = [
        (
            "Influence of each input"
            + ", with 95% intervals" * (anova and not result.output_names),
            lambda plot, ax: plot.indices(result, ax),
        )
    ]
    if not result.output_names:
        plots.append(
            (
                "Evidence for each input",
                lambda plot, ax: plot.pvalues(result, ax, fdr=fdr, fwer=fwer),
            )
        )
    return Findings(result._title(), table, conclusions, result.to_dict, plots)
