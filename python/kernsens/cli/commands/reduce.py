"""kernsens reduce."""

from argparse import Namespace
from typing import Any

import numpy as np

import kernsens as ks
from kernsens._base.validate import listing
from kernsens.cli.reading.cells import without_unit
from kernsens.cli.report.delivery import check_destinations, deliver
from kernsens.cli.report.findings import Findings, Model
from kernsens.cli.study.names import letters, many
from kernsens.cli.study.roles import Study
from kernsens.models.gaussian_process import THOROUGH

_LEADING_SHARE = 0.9  # of the activity scores, which the inputs named in a conclusion make up


def run(options: Namespace) -> None:
    check_destinations(options, [*options.files, options.bounds])
    settings = _settings(options)
    study = Study(options, takes_labels=False)
    derivatives = study.names.find(options.gradients, "--gradients")
    weights = study.names.find([options.weights] if options.weights else [], "--weights")[:1]
    inputs, outputs = study.choose(derivatives + weights, needs_output=not derivatives)
    derivatives = _arranged(study, derivatives, inputs, outputs) if derivatives else []
    laws = study.laws(inputs)
    frame = study.frame(inputs + outputs + derivatives + weights)
    function = ks.nonlinear_active_subspace if options.nonlinear else ks.active_subspace
    X, y = frame[inputs], frame[outputs].squeeze(axis=1) if outputs else None
    gradients = frame[derivatives].to_numpy().reshape(len(X), -1, len(inputs))
    settings.update(marginals=laws, weights=frame[weights[0]] if weights else None)
    with study.failure_rule(frame) as rule:
        model = function(X, y, gradients if derivatives else None, **settings | rule)
    study.note_left_out(model.left_out)
    if options.save:
        model.save(options.save, runs=options.save_runs)
        study.note(f"{options.save} {_revealed(model, options.save_runs)}")
    deliver(_findings(model), options, study.notes)


def _revealed(model: Model, with_runs: bool) -> str:
    """For whoever passes a saved model on."""
    text = "reveals the inputs' names and ranges"
    if with_runs or model.output_names:
        count = "all" if with_runs else f"up to {THOROUGH.rank}"
        text += f", and the active variables of {count} runs"
        text += ", which give their inputs" * (model.dim >= len(model.names))
    if model.output_names:
        text += "; it holds their outputs" if with_runs else "; it predicts their outputs closely"
    return text


def _settings(options: Namespace) -> dict[str, Any]:
    if options.save_runs and not options.save:
        raise ValueError("--save-runs needs --save")
    given = {name: getattr(options, name) for name in ("method", "n_features", "lengthscale")}
    nonlinear = {name: value for name, value in given.items() if value is not None}
    if nonlinear and not options.nonlinear:
        raise ValueError(f"--{next(iter(nonlinear)).replace('_', '-')} needs --nonlinear")
    rule = options.dim and not options.dim.lstrip("-").isdecimal()
    if options.nonlinear and (options.bootstrap or rule):
        raise ValueError("--nonlinear takes a number for --dim, and no --bootstrap")
    settings = nonlinear if options.nonlinear else {"bootstrap": options.bootstrap}
    if options.dim:
        settings["dim"] = options.dim if rule else int(options.dim)
    shared = {name: getattr(options, name) for name in ("gradient_method", "workers", "progress")}
    return settings | shared | {"rng": options.seed}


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


def _findings(model: Model) -> Findings:
    table, subject = model._columns(), listing(model.output_names or ["the output"])
    count = f"{model.dim} {{}}combination{'s' * (model.dim > 1)} of the {len(model.names)} inputs"
    if isinstance(model, ks.ActiveSubspace):
        order = np.argsort(-model.activity_scores, kind="stable")
        table = {name: [column[j] for j in order] for name, column in table.items()}
        kept = model.eigenvalues[: model.dim].sum() / model.eigenvalues.sum()
        running = model.activity_scores[order].cumsum()
        leaders = table["input"][: 1 + int(np.argmax(running >= _LEADING_SHARE * running[-1]))]
        conclusion = (
            f"{count.format('')} carr{'y' if model.dim > 1 else 'ies'} {kept:.1%} of the squared "
            f"gradient of {subject}, led by {listing(leaders, most=8)}."
        )
    elif model.cv_error is None or model.linear_cv_error is None or np.isnan(model.cv_error):
        conclusion = f"Found {count.format('nonlinear ')}; there is no held-out error to judge by."
    else:
        conclusion = (
            f"With {count.format('nonlinear ')}, the held-out error on {subject} is "
            f"{100 * model.cv_error:.2g}% of its spread, against "
            f"{100 * model.linear_cv_error:.3g}% with a linear subspace."
        )
    return Findings(model, model._title(), table, [conclusion], model.to_dict)
