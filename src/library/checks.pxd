"""Checks on the caller's arguments, and the C codes of the kernels."""

cimport kernels.formulas as formulas
from kernels.matrices cimport Form
from kernsens.capi cimport (
    KS_BAD_KERNEL, KS_BAD_VALUE, KS_CATEGORICAL, KS_DISTANCE, KS_GAUSSIAN, KS_LAPLACE, KS_LINEAR,
    KS_MATERN32, KS_MATERN52, KS_OK, KS_OVERFLOW, KS_RATIONAL_QUADRATIC, KS_SOBOLEV,
)
from libc.math cimport floor, isfinite
from libc.stdint cimport SIZE_MAX
from simd.registers cimport LANES, as_bits, as_vec, bits, lane_sum, load, splat


cdef inline bint is_shape(double rows, double columns, double layers) noexcept nogil:
    """Sizes come as doubles, whose products don't wrap around. The margin of 2^14 leaves room for
    a workspace's padding, and for its size in bytes."""
    return min(rows, columns, layers) >= 1 and rows * columns * layers <= SIZE_MAX / 2.0**14


cdef inline bint is_parameter(double value) noexcept nogil:
    return 0 < value < 1e300


cdef inline bint all_finite(const double* x, Py_ssize_t count) noexcept nogil:
    """Without a branch per value: x - x has no bit set, unless x is infinite or NaN."""
    cdef Py_ssize_t a, whole = count - count % LANES
    cdef bits seen = as_bits(splat(0.0))
    for a from 0 <= a < whole by LANES:
        seen |= as_bits(load(x + a) - load(x + a))
    for a in range(whole, count):
        seen |= as_bits(splat(x[a] - x[a]))
    return lane_sum(as_vec(seen)) == 0


cdef inline int formula_of(int kernel) noexcept nogil:
    """ZERO for an unknown code."""
    return (
        formulas.GAUSSIAN if kernel == KS_GAUSSIAN
        else formulas.LAPLACE if kernel == KS_LAPLACE
        else formulas.MATERN32 if kernel == KS_MATERN32
        else formulas.MATERN52 if kernel == KS_MATERN52
        else formulas.RATIONAL_QUADRATIC if kernel == KS_RATIONAL_QUADRATIC
        else formulas.PRODUCT if kernel == KS_LINEAR
        else formulas.POWER if kernel == KS_DISTANCE
        else formulas.EQUAL if kernel == KS_CATEGORICAL
        else formulas.SOBOLEV if kernel == KS_SOBOLEV
        else formulas.ZERO
    )


cdef inline int check_form(Form form) noexcept nogil:
    cdef bint has_parameter = form.formula != formulas.PRODUCT and form.formula != formulas.EQUAL
    if (
        form.formula == formulas.ZERO
        or not is_parameter(form.weight)
        or (has_parameter and not is_parameter(form.parameter))
        or (form.formula == formulas.POWER and form.parameter > 2)
        or (form.formula == formulas.SOBOLEV and form.parameter != floor(form.parameter))
    ):
        return KS_BAD_KERNEL
    return KS_OK


cdef inline double middle(const double* x, Py_ssize_t n, Py_ssize_t stride) noexcept nogil:
    """The median of three values: a shift that removes a large offset and survives an outlier."""
    cdef double a = x[0], b = x[n // 2 * stride], c = x[(n - 1) * stride]
    return max(min(a, b), min(max(a, b), c))


cdef inline int standardise(
    Form form, double centre, const double* x, Py_ssize_t n, Py_ssize_t stride, double* values
) noexcept nogil:
    """As the formulas expect. A stationary kernel's parameter is its bandwidth."""
    cdef double scale = form.parameter if formulas.is_stationary(form.formula) else 1.0
    cdef bint on_unit_interval = form.formula == formulas.SOBOLEV
    cdef Py_ssize_t a
    centre = 0.5 if on_unit_interval else 0.0 if form.formula == formulas.EQUAL else centre
    for a in range(n):
        if not (0 <= x[a * stride] <= 1 if on_unit_interval else isfinite(x[a * stride])):
            return KS_BAD_VALUE
        values[a] = (x[a * stride] - centre) / scale
    return KS_OK if all_finite(values, n) else KS_OVERFLOW
