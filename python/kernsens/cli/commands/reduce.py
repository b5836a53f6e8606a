"""kernsens reduce."""

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np

import kernsens as ks
from kernsens._base.result import Columns
from kernsens._base.validate import listing
from kernsens.cli.modelling import findings, fitted
from kernsens.cli.report.delivery import deliver
from kernsens.models.verdict import explains_nothing

_LEADING_SHARE = 0.9  # of the activity scores, which the inputs named in a conclusion make up


def run(options: Namespace) -> None:
    function = ks.nonlinear_active_subspace if options.nonlinear else ks.active_subspace
    model, runs, notes = fitted(partial(function, **_settings(options)), options, always_y=False)
    assert not isinstance(model, ks.Emulator)
    deliver(findings(model, *_summary(model), runs), options, notes)


def _settings(options: Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name) for name in ("method", "n_features", "lengthscale")}
    nonlinear = {name: value for name, value in given.items() if value is not None}
    if nonlinear and not options.nonlinear:
        raise ValueError(f"--{next(iter(nonlinear)).replace('_', '-')} needs --nonlinear")
    rule = options.dim and not options.dim.lstrip("-").isdecimal()
    if options.nonlinear and (options.bootstrap or (rule and options.dim != "cv")):
        raise ValueError("--nonlinear takes a number or cv for --dim, and no --bootstrap")
    settings = nonlinear if options.nonlinear else {"bootstrap": options.bootstrap}
    if options.dim:
        settings["dim"] = options.dim if rule else int(options.dim)
    return settings | {"gradient_method": options.gradient_method}


def _summary(model: ks.ActiveSubspace | ks.NonlinearSubspace) -> tuple[Columns, list[str]]:
    table, subject = model._columns(), listing(model.output_names or ["the output"])
    order = np.argsort(-model.activity_scores, kind="stable")
    running = model.activity_scores[order].cumsum()
    leading = order[: 1 + int(np.argmax(running >= _LEADING_SHARE * running[-1]))]
    leaders = listing((model.names[j] for j in leading), most=8)
    count = f"{model.dim} {{}}combination{'s' * (model.dim > 1)} of the {len(model.names)} inputs"
    if isinstance(model, ks.ActiveSubspace):
        table = {name: [column[j] for j in order] for name, column in table.items()}
        kept = model.eigenvalues[: model.dim].sum() / model.eigenvalues.sum()
        conclusion = (
            f"{count.format('')} carr{'y' if model.dim > 1 else 'ies'} {kept:.1%} of the squared "
            f"gradient of {subject}, led by {leaders}."
        )
    else:
        conclusion = f"Found {count.format('nonlinear ')} for {subject}, led by {leaders}."
    if explains_nothing(model._errors()):
        conclusion = f"Don't rely on these combinations: they don't predict {subject}."
    return table, [conclusion]
