from surface.process cimport Process


cdef extern void surface_mean "PER_ISA(surface_mean)"(
    const Process* p, const double* x, Py_ssize_t n, double* out, double* workspace
) noexcept nogil
