"""Kernel matrices that are never stored, and the formulas that make a few entries at a time.

A matrix is a short list of terms. A term is weight * formula(x_a, x_b) + offset_a + offset_b on
one column of data, already divided by its bandwidth. Offsets are how a matrix gets centred.

The data are packed as [run // BLOCK][slot][run % BLOCK], so that all that a tile needs of its
runs is contiguous. A term's first slot holds its offsets, and the next ones its values.
"""

from simd.elementary cimport vexp, vlog
from simd.registers cimport equal, keep, less, load, splat, vabs, vec, vmax, vmin
from kernels.bernoulli cimport Bernoulli, bernoulli, sobolev_distance_part


cdef enum:
    BLOCK = 8  # a tile is one block of runs a, by LANES runs b

cdef enum Formula:
    NOTHING
    GAUSSIAN  # of `size` columns
    LAPLACE
    MATERN32
    MATERN52
    RATIONAL
    PRODUCT
    POWER  # -|x - x'|^exponent / 2
    MAXIMUM  # -max(x, x'): Sobolev 1 and Distance(1), up to offsets
    EQUAL
    SOBOLEV  # the zero-mean part, of order `size`

cdef enum Join:  # how term t joins the matrix, which is a product of factors
    START  # begin a new factor with t
    TIMES  # factor * t
    COMPOSE  # (1 + factor)(1 + t) - 1
    PLUS  # factor + t
    SHIFT  # the whole product so far + t

cdef struct Term:
    int formula
    int join
    int slot
    int size
    double weight
    double exponent

cdef struct Matrices:
    const Term* terms
    const Py_ssize_t* starts  # matrix i has the terms from starts[i] up to starts[i + 1]
    Py_ssize_t count
    Py_ssize_t slots
    const double* rows  # packed data of the runs a
    const double* columns  # and of the runs b


cdef inline const double* run_in(
    const double* data, Py_ssize_t slots, Py_ssize_t run
) noexcept nogil:
    return data + (run // BLOCK) * slots * BLOCK + run % BLOCK


cdef inline vec scaled_distance(double x, vec z, double factor) noexcept nogil:
    """Capped where exp(-r) is zero anyway, so that a polynomial in r stays finite."""
    return vmin(vabs(x - z) * factor, splat(1e3))


cdef inline vec formula_at(
    int formula, const Term* term, const double* a, const double* b
) noexcept nogil:
    cdef double x = a[BLOCK]
    cdef vec z = load(b + BLOCK)
    cdef vec r
    if formula == GAUSSIAN:
        return vexp((x - z) * (x - z) * -0.5)
    elif formula == LAPLACE:
        return vexp(-vabs(x - z))
    elif formula == MATERN32:
        r = scaled_distance(x, z, 1.7320508075688772)
        return (1.0 + r) * vexp(-r)
    elif formula == MATERN52:
        r = scaled_distance(x, z, 2.23606797749979)
        return (1.0 + r * (1.0 + r * (1.0 / 3.0))) * vexp(-r)
    elif formula == RATIONAL:
        return splat(1.0) / (1.0 + (x - z) * (x - z))
    elif formula == PRODUCT:
        return x * z
    elif formula == POWER:
        r = vabs(x - z)
        return keep(less(splat(0.0), r), -0.5 * vexp(term.exponent * vlog(r)))
    elif formula == MAXIMUM:
        return -vmax(splat(x), z)
    elif formula == EQUAL:
        return keep(equal(splat(x), z), splat(1.0))
    return splat(0.0)


cdef inline vec finish(
    const Term* term, vec value, const double* a, const double* b
) noexcept nogil:
    return term.weight * value + (a[0] + load(b))


cdef inline void plain_tile(
    int formula, const Term* term, const double* a, const double* b, vec* out
) noexcept nogil:
    """Callers pass `formula` as a constant, which removes the branches from the loop."""
    cdef int r
    for r in range(BLOCK):
        out[r] = finish(term, formula_at(formula, term, a + r, b), a + r, b)


cdef inline void radial_tile(
    const Term* term, const double* a, const double* b, vec* out
) noexcept nogil:
    """A product of Gaussian kernels costs one exponential."""
    cdef Py_ssize_t j
    cdef int r
    cdef vec gap
    for r in range(BLOCK):
        out[r] = splat(0.0)
    for j in range(1, term.size + 1):
        for r in range(BLOCK):
            gap = a[j * BLOCK + r] - load(b + j * BLOCK)
            out[r] += gap * gap
    for r in range(BLOCK):
        out[r] = finish(term, vexp(out[r] * -0.5), a + r, b)


cdef inline void sobolev_tile(
    const Bernoulli table, int order, const Term* term, const double* a, const double* b, vec* out
) noexcept nogil:
    cdef vec z = load(b + BLOCK)
    cdef int j, r
    for r in range(BLOCK):
        out[r] = sobolev_distance_part(table, order, a[BLOCK + r] - z)
    for j in range(1, order + 1):
        for r in range(BLOCK):
            out[r] += bernoulli(table, j, splat(a[BLOCK + r])) * bernoulli(table, j, z)
    for r in range(BLOCK):
        out[r] = finish(term, out[r], a + r, b)
