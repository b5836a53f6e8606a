"""A fitted Gaussian process with r landmarks, k inputs and q outputs.

Its mean at x is level + sum_l coefficients[l] exp(-|u - landmarks[l]|^2 / 2), for the point
u = (x - centre) metric.
"""

from simd.registers cimport SPARE


cdef enum:
    REGISTERS = 4  # of points at a time, to keep several exponentials in flight

cdef struct Process:
    const double* centre  # [k]
    const double* metric  # [k][k]
    const double* landmarks  # [r][k]
    const double* coefficients  # [r][q]
    const double* level  # [q]
    Py_ssize_t r
    Py_ssize_t k
    Py_ssize_t q


cdef inline Py_ssize_t surface_workspace(const Process* p) noexcept nogil:
    return ((2 * p.k + p.q) * REGISTERS + 2 * p.k + 1) * SPARE
