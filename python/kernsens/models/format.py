"""The saved format: one .npz of plain arrays, under the keys of SCHEMA. See docs/format.md.

Files outlive the code. So a key never changes its meaning, and any other change to the schema
takes a new VERSION and a migration like `_from_version_1`.
"""

import os
import re
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kernsens._base.files import atomic_write

T = TypeVar("T")

VERSION = 3
QUANTILE_SCORES = np.linspace(-4.5, 4.5, 91)  # the normal scores at which a law is tabulated
_DAMAGE = (
    ValueError,
    TypeError,
    LookupError,
    OSError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


class Entry(NamedTuple):
    dtype: type
    shape: str = ""  # a letter for each axis, or a digit for its length
    optional: bool = False  # stands for None if absent


# The letters are explained in docs/format.md. Processes and populations are numbered.
SCHEMA = {
    "format_version": Entry(int),
    "kernsens_model": Entry(str),
    "names": Entry(str, "d"),
    "output_names": Entry(str, "q", optional=True),
    "n": Entry(int),
    "left_out": Entry(int, "l"),
    "flat": Entry(bool),
    "variables": Entry(int, optional=True),
    "metric": Entry(str, "q"),
    "smoothness": Entry(str, "q"),
    "logarithmic": Entry(bool, "qd"),
    "noise": Entry(float, "q"),
    "gradient_noise": Entry(float, "q", optional=True),
    "dim": Entry(int),
    "eigenvalues": Entry(float, "e"),
    "eigenvectors": Entry(float, "be"),
    "gradient_method": Entry(str, optional=True),
    "activity_scores": Entry(float, "d", optional=True),
    "extent": Entry(float, "2k", optional=True),
    "eigenvalue_intervals": Entry(float, "d2", optional=True),
    "eigenvector_intervals": Entry(float, "dk2", optional=True),
    "subspace_distance": Entry(float, optional=True),
    "useful_dim": Entry(int),
    "method": Entry(str),
    "structure": Entry(str, optional=True),
    "lengthscale": Entry(float, "d", optional=True),
    "ridge": Entry(float, optional=True),
    "monotone": Entry(bool, optional=True),
    "joint": Entry(bool, optional=True),
    "linear_cv_error": Entry(float, optional=True),
    "domain.names": Entry(str, "d"),
    "domain.named": Entry(bool),
    "domain.centre": Entry(float, "d"),
    "domain.scale": Entry(float, "d"),
    "domain.logarithmic": Entry(bool, "d"),
    "domain.bounded": Entry(bool, "d"),
    "domain.quantiles": Entry(float, "ds"),
    "domain.levels": Entry(str, "d"),
    "domain.chosen": Entry(bool, "t", optional=True),
    "features.weights": Entry(float, "Dd"),
    "features.bias": Entry(float, "D"),
    "features.amplitude": Entry(float),
    "surface.level_counts": Entry(int, "c"),
    "surface.loadings": Entry(float, "Pq"),
    "surface.level": Entry(float, "q"),
    "process.floors": Entry(float, "p"),
    "process.centre": Entry(float, "p"),
    "process.metric": Entry(float, "pu"),
    "process.roughness": Entry(float),
    "process.landmarks": Entry(float, "ru"),
    "process.limits": Entry(float, "2u"),
    "process.coefficients": Entry(float, "r"),
    "process.pulls": Entry(float, "gu"),
    "process.level": Entry(float),
    "process.explainer": Entry(float, "rr"),
    "process.signal": Entry(float),
    "process.noise": Entry(float),
    "process.parts": Entry(int, "u", optional=True),
    "process.skew": Entry(float, "3", optional=True),
    "process.shifts": Entry(float, "p", optional=True),
    "errors.overall": Entry(float),
    "errors.overall_stderr": Entry(float),
    "errors.each": Entry(float, "q"),
    "errors.each_stderr": Entry(float, "q"),
    "calibration.inflation": Entry(float, "q"),
    "calibration.floor": Entry(float, "q"),
    "calibration.spread": Entry(float, "q"),
    "reach.ends": Entry(float, "2d"),
    "reach.mean": Entry(float, "d"),
    "reach.units": Entry(float, "d"),
    "reach.slack": Entry(float, "dw"),
    "scatter.means": Entry(float, "qa"),
    "scatter.scales": Entry(float, "qa"),
    "scatter.shape": Entry(float, "qs"),
    "population.names": Entry(str, "i"),
    "population.labels": Entry(str, "i"),
    "population.knots": Entry(float, "is"),
    "population.logarithmic": Entry(bool, "i"),
    "population.bounded": Entry(bool, "i"),
    "population.runs": Entry(int, "i"),
    "population.atoms": Entry(str, "i"),
    "population.couplings": Entry(str, "j"),
    "training.active": Entry(float, "mk"),
    "training.y": Entry(float, "mq"),
    "held_out.y": Entry(float, "hq"),
    "held_out.mean": Entry(float, "hq"),
    "held_out.deviation": Entry(float, "hq"),
    "settings": Entry(str),
    "grid.edges": Entry(float, "CE"),
    "grid.labels": Entry(int, "C"),
    "grid.seen": Entry(float, "2C"),
    "grid.bulk": Entry(float, "2C"),
    "grid.runs": Entry(int),
    "counts": Entry(int, "N"),
    "sums": Entry(float, "qdd"),
    "kept.capacity": Entry(int),
    "kept.values": Entry(float, "mC"),
    "kept.keys": Entry(int, "m"),
    "kept.places": Entry(int, "m"),
}
_OWN_AXES = "rugij"  # whose lengths differ between numbered groups


class Entries(dict[str, Any]):
    """A model's values by key. Those of a group, such as "domain", go in the order of SCHEMA."""

    def __missing__(self, key: str) -> None:
        if not SCHEMA.get(_unnumbered(key), Entry(float)).optional:
            raise ValueError(f"it lacks {key!r}")

    def add(self, group: str, *values: object) -> None:
        """Optional values at the end may be left out."""
        self.update(zip(_keys(group), values, strict=False))

    def has(self, group: str) -> bool:
        return any(key in self for key in _keys(group))

    def group(self, group: str) -> list[Any]:
        return [self[key] for key in _keys(group)]

    def restored(self, kind: Callable[..., T], group: str) -> T | None:
        """Of a group that may be absent."""
        return kind(*self.group(group)) if self.has(group) else None


def _unnumbered(key: str) -> str:
    return re.sub(r"^(process|population)\d+", r"\1", key)


def _keys(group: str) -> list[str]:
    prefix = f"{_unnumbered(group)}."
    return [f"{group}.{key.removeprefix(prefix)}" for key in SCHEMA if key.startswith(prefix)]


def write(path: str | os.PathLike[str], entries: Entries) -> None:
    present = {key: x for key, x in entries.items() if x is not None} | {"format_version": VERSION}
    arrays: dict[str, Any] = {
        key: np.asarray(x, SCHEMA[_unnumbered(key)].dtype) for key, x in present.items()
    }
    with atomic_write(path) as file:
        np.savez(file, **arrays)


def read(path: str | os.PathLike[str], build: Callable[[Entries], T]) -> T:
    """What `build` makes of a file of any version so far. It may refuse with ValueError."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                arrays = Entries({key: np.asarray(array) for key, array in archive.items()})
            if (version := int(arrays["format_version"])) == 1:
                _from_version_1(arrays)
            if 1 <= version <= VERSION:
                return build(_checked(arrays))
        except _DAMAGE as error:
            message = f"{os.fspath(path)} is not a kernsens model, or is damaged: {error}"
            raise ValueError(message) from None
    raise ValueError(
        f"{os.fspath(path)} has format version {version}, and this kernsens reads up to "
        f"{VERSION}: upgrade kernsens"
    )


def _from_version_1(old: Entries) -> None:
    """It had only subspaces of numeric inputs, always with their runs, and one Gaussian kernel."""
    d, dim = len(old["names"]), old["dim"]
    old["left_out"], old["domain.levels"] = np.empty(0, int), np.full(d, "[]")
    old["domain.quantiles"] = np.full((d, len(QUANTILE_SCORES)), np.nan)
    old["useful_dim"] = dim
    if "training.active" not in old:
        return
    active, signal, noise = old["training.active"], old["surface.signal"], old["surface.noise"]
    q, spectrum, zeros = len(signal), old["surface.spectrum"], np.zeros(int(dim))
    old["flat"], old["extent"] = old["training.flat"], np.array([active.min(0), active.max(0)])
    old.add("surface", zeros.astype(int), np.eye(q), old["surface.level"])
    least_noise = old.get("validation.noise", noise)
    landmarks = old["surface.landmarks"]
    limits = np.array([landmarks.min(axis=0) - 1, landmarks.max(axis=0) + 1])
    for o in range(q):
        explainer = old["surface.rotation"] * np.sqrt(spectrum / (spectrum + noise[o] / signal[o]))
        shared = zeros, old["surface.centre"], old["surface.metric"], 0.0, landmarks, limits
        mean = old["surface.coefficients"][:, o], np.empty((0, int(dim))), 0.0
        variances = explainer, signal[o], max(noise[o], least_noise[o])
        old.add(f"process{o}", *shared, *mean, *variances)
    if "validation.error" in old:
        error, unknown = old["validation.error"], np.full(q, np.nan)
        old.add("errors", error, np.nan, unknown if q > 1 else error[None], unknown)
        old["linear_cv_error"] = old["validation.linear_error"]


def _checked(arrays: Entries) -> Entries:
    """With scalars and text as Python's own."""
    entries, sizes = (
        Entries(),
        {"2": 2, "3": 3, "s": len(QUANTILE_SCORES), "k": int(arrays.get("dim", 0))},
    )
    for key in arrays:
        if (entry := SCHEMA.get(_unnumbered(key))) is None:
            continue
        array, (dtype, axes, _), group = np.asarray(arrays[key]), entry, key.partition(".")[0]
        names = [group + axis if axis in _OWN_AXES else axis for axis in axes]
        shape = tuple(map(sizes.setdefault, names, array.shape))
        if (array.dtype.kind, array.ndim, array.shape) != (np.dtype(dtype).kind, len(axes), shape):
            raise ValueError(f"{key!r} can't be {array.dtype} of shape {array.shape}")
        entries[key] = (
            array.tolist() if dtype is str or not axes else np.asarray(array, dtype, order="C")
        )
    return entries
