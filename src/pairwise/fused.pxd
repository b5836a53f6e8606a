from kernels.matrices cimport Matrices
from pairwise.pairs cimport Pairs
from simd.registers cimport vec


cdef extern Py_ssize_t fused_registers "PER_ISA(fused_registers)"(Py_ssize_t d) noexcept nogil

cdef extern void prepare_fused "PER_ISA(prepare_fused)"(
    const Matrices* inputs, vec* scratch
) noexcept nogil

# As `add_strips`, on scratch that has been prepared.
cdef extern void add_fused "PER_ISA(add_fused)"(
    const Pairs* p, Py_ssize_t rows, Py_ssize_t b, vec* sums, vec* scratch
) noexcept nogil
