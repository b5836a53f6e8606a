"""An accumulator's file. docs/format.md describes it."""

import json
import pickle
from dataclasses import asdict
from typing import Any, NoReturn

import numpy as np

from kernsens.models.format import Entries
from kernsens.models.inputs.domain import storable
from kernsens.runs.design.arrangement import Arrangement
from kernsens.runs.events import Exceedance
from kernsens.runs.failures import FailureRule
from kernsens.runs.stream.counts import Counts
from kernsens.runs.stream.grid import Grid
from kernsens.runs.stream.kept import Kept, Keying
from kernsens.runs.table import Table
from kernsens.screening.inputs.targets import recorded
from kernsens.screening.streaming.campaign import Campaign
from kernsens.screening.streaming.intake import Intake, Remainder

KIND = "accumulator"


class _LeftBehind:
    """Stands for a function that couldn't be stored."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, y: Any) -> NoReturn:
        raise ValueError(
            f"the target {self.__name__} is a function, and was not stored with the counts; "
            "give it again, as in Accumulator.load(path, target=...)"
        )


def portable(campaign: Campaign) -> Campaign:
    """A lambda doesn't pickle, and merging and results don't need it."""
    try:
        pickle.dumps(target := campaign.intake.target)
    except (pickle.PicklingError, AttributeError, TypeError):
        return campaign.with_target(_LeftBehind(str(recorded(target))))
    return campaign


def as_entries(campaign: Campaign) -> Entries:
    intake, grid, entries = campaign.intake, campaign.counts.grid, Entries()
    target, (failed, codes, events) = recorded(intake.target), campaign.remainder
    settings = {
        "columns": intake.columns,
        "variables": intake.variables,
        "rule": asdict(intake.rule),
        "ranges": intake.ranges,
        "target": asdict(target) if isinstance(target, Exceedance) else target,
        "softness": intake.softness,
        "keying": campaign.keying,
        "arrangement": campaign.arrangement,
        "totals": campaign.has_totals,
        "remainder": [failed, sorted(codes), events],
    }
    entries["kernsens_model"], entries["settings"] = KIND, json.dumps(settings, default=_plain)
    entries["n"], entries["counts"] = campaign.counts.n, campaign.counts.cells
    entries.add("grid", grid.edges, grid.labels, grid.seen, grid.bulk, grid.runs)
    entries.add("kept", *campaign.kept.stored())
    return entries


def from_entries(entries: Entries) -> Campaign:
    if entries["kernsens_model"] != KIND:
        raise ValueError(f"its kind is {entries['kernsens_model']!r}, and not {KIND!r}")
    own = json.loads(entries["settings"])
    inputs, observed, outputs = map(_template, own["columns"])
    target, codes, softness = own["target"], own["rule"]["codes"], own["softness"]
    intake = Intake(
        inputs,
        observed,
        outputs,
        own["variables"],
        FailureRule(own["rule"]["drop_missing"], None if codes is None else tuple(codes)),
        np.array(own["ranges"], float),
        Exceedance(**target) if isinstance(target, dict) else target and _LeftBehind(target),
        None if softness is None else np.array(softness, float),
    )
    grid = Grid(*entries.group("grid"))
    if grid.labels.tolist() != [len(own or ()) for t in (inputs, outputs) for own in t.levels]:
        raise ValueError("its levels don't fit its columns")
    (columns, by_place), (failed, codes, events) = own["keying"], own["remainder"]
    return Campaign(
        intake,
        Keying(np.array(columns, np.intp), by_place),
        Arrangement(*own["arrangement"]),
        own["totals"],
        Counts(grid, inputs.d, entries["counts"]),
        Kept.restored(*entries.group("kept")),
        Remainder(failed, frozenset(codes), None if events is None else np.array(events)),
    )


def _template(fields: list[Any]) -> Table:
    names, levels, named, flat = fields
    levels = tuple(own and tuple(own) for own in levels)
    return Table(np.empty((len(names), 0)), tuple(names), levels, named, flat)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else storable(value)
