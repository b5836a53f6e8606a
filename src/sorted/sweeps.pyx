"""<HKH, HLH> in one pass over the sorted values of K's variable, when L is factored as F F'.

Centring F would destroy its sparsity, and centring only at the end would cancel the digits that a
weak dependence lives in. So each sum of rows carries the weight that went into it, in one more
register after the features, and weight * mean row is taken off before the sum is used or grows.
"""

import numpy as np

from sorted.bumps cimport (
    CELL, FINE_WINDOW, MOST_TERMS, WINDOW, Grid, expand, locate, make_grid, piece_centre,
    piece_length, piece_width,
)
from sorted.factors cimport BUMPS, DENSE, LEVELS, REGISTERS, VALUES, Factor, Layout, Record, Rows, fetch
from watch cimport CACHE_MISS, count_work
from libc.string cimport memset
from sorted.running cimport CHUNK, Chunk, Running, follow_anchor, next_chunk
from simd.registers cimport LANES, aligned, count_from, equal, keep, lane, lane_sum, loose, splat, vec

LAYOUTS = {"bumps": BUMPS, "levels": LEVELS, "values": VALUES, "dense": DENSE}


cdef inline vec unit(int index) noexcept nogil:
    return keep(equal(count_from(0), splat(index)), splat(1.0))


cdef inline double dot(const loose* left, const loose* right, Py_ssize_t count) noexcept nogil:
    cdef vec total = splat(0.0)
    cdef Py_ssize_t j
    for j in range(count):
        total += left[j] * right[j]
    return lane_sum(total)


cdef inline Py_ssize_t first_register(const Record* record) noexcept nogil:
    return <size_t><Py_ssize_t>record.start // LANES


cdef inline void centre(const Factor* factor, vec* row) noexcept nogil:
    cdef Py_ssize_t j, last = factor.size // LANES
    cdef double weight = lane(row[last], 0)
    for j in range(last):
        row[j] -= weight * (<const loose*>factor.mean)[j]


cdef inline double diagonal_products(
    const Rows* rows, const double* diagonal, Py_ssize_t count
) noexcept nogil:
    cdef double total = 0.0
    cdef Py_ssize_t a
    for a in range(count):
        total += diagonal[a] * rows.records[a].diagonal
    return total


cdef inline double running_chunk(
    const Chunk* chunk, const Rows* rows, Py_ssize_t states, Py_ssize_t registers, Py_ssize_t last,
    double mean_norm, vec* sums,
) noexcept nogil:
    """Each centred row times the centred sums so far. With S a sum, w its weight and m the mean
    row, (f - m)(S - w m) = f S - w (f m) - m (S - w m), and the last register keeps w and
    m (S - w m)."""
    cdef vec total = splat(0.0), product, extra_read, extra_write, f
    cdef const loose* features
    cdef vec* row
    cdef Py_ssize_t a, i, j, first
    cdef double v
    for a in range(chunk.count):
        features, first = rows.features[a], first_register(&rows.records[a])
        extra_read = -(unit(0) * rows.records[a].mean_product + unit(1))
        extra_write = unit(0) + unit(1) * (rows.records[a].mean_product - mean_norm)
        for i in range(states):
            row, v = sums + i * (last + 1), chunk.v[i][a]
            product = extra_read * row[last] + unit(0) * (0.5 * v * rows.records[a].diagonal)
            row[last] += v * extra_write
            for j in range(registers):
                f = features[j]
                product += f * row[first + j]
                row[first + j] += v * f
            total += chunk.u[i][a] * product
    return 2 * lane_sum(total)


cdef int sweep_running(
    const Running* kernel, const double* x, const Py_ssize_t* order, const double* diagonal,
    Py_ssize_t n, const Factor* factor, vec* sums, double* out,
) except -1 nogil:
    cdef Chunk chunk
    cdef Rows rows
    cdef const loose* mean = <const loose*>factor.mean
    cdef Py_ssize_t i, done = 0, centred = 0, unchecked = 0, last = factor.size // LANES
    cdef double mean_norm = dot(mean, mean, last)
    cdef vec* row
    memset(sums, 0, kernel.states * (last + 1) * sizeof(vec))
    while done < n:
        next_chunk(kernel, x + done, 1, n - done, done == 0, &chunk)
        follow_anchor(kernel, chunk.moved, <double*>sums, (last + 1) * LANES)
        fetch(factor, order + done, chunk.count, n - done, &rows)
        if factor.width == WINDOW:
            out[0] += running_chunk(
                &chunk, &rows, kernel.states, REGISTERS, last, mean_norm, sums
            )
        else:
            out[0] += running_chunk(
                &chunk, &rows, kernel.states, factor.width // LANES, last, mean_norm, sums
            )
        out[1] += diagonal_products(&rows, diagonal + done, chunk.count)
        done += chunk.count
        count_work(&unchecked, kernel.states * chunk.count * factor.width)
        if chunk.moved:
            count_work(&unchecked, kernel.states * kernel.states * factor.size)
        if done - centred >= factor.size // 4:
            centred = done
            for i in range(kernel.states):
                row = sums + i * (last + 1)
                centre(factor, row)
                row[last] = unit(1) * dot(<loose*>row, mean, last)
    return 0


