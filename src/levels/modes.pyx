"""Rounds columns to a few levels, and sums functions of those levels against weights."""

from simd.registers cimport LANES, load, splat, store, vec


cdef enum:
    SEARCHES = 16  # at a time, so that none waits on its own loads
    STRIP = 256  # rows, whose values stay in cache while each column's edges come in turn
    WEIGHTS = 4  # at a time, whose sums fit in registers
    PARTS = SHEET // LANES


cdef void find_levels(
    const double* x, Py_ssize_t n, Py_ssize_t d, const double* edges, uint8_t* out
) noexcept nogil:
    """out[n][d]: how many of its column's ascending edges[d][LEVELS] lie at or below each value."""
    cdef Py_ssize_t first, a, i, j, step
    cdef Py_ssize_t level[SEARCHES]
    cdef double value[SEARCHES]
    cdef const double* own
    for first from 0 <= first < n by STRIP:
        for j in range(d):
            own = edges + j * LEVELS
            for a from first <= a < min(first + STRIP, n) by SEARCHES:
                for i in range(SEARCHES):
                    level[i], value[i] = 0, x[min(a + i, n - 1) * d + j]
                step = LEVELS // 2
                while step:
                    for i in range(SEARCHES):
                        level[i] += step * (own[level[i] + step - 1] <= value[i])
                    step //= 2
                for i in range(min(n - a, SEARCHES)):
                    out[(a + i) * d + j] = <uint8_t>level[i]


cdef void sum_modes(
    const Sheets* sheets, const uint8_t* levels, Py_ssize_t n, Py_ssize_t d,
    const double* weights, Py_ssize_t width, double* out,
) noexcept nogil:
    """out[sheets][width][SHEET]: each mode at levels[n][d], times each of weights[width][n]."""
    cdef Py_ssize_t s, first, a, w, part
    cdef vec sums[WEIGHTS][PARTS]
    cdef const double* own[WEIGHTS]
    cdef const double* table
    cdef const double* modes
    cdef const uint8_t* column
    for s in range(sheets.count):
        table, column = sheets.modes + s * sheets.levels * SHEET, levels + sheets.column[s]
        for first from 0 <= first < width by WEIGHTS:
            for w in range(WEIGHTS):
                own[w] = weights + min(first + w, width - 1) * n
                for part in range(PARTS):
                    sums[w][part] = splat(0.0)
            for a in range(n):
                modes = table + column[a * d] * SHEET
                for w in range(WEIGHTS):
                    for part in range(PARTS):
                        sums[w][part] += load(modes + part * LANES) * own[w][a]
            for w in range(min(width - first, WEIGHTS)):
                for part in range(PARTS):
                    store(out + (s * width + first + w) * SHEET + part * LANES, sums[w][part])
