from fourier.waves cimport Quantity, Waves


cdef extern void evaluate_waves "PER_ISA(evaluate_waves)"(
    const Waves* f, Quantity quantity, const double* x, Py_ssize_t n, double* out, double* workspace
) noexcept nogil
