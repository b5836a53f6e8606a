"""The C-level API: checks and packs raw arrays for the loops that were chosen at import."""

cimport terms
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport NAN, fabs, isfinite, pow, sqrt
from libc.string cimport memset
from pairs cimport ANOVA, PLAIN, SQUARES, Job, Pairs, TileLoops, operands
from simd cimport aligned, lane, splat, vec
from sobolev cimport DISTINCT_ORDERS, Bernoulli, bernoulli, sobolev_distance_part, tabulate
from terms cimport BLOCK, Matrices, Term, run_in
from waves cimport COSINES, JACOBIANS, PSEUDO_GRADIENTS, Part, WaveLoops, Waves

import kernsens._loops as _loops

cdef TileLoops* tiles = <TileLoops*>PyCapsule_GetPointer(_loops.tiles.LOOPS, NULL)
cdef WaveLoops* fourier = <WaveLoops*>PyCapsule_GetPointer(_loops.fourier.LOOPS, NULL)
cdef Bernoulli table
tabulate(table)

cdef int[9] FORMULAS = [  # in the order of the kernels' codes
    terms.GAUSSIAN, terms.LAPLACE, terms.MATERN32, terms.MATERN52, terms.RATIONAL, terms.PRODUCT,
    terms.POWER, terms.EQUAL, terms.SOBOLEV,
]

cdef struct Sample:  # d inputs, the output and a matrix of ones, each a term with two slots
    Py_ssize_t n
    Py_ssize_t d
    bint unbiased
    double* packed
    Term* terms
    Py_ssize_t* starts
    double* sums
    double* scratch


cdef api double sobolev(int order, double x, double z) noexcept nogil:
    if not (order >= 1 and 0 <= x <= 1 and 0 <= z <= 1):
        return NAN
    cdef int j, distinct = min(order, DISTINCT_ORDERS)
    cdef vec k = sobolev_distance_part(table, distinct, splat(x - z))
    for j in range(1, distinct + 1):
        k += bernoulli(table, j, splat(x - 0.5)) * bernoulli(table, j, splat(z - 0.5))
    return 1.0 + lane(k, 0)


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + BLOCK - 1) // BLOCK * BLOCK


