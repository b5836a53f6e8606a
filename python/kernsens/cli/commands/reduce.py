"""kernsens reduce."""

import re
from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np

import kernsens as ks
from kernsens._base.validate import listing
from kernsens.cli.reading.cells import folded, without_unit
from kernsens.cli.report.findings import Findings, Plot, check_destinations, deliver
from kernsens.cli.study.roles import Study


def run(options: Namespace) -> None:
    check_destinations(options, [*options.files, options.bounds])
    settings = _settings(options)
    study = Study(options, takes_labels=False)
    derivatives = study.names.find(options.gradients, "--gradients")
    weights = study.names.find([options.weights] if options.weights else [], "--weights")[:1]
    inputs, outputs = study.choose(derivatives + weights)
    if not outputs and not derivatives:
        raise ValueError(f"name the output with -y; the columns are {listing(study.columns, 12)}")
    derivatives = _arranged(study, derivatives, inputs, outputs) if derivatives else []
    laws = study.laws(inputs)
    frame = study.frame(inputs + outputs + derivatives + weights)
    function = ks.nonlinear_active_subspace if options.nonlinear else ks.active_subspace
    with study.failure_rule(frame) as rule:
        model = function(
            frame[inputs],
            (frame[outputs[0]] if len(outputs) == 1 else frame[outputs]) if outputs else None,
            frame[derivatives].to_numpy().reshape(len(frame), -1, len(inputs))
            if derivatives
            else None,
            marginals=laws,
            weights=frame[weights[0]] if weights else None,
            **settings | rule,
        )
    study.note_left_out(model.left_out)
    if options.save:
        model.save(options.save, runs=options.save_runs)
        study.note(f"{options.save} {_revealed(model, options.save_runs)}")
    deliver(findings(model), options, study.notes)


def _revealed(model: ks.ActiveSubspace | ks.NonlinearSubspace, with_runs: bool) -> str:
    """For whoever passes a saved model on."""
    text = "reveals the inputs' names and ranges"
    if with_runs or model.output_names:
        text += f", and the active variables of {'all' if with_runs else 'up to 400'} runs"
        text += ", which give their inputs" * (model.dim >= len(model.names))
    if model.output_names:
        text += "; it holds their outputs" if with_runs else "; it predicts their outputs closely"
    return text


def _settings(options: Namespace) -> dict[str, Any]:
    if options.save_runs and not options.save:
        raise ValueError("--save-runs needs --save")
    nonlinear = {
        n: x
        for n in ("method", "n_features", "lengthscale")
        if (x := getattr(options, n)) is not None
    }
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
    others = [name for name in study.columns if name not in derivatives]

    def squeezed(name: str) -> str:
        return re.sub(r"[\W_]", "", folded(without_unit(name)))

    def pair(derivative: str) -> tuple[str, str]:
        text = squeezed(derivative)
        x = max((n for n in others if text.endswith(squeezed(n))), key=len, default="")
        rest = text.removesuffix(squeezed(x))
        return max(
            (n for n in outputs if squeezed(n) in rest or len(outputs) == 1), key=len, default=""
        ), x

    wanted = [(y, x) for y in outputs or [""] for x in inputs]
    by_pair = {pair(derivative): derivative for derivative in derivatives}
    if len(by_pair) == len(derivatives) and all(key in by_pair for key in wanted):
        return [by_pair[key] for key in wanted]
    if len(derivatives) != len(wanted):
        raise ValueError(
            f"--gradients matches {len(derivatives)} columns, but {len(wanted)} are needed for the "
            f"inputs {listing(inputs, 12)}; choose those with -x or --ignore"
        )
    pairs = (f"{column} for {x}" for column, (_, x) in zip(derivatives, wanted, strict=True))
    study.note(f"took the gradients in the order of the inputs: {listing(pairs, 3)}")
    return derivatives


def findings(model: ks.ActiveSubspace | ks.NonlinearSubspace) -> Findings:
    table, subject = model._columns(), listing(model.output_names or ["the output"])
    count = f"{model.dim} {{}}combination{'s' * (model.dim > 1)} of the {len(model.names)} inputs"
    plots: list[Plot] = [
        (f"{name} against the active variables", partial(_summary, model, name))
        for name in (model.output_names or [])[:4]
    ]
    if isinstance(model, ks.ActiveSubspace):
        order = np.argsort(-model.activity_scores, kind="stable")
        table = {name: [column[j] for j in order] for name, column in table.items()}
        kept = model.eigenvalues[: model.dim].sum() / model.eigenvalues.sum()
        scores = model.activity_scores[order]
        leaders = table["input"][: 1 + int(np.argmax(scores.cumsum() >= 0.9 * scores.sum()))]
        conclusion = (
            f"{count.format('')} carr{'y' if model.dim > 1 else 'ies'} {kept:.1%} of the squared "
            f"gradient of {subject}, led by {listing(leaders, 8)}."
        )
        plots += [("Eigenvalues", lambda plot, ax: plot.eigenvalues(model, ax))]
        plots += [
            (f"Active variable {j + 1}", partial(_weights, model, j))
            for j in range(min(model.dim, 3))
        ]
    elif model.cv_error is None or model.linear_cv_error is None or np.isnan(model.cv_error):
        conclusion = f"Found {count.format('nonlinear ')}; there is no held-out error to judge by."
    else:
        conclusion = (
            f"With {count.format('nonlinear ')}, the held-out error on {subject} is "
            f"{100 * model.cv_error:.2g}% of its spread, against "
            f"{100 * model.linear_cv_error:.3g}% with a linear subspace."
        )
    return Findings(model._title(), table, [conclusion], model.to_dict, plots)


def _summary(
    model: ks.ActiveSubspace | ks.NonlinearSubspace, output: str, plot: Any, ax: Any
) -> None:
    plot.summary(model, ax, output=output)


def _weights(model: ks.ActiveSubspace, index: int, plot: Any, ax: Any) -> None:
    plot.eigenvector(model, ax, index=index)
