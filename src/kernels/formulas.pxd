"""The formula of every kernel, on values that have been shifted and divided by the bandwidth.

A kernel is weight * pair(x, x') + own(x) + own(x'). Centring removes the own parts, so most sums
leave them out. A formula has at most one parameter.
"""

from kernels.bernoulli cimport bernoulli
from libc.math cimport NAN, fabs, pow
from simd.elementary cimport vexp, vlog
from simd.registers cimport equal, keep, less, splat, vabs, vec, vmax, vmin, vsqrt


cpdef enum Formula:
    ZERO
    PRODUCT
    EQUAL
    POWER  # the parameter is the exponent
    SOBOLEV  # the parameter is the order, and x is centred on 1/2
    MAXIMUM  # which `is_maximum` puts in place of the last two
    # The stationary kernels:
    GAUSSIAN
    LAPLACE
    MATERN32
    MATERN52
    RATIONAL_QUADRATIC
    INVERSE_MULTIQUADRIC


cdef inline bint is_stationary(int formula) noexcept nogil:
    return formula >= GAUSSIAN


cdef inline void stationary(int formula, vec* r, int count) noexcept nogil:
    """Replace some distances r = |x - x'| by the kernel. Each loop is unrolled and interleaved."""
    cdef vec s
    cdef int i
    if formula == GAUSSIAN:
        for i in range(count):
            r[i] = gaussian(r[i] * r[i])
    elif formula == LAPLACE:
        for i in range(count):
            r[i] = vexp(-r[i])
    elif formula == MATERN32:
        for i in range(count):
            s = capped(1.7320508075688772 * r[i])  # sqrt(3) r
            r[i] = (1.0 + s) * vexp(-s)
    elif formula == MATERN52:
        for i in range(count):
            s = capped(2.23606797749979 * r[i])  # sqrt(5) r
            r[i] = (1.0 + s * (1.0 + s * (1.0 / 3.0))) * vexp(-s)
    elif formula == RATIONAL_QUADRATIC:
        for i in range(count):
            r[i] = splat(1.0) / (1.0 + r[i] * r[i])
    elif formula == INVERSE_MULTIQUADRIC:
        for i in range(count):
            r[i] = splat(1.0) / vsqrt(1.0 + r[i] * r[i])
    else:  # without this the distances would have to be kept, on the stack
        for i in range(count):
            r[i] = splat(NAN)


cdef inline vec gaussian(vec squared_distance) noexcept nogil:
    return vexp(-0.5 * squared_distance)


cdef inline vec capped(vec s) noexcept nogil:
    """Where exp(-s) is zero anyway, so that a polynomial in s stays finite."""
    return vmin(s, splat(1e3))


cdef inline vec pair(int formula, double parameter, double x, vec z) noexcept nogil:
    """Of the kernels that aren't stationary. Callers pass a constant, which removes the tests."""
    cdef vec r = vabs(x - z)
    if formula == PRODUCT:
        return x * z
    elif formula == EQUAL:
        return keep(equal(splat(x), z), splat(1.0))
    elif formula == POWER:
        return keep(less(splat(0.0), r), -0.5 * vexp(parameter * vlog(r)))
    elif formula == MAXIMUM:
        return -vmax(splat(x), z)
    return splat(0.0)


cdef inline void sobolev(int order, const double* x, vec z, vec* out, int count) noexcept nogil:
    """sum_j B_j(x) B_j(z) / j!^2 + (-1)^(order + 1) B_2order(|x - z|) / (2 order)!, for some x."""
    cdef int i, j
    for i in range(count):
        out[i] = bernoulli(2 * order, vabs(x[i] - z) - 0.5) * (1.0 if order % 2 else -1.0)
    for j in range(1, order + 1):
        for i in range(count):
            out[i] += bernoulli(j, splat(x[i])) * bernoulli(j, z)


cdef inline bint is_maximum(int formula, double parameter) noexcept nogil:
    """Whether the pair part is -|x - x'| / 2, which is x / 2 + x' / 2 - max(x, x').

    That is cheap enough to recompute rather than store, which the default ANOVA relies on.
    """
    return (formula == POWER or formula == SOBOLEV) and parameter == 1


cdef inline double own(int formula, double parameter, double weight, double x) noexcept nogil:
    if formula == POWER:
        return weight * (fabs(x) if parameter == 1 else pow(fabs(x), parameter)) / 2
    if formula == SOBOLEV:  # half of its constant 1, and at order 1 what is left of k
        return 0.5 + (weight * (x * x / 2 + 1.0 / 24) if parameter == 1 else 0.0)
    return 0.0
