"""Row sums and the sum of squares of a kernel matrix, from sorted values in linear time."""

import numpy as np

from sorted.bumps cimport (
    FINE_WINDOW, Grid, expand, make_grid, piece_centre, piece_length, piece_width,
)
from watch cimport count_work
from libc.math cimport sqrt
from libc.string cimport memset
from sorted.running cimport CHUNK, MOST_STATES, Chunk, Running, follow_anchor, next_chunk
from simd.registers cimport (
    LANES, count_from, keep, lane_sum, less, load, load_first, splat, store, store_first, vec,
)


cdef enum:
    TERMS = 14


cdef double add_earlier(
    const Running* kernel, const double* x, Py_ssize_t step, Py_ssize_t n, double* out
) except? -1 nogil:
    """Add to out[a], if given, the sum of k(x_a, x_b) over the b before a and half of b = a.
    Returns the total of those sums."""
    cdef Chunk chunk
    cdef double carried[MOST_STATES]
    cdef double row[CHUNK]
    cdef double recent, subtotal, total = 0.0
    cdef Py_ssize_t a, j, done = 0, unchecked = 0
    memset(carried, 0, sizeof(carried))
    while done < n:
        next_chunk(kernel, x + done * step, step, n - done, done == 0, &chunk)
        follow_anchor(kernel, chunk.moved, carried, 1)
        memset(row, 0, sizeof(row))
        for j in range(kernel.states):
            recent = 0.0
            for a in range(chunk.count):  # v_j becomes its running sum
                recent, chunk.v[j][a] = recent + chunk.v[j][a], recent + 0.5 * chunk.v[j][a]
            for a in range(chunk.count):
                row[a] += chunk.u[j][a] * (carried[j] + chunk.v[j][a])
            carried[j] += recent
        if out:
            for a in range(chunk.count):
                out[(done + a) * step] += row[a]
        else:
            subtotal = 0.0
            for a from 0 <= a < CHUNK by LANES:
                subtotal += lane_sum(load(row + a))
            total += subtotal
        done += chunk.count
        count_work(&unchecked, CHUNK * kernel.states * kernel.states)
    return total


def running(
    const double[:, ::1] ascending, double rate, const double[:, ::1] table,
    const double[:, ::1] squared_table,
):
    """For a running-sum kernel that is unchanged when x and x' both change sign."""
    cdef Py_ssize_t j, count = ascending.shape[0], n = ascending.shape[1]
    cdef Running kernel = Running(&table[0, 0], table.shape[0], rate)
    cdef Running squared = Running(&squared_table[0, 0], squared_table.shape[0], 2 * rate)
    results = np.zeros((count, n)), np.empty(count)
    cdef double[:, ::1] sums = results[0]
    cdef double[::1] squares = results[1]
    with nogil:
        for j in range(count):
            add_earlier(&kernel, &ascending[j, 0], 1, n, &sums[j, 0])
            add_earlier(&kernel, &ascending[j, n - 1], -1, n, &sums[j, n - 1])
            squares[j] = 2 * add_earlier(&squared, &ascending[j, 0], 1, n, NULL)
    return results


cdef void sum_powers(const double* x, Py_ssize_t count, double centre, double* out) noexcept nogil:
    cdef vec sums[TERMS]
    cdef vec t, power
    cdef Py_ssize_t a, k
    for k in range(TERMS):
        sums[k] = splat(0.0)
    for a from 0 <= a < count by LANES:
        t = keep(less(count_from(a), splat(count)), load_first(x + a, count - a) - centre)
        power = t
        for k in range(1, TERMS):
            sums[k] += power
            power *= t
    out[0] = count
    for k in range(1, TERMS):
        out[k] = lane_sum(sums[k])


