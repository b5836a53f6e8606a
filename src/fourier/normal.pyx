"""P'P times a few vectors, reading the pseudo-gradients P from memory once rather than twice."""

from libc.string cimport memcpy
from simd.registers cimport LANES, aligned, splat, vec


cdef enum:
    REGISTERS = VECTORS // LANES
    ROWS = 8 // REGISTERS  # of P at a time, which keeps eight sums in registers


cdef void normal_product(
    const double* p, Py_ssize_t n, Py_ssize_t count, const double* vectors, double* out,
    double* workspace,
) noexcept nogil:
    """out[count][VECTORS], for p[n][count] and vectors[count][VECTORS]."""
    cdef vec* v = aligned(workspace)
    cdef vec* sums = v + count * REGISTERS
    cdef const double* rows[ROWS]
    cdef vec y[ROWS][REGISTERS]
    cdef vec total
    cdef Py_ssize_t a, i, j, r
    memcpy(v, vectors, count * VECTORS * sizeof(double))
    for a from 0 <= a < n by ROWS:
        for r in range(ROWS):
            rows[r] = p + min(a + r, n - 1) * count
            for i in range(REGISTERS):
                y[r][i] = splat(0.0)
        for j in range(count):
            for r in range(ROWS):
                for i in range(REGISTERS):
                    y[r][i] += rows[r][j] * v[j * REGISTERS + i]
        for r in range(ROWS):
            for i in range(REGISTERS):
                y[r][i] *= 1.0 if a + r < n else 0.0
        for j in range(count):
            for i in range(REGISTERS):
                total = sums[j * REGISTERS + i]
                for r in range(ROWS):
                    total += rows[r][j] * y[r][i]
                sums[j * REGISTERS + i] = total
    memcpy(out, sums, count * VECTORS * sizeof(double))
