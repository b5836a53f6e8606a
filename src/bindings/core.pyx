"""kernsens._core: the one place that knows Python arrays. _core.pyi documents it.

Each function checks shapes, allocates, and calls a loop without the GIL.
"""

import os
from collections import namedtuple
from enum import IntEnum

import numpy as np

cimport fourier.normal as normal
cimport fourier.waves as waves
cimport kernels.bernoulli as polynomials
cimport kernels.centring as centring
cimport kernels.matrices as matrices
cimport levels.counts as counts
cimport levels.modes as modes
cimport pairwise.pairs as pairs
cimport sorted.bumps as bumps
cimport sorted.factors as factors
from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint64_t
from loops cimport Loops, loops_for
from simd.processor cimport best_instruction_set
from simd.registers cimport SPARE, aligned
from sorted.moments cimport gaussian_workspace
from sorted.quadrants cimport quadrant_workspace
from sorted.running cimport Running
from sorted.samples cimport Sorted
from sorted.spreads cimport extremes_width
from sorted.sweeps cimport sweep_workspace
from surface.covariance cimport Points, Sites, observations, radial_workspace
from surface.process cimport Process, surface_workspace
from surface.radial cimport Radial
from watch cimport Watch

include "kernels/formulas.pxd"  # rather than cimport, so that Python gets the enumeration Formula

AVAILABLE = ["baseline", "avx2", "avx512"][: best_instruction_set() + 1]
ISA = os.environ.get("KERNSENS_ISA") or AVAILABLE[best_instruction_set()]
if ISA not in AVAILABLE:
    raise ImportError(f"KERNSENS_ISA is {ISA!r}, but this machine and build offer {AVAILABLE}")

cdef Loops loops = loops_for(AVAILABLE.index(ISA))
LOOPS = PyCapsule_New(&loops, "kernsens._core.LOOPS", NULL)  # for kernsens.capi

PACK, CELL, WINDOW, VECTORS = matrices.PACK, bumps.CELL, bumps.WINDOW, normal.VECTORS
BUMP_SPACING = bumps.bump_spacing(bumps.WINDOW)
DISTINCT_ORDERS = polynomials.DISTINCT_ORDERS
LEVELS, SHEET = modes.LEVELS, modes.SHEET
CELLS, PLACE_BITS, LAST_PLACE = counts.CELLS, counts.PLACE_BITS, counts.LAST_PLACE
SEARCHED = counts.SEARCHED

Join = IntEnum("Join", module=__name__, names={
    "START": matrices.START, "TIMES": matrices.TIMES, "COMPOSE": matrices.COMPOSE,
    "PLUS": matrices.PLUS, "SHIFT": matrices.SHIFT,
})
Job = IntEnum("Job", module=__name__, names={
    "PLAIN": pairs.PLAIN, "SQUARES": pairs.SQUARES, "ANOVA": pairs.ANOVA,
    "ANOVA_SQUARES": pairs.ANOVA_SQUARES,
})
Layout = IntEnum("Layout", module=__name__, names={
    "BUMPS": factors.BUMPS, "LEVELS": factors.LEVELS, "VALUES": factors.VALUES,
    "DENSE": factors.DENSE,
})
Quantity = IntEnum("Quantity", module=__name__, names={
    "COSINES": waves.COSINES, "SINES": waves.SINES, "JACOBIANS": waves.JACOBIANS,
    "PSEUDO_GRADIENTS": waves.PSEUDO_GRADIENTS,
})
Factor = namedtuple("Factor", "layout records mean rows", module=__name__)

cdef matrices.Layer any_layer
LAYER = np.asarray(<matrices.Layer[:1]>&any_layer).dtype
cdef counts.Scale any_scale
SCALE = np.asarray(<counts.Scale[:1]>&any_scale).dtype


cdef int require(bint condition) except -1:
    if not condition:
        raise ValueError("the shapes of the arrays do not match")
    return 0


cdef int call_checkpoint(void* checkpoint) except -1 with gil:
    """Running Python code also runs the handlers of pending signals. What it raises stays set."""
    (<object>checkpoint)()
    return 0


cdef Watch watch_by(checkpoint):
    return Watch(<int (*)(void*) noexcept nogil>call_checkpoint, <void*>checkpoint, 0, False)


cdef int raise_if_stopped(Watch watch) except -1:
    return -1 if watch.stopped else 0


# kernels/


