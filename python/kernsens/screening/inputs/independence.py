"""Refuses what HSIC and its ANOVA decomposition rule out: related runs, dependent inputs."""

from dataclasses import replace

import numpy as np

from kernsens._base.schedule import Scheduler
from kernsens.runs.design.dependence import dependent_pairs, linked_sets
from kernsens.runs.design.relations import Relation
from kernsens.runs.design.report import named_sets
from kernsens.runs.design.survey import Survey
from kernsens.runs.design.twins import has_twins
from kernsens.screening.inputs.study import Part
from kernsens.screening.inputs.variables import Variables

_MOST_SETS = 50  # that a message names
_FEW_REPEATS = 0.005  # a share of the runs, which adds nothing to the first run of each point
_FRAGILE_COLUMNS = 8  # from which one close pair of runs can outweigh all others in an ANOVA
_SMALL_STUDY = 2**12


class RelatedRunsError(ValueError):
    """Runs were made from one another, and would make unused inputs look influential.

    Attributes
    ----------
    design : str
        As in `Design.related`, or "twins" for runs that are nearly equal.
    """

    def __init__(self, design: str) -> None:
        super().__init__(design)
        self.design = design
        self.cause = f"the runs {Relation[design.upper()].value}, and HSIC needs independent runs"

    def __str__(self) -> str:
        return f"{self.cause}. Use kernsens.screen, which takes any design, or check_design=False"


class DependentInputsError(ValueError):
    """Some inputs depend on each other, so their effects can't be told apart.

    Attributes
    ----------
    sets : list of list of str
        The names in each set of dependent inputs.
    pair : tuple of str
        The two that depend on each other most.
    strength : float
        The absolute correlation of their ranks, or squared ranks, or given the other inputs.
    """

    def __init__(self, first: str, second: str, strength: float, sets: list[list[str]]) -> None:
        super().__init__(first, second, strength, sets)
        self.pair = (first, second)
        self.strength = strength
        self.sets = sets
        found = (
            f"inputs {first!r} and {second!r} are dependent (correlation {strength:.2f} in ranks)"
        )
        if len(sets) > 1 or len(sets[0]) > 2:
            quoted = [list(map(repr, names)) for names in sets]
            found = f"these sets of inputs are dependent: {named_sets(quoted, _MOST_SETS)}"
        self.cause = f"{found}, and HSIC-ANOVA needs independent inputs"

    def __str__(self) -> str:
        return (
            f"{self.cause}. Use kernsens.screen or kernsens.hsic, put each set in one group, or "
            "pass check_independence=False"
        )


def independent_runs(part: Part, check: bool) -> tuple[Part, Survey]:
    """The part on its distinct points, each with the outputs of all its runs."""
    table = part.inputs
    if not check:
        return part, Survey.taken_on_trust(table)
    survey = Survey.of(table, table.d >= _FRAGILE_COLUMNS or table.n <= _SMALL_STUDY)
    if survey.relation:
        raise RelatedRunsError(survey.relation.name.lower())
    if not (repeats := survey.repeats):
        return part, survey
    outputs, y = part.outputs, part.outputs.table.by_column()
    few = len(repeats.first) > (1 - _FEW_REPEATS) * table.n
    if few or (y == y[:, repeats.first[repeats.point]]).all():
        outputs = replace(outputs, table=outputs.table.take(repeats.first))
    else:
        outputs = replace(outputs, repeats=repeats)
    return part._replace(inputs=survey.points, outputs=outputs), survey


def dependent_groups(
    inputs: Variables, survey: Survey, check: bool, scheduler: Scheduler
) -> list[int]:
    """Refuse dependence between variables, and list the groups that have some within them."""
    if not check and inputs.count == inputs.table.d:
        return []
    owner = {j: v for v, members in enumerate(inputs.members) for j in members}
    pairs, names = dependent_pairs(survey, scheduler), np.array(inputs.table.names, object)
    if check and (across := [p for p in pairs if owner[p.first] != owner[p.second]]):
        sets = [names[own].tolist() for own in linked_sets(across, len(names))]
        strength, first, second = across[0]
        raise DependentInputsError(names[first], names[second], strength, sets)
    fragile = not pairs and survey.checked and inputs.table.d >= _FRAGILE_COLUMNS
    if fragile and not survey.balance and has_twins(survey.points):
        raise RelatedRunsError(Relation.TWINS.name.lower())
    return sorted({owner[p.first] for p in pairs if owner[p.first] == owner[p.second]})
