"""kernsens predict."""

from argparse import Namespace
from dataclasses import replace
from itertools import compress

import numpy as np

import kernsens as ks
from kernsens._base.result import Columns, plain
from kernsens._base.validate import listing, suggestion
from kernsens.cli.modelling import findings
from kernsens.cli.reading.header import is_numbering
from kernsens.cli.report.delivery import check_destinations, deliver
from kernsens.cli.study.runs import Points
from kernsens.loading import AnyModel, load_model

_WELL_OUTSIDE = 1.2  # where the bounds are at ±1
_DIGITS = 7  # predictions may be fed to another program
_MOST_PRINTED = 20  # points, if a file has them all


def run(options: Namespace) -> None:
    check_destinations(options, [options.model, options.file])
    model = load_model(options.model)
    domain = model._domain
    points = Points(options, model.names, any(domain.levels))
    columns = _input_columns(points, model)
    frame = points.complete(columns, domain.levels).set_axis(model.names, axis=1)
    lines, unit = frame.index.to_numpy(), points.sheet.unit

    running = {"workers": options.workers, "progress": options.progress}
    table: Columns = {unit: lines}
    if model.output_names:
        predicted = model.predict(frame, return_std=True, **running)
        means, deviations = (array.reshape(len(frame), -1, order="F").T for array in predicted)
        for name, mean, deviation in zip(model.output_names, means, deviations, strict=True):
            table |= {f"{name}_predicted": mean, f"{name}_std": deviation}
    if not isinstance(model, ks.Emulator):
        table |= {f"active_{j}": x for j, x in enumerate(model.transform(frame, **running).T, 1)}
    scaled = domain.scaled(domain.match(frame).by_row())[:, domain.bounded]
    if (outside := (np.abs(scaled) > _WELL_OUTSIDE).any(axis=1)).any():
        points.note(
            f"{outside.sum()} points lie well outside the model's bounds, where it extrapolates: "
            f"{unit} {listing(lines[outside])}"
        )
    subject = listing(model.output_names or ["the active variables"])
    conclusions = [f"Predicted {subject} at {len(frame):,} points."]
    most = _MOST_PRINTED if options.output else None
    found = findings(model, table, conclusions, None)
    found = replace(found, record=lambda: plain(table), digits=_DIGITS, most_printed=most)
    deliver(found, options, points.notes)


def _input_columns(points: Points, model: AnyModel) -> list[str]:
    """By name, or in order if the file or the model has no names."""
    path, named = points.sheet.source.path, points.sheet.named
    found = {name: points.names.named(name) for name in model.names}
    if named and all(found.values()):
        return list(filter(None, found.values()))
    columns = [name for name in points.columns if not name.startswith("Unnamed: ")]
    if not named and (chosen := model._domain.chosen) is not None and len(chosen) == len(columns):
        columns = list(compress(columns, chosen))
    both_have_names = named and not is_numbering(columns) and model._domain.named
    if len(columns) == len(found) and not both_have_names:
        points.note(f"took the columns of {path} in order, as {listing(model.names)}")
        return columns
    if not named:
        counts = f"{len(columns)} columns, but the model has {len(found)} inputs"
        raise ValueError(f"{path} has no header and {counts}")
    missing = [name for name in found if not found[name]]
    hint = suggestion(missing[0], set(columns) - set(found))
    raise ValueError(f"{path} lacks the model's inputs {listing(missing)}{hint}")
