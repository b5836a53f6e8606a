from libc.stdint cimport uint8_t


cdef enum:
    LEVELS = 256  # of a column, so that a value takes one byte
    SHEET = 8  # modes that are summed together

# Functions of a column's level, SHEET at a time.
cdef struct Sheets:
    const double* modes  # [count][levels][SHEET]
    const Py_ssize_t* column  # [count]
    Py_ssize_t count
    Py_ssize_t levels


cdef extern void find_levels "PER_ISA(find_levels)"(
    const double* x, Py_ssize_t n, Py_ssize_t d, const double* edges, uint8_t* out
) noexcept nogil

cdef extern void sum_modes "PER_ISA(sum_modes)"(
    const Sheets* sheets, const uint8_t* levels, Py_ssize_t n, Py_ssize_t d,
    const double* weights, Py_ssize_t width, double* out,
) noexcept nogil
