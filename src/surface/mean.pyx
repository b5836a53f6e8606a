"""The mean of a Gaussian process at many points, without storing any kernel value."""

from simd.registers cimport LANES, aligned, splat, store_first, vec, vmax, vmin
from surface.radial cimport REGISTERS, Decays, find_decays, is_rough, radial


cdef enum:
    POINTS = REGISTERS * LANES


cdef inline void add_landmarks(
    const Process* p, const vec* u, bint rough, vec* sums
) noexcept nogil:
    cdef Decays decays
    cdef vec along[REGISTERS]
    cdef Py_ssize_t i, j, r, k = p.k
    for i in range(p.r):
        find_decays(u, p.landmarks + i * k, k, rough, &decays)
        for r in range(REGISTERS):
            sums[r] += p.coefficients[i] * radial(&p.value, &decays, r, rough)
        if i < p.pulled:
            for r in range(REGISTERS):
                along[r] = splat(0.0)
            for j in range(k):
                for r in range(REGISTERS):
                    along[r] += (u[j * REGISTERS + r] - p.landmarks[i * k + j]) * p.pulls[i * k + j]
            for r in range(REGISTERS):
                sums[r] += along[r] * radial(&p.slope, &decays, r, rough)


cdef void surface_mean(
    const Process* p, const double* x, Py_ssize_t n, double* out, double* workspace
) noexcept nogil:
    """out[n], for x[n][d]. Lanes are points."""
    cdef Py_ssize_t a, i, j, r, d = p.d, k = p.k
    cdef vec* points = aligned(workspace)  # [d][REGISTERS]
    cdef vec* u = points + d * REGISTERS  # [k][REGISTERS]
    cdef vec sums[REGISTERS]
    for a from 0 <= a < n by POINTS:
        for j in range(d):
            for r in range(min(n - a, POINTS)):
                (<double*>points)[j * POINTS + r] = x[(a + r) * d + j] - p.centre[j]
        for j in range(k):
            for r in range(REGISTERS):
                sums[r] = splat(0.0)
            for i in range(d):
                for r in range(REGISTERS):
                    sums[r] += points[i * REGISTERS + r] * p.metric[i * k + j]
            for r in range(REGISTERS):
                sums[r] = vmin(sums[r], splat(p.limits[k + j]))
                u[j * REGISTERS + r] = vmax(sums[r], splat(p.limits[j]))
        for r in range(REGISTERS):
            sums[r] = splat(0.0)
        if is_rough(&p.value):  # each call is compiled for its own case
            add_landmarks(p, u, True, sums)
        else:
            add_landmarks(p, u, False, sums)
        for r in range(REGISTERS):
            store_first(out + a + r * LANES, sums[r], n - a - r * LANES)
