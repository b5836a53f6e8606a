"""The covariances of a Gaussian process between two sets of points."""

from libc.string cimport memcpy
from simd.registers cimport LANES, aligned, store_first, vec
from surface.radial cimport Decays, find_decays, is_rough, radial


cdef enum:
    POINTS = REGISTERS * LANES


cdef void fill_radial(
    const Radial* functions, Py_ssize_t count, const Points* rows, const Points* columns,
    double* out, double* workspace,
) noexcept nogil:
    """out[count][rows][columns]: some functions of the same distances. Lanes are columns."""
    cdef Py_ssize_t a, b, f, j, r, k = rows.k, m = rows.count, n = columns.count
    cdef vec* points = aligned(workspace)  # [k][REGISTERS]
    cdef Decays decays
    cdef Radial function
    cdef double* target
    cdef bint rough = False
    for f in range(count):
        rough |= is_rough(functions + f)
    for b from 0 <= b < n by POINTS:
        for j in range(k):
            for r in range(min(n - b, POINTS)):
                (<double*>points)[j * POINTS + r] = columns.at[(b + r) * k + j]
        for a in range(m):
            find_decays(points, rows.at + a * k, k, rough, &decays)
            for f in range(count):
                function, target = functions[f], out + (f * m + a) * n + b
                for r in range(REGISTERS):
                    store_first(
                        target + r * LANES, radial(&function, &decays, r, rough), n - b - r * LANES
                    )


cdef void fill_with_slopes(
    const double* radials, const double* overlaps, const Sites* rows, const Sites* columns,
    double* out,
) noexcept nogil:
    """The covariances of values and derivatives: the values first, then one direction at a time.

    radials[3][rows][columns] has the kernel, its slope and its bend, each -1/r times the
    derivative of the one before. overlaps[i][j] is the product of two directions.
    """
    cdef Py_ssize_t a, b, i, j, k = rows.directions, m = rows.count, n = columns.count
    cdef const double* slope
    cdef const double* bend
    cdef const double* theirs_i
    cdef const double* theirs_j
    cdef double ours_i, ours_j, overlap, gaps
    for a in range(m):
        slope = radials + (m + a) * n
        memcpy(out, radials + a * n, n * sizeof(double))
        out += n
        for j in range(k):
            ours_j, theirs_j = rows.along[j * m + a], columns.along + j * n
            for b in range(columns.sloped):
                out[b] = slope[b] * (ours_j - theirs_j[b])
            out += columns.sloped
    for i in range(k):
        for a in range(rows.sloped):
            slope, bend = radials + (m + a) * n, radials + (2 * m + a) * n
            ours_i, theirs_i = rows.along[i * m + a], columns.along + i * n
            for b in range(n):
                out[b] = slope[b] * (theirs_i[b] - ours_i)
            out += n
            for j in range(k):
                ours_j, theirs_j = rows.along[j * m + a], columns.along + j * n
                overlap = overlaps[i * k + j]
                for b in range(columns.sloped):
                    gaps = (ours_i - theirs_i[b]) * (ours_j - theirs_j[b])
                    out[b] = slope[b] * overlap - bend[b] * gaps
                out += columns.sloped
