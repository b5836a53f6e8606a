"""Fourier features and their Jacobians."""

from fourier.waves cimport COSINES, RUNS, SINES, Panels, make_panels, set_points, write_waves
from simd.registers cimport LANES, aligned, load, store


cdef void write_sines(
    const Waves* f, const Panels* w, Py_ssize_t runs, Py_ssize_t width, double* out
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


cdef void evaluate_waves(
    const Waves* f, Quantity quantity, const double* x, Py_ssize_t n, double* out, double* workspace
) noexcept nogil:
    """out[n][count], or for Jacobians out[n][count][d]."""
    cdef Panels w = make_panels(f, aligned(workspace))
    cdef Py_ssize_t a, r, runs
    for a from 0 <= a < n by RUNS:
        runs = min(n - a, RUNS)
        set_points(&w, x + a * f.d, runs, f.d, f.d)
        if quantity == COSINES:
            write_waves(f, &w, True, runs, f.count, out + a * f.count)
        elif quantity == SINES:
            write_sines(f, &w, runs, f.count, out + a * f.count)
        else:
            write_sines(f, &w, RUNS, w.registers * LANES, <double*>w.sines)
            for r in range(runs):
                write_jacobian(
                    f, <double*>(w.sines + r * w.registers), out + (a + r) * f.count * f.d
                )
