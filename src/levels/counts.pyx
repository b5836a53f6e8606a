"""Codes values by their levels, and counts each input's level against an output's."""

from libc.math cimport fabs
from libc.stdint cimport int32_t
from simd.registers cimport prefetch


cdef enum:
    STRIP = 256  # rows, whose values stay in cache while each column's scale comes in turn
    LINE = 8  # doubles in a cache line

cdef extern from "<float.h>":
    const double DBL_MAX


cdef inline double clamped(double value, double most) noexcept nogil:
    """NaN gives 0."""
    value = value if value > 0 else 0.0
    return value if value < most else most


cdef inline int32_t level_above(const Scale* scale, double value, int32_t level) noexcept nogil:
    """By bisection, for a cell that holds several edges."""
    cdef int32_t step = 128
    while step:
        level += step * (scale.edges[min(level + step, 256)] <= value)
        step //= 2
    return level


cdef inline bint code_numbers(
    const Scale* scale, double* values, int n, uint16_t* codes
) noexcept nogil:
    """The first and last loops are vectorised. No sum follows a product, which could be fused."""
    cdef int32_t levels[STRIP]
    cdef int32_t level, finite = True
    cdef double value, low = scale.low, cells_per_unit = scale.cells_per_unit
    cdef int a
    for a in range(n):
        finite &= fabs(values[a]) <= DBL_MAX
        levels[a] = <int32_t>clamped((values[a] - low) * cells_per_unit, CELLS - 1)
    if not finite:
        return False
    for a in range(n):
        value, level = values[a], scale.firsts[levels[a]]
        level += scale.edges[level + 1] <= value
        if scale.edges[level + 1] <= value:
            level = level_above(scale, value, level)
        levels[a], values[a] = level, (value - scale.edges[level]) * scale.densities[level]
    for a in range(n):
        codes[a] = (levels[a] << PLACE_BITS) + (
            (<int32_t>clamped(values[a], 2 * LAST_PLACE) + 1) >> 1
        )
    return True


cdef inline bint code_labels(
    const Scale* scale, const double* values, int n, uint16_t* codes
) noexcept nogil:
    cdef int32_t known = True
    cdef double last = scale.labels - 1
    cdef int a
    for a in range(n):
        known &= (values[a] >= 0) & (values[a] <= last)
        codes[a] = <int32_t>clamped(values[a], last)
    return known


cdef bint code_values(
    const Scale* scales, const double* x, Py_ssize_t n, Py_ssize_t d, Py_ssize_t row_step,
    Py_ssize_t column_step, uint16_t* codes, Py_ssize_t codes_step,
) noexcept nogil:
    """Fills codes[d][n], or stops at a missing value and returns False. Steps count elements."""
    cdef double values[STRIP]
    cdef Py_ssize_t first, a, j, count
    cdef const double* column
    cdef const double* ahead
    cdef uint16_t* own
    for first from 0 <= first < n by STRIP:
        count = min(n - first, STRIP)
        for j in range(d):
            column, own = x + first * row_step + j * column_step, codes + j * codes_step + first
            if first + 2 * STRIP <= n:  # this column's share of the next strip, as it lies
                ahead = column + STRIP * row_step + j * (STRIP - 1) * (column_step == 1)
                for a from 0 <= a < STRIP by LINE:
                    prefetch(ahead + a)
            for a in range(count):
                values[a] = column[a * row_step]
            if scales[j].labels:
                if not code_labels(scales + j, values, count, own):
                    return False
            elif not code_numbers(scales + j, values, count, own):
                return False
    return True


cdef void count_pairs_of_levels(
    const uint16_t* x, bint labels, const uint16_t* y_levels, Py_ssize_t n, Py_ssize_t width,
    int64_t* table, int64_t* places,
) noexcept nogil:
    """Adds to table[level of x][width], and unless it is NULL, x's places to places[level]."""
    cdef Py_ssize_t a, level
    cdef int shift = 0 if labels else PLACE_BITS
    if labels or not places:
        for a in range(n):
            table[(x[a] >> shift) * width + y_levels[a]] += 1
        return
    for a in range(n):
        level = x[a] >> PLACE_BITS
        table[level * width + y_levels[a]] += 1
        places[level] += x[a] & LAST_PLACE
