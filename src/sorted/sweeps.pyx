"""<HKH, HLH> in one pass over the sorted values of K's variable, when L is factored as F F'.

Centring F would destroy its sparsity, and centring only at the end would cancel the digits that a
weak dependence lives in. So each sum of rows carries the weight that went into it, in one more
register after the features, and weight * mean row is taken off before the sum is used or grows.
"""

from libc.string cimport memset
from simd.registers cimport (
    LANES, aligned, count_from, equal, keep, lane, lane_sum, loose, splat, vec,
)
from sorted.bumps cimport (
    FINE_WINDOW, Grid, expand, make_grid, piece_centre, piece_length, piece_width,
)
from sorted.factors cimport REGISTERS, Rows, dot, fetch, first_register
from sorted.running cimport CHUNK, Chunk, follow_anchor, next_chunk
from watch cimport stops_after


cdef enum:
    # Short polynomials need narrow pieces, which pay only when there are runs to fill them.
    MANY_RUNS = 20_000
    TERMS_FOR_MANY = 7
    TERMS_FOR_FEW = 12


cdef inline vec unit(int index) noexcept nogil:
    return keep(equal(count_from(0), splat(index)), splat(1.0))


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


cdef void sweep_running(
    const Running* kernel, const double* x, const Py_ssize_t* order, const double* diagonal,
    Py_ssize_t n, const Factor* factor, vec* sums, double* out, Watch* watch,
) noexcept nogil:
    cdef Chunk chunk
    cdef Rows rows
    cdef const loose* mean = <const loose*>factor.mean
    cdef Py_ssize_t i, done = 0, centred = 0, last = factor.size // LANES
    cdef double mean_norm = dot(mean, mean, last)
    cdef vec* row
    memset(sums, 0, kernel.states * (last + 1) * sizeof(vec))
    while done < n and not watch.stopped:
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
        stops_after(watch, kernel.states * chunk.count * factor.width)
        if chunk.moved:
            stops_after(watch, kernel.states * kernel.states * factor.size)
        if done - centred >= factor.size // 4:
            centred = done
            for i in range(kernel.states):
                row = sums + i * (last + 1)
                centre(factor, row)
                row[last] = unit(1) * dot(<loose*>row, mean, last)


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


cdef inline void sweep_gaussian(
    const double* x, const Py_ssize_t* order, const double* diagonal, Py_ssize_t n,
    const Factor* factor, Py_ssize_t terms, vec* window, double* out, Watch* watch,
) noexcept nogil:
    """|Phi' H F|^2. Within a narrow piece of x the bumps are polynomials of `terms` terms."""
    cdef Rows rows
    cdef double taylor[MOST_TERMS * FINE_WINDOW]
    cdef Grid grid = make_grid(WINDOW, x[0])
    cdef Py_ssize_t a, count, stop, start, done = 0, last = factor.size // LANES
    cdef vec* powers = window + WINDOW * (last + 1)
    cdef unsigned char* touched = <unsigned char*>(powers + terms * (last + 1))
    cdef double middle, width = piece_width(terms, 1e-12)
    while done < n and not watch.stopped:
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
        stops_after(watch, (stop - done) * terms * factor.width)
        stops_after(watch, (1 + grid.start - start) * factor.size)
        done = stop
    out[0] += retire(factor, window, grid.start, grid.start + WINDOW)


cdef void sweep(
    const Running* kernel, const Sorted* s, const Factor* factor, double* out, double* workspace,
    Watch* watch,
) noexcept nogil:
    """Add <HKH, HLH> to out[0], and the product of their diagonals to out[1]. A kernel of NULL is
    the Gaussian. The workspace can be used again as it is left."""
    cdef vec* sums = aligned(workspace)
    if kernel:
        sweep_running(kernel, s.ascending, s.order, s.diagonal, s.n, factor, sums, out, watch)
    elif s.n > MANY_RUNS:
        sweep_gaussian(
            s.ascending, s.order, s.diagonal, s.n, factor, TERMS_FOR_MANY, sums, out, watch
        )
    else:
        sweep_gaussian(
            s.ascending, s.order, s.diagonal, s.n, factor, TERMS_FOR_FEW, sums, out, watch
        )
