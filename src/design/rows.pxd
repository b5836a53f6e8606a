from libc.stdint cimport uint64_t


cdef extern void hash_rows "PER_ISA(hash_rows)"(
    const double* x, Py_ssize_t n, Py_ssize_t d, Py_ssize_t first_column, uint64_t* hashes
) noexcept nogil

cdef extern void count_agreements "PER_ISA(count_agreements)"(
    const double* columns, Py_ssize_t n, Py_ssize_t d, double* pairs, double* ties,
    double* workspace,
) noexcept nogil
