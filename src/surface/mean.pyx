"""The mean of a Gaussian process at many points, without storing any kernel value."""

from kernels.formulas cimport gaussian
from simd.registers cimport LANES, aligned, splat, vec, vmax, vmin
from surface.process cimport REGISTERS


cdef enum:
    POINTS = REGISTERS * LANES


cdef inline void add_landmark(
    const vec* u, const double* landmark, Py_ssize_t k, const double* coefficients, Py_ssize_t q,
    vec* sums,
) noexcept nogil:
    cdef vec values[REGISTERS]
    cdef vec gap
    cdef Py_ssize_t j, r
    for r in range(REGISTERS):
        values[r] = splat(0.0)
    for j in range(k):
        for r in range(REGISTERS):
            gap = u[j * REGISTERS + r] - landmark[j]
            values[r] += gap * gap
    for r in range(REGISTERS):
        values[r] = gaussian(values[r])
    for j in range(q):
        for r in range(REGISTERS):
            sums[j * REGISTERS + r] += coefficients[j] * values[r]


cdef inline void find_reach(const Process* p, vec* low, vec* high) noexcept nogil:
    """One length scale beyond the landmarks. Further out the sum would fall back to the level,
    which is far worse than the nearest value, so u stops there."""
    cdef Py_ssize_t i, j
    for j in range(p.k):
        low[j] = high[j] = splat(p.landmarks[j])
        for i in range(p.r):
            low[j] = vmin(low[j], splat(p.landmarks[i * p.k + j] - 1))
            high[j] = vmax(high[j], splat(p.landmarks[i * p.k + j] + 1))


cdef void surface_mean(
    const Process* p, const double* x, Py_ssize_t n, double* out, double* workspace
) noexcept nogil:
    """out[n][q], for x[n][k]. Lanes are points."""
    cdef Py_ssize_t a, i, j, r, k = p.k, q = p.q
    cdef vec* low = aligned(workspace)
    cdef vec* high = low + k
    cdef vec* points = high + k  # [k][REGISTERS], and so are u and the sums
    cdef vec* u = points + k * REGISTERS
    cdef vec* sums = u + k * REGISTERS
    cdef vec value
    find_reach(p, low, high)
    for a from 0 <= a < n by POINTS:
        for j in range(k):
            for r in range(min(n - a, POINTS)):
                (<double*>points)[j * POINTS + r] = x[(a + r) * k + j]
        for j in range(k):
            for r in range(REGISTERS):
                value = splat(0.0)
                for i in range(k):
                    value += (points[i * REGISTERS + r] - p.centre[i]) * p.metric[i * k + j]
                u[j * REGISTERS + r] = vmax(low[j], vmin(value, high[j]))
        for j in range(q * REGISTERS):
            sums[j] = splat(p.level[j // REGISTERS])
        for i in range(p.r):
            add_landmark(u, p.landmarks + i * k, k, p.coefficients + i * q, q, sums)
        for j in range(q):
            for r in range(min(n - a, POINTS)):
                out[(a + r) * q + j] = (<double*>sums)[j * POINTS + r]
