"""Codes values by their levels, and counts each input's level against an output's."""

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset
from simd.registers cimport LANES, lane_sum, load, prefetch, splat, store, vec, vmax, vmin


cdef enum:
    STRIP = 256  # rows, whose values stay in cache while each column's scale comes in turn
    LINE = 8  # doubles in a cache line
    NEAR_CELLS = 32768  # of a table in two bytes a cell, which mostly stays in the nearest cache


cdef inline void search(
    const Scale* scale, const double* values, const int32_t* rows, int count, uint16_t* codes
) noexcept nogil:
    """Codes some rows by bisection, side by side so that none waits on its own loads.

    No sum follows a product: only some processors would fuse the two, and so round otherwise.
    """
    cdef Py_ssize_t levels[STRIP]
    cdef Py_ssize_t k, step = scale.first_step
    cdef double halves
    for k in range(count):
        levels[k] = codes[rows[k]] - SEARCHED
    while step:
        for k in range(count):
            levels[k] += step * (scale.edges[min(levels[k] + step, 256)] <= values[rows[k]])
        step //= 2
    for k in range(count):
        halves = (values[rows[k]] - scale.edges[levels[k]]) * scale.densities[levels[k]]
        halves = min(halves if halves > 0 else 0.0, 2 * LAST_PLACE)
        codes[rows[k]] = (levels[k] << PLACE_BITS) + ((<int32_t>halves + 1) >> 1)


cdef inline bint code_numbers(
    const Scale* scale, const double* values, int n, uint16_t* codes
) noexcept nogil:
    cdef double scaled[STRIP]
    cdef int32_t cells[STRIP]
    cdef int32_t rows[STRIP]
    cdef vec value, zeros = splat(0.0), low = splat(scale.low), factor = splat(scale.cells_per_unit)
    cdef Py_ssize_t a, count = 0
    cdef uint16_t code
    for a from 0 <= a < n by LANES:
        value = load(values + a)
        zeros += value - value
        store(scaled + a, vmin(vmax((value - low) * factor, splat(0.0)), splat(CELLS - 1)))
    if lane_sum(zeros) != 0:
        return False
    for a in range(n):
        cells[a] = <int32_t>scaled[a]
    for a in range(n):
        codes[a] = code = scale.codes[cells[a]]
        if code >= SEARCHED:
            rows[count] = a
            count += 1
    if count:
        search(scale, values, rows, count, codes)
    return True


cdef inline bint code_labels(
    const Scale* scale, const double* values, int n, uint16_t* codes
) noexcept nogil:
    cdef Py_ssize_t a
    for a in range(n):
        if not 0 <= values[a] < scale.labels:
            return False
        codes[a] = <uint16_t>values[a]
    return True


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
        memset(values, 0, sizeof(values))
        for j in range(d):
            column, own = x + first * row_step + j * column_step, codes + j * codes_step + first
            # This column's share of the next strip, in the order in which that lies in memory.
            ahead = column + count * row_step + j * (STRIP - 1) * (column_step == 1)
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
    const uint16_t* x, Py_ssize_t height, bint labels, const uint16_t* y_levels, Py_ssize_t width,
    Py_ssize_t n, int64_t* table, int64_t* places,
) noexcept nogil:
    """Adds up to MOST_COUNTED runs to table[height][width], and any places to places[height]."""
    cdef uint16_t near[NEAR_CELLS]
    cdef uint32_t near_places[256]
    cdef Py_ssize_t a, level, cells = height * width
    cdef int shift = 0 if labels else PLACE_BITS
    if labels or cells > NEAR_CELLS:
        for a in range(n):
            table[(x[a] >> shift) * width + y_levels[a]] += 1
        for a in range(n if places and not labels else 0):
            places[x[a] >> PLACE_BITS] += x[a] & LAST_PLACE
        return
    memset(near, 0, cells * sizeof(uint16_t))
    memset(near_places, 0, sizeof(near_places))
    for a in range(n):
        level = x[a] >> PLACE_BITS
        near[level * width + y_levels[a]] += 1
        near_places[level] += x[a] & LAST_PLACE
    for a in range(cells):
        table[a] += near[a]
    for level in range(height if places else 0):
        places[level] += near_places[level]