def bernoulli_coefficients(int degree):
    require(0 <= degree <= 2 * polynomials.DISTINCT_ORDERS)
    return np.array([polynomials.coefficient(degree, power) for power in range(degree + 1)])


def own_parts(int formula, double parameter, double weight, const double[:, :] values):
    cdef double[:, ::1] out = np.empty((values.shape[0], values.shape[1]))
    cdef Py_ssize_t a, j
    with nogil:
        for j in range(values.shape[0]):
            for a in range(values.shape[1]):
                out[j, a] = own(formula, parameter, weight, values[j, a])
    return out.base


def write_layers(int formula, double parameter, double weight, double[:, :, ::1] slots):
    cdef Py_ssize_t j, n = slots.shape[2]
    cdef matrices.Form form = matrices.Form(formula, parameter, weight)
    result = np.empty(slots.shape[0], LAYER)
    cdef unsigned char[::1] raw = result.view(np.uint8)
    cdef matrices.Layer* layers = <matrices.Layer*>&raw[0]
    with nogil:
        for j in range(slots.shape[0]):
            layers[j] = matrices.write_layer(form, 2 * j, &slots[j, 0, 0], &slots[j, 1, 0], n)
    return result


def pack(const double[:, :] slots):
    cdef Py_ssize_t count = slots.shape[0], n = slots.shape[1], size = sizeof(double)
    cdef Py_ssize_t length = matrices.pack_count(n) * count * matrices.PACK
    memory = np.empty(length + SPARE)
    cdef double[::1] view = memory
    cdef Py_ssize_t start = <double*>aligned(&view[0]) - &view[0]
    with nogil:
        matrices.pack(
            &slots[0, 0], count, n, slots.strides[0] // size, slots.strides[1] // size, &view[start]
        )
    return memory[start : start + length].reshape(-1, count, PACK)


cdef matrices.Matrices unpack(packed, Py_ssize_t rows, Py_ssize_t columns) except *:
    """A view, which is valid while `packed` lives."""
    cdef const unsigned char[::1] layers = packed.layers.view(np.uint8)
    cdef const Py_ssize_t[::1] starts = packed.starts
    cdef const double[:, :, ::1] a = packed.rows, b = packed.columns
    require(a.shape[0] >= matrices.pack_count(rows) and b.shape[0] >= matrices.pack_count(columns))
    require(a.shape[1] == b.shape[1])
    return matrices.Matrices(
        <const matrices.Layer*>&layers[0], &starts[0], starts.shape[0] - 1, a.shape[1], &a[0, 0, 0],
        &b[0, 0, 0],
    )


def fill_gram(packed, double[:, :, ::1] out):
    cdef matrices.Matrices m = unpack(packed, out.shape[1], out.shape[2])
    cdef Py_ssize_t i
    with nogil:
        for i in range(m.count):
            loops.fill_gram(&m, i, out.shape[1], out.shape[2], &out[i, 0, 0])


def diagonals(packed, Py_ssize_t n):
    cdef matrices.Matrices m = unpack(packed, n, n)
    cdef double[:, ::1] out = np.empty((m.count, n))
    cdef Py_ssize_t i
    with nogil:
        for i in range(m.count):
            loops.fill_diagonal(&m, i, n, &out[i, 0])
    return out.base


def centre(double[:, ::1] rows, const double[:] squares, double[:, ::1] diagonal):
    cdef Py_ssize_t j, n = rows.shape[1]
    cdef double[:, ::1] out = np.empty((4, rows.shape[0]))
    cdef centring.Norms norms
    require(diagonal.shape[1] == n)
    with nogil:
        for j in range(rows.shape[0]):
            norms = loops.centre(&rows[j, 0], squares[j], &diagonal[j, 0], n)
            out[0, j], out[1, j] = norms.trace, norms.diagonal_norm
            out[2, j], out[3, j] = norms.norm, norms.u_norm
    return out.base


def centring_offsets(const double[:, ::1] row_means, const double[:, ::1] diagonal, bint unbiased):
    cdef Py_ssize_t j, n = row_means.shape[1]
    cdef double[:, ::1] out = np.zeros((row_means.shape[0], n))
    require(diagonal.shape[1] == n)
    with nogil:
        for j in range(row_means.shape[0]):
            loops.add_centring(&row_means[j, 0], &diagonal[j, 0], n, unbiased, &out[j, 0])
    return out.base


def divisor(Py_ssize_t n, bint unbiased):
    return centring.divisor(n, unbiased)


