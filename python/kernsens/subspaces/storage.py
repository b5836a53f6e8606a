"""Saved models: one .npz of plain arrays. docs/reference.md describes the format."""

import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from kernsens._base.files import atomic_write
from kernsens.models.gaussian_process import GaussianProcess
from kernsens.models.surface import Lazy
from kernsens.subspaces.domain import Domain
from kernsens.subspaces.fourier import FourierFeatures
from kernsens.subspaces.placement import QUANTILE_COUNT
from kernsens.subspaces.results import (
    ActiveSubspace,
    NonlinearSubspace,
    Reduction,
    Response,
    Subspace,
    Training,
    Validation,
)

FORMAT_VERSION = 2
_KINDS = {"linear": ActiveSubspace, "nonlinear": NonlinearSubspace}


def save(model: Subspace, path: str | os.PathLike[str], runs: bool) -> None:
    entries = {name: value for name, value in vars(model).items() if not name.startswith("_")}
    parts: dict[str, Mapping[str, Any]] = {"domain": vars(model._domain)}
    if model.output_names:
        response = model._fitted()
        surface = response.surface.get()
        if not isinstance(surface, GaussianProcess):
            raise ValueError(
                "a model with your own regressor can't be stored as plain arrays; pickle it instead"
            )
        parts["response"] = {"flat": response.flat, "extent": response.extent}
        parts["surface"] = vars(surface)
    if runs:
        if model._training is None:
            raise ValueError("there are no runs to save: the model has no y, or came without them")
        parts["training"] = model._training._asdict()
    if isinstance(model, NonlinearSubspace):
        parts["features"] = vars(entries.pop("features"))
        if model._validation:
            parts["validation"] = model._validation.get()._asdict()
    entries |= {f"{part}.{name}": x for part, values in parts.items() for name, x in values.items()}
    present = {name: value for name, value in entries.items() if value is not None}
    kind = next(name for name, cls in _KINDS.items() if isinstance(model, cls))
    with atomic_write(path) as file:
        np.savez(file, format_version=FORMAT_VERSION, kernsens_model=kind, **present)


def load(path: str | os.PathLike[str]) -> ActiveSubspace | NonlinearSubspace:
    """Read a model that `save` wrote. Nothing in the file is executed."""
    unreadable = f"{os.fspath(path)} is not a kernsens model, or is damaged"
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                entries = {name: _value(array) for name, array in archive.items()}
            cls, version = _KINDS[entries.pop("kernsens_model")], int(entries.pop("format_version"))
            if version == 1:
                version, entries = 2, _from_version_1(entries)
            if version == FORMAT_VERSION:
                return _build(cls, entries)
        except KeyError as error:
            raise ValueError(f"{unreadable}: it lacks {error}") from None
        except (
            ValueError,
            TypeError,
            OSError,
            EOFError,
            RuntimeError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise ValueError(f"{unreadable}: {error}") from None
    raise ValueError(
        f"{os.fspath(path)} has format version {version}, and this kernsens reads up to "
        f"{FORMAT_VERSION}: upgrade kernsens"
    )


def _from_version_1(entries: dict[str, Any]) -> dict[str, Any]:
    """It always held the runs, and had no record of those left out and no tabulated laws."""
    added = {
        "left_out": np.empty(0, np.intp),
        "domain.quantiles": np.full((len(entries["names"]), QUANTILE_COUNT), np.nan),
    }
    if (active := entries.get("training.active")) is not None:
        added["response.flat"] = entries.pop("training.flat")
        added["response.extent"] = np.array([active.min(axis=0), active.max(axis=0)])
    return entries | added


def _value(array: Any) -> Any:
    array = np.asarray(array)
    return array.tolist() if array.ndim == 0 or array.dtype.kind in "US" else array


def _build(cls: Any, entries: dict[str, Any]) -> ActiveSubspace | NonlinearSubspace:
    def part(name: str) -> dict[str, Any]:
        prefix = f"{name}."
        return {k.removeprefix(prefix): v for k, v in entries.items() if k.startswith(prefix)}

    values = {
        field.name: entries.get(field.name) if "None" in str(field.type) else entries[field.name]
        for field in fields(cls)
        if not field.name.startswith("_") and field.name != "features"
    }
    features = FourierFeatures(**part("features")) if cls is NonlinearSubspace else None
    directions = np.ascontiguousarray(entries["eigenvectors"][:, : entries["dim"]])
    values["_reduction"] = Reduction(Domain(**part("domain")), features, directions)
    values["_response"] = None
    values["_training"] = Training(**runs) if (runs := part("training")) else None
    if values["output_names"]:
        surface: Lazy[Any] = Lazy.of(GaussianProcess(**part("surface")))
        values["_response"] = Response(surface, **part("response"))
    if cls is NonlinearSubspace:
        values["features"] = features
        values["_validation"] = Lazy.of(Validation(**v)) if (v := part("validation")) else None
    model: ActiveSubspace | NonlinearSubspace = cls(**values)
    centre = model._domain.unscaled(np.zeros((1, len(model.names))))
    check = model.predict if model._response else model.transform
    check(centre)  # arrays that don't fit fail here
    return model
