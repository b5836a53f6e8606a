"""HSIC and HSIC-ANOVA over all pairs. capi.pxd says what each function takes.

These are the steps of Python's pairwise route, on the same loops: describe, centre, sum.
"""

from kernels.centring cimport Norms, divisor
from kernels.formulas cimport SOBOLEV, ZERO, own
from kernels.matrices cimport PACK, Form, Matrices, Layer, pack, pack_count, write_layer
from kernsens.capi cimport KS_BAD_SIZE, KS_NULL_POINTER, KS_OK, KS_OVERFLOW, KS_UNDEFINED
from libc.limits cimport INT_MAX
from libc.math cimport NAN, sqrt
from libc.string cimport memset
from library.checks cimport all_finite, check_form, formula_of, is_shape, middle, standardise
from pairwise.pairs cimport ANOVA, PLAIN, SQUARES, Job, Pairs, operands
from simd.registers cimport SPARE, aligned


cdef struct Study:  # matrices 0 to d - 1 are the inputs, d is the output, and d + 1 is all ones
    const Loops* loops
    Py_ssize_t n
    Py_ssize_t d
    bint unbiased
    double* packed
    double* slots  # two for each matrix
    Layer* layers
    Py_ssize_t* starts
    double* norms  # of each matrix that has been centred
    double* diagonal
    double* sums
    double* scratch


cdef Py_ssize_t lay_out(Study* s, double* at) noexcept nogil:
    """Returns the number of doubles used. Only counts them, if `at` is NULL."""
    cdef Py_ssize_t n = s.n, count = s.d + 2
    cdef Py_ssize_t slots = 2 * count * PACK * pack_count(n), layers = slots + 2 * count * n
    cdef Py_ssize_t starts = layers + count * sizeof(Layer) // sizeof(double)
    cdef Py_ssize_t norms = starts + count + 1, diagonal = norms + count, sums = diagonal + n
    cdef Py_ssize_t scratch = sums + operands(SQUARES, s.d + 1) * n
    if at:
        s.packed, s.slots, s.layers = at, at + slots, <Layer*>(at + layers)
        s.starts, s.norms, s.diagonal = <Py_ssize_t*>(at + starts), at + norms, at + diagonal
        s.sums, s.scratch = at + sums, at + scratch
    return scratch + max(
        s.loops.pair_workspace(SQUARES, s.d + 1, 1, True),
        s.loops.pair_workspace(ANOVA, s.d, 1, False),
    )


