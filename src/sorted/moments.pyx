"""Row sums and the sum of squares of a kernel matrix, from sorted values in linear time."""

from libc.math cimport sqrt
from libc.string cimport memset
from sorted.bumps cimport Grid, expand, make_grid, piece_centre, piece_length, piece_width
from sorted.running cimport CHUNK, MOST_STATES, Chunk, follow_anchor, next_chunk
from simd.registers cimport (
    LANES, count_from, keep, lane_sum, less, load, load_first, splat, store, store_first, vec,
)
from watch cimport stops_after


cdef enum:
    TERMS = 14  # of the Taylor polynomials that stand for the bumps on a piece of the axis


cdef double add_earlier(
    const Running* kernel, const double* x, Py_ssize_t step, Py_ssize_t n, double* out,
    Watch* watch,
) noexcept nogil:
    """Add to out[a], if given, the sum of k(x_a, x_b) over the b before a and half of b = a.
    Returns the total of those sums."""
    cdef Chunk chunk
    cdef double carried[MOST_STATES]
    cdef double row[CHUNK]
    cdef double recent, subtotal, total = 0.0
    cdef Py_ssize_t a, j, done = 0
    memset(carried, 0, sizeof(carried))
    while done < n and not watch.stopped:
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
        stops_after(watch, CHUNK * kernel.states * kernel.states)
    return total


cdef double running_sums(
    const Running* kernel, const Running* squared, const double* x, Py_ssize_t n, double* sums,
    double* diagonal, Watch* watch,
) noexcept nogil:
    """Add the row sums and the diagonal, and return the sum of squares. The later runs come from
    the mirror image, so the kernel must be unchanged when x and x' both change sign."""
    cdef Py_ssize_t a, i, degree
    cdef double coefficient
    add_earlier(kernel, x, 1, n, sums, watch)
    add_earlier(kernel, x + n - 1, -1, n, sums + n - 1, watch)
    # A damped kernel is stationary, so its diagonal is its constant term.
    for degree in range(0 if kernel.rate else kernel.states - 1, -1, -1):
        coefficient = 0.0
        for i in range(degree + 1):
            coefficient += kernel.table[i * kernel.states + degree - i]
        for a in range(n):
            diagonal[a] = diagonal[a] * x[a] + coefficient
    return 2 * add_earlier(squared, x, 1, n, NULL, watch)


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


cdef double gaussian_sums(
    const double* x, Py_ssize_t n, double* sums, double* workspace, Py_ssize_t size, Watch* watch
) noexcept nogil:
    """Write the row sums and return the sum of squares, which is the kernel's sum on sqrt(2) x.
    The workspace of `size` doubles ends zeroed too, and what a gap skips is never touched."""
    cdef double* totals = workspace
    cdef double* narrow_totals = workspace + size // 2
    cdef double powers[TERMS]
    cdef double width = piece_width(TERMS, 1e-15) / sqrt(2.0), centre, squares = 0.0
    cdef Grid grid = make_grid(FINE_WINDOW, x[0]), narrow = make_grid(FINE_WINDOW, x[0] * sqrt(2.0))
    cdef Py_ssize_t j, count, done = 0
    while done < n and not watch.stopped:
        count = piece_length(x + done, n - done, width)
        centre = piece_centre(x + done, count)
        sum_powers(x + done, count, centre, powers)
        add_bumps(&grid, centre, powers, 1.0, totals)
        add_bumps(&narrow, centre, powers, sqrt(2.0), narrow_totals)
        done += count
        stops_after(watch, (count + FINE_WINDOW) * TERMS)
    grid, done = make_grid(FINE_WINDOW, x[0]), 0
    while done < n and not watch.stopped:
        count = piece_length(x + done, n - done, width)
        read_bumps(&grid, x + done, count, totals, sums + done)
        done += count
        stops_after(watch, (count + FINE_WINDOW) * TERMS)
    memset(totals, 0, (grid.start + FINE_WINDOW) * sizeof(double))
    for j in range(narrow.start + FINE_WINDOW):
        squares += narrow_totals[j] * narrow_totals[j]
        narrow_totals[j] = 0.0
    return squares
