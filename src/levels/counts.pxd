"""A value's code has its level in the upper byte, and its place within that level in the lower.

A label's code is its level, which may then be any of 65,536.
"""

from libc.stdint cimport int64_t, uint16_t


cdef enum:
    CELLS = 2048  # of equal width. Most are so narrow that all their values can share a code.
    SEARCHED = 0xFF00  # plus its lowest level, in place of the code of a cell that can't
    MOST_COUNTED = 65535  # runs at a time
    PLACE_BITS = 8
    LAST_PLACE = 255  # stands for a level's upper edge, and 0 for its lower

cdef struct Scale:  # of one column
    double edges[257]  # ascending, and then infinite
    double densities[256]  # half places per unit, in each level
    double low  # where the cells start
    double cells_per_unit
    int64_t labels  # how many there are; 0 for a number
    int64_t first_step  # a power of two, from which halving steps reach all levels of any cell
    uint16_t codes[2048]  # of each cell


cdef extern bint code_values "PER_ISA(code_values)"(
    const Scale* scales, const double* x, Py_ssize_t n, Py_ssize_t d, Py_ssize_t row_step,
    Py_ssize_t column_step, uint16_t* codes, Py_ssize_t codes_step,
) noexcept nogil

cdef extern void count_pairs_of_levels "PER_ISA(count_pairs_of_levels)"(
    const uint16_t* x, Py_ssize_t height, bint labels, const uint16_t* y_levels, Py_ssize_t width,
    Py_ssize_t n, int64_t* table, int64_t* places,
) noexcept nogil
