"""Opens a saved model or accumulator."""

import os
from typing import Any, TypeAlias

from kernsens._base.validate import choice
from kernsens.models.emulator import Emulator
from kernsens.models.format import Entries, read
from kernsens.screening.accumulator import Accumulator
from kernsens.subspaces.accumulator import GradientAccumulator
from kernsens.subspaces.results import ActiveSubspace, NonlinearSubspace

AnyModel: TypeAlias = Emulator | ActiveSubspace | NonlinearSubspace

_MODELS: dict[str, type[AnyModel]] = {
    kind._kind: kind for kind in (Emulator, ActiveSubspace, NonlinearSubspace)
}
_ACCUMULATORS: dict[str, type[Accumulator | GradientAccumulator]] = {
    kind._kind: kind for kind in (Accumulator, GradientAccumulator)
}


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model or an accumulator that `save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or path-like
        The file. Nothing in it is executed.

    Returns
    -------
    Emulator, ActiveSubspace, NonlinearSubspace, Accumulator or GradientAccumulator
    """
    return read(path, _restored)


def load_model(path: str | os.PathLike[str]) -> AnyModel:
    return read(path, _model)


def _restored(entries: Entries) -> AnyModel | Accumulator | GradientAccumulator:
    kind = _ACCUMULATORS.get(entries["kernsens_model"])
    return kind._restored(entries) if kind else _model(entries)


def _model(entries: Entries) -> AnyModel:
    kind = _MODELS[choice("its kind", entries["kernsens_model"], _MODELS)]
    return kind(**kind._fields_from(entries))
