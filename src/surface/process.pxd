"""A fitted Gaussian process with r landmarks and k inputs.

At the point u = (x - centre) metric, with v = u - landmarks[l], its mean is the sum over l of
coefficients[l] value(|v|) + (pulls[l] . v) slope(|v|). The first `pulled` landmarks have pulls.
"""

from simd.registers cimport SPARE
from surface.radial cimport REGISTERS, Radial


cdef struct Process:
    const double* centre  # [d]
    const double* metric  # [d][k]
    const double* landmarks  # [r][k]
    const double* limits  # [2][k]: the least and greatest u
    const double* coefficients  # [r]
    const double* pulls  # [pulled][k]
    Radial value
    Radial slope
    Py_ssize_t r
    Py_ssize_t pulled
    Py_ssize_t d
    Py_ssize_t k


cdef inline Py_ssize_t surface_workspace(const Process* p) noexcept nogil:
    return ((p.d + p.k) * REGISTERS + 1) * SPARE
