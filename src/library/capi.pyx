"""The C-level API: checks and packs raw arrays for the loops that were chosen at import."""

cimport kernels.matrices as terms
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.limits cimport INT_MAX
from libc.math cimport NAN, fabs, isfinite, pow, sqrt
from libc.string cimport memset
from pairwise.pairs cimport ANOVA, PLAIN, SQUARES, Job, Pairs, TileLoops, operands
from simd.registers cimport LANES, aligned, as_bits, as_vec, bits, lane, lane_sum, load, splat, vec
from kernels.bernoulli cimport DISTINCT_ORDERS, Bernoulli, bernoulli, sobolev_distance_part, tabulate
from kernels.matrices cimport BLOCK, Matrices, Term, run_in
from fourier.waves cimport COSINES, JACOBIANS, PSEUDO_GRADIENTS, Part, WaveLoops, Waves

import kernsens._loops as _loops

cdef TileLoops* tiles = <TileLoops*>PyCapsule_GetPointer(_loops.tiles.LOOPS, NULL)
cdef WaveLoops* fourier = <WaveLoops*>PyCapsule_GetPointer(_loops.fourier.LOOPS, NULL)
cdef Bernoulli table
tabulate(table)

cdef int[9] FORMULAS = [  # in the order of the kernels' codes
    terms.GAUSSIAN, terms.LAPLACE, terms.MATERN32, terms.MATERN52, terms.RATIONAL, terms.PRODUCT,
    terms.POWER, terms.EQUAL, terms.SOBOLEV,
]

# The values in one array. The margin leaves room for a workspace's padding, and for bytes.
cdef double MOST_VALUES = PY_SSIZE_T_MAX / 2.0**13
cdef double LARGEST_PHASE = 1e15  # as far as the loops' sine reaches
cdef double SMALLEST_PIVOT = 1e-12  # relative; as in FourierFeatures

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


cdef inline bint is_shape(double rows, double columns, double layers=1) noexcept nogil:
    """Sizes come as doubles, whose products don't wrap around."""
    return min(rows, columns, layers) >= 1 and rows * columns * layers <= MOST_VALUES


