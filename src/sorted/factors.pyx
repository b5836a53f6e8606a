"""Makes the factor of a variable."""

from sorted.bumps cimport locate
from watch cimport CACHE_MISS, stops_after


cdef void write_records(Factor* factor, const Sorted* sample, Watch* watch) noexcept nogil:
    """And set the factor's size. Levels must be the codes 0, 1, 2, ..."""
    cdef Grid grid = make_grid(WINDOW, sample.ascending[0])
    cdef Py_ssize_t a
    cdef double value
    for a in range(sample.n):
        value = sample.ascending[a]
        if factor.layout == BUMPS:
            value = locate(&grid, value)
        elif factor.layout == LEVELS:
            grid.start = <Py_ssize_t>value // CELL * CELL
            value -= grid.start
        factor.records[sample.order[a]] = Record(grid.start, value, 0.0, sample.diagonal[a])
        if stops_after(watch, CACHE_MISS):
            return
    factor.size = grid.start + factor.width


cdef inline Py_ssize_t fetch_next(
    const Factor* factor, Py_ssize_t done, Py_ssize_t n, Rows* rows
) noexcept nogil:
    """A chunk in the order of the runs. Returns its length."""
    cdef Py_ssize_t runs[CHUNK]
    cdef Py_ssize_t a, count = min(n - done, CHUNK)
    for a in range(count):
        runs[a] = done + a
    fetch(factor, runs, count, count, rows)
    return count


cdef void find_mean(Factor* factor, Py_ssize_t n, double* workspace, Watch* watch) noexcept nogil:
    """Add up the mean row, by Kahan's summation, and write each row's product with it. The
    workspace is as long as that row."""
    cdef Rows rows
    cdef loose* mean = <loose*>factor.mean
    cdef loose* lost = <loose*>workspace
    cdef vec added, total
    cdef Py_ssize_t a, j, done, first, registers = factor.width // LANES
    for done from 0 <= done < n by CHUNK:
        for a in range(fetch_next(factor, done, n, &rows)):
            first = first_register(&rows.records[a])
            for j in range(first, first + registers):
                added = rows.features[a][j - first] - lost[j]
                total = mean[j] + added
                lost[j] = (total - mean[j]) - added
                mean[j] = total
        if stops_after(watch, CHUNK * factor.width):
            return
    for j in range(factor.size // LANES):
        mean[j] /= splat(n)
    for done from 0 <= done < n by CHUNK:
        for a in range(fetch_next(factor, done, n, &rows)):
            factor.records[done + a].mean_product = dot(
                rows.features[a], mean + first_register(&rows.records[a]), registers
            )
        if stops_after(watch, CHUNK * factor.width):
            return
