"""An active subspace of gradients that are never all in memory."""

import json
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kernsens._base import interruptible
from kernsens._base.blas import serial_blas
from kernsens._base.types import Data, Floats
from kernsens._base.validate import array_gaps, choice, counted, listing, require_memory, warn
from kernsens.models.format import Entries, read, write
from kernsens.models.inputs.domain import Bounds, as_bounds
from kernsens.models.inputs.study import as_gradients, as_weights
from kernsens.runs.failures import FailureRule, any_of
from kernsens.runs.frames import is_series, labelled_columns
from kernsens.runs.stream.changes import drift_doubts
from kernsens.runs.stream.kept import Kept, Keying, Runs
from kernsens.runs.stream.sampling import has_runs
from kernsens.runs.table import Table, as_table
from kernsens.subspaces.linear import active_subspace
from kernsens.subspaces.results import ActiveSubspace

_KEPT = 2**10  # runs, in which to look for drift


class _Sums(NamedTuple):
    """Of at least one run."""

    names: tuple[str, ...]
    named: bool
    outer: Floats  # (q, d, d)
    n: int
    weight: float
    runs: Runs  # a sample of the first output's gradients

    def plus(self, other: "_Sums") -> "_Sums":
        if self.names != other.names or self.outer.shape != other.outer.shape:
            ours, theirs = (
                f"{counted(len(s.outer), 'output')} in {listing(s.names)}" for s in (self, other)
            )
            raise ValueError(f"these gradients are of {theirs}, but the others of {ours}")
        kept = Kept(_KEPT, Runs._make(map(np.copy, self.runs)))
        kept.add(other.runs._replace(places=other.runs.places + self.n))
        totals = self.outer + other.outer, self.n + other.n, self.weight + other.weight
        return _Sums(self.names, self.named, *totals, kept.runs())


