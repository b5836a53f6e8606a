cdef inline Py_ssize_t extremes_width(Py_ssize_t n, Py_ssize_t d) noexcept nogil:
    """Several rows are read as one of at least 64 values, so that few columns fill the registers.
    The workspace of `extremes` has three such rows."""
    return d * min(n, (64 + d - 1) // d)


cdef extern double deviation "PER_ISA(deviation)"(
    const double* x, Py_ssize_t n, double* unused
) noexcept nogil

cdef extern double trimmed_deviation "PER_ISA(trimmed_deviation)"(
    const double* x, Py_ssize_t n, double* spare
) noexcept nogil

cdef extern double median_distance "PER_ISA(median_distance)"(
    const double* x, Py_ssize_t n, double* unused
) noexcept nogil

cdef extern void extremes "PER_ISA(extremes)"(
    const double* x, Py_ssize_t n, Py_ssize_t d, double* out, double* workspace
) noexcept nogil
