"""The saved format: one .npz of plain arrays, under the keys of SCHEMA. See docs/format.md.

Files outlive the code. So a key never changes its meaning, and any other change to the schema
takes a new VERSION and a step in `_upgraded`.
"""

import os
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kernsens._base.files import atomic_write

T = TypeVar("T")

VERSION = 2
QUANTILE_SCORES = np.linspace(-4.5, 4.5, 91)  # the normal scores at which a law is tabulated
_DAMAGE = (ValueError, TypeError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


class Entry(NamedTuple):
    dtype: type
    shape: str = ""  # a letter for each axis, or a digit for its length
    optional: bool = False  # stands for None if absent


# d inputs, q outputs, k active variables, D features, e eigenpairs of b entries each, r landmarks,
# m runs, l runs left out, s quantiles.
SCHEMA = {
    "format_version": Entry(int),
    "kernsens_model": Entry(str),
    "names": Entry(str, "d"),
    "output_names": Entry(str, "q", optional=True),
    "n": Entry(int),
    "left_out": Entry(int, "l"),
    "dim": Entry(int),
    "eigenvalues": Entry(float, "e"),
    "eigenvectors": Entry(float, "be"),
    "gradient_method": Entry(str, optional=True),
    "activity_scores": Entry(float, "d"),
    "eigenvalue_intervals": Entry(float, "d2", optional=True),
    "subspace_distance": Entry(float, optional=True),
    "method": Entry(str),
    "lengthscale": Entry(float, "d", optional=True),
    "ridge": Entry(float, optional=True),
    "monotone": Entry(bool, optional=True),
    "domain.names": Entry(str, "d"),
    "domain.named": Entry(bool),
    "domain.centre": Entry(float, "d"),
    "domain.scale": Entry(float, "d"),
    "domain.logarithmic": Entry(bool, "d"),
    "domain.bounded": Entry(bool, "d"),
    "domain.quantiles": Entry(float, "ds"),
    "features.weights": Entry(float, "Dd"),
    "features.bias": Entry(float, "D"),
    "features.amplitude": Entry(float),
    "response.flat": Entry(bool),
    "response.extent": Entry(float, "2k"),
    "surface.centre": Entry(float, "k"),
    "surface.metric": Entry(float, "kk"),
    "surface.landmarks": Entry(float, "rk"),
    "surface.coefficients": Entry(float, "rq"),
    "surface.level": Entry(float, "q"),
    "surface.rotation": Entry(float, "rr"),
    "surface.spectrum": Entry(float, "r"),
    "surface.signal": Entry(float, "q"),
    "surface.noise": Entry(float, "q"),
    "validation.error": Entry(float),
    "validation.linear_error": Entry(float),
    "validation.noise": Entry(float, "q"),
    "training.active": Entry(float, "mk"),
    "training.y": Entry(float, "mq"),
}


class Entries(dict[str, Any]):
    """A model's values by key. Those of a group, such as "domain", go in the order of SCHEMA."""

    def __missing__(self, key: str) -> None:
        if not SCHEMA[key].optional:
            raise ValueError(f"it lacks {key!r}")

    def add(self, group: str, *values: object) -> None:
        self.update(zip(_keys(group), values, strict=True))

    def has(self, group: str) -> bool:
        return any(key in self for key in _keys(group))

    def group(self, group: str) -> list[Any]:
        return [self[key] for key in _keys(group)]


def _keys(group: str) -> list[str]:
    return [key for key in SCHEMA if key.startswith(f"{group}.")]


def write(path: str | os.PathLike[str], entries: Entries) -> None:
    present = {key: x for key, x in entries.items() if x is not None} | {"format_version": VERSION}
    arrays: dict[str, Any] = {key: np.asarray(x, SCHEMA[key].dtype) for key, x in present.items()}
    with atomic_write(path) as file:
        np.savez(file, **arrays)


def read(path: str | os.PathLike[str], build: Callable[[Entries], T]) -> T:
    """What `build` makes of a file of any version so far. It may refuse with ValueError."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                arrays = Entries({key: np.asarray(array) for key, array in archive.items()})
            if 1 <= (version := int(arrays["format_version"])) <= VERSION:
                return build(_checked(_upgraded(arrays, version)))
        except _DAMAGE as error:
            message = f"{os.fspath(path)} is not a kernsens model, or is damaged: {error}"
            raise ValueError(message) from None
    raise ValueError(
        f"{os.fspath(path)} has format version {version}, and this kernsens reads up to "
        f"{VERSION}: upgrade kernsens"
    )


def _upgraded(arrays: Entries, version: int) -> Entries:
    if version == 1:  # always had the runs, but no record of those left out and no tabulated laws
        arrays["left_out"] = np.empty(0, int)
        arrays["domain.quantiles"] = np.full((len(arrays["names"]), len(QUANTILE_SCORES)), np.nan)
        if (active := arrays.get("training.active")) is not None:
            arrays["response.flat"] = np.asarray(arrays.get("training.flat"))
            arrays["response.extent"] = np.array([active.min(axis=0), active.max(axis=0)])
    return arrays


def _checked(arrays: Entries) -> Entries:
    """With scalars and text as Python's own."""
    entries, sizes = Entries(), {"2": 2, "s": len(QUANTILE_SCORES), "k": int(arrays["dim"])}
    for key in filter(arrays.__contains__, SCHEMA):
        array, (dtype, axes, _) = arrays[key], SCHEMA[key]
        shape = tuple(map(sizes.setdefault, axes, array.shape))
        if (array.dtype.kind, array.ndim, array.shape) != (np.dtype(dtype).kind, len(axes), shape):
            raise ValueError(f"{key!r} can't be {array.dtype} of shape {array.shape}")
        entries[key] = array.tolist() if dtype is str or not axes else np.asarray(array, dtype)
    return entries
