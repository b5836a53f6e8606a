from kernels.matrices cimport Matrices
from simd.registers cimport vec


# out[r] = matrix i at row a + r and the columns from b on. `a` and `height` are whole packs.
cdef extern void evaluate_strip "PER_ISA(evaluate_strip)"(
    const Matrices* m, Py_ssize_t i, Py_ssize_t a, Py_ssize_t b, Py_ssize_t height, vec* out
) noexcept nogil


cdef extern void fill_gram "PER_ISA(fill_gram)"(
    const Matrices* m, Py_ssize_t i, Py_ssize_t rows, Py_ssize_t columns, double* out
) noexcept nogil

cdef extern void fill_diagonal "PER_ISA(fill_diagonal)"(
    const Matrices* m, Py_ssize_t i, Py_ssize_t n, double* out
) noexcept nogil