cdef void add_bumps(
    Grid* grid, double centre, const double* powers, double scale, double* totals
) noexcept nogil:
    """Add a piece's points, multiplied by `scale`, to the totals of the bumps."""
    cdef double taylor[TERMS * FINE_WINDOW]
    cdef Py_ssize_t j, k
    cdef vec value
    expand(grid, centre * scale, TERMS, taylor)
    for j from 0 <= j < FINE_WINDOW by LANES:
        value = splat(0.0)
        for k in range(TERMS - 1, -1, -1):
            value = value * scale + load(taylor + k * FINE_WINDOW + j) * powers[k]
        store(totals + grid.start + j, load(totals + grid.start + j) + value)


cdef void read_bumps(
    Grid* grid, const double* x, Py_ssize_t count, const double* totals, double* out
) noexcept nogil:
    """out[a] = sum_j phi_j(x_a) totals[j] on one piece."""
    cdef double taylor[TERMS * FINE_WINDOW]
    cdef double polynomial[TERMS]
    cdef double centre = piece_centre(x, count)
    cdef Py_ssize_t a, j, k
    cdef vec value, t
    expand(grid, centre, TERMS, taylor)
    for k in range(TERMS):
        value = splat(0.0)
        for j from 0 <= j < FINE_WINDOW by LANES:
            value += load(taylor + k * FINE_WINDOW + j) * load(totals + grid.start + j)
        polynomial[k] = lane_sum(value)
    for a from 0 <= a < count by LANES:
        t = load_first(x + a, count - a) - centre
        value = splat(polynomial[TERMS - 1])
        for k in range(TERMS - 2, -1, -1):
            value = value * t + polynomial[k]
        store_first(out + a, value, count - a)


cdef double gaussian_moments(
    const double* x, Py_ssize_t n, double* sums, double* totals, double* narrow_totals
) except? -1 nogil:
    """The square of the kernel is the kernel of sqrt(2) x. Both buffers begin and end zeroed."""
    cdef double powers[TERMS]
    cdef double width = piece_width(TERMS, 1e-15) / sqrt(2.0), centre, squares = 0.0
    cdef Grid grid = make_grid(FINE_WINDOW, x[0]), narrow = make_grid(FINE_WINDOW, x[0] * sqrt(2.0))
    cdef Py_ssize_t j, count, done = 0, unchecked = 0
    while done < n:
        count = piece_length(x + done, n - done, width)
        centre = piece_centre(x + done, count)
        sum_powers(x + done, count, centre, powers)
        add_bumps(&grid, centre, powers, 1.0, totals)
        add_bumps(&narrow, centre, powers, sqrt(2.0), narrow_totals)
        done += count
        count_work(&unchecked, (count + FINE_WINDOW) * TERMS)
    grid, done = make_grid(FINE_WINDOW, x[0]), 0
    while done < n:
        count = piece_length(x + done, n - done, width)
        read_bumps(&grid, x + done, count, totals, sums + done)
        done += count
        count_work(&unchecked, (count + FINE_WINDOW) * TERMS)
    memset(totals, 0, (grid.start + FINE_WINDOW) * sizeof(double))
    for j in range(narrow.start + FINE_WINDOW):
        squares += narrow_totals[j] * narrow_totals[j]
        narrow_totals[j] = 0.0
    return squares


def gaussian(const double[:, ::1] ascending):
    cdef Py_ssize_t j, count = ascending.shape[0], n = ascending.shape[1]
    cdef double extent = 0.0
    for j in range(count):
        extent = max(extent, ascending[j, n - 1] - ascending[j, 0])
    # A window moves by at most its own length per run, and by under 4 bumps per unit of x.
    cdef Py_ssize_t bumps = <Py_ssize_t>min(4 * extent, <double>n * FINE_WINDOW) + 2 * FINE_WINDOW
    cdef double[:, ::1] totals = np.zeros((2, bumps))  # what a gap skips is never touched
    results = np.empty((count, n)), np.empty(count)
    cdef double[:, ::1] sums = results[0]
    cdef double[::1] squares = results[1]
    with nogil:
        for j in range(count):
            squares[j] = gaussian_moments(
                &ascending[j, 0], n, &sums[j, 0], &totals[0, 0], &totals[1, 0]
            )
    return results