def u_product(product, diagonals, traces, Py_ssize_t n):
    """It is linear, so its coefficients apply to whole arrays."""
    cdef double per_diagonal = centring.u_product(0, 1, 0, n)
    return product + per_diagonal * diagonals + centring.u_product(0, 0, 1, n) * traces


# pairwise/


def sum_pairs(
    pairs.Job job, inputs, outputs, slice rows, slice columns, bint with_diagonal, bint by_column
):
    cdef Py_ssize_t height = rows.stop - rows.start, width = columns.stop - columns.start
    cdef pairs.Pairs p = pairs.Pairs(
        job, unpack(inputs, height, width), unpack(outputs, height, width), rows.start,
        columns.start, height, width, with_diagonal, by_column,
    )
    cdef Py_ssize_t d = p.inputs.count, q = p.outputs.count
    cdef double[:, :, ::1] out = np.zeros((pairs.operands(job, d), q, width if by_column else 1))
    cdef double[::1] workspace = np.zeros(loops.pair_workspace(job, d, q, by_column))
    with nogil:
        loops.sum_pairs(&p, &out[0, 0, 0], &workspace[0])
    return out.base


# sorted/


def sort(const double[:, ::1] values):
    cdef Py_ssize_t j, count = values.shape[0], n = values.shape[1]
    cdef uint64_t[:, ::1] keys = np.empty((count, n), np.uint64)
    cdef Py_ssize_t[:, ::1] order = keys.base.view(np.intp)
    cdef double[:, ::1] ascending = np.empty((count, n))
    cdef unsigned char[::1] finished = np.empty(count, np.uint8)
    with nogil:
        for j in range(count):
            loops.make_keys(&values[j, 0], n, &keys[j, 0])
    keys.base.sort()
    with nogil:
        for j in range(count):
            finished[j] = loops.finish_sort(&values[j, 0], n, &order[j, 0], &ascending[j, 0])
    for j in range(count):
        if not finished[j]:
            row = np.asarray(values)[j]
            order.base[j] = np.argsort(row, kind="stable")
            ascending.base[j] = row[order.base[j]]
    return order.base, ascending.base


def unsort(const double[:, ::1] values, const Py_ssize_t[:, ::1] order):
    cdef Py_ssize_t j, n = values.shape[1]
    cdef double[:, ::1] out = np.empty((values.shape[0], n))
    require(order.shape[1] == n)
    with nogil:
        for j in range(values.shape[0]):
            loops.unsort(&values[j, 0], &order[j, 0], n, &out[j, 0])
    return out.base


def mid_ranks(const double[:, ::1] ascending):
    cdef Py_ssize_t j, n = ascending.shape[1]
    cdef double[:, ::1] out = np.empty((ascending.shape[0], n))
    with nogil:
        for j in range(ascending.shape[0]):
            loops.mid_ranks(&ascending[j, 0], n, &out[j, 0])
    return out.base


cdef spreads(
    double (*rule)(const double*, Py_ssize_t, double*) noexcept nogil,
    const double[:, ::1] ascending,
):
    cdef Py_ssize_t j, n = ascending.shape[1]
    cdef double[::1] out = np.empty(ascending.shape[0]), workspace = np.empty(n)
    with nogil:
        for j in range(ascending.shape[0]):
            out[j] = rule(&ascending[j, 0], n, &workspace[0])
    return out.base


def deviations(ascending):
    return spreads(loops.deviation, ascending)


def trimmed_deviations(ascending):
    return spreads(loops.trimmed_deviation, ascending)


def median_distances(ascending):
    return spreads(loops.median_distance, ascending)


def extremes(const double[:, ::1] rows):
    cdef Py_ssize_t n = rows.shape[0], d = rows.shape[1]
    cdef double[:, ::1] out = np.empty((2, d)), workspace = np.empty((3, extremes_width(n, d)))
    with nogil:
        loops.extremes(&rows[0, 0], n, d, &out[0, 0], &workspace[0, 0])
    return out.base


cdef Running unpack_running(running) except *:
    """A view, which is valid while `running` lives."""
    cdef const double[:, ::1] table = running.table
    return Running(&table[0, 0], table.shape[0], running.rate)


