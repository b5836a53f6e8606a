"""Values of kernels. capi.pxd says what each function takes."""

cimport kernels.formulas as formulas
from kernels.bernoulli cimport DISTINCT_ORDERS
from kernels.matrices cimport PACK, Form, Matrices, Layer, pack, pack_count, write_layer
from kernsens.capi cimport KS_BAD_SIZE, KS_NULL_POINTER, KS_OK, KS_OVERFLOW
from libc.math cimport NAN
from library.checks cimport all_finite, check_form, formula_of, is_shape, middle, standardise
from simd.registers cimport SPARE, aligned, lane, splat, vec


cdef double sobolev(int order, double x, double z) noexcept nogil:
    cdef vec k
    cdef double centred = x - 0.5
    if not (order >= 1 and 0 <= x <= 1 and 0 <= z <= 1):
        return NAN
    formulas.sobolev(min(order, DISTINCT_ORDERS), &centred, splat(z - 0.5), &k, 1)
    return 1.0 + lane(k, 0)


cdef Py_ssize_t workspace_size(Py_ssize_t n, Py_ssize_t m) noexcept nogil:
    """Two packed slots for each side, and two unpacked."""
    if not is_shape(n, m, 1):
        return 0
    return 2 * PACK * (pack_count(n) + pack_count(m)) + 2 * max(n, m) + SPARE


cdef int pack_points(
    Form form, double centre, const double* x, Py_ssize_t n, double* slots, double* packed,
    Layer* layer,
) noexcept nogil:
    cdef int status = standardise(form, centre, x, n, 1, slots + n)
    cdef Py_ssize_t a
    if not status:
        for a in range(n):
            slots[a] = formulas.own(form.formula, form.parameter, form.weight, slots[n + a])
        layer[0] = write_layer(form, 0, slots, slots + n, n)
        pack(slots, 2, n, n, 1, packed)
    return status


cdef int gram(
    const Loops* loops, int kernel, double parameter, const double* x, Py_ssize_t n,
    const double* z, Py_ssize_t m, double* out, double* workspace,
) noexcept nogil:
    if not workspace_size(n, m):
        return KS_BAD_SIZE
    if not (x and z and out and workspace):
        return KS_NULL_POINTER
    cdef Form form = Form(formula_of(kernel), parameter, 1.0)
    cdef bint stationary = formulas.is_stationary(form.formula)
    cdef double centre = middle(x, n, 1) if stationary else 0.0
    cdef double* rows = <double*>aligned(workspace)
    cdef double* columns = rows + 2 * PACK * pack_count(n)
    cdef double* slots = columns + 2 * PACK * pack_count(m)
    cdef Layer layer
    cdef int status = (
        check_form(form)
        or pack_points(form, centre, x, n, slots, rows, &layer)
        or pack_points(form, centre, z, m, slots, columns, &layer)
    )
    if status:
        return status
    cdef Py_ssize_t[2] starts = [0, 1]
    cdef Matrices matrix = Matrices(&layer, &starts[0], 1, 2, rows, columns)
    loops.fill_gram(&matrix, 0, n, m, out)
    return KS_OK if stationary or all_finite(out, n * m) else KS_OVERFLOW
