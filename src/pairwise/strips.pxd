from pairwise.pairs cimport Job, Pairs
from simd.registers cimport vec


cdef extern Py_ssize_t strip_registers "PER_ISA(strip_registers)"(
    Job job, Py_ssize_t d, Py_ssize_t q
) noexcept nogil

# Add to sums[operand][output] the first `rows` rows of the register of columns at b.
cdef extern void add_strips "PER_ISA(add_strips)"(
    const Pairs* p, Py_ssize_t rows, Py_ssize_t b, vec* sums, vec* scratch
) noexcept nogil