class GradientAccumulator:
    """Takes gradients in batches, in constant memory, and gives their active subspace.

    Several threads may update it.

    Parameters
    ----------
    bounds : (lower, upper)
        Of the inputs: each a number, d numbers, or a dict or Series by name.
    drop_missing : bool
        Leave out the runs that have a NaN or infinite value, instead of refusing their batch.

    Examples
    --------
    >>> from kernsens.testfunctions import piston
    >>> g = GradientAccumulator(piston.bounds)
    >>> for seed in range(10):
    ...     g = g.update(piston.gradient(piston.sample(1000, rng=seed)))
    >>> g.n, g.active_subspace().dim
    (10000, 2)
    """

    _kind = "gradient accumulator"

    def __init__(self, bounds: Bounds, *, drop_missing: bool = False) -> None:
        if not isinstance(bounds, Sequence | np.ndarray) or len(bounds) != 2:
            raise ValueError("bounds must be (lower, upper), each a number or one for each input")
        self._bounds = [
            {str(name): float(end) for name, end in side.items()}
            if isinstance(side, Mapping) or is_series(side)
            else np.asarray(side, float).tolist()
            for side in bounds
        ]
        self._rule, self._lock = FailureRule.of(drop_missing, []), threading.Lock()
        self._sums: _Sums | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __repr__(self) -> str:
        return f"GradientAccumulator of {counted(self.n, 'run')}"

    @property
    def n(self) -> int:
        """The runs taken so far."""
        return self._sums.n if self._sums else 0

    @serial_blas()
    def update(self, gradients: Data, weights: ArrayLike | None = None) -> Self:
        """Take some more runs. A batch with a fault is refused whole, and changes nothing.

        Parameters
        ----------
        gradients : array_like or data frame of shape (n, d) or (n, q, d)
            In the inputs' own units; or a single gradient.
        weights : array_like of shape (n,), optional
            Of the runs. By default each has 1.

        Returns
        -------
        GradientAccumulator
            This one.
        """
        if not has_runs([gradients]):
            return self
        is_one = labelled_columns(gradients) is None and np.ndim(gradients) == 1
        inputs = self._inputs(gradients := [gradients] if is_one else gradients)
        slopes, names, d = as_gradients(gradients, inputs), inputs.names, inputs.d
        shares = (
            np.ones(len(slopes))
            if weights is None
            else as_weights(weights, len(slopes), self._rule)
        )
        gaps = self._rule.allowed(array_gaps("gradients", slopes, names), shares == 0)
        if (lost := any_of((gap.rows for gap in gaps), len(slopes)) | (shares == 0)).any():
            slopes, shares = slopes[~lost], shares[~lost]
        if not len(slopes):
            return self
        require_memory(f"the sums of {d:,} inputs", 24 * slopes.shape[1] * d * d)
        rows = np.asarray(
            slopes if weights is None else slopes * shares[:, None, None] ** 0.5, float
        )
        with np.errstate(over="ignore", invalid="ignore"):
            sums = np.array([interruptible.squares(own) for own in rows.swapaxes(0, 1)])
        if not np.isfinite(sums).all():
            raise ValueError("the gradients are so large that their squares overflow; rescale y")
        first = [as_table(slopes[:, 0], check=False)]
        keys = Keying(np.arange(min(d, 2)), True).keys(first, self.n)
        runs = Kept.empty(_KEPT, d).candidates(first, keys, 0)
        return self._add(_Sums(names, inputs.named, sums, len(slopes), float(shares.sum()), runs))

    def merge(self, other: "GradientAccumulator") -> Self:
        """Take the runs of another too.

        Parameters
        ----------
        other : GradientAccumulator
            With the same bounds. It stays as it is.

        Returns
        -------
        GradientAccumulator
            This one.
        """
        if not isinstance(other, GradientAccumulator):
            raise TypeError(f"only a GradientAccumulator can be merged; got {type(other).__name__}")
        if other is self:
            raise ValueError("merging an accumulator with itself would count its runs twice")
        if self._bounds != other._bounds:
            raise ValueError("these accumulators can't merge: they have different bounds")
        return self._add(other._sums) if other._sums else self

    def active_subspace(
        self, dim: int | str = "energy", *, metric: ArrayLike | None = None
    ) -> ActiveSubspace:
        """As `kernsens.active_subspace` gives from the gradients alone.

        Parameters
        ----------
        dim : int or {"energy", "gap"}
            The number of active variables, or a rule for it: 95% of the trace, or the largest
            ratio of neighbouring eigenvalues.
        metric : array_like of shape (q,), optional
            The weight of each output. By default they count equally.

        Returns
        -------
        ActiveSubspace
        """
        if not (sums := self._sums):
            raise ValueError("there are no gradients yet")
        if isinstance(dim, str):
            choice("dim, if not a number,", dim, ("energy", "gap", "cv"))
        if metric is not None and np.ndim(metric) != 1:
            raise ValueError("outputs are summed apart, so metric must be one weight for each")
        for doubt in drift_doubts(sums.runs, [f"the slope in {name}" for name in sums.names]):
            warn(doubt)
        # d made-up runs, whose gradients have the same mean outer product.
        (lower, upper), d = self._limits(sums.names), len(sums.names)
        scales = (upper - lower) / 2
        values, vectors = np.linalg.eigh(sums.outer / sums.weight * np.outer(scales, scales))
        slopes = (vectors * np.sqrt(d * values.clip(0))[:, None]).transpose(2, 0, 1) / scales
        X = Table(np.tile(lower + scales, (d, 1)).T, sums.names, (None,) * d, sums.named, False)
        model = active_subspace(X, None, slopes, dim=dim, bounds=(lower, upper), metric=metric)
        return replace(model, n=sums.n)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .npz file, without pickle. It holds up to 1,024 of the gradients.

        Parameters
        ----------
        path : str or path-like
            Replaced only once the new file is whole.
        """
        entries, sums = Entries(kernsens_model=self._kind), self._sums
        settings: dict[str, Any] = {"bounds": self._bounds, "drop_missing": self._rule.drop_missing}
        if sums:
            settings |= {"named": sums.named, "weight": sums.weight}
            entries.update(names=sums.names, n=sums.n, sums=sums.outer)
            entries.add("kept", *Kept(_KEPT, sums.runs).stored())
        entries["settings"] = json.dumps(settings)
        write(path, entries)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote, to go on from there. So does `kernsens.load`.

        Parameters
        ----------
        path : str or path-like
            The file. Nothing in it is executed.

        Returns
        -------
        GradientAccumulator
        """
        return read(path, cls._restored)

    @classmethod
    def _restored(cls, entries: Entries) -> Self:
        choice("its kind", entries["kernsens_model"], [cls._kind])
        own = json.loads(entries["settings"])
        new = cls(own["bounds"], drop_missing=own["drop_missing"])
        if "sums" in entries:
            runs = Kept.restored(*entries.group("kept")).runs()
            totals = entries["sums"], entries["n"], float(own["weight"])
            new._sums = _Sums(tuple(entries["names"]), bool(own["named"]), *totals, runs)
        return new

    def _inputs(self, gradients: Data) -> Table:
        """Made-up ones, with the names of earlier gradients, or of the bounds, or of these."""
        labelled = labelled_columns(gradients)
        given = [*(side for side in self._bounds if isinstance(side, dict)), dict(labelled or ())]
        names, named = tuple(given[0]), bool(given[0])
        if sums := self._sums:
            names, named = sums.names, sums.named
        names = names or tuple(f"x{j + 1}" for j in range(np.shape(gradients)[-1]))
        self._limits(names)
        n = len(labelled[0][1]) if labelled else len(gradients)
        return Table(
            np.broadcast_to(0.0, (len(names), n)), names, (None,) * len(names), named, False
        )

    def _limits(self, names: Sequence[str]) -> tuple[Floats, Floats]:
        limits = as_bounds(self._bounds, names, True)
        assert limits
        return limits

    def _add(self, sums: _Sums) -> Self:
        with self._lock:
            self._sums = self._sums.plus(sums) if self._sums else sums
        return self
