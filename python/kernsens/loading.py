"""Opens a saved model of any kind."""

import os
from typing import TypeAlias

from kernsens._base.validate import choice
from kernsens.models.emulator import Emulator
from kernsens.models.format import Entries, read
from kernsens.subspaces.results import ActiveSubspace, NonlinearSubspace

AnyModel: TypeAlias = Emulator | ActiveSubspace | NonlinearSubspace

_KINDS: dict[str, type[AnyModel]] = {
    kind._kind: kind for kind in (Emulator, ActiveSubspace, NonlinearSubspace)
}


def load(path: str | os.PathLike[str]) -> AnyModel:
    """Read a model that `save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or path-like
        The file. Nothing in it is executed.

    Returns
    -------
    Emulator, ActiveSubspace or NonlinearSubspace
    """
    return read(path, _restored)


def _restored(entries: Entries) -> AnyModel:
    kind = _KINDS[choice("its kind", entries["kernsens_model"], _KINDS)]
    return kind(**kind._fields_from(entries))
