"""What the steps of a computation take on one core, in seconds. bench/costs.py measures them.

They choose among routes, size tasks and decide whether threads are worth starting. A factor of two
off costs little, since where two routes are that close either will do.
"""

from typing import NamedTuple

from kernsens._core import ISA


class Costs(NamedTuple):
    arithmetic: float  # a multiply-add in the core's loops
    exponential: float  # an entry of a Gaussian kernel matrix, or a cosine
    blas: float  # a multiply-add in a matrix product
    # These hardly depend on the instruction set:
    stream: float = 5e-10  # reading or writing a value in order
    gather: float = 4e-9  # fetching a value out of order
    sort: float = 2e-8  # a value's share of a sort
    call: float = 3e-5  # a step in Python that makes a few arrays


COSTS = {
    "avx512": Costs(arithmetic=2.5e-11, exponential=4e-10, blas=2e-11),  # blas: scaled from AVX2
    "avx2": Costs(arithmetic=5.6e-11, exponential=1.2e-9, blas=6e-11),
    "baseline": Costs(arithmetic=1.3e-10, exponential=3.5e-9, blas=6e-11),
}[ISA]
