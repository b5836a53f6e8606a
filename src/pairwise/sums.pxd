from pairwise.pairs cimport Job, Pairs


cdef extern Py_ssize_t pair_workspace "PER_ISA(pair_workspace)"(
    Job job, Py_ssize_t d, Py_ssize_t q, bint by_column
) noexcept nogil

cdef extern void sum_pairs "PER_ISA(sum_pairs)"(
    const Pairs* p, double* out, double* workspace
) noexcept nogil