cdef inline void add_powers(
    const double* x, double middle, const Rows* rows, Py_ssize_t count, Py_ssize_t terms,
    Py_ssize_t registers, Py_ssize_t last, vec* powers, unsigned char* touched,
) noexcept nogil:
    """powers[register][k] += (x - middle)^k times the row, and times 1 in the last register."""
    cdef vec t[MOST_TERMS]
    cdef vec weights[MOST_TERMS]
    cdef vec f
    cdef Py_ssize_t a, j, k, first
    for k in range(terms):
        weights[k] = splat(0.0)
    for a in range(count):
        first = first_register(&rows.records[a])
        t[0], t[1] = splat(1.0), splat(x[a] - middle)
        for k in range(2, terms):
            t[k] = t[k // 2] * t[k - k // 2]
        for k in range(terms):
            weights[k] += t[k]
        for j in range(registers):
            f = rows.features[a][j]
            touched[first + j] = True
            for k in range(terms):
                powers[(first + j) * terms + k] += t[k] * f
    touched[last] = True
    for k in range(terms):
        powers[last * terms + k] += weights[k]


cdef inline void spread(
    const double* taylor, Py_ssize_t start, Py_ssize_t terms, Py_ssize_t last, vec* powers,
    unsigned char* touched, vec* window,
) noexcept nogil:
    """Empty a piece's power sums into the window of Phi' F, which is a ring of rows."""
    cdef vec sums[MOST_TERMS]
    cdef vec value
    cdef Py_ssize_t i, j, k
    for j in range(last + 1):
        if touched[j]:
            touched[j] = False
            for k in range(terms):
                sums[k] = powers[j * terms + k]
                powers[j * terms + k] = splat(0.0)
            for i in range(WINDOW):
                value = taylor[i] * sums[0]
                for k in range(1, terms):
                    value += taylor[k * FINE_WINDOW + i] * sums[k]
                window[<size_t>(start + i) % WINDOW * (last + 1) + j] += value


cdef double retire(
    const Factor* factor, vec* window, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """The squared norm of the finished rows, which are then cleared."""
    cdef Py_ssize_t i, last = factor.size // LANES
    cdef double total = 0.0
    cdef vec* row
    for i in range(start, stop):
        row = window + i % WINDOW * (last + 1)
        centre(factor, row)
        total += dot(<loose*>row, <loose*>row, last)
        memset(row, 0, (last + 1) * sizeof(vec))
    return total


cdef inline int sweep_gaussian(
    const double* x, const Py_ssize_t* order, const double* diagonal, Py_ssize_t n,
    const Factor* factor, Py_ssize_t terms, vec* window, unsigned char* touched, double* out,
) except -1 nogil:
    """|Phi' H F|^2. Within a narrow piece of x the bumps are polynomials of `terms` terms."""
    cdef Rows rows
    cdef double taylor[MOST_TERMS * FINE_WINDOW]
    cdef Grid grid = make_grid(WINDOW, x[0])
    cdef Py_ssize_t a, count, stop, start, done = 0, unchecked = 0, last = factor.size // LANES
    cdef vec* powers = window + WINDOW * (last + 1)
    cdef double middle, width = piece_width(terms, 1e-12)
    while done < n:
        stop = done + piece_length(x + done, n - done, width)
        middle = piece_centre(x + done, stop - done)
        for a from done <= a < stop by CHUNK:
            count = min(stop - a, CHUNK)
            fetch(factor, order + a, count, n - a, &rows)
            add_powers(
                x + a, middle, &rows, count, terms, factor.width // LANES, last, powers, touched
            )
            out[1] += diagonal_products(&rows, diagonal + a, count)
        start = grid.start
        expand(&grid, middle, terms, taylor)
        out[0] += retire(factor, window, start, grid.start)
        spread(taylor, grid.start, terms, last, powers, touched, window)
        count_work(&unchecked, (stop - done) * terms * factor.width)
        count_work(&unchecked, (1 + grid.start - start) * factor.size)
        done = stop
    out[0] += retire(factor, window, grid.start, grid.start + WINDOW)
    return 0


cdef Factor unpack(tuple factor) except *:
    """A view of (layout, records, mean, dense rows), valid while the tuple lives."""
    cdef Layout layout = factor[0]
    cdef const double[:, ::1] records = factor[1], dense = factor[3]
    cdef const double[::1] mean = factor[2]
    width = dense.shape[1] if layout == DENSE else WINDOW if layout == BUMPS else CELL
    return Factor(
        layout, width, mean.shape[0], <const Record*>&records[0, 0], &mean[0], &dense[0, 0]
    )


def sweep(
    const double[:, ::1] ascending, const Py_ssize_t[:, ::1] order, const double[:, ::1] diagonal,
    double rate, const double[:, ::1] table, tuple factor,
):
    """For each row: <HKH, HLH>, and the product of their diagonals. K is the running-sum kernel
    (rate, table), or the Gaussian if the table is None."""
    cdef Py_ssize_t j, count = ascending.shape[0], n = ascending.shape[1]
    cdef Factor f = unpack(factor)
    cdef bint gaussian = table is None
    cdef Running kernel = Running(NULL, WINDOW + MOST_TERMS, rate)
    if not gaussian:
        kernel = Running(&table[0, 0], table.shape[0], rate)
    cdef double[::1] workspace = np.zeros(kernel.states * (f.size + LANES) + 8)
    cdef unsigned char[::1] touched = np.zeros(f.size // LANES + 1, np.uint8)
    cdef vec* sums = aligned(&workspace[0])
    result = np.zeros((count, 2))
    cdef double[:, ::1] out = result
    with nogil:
        for j in range(count):
            if not gaussian:
                sweep_running(
                    &kernel, &ascending[j, 0], &order[j, 0], &diagonal[j, 0], n, &f, sums,
                    &out[j, 0],
                )
            elif n > 20000:  # short polynomials on many pieces, when there are points to fill them
                sweep_gaussian(
                    &ascending[j, 0], &order[j, 0], &diagonal[j, 0], n, &f, 7, sums, &touched[0],
                    &out[j, 0],
                )
            else:
                sweep_gaussian(
                    &ascending[j, 0], &order[j, 0], &diagonal[j, 0], n, &f, 12, sums, &touched[0],
                    &out[j, 0],
                )
    return result.T


def make_factor(
    Layout layout, const double[::1] values, const Py_ssize_t[::1] order,
    const double[::1] diagonal, dense_rows,
):
    """The factor of a variable whose values and diagonal are listed in `order`."""
    cdef Py_ssize_t a, unchecked = 0, n = order.shape[0]
    table = np.empty((n, 4))
    cdef double[:, ::1] fields = table
    cdef Record* records = <Record*>&fields[0, 0]
    cdef Grid grid = make_grid(WINDOW, values[0])
    cdef double value
    with nogil:
        for a in range(n):
            value = values[a]
            if layout == BUMPS:
                value = locate(&grid, value)
            elif layout == LEVELS:  # sorted codes 0, 1, 2, ...
                grid.start = <Py_ssize_t>value // CELL * CELL
                value -= grid.start
            records[order[a]] = Record(grid.start, value, 0.0, diagonal[a])
            count_work(&unchecked, CACHE_MISS)
    dense = dense_rows if layout == DENSE else np.zeros((1, WINDOW if layout == BUMPS else CELL))
    factor = layout, table, np.zeros(grid.start + dense.shape[1]), dense
    cdef Factor f = unpack(factor)
    cdef double[::1] lost = np.zeros(f.size)
    cdef const Py_ssize_t[::1] runs = np.arange(n)
    with nogil:
        find_mean(&f, &runs[0], n, <loose*>&lost[0])
    return factor


cdef int find_mean(
    Factor* factor, const Py_ssize_t* runs, Py_ssize_t n, loose* lost
) except -1 nogil:
    """Fill in the mean row, by Kahan's summation, and each row's product with it."""
    cdef Rows rows
    cdef loose* mean = <loose*>factor.mean
    cdef vec added, total
    cdef Py_ssize_t a, j, done, first, unchecked = 0, registers = factor.width // LANES
    for done from 0 <= done < n by CHUNK:
        count_work(&unchecked, CHUNK * factor.width)
        fetch(factor, runs + done, min(n - done, CHUNK), n - done, &rows)
        for a in range(min(n - done, CHUNK)):
            first = first_register(&rows.records[a])
            for j in range(first, first + registers):
                added = rows.features[a][j - first] - lost[j]
                total = mean[j] + added
                lost[j] = (total - mean[j]) - added
                mean[j] = total
    for j in range(factor.size // LANES):
        mean[j] /= splat(n)
    for done from 0 <= done < n by CHUNK:
        count_work(&unchecked, CHUNK * factor.width)
        fetch(factor, runs + done, min(n - done, CHUNK), n - done, &rows)
        for a in range(min(n - done, CHUNK)):
            (<Record*>factor.records)[done + a].mean_product = dot(
                rows.features[a], mean + first_register(&rows.records[a]), registers
            )
    return 0