cdef bint is_constant(const double* x, Py_ssize_t n, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t a
    for a in range(1, n):
        if x[a * stride] != x[0]:
            return False
    return True


cdef bint all_finite(const double* x, Py_ssize_t count) noexcept nogil:
    """Without a branch per value: x - x has no bit set, unless x is infinite or NaN."""
    cdef Py_ssize_t a, whole = count - count % LANES
    cdef bits seen = as_bits(splat(0.0))
    for a from 0 <= a < whole by LANES:
        seen |= as_bits(load(x + a) - load(x + a))
    for a in range(whole, count):
        seen |= as_bits(splat(x[a] - x[a]))
    return lane_sum(as_vec(seen)) == 0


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
        if not (isfinite(value) and isfinite(offset)):
            return KS_OVERFLOW
        place = <double*>run_in(packed, slots, a)
        place[0], place[BLOCK] = offset, value
    return KS_OK


cdef double middle(const double* x, Py_ssize_t n, Py_ssize_t stride) noexcept nogil:
    """The median of three values: a shift that removes a large offset and survives an outlier."""
    cdef double a = x[0], b = x[n // 2 * stride], c = x[(n - 1) * stride]
    return max(min(a, b), min(max(a, b), c))


cdef api Py_ssize_t gram_workspace(Py_ssize_t n, Py_ssize_t m) noexcept nogil:
    return 2 * (padded(n) + padded(m)) + 8 if is_shape(n, m) else 0


cdef api int gram(
    int kernel, double parameter, const double* x, Py_ssize_t n, const double* z, Py_ssize_t m,
    double* out, double* workspace,
) noexcept nogil:
    if not gram_workspace(n, m):
        return KS_BAD_SIZE
    if not (x and z and out and workspace):
        return KS_NULL_POINTER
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
    cdef bint bounded = kernel != KS_LINEAR and kernel != KS_DISTANCE
    return KS_OK if bounded or all_finite(out, n * m) else KS_OVERFLOW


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
    if not (n >= 4 and is_shape(n, d) and d < INT_MAX // 2):  # a term's slot is an int
        return 0
    return lay_out(n, d, NULL, NULL) + 8


cdef int add_column(
    Sample* s, Py_ssize_t j, int kernel, double parameter, double weight, const double* x,
    Py_ssize_t stride,
) noexcept nogil:
    cdef int status = describe(kernel, parameter, weight, 2 * j, s.terms + j) or pack(
        kernel, parameter, weight, middle(x, s.n, stride), x, s.n, stride,
        s.packed + 2 * j * BLOCK, 2 * (s.d + 2),
    )
    if not status and is_constant(x, s.n, stride):  # centred, its matrix is exactly zero
        make_constant(s, j, 0.0)
    return status


cdef void make_constant(Sample* s, Py_ssize_t j, double entry) noexcept nogil:
    cdef Py_ssize_t a
    s.terms[j] = Term(terms.NOTHING, terms.START, 2 * j, 1, 1.0, 0.0)
    for a in range(padded(s.n)):
        offset_of(s, j, a)[0], offset_of(s, j, a)[BLOCK] = entry / 2, 0.0


cdef int begin(
    Sample* s, Py_ssize_t n, Py_ssize_t d, int kernel, double parameter, const double* y,
    bint unbiased, double* workspace,
) noexcept nogil:
    """Everything but the inputs."""
    cdef Py_ssize_t j
    if not hsic_workspace(n, d):
        return KS_BAD_SIZE
    if not (y and workspace):
        return KS_NULL_POINTER
    lay_out(n, d, <double*>aligned(workspace), s)
    s.unbiased = unbiased
    for j in range(d + 3):
        s.starts[j] = j
    make_constant(s, d + 1, 1.0)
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
    if status or not (parameters and x and out):
        return status or KS_NULL_POINTER
    for j in range(d):
        status = status or add_column(&s, j, kernel, parameters[j], 1.0, x + j, d)
    if status:
        return status
    if is_constant(y, n, 1):
        for j in range(d):
            out[j] = NAN
            if r2:
                r2[j] = NAN
        return KS_UNDEFINED
    centre_from(&s, 0 if r2 else d)
    sum_pairs(&s, PLAIN, 0, d, d, False)
    for j in range(d):
        out[j] = s.sums[j] / pair_count(&s)
    if r2:
        sum_pairs(&s, SQUARES, 0, d + 1, d + 1, False)
        for j in range(d):
            scale = sqrt(s.sums[d + 1 + j]) * sqrt(s.sums[2 * d + 1]) / pair_count(&s)
            if not isfinite(scale) or (out[j] and not scale):  # the squares are out of range
                return KS_OVERFLOW
            r2[j] = out[j] / scale if scale else 0.0
    return KS_OK if all_finite(out, d) else KS_OVERFLOW


cdef api int hsic_anova(
    int order, double weight, const double* x, Py_ssize_t n, Py_ssize_t d,
    int output_kernel, double output_parameter, const double* y, int unbiased,
    double* first, double* total, double* joint, double* workspace,
) noexcept nogil:
    cdef Sample s
    cdef Py_ssize_t j
    cdef int status = begin(&s, n, d, output_kernel, output_parameter, y, unbiased != 0, workspace)
    if status or not (x and first and total and joint):
        return status or KS_NULL_POINTER
    for j in range(d):
        status = status or add_column(&s, j, KS_SOBOLEV, order, weight, x + j, d)
    if status:
        return status
    centre_from(&s, d)
    sum_pairs(&s, ANOVA, 0, d, d, False)
    if not all_finite(s.sums, 2 * d + 1):
        return KS_OVERFLOW
    joint[0] = s.sums[2 * d] / pair_count(&s)
    cdef double whole = s.sums[2 * d] if joint[0] > 0 else NAN
    for j in range(d):
        first[j], total[j] = s.sums[j] / whole, s.sums[d + j] / whole
    return KS_OK if joint[0] > 0 else KS_UNDEFINED


cdef api Py_ssize_t fourier_workspace(Py_ssize_t count, Py_ssize_t d) noexcept nogil:
    if not (is_shape(count, d) and is_shape(d, d)):
        return 0
    return fourier.workspace(PSEUDO_GRADIENTS, count, d)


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
        if diagonal and not 1e-280 < diagonal * f.scale * f.scale < 1e300:
            return KS_OVERFLOW
        for j in range(i):
            ratio = normal[j * d + i] / normal[j * d + j]
            for k in range(i, d):
                normal[i * d + k] -= ratio * normal[j * d + k]
        if not normal[i * d + i] > SMALLEST_PIVOT * diagonal:
            return KS_BAD_KERNEL
    return KS_OK


cdef int evaluate(
    Part part, Waves f, const double* x, Py_ssize_t n, const double* gradients, Py_ssize_t q,
    double* out, double* workspace,
) noexcept nogil:
    """f.scale comes in as the amplitude."""
    cdef bint pseudo = part == PSEUDO_GRADIENTS
    cdef Py_ssize_t rows = f.d if part == JACOBIANS else q  # of `out`, for each run
    if not (fourier_workspace(f.count, f.d) and is_shape(n, f.d) and is_shape(n, rows, f.count)):
        return KS_BAD_SIZE
    if pseudo and f.count < f.d:
        return KS_BAD_SIZE
    if not (f.weights and f.bias and x and out and workspace) or (pseudo and not gradients):
        return KS_NULL_POINTER
    if not 0 < f.scale < 1e300:
        return KS_BAD_KERNEL
    if not (
        all_finite(f.weights, f.count * f.d) and all_finite(f.bias, f.count)
        and all_finite(x, n * f.d) and all_finite(gradients, n * q * f.d if pseudo else 0)
    ):
        return KS_BAD_VALUE
    if phase_bound(&f, x, n) > LARGEST_PHASE:
        return KS_OVERFLOW
    f.scale *= sqrt(2.0 / f.count)
    cdef int status = check_span(&f, <double*>aligned(workspace)) if pseudo else KS_OK
    if status:
        return status
    fourier.evaluate(&f, part, x, gradients, n, q, out, workspace)
    return KS_OK if all_finite(out, n * rows * f.count) else KS_OVERFLOW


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
