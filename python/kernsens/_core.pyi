"""The compiled core; src/bindings/core.pyx. Rows of 2-D arrays are columns of the user's table."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.intp]
_Checkpoint: TypeAlias = Callable[[], None]  # called now and then; what it raises ends the loop

AVAILABLE: list[str]  # the instruction sets of this processor, fastest last
ISA: str  # the one in use
LOOPS: object  # its table, for kernsens.capi

# kernels/

PACK: int
LAYER: np.dtype[np.void]
DISTINCT_ORDERS: int

Formula: type[IntEnum]  # by the names in src/kernels/formulas.pxd, as in Formula["GAUSSIAN"]

class Join(IntEnum):
    START = ...
    TIMES = ...
    COMPOSE = ...
    PLUS = ...
    SHIFT = ...

class _Packed(Protocol):
    @property
    def layers(self) -> NDArray[np.void]: ...
    @property
    def starts(self) -> _Indices: ...
    @property
    def rows(self) -> _Floats: ...
    @property
    def columns(self) -> _Floats: ...

def bernoulli_coefficients(degree: int) -> _Floats:
    """Of B(s + ½) / degree!, lowest power first."""

def own_parts(formula: int, parameter: float, weight: float, values: _Floats) -> _Floats: ...
def write_layers(formula: int, parameter: float, weight: float, slots: _Floats) -> NDArray[np.void]:
    """One layer for each (offsets, values) of the (count, 2, n) slots, which it may adjust."""

def pack(slots: _Floats) -> _Floats: ...
def fill_gram(packed: _Packed, out: _Floats) -> None: ...
def diagonals(packed: _Packed, n: int) -> _Floats: ...
def centre(rows: _Floats, squares: _Floats, diagonal: _Floats) -> _Floats:
    """The four `Norms`. Row sums become means in place, and the diagonal becomes that of HKH."""

def centring_offsets(row_means: _Floats, diagonal: _Floats, unbiased: bool) -> _Floats: ...
def divisor(n: int, unbiased: bool) -> float: ...
def u_product(product: _Floats, diagonals: _Floats, traces: _Floats, n: int) -> _Floats:
    """⟨K̃, L̃⟩ from ⟨HKH, HLH⟩, the inner product of their diagonals and the product of traces."""

# pairwise/

class Job(IntEnum):
    PLAIN = ...
    SQUARES = ...
    ANOVA = ...
    ANOVA_SQUARES = ...

def sum_pairs(
    job: Job,
    inputs: _Packed,
    outputs: _Packed,
    rows: slice,
    columns: slice,
    with_diagonal: bool,
    by_column: bool,
) -> _Floats:
    """(operands, outputs, columns or 1), over one rectangle."""

# sorted/

CELL: int
WINDOW: int
BUMP_SPACING: float

class Layout(IntEnum):
    BUMPS = ...
    LEVELS = ...
    VALUES = ...
    DENSE = ...

class Factor(NamedTuple):
    layout: Layout
    records: _Floats
    mean: _Floats
    rows: _Floats

class _Running(Protocol):
    @property
    def rate(self) -> float: ...
    @property
    def table(self) -> _Floats: ...

def sort(values: _Floats) -> tuple[_Indices, _Floats]:
    """The stable argsort of each row, and the sorted rows."""

def unsort(values: _Floats, order: _Indices) -> _Floats: ...
def mid_ranks(ascending: _Floats) -> _Floats: ...
def deviations(ascending: _Floats) -> _Floats: ...
def trimmed_deviations(ascending: _Floats) -> _Floats: ...
def median_distances(ascending: _Floats) -> _Floats: ...
def extremes(rows: _Floats) -> _Floats:
    """(2, d), of an (n, d) array; NaN for a column that is not all finite."""

def running_sums(
    ascending: _Floats, running: _Running, squared: _Running, checkpoint: _Checkpoint
) -> tuple[_Floats, _Floats, _Floats]:
    """The arguments of `centre`, and so does `gaussian_sums`."""

def gaussian_sums(
    ascending: _Floats, checkpoint: _Checkpoint
) -> tuple[_Floats, _Floats, _Floats]: ...
def make_factor(
    layout: Layout,
    ascending: _Floats,
    order: _Indices,
    diagonal: _Floats,
    rows: _Floats | None,
    checkpoint: _Checkpoint,
) -> Factor:
    """Of one variable. Only a dense factor takes `rows`, a whole number of cells wide."""

def sweep(
    running: _Running | None,
    ascending: _Floats,
    order: _Indices,
    diagonal: _Floats,
    factor: Factor,
    checkpoint: _Checkpoint,
) -> _Floats:
    """(2, rows): ⟨HKH, HLH⟩, and the inner product of their diagonals. None is the Gaussian."""

def concordant_sum(
    of_x: _Running,
    of_y: _Running,
    x: _Floats,
    rank: _Indices,
    sorted_y: _Floats,
    checkpoint: _Checkpoint,
) -> float:
    """Σ K_ab L_ab over the pairs in which one run comes before the other in both x and y."""

# fourier/ and surface/

VECTORS: int

class Quantity(IntEnum):
    COSINES = ...
    SINES = ...
    JACOBIANS = ...
    PSEUDO_GRADIENTS = ...

def fill_waves(
    quantity: Quantity,
    weights: _Floats,
    bias: _Floats,
    amplitude: float,
    x: _Floats,
    gradients: _Floats | None,
    out: _Floats,
) -> None:
    """`out` is flat. Only pseudo-gradients read the (n, q, d) gradients."""

def normal_product(p: _Floats, vectors: _Floats) -> _Floats:
    """p.T @ (p @ vectors), for VECTORS columns."""

def radial(functions: _Floats, rows: _Floats, columns: _Floats) -> _Floats:
    """(functions, rows, columns), of the distances between two sets of points.

    A function is the four coefficients of `Radial` in src/surface/radial.pxd.
    """

def with_slopes(
    radials: _Floats,
    overlaps: _Floats,
    rows: _Floats,
    sloped_rows: int,
    columns: _Floats,
    sloped_columns: int,
) -> _Floats:
    """The covariances of values and derivatives. `rows` and `columns` are (directions, points)."""

class _Process(Protocol):
    @property
    def centre(self) -> _Floats: ...
    @property
    def metric(self) -> _Floats: ...
    @property
    def landmarks(self) -> _Floats: ...
    @property
    def limits(self) -> _Floats: ...
    @property
    def coefficients(self) -> _Floats: ...
    @property
    def pulls(self) -> _Floats: ...

def surface_mean(x: _Floats, process: _Process, value_and_slope: _Floats) -> _Floats:
    """Of a `GaussianProcess` without its level, at points that have been warped."""

# design/ and levels/, whose 2-D arrays are (n, d) unless they are called columns

LEVELS: int
SHEET: int

def hash_rows(rows: _Floats, first_column: int = 0) -> NDArray[np.uint64]:
    """The sum of a hash of each value and its column, numbered from `first_column`."""

def count_agreements(columns: _Floats) -> tuple[_Floats, _Floats]:
    """How many pairs of runs agree in 0, 1, ... d columns, and how many in each column.

    Pairs that agree in half of the columns or fewer are left out of the first.
    """

def find_levels(rows: _Floats, edges: _Floats) -> NDArray[np.uint8]:
    """How many of its column's (d, LEVELS) ascending edges lie at or below each value."""

def sum_modes(
    tables: _Floats, columns: _Indices, levels: NDArray[np.uint8], weights: _Floats
) -> _Floats:
    """(sheets, weights, SHEET): Σ tables[s, levels[a, columns[s]]] · weights[w, a] over runs a."""

CELLS: int
PLACE_BITS: int
LAST_PLACE: int
SEARCHED: int
SCALE: np.dtype[np.void]

def code_values(scales: NDArray[np.void], columns: _Floats, codes: NDArray[np.uint16]) -> bool:
    """Fills the (d, n) codes of src/levels/counts.pxd. False if a value is missing."""

def count_levels(
    codes: NDArray[np.uint16],
    labels: NDArray[np.int64],
    starts: _Indices,
    y_levels: NDArray[np.uint16],
    table: NDArray[np.int64],
    places: NDArray[np.int64] | None,
) -> None:
    """Adds the first len(y_levels) runs to a table that has column j's rows from starts[j] on."""
