"""A factored kernel L = F F', read a chunk of rows at a time.

A row of F is zero outside one window of `width` features. Rows are fetched in another variable's
sorted order, so each is made from one small record rather than stored, where it can be.
"""

from simd.elementary cimport vexp
from simd.registers cimport (
    LANES, count_from, equal, keep, lane_sum, load, loose, prefetch, splat, store, vec,
)
from sorted.bumps cimport CELL, WINDOW, Grid, bump_centres, make_grid
from sorted.running cimport CHUNK
from sorted.samples cimport Sorted
from watch cimport Watch


cdef enum:
    REGISTERS = WINDOW // LANES

cdef enum Layout:
    BUMPS  # Gaussian: `value` is the distance from the window's middle
    LEVELS  # categorical: `value` is the place of the one in the window
    VALUES  # linear: `value` is the only feature
    DENSE  # the rows are stored

cdef struct Record:
    double start  # the first feature of the window
    double value
    double mean_product  # the row times the mean row
    double diagonal  # of the centred matrix

cdef struct Factor:
    Layout layout
    Py_ssize_t width
    Py_ssize_t size  # the number of features, a multiple of CELL
    Record* records  # by run
    double* mean  # the mean row
    const double* dense

cdef struct Rows:
    Record records[CHUNK]
    const loose* features[CHUNK]
    vec made[CHUNK * REGISTERS]


cdef inline Py_ssize_t window_width(Layout layout) noexcept nogil:
    """Of the layouts that aren't dense."""
    return WINDOW if layout == BUMPS else CELL


cdef inline double dot(const loose* left, const loose* right, Py_ssize_t count) noexcept nogil:
    cdef vec total = splat(0.0)
    cdef Py_ssize_t j
    for j in range(count):
        total += left[j] * right[j]
    return lane_sum(total)


cdef inline Py_ssize_t first_register(const Record* record) noexcept nogil:
    return <size_t><Py_ssize_t>record.start // LANES


cdef inline void make_bumps(Py_ssize_t count, Rows* rows) noexcept nogil:
    """exp(-(t - c)^2) = exp(2tc - t^2) exp(-c^2). The first factor is geometric in the centres c,
    so one register of exponentials gives the whole window."""
    cdef Grid grid = make_grid(WINDOW, 0.0)
    cdef vec shape[REGISTERS]
    cdef double ratios[CHUNK]
    cdef vec value
    cdef double t
    cdef Py_ssize_t a, j
    for j in range(REGISTERS):
        value = bump_centres(&grid, j * LANES)
        shape[j] = grid.amplitude * vexp(-value * value)
    for a in range((count + LANES - 1) // LANES * LANES):
        ratios[a] = rows.records[min(a, count - 1)].value * (2 * LANES * grid.spacing)
    for a from 0 <= a < count by LANES:
        store(ratios + a, vexp(load(ratios + a)))
    for a in range(count):
        t = rows.records[a].value
        value = vexp(t * (2.0 * bump_centres(&grid, 0) - t))
        for j in range(REGISTERS):
            rows.made[a * REGISTERS + j] = value * shape[j]
            value *= ratios[a]


cdef inline void fetch(
    const Factor* factor, const Py_ssize_t* order, Py_ssize_t count, Py_ssize_t left, Rows* rows
) noexcept nogil:
    """The rows order[:count], of `left` that remain."""
    cdef Py_ssize_t a, j, registers = factor.width // LANES
    cdef double value
    for a in range(count):
        prefetch(factor.records + order[min(a + CHUNK, left - 1)])
        rows.records[a] = factor.records[order[a]]
        if factor.layout == DENSE:
            rows.features[a] = <const loose*>(factor.dense + order[a] * factor.width)
            prefetch(rows.features[a])
        else:
            rows.features[a] = <loose*>rows.made + a * registers
    if factor.layout == BUMPS:
        make_bumps(count, rows)
    elif factor.layout != DENSE:
        for a in range(count):
            value = rows.records[a].value
            for j in range(CELL // LANES):
                rows.made[a * registers + j] = keep(
                    equal(count_from(j * LANES), splat(value if factor.layout == LEVELS else 0.0)),
                    splat(1.0 if factor.layout == LEVELS else value),
                )


cdef extern void write_records "PER_ISA(write_records)"(
    Factor* factor, const Sorted* sample, Watch* watch
) noexcept nogil

cdef extern void find_mean "PER_ISA(find_mean)"(
    Factor* factor, Py_ssize_t n, double* workspace, Watch* watch
) noexcept nogil
