"""The sections of a report that are about a fitted model."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

import kernsens as ks
from kernsens import plot
from kernsens._base.types import Floats
from kernsens._base.validate import listing
from kernsens.cli.report.findings import Picture, Section
from kernsens.cli.report.wording import percent
from kernsens.loading import AnyModel
from kernsens.models.inputs.scaled import sampled_rows
from kernsens.models.verdict import explains_nothing

_MOST_OUTPUTS, _MOST_EIGENVECTORS, _MOST_EFFECTS, _MOST_PAIRS = 4, 3, 9, 3
_MOST_DOTS, _MOST_BARS = 600, 15
_NOTABLE = 0.01  # a share of the variance


def story(model: AnyModel, opening: Sequence[str], runs: pd.DataFrame | None) -> list[Section]:
    """`runs` have the model's inputs and outputs as columns."""
    if not model.output_names or explains_nothing(model._errors()) or model._surface is None:
        return [Section("The answer", opening), *combinations(model), *validation(model)]
    indices, name = model.sobol(), model.output_names[0]
    totals = np.atleast_2d(indices.total_order)[0]
    order = [j for j in np.argsort(-totals) if totals[j] >= _NOTABLE]
    leading = listing((f"{model.names[j]} ({percent(totals[j])})" for j in order), 6)
    rows = min(len(model.names), _MOST_BARS)
    pictures = [
        Picture(shares_caption(own), partial(plot.sobol, indices, output=own, most=rows), rows=rows)
        for own in model.output_names[:_MOST_OUTPUTS]
    ]
    sentences = [*opening, *[f"The variance of {name} comes mostly from {leading}."] * bool(order)]
    return [
        Section("The answer", sentences, pictures),
        *combinations(model),
        *effects(model, [model.names[j] for j in order], runs, indices.second_order),
        *validation(model),
    ]


def shares_caption(subject: str) -> str:
    return (
        f"Shares of the variance of {subject}, with 95% intervals: what each input explains alone, "
        "and in total with its interactions."
    )


def effects(
    model: AnyModel, inputs: list[str], runs: pd.DataFrame | None, pairs: Floats
) -> list[Section]:
    """On the first output, of the first few `inputs`."""
    if not inputs or not model.output_names:
        return []
    name, shown = model.output_names[0], inputs[:_MOST_EFFECTS]
    found = model.effects(shown, output=0)
    some = None if runs is None else runs.iloc[sampled_rows(len(runs), _MOST_DOTS)]
    pictures = []
    for own in shown:
        dots = None if some is None or name not in some else (some[own], some[name])
        opening = f"By {own}," if found.values[own].dtype == object else f"As {own} grows,"
        draw = partial(plot.effects, found, input=own, runs=dots)
        pictures.append(Picture(f"{opening} {name} {found._shape(own)}.", draw, small=True))
    sentences = [
        f"Each line is the mean of {name} as one input moves, with a 95% band."
        + " The dots are runs, which scatter because the other inputs vary too."
        * (runs is not None)
        + f" The {len(inputs) - len(shown)} weakest inputs are left out."
        * (len(inputs) > len(shown)),
        _interactions(model, pairs),
    ]
    return [Section("Which way each input pushes", list(filter(None, sentences)), pictures)]


def combinations(model: AnyModel) -> list[Section]:
    if isinstance(model, ks.Emulator):
        return []
    pictures = [
        Picture(f"{name} against the active variables", partial(plot.summary, model, output=name))
        for name in (model.output_names or [])[:_MOST_OUTPUTS]
    ]
    sentences = [
        "An active variable is a combination of the inputs along which the output changes."
    ]
    if pictures:
        sentences.append("Any scatter about the surface is what these variables leave out.")
    if isinstance(model, ks.ActiveSubspace):
        caption = "Eigenvalues: the mean squared slope along each combination"
        pictures.append(Picture(caption, partial(plot.eigenvalues, model)))
        for j in range(min(model.dim, _MOST_EIGENVECTORS)):
            draw = partial(plot.eigenvector, model, index=j)
            pictures.append(
                Picture(
                    f"The weights of active variable {j + 1}", draw, rows=min(len(model.names), 21)
                )
            )
    return [Section("The combinations", sentences, pictures)]


def validation(model: AnyModel) -> list[Section]:
    if not (names := model.output_names):
        return []
    pictures = [
        Picture(f"{name} on runs held out", partial(plot.validation, model, output=name))
        for name in names if model._held_out() and len(names) <= _MOST_OUTPUTS
    ]  # fmt: skip
    if model.cv_error is not None and len(names) > 1:
        rows = min(len(names), _MOST_BARS)
        pictures.append(
            Picture(
                "The held-out error of each output",
                partial(plot.errors, model, most=rows),
                rows=rows,
            )
        )
    sentences = [
        " ".join(model._verdict()),
        "That is the error on runs that the model was not fitted to: 0 would be perfect, and 1 no "
        "better than always guessing the mean.",
    ]
    return [
        Section("How far the model can be trusted", sentences[: 1 + bool(model.cv_error)], pictures)
    ]


def _interactions(model: AnyModel, second_order: Floats) -> str:
    shares = second_order.reshape(-1, len(model.names), len(model.names))[0]
    coupled = model._population.get().coupled()
    shares = np.triu(shares) * ~np.outer(coupled, coupled)  # those share more than an interaction
    strongest = zip(
        *np.unravel_index(np.argsort(-shares, None)[:_MOST_PAIRS], shares.shape), strict=True
    )
    pairs = [
        f"{model.names[i]} with {model.names[j]} ({percent(shares[i, j])} of the variance)"
        for i, j in strongest
        if shares[i, j] >= _NOTABLE
    ]
    if pairs:
        named = "; ".join(pairs)
        return f"Some inputs change each other's effect. The strongest interactions: {named}."
    return "No pair of inputs has an interaction worth 1% of the variance." * (len(model.names) > 1)
