"""The mean of a Gaussian process at many points, without storing any kernel value."""

import numpy as np

from simd.elementary cimport vexp
from simd.registers cimport LANES, aligned, splat, vec, vmax, vmin


cdef enum:
    REGISTERS = 4  # of points, to keep several exponentials in flight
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
        values[r] = vexp(-0.5 * values[r])
    for j in range(q):
        for r in range(REGISTERS):
            sums[j * REGISTERS + r] += coefficients[j] * values[r]


def mean(
    const double[:, ::1] x, const double[::1] centre, const double[:, ::1] metric,
    const double[:, ::1] landmarks, const double[:, ::1] coefficients, const double[::1] level,
):
    """level + sum_l coefficients[l] exp(-|u - landmarks[l]|^2 / 2), for u = (x - centre) metric.

    More than one length scale outside the landmarks the sum would fall back to `level`, which is
    far worse than the nearest value. So u stops there.
    """
    cdef Py_ssize_t a, i, j, r, n = x.shape[0], k = x.shape[1], q = level.shape[0]
    shapes = centre.shape[0], metric.shape[0], metric.shape[1], landmarks.shape[1]
    if set(shapes) != {k} or (coefficients.shape[0], coefficients.shape[1]) != (len(landmarks), q):
        raise ValueError("the arrays of the surface do not match")
    result = np.empty((n, q))
    cdef double[:, ::1] out = result
    cdef double[::1] low = np.min(landmarks, axis=0) - 1, high = np.max(landmarks, axis=0) + 1
    cdef double[::1] workspace = np.zeros((2 * k + q) * POINTS + 8)
    cdef vec* points = aligned(&workspace[0])
    cdef vec* u = points + k * REGISTERS
    cdef vec* sums = u + k * REGISTERS
    with nogil:
        for a from 0 <= a < n by POINTS:
            for j in range(k):
                for r in range(min(n - a, POINTS)):
                    (<double*>points)[j * POINTS + r] = x[a + r, j]
            for j in range(k * REGISTERS):
                u[j] = splat(0.0)
                for i in range(k):
                    u[j] += (points[i * REGISTERS + j % REGISTERS] - centre[i]) * metric[
                        i, j // REGISTERS
                    ]
                u[j] = vmax(splat(low[j // REGISTERS]), vmin(u[j], splat(high[j // REGISTERS])))
            for j in range(q * REGISTERS):
                sums[j] = splat(level[j // REGISTERS])
            for i in range(landmarks.shape[0]):
                add_landmark(u, &landmarks[i, 0], k, &coefficients[i, 0], q, sums)
            for j in range(q):
                for r in range(min(n - a, POINTS)):
                    out[a + r, j] = (<double*>sums)[j * POINTS + r]
    return result
