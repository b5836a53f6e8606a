"""Random Fourier features c cos(W x + b), a few runs at a time. Lanes are neighbouring features."""

from libc.math cimport sqrt
from libc.string cimport memset
from simd.elementary cimport vcos, vsin
from simd.registers cimport LANES, splat, store_first, vec


cdef enum:
    RUNS = 8

cdef enum Quantity:
    COSINES  # the features
    SINES  # -c sin(W x + b): row j of the Jacobian Z is this times row j of W
    JACOBIANS
    PSEUDO_GRADIENTS

cdef struct Waves:
    const double* weights  # W[count][d]
    const double* bias
    Py_ssize_t count
    Py_ssize_t d
    double amplitude

cdef struct Panels:  # the start of every workspace here, none of which needs zeroing
    Py_ssize_t registers  # per row of features
    vec* weights  # [register][input, then the bias]: W and b, a register of features at a time
    vec* sines  # [run][register]
    double* points  # [input][run]


cdef inline double wave_scale(const Waves* f) noexcept nogil:
    """c."""
    return f.amplitude * sqrt(2.0 / f.count)


cdef inline Py_ssize_t panel_registers(Py_ssize_t count, Py_ssize_t d) noexcept nogil:
    return (count + LANES - 1) // LANES * (d + 1 + RUNS) + d * RUNS // LANES


cdef inline Panels make_panels(const Waves* f, vec* at) noexcept nogil:
    cdef Py_ssize_t j, k, place, registers = (f.count + LANES - 1) // LANES
    cdef vec* sines = at + registers * (f.d + 1)
    memset(sines - (f.d + 1), 0, (f.d + 1) * sizeof(vec))  # the lanes past the last feature
    for j in range(f.count):
        place = j // LANES * LANES * (f.d + 1) + j % LANES
        for k in range(f.d):
            (<double*>at)[place + k * LANES] = f.weights[j * f.d + k]
        (<double*>at)[place + f.d * LANES] = f.bias[j]
    return Panels(registers, at, sines, <double*>(sines + RUNS * registers))


cdef inline void set_points(
    const Panels* w, const double* x, Py_ssize_t runs, Py_ssize_t d, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t k, r
    for r in range(RUNS):
        for k in range(d):
            w.points[k * RUNS + r] = x[min(r, runs - 1) * stride + k]


cdef inline void project(
    const Panels* w, Py_ssize_t d, Py_ssize_t j, bint biased, vec* out
) noexcept nogil:
    """W x, plus b if `biased`, for register j of the features and the RUNS points."""
    cdef const vec* panel = w.weights + j * (d + 1)
    cdef Py_ssize_t k, r
    for r in range(RUNS):
        out[r] = panel[d] if biased else splat(0.0)
    for k in range(d):
        for r in range(RUNS):
            out[r] += w.points[k * RUNS + r] * panel[k]


cdef inline void write_waves(
    const Waves* f, const Panels* w, bint cosines, Py_ssize_t runs, Py_ssize_t width, double* out
) noexcept nogil:
    cdef vec values[RUNS]
    cdef double scale = wave_scale(f)
    cdef Py_ssize_t j, r
    for j in range(w.registers):
        project(w, f.d, j, True, values)
        for r in range(RUNS):
            values[r] = scale * vcos(values[r]) if cosines else -scale * vsin(values[r])
        for r in range(RUNS):
            if r < runs:
                store_first(out + r * width + j * LANES, values[r], width - j * LANES)
