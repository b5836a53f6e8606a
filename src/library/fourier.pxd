from fourier.waves cimport Quantity, Waves
from loops cimport Loops


cdef extern Py_ssize_t workspace_size "ks_fourier_size"(
    const Loops* loops, Py_ssize_t count, Py_ssize_t d
) noexcept nogil

# Only pseudo-gradients read gradients[n][q][d]; the others take q = 1.
cdef extern int evaluate "ks_fourier_with"(
    const Loops* loops, Quantity quantity, Waves f, const double* x, Py_ssize_t n,
    const double* gradients, Py_ssize_t q, double* out, double* workspace,
) noexcept nogil