def running_sums(const double[:, ::1] ascending, running, squared, checkpoint):
    cdef Py_ssize_t j, count = ascending.shape[0], n = ascending.shape[1]
    cdef Running kernel = unpack_running(running), square = unpack_running(squared)
    cdef double[:, ::1] rows = np.zeros((count, n)), diagonal = np.zeros((count, n))
    cdef double[::1] squares = np.empty(count)
    cdef Watch watch = watch_by(checkpoint)
    with nogil:
        for j in range(count):
            squares[j] = loops.running_sums(
                &kernel, &square, &ascending[j, 0], n, &rows[j, 0], &diagonal[j, 0], &watch
            )
    raise_if_stopped(watch)
    return rows.base, squares.base, diagonal.base


def gaussian_sums(const double[:, ::1] ascending, checkpoint):
    cdef Py_ssize_t j, size = 0, count = ascending.shape[0], n = ascending.shape[1]
    for j in range(count):
        size = max(size, gaussian_workspace(ascending[j, n - 1] - ascending[j, 0], n))
    cdef double[:, ::1] rows = np.empty((count, n))
    cdef double[::1] squares = np.empty(count), workspace = np.zeros(size)
    cdef Watch watch = watch_by(checkpoint)
    with nogil:
        for j in range(count):
            squares[j] = loops.gaussian_sums(
                &ascending[j, 0], n, &rows[j, 0], &workspace[0], size, &watch
            )
    raise_if_stopped(watch)
    return rows.base, squares.base, np.ones((count, n))


cdef factors.Factor unpack_factor(factor) except *:
    """A view, which is valid while `factor` lives."""
    cdef const double[:, ::1] records = factor.records, rows = factor.rows
    cdef const double[::1] mean = factor.mean
    return factors.Factor(
        factor.layout, rows.shape[1], mean.shape[0], <factors.Record*>&records[0, 0],
        <double*>&mean[0], &rows[0, 0],
    )


