from simd.registers cimport SPARE


cdef enum:
    VECTORS = 8  # that are multiplied at once


cdef inline Py_ssize_t normal_workspace(Py_ssize_t count) noexcept nogil:
    return 2 * count * VECTORS + SPARE


cdef extern void normal_product "PER_ISA(normal_product)"(
    const double* p, Py_ssize_t n, Py_ssize_t count, const double* vectors, double* out,
    double* workspace,
) noexcept nogil
