"""What the commands that fit a model share: from files to a fitted model, and its saving."""

from argparse import Namespace
from collections.abc import Callable

import numpy as np
import pandas as pd

from kernsens._base.result import Columns
from kernsens._base.validate import listing
from kernsens.cli.reading.cells import without_unit
from kernsens.cli.report.findings import Findings, Section
from kernsens.cli.study.names import letters, many
from kernsens.cli.study.parts import open_study
from kernsens.cli.study.roles import Study
from kernsens.loading import AnyModel
from kernsens.models.emulator import Emulator
from kernsens.subspaces.projection import continuous_inputs


def fitted(
    function: Callable[..., AnyModel], options: Namespace, always_y: bool
) -> tuple[AnyModel, pd.DataFrame, list[str]]:
    """The model, the runs that it used, and the notes that were given on the way."""
    check_saving(options)
    study = open_study(options, labelled_outputs=False)
    derivatives = study.names.find(options.gradients, "--gradients")
    weights = study.names.find([options.weights] if options.weights else [], "--weights")[:1]
    inputs, outputs = study.choose(derivatives + weights, needs_output=always_y or not derivatives)
    frame = study.frame(inputs + outputs + derivatives + weights)
    numeric = [name for name in inputs if frame[name].dtype.kind == "f"]
    X, y = frame[inputs], frame[outputs].squeeze(axis=1) if outputs else None
    gradients = None
    if derivatives:
        arranged = _arranged(study, derivatives, numeric, outputs)
        gradients = frame[arranged].to_numpy().reshape(len(X), -1, len(numeric))
    settings = {name: getattr(options, name) for name in ("gradient_units", "workers", "progress")}
    settings.update(marginals=study.laws(numeric), weights=frame[weights[0]] if weights else None)
    with study.failure_rule(frame) as rule:
        model = function(X, y, gradients, rng=options.seed, **settings | rule)
    study.note_left_out(model.left_out)
    if options.save:
        save(model, study)
    return model, frame.iloc[np.delete(np.arange(len(frame)), model.left_out)], study.notes


def findings(
    model: AnyModel, table: Columns, conclusions: list[str], runs: pd.DataFrame | None
) -> Findings:
    def story() -> list[Section]:
        from kernsens.cli.report import model_story  # Matplotlib is slow to import

        return model_story.story(model, [*model._verdict(), *conclusions], runs)

    return Findings(
        model._description(), table, conclusions, model.to_dict, story, model._verdict()
    )


def check_saving(options: Namespace) -> None:
    if options.save_runs and not options.save:
        raise ValueError("--save-runs needs --save")


def save(model: AnyModel, study: Study) -> None:
    options = study.options
    model.save(options.save, runs=options.save_runs)
    study.note(f"{options.save} {_revealed(model, options.save_runs)}")


def _revealed(model: AnyModel, with_runs: bool) -> str:
    """For whoever passes a saved model on."""
    text = "reveals the inputs' names and laws"
    if not model.output_names:
        return text
    if isinstance(model, Emulator):
        text += ", and the inputs of the runs that it rests on"
    else:
        text += f", and the active variables of {'all' if with_runs else 'some'} runs"
        text += ", which give their inputs" * (model.dim >= continuous_inputs(model._domain))
    return text + (
        "; it holds their outputs" if with_runs else "; it predicts their outputs closely"
    )


def _arranged(
    study: Study, derivatives: list[str], inputs: list[str], outputs: list[str]
) -> list[str]:
    """By output and then by input: as their names say, or else as they come."""
    stems = {name: letters(without_unit(name)) for name in study.columns}
    others = [name for name in study.columns if name not in derivatives]

    def output_and_input(derivative: str) -> tuple[str, str]:
        x = max((n for n in others if stems[derivative].endswith(stems[n])), key=len, default="")
        rest = stems[derivative].removesuffix(stems.get(x, ""))
        y = max((n for n in outputs if stems[n] in rest or len(outputs) == 1), key=len, default="")
        return y, x

    wanted = [(y, x) for y in outputs or [""] for x in inputs]
    by_pair = {output_and_input(derivative): derivative for derivative in derivatives}
    if len(by_pair) == len(derivatives) and all(key in by_pair for key in wanted):
        return [by_pair[key] for key in wanted]
    if len(derivatives) != len(wanted):
        raise ValueError(
            f"--gradients matches {len(derivatives)} columns, but {len(wanted)} are needed for the "
            f"inputs {many(inputs)}; choose those with -x or --ignore"
        )
    pairs = (f"{column} for {x}" for column, (_, x) in zip(derivatives, wanted, strict=True))
    study.note(f"took the gradients in the order of the inputs: {listing(pairs, most=3)}")
    return derivatives
