"""Fourier features, their Jacobians Z, and the pseudo-gradients Z (Z'Z)^-1 g, a few runs at a time.

Lanes are neighbouring features, except while Z'Z is built and solved: there they are runs, so that
a register's worth of small systems is factored at once.
"""

import numpy as np

from cpython.pycapsule cimport PyCapsule_New
from simd.elementary cimport vcos, vsin
from libc.string cimport memset
from simd.registers cimport (
    LANES, aligned, keep, lane, less, load, splat, store, store_first, vec, vmax, vsqrt,
)
from fourier.waves cimport COSINES, JACOBIANS, PSEUDO_GRADIENTS, SINES, Part, WaveLoops, Waves


cdef enum:
    RUNS = 8
    PATCH = 4  # Z'Z is summed in patches of PATCH x PATCH entries
    COLUMNS = 8  # of a block of Lanczos vectors
    REGISTERS = COLUMNS // LANES
    ROWS = 8 // REGISTERS

PARTS = {
    "cosines": COSINES, "sines": SINES, "jacobians": JACOBIANS, "pseudo_gradients": PSEUDO_GRADIENTS
}

cdef struct Work:
    Py_ssize_t registers  # per row of features
    Py_ssize_t side  # d, padded to whole patches
    vec* panels  # [register][input, then the bias]: W and b, a register of features at a time
    vec* sines  # [run][register]
    double* points  # [input][run]
    double* rows  # [feature][side]: W
    vec* squares  # [feature], over runs
    vec* normal  # [side][side], over runs: Z'Z, then its Cholesky factor
    vec* solution  # [side], over runs


cdef Py_ssize_t lay_out(Part part, Py_ssize_t count, Py_ssize_t d, vec* at, Work* w) noexcept nogil:
    """Returns the number of registers used."""
    w.registers, w.side = (count + LANES - 1) // LANES, (d + PATCH - 1) // PATCH * PATCH
    cdef Py_ssize_t sines = w.registers * (d + 1), points = sines + RUNS * w.registers
    cdef Py_ssize_t rows = points + d * RUNS // LANES, squares = rows + w.registers * w.side
    cdef Py_ssize_t normal = squares + count, solution = normal + w.side * w.side
    if at:
        w.panels, w.sines, w.points = at, at + sines, <double*>(at + points)
        if part == PSEUDO_GRADIENTS:
            w.rows, w.squares = <double*>(at + rows), at + squares
            w.normal, w.solution = at + normal, at + solution
    return solution + w.side if part == PSEUDO_GRADIENTS else rows


cdef Py_ssize_t workspace_size(Part part, Py_ssize_t count, Py_ssize_t d) noexcept nogil:
    cdef Work w
    return LANES * lay_out(part, count, d, NULL, &w) + 8


cdef void pack(const Waves* f, Part part, Work* w) noexcept nogil:
    cdef double* panels = <double*>w.panels
    cdef Py_ssize_t j, k, at
    memset(w.panels + (w.registers - 1) * (f.d + 1), 0, (f.d + 1) * sizeof(vec))
    for j in range(f.count):
        at = j // LANES * LANES * (f.d + 1) + j % LANES
        for k in range(f.d):
            panels[at + k * LANES] = f.weights[j * f.d + k]
        panels[at + f.d * LANES] = f.bias[j]
        if part == PSEUDO_GRADIENTS:
            for k in range(w.side):
                w.rows[j * w.side + k] = f.weights[j * f.d + k] if k < f.d else 0.0


cdef inline void project(
    const Work* w, Py_ssize_t d, Py_ssize_t j, bint biased, vec* out
) noexcept nogil:
    """W x, plus b if `biased`, for register j of the features and the RUNS points."""
    cdef const vec* panel = w.panels + j * (d + 1)
    cdef Py_ssize_t k, r
    for r in range(RUNS):
        out[r] = panel[d] if biased else splat(0.0)
    for k in range(d):
        for r in range(RUNS):
            out[r] += w.points[k * RUNS + r] * panel[k]


cdef inline void write_waves(
    const Waves* f, const Work* w, bint cosines, Py_ssize_t runs, Py_ssize_t width, double* out
) noexcept nogil:
    cdef vec values[RUNS]
    cdef Py_ssize_t j, r
    for j in range(w.registers):
        project(w, f.d, j, True, values)
        for r in range(RUNS):
            values[r] = f.scale * vcos(values[r]) if cosines else -f.scale * vsin(values[r])
        for r in range(RUNS):
            if r < runs:
                store_first(out + r * width + j * LANES, values[r], width - j * LANES)


