"""Fourier features, Jacobians and pseudo-gradients. capi.pxd says what each takes."""

from fourier.waves cimport JACOBIANS, PSEUDO_GRADIENTS, wave_scale
from kernsens.capi cimport (
    KS_BAD_KERNEL, KS_BAD_SIZE, KS_BAD_VALUE, KS_NULL_POINTER, KS_OK, KS_OVERFLOW,
)
from libc.math cimport fabs
from libc.string cimport memset
from library.checks cimport all_finite, is_parameter, is_shape
from simd.registers cimport aligned


cdef Py_ssize_t workspace_size(const Loops* loops, Py_ssize_t count, Py_ssize_t d) noexcept nogil:
    if not (is_shape(count, d, 1) and is_shape(d, d, 1)):
        return 0
    return loops.fourier_workspace(PSEUDO_GRADIENTS, count, d)


cdef double largest(const double* x, Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t a
    cdef double size = 0.0
    for a in range(count):
        size = max(size, fabs(x[a * stride]))
    return size


cdef double phase_bound(const Waves* f, const double* x, Py_ssize_t n) noexcept nogil:
    """On |weights x + bias|."""
    cdef Py_ssize_t k
    cdef double bound = largest(f.bias, f.count, 1)
    for k in range(f.d):
        bound += largest(f.weights + k, f.count, f.d) * largest(x + k, n, f.d)
    return bound


cdef int check_span(const Waves* f, double* normal) noexcept nogil:
    """That pseudo-gradients exist: Gaussian elimination on normal[d][d] = W'W keeps its pivots."""
    cdef Py_ssize_t i, j, k, d = f.d
    cdef double diagonal, ratio
    memset(normal, 0, d * d * sizeof(double))
    for j in range(f.count):
        for i in range(d):
            for k in range(i, d):
                normal[i * d + k] += f.weights[j * d + i] * f.weights[j * d + k]
    for i in range(d):
        diagonal = normal[i * d + i]
        if diagonal and not 1e-280 < diagonal * wave_scale(f) ** 2 < 1e300:
            return KS_OVERFLOW
        for j in range(i):
            ratio = normal[j * d + i] / normal[j * d + j]
            for k in range(i, d):
                normal[i * d + k] -= ratio * normal[j * d + k]
        if not normal[i * d + i] > 1e-12 * diagonal:  # the limit of FourierFeatures too
            return KS_BAD_KERNEL
    return KS_OK


cdef int evaluate(
    const Loops* loops, Quantity quantity, Waves f, const double* x, Py_ssize_t n,
    const double* gradients, Py_ssize_t q, double* out, double* workspace,
) noexcept nogil:
    cdef bint pseudo = quantity == PSEUDO_GRADIENTS
    cdef Py_ssize_t rows = f.d if quantity == JACOBIANS else q  # of `out`, for each run
    cdef bint sized = is_shape(n, f.d, 1) and is_shape(n, rows, f.count)
    if not (workspace_size(loops, f.count, f.d) and sized) or (pseudo and f.count < f.d):
        return KS_BAD_SIZE
    if not (f.weights and f.bias and x and out and workspace) or (pseudo and not gradients):
        return KS_NULL_POINTER
    if not is_parameter(f.amplitude):
        return KS_BAD_KERNEL
    if not (
        all_finite(f.weights, f.count * f.d) and all_finite(f.bias, f.count)
        and all_finite(x, n * f.d) and all_finite(gradients, n * q * f.d if pseudo else 0)
    ):
        return KS_BAD_VALUE
    if phase_bound(&f, x, n) > 1e15:  # as far as the core's sine reaches
        return KS_OVERFLOW
    cdef int status = check_span(&f, <double*>aligned(workspace)) if pseudo else KS_OK
    if status:
        return status
    if pseudo:
        loops.pseudo_gradients(&f, x, gradients, n, q, out, workspace)
    else:
        loops.evaluate_waves(&f, quantity, x, n, out, workspace)
    return KS_OK if all_finite(out, n * rows * f.count) else KS_OVERFLOW
