"""Sums over all pairs of runs, made and consumed a few registers at a time.

The lanes of a register are neighbouring columns b, so nothing is reduced across lanes until a
column is finished. Down the column, a strip of rows is evaluated for every matrix and contracted
like a small matrix product. HSIC-ANOVA of one output has nothing to share between outputs, and
takes a shorter path that fuses the evaluation with the leave-one-out products.
"""

import numpy as np

cimport kernels.bernoulli as sobolev
cimport kernels.matrices as terms
from cpython.pycapsule cimport PyCapsule_New
from libc.string cimport memcpy, memset
from pairwise.pairs cimport (
    ANOVA, ANOVA_SQUARES, PLAIN, SQUARES, Job, Pairs, TileLoops, linear_operands, operands,
)
from simd.registers cimport (
    LANES, aligned, count_from, equal, keep, lane_sum, less, load, load_first, splat, store_first,
    vec, vmax,
)
from kernels.matrices cimport BLOCK, MAXIMUM, Matrices, Term, plain_tile, radial_tile, run_in, sobolev_tile


cdef enum:
    STRIP = 32  # rows evaluated between contractions
    GROUP = 4  # operands contracted at once
    OUTPUT_GROUP = 2 + 2 * (LANES // 8)  # and outputs: as many accumulators as registers allow

cdef sobolev.Bernoulli table
sobolev.tabulate(table)

BERNOULLI = np.array(table)
TERM = np.dtype(
    [(name, np.intc) for name in ("formula", "join", "slot", "size")]
    + [("weight", float), ("exponent", float)]
)
CODES = {
    "nothing": terms.NOTHING, "gaussian": terms.GAUSSIAN, "laplace": terms.LAPLACE,
    "matern32": terms.MATERN32, "matern52": terms.MATERN52, "rational": terms.RATIONAL,
    "product": terms.PRODUCT, "power": terms.POWER, "maximum": terms.MAXIMUM,
    "equal": terms.EQUAL, "sobolev": terms.SOBOLEV,
    "start": terms.START, "times": terms.TIMES, "compose": terms.COMPOSE, "plus": terms.PLUS,
    "shift": terms.SHIFT,
    "plain": PLAIN, "squares": SQUARES, "anova": ANOVA, "anova_squares": ANOVA_SQUARES,
}


ctypedef void (*TermTile)(const Term*, const double*, const double*, vec*) noexcept nogil

# One small function per formula: inlined into one, each call would pay for the set-up of all.


cdef void nothing(const Term* t, const double* a, const double* b, vec* out) noexcept nogil:
    plain_tile(terms.NOTHING, t, a, b, out)


cdef void laplace(const Term* t, const double* a, const double* b, vec* out) noexcept nogil:
    plain_tile(terms.LAPLACE, t, a, b, out)


cdef void matern32(const Term* t, const double* a, const double* b, vec* out) noexcept nogil:
    plain_tile(terms.MATERN32, t, a, b, out)


cdef void matern52(const Term* t, const double* a, const double* b, vec* out) noexcept nogil:
    plain_tile(terms.MATERN52, t, a, b, out)


cdef void rational(const Term* t, const double* a, const double* b, vec* out) noexcept nogil:
    plain_tile(terms.RATIONAL, t, a, b, out)


cdef void product(const Term* t, const double* a, const double* b, vec* out) noexcept nogil:
    plain_tile(terms.PRODUCT, t, a, b, out)


cdef void power(const Term* t, const double* a, const double* b, vec* out) noexcept nogil:
    plain_tile(terms.POWER, t, a, b, out)


cdef void maximum(const Term* t, const double* a, const double* b, vec* out) noexcept nogil:
    plain_tile(terms.MAXIMUM, t, a, b, out)


cdef void same(const Term* t, const double* a, const double* b, vec* out) noexcept nogil:
    plain_tile(terms.EQUAL, t, a, b, out)


cdef void gaussian(const Term* t, const double* a, const double* b, vec* out) noexcept nogil:
    if t.size == 1:
        plain_tile(terms.GAUSSIAN, t, a, b, out)
    else:
        radial_tile(t, a, b, out)


cdef void smooth(const Term* t, const double* a, const double* b, vec* out) noexcept nogil:
    if t.size == 2:
        sobolev_tile(table, 2, t, a, b, out)
    else:
        sobolev_tile(table, t.size, t, a, b, out)


cdef TermTile[11] TERM_TILES = [  # in the order of Formula
    nothing, gaussian, laplace, matern32, matern52, rational, product, power, maximum, same, smooth
]


cdef inline void term_tile(
    const Term* term, const double* a, const double* b, vec* out
) noexcept nogil:
    cdef Py_ssize_t at = <Py_ssize_t>term.slot * BLOCK
    TERM_TILES[term.formula](term, a + at, b + at, out)


cdef void joined_tile(
    const Term* first, Py_ssize_t count, const double* a, const double* b, vec* out
) noexcept nogil:
    cdef vec t[BLOCK]
    cdef vec earlier[BLOCK]
    cdef Py_ssize_t i
    cdef int r, join
    term_tile(first, a, b, out)
    for r in range(BLOCK):
        earlier[r] = splat(1.0)
    for i in range(1, count):
        term_tile(first + i, a, b, t)
        join = first[i].join
        for r in range(BLOCK):
            if join == terms.TIMES:
                out[r] *= t[r]
            elif join == terms.COMPOSE:
                out[r] += t[r] + out[r] * t[r]
            elif join == terms.PLUS:
                out[r] += t[r]
            elif join == terms.START:
                earlier[r] *= out[r]
                out[r] = t[r]
            else:
                out[r] = earlier[r] * out[r] + t[r]
                earlier[r] = splat(1.0)
    for r in range(BLOCK):
        out[r] *= earlier[r]


cdef inline void matrix_tile(
    const Matrices* m, Py_ssize_t i, const double* a, const double* b, vec* out
) noexcept nogil:
    if m.starts[i + 1] == m.starts[i] + 1:
        term_tile(m.terms + m.starts[i], a, b, out)
    else:
        joined_tile(m.terms + m.starts[i], m.starts[i + 1] - m.starts[i], a, b, out)


cdef inline void matrix_strip(
    const Matrices* m, Py_ssize_t i, Py_ssize_t a, Py_ssize_t b, Py_ssize_t height, vec* out
) noexcept nogil:
    cdef const double* column = run_in(m.columns, m.slots, b)
    cdef Py_ssize_t r
    for r from 0 <= r < height by BLOCK:
        matrix_tile(m, i, run_in(m.rows, m.slots, a + r), column, out + r)


cdef inline vec multiplicity(
    const Pairs* p, Py_ssize_t a, Py_ssize_t b, bint both_orders
) noexcept nogil:
    """How often the pairs (a, b), (a, b + 1), ... count. The padding counts zero times."""
    cdef vec row = splat(p.first_row + a)
    cdef vec columns = count_from(p.first_column + b)
    cdef vec count = keep(equal(row, columns), splat(p.diagonal))
    if both_orders:
        count += keep(~equal(row, columns), splat(1.0))
    else:
        count += keep(less(row, columns), splat(2.0))
    return keep(less(count_from(b), splat(p.columns if a < p.rows else 0)), count)


cdef inline bint is_interior(
    const Pairs* p, Py_ssize_t a, Py_ssize_t b, Py_ssize_t height
) noexcept nogil:
    """Whether all pairs of a strip count the same."""
    cdef Py_ssize_t gap = p.first_column + b - p.first_row - a
    return a + height <= p.rows and b + LANES <= p.columns and (gap >= height or gap <= -LANES)


cdef inline void count_pairs(
    const Pairs* p, Py_ssize_t a, Py_ssize_t b, Py_ssize_t height, bint both_orders, vec* times
) noexcept nogil:
    cdef Py_ssize_t r
    cdef vec first = multiplicity(p, a, b, both_orders)
    cdef bint interior = is_interior(p, a, b, height)
    for r in range(height):
        times[r] = first if interior else multiplicity(p, a + r, b, both_orders)


cdef inline void contract_group(
    const vec* left, const vec* right, int width, Py_ssize_t height, Py_ssize_t count,
    Py_ssize_t q, vec* sums,
) noexcept nogil:
    cdef vec total[GROUP][OUTPUT_GROUP]
    cdef Py_ssize_t i, o, r
    for i in range(GROUP):
        for o in range(width):
            total[i][o] = splat(0.0)
    for r in range(height):
        for i in range(GROUP):
            for o in range(width):
                total[i][o] += left[i * STRIP + r] * right[o * STRIP + r]
    for i in range(GROUP):
        if i < count:
            for o in range(width):
                sums[i * q + o] += total[i][o]


cdef void contract(
    const vec* left, Py_ssize_t count, const vec* right, Py_ssize_t q, Py_ssize_t height, vec* sums
) noexcept nogil:
    """sums[i][o] += the sum over the strip of left[i] * right[o]. Reads a whole last GROUP."""
    cdef Py_ssize_t i, o, whole = q - q % OUTPUT_GROUP
    for i from 0 <= i < count by GROUP:
        for o from 0 <= o < whole by OUTPUT_GROUP:
            contract_group(
                left + i * STRIP, right + o * STRIP, OUTPUT_GROUP, height, count - i, q,
                sums + i * q + o,
            )
        for o in range(whole, q):
            contract_group(
                left + i * STRIP, right + o * STRIP, 1, height, count - i, q, sums + i * q + o
            )


cdef void square(vec* strips, Py_ssize_t count, Py_ssize_t height) noexcept nogil:
    cdef Py_ssize_t i, r
    for i in range(count):
        for r in range(height):
            strips[i * STRIP + r] *= strips[i * STRIP + r]


cdef void anova_operands(const Pairs* p, Py_ssize_t a, Py_ssize_t b, vec* left) noexcept nogil:
    """One tile of the operands of ANOVA_SQUARES, not yet squared."""
    cdef Py_ssize_t i, r, d = p.inputs.count
    cdef vec* total = left + d * STRIP
    cdef vec* without = left + (2 * d + 1) * STRIP
    cdef vec running[BLOCK]
    for r in range(BLOCK):
        running[r] = splat(1.0)
    for i in range(d):
        matrix_strip(&p.inputs, i, a, b, BLOCK, left + i * STRIP)
        for r in range(BLOCK):
            without[i * STRIP + r] = running[r]
            running[r] += running[r] * left[i * STRIP + r]
    for r in range(BLOCK):
        total[d * STRIP + r] = running[r] - 1.0
        without[d * STRIP + r] = running[r] - 1.0
        running[r] = splat(1.0)
    for i in range(d - 1, -1, -1):
        for r in range(BLOCK):
            without[i * STRIP + r] *= running[r]
            total[i * STRIP + r] = without[i * STRIP + r] * left[i * STRIP + r]
            running[r] += running[r] * left[i * STRIP + r]


cdef void add_strip(
    const Pairs* p, Py_ssize_t a, Py_ssize_t b, Py_ssize_t height, vec* sums, vec* scratch
) noexcept nogil:
    cdef Py_ssize_t i, j, o, r, count, d = p.inputs.count, q = p.outputs.count
    cdef Py_ssize_t linear = linear_operands(p.job, d)
    cdef vec* right = scratch
    cdef vec* right_squared = right + q * STRIP
    cdef vec* left = right_squared + q * STRIP
    cdef vec times[STRIP]
    cdef vec times_squared[STRIP]
    # ANOVA's squares are only wanted in total, which the pairs a <= b give.
    cdef bint squared = p.job == SQUARES or (
        p.job == ANOVA_SQUARES and p.first_row + a < p.first_column + b + LANES
    )
    count_pairs(p, a, b, height, p.by_column, times)
    if squared:
        count_pairs(p, a, b, height, p.by_column and p.job == SQUARES, times_squared)
    for o in range(q):
        matrix_strip(&p.outputs, o, a, b, height, right + o * STRIP)
        for r in range(o * STRIP, o * STRIP + height):
            if squared:
                right_squared[r] = right[r] * right[r] * times_squared[r - o * STRIP]
            right[r] *= times[r - o * STRIP]

    if p.job == PLAIN or p.job == SQUARES:
        for i from 0 <= i < d by GROUP:
            count = min(d - i, GROUP)
            for j in range(count):
                matrix_strip(&p.inputs, i + j, a, b, height, left + j * STRIP)
            contract(left, count, right, q, height, sums + i * q)
            if squared:
                square(left, count, height)
                contract(left, count, right_squared, q, height, sums + (d + i) * q)
        return
    for r from 0 <= r < height by BLOCK:
        anova_operands(p, a + r, b, left + r)
    contract(left, linear, right, q, height, sums)
    if squared:
        square(left + linear * STRIP, d + 1, height)
        contract(left + linear * STRIP, d + 1, right_squared, q, height, sums + linear * q)


cdef inline vec group_kernel(
    const double* a, const vec* offsets, const vec* values, const vec* stored, int j, int r
) noexcept nogil:
    """Three operations make a MAXIMUM term again, which is cheaper than a trip to the L2 cache."""
    if stored:
        return stored[j * BLOCK + r]
    a += 2 * BLOCK * j + r
    return (a[0] + offsets[j]) - vmax(splat(a[BLOCK]), values[j])


cdef inline void pass_group(
    const double* a, const double* b, const vec* stored, bint forward, bint squared,
    vec* before, vec* output, vec* sums, vec* energies,
) noexcept nogil:
    """GROUP inputs on one tile, with their columns and sums held in registers.

    Going forward, sum k_i L and extend the product `before`. Going back, `output` is L times the
    product of the inputs after these, and the sums are of k_i P_-i L and of (P_-i L)^2.
    """
    cdef vec offsets[GROUP]
    cdef vec values[GROUP]
    cdef vec total[GROUP]
    cdef vec energy[GROUP]
    cdef vec k[GROUP]
    cdef vec products[GROUP + 1]
    cdef vec after, value
    cdef int j, r
    for j in range(GROUP):
        total[j], energy[j] = sums[j], energies[j]
        if not stored:
            offsets[j], values[j] = load(b + 2 * BLOCK * j), load(b + 2 * BLOCK * j + BLOCK)
    for r in range(BLOCK):
        products[0], after = before[r], output[r]
        for j in range(GROUP):
            k[j] = group_kernel(a, offsets, values, stored, j, r)
            products[j + 1] = products[j] + products[j] * k[j]
        if forward:
            before[BLOCK + r] = products[GROUP]
            for j in range(GROUP):
                total[j] += k[j] * after
            continue
        for j in range(GROUP - 1, -1, -1):
            value = products[j] * after
            total[j] += value * k[j]
            energy[j] += value * value
            after += after * k[j]
        output[r] = after
    for j in range(GROUP):
        sums[j] = total[j]
        if squared:
            energies[j] = energy[j]


cdef struct Fused:  # the workspace of ANOVA for one output, with the inputs padded to whole groups
    Py_ssize_t groups
    Py_ssize_t* slots  # of a group made of plain MAXIMUM terms in a row, or else -1
    vec* first
    vec* total
    vec* energy  # followed by the joint sum and its energy
    vec* before
    vec* stored


cdef inline void add_anova_tile(
    const Pairs* p, const Fused* w, Py_ssize_t a, Py_ssize_t b, bint squared
) noexcept nogil:
    cdef const double* row = run_in(p.inputs.rows, p.inputs.slots, a)
    cdef const double* column = run_in(p.inputs.columns, p.inputs.slots, b)
    cdef vec output[BLOCK]
    cdef vec value, total = splat(0.0), energy = splat(0.0)
    cdef vec* stored = w.stored
    cdef Py_ssize_t g, i, r, at, joint = w.groups * GROUP
    matrix_strip(&p.outputs, 0, a, b, BLOCK, output)
    count_pairs(p, a, b, BLOCK, p.by_column, w.before)
    for r in range(BLOCK):
        output[r] *= w.before[r]
        w.before[r] = splat(1.0)
    for g in range(w.groups):
        i, at = g * GROUP, w.slots[g] * BLOCK
        if at >= 0:
            pass_group(
                row + at, column + at, NULL, True, False, w.before + g * BLOCK, output,
                w.first + i, w.energy + i,
            )
            continue
        for r in range(min(GROUP, p.inputs.count - i)):
            matrix_tile(&p.inputs, i + r, row, column, stored + r * BLOCK)
        pass_group(
            row, column, stored, True, False, w.before + g * BLOCK, output, w.first + i,
            w.energy + i,
        )
        stored += GROUP * BLOCK
    for r in range(BLOCK):
        value = (w.before[w.groups * BLOCK + r] - 1.0) * output[r]
        total += value
        energy += value * value
    w.energy[joint] += total
    w.energy[joint + 1] += energy
    for g in range(w.groups - 1, -1, -1):
        i, at = g * GROUP, w.slots[g] * BLOCK
        if at >= 0:
            pass_group(
                row + at, column + at, NULL, False, squared, w.before + g * BLOCK, output,
                w.total + i, w.energy + i,
            )
            continue
        stored -= GROUP * BLOCK
        pass_group(
            row, column, stored, False, squared, w.before + g * BLOCK, output, w.total + i,
            w.energy + i,
        )


cdef inline Py_ssize_t fused_registers(Py_ssize_t d) noexcept nogil:
    return ((d + GROUP - 1) // GROUP + 1) * (3 * GROUP + BLOCK + GROUP * BLOCK + 1)


cdef Fused lay_out(const Matrices* m, vec* scratch) noexcept nogil:
    cdef Fused w
    cdef Py_ssize_t i
    cdef const Term* term
    w.groups = (m.count + GROUP - 1) // GROUP
    w.first = scratch
    w.total = w.first + w.groups * GROUP
    w.energy = w.total + w.groups * GROUP
    w.before = w.energy + (w.groups + 1) * GROUP
    w.stored = w.before + (w.groups + 1) * BLOCK
    w.slots = <Py_ssize_t*>(w.stored + w.groups * GROUP * BLOCK)
    for i in range(m.count):
        term = m.terms + m.starts[i]
        if i % GROUP == 0:
            w.slots[i // GROUP] = term.slot if i + GROUP <= m.count else -1
        if not (
            m.starts[i + 1] == m.starts[i] + 1 and term.formula == MAXIMUM and term.weight == 1
            and term.slot == w.slots[i // GROUP] + 2 * (i % GROUP)
        ):
            w.slots[i // GROUP] = -1
    return w


cdef void fused_column(
    const Pairs* p, const Fused* w, Py_ssize_t rows, Py_ssize_t b, vec* sums
) noexcept nogil:
    cdef Py_ssize_t a, i, d = p.inputs.count, joint = w.groups * GROUP
    memset(w.first, 0, (3 * joint + 2) * sizeof(vec))
    for a from 0 <= a < rows by BLOCK:
        if p.job == ANOVA_SQUARES:
            add_anova_tile(p, w, a, b, True)
        else:
            add_anova_tile(p, w, a, b, False)
    for i in range(d):
        sums[i], sums[d + i] = w.first[i], w.total[i]
    sums[2 * d] = w.energy[joint]
    if p.job == ANOVA_SQUARES:
        memcpy(sums + 2 * d + 1, w.energy, d * sizeof(vec))
        sums[3 * d + 1] = w.energy[joint + 1]


cdef inline bint is_fused(Job job, Py_ssize_t q, bint by_column) noexcept nogil:
    return q == 1 and (job == ANOVA or (job == ANOVA_SQUARES and by_column))


cdef Py_ssize_t pair_workspace(
    Job job, Py_ssize_t d, Py_ssize_t q, bint by_column
) noexcept nogil:
    """The doubles that `sum_pairs` needs."""
    cdef Py_ssize_t registers = operands(job, d) * q
    if is_fused(job, q, by_column):
        registers += fused_registers(d)
    elif job == PLAIN or job == SQUARES:
        registers += (2 * q + GROUP) * STRIP
    else:
        registers += (2 * q + 3 * d + 2 + GROUP) * STRIP
    return LANES * registers + 8


cdef void sum_pairs(const Pairs* p, double* out, double* workspace) noexcept nogil:
    """Add to out[operand][output], or out[operand][output][column]. The workspace starts zeroed."""
    cdef Py_ssize_t a, b, i, rows, count = operands(p.job, p.inputs.count) * p.outputs.count
    cdef vec* sums = aligned(workspace)
    cdef bint fused = is_fused(p.job, p.outputs.count, p.by_column)
    cdef Fused layout
    cdef double* target
    if fused:
        layout = lay_out(&p.inputs, sums + count)
    for b from 0 <= b < p.columns by LANES:
        rows = p.rows if p.by_column else min(p.rows, p.first_column + b + LANES - p.first_row)
        rows = (rows + BLOCK - 1) // BLOCK * BLOCK
        if fused:
            fused_column(p, &layout, rows, b, sums)
        else:
            for a from 0 <= a < rows by STRIP:
                add_strip(p, a, b, min(rows - a, STRIP), sums, sums + count)
        for i in range(count):
            if p.by_column:
                target = out + i * p.columns + b
                store_first(target, load_first(target, p.columns - b) + sums[i], p.columns - b)
            else:
                out[i] += lane_sum(sums[i])
            sums[i] = splat(0.0)


cdef void fill_gram(
    const Matrices* m, Py_ssize_t i, Py_ssize_t rows, Py_ssize_t columns, double* out,
    Py_ssize_t stride,
) noexcept nogil:
    cdef vec tile[BLOCK]
    cdef Py_ssize_t a, b, r
    for a from 0 <= a < rows by BLOCK:
        for b from 0 <= b < columns by LANES:
            matrix_tile(m, i, run_in(m.rows, m.slots, a), run_in(m.columns, m.slots, b), tile)
            for r in range(BLOCK):
                if a + r < rows:
                    store_first(out + (a + r) * stride + b, tile[r], columns - b)


cdef TileLoops loops = TileLoops(pair_workspace, sum_pairs, fill_gram)
LOOPS = PyCapsule_New(&loops, NULL, NULL)


cdef Matrices unpack(tuple matrices, Py_ssize_t rows, Py_ssize_t columns) except *:
    """A view of (terms, starts, packed rows, packed columns), valid while the tuple lives."""
    cdef const unsigned char[::1] raw = matrices[0].view(np.uint8)
    cdef const Py_ssize_t[::1] starts = matrices[1]
    cdef const double[:, :, ::1] a = matrices[2]
    cdef const double[:, :, ::1] b = matrices[3]
    if a.shape[0] * BLOCK < rows or b.shape[0] * BLOCK < columns or a.shape[1] != b.shape[1]:
        raise ValueError("the packed data do not cover the rectangle")
    return Matrices(
        <const Term*>&raw[0], &starts[0], starts.shape[0] - 1, a.shape[1], &a[0, 0, 0], &b[0, 0, 0]
    )


def gram(tuple matrices, double[:, :, ::1] out):
    """out[i] = matrix i."""
    cdef Matrices m = unpack(matrices, out.shape[1], out.shape[2])
    cdef Py_ssize_t i
    with nogil:
        for i in range(m.count):
            fill_gram(&m, i, out.shape[1], out.shape[2], &out[i, 0, 0], out.shape[2])


def diagonals(tuple matrices, double[:, ::1] out):
    """out[i] = the diagonal of matrix i."""
    cdef Matrices m = unpack(matrices, out.shape[1], out.shape[1])
    cdef vec tile[BLOCK]
    cdef Py_ssize_t i, a, r
    with nogil:
        for i in range(m.count):
            for a in range(out.shape[1]):
                if a % LANES == 0:
                    matrix_strip(&m, i, a - a % BLOCK, a - a % LANES, BLOCK, tile)
                r = a % BLOCK
                out[i, a] = (<double*>&tile[r])[a % LANES]


def pair_sums(
    Job job, tuple inputs, tuple outputs, slice rows, slice columns, double diagonal,
    bint by_column,
):
    """The sums of a job over one rectangle: (operands, outputs, columns or 1)."""
    cdef Py_ssize_t height = rows.stop - rows.start, width = columns.stop - columns.start
    cdef Pairs p = Pairs(
        job, unpack(inputs, height, width), unpack(outputs, height, width), rows.start,
        columns.start, height, width, diagonal, by_column,
    )
    result = np.zeros((operands(job, p.inputs.count), p.outputs.count, width if by_column else 1))
    cdef double[:, :, ::1] out = result
    cdef double[::1] workspace = np.zeros(
        pair_workspace(job, p.inputs.count, p.outputs.count, by_column)
    )
    with nogil:
        sum_pairs(&p, &out[0, 0, 0], &workspace[0])
    return result
