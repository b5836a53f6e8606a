"""kernsens predict."""

from argparse import Namespace

import numpy as np

import kernsens as ks
from kernsens._base.result import Columns, plain
from kernsens._base.validate import listing, suggestion
from kernsens.cli.commands import reduce
from kernsens.cli.reading.header import is_numbering
from kernsens.cli.report.findings import Findings, check_destinations, deliver
from kernsens.cli.study.runs import Points


def run(options: Namespace) -> None:
    check_destinations(options, [options.model, options.file])
    model = ks.load(options.model)
    study = Points(options, model.names)
    sheet, found = study.sheet, [study.names.named(name) for name in model.names]
    columns = [name for name in study.columns if not name.startswith("Unnamed: ")]
    has_names = sheet.named and not is_numbering(columns)
    if all(found) and sheet.named:
        columns = list(filter(None, found))
    elif len(columns) == len(model.names) and not (has_names and model._domain.named):
        study.note(f"took the columns of {options.file} in order, as {listing(model.names)}")
    elif not sheet.named:
        raise ValueError(
            f"{options.file} has no header and {len(columns)} columns, but the model has "
            f"{len(model.names)} inputs"
        )
    else:
        missing = [name for name, column in zip(model.names, found, strict=True) if not column]
        hint = suggestion(missing[0], set(columns) - set(model.names))
        raise ValueError(f"{options.file} lacks the model's inputs {listing(missing)}{hint}")
    frame = study.complete(columns).set_axis(model.names, axis=1)
    lines = frame.index.to_numpy()

    running = {"workers": options.workers, "progress": options.progress}
    table: Columns = {sheet.unit: lines}
    if model.output_names:
        means, deviations = (
            a.reshape(len(frame), -1).T for a in model.predict(frame, True, **running)
        )
        for name, mean, deviation in zip(model.output_names, means, deviations, strict=True):
            table |= {f"{name}_predicted": mean, f"{name}_std": deviation}
    table |= {f"active_{j}": x for j, x in enumerate(model.transform(frame, **running).T, 1)}
    scaled = model._domain.scaled(frame.to_numpy(float))[:, model._domain.bounded]
    if (outside := (np.abs(scaled) > 1.2).any(axis=1)).any():
        study.note(
            f"{outside.sum()} points lie well outside the model's bounds, where it extrapolates: "
            f"{sheet.unit} {listing(lines[outside])}"
        )
    subject = listing(model.output_names or ["the active variables"])
    conclusion = f"Predicted {subject} at {len(frame):,} points."
    plots = reduce.findings(model).plots
    most = 20 if options.output else None  # the file has them all
    found_here = Findings(model._title(), table, [conclusion], lambda: plain(table), plots, 7, most)
    deliver(found_here, options, study.notes)
