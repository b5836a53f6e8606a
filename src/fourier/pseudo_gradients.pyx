"""The pseudo-gradients Z (Z'Z)^-1 g, with Z the Jacobian of the features.

While Z'Z is built and solved the lanes are runs, so several small systems are factored at once.
"""

from fourier.waves cimport (
    PSEUDO_GRADIENTS, RUNS, Panels, make_panels, panel_registers, project, set_points, write_waves,
)
from simd.registers cimport (
    LANES, SPARE, aligned, keep, lane, less, splat, store_first, vec, vmax, vsqrt,
)


cdef enum:
    PATCH = 4  # Z'Z is summed in patches of PATCH x PATCH entries

cdef struct Work:
    Panels panels
    Py_ssize_t side  # d, padded to whole patches
    double* rows  # [feature][side]: W
    vec* squares  # [feature]
    vec* normal  # [side][side]: Z'Z, then its Cholesky factor
    vec* solution  # [side]


cdef inline Py_ssize_t padded(Py_ssize_t d) noexcept nogil:
    return (d + PATCH - 1) // PATCH * PATCH


cdef Py_ssize_t fourier_workspace(Quantity quantity, Py_ssize_t count, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t side = padded(d), registers = panel_registers(count, d)
    if quantity == PSEUDO_GRADIENTS:
        registers += (count + LANES - 1) // LANES * side + count + side * side + side
    return LANES * registers + SPARE


cdef Work lay_out(const Waves* f, vec* at) noexcept nogil:
    cdef Work w
    cdef Py_ssize_t j, k
    w.panels, w.side = make_panels(f, at), padded(f.d)
    w.rows = <double*>(at + panel_registers(f.count, f.d))
    w.squares = <vec*>w.rows + w.panels.registers * w.side
    w.normal = w.squares + f.count
    w.solution = w.normal + w.side * w.side
    for j in range(f.count):
        for k in range(w.side):
            w.rows[j * w.side + k] = f.weights[j * f.d + k] if k < f.d else 0.0
    return w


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
            (<double*>w.squares)[j * LANES + i] = sines[i * w.panels.registers * LANES + j]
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
        factor_normal(f, w, <double*>(w.panels.sines + first * w.panels.registers))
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
        set_points(&w.panels, out + o * f.count, runs, d, q * f.count)
        for j in range(w.panels.registers):
            project(&w.panels, d, j, False, values)
            for r in range(RUNS):
                if r < runs:
                    store_first(
                        out + (r * q + o) * f.count + j * LANES,
                        values[r] * w.panels.sines[r * w.panels.registers + j],
                        f.count - j * LANES,
                    )


cdef void pseudo_gradients(
    const Waves* f, const double* x, const double* gradients, Py_ssize_t n, Py_ssize_t q,
    double* out, double* workspace,
) noexcept nogil:
    """out[n][q][count], from gradients[n][q][d]."""
    cdef Work w = lay_out(f, aligned(workspace))
    cdef Py_ssize_t a, runs
    for a from 0 <= a < n by RUNS:
        runs = min(n - a, RUNS)
        set_points(&w.panels, x + a * f.d, runs, f.d, f.d)
        write_waves(f, &w.panels, False, RUNS, w.panels.registers * LANES, <double*>w.panels.sines)
        write_pseudo_gradients(f, &w, gradients + a * q * f.d, runs, q, out + a * q * f.count)