cdef bint all_finite(const double* x, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t a
    for a in range(count):
        if not isfinite(x[a]):
            return False
    return True


cdef int describe(int kernel, double parameter, double weight, int slot, Term* term) noexcept nogil:
    if not (KS_GAUSSIAN <= kernel <= KS_SOBOLEV and 0 < weight < 1e300):
        return KS_BAD_KERNEL
    if kernel != KS_LINEAR and kernel != KS_CATEGORICAL and not 0 < parameter < 1e300:
        return KS_BAD_KERNEL
    if (kernel == KS_DISTANCE and parameter > 2) or (kernel == KS_SOBOLEV and parameter % 1):
        return KS_BAD_KERNEL
    term[0] = Term(FORMULAS[kernel], terms.START, slot, 1, weight, parameter)
    if (kernel == KS_DISTANCE or kernel == KS_SOBOLEV) and parameter == 1:
        term.formula, term.weight = terms.MAXIMUM, 1.0
    elif kernel == KS_SOBOLEV:
        term.size = <int>min(parameter, <double>DISTINCT_ORDERS)
    return KS_OK


cdef int pack(
    int kernel, double parameter, double weight, double centre, const double* x, Py_ssize_t n,
    Py_ssize_t stride, double* packed, Py_ssize_t slots,
) noexcept nogil:
    """One column's offsets and values. Sobolev's are those of weight * k, without the 1."""
    cdef Py_ssize_t a
    cdef double value, offset
    cdef double* place
    for a in range(padded(n)):
        value, offset = x[min(a, n - 1) * stride], 0.0
        if not isfinite(value) or (kernel == KS_SOBOLEV and not 0 <= value <= 1):
            return KS_BAD_VALUE
        if kernel <= KS_RATIONAL_QUADRATIC:
            value = (value - centre) / parameter
        elif kernel == KS_SOBOLEV and parameter == 1:
            value, offset = weight * value, weight * (value * value / 2 + 1.0 / 6)
        elif kernel == KS_SOBOLEV:
            value -= 0.5
        elif kernel != KS_CATEGORICAL:
            value -= centre
        if kernel == KS_DISTANCE:
            offset = max(value, 0.0) if parameter == 1 else pow(fabs(value), parameter) / 2
        place = <double*>run_in(packed, slots, a)
        place[0], place[BLOCK] = offset, value
    return KS_OK


cdef double middle(const double* x, Py_ssize_t n, Py_ssize_t stride) noexcept nogil:
    """The median of three values: a shift that removes a large offset and survives an outlier."""
    cdef double a = x[0], b = x[n // 2 * stride], c = x[(n - 1) * stride]
    return max(min(a, b), min(max(a, b), c))


cdef api Py_ssize_t gram_workspace(Py_ssize_t n, Py_ssize_t m) noexcept nogil:
    return 2 * (padded(n) + padded(m)) + 8


cdef api int gram(
    int kernel, double parameter, const double* x, Py_ssize_t n, const double* z, Py_ssize_t m,
    double* out, double* workspace,
) noexcept nogil:
    if n < 1 or m < 1:
        return KS_BAD_SIZE
    cdef Term term
    cdef Py_ssize_t a
    cdef Py_ssize_t[2] starts = [0, 1]
    cdef double* rows = <double*>aligned(workspace)
    cdef double* columns = rows + 2 * padded(n)
    cdef double centre = middle(x, n, 1) if kernel <= KS_RATIONAL_QUADRATIC else 0.0
    cdef int status = (
        describe(kernel, parameter, 1.0, 0, &term)
        or pack(kernel, parameter, 1.0, centre, x, n, 1, rows, 2)
        or pack(kernel, parameter, 1.0, centre, z, m, 1, columns, 2)
    )
    if status:
        return status
    for a in range(n if kernel == KS_SOBOLEV else 0):
        (<double*>run_in(rows, 2, a))[0] += 1.0
    cdef Matrices matrix = Matrices(&term, &starts[0], 1, 2, rows, columns)
    tiles.fill_gram(&matrix, 0, n, m, out, m)
    return KS_OK


cdef Py_ssize_t lay_out(Py_ssize_t n, Py_ssize_t d, double* at, Sample* s) noexcept nogil:
    """Returns the number of doubles used."""
    cdef Py_ssize_t listed = 2 * (d + 2) * padded(n)
    cdef Py_ssize_t starts = listed + (d + 2) * sizeof(Term) // sizeof(double)
    cdef Py_ssize_t sums = starts + d + 3, scratch = sums + (d + 1) * n
    if at:
        s.n, s.d, s.packed, s.terms = n, d, at, <Term*>(at + listed)
        s.starts, s.sums, s.scratch = <Py_ssize_t*>(at + starts), at + sums, at + scratch
    return scratch + max(
        tiles.pair_workspace(SQUARES, d + 1, 1, True), tiles.pair_workspace(ANOVA, d, 1, False)
    )


cdef api Py_ssize_t hsic_workspace(Py_ssize_t n, Py_ssize_t d) noexcept nogil:
    return lay_out(n, d, NULL, NULL) + 8


cdef int add_column(
    Sample* s, Py_ssize_t j, int kernel, double parameter, double weight, const double* x,
    Py_ssize_t stride,
) noexcept nogil:
    return describe(kernel, parameter, weight, 2 * j, s.terms + j) or pack(
        kernel, parameter, weight, middle(x, s.n, stride), x, s.n, stride,
        s.packed + 2 * j * BLOCK, 2 * (s.d + 2),
    )


cdef int begin(
    Sample* s, Py_ssize_t n, Py_ssize_t d, int kernel, double parameter, const double* y,
    bint unbiased, double* workspace,
) noexcept nogil:
    """Everything but the inputs."""
    cdef Py_ssize_t a, j
    if n < 4 or d < 1:
        return KS_BAD_SIZE
    lay_out(n, d, <double*>aligned(workspace), s)
    s.unbiased = unbiased
    for j in range(d + 3):
        s.starts[j] = j
    s.terms[d + 1] = Term(terms.NOTHING, terms.START, 2 * (d + 1), 1, 1.0, 0.0)
    for a in range(padded(n)):
        offset_of(s, d + 1, a)[0], offset_of(s, d + 1, a)[BLOCK] = 0.5, 0.0
    return add_column(s, d, kernel, parameter, 1.0, y, 1)


cdef inline double* offset_of(const Sample* s, Py_ssize_t j, Py_ssize_t a) noexcept nogil:
    return <double*>run_in(s.packed, 2 * (s.d + 2), a) + 2 * j * BLOCK


cdef void sum_pairs(
    const Sample* s, Job job, Py_ssize_t first, Py_ssize_t count, Py_ssize_t against, bint by_column
) noexcept nogil:
    """Into s.sums: `count` matrices from `first` on, against one other."""
    cdef Py_ssize_t slots = 2 * (s.d + 2)
    cdef Pairs pairs = Pairs(
        job, Matrices(s.terms, s.starts + first, count, slots, s.packed, s.packed),
        Matrices(s.terms, s.starts + against, 1, slots, s.packed, s.packed),
        0, 0, s.n, s.n, not s.unbiased, by_column,
    )
    memset(s.sums, 0, operands(job, count) * (s.n if by_column else 1) * sizeof(double))
    memset(s.scratch, 0, tiles.pair_workspace(job, count, 1, by_column) * sizeof(double))
    tiles.sum_pairs(&pairs, s.sums, s.scratch)


cdef void centre_from(const Sample* s, Py_ssize_t first) noexcept nogil:
    """Centre the output, and the inputs from `first` on."""
    cdef Py_ssize_t a, j
    cdef double total, others = s.n - s.unbiased, divisor = s.n - 2 * s.unbiased
    cdef const double* sums = s.sums
    sum_pairs(s, PLAIN, first, s.d + 1 - first, s.d + 1, True)
    for j in range(first, s.d + 1):
        total = 0.0
        for a in range(s.n):
            total += sums[a]
        for a in range(s.n):
            offset_of(s, j, a)[0] += (total / (2 * others) - sums[a]) / divisor
        sums += s.n


cdef inline double pair_count(const Sample* s) noexcept nogil:
    return <double>s.n * (s.n - 3 * s.unbiased)


cdef api int hsic(
    int kernel, const double* parameters, const double* x, Py_ssize_t n, Py_ssize_t d,
    int output_kernel, double output_parameter, const double* y, int unbiased,
    double* out, double* r2, double* workspace,
) noexcept nogil:
    cdef Sample s
    cdef Py_ssize_t j
    cdef double scale
    cdef int status = begin(&s, n, d, output_kernel, output_parameter, y, unbiased != 0, workspace)
    for j in range(d):
        status = status or add_column(&s, j, kernel, parameters[j], 1.0, x + j, d)
    if status:
        return status
    centre_from(&s, 0 if r2 else d)
    sum_pairs(&s, PLAIN, 0, d, d, False)
    for j in range(d):
        out[j] = s.sums[j] / pair_count(&s)
    if r2:
        sum_pairs(&s, SQUARES, 0, d + 1, d + 1, False)
        for j in range(d):
            scale = sqrt(s.sums[d + 1 + j]) * sqrt(s.sums[2 * d + 1]) / pair_count(&s)
            r2[j] = out[j] / scale if scale else 0.0
    return KS_OK


cdef api int hsic_anova(
    int order, double weight, const double* x, Py_ssize_t n, Py_ssize_t d,
    int output_kernel, double output_parameter, const double* y, int unbiased,
    double* first, double* total, double* joint, double* workspace,
) noexcept nogil:
    cdef Sample s
    cdef Py_ssize_t j
    cdef int status = begin(&s, n, d, output_kernel, output_parameter, y, unbiased != 0, workspace)
    for j in range(d):
        status = status or add_column(&s, j, KS_SOBOLEV, order, weight, x + j, d)
    if status:
        return status
    centre_from(&s, d)
    sum_pairs(&s, ANOVA, 0, d, d, False)
    joint[0] = s.sums[2 * d] / pair_count(&s)
    cdef double whole = s.sums[2 * d] if joint[0] > 0 else NAN
    for j in range(d):
        first[j], total[j] = s.sums[j] / whole, s.sums[d + j] / whole
    return KS_OK if joint[0] > 0 else KS_UNDEFINED


cdef api Py_ssize_t fourier_workspace(Py_ssize_t count, Py_ssize_t d) noexcept nogil:
    return fourier.workspace(PSEUDO_GRADIENTS, count, d)


cdef int evaluate(
    Part part, Waves f, const double* x, Py_ssize_t n, const double* gradients, Py_ssize_t q,
    double* out, double* workspace,
) noexcept nogil:
    """f.scale comes in as the amplitude."""
    if min(n, f.count, f.d, q) < 1 or (gradients and f.count < f.d):
        return KS_BAD_SIZE
    if not 0 < f.scale < 1e300:
        return KS_BAD_KERNEL
    if not (
        all_finite(f.weights, f.count * f.d) and all_finite(f.bias, f.count)
        and all_finite(x, n * f.d) and all_finite(gradients, n * q * f.d if gradients else 0)
    ):
        return KS_BAD_VALUE
    f.scale *= sqrt(2.0 / f.count)
    fourier.evaluate(&f, part, x, gradients, n, q, out, workspace)
    return KS_OK


cdef api int fourier_features(
    const double* weights, const double* bias, Py_ssize_t count, Py_ssize_t d, double amplitude,
    const double* x, Py_ssize_t n, double* out, double* workspace,
) noexcept nogil:
    cdef Waves f = Waves(weights, bias, count, d, amplitude)
    return evaluate(COSINES, f, x, n, NULL, 1, out, workspace)


cdef api int fourier_jacobians(
    const double* weights, const double* bias, Py_ssize_t count, Py_ssize_t d, double amplitude,
    const double* x, Py_ssize_t n, double* out, double* workspace,
) noexcept nogil:
    cdef Waves f = Waves(weights, bias, count, d, amplitude)
    return evaluate(JACOBIANS, f, x, n, NULL, 1, out, workspace)


cdef api int pseudo_gradients(
    const double* weights, const double* bias, Py_ssize_t count, Py_ssize_t d, double amplitude,
    const double* x, Py_ssize_t n, const double* gradients, Py_ssize_t q, double* out,
    double* workspace,
) noexcept nogil:
    cdef Waves f = Waves(weights, bias, count, d, amplitude)
    return evaluate(PSEUDO_GRADIENTS, f, x, n, gradients, q, out, workspace)
