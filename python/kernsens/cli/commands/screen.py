"""kernsens screen."""

from argparse import Namespace
from typing import Any

import numpy as np

import kernsens as ks
from kernsens._base.types import Data
from kernsens._base.validate import listing, positive
from kernsens.cli.options import KERNELS
from kernsens.cli.report.delivery import check_destinations, deliver
from kernsens.cli.report.findings import Findings, Screened
from kernsens.cli.study.roles import Study

_OF_HSIC = (
    "conditional", "kernel", "output_kernel", "estimator", "test", "permutations", "block_size",
    "assume_independent",
)  # fmt: skip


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
    deliver(findings(result, listing(outputs), options.fdr, options.fwer), options, study.notes)


def _analysis(study: Study, X: Data, y: Data, settings: dict[str, Any]) -> Screened:
    options = study.options
    given = {
        name: x for name in _OF_HSIC if (x := getattr(options, name)) is not None and x is not False
    }
    method = options.method or ("anova" if given else "screen")
    if method == "screen":
        for name in given:
            raise ValueError(f"--{name.replace('_', '-')} is for --method anova or hsic")
        return ks.screen(X, y, **settings)
    check = not given.pop("assume_independent", False)
    conditional, blocks = given.pop("conditional", False), given.pop("block_size", "auto")
    given |= {name: KERNELS[given[name]] for name in given.keys() & {"kernel", "output_kernel"}}
    given |= settings | {"check_design": check}
    try:
        if method == "hsic" or conditional:
            return ks.hsic(X, y, **given)
        return ks.hsic_anova(X, y, block_size=blocks, check_independence=check, **given)
    except (ks.DependentInputsError, ks.RelatedRunsError) as error:
        if conditional:
            raise ValueError(f"{error.cause}; --assume-independent goes on regardless") from None
        study.note(f"switched to --method screen, because {error.cause}")
        return ks.screen(X, y, **settings)


def _settings(study: Study, inputs: list[str]) -> dict[str, Any]:
    options = study.options
    settings = {name: getattr(options, name) for name in ("per_output", "workers", "progress")}
    settings.update(rng=options.seed, marginals=study.laws(inputs), groups={})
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
    result: Screened, label: str, fdr: float | None = None, fwer: float | None = None
) -> Findings:
    """Sorted by influence, output by output. `label` names the outputs."""
    columns, d, labels = result._columns(), len(result.names), result.output_names or [label]
    columns["selected"] = np.where(result._passing(fdr, fwer).ravel(), "yes", "no").tolist()
    rows = np.concatenate([d * k + result._ranked(k, fdr, fwer)[0] for k in range(len(labels))])
    table: Any = {name: [column[row] for row in rows] for name, column in columns.items()}
    conclusions = [
        " ".join(result._conclusion(k, name, fdr, fwer)) for k, name in enumerate(labels)
    ]
    printed = result._blocks(label, fdr, fwer) if isinstance(result, ks.ScreenResult) else []
    return Findings(
        result,
        result._title(),
        table,
        conclusions + result._notes(),
        result.to_dict,
        printed=printed,
    )
