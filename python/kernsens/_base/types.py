"""Type aliases.

Shape letters everywhere: n runs, d inputs, q outputs, D Fourier features.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Data: TypeAlias = Any  # an array, a memory map, nested lists, a dict of columns or a data frame
Seed: TypeAlias = int | np.integer[Any] | np.random.SeedSequence | np.random.Generator | None
Workers: TypeAlias = int | Executor | None
Progress: TypeAlias = bool | Callable[[str, int, int], object] | None
