from fourier.waves cimport Quantity, Waves


cdef extern Py_ssize_t fourier_workspace "PER_ISA(fourier_workspace)"(
    Quantity quantity, Py_ssize_t count, Py_ssize_t d
) noexcept nogil

cdef extern void pseudo_gradients "PER_ISA(pseudo_gradients)"(
    const Waves* f, const double* x, const double* gradients, Py_ssize_t n, Py_ssize_t q,
    double* out, double* workspace,
) noexcept nogil
