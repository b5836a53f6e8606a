"""Random Fourier features c cos(W x + b), as the loops and the C API see them."""

cdef struct Waves:
    const double* weights  # (count, d)
    const double* bias
    Py_ssize_t count
    Py_ssize_t d
    double scale  # c

cdef enum Part:
    COSINES  # the features
    SINES  # -c sin(W x + b): row j of the Jacobian is this times row j of W
    JACOBIANS
    PSEUDO_GRADIENTS

cdef struct WaveLoops:  # how the C API reaches the instruction set that was chosen at import
    Py_ssize_t (*workspace)(Part, Py_ssize_t, Py_ssize_t) noexcept nogil
    void (*evaluate)(
        const Waves*, Part, const double*, const double*, Py_ssize_t, Py_ssize_t, double*, double*
    ) noexcept nogil
