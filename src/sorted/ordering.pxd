from libc.stdint cimport uint64_t


cdef extern void make_keys "PER_ISA(make_keys)"(
    const double* x, Py_ssize_t n, uint64_t* keys
) noexcept nogil

cdef extern bint finish_sort "PER_ISA(finish_sort)"(
    const double* x, Py_ssize_t n, Py_ssize_t* order, double* ascending
) noexcept nogil

cdef extern void unsort "PER_ISA(unsort)"(
    const double* values, const Py_ssize_t* order, Py_ssize_t n, double* out
) noexcept nogil

cdef extern void mid_ranks "PER_ISA(mid_ranks)"(
    const double* ascending, Py_ssize_t n, double* out
) noexcept nogil
