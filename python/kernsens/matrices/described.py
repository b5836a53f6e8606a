"""Kernel matrices as lists of layers, so that groups, centring and subsets are data, not code.

src/kernels/matrices.pxd defines layers and slots. Only this package knows how they are arranged.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernsens import _core
from kernsens._base.costs import COSTS
from kernsens._base.types import Floats, Indices, Mask
from kernsens._core import PACK, Formula, Join

_ZERO, _MAXIMUM = Formula["ZERO"], Formula["MAXIMUM"]

_SECONDS = np.full(len(Formula), COSTS.exponential)  # of an entry, by formula
_SECONDS[[_ZERO, _MAXIMUM, Formula["PRODUCT"], Formula["EQUAL"]]] = 2 * COSTS.arithmetic
_SECONDS[Formula["POWER"]] *= 2  # a logarithm too
_SECONDS[Formula["RATIONAL_QUADRATIC"]] /= 2  # only a division


class Form(NamedTuple):
    """A formula of the core, with its parameter."""

    formula: int
    parameter: float = 0.0

    @property
    def seconds_per_entry(self) -> float:
        return float(_SECONDS[self.formula]) + COSTS.arithmetic


class Packed(NamedTuple):
    """Matrices between two sets of runs, as the core reads them."""

    layers: NDArray[np.void]
    starts: Indices
    rows: Floats
    columns: Floats

    def within(self, rows: slice, columns: slice | None = None) -> "Packed":
        """A rectangle, which must start at multiples of PACK."""
        some = self.columns if columns is None else self.columns[_packs(columns)]
        return Packed(self.layers, self.starts, self.rows[_packs(rows)], some)


@dataclass(frozen=True)
class Matrices:
    """Symmetric n × n matrices. Matrix i is made of layers[starts[i]:starts[i + 1]]."""

    layers: NDArray[np.void]
    starts: Indices
    slots: Floats  # (slots, n): for each layer, its offsets and then its values

    @classmethod
    def of(
        cls, form: Form, values: Floats, offsets: Floats | float = 0.0, weight: float = 1.0
    ) -> "Matrices":
        """weight * pair(x_a, x_b) + offset_a + offset_b, for each row x of `values`."""
        count, n = values.shape
        slots = np.empty((count, 2, n))
        slots[:, 0], slots[:, 1] = offsets, values
        layers = _core.write_layers(form.formula, form.parameter, weight, slots)
        return cls(layers, np.arange(count + 1), slots.reshape(-1, n))

    @classmethod
    def additive(cls, offsets: Floats) -> "Matrices":
        """offset_a + offset_b, for each row."""
        return cls.of(Form(_ZERO), offsets, offsets)

    @classmethod
    def outer(cls, vector: Floats) -> "Matrices":
        return cls.of(Form(Formula["PRODUCT"]), vector[None])

    @classmethod
    def inner_products(cls, features: Floats) -> "Matrices":
        """The one matrix features.T @ features."""
        return cls.of(Form(Formula["PRODUCT"]), features).combine([range(len(features))], Join.PLUS)

    @classmethod
    def radial(cls, values: Floats) -> "Matrices":
        """The product of the Gaussian kernels of all rows of `values`."""
        layers = np.zeros(1, _core.LAYER)
        layers[["formula", "join", "columns", "weight"]] = (
            Formula["GAUSSIAN"], Join.START, len(values), 1.0,
        )  # fmt: skip
        slots = np.zeros((len(values) + 1, values.shape[1]))
        slots[1:] = values
        return cls(layers, np.arange(2), slots)

    @classmethod
    def concatenate(cls, parts: Sequence["Matrices"]) -> "Matrices":
        if len(parts) == 1:
            return parts[0]
        layers = np.concatenate([part.layers for part in parts])
        first_slots = np.cumsum([0] + [len(part.slots) for part in parts[:-1]], dtype=np.intc)
        layers["slot"] += np.repeat(first_slots, [len(part.layers) for part in parts])
        starts = np.cumsum(np.concatenate([[0], *(np.diff(part.starts) for part in parts)]))
        return cls(layers, starts, np.concatenate([part.slots for part in parts]))

    @property
    def count(self) -> int:
        return len(self.starts) - 1

    @property
    def n(self) -> int:
        return int(self.slots.shape[1])

    @property
    def offsets(self) -> Floats:
        """(layers, n)."""
        return self.slots.take(self.layers["slot"], axis=0)

    @property
    def values(self) -> Floats:
        """(layers, n), of layers that have one column each."""
        return self.slots[1:].take(self.layers["slot"], axis=0)

    @property
    def seconds_per_entry(self) -> float:
        """Of all the matrices together."""
        reading = COSTS.arithmetic * self.layers["columns"].sum()
        return float(_SECONDS[self.layers["formula"]].sum() + reading)

    def take(self, rows: slice | Indices) -> "Matrices":
        return Matrices(self.layers, self.starts, self.slots[:, rows])

    def combine(self, sets: Sequence[Sequence[int]], join: Join = Join.START) -> "Matrices":
        """One matrix for each set of these, sharing their slots.

        START multiplies any matrices of one factor each. TIMES, COMPOSE and PLUS make one factor
        out of matrices of one layer each.
        """
        members = np.concatenate(sets)
        lengths = np.diff(self.starts)[members]
        heads = np.cumsum(lengths) - lengths  # where each member's layers go
        shifts = np.repeat(self.starts[members] - heads, lengths)
        layers = self.layers[shifts + np.arange(len(shifts))]
        sizes = np.array([len(chosen) for chosen in sets])
        starts = heads[np.cumsum(sizes) - sizes]
        layers["join"][heads] = join
        layers["join"][starts] = Join.START
        return Matrices(layers, np.append(starts, len(layers)), self.slots)

    def select(self, i: int) -> "Matrices":
        """Matrix i, with only the slots that it reads."""
        layers = self.layers[self.starts[i] : self.starts[i + 1]].copy()
        widths = 1 + layers["columns"]
        slots = [self.slots[s : s + width] for s, width in zip(layers["slot"], widths, strict=True)]
        layers["slot"] = np.cumsum(widths) - widths
        return Matrices(layers, np.array([0, len(layers)]), np.concatenate(slots))

    def layers_of(self, which: Sequence[int]) -> "Matrices":
        """Each layer of some matrices, as a matrix of its own. They must have one column each."""
        layers = self.layers[[j for i in which for j in range(self.starts[i], self.starts[i + 1])]]
        slots = self.slots[np.add.outer(layers["slot"], (0, 1)).ravel()]  # offsets, then values
        layers["slot"] = 2 * np.arange(len(layers))
        return Matrices(layers, np.arange(len(layers) + 1), slots)

    def reordered(self, orders: Indices) -> "Matrices":
        """A copy of the only matrix on the runs that each row of `orders` lists."""
        layers = np.tile(self.layers, len(orders))
        layers["slot"] += np.repeat(np.arange(len(orders)) * len(self.slots), len(self.layers))
        slots = self.slots[:, orders].transpose(1, 0, 2).reshape(-1, orders.shape[1])
        return Matrices(layers, np.arange(len(orders) + 1) * len(self.layers), slots)

    def shifted(self, offsets: Floats) -> "Matrices":
        """Matrix i plus offsets[i, a] + offsets[i, b]."""
        if len(self.layers) == self.count:
            slots = self.slots.copy()
            slots[self.layers["slot"]] += offsets
            return replace(self, slots=slots)
        factors = np.add.reduceat(self.layers["join"] == Join.START, self.starts[:-1])
        joined = Matrices.concatenate([self, Matrices.additive(offsets)]).combine(
            [(i, self.count + i) for i in range(self.count)]
        )
        joined.layers["join"][joined.starts[1:] - 1] = np.where(factors > 1, Join.SHIFT, Join.PLUS)
        return joined

    def moved(self, step: float) -> "Matrices":
        """With every value, but no offset, larger by `step`."""
        slots = self.slots.copy()
        slots[self.layers["slot"] + 1] += step
        return replace(self, slots=slots)

    def scaled(self, factor: float) -> "Matrices":
        """By a positive number."""
        if len(self.layers) == self.count and (self.layers["formula"] == _MAXIMUM).all():
            return replace(self, slots=factor * self.slots)  # which keeps the core's fast path
        constant = Matrices.additive(np.full((1, self.n), factor / 2))
        return Matrices.concatenate([self, constant]).combine(
            [(i, self.count) for i in range(self.count)]
        )

    def zeroed(self, which: Mask) -> "Matrices":
        """With exact zeros for some matrices, which must share no slots with the others."""
        if not which.any():
            return self
        layers, slots = self.layers.copy(), self.slots.copy()
        chosen = np.repeat(which, np.diff(self.starts))
        layers["formula"][chosen], slots[layers["slot"][chosen]] = _ZERO, 0.0
        return Matrices(layers, self.starts, slots)

    def packed(self, columns: "Matrices | None" = None) -> Packed:
        """Between these runs and themselves, or those of `columns`."""
        rows = _core.pack(self.slots)
        return Packed(
            self.layers, self.starts, rows, _core.pack(columns.slots) if columns else rows
        )

    def dense(self, columns: "Matrices | None" = None) -> Floats:
        """(count, n, n), or the entries between these runs and those of `columns`."""
        out = np.empty((self.count, self.n, (columns or self).n))
        _core.fill_gram(self.packed(columns), out)
        return out

    def diagonals(self) -> Floats:
        return _core.diagonals(self.packed(), self.n)


def _packs(runs: slice) -> slice:
    return slice(runs.start // PACK, -(-runs.stop // PACK))