def make_factor(
    factors.Layout layout, const double[::1] ascending, const Py_ssize_t[::1] order,
    const double[::1] diagonal, rows, checkpoint,
):
    cdef Sorted sample = Sorted(&ascending[0], &order[0], &diagonal[0], order.shape[0])
    cdef Watch watch = watch_by(checkpoint)
    require(ascending.shape[0] == diagonal.shape[0] == sample.n)
    records = np.empty((sample.n, sizeof(factors.Record) // sizeof(double)))
    rows = rows if layout == factors.DENSE else np.zeros((1, factors.window_width(layout)))
    factor = Factor(layout, records, np.zeros(1), rows)
    cdef factors.Factor f = unpack_factor(factor)
    with nogil:
        loops.write_records(&f, &sample, &watch)
    raise_if_stopped(watch)
    cdef double[::1] mean = np.zeros(f.size), workspace = np.zeros(f.size)
    f.mean = &mean[0]
    with nogil:
        loops.find_mean(&f, sample.n, &workspace[0], &watch)
    raise_if_stopped(watch)
    return factor._replace(mean=mean.base)


def sweep(
    running, const double[:, ::1] ascending, const Py_ssize_t[:, ::1] order,
    const double[:, ::1] diagonal, factor, checkpoint,
):
    cdef Py_ssize_t j, n = ascending.shape[1]
    cdef factors.Factor f = unpack_factor(factor)
    cdef Running given
    cdef Running* kernel = NULL
    if running is not None:
        given, kernel = unpack_running(running), &given
    cdef double[::1] workspace = np.zeros(sweep_workspace(kernel, &f))
    cdef double[:, ::1] out = np.zeros((ascending.shape[0], 2))
    cdef Watch watch = watch_by(checkpoint)
    cdef Sorted sample
    require(order.shape[1] == diagonal.shape[1] == len(factor.records) == n)
    with nogil:
        for j in range(ascending.shape[0]):
            sample = Sorted(&ascending[j, 0], &order[j, 0], &diagonal[j, 0], n)
            loops.sweep(kernel, &sample, &f, &out[j, 0], &workspace[0], &watch)
    raise_if_stopped(watch)
    return out.base.T


def concordant_sum(
    of_x, of_y, const double[::1] x, const Py_ssize_t[::1] rank, const double[::1] sorted_y,
    checkpoint,
):
    cdef Py_ssize_t n = x.shape[0]
    cdef Running k = unpack_running(of_x), ell = unpack_running(of_y)
    cdef double[::1] workspace = np.empty(quadrant_workspace(n, k.states, ell.states))
    cdef Watch watch = watch_by(checkpoint)
    cdef double total
    require(rank.shape[0] == sorted_y.shape[0] == n)
    with nogil:
        total = loops.concordant_sum(
            &k, &ell, &x[0], &rank[0], &sorted_y[0], n, &workspace[0], &watch
        )
    raise_if_stopped(watch)
    return total


# fourier/ and surface/


def fill_waves(
    waves.Quantity quantity, const double[:, ::1] weights, const double[::1] bias, double amplitude,
    const double[:, ::1] x, const double[:, :, ::1] gradients, double[::1] out,
):
    cdef Py_ssize_t n = x.shape[0], count = weights.shape[0], d = weights.shape[1], rows = 1
    cdef waves.Waves f = waves.Waves(&weights[0, 0], &bias[0], count, d, amplitude)
    cdef double[::1] workspace = np.empty(loops.fourier_workspace(quantity, count, d))
    if quantity == waves.PSEUDO_GRADIENTS:
        require(gradients is not None and gradients.shape[0] == n and gradients.shape[2] == d)
        rows = gradients.shape[1]
    rows = d if quantity == waves.JACOBIANS else rows
    require(bias.shape[0] == count and x.shape[1] == d and out.shape[0] == n * rows * count)
    with nogil:
        if quantity == waves.PSEUDO_GRADIENTS:
            loops.pseudo_gradients(
                &f, &x[0, 0], &gradients[0, 0, 0], n, rows, &out[0], &workspace[0]
            )
        else:
            loops.evaluate_waves(&f, quantity, &x[0, 0], n, &out[0], &workspace[0])


def normal_product(const double[:, ::1] p, const double[:, ::1] vectors):
    cdef Py_ssize_t count = p.shape[1]
    cdef double[:, ::1] out = np.empty((count, VECTORS))
    cdef double[::1] workspace = np.zeros(normal.normal_workspace(count))
    require(vectors.shape[0] == count and vectors.shape[1] == VECTORS)
    with nogil:
        loops.normal_product(&p[0, 0], p.shape[0], count, &vectors[0, 0], &out[0, 0], &workspace[0])
    return out.base


cdef const Radial* unpack_radial(const double[:, ::1] functions) except NULL:
    """A view, which is valid while `functions` lives."""
    require(functions.shape[0] > 0 and functions.shape[1] * sizeof(double) == sizeof(Radial))
    return <const Radial*>&functions[0, 0]


def radial(functions, const double[:, ::1] rows, const double[:, ::1] columns):
    cdef const Radial* f = unpack_radial(functions)
    cdef Points a = Points(&rows[0, 0], rows.shape[0], rows.shape[1])
    cdef Points b = Points(&columns[0, 0], columns.shape[0], columns.shape[1])
    cdef double[:, :, ::1] out = np.empty((len(functions), a.count, b.count))
    cdef double[::1] workspace = np.zeros(radial_workspace(a.k))
    require(a.k == b.k)
    with nogil:
        loops.fill_radial(f, out.shape[0], &a, &b, &out[0, 0, 0], &workspace[0])
    return out.base


def with_slopes(
    const double[:, :, ::1] radials, const double[:, ::1] overlaps, const double[:, ::1] rows,
    Py_ssize_t sloped_rows, const double[:, ::1] columns, Py_ssize_t sloped_columns,
):
    cdef Sites a = Sites(&rows[0, 0], rows.shape[1], sloped_rows, rows.shape[0])
    cdef Sites b = Sites(&columns[0, 0], columns.shape[1], sloped_columns, columns.shape[0])
    require(radials.shape[0] == 3 and radials.shape[1] == a.count and radials.shape[2] == b.count)
    require(overlaps.shape[0] == overlaps.shape[1] == a.directions == b.directions)
    require(0 <= a.sloped <= a.count and 0 <= b.sloped <= b.count)
    cdef double[:, ::1] out = np.empty((observations(&a), observations(&b)))
    with nogil:
        loops.fill_with_slopes(&radials[0, 0, 0], &overlaps[0, 0], &a, &b, &out[0, 0])
    return out.base


def surface_mean(const double[:, ::1] x, process, value_and_slope):
    cdef const double[::1] centre = process.centre, coefficients = process.coefficients
    cdef const double[:, ::1] metric = process.metric, landmarks = process.landmarks
    cdef const double[:, ::1] limits = process.limits, pulls = process.pulls
    cdef const Radial* f = unpack_radial(value_and_slope)
    cdef const double* first_pull = &pulls[0, 0] if pulls.shape[0] else NULL
    require(len(value_and_slope) == 2)
    cdef Process p = Process(
        &centre[0], &metric[0, 0], &landmarks[0, 0], &limits[0, 0], &coefficients[0], first_pull,
        f[0], f[1], landmarks.shape[0], pulls.shape[0], x.shape[1], metric.shape[1],
    )
    require(centre.shape[0] == metric.shape[0] == p.d and coefficients.shape[0] == p.r >= p.pulled)
    require(landmarks.shape[1] == pulls.shape[1] == limits.shape[1] == p.k and limits.shape[0] == 2)
    cdef double[::1] out = np.empty(x.shape[0]), workspace = np.zeros(surface_workspace(&p))
    with nogil:
        loops.surface_mean(&p, &x[0, 0], x.shape[0], &out[0], &workspace[0])
    return out.base


# design/ and levels/


def hash_rows(const double[:, ::1] rows, Py_ssize_t first_column=0):
    cdef uint64_t[::1] out = np.empty(rows.shape[0], np.uint64)
    with nogil:
        loops.hash_rows(&rows[0, 0], rows.shape[0], rows.shape[1], first_column, &out[0])
    return out.base


def count_agreements(const double[:, ::1] columns):
    cdef Py_ssize_t d = columns.shape[0], n = columns.shape[1]
    cdef double[::1] out = np.zeros(2 * d + 1 + n)
    if d:
        with nogil:
            loops.count_agreements(&columns[0, 0], n, d, &out[0], &out[d + 1], &out[2 * d + 1])
    return out.base[: d + 1], out.base[d + 1 : 2 * d + 1]


def find_levels(const double[:, ::1] rows, const double[:, ::1] edges):
    cdef uint8_t[:, ::1] out = np.empty((rows.shape[0], rows.shape[1]), np.uint8)
    require(edges.shape[0] == rows.shape[1] and edges.shape[1] == modes.LEVELS)
    with nogil:
        loops.find_levels(&rows[0, 0], rows.shape[0], rows.shape[1], &edges[0, 0], &out[0, 0])
    return out.base


def sum_modes(
    const double[:, :, ::1] tables, const Py_ssize_t[::1] columns, const uint8_t[:, ::1] levels,
    const double[:, ::1] weights,
):
    cdef modes.Sheets sheets = modes.Sheets(
        &tables[0, 0, 0], &columns[0], tables.shape[0], tables.shape[1]
    )
    cdef Py_ssize_t n = levels.shape[0], d = levels.shape[1], width = weights.shape[0]
    require(tables.shape[2] == modes.SHEET and columns.shape[0] == sheets.count)
    require(weights.shape[1] == n and np.max(columns) < d and np.max(levels) < sheets.levels)
    cdef double[:, :, ::1] out = np.empty((sheets.count, width, modes.SHEET))
    with nogil:
        loops.sum_modes(&sheets, &levels[0, 0], n, d, &weights[0, 0], width, &out[0, 0, 0])
    return out.base


def code_values(scales, const double[:, :] columns, uint16_t[:, :] codes):
    cdef const unsigned char[::1] raw = scales.view(np.uint8)
    cdef Py_ssize_t d = columns.shape[0], n = columns.shape[1], size = sizeof(double)
    cdef bint complete
    require(scales.dtype == SCALE and len(scales) == d == codes.shape[0] and codes.shape[1] == n)
    require(n == 1 or codes.strides[1] == sizeof(uint16_t))
    with nogil:
        complete = loops.code_values(
            <const counts.Scale*>&raw[0], &columns[0, 0], n, d, columns.strides[1] // size,
            columns.strides[0] // size, &codes[0, 0], codes.strides[0] // 2,
        )
    return complete


def count_levels(
    const uint16_t[:, ::1] codes, const int64_t[::1] labels, const Py_ssize_t[::1] starts,
    const uint16_t[::1] y_levels, int64_t[:, ::1] table, int64_t[::1] places,
):
    cdef Py_ssize_t j, d = codes.shape[0], n = y_levels.shape[0]
    require(n <= min(codes.shape[1], counts.MOST_COUNTED))
    require(labels.shape[0] == d and starts.shape[0] == d + 1)
    require(starts[d] == table.shape[0] and np.max(y_levels) < table.shape[1])
    require(places is None or places.shape[0] == table.shape[0])
    cdef int64_t* sums = NULL if places is None else &places[0]
    with nogil:
        for j in range(d):
            loops.count_pairs_of_levels(
                &codes[j, 0], starts[j + 1] - starts[j], labels[j], &y_levels[0], table.shape[1], n,
                &table[starts[j], 0], sums + starts[j] if sums else NULL,
            )
