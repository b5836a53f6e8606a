"""Functions of a distance r that are a Gaussian plus a polynomial times an exponential.

Mixtures of the Gaussian and Matern 5/2 kernels have this form, and so do their derivatives.
"""

from kernels.formulas cimport capped, gaussian
from simd.elementary cimport vexp
from simd.registers cimport splat, vec, vsqrt


cdef enum:
    REGISTERS = 4  # of points at a time, to keep several exponentials in flight

# gaussian exp(-r^2 / 2) + (constant + linear s + square s^2) exp(-s), for s = sqrt(5) r
cdef struct Radial:
    double gaussian
    double constant
    double linear
    double square

# What all such functions share, at REGISTERS registers of distances.
cdef struct Decays:
    vec gaussian[REGISTERS]
    vec s[REGISTERS]
    vec exponential[REGISTERS]


cdef inline bint is_rough(const Radial* f) noexcept nogil:
    return f.constant != 0 or f.linear != 0 or f.square != 0


cdef inline void find_decays(
    const vec* point, const double* other, Py_ssize_t k, bint rough, Decays* out
) noexcept nogil:
    """Between other[k] and the points point[k][REGISTERS]."""
    cdef vec squares[REGISTERS]
    cdef vec gap
    cdef Py_ssize_t j, r
    for r in range(REGISTERS):
        squares[r] = splat(0.0)
    for j in range(k):
        for r in range(REGISTERS):
            gap = point[j * REGISTERS + r] - other[j]
            squares[r] += gap * gap
    for r in range(REGISTERS):
        out.gaussian[r] = gaussian(squares[r])
    if rough:
        for r in range(REGISTERS):
            out.s[r] = capped(vsqrt(5.0 * squares[r]))
            out.exponential[r] = vexp(-out.s[r])


cdef inline vec radial(const Radial* f, const Decays* at, Py_ssize_t r, bint rough) noexcept nogil:
    if not rough:
        return f.gaussian * at.gaussian[r]
    cdef vec s = at.s[r]
    cdef vec factor = f.constant + s * (f.linear + s * f.square)
    return f.gaussian * at.gaussian[r] + factor * at.exponential[r]
