"""kernsens screen."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import kernsens as ks
from kernsens._base.lazy import Lazy
from kernsens._base.result import Block
from kernsens._base.types import Data
from kernsens._base.validate import positive
from kernsens.cli.modelling import check_saving, save
from kernsens.cli.options import KERNELS, Threshold
from kernsens.cli.report.delivery import deliver
from kernsens.cli.report.findings import Findings, Screened, Section
from kernsens.cli.screening import Screening
from kernsens.cli.study.curves import curve_columns
from kernsens.cli.study.parts import PartedStudy, connected, open_study
from kernsens.cli.study.roles import Study
from kernsens.runs.failures import FailureRule, any_of
from kernsens.runs.table import as_table

_OF_HSIC = (
    "conditional", "kernel", "output_kernel", "estimator", "test", "permutations", "block_size",
    "assume_independent",
)  # fmt: skip


def run(options: Namespace) -> None:
    _check(options)
    study = open_study(options, labelled_outputs=True)
    with connected(options.scheduler):
        _run(study, options)


def _run(study: Study, options: Namespace) -> None:
    inputs, outputs = study.choose()
    running = {"rng": options.seed, "workers": options.workers, "progress": options.progress}
    settings = running | {"marginals": study.laws(inputs), "groups": _groups(study, inputs)}
    settings["per_output"], variables = options.per_output, [outputs]
    if options.curve:
        variables, times = curve_columns(outputs)
        outputs = [name for own in variables for name in own]
        settings["output_kernel"] = ks.Curve(times)
        if times is None:
            study.note("the outputs' names don't end in their times, so the steps count equally")
    frame, arranged = study.frame(inputs + outputs), partial(_arranged, inputs, variables)
    with study.failure_rule(frame) as rule:
        (X, y), runs = arranged(frame), Lazy.of(frame)
        if isinstance(study, PartedStudy) and study.streamed:
            X = study.partitions(inputs + outputs, arranged)
            runs = Lazy(partial(study.sample, inputs, outputs, FailureRule.of(**rule)))
        event = _event(options, lambda: runs.get()[outputs], rule)
        result, of_output = _analysis(study, X, y, event, settings | rule)
    study.notes += [note[0].lower() + note[1:-1] for note in of_output.notes]
    if isinstance(left_out := result.left_out, list):
        result = of_output = replace(result, output_names=outputs)
        _note_each_output(study, outputs, left_out)
    else:
        study.note_left_out(left_out)
    levels = {"fdr": options.fdr, "fwer": options.fwer}
    screening = Screening(
        runs, inputs, outputs, settings["groups"], event, result, of_output, levels, running
    )
    model = result.emulator if options.save and isinstance(result, ks.ScreenResult) else None
    if model:
        save(
            replace(model, output_names=outputs)
            if options.curve and model._q == len(outputs)
            else model,
            study,
        )
    deliver(_findings(screening), options, study.notes)
    if options.save and not model:
        raise ValueError(f"no input was selected, so there is no emulator for {options.save}")


def _arranged(inputs: list[str], variables: list[list[str]], columns: Any) -> tuple[Data, Data]:
    """X and y, from a frame or a dict."""

    def chosen(names: list[str]) -> Data:
        return (
            columns[names] if isinstance(columns, pd.DataFrame) else {n: columns[n] for n in names}
        )

    if len(variables) == 1:
        return chosen(inputs), chosen(variables[0])
    return chosen(inputs), np.transpose([[columns[name] for name in own] for own in variables])


def _check(options: Namespace) -> None:
    check_saving(options)
    if options.fdr is not None and options.fwer is not None:
        raise ValueError("give --fdr or --fwer, not both")
    for flag in "fdr", "fwer":
        if (level := getattr(options, flag)) is not None:
            positive(f"--{flag}", level, 1)
    sides = (options.above is not None) + (options.below is not None)
    if sides > 1 or (not sides and (options.conditional or options.shape != "step")):
        raise ValueError("an event needs one of --above and --below")
    if _method(options) == "screen" and (given := list(_given(options))):
        raise ValueError(f"--{given[0].replace('_', '-')} is for --method anova or hsic")
    if options.save and _method(options) != "screen":
        raise ValueError("--save is for --method screen, the only one that fits an emulator")
    if options.curve and options.output_kernel:
        raise ValueError("--curve is a kernel of its own; leave out --output-kernel")


def _given(options: Namespace) -> dict[str, Any]:
    values = ((name, getattr(options, name)) for name in _OF_HSIC)
    return {name: value for name, value in values if value is not None and value is not False}


def _method(options: Namespace) -> str:
    return str(options.method or ("anova" if _given(options) else "screen"))


def _groups(study: Study, inputs: list[str]) -> dict[str, list[str]]:
    groups = {}
    for group in study.options.group:
        name, _, columns = group.partition("=")
        if not columns:
            raise ValueError(f"--group must look like NAME=a,b or NAME='p_*'; got {group!r}")
        groups[name] = [n for n in study.names.find([columns], "--group") if n in inputs]
    return groups


def _event(
    options: Namespace, outputs: Callable[[], pd.DataFrame], rule: dict[str, Any]
) -> ks.Exceedance | None:
    side = "below" if options.above is None else "above"
    threshold: Threshold | None = getattr(options, side)
    if threshold is None or not threshold.is_percent:
        return threshold and ks.Exceedance(threshold.value, side, options.shape)
    if (y := outputs()).shape[1] > 1 or y.dtypes.iloc[0].kind != "f":
        raise ValueError(f"--{side} {threshold} is a quantile, so it needs one numeric output")
    with warnings.catch_warnings(action="ignore"):  # the analysis will say the same
        lacking = FailureRule.of(**rule).failed_outputs(
            as_table(y, "y", check=False), np.zeros(len(y), bool)
        )
    kept = y.to_numpy()[~any_of(lacking.values(), len(y))]
    return ks.Exceedance(float(np.percentile(kept, threshold.value)), side, options.shape)


def _analysis(
    study: Study, X: Data, y: Data, event: ks.Exceedance | None, settings: dict[str, Any]
) -> tuple[Screened, Screened]:
    """As in `Screening`: the result, and that of the output itself."""
    if _method(study.options) != "screen":
        try:
            return (result := _by_hsic(study.options, X, y, event, settings)), result
        except (ks.DependentInputsError, ks.RelatedRunsError) as error:
            if study.options.conditional:
                raise ValueError(f"{error.cause}; --assume-independent goes on anyway") from None
            study.note(f"switched to --method screen, because {error.cause}")
    if (
        event
        and np.shape(y)[1:] == (1,)
        and not settings["per_output"]
        and y.dtypes.iloc[0].kind == "f"
    ):
        of_output = ks.screen(X, y, **settings)
        if study.streamed:
            return ks.screen(X, y, event, **settings), of_output
        return of_output._for_event(event, np.delete(y.to_numpy(), of_output.left_out)), of_output
    return (result := ks.screen(X, y, event, **settings)), result


def _by_hsic(
    options: Namespace, X: Data, y: Data, event: ks.Exceedance | None, settings: dict[str, Any]
) -> Screened:
    given = _given(options)
    check = not given.pop("assume_independent", False)
    conditional, blocks = given.pop("conditional", False), given.pop("block_size", "auto")
    given |= {name: KERNELS[given[name]] for name in given.keys() & {"kernel", "output_kernel"}}
    given |= settings | {"check_design": check, "condition" if conditional else "target": event}
    if options.method == "hsic" or conditional:
        return ks.hsic(X, y, block_size=blocks, **given)
    return ks.hsic_anova(X, y, block_size=blocks, check_independence=check, **given)


def _note_each_output(study: Study, outputs: list[str], left_out: list[Any]) -> None:
    if len(outputs) > 1 and all(np.array_equal(rows, left_out[0]) for rows in left_out):
        study.note_left_out(left_out[0])
        return
    for output, rows in zip(outputs, left_out, strict=True):
        study.note_left_out(rows, output)


def _findings(screening: Screening) -> Findings:
    result = screening.result

    def story() -> list[Section]:
        from kernsens.cli.report import screening_story  # Matplotlib is slow to import

        return screening_story.story(screening)

    printed: list[Block] = []
    if isinstance(result, ks.ScreenResult) or result._has_many_outputs:
        printed = result._blocks(screening.label, **screening.levels)
        printed += filter(None, [screening.risk_sentences(), screening.crash_sentences()])
    table, conclusions = screening.table(), screening.conclusions()
    title = "\n".join([result._title(), *result.notes])
    return Findings(title, table, conclusions, screening.record, story, printed=printed)
