from loops cimport Loops


cdef extern double sobolev "ks_sobolev_at"(int order, double x, double z) noexcept nogil

cdef extern Py_ssize_t workspace_size "ks_gram_size"(Py_ssize_t n, Py_ssize_t m) noexcept nogil

cdef extern int gram "ks_gram_with"(
    const Loops* loops, int kernel, double parameter, const double* x, Py_ssize_t n,
    const double* z, Py_ssize_t m, double* out, double* workspace,
) noexcept nogil
