"""Kernel matrices that are described rather than stored. src/terms.pxd has the format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kernsens._base.types import Floats, Indices
from kernsens._loops import tiles

Packed: TypeAlias = tuple[NDArray[np.void], Indices, Floats, Floats]

BLOCK = 8
_CODES = tiles.CODES

# Nanoseconds per entry on one core, beyond reading the values. bench/ checks the cost model.
_NANOSECONDS = np.full(len(_CODES), 0.3)
_NANOSECONDS[[_CODES[name] for name in ("nothing", "product", "maximum", "equal")]] = 0.05
_NANOSECONDS[_CODES["power"]] = 0.7


class Form(NamedTuple):
    """A formula of the compiled loops."""

    formula: str
    size: int = 1
    exponent: float = 0.0


@dataclass(frozen=True)
class Matrices:
    """Symmetric n × n matrices. Matrix i is made of terms[starts[i]:starts[i + 1]]."""

    terms: NDArray[np.void]
    starts: Indices
    slots: Floats  # (slots, n): for each term, its offsets and then its values

    @classmethod
    def of(
        cls, form: Form, values: Floats, offsets: Floats | float = 0.0, weight: float = 1.0
    ) -> "Matrices":
        """weight * form + offset_a + offset_b, for each row of `values`."""
        if form.formula == "power" and form.exponent == 1:
            values = values if weight == 1 else weight * values
            form, offsets, weight = Form("maximum"), offsets + values / 2, 1.0
        count, n = values.shape
        slots = np.empty((count, 2, n))
        slots[:, 0], slots[:, 1] = offsets, values
        terms = np.empty(count, tiles.TERM)
        terms[:] = (_CODES[form.formula], _CODES["start"], 0, form.size, weight, form.exponent)
        terms["slot"] = np.arange(0, 2 * count, 2)
        return cls(terms, np.arange(count + 1), slots.reshape(-1, n))

    @classmethod
    def radial(cls, values: Floats) -> "Matrices":
        """The product of the Gaussian kernels of all rows of `values`."""
        term = (_CODES["gaussian"], _CODES["start"], 0, len(values), 1.0, 0.0)
        slots = np.zeros((len(values) + 1, values.shape[1]))
        slots[1:] = values
        return cls(np.array([term], tiles.TERM), np.arange(2), slots)

    @classmethod
    def concatenate(cls, parts: Sequence["Matrices"]) -> "Matrices":
        if len(parts) == 1:
            return parts[0]
        terms = np.concatenate([part.terms for part in parts])
        first_slots = np.cumsum([0] + [len(part.slots) for part in parts[:-1]], dtype=np.intc)
        terms["slot"] += np.repeat(first_slots, [len(part.terms) for part in parts])
        starts = np.cumsum(np.concatenate([[0], *(np.diff(part.starts) for part in parts)]))
        return cls(terms, starts, np.concatenate([part.slots for part in parts]))

    @property
    def count(self) -> int:
        return len(self.starts) - 1

    @property
    def n(self) -> int:
        return int(self.slots.shape[1])

    @property
    def seconds_per_entry(self) -> float:
        """Of all the matrices together."""
        reading = 0.03 * self.terms["size"].sum()
        return 1e-9 * float(_NANOSECONDS[self.terms["formula"]].sum() + reading)

    def take(self, rows: slice | Indices) -> "Matrices":
        return Matrices(self.terms, self.starts, self.slots[:, rows])

    def combine(self, sets: Sequence[Sequence[int]], join: str = "start") -> "Matrices":
        """One matrix per set. "start" multiplies any matrices of one factor each; "times" and
        "compose" make one factor out of matrices of one term each."""
        members = np.concatenate(sets)
        lengths = np.diff(self.starts)[members]
        heads = np.cumsum(lengths) - lengths
        terms = self.terms[np.repeat(self.starts[members] - heads, lengths) + range(lengths.sum())]
        sizes = np.array([len(chosen) for chosen in sets])
        starts = heads[np.cumsum(sizes) - sizes]
        terms["join"][heads] = _CODES[join]
        terms["join"][starts] = _CODES["start"]
        return Matrices(terms, np.append(starts, len(terms)), self.slots)

    def select(self, i: int) -> "Matrices":
        """Matrix i, with only the slots that it reads."""
        terms = self.terms[self.starts[i] : self.starts[i + 1]].copy()
        widths = 1 + np.where(terms["formula"] == _CODES["gaussian"], terms["size"], 1)
        slots = [self.slots[s : s + width] for s, width in zip(terms["slot"], widths, strict=True)]
        terms["slot"] = np.cumsum(widths) - widths
        return Matrices(terms, np.array([0, len(terms)]), np.concatenate(slots))

    def reordered(self, orders: Indices) -> "Matrices":
        """A copy of the only matrix on the runs that each row of `orders` lists."""
        terms = np.tile(self.terms, len(orders))
        terms["slot"] += np.repeat(np.arange(len(orders)) * len(self.slots), len(self.terms))
        slots = self.slots[:, orders].transpose(1, 0, 2).reshape(-1, orders.shape[1])
        return Matrices(terms, np.arange(len(orders) + 1) * len(self.terms), slots)

    def shifted(self, offsets: Floats) -> "Matrices":
        """Matrix i plus offsets[i, a] + offsets[i, b]."""
        if len(self.terms) == self.count:
            slots = self.slots.copy()
            slots[self.terms["slot"]] += offsets
            return replace(self, slots=slots)
        extra = Matrices.of(Form("nothing"), offsets, offsets)
        factors = np.add.reduceat(self.terms["join"] == _CODES["start"], self.starts[:-1])
        joined = Matrices.concatenate([self, extra]).combine(
            [(i, self.count + i) for i in range(self.count)]
        )
        joined.terms["join"][joined.starts[1:] - 1] = np.where(
            factors > 1, _CODES["shift"], _CODES["plus"]
        )
        return joined

    def scaled(self, factor: float) -> "Matrices":
        """By a positive number."""
        if len(self.terms) == self.count and (self.terms["formula"] == _CODES["maximum"]).all():
            return replace(self, slots=factor * self.slots)
        constant = Matrices.of(Form("nothing"), np.zeros((1, self.n)), factor / 2)
        return Matrices.concatenate([self, constant]).combine(
            [(i, self.count) for i in range(self.count)]
        )

    def pack(self) -> Floats:
        """(blocks of runs, slots, BLOCK), padded with zeros."""
        whole, rest = divmod(self.n, BLOCK)
        spare = np.empty((whole + bool(rest)) * len(self.slots) * BLOCK + BLOCK)
        skip = -spare.__array_interface__["data"][0] // 8 % BLOCK  # to the next cache line
        packed = spare[skip : skip - BLOCK].reshape(-1, len(self.slots), BLOCK)
        by_slot = packed.transpose(1, 0, 2)
        by_slot[:, :whole] = self.slots[:, : whole * BLOCK].reshape(len(self.slots), whole, BLOCK)
        if rest:
            by_slot[:, whole, :rest] = self.slots[:, whole * BLOCK :]
            by_slot[:, whole, rest:] = 0.0
        return packed

    def between(self, rows: Floats, columns: Floats) -> Packed:
        """The argument of the compiled loops, from two packed sets of runs."""
        return self.terms, self.starts, rows, columns

    def dense(self, columns: "Matrices | None" = None) -> Floats:
        """(count, n, n), or the entries between these runs and those of `columns`."""
        rows = self.pack()
        out = np.empty((self.count, self.n, (columns or self).n))
        tiles.gram(self.between(rows, columns.pack() if columns else rows), out)
        return out

    def diagonals(self) -> Floats:
        packed, out = self.pack(), np.empty((self.count, self.n))
        tiles.diagonals(self.between(packed, packed), out)
        return out


def blocks_of(runs: slice) -> slice:
    """The packed blocks that hold a range of runs, which starts on a block."""
    return slice(runs.start // BLOCK, -(-runs.stop // BLOCK))


@cache
def form_seconds(form: Form) -> float:
    return Matrices.of(form, np.zeros((1, 1))).seconds_per_entry