cdef void write_sines(
    const Waves* f, const Work* w, Py_ssize_t runs, Py_ssize_t width, double* out
) noexcept nogil:
    write_waves(f, w, False, runs, width, out)


cdef void write_jacobian(const Waves* f, const double* sines, double* out) noexcept nogil:
    """A row's last register spills into the next row, which then overwrites it."""
    cdef Py_ssize_t j, k, d = f.d, spilling = max(f.count - (LANES + d - 2) // d, 0)
    for j in range(spilling):
        for k from j * d <= k < (j + 1) * d by LANES:
            store(out + k, sines[j] * load(f.weights + k))
    for j in range(spilling, f.count):
        for k in range(j * d, (j + 1) * d):
            out[k] = sines[j] * f.weights[k]


cdef inline void sum_patch(
    const Work* w, Py_ssize_t count, Py_ssize_t top, Py_ssize_t left, bint diagonal
) noexcept nogil:
    cdef vec total[PATCH][PATCH]
    cdef vec weighted
    cdef const double* row
    cdef Py_ssize_t i, j, k
    for i in range(PATCH):
        for k in range(PATCH):
            total[i][k] = splat(0.0)
    for j in range(count):
        row = w.rows + j * w.side
        for i in range(PATCH):
            weighted = w.squares[j] * row[top + i]
            for k in range(PATCH):
                if k <= i or not diagonal:
                    total[i][k] += weighted * row[left + k]
    for i in range(PATCH):
        for k in range(PATCH):
            w.normal[(top + i) * w.side + left + k] = total[i][k]


cdef inline vec dot(const vec* left, const vec* right, Py_ssize_t count) noexcept nogil:
    cdef vec even = splat(0.0), odd = splat(0.0)
    cdef Py_ssize_t k
    for k in range(0, count - 1, 2):
        even += left[k] * right[k]
        odd += left[k + 1] * right[k + 1]
    if count % 2:
        even += left[count - 1] * right[count - 1]
    return even + odd


cdef void factor_normal(const Waves* f, const Work* w, const double* sines) noexcept nogil:
    """The Cholesky factors of Z'Z for LANES runs, with reciprocals on the diagonal. A direction
    that Z has lost gets a zero there."""
    cdef Py_ssize_t i, j, k
    cdef vec* row
    cdef vec pivot
    for j in range(f.count):
        for i in range(LANES):
            (<double*>w.squares)[j * LANES + i] = sines[i * w.registers * LANES + j]
    for j in range(f.count):
        w.squares[j] *= w.squares[j]
    for i from 0 <= i < w.side by PATCH:
        sum_patch(w, f.count, i, i, True)
        for k from 0 <= k < i by PATCH:
            sum_patch(w, f.count, i, k, False)
    for i in range(f.d):
        row = w.normal + i * w.side
        for k in range(i):
            row[k] = (row[k] - dot(row, w.normal + k * w.side, k)) * w.normal[k * w.side + k]
        pivot = row[i] - dot(row, row, i)
        row[i] = keep(less(1e-14 * row[i], pivot), splat(1.0) / vsqrt(vmax(pivot, splat(1e-300))))


cdef void solve_normal(const Work* w, Py_ssize_t d) noexcept nogil:
    cdef vec* x = w.solution
    cdef Py_ssize_t i, k
    for i in range(d):
        x[i] = (x[i] - dot(w.normal + i * w.side, x, i)) * w.normal[i * w.side + i]
    for i in range(d - 1, -1, -1):
        x[i] *= w.normal[i * w.side + i]
        for k in range(i):
            x[k] -= w.normal[i * w.side + k] * x[i]


cdef void write_pseudo_gradients(
    const Waves* f, const Work* w, const double* gradients, Py_ssize_t runs, Py_ssize_t q,
    double* out,
) noexcept nogil:
    """Each row of `out` first holds its d coefficients, which is why count >= d is needed."""
    cdef vec values[RUNS]
    cdef Py_ssize_t first, j, k, o, r, d = f.d
    for first from 0 <= first < runs by LANES:
        factor_normal(f, w, <double*>(w.sines + first * w.registers))
        for o in range(q):
            for k in range(d):
                for r in range(LANES):
                    (<double*>w.solution)[k * LANES + r] = gradients[
                        (min(first + r, runs - 1) * q + o) * d + k
                    ]
            solve_normal(w, d)
            for r in range(min(LANES, runs - first)):
                for k in range(d):
                    out[((first + r) * q + o) * f.count + k] = lane(w.solution[k], r)
    for o in range(q):
        set_points(w, out + o * f.count, runs, d, q * f.count)
        for j in range(w.registers):
            project(w, d, j, False, values)
            for r in range(RUNS):
                if r < runs:
                    store_first(
                        out + (r * q + o) * f.count + j * LANES,
                        values[r] * w.sines[r * w.registers + j], f.count - j * LANES,
                    )


cdef inline void set_points(
    const Work* w, const double* x, Py_ssize_t runs, Py_ssize_t d, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t k, r
    for r in range(RUNS):
        for k in range(d):
            w.points[k * RUNS + r] = x[min(r, runs - 1) * stride + k]


cdef void evaluate_part(
    const Waves* f, Part part, const double* x, const double* gradients, Py_ssize_t n, Py_ssize_t q,
    double* out, double* workspace,
) noexcept nogil:
    cdef Work w
    cdef Py_ssize_t a, r, runs
    lay_out(part, f.count, f.d, aligned(workspace), &w)
    pack(f, part, &w)
    for a from 0 <= a < n by RUNS:
        runs = min(n - a, RUNS)
        set_points(&w, x + a * f.d, runs, f.d, f.d)
        if part == COSINES:
            write_waves(f, &w, True, runs, f.count, out + a * f.count)
        elif part == SINES:
            write_sines(f, &w, runs, f.count, out + a * f.count)
        else:
            write_sines(f, &w, RUNS, w.registers * LANES, <double*>w.sines)
        if part == JACOBIANS:
            for r in range(runs):
                write_jacobian(
                    f, <double*>(w.sines + r * w.registers), out + (a + r) * f.count * f.d
                )
        elif part == PSEUDO_GRADIENTS:
            write_pseudo_gradients(f, &w, gradients + a * q * f.d, runs, q, out + a * q * f.count)


cdef WaveLoops loops = WaveLoops(workspace_size, evaluate_part)
LOOPS = PyCapsule_New(&loops, NULL, NULL)


def evaluate(
    Part part, const double[:, ::1] weights, const double[::1] bias, double scale,
    const double[:, ::1] x, const double[:, :, ::1] gradients, double[::1] out,
):
    """Fill the flattened `out`. Only pseudo-gradients read the (n, q, d) gradients."""
    cdef Waves f = Waves(&weights[0, 0], &bias[0], weights.shape[0], weights.shape[1], scale)
    cdef double[::1] workspace = np.empty(workspace_size(part, f.count, f.d))
    cdef const double* g = NULL if gradients is None else &gradients[0, 0, 0]
    cdef Py_ssize_t q = 1 if gradients is None else gradients.shape[1]
    cdef Py_ssize_t size = x.shape[0] * f.count * (f.d if part == JACOBIANS else q)
    if x.shape[1] != f.d or out.shape[0] != size:
        raise ValueError("the arrays do not match the features")
    with nogil:
        evaluate_part(&f, part, &x[0, 0], g, x.shape[0], q, &out[0], &workspace[0])


def normal_product(const double[:, ::1] p, const double[:, ::1] vectors):
    """p.T @ (p @ vectors) for COLUMNS vectors, reading p from memory once rather than twice."""
    cdef Py_ssize_t a, i, j, r, n = p.shape[0], count = p.shape[1]
    cdef double[::1] spare = np.zeros(2 * count * COLUMNS + 8)
    cdef vec* v = aligned(&spare[0])
    cdef vec* sums = v + count * REGISTERS
    cdef const double* rows[ROWS]
    cdef vec y[ROWS][REGISTERS]
    cdef vec total
    with nogil:
        for j in range(count * REGISTERS):
            v[j] = load(&vectors[0, 0] + j * LANES)
        for a from 0 <= a < n by ROWS:
            for r in range(ROWS):
                rows[r] = &p[min(a + r, n - 1), 0]
                for i in range(REGISTERS):
                    y[r][i] = splat(0.0)
            for j in range(count):
                for r in range(ROWS):
                    for i in range(REGISTERS):
                        y[r][i] += rows[r][j] * v[j * REGISTERS + i]
            for r in range(ROWS):
                for i in range(REGISTERS):
                    y[r][i] *= 1.0 if a + r < n else 0.0
            for j in range(count):
                for i in range(REGISTERS):
                    total = sums[j * REGISTERS + i]
                    for r in range(ROWS):
                        total += rows[r][j] * y[r][i]
                    sums[j * REGISTERS + i] = total
    start = <double*>sums - &spare[0]
    return np.asarray(spare[start : start + count * COLUMNS]).reshape(count, COLUMNS)
