from simd.registers cimport SPARE
from sorted.bumps cimport MOST_TERMS, WINDOW
from sorted.factors cimport Factor
from sorted.running cimport Running
from sorted.samples cimport Sorted
from watch cimport Watch


cdef inline Py_ssize_t sweep_workspace(const Running* kernel, const Factor* factor) noexcept nogil:
    """Sums of rows, each with one more register; and for the Gaussian kernel a row of flags."""
    cdef Py_ssize_t rows = kernel.states if kernel else WINDOW + MOST_TERMS + 1
    return rows * (factor.size + SPARE) + SPARE


cdef extern void sweep "PER_ISA(sweep)"(
    const Running* kernel, const Sorted* s, const Factor* factor, double* out, double* workspace,
    Watch* watch,
) noexcept nogil
