from simd.registers cimport SPARE
from sorted.running cimport Running
from watch cimport Watch


cdef enum:
    WAY_BITS = 3
    WAYS = 1 << WAY_BITS


cdef inline Py_ssize_t quadrant_workspace(
    Py_ssize_t n, Py_ssize_t k_states, Py_ssize_t l_states
) noexcept nogil:
    """Two copies of each run's x, y and rank, and the running sums. It needn't be zeroed."""
    return 6 * n + k_states * l_states * WAYS + SPARE


cdef extern double concordant_sum "PER_ISA(concordant_sum)"(
    const Running* k, const Running* l, const double* x, const Py_ssize_t* rank,
    const double* sorted_y, Py_ssize_t n, double* workspace, Watch* watch,
) noexcept nogil
