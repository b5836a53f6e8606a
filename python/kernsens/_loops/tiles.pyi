from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from kernsens._base.types import Floats, Indices

_Packed: TypeAlias = tuple[NDArray[np.void], Indices, Floats, Floats]

BERNOULLI: Floats
CODES: dict[str, int]
LOOPS: object
TERM: np.dtype[np.void]

def gram(matrices: _Packed, out: Floats) -> None: ...
def diagonals(matrices: _Packed, out: Floats) -> None: ...
def pair_sums(
    job: int,
    inputs: _Packed,
    outputs: _Packed,
    rows: slice,
    columns: slice,
    diagonal: float,
    by_column: bool,
) -> Floats: ...
