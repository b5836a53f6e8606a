"""The sections of a report on a screening, the most important first."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

import kernsens as ks
from kernsens import plot
from kernsens._base.validate import counted, listing
from kernsens.cli.report import model_story, pictures
from kernsens.cli.report.findings import Picture, Section
from kernsens.cli.report.wording import percent, probability, value
from kernsens.cli.screening import Screening
from kernsens.plot.times import over_outputs

_MOST_BARS, _MOST_NAMED, _MOST_OUTPUTS = 15, 6, 4
_NOTABLE = 0.01  # a total share
_METHOD = [
    "A Gaussian process, a flexible model of the simulator, was fitted to the inputs found so far, "
    "and every other input was tested against what it left unexplained, until nothing changed. The "
    "false discovery rate is the share of the selected inputs expected to be there by chance.",
    "Shares of the variance are Sobol' indices. They, the effects and any probability come from "
    "that model, with the inputs drawn from the laws given, or else as the runs show them. "
    "Intervals allow for the model's error on runs held out. They can't allow for behaviour that "
    "no run came near.",
]
_HSIC_METHOD = [
    "HSIC measures any kind of dependence between an input and the output, with no model in "
    "between. Its indices rank inputs much as shares of the variance do, but are not equal to them."
]


def story(screening: Screening) -> list[Section]:
    if isinstance(result := screening.of_output, ks.ScreenResult):
        return _Story(screening, result).sections()
    levels, rows = screening.levels, min(len(result.names), _MOST_BARS)
    draw = partial(plot.indices, result, most=rows, **levels)
    shown = [Picture("Influence of each input, with any 95% intervals", draw, rows=rows)]
    if not result.output_names:
        draw = partial(plot.pvalues, result, most=rows, **levels)
        shown.append(Picture("Evidence for each input", draw, rows=rows))
    return [
        Section("The answer", screening.conclusions(), shown),
        _runs(screening, [f"{result.n:,} runs were analysed."]),
        Section("The method", _HSIC_METHOD, folded=True),
    ]


@dataclass(frozen=True)
class _Story:
    screening: Screening
    result: ks.ScreenResult  # of the output itself, if the threshold has a result of its own

    def sections(self) -> list[Section]:
        sections = [self._answer(), _runs(self.screening, self.result.design._sentences())]
        if model := self.result.emulator:
            if model.output_names == [self.screening.label] and not self.result.output_names:
                sections += self._effects(model)
            sections += self._threshold(model) + model_story.validation(model)
        return [*sections, Section("The method", _METHOD, folded=True)]

    def _answer(self) -> Section:
        screening, result = self.screening, self.result
        sentences = result._conclusions(screening.label, **screening.levels)
        draw = partial(plot.indices, result, most=_MOST_BARS, **screening.levels)
        if result.output_names:
            caption = "Each input's total share of the variance of each output"
            return Section("The answer", sentences, [Picture(caption, draw)])
        if not (selected := self._selected(result)):
            draw = partial(plot.pvalues, result, most=_MOST_BARS, **screening.levels)
            return Section(
                "The answer", sentences, [Picture("Evidence for each input", draw, rows=_MOST_BARS)]
            )
        steps, rows = result.convergence(), min(len(selected), _MOST_BARS)
        sentences.insert(1, f"The largest shares of the variance: {self._shares(result)}.")
        sentences += [steps._conclusion(), *screening.risk_sentences()]
        shown = [
            Picture(model_story.shares_caption(screening.label), draw, rows=rows),
            Picture(
                "The same study on fewer runs. Once the lines level off, more runs change little.",
                steps.plot,
            ),
        ]
        if result.times is not None and result._together and result._places:
            totals, names = result._totals_by_time(), result.names
            outputs = screening.outputs
            over_time = partial(
                over_outputs,
                sizes=totals,
                names=names,
                outputs=outputs,
                times=result.times,
                label="total share",
                most=_MOST_BARS,
            )
            caption = "When each input matters: its share of the variance at each time."
            shown.append(Picture(caption, over_time))
        return Section("The answer", sentences, shown)

    def _effects(self, model: ks.Emulator) -> list[Section]:
        columns = self._columns(self.result, model)
        leading = np.array([-columns.index(n) if n in columns else -np.inf for n in model.names])
        pairs = model._pairs(leading, np.random.default_rng(0))
        return model_story.effects(model, columns, self.screening.succeeded, pairs)

    def _columns(self, result: ks.ScreenResult, model: ks.Emulator) -> list[str]:
        """Those of the selected inputs, the most influential first."""
        columns = (
            own for name in self._selected(result) for own in self.screening.columns_of(name)
        )
        return [column for column in columns if column in model.names]

    def _threshold(self, model: ks.Emulator) -> list[Section]:
        screening = self.screening
        if not (
            (risk := screening.risk) and isinstance(of_event := screening.result, ks.ScreenResult)
        ):
            return []
        event, runs = risk.event, screening.succeeded
        inside = event._excess(runs[screening.label].to_numpy()) > 0
        worst = model.maximize() if event.side == "above" else model.minimize()
        selected = self._selected(of_event)
        columns = self._columns(of_event, model)
        settings = (
            f"{name} = {value(worst.x[model.names.index(name)])}" for name in columns or model.names
        )
        drivers = "The inputs that drive the event, with their total shares"
        sentences = [
            f"{probability(risk)} "
            f"It happened in {inside.sum():,} of the {counted(len(runs), 'run')}.",
            *[f"{drivers}: {self._shares(of_event)}."] * bool(selected),
            f"The most penalising setting that the model can vouch for gives {value(worst.y)} ± "
            f"{worst.std:.2g}, at {listing(settings, 2 * _MOST_NAMED)}.",
        ]
        shown = []
        if selected:
            caption = (
                "What drives the event, beside what drives the output. An event needs several "
                "inputs at once, so its totals can add up to more than 1."
            )
            shown.append(
                Picture(
                    caption,
                    partial(pictures.drivers, self.result, of_event, _MOST_BARS),
                    rows=min(len(selected), _MOST_BARS),
                )
            )
        if pair := columns[:2]:
            draw = partial(pictures.risk_map, model, event, runs[pair], inside)
            shown.append(
                Picture(f"The event's probability at each value of {' and '.join(pair)}.", draw)
            )
        return [
            Section(f"When {screening.label} is {event.side} {event.threshold:g}", sentences, shown)
        ]

    def _selected(self, result: ks.ScreenResult) -> list[str]:
        order, count = result._ranked(0, **self.screening.levels)
        return [result.names[j] for j in order[:count]]

    def _shares(self, result: ks.ScreenResult) -> str:
        """Totals. That of a dependent input is only its own, so its first order is given too."""
        places = [result.names.index(name) for name in self._selected(result)]
        parts: list[str] = []
        for j in places[:_MOST_NAMED]:
            alone, total = result.sobol_first[j], result.sobol_total[j]
            shared = f" ({percent(alone)} with what it shares with others)" * bool(
                alone > total + _NOTABLE
            )
            if max(alone, total) >= _NOTABLE or not parts:
                parts.append(f"{result.names[j]} {percent(total)}{shared}")
        return "; ".join(parts)


def _runs(screening: Screening, opening: list[str]) -> Section:
    runs, crashes, outputs = screening.succeeded, screening.crashes, screening.outputs
    sentences, times = [" ".join(opening), *crashes.sentences()], screening.result.times
    if times is not None:
        steps = len(np.unique(times))
        variables = [outputs[start : start + steps] for start in range(0, len(outputs), steps)]
        shown = [
            Picture(
                "Some of the runs",
                partial(
                    pictures.curves, runs[own].to_numpy(), times[:steps], f"{own[0]} to {own[-1]}"
                ),
            )
            for own in variables[:_MOST_OUTPUTS]
        ]
    else:
        shown = [
            Picture(
                f"How often {name} took each value",
                partial(pictures.histogram, _present(runs[name]), screening.event),
            )
            for name in outputs[:_MOST_OUTPUTS]
        ]
    if crashes.causes:
        draw = partial(pictures.failures, crashes.inputs[crashes.causes[:2]], crashes.failed)
        shown.append(Picture("Where the runs failed", draw))
    return Section("The runs", sentences, shown)


def _present(column: pd.Series) -> pd.Series:
    return column[np.isfinite(column)] if column.dtype.kind == "f" else column.dropna()