cdef Py_ssize_t workspace_size(const Loops* loops, Py_ssize_t n, Py_ssize_t d) noexcept nogil:
    cdef Study s
    if not (n >= 4 and is_shape(n, d, 1) and d < INT_MAX // 2 - 2):  # a layer's slot is an int
        return 0
    s.loops, s.n, s.d = loops, n, d
    return lay_out(&s, NULL) + SPARE


cdef void set_layer(Study* s, Py_ssize_t j, Form form, double offset) noexcept nogil:
    """Matrix j, whose values are in place, becomes the kernel plus twice the offset."""
    cdef double* offsets = s.slots + 2 * j * s.n
    cdef double* values = offsets + s.n
    cdef Py_ssize_t a
    for a in range(s.n):
        offsets[a] = offset + own(form.formula, form.parameter, form.weight, values[a])
    s.layers[j] = write_layer(form, 2 * j, offsets, values, s.n)


cdef int add_column(
    Study* s, Py_ssize_t j, Form form, double offset, const double* x, Py_ssize_t stride
) noexcept nogil:
    """A constant column's matrix is zero, as it is once centred, and not just up to rounding."""
    cdef double* values = s.slots + (2 * j + 1) * s.n
    cdef Py_ssize_t a
    cdef int status = check_form(form) or standardise(
        form, middle(x, s.n, stride), x, s.n, stride, values
    )
    if status:
        return status
    for a in range(s.n):
        if x[a * stride] != x[0]:
            set_layer(s, j, form, offset)
            return KS_OK
    set_layer(s, j, Form(ZERO, 0.0, 1.0), 0.0)
    return KS_OK


cdef int begin(
    Study* s, const Loops* loops, Py_ssize_t n, Py_ssize_t d, int kernel, double parameter,
    const double* y, bint unbiased, double* workspace,
) noexcept nogil:
    """Everything but the inputs."""
    cdef Py_ssize_t j
    if not workspace_size(loops, n, d):
        return KS_BAD_SIZE
    if not (y and workspace):
        return KS_NULL_POINTER
    s.loops, s.n, s.d, s.unbiased = loops, n, d, unbiased
    lay_out(s, <double*>aligned(workspace))
    for j in range(d + 3):
        s.starts[j] = j
    memset(s.slots + (2 * d + 3) * n, 0, n * sizeof(double))
    set_layer(s, d + 1, Form(ZERO, 0.0, 1.0), 0.5)
    return add_column(s, d, Form(formula_of(kernel), parameter, 1.0), 0.0, y, 1)


cdef inline Matrices matrices(const Study* s, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    return Matrices(s.layers, s.starts + first, count, 2 * (s.d + 2), s.packed, s.packed)


cdef void sum_pairs(
    const Study* s, Job job, Matrices inputs, Py_ssize_t against, bint by_column
) noexcept nogil:
    """Into s.sums. Sums by column are for centring, which always takes the diagonal."""
    cdef Pairs pairs = Pairs(
        job, inputs, matrices(s, against, 1), 0, 0, s.n, s.n, by_column or not s.unbiased, by_column
    )
    pack(s.slots, inputs.slots, s.n, s.n, 1, s.packed)
    memset(s.sums, 0, operands(job, inputs.count) * (s.n if by_column else 1) * sizeof(double))
    memset(s.scratch, 0, s.loops.pair_workspace(job, inputs.count, 1, by_column) * sizeof(double))
    s.loops.sum_pairs(&pairs, s.sums, s.scratch)


cdef int centre_from(Study* s, Py_ssize_t first) noexcept nogil:
    """Centre the inputs from `first` on, and the output."""
    cdef Matrices some = matrices(s, first, s.d + 1 - first)
    cdef Py_ssize_t a, i, n = s.n
    cdef double squares
    cdef Norms norms = Norms(0.0, 0.0, 0.0, 0.0)
    sum_pairs(s, SQUARES, some, s.d + 1, True)
    for i in range(some.count):
        squares = 0.0
        for a in range(n):
            squares += s.sums[(some.count + i) * n + a]
        if not (1e-290 < squares < 1e300 or s.layers[first + i].formula == ZERO):
            return KS_OVERFLOW
        s.loops.fill_diagonal(&some, i, n, s.diagonal)
        norms = s.loops.centre(s.sums + i * n, squares, s.diagonal, n)
        s.loops.add_centring(
            s.sums + i * n, s.diagonal, n, s.unbiased, s.slots + 2 * (first + i) * n
        )
        s.norms[first + i] = norms.u_norm if s.unbiased else norms.norm
    return KS_OK if norms.u_norm else KS_UNDEFINED  # the output's, which came last


cdef inline void fill(double* out, Py_ssize_t count, double value) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count if out else 0):
        out[j] = value


cdef int hsic(
    const Loops* loops, int kernel, const double* parameters, const double* x, Py_ssize_t n,
    Py_ssize_t d, int output_kernel, double output_parameter, const double* y, bint unbiased,
    double* out, double* r2, double* workspace,
) noexcept nogil:
    cdef Study s
    cdef Py_ssize_t j
    cdef int status = begin(
        &s, loops, n, d, output_kernel, output_parameter, y, unbiased, workspace
    )
    if status or not (parameters and x and out):
        return status or KS_NULL_POINTER
    for j in range(d):
        status = status or add_column(
            &s, j, Form(formula_of(kernel), parameters[j], 1.0), 0.0, x + j, d
        )
    # One centred side is enough for HSIC itself.
    status = status or centre_from(&s, 0 if r2 else d)
    if status == KS_UNDEFINED:
        fill(out, d, NAN)
        fill(r2, d, NAN)
    if status:
        return status
    sum_pairs(&s, PLAIN, matrices(&s, 0, d), d, False)
    for j in range(d):
        out[j] = s.sums[j] / divisor(n, unbiased)
        if r2:
            r2[j] = s.sums[j] / sqrt(s.norms[j]) / sqrt(s.norms[d]) if s.norms[j] else 0.0
    return KS_OK if all_finite(out, d) else KS_OVERFLOW


cdef int hsic_anova(
    const Loops* loops, int order, double weight, const double* x, Py_ssize_t n, Py_ssize_t d,
    int output_kernel, double output_parameter, const double* y, bint unbiased, double* first,
    double* total, double* joint, double* workspace,
) noexcept nogil:
    cdef Study s
    cdef Py_ssize_t j
    cdef int status = begin(
        &s, loops, n, d, output_kernel, output_parameter, y, unbiased, workspace
    )
    if status or not (x and first and total and joint):
        return status or KS_NULL_POINTER
    for j in range(d):  # the offset takes away the kernel's 1
        status = status or add_column(&s, j, Form(SOBOLEV, order, weight), -0.5, x + j, d)
    status = status or centre_from(&s, d)
    if status and status != KS_UNDEFINED:
        return status
    sum_pairs(&s, ANOVA, matrices(&s, 0, d), d, False)
    if not all_finite(s.sums, operands(ANOVA, d)):
        return KS_OVERFLOW
    joint[0] = 0.0 if status else s.sums[2 * d] / divisor(n, unbiased)
    cdef double whole = s.sums[2 * d] if joint[0] > 0 else NAN
    for j in range(d):
        first[j], total[j] = s.sums[j] / whole, s.sums[d + j] / whole
    return KS_OK if joint[0] > 0 else KS_UNDEFINED
