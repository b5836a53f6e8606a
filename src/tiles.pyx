"""Sums over all pairs of runs, made and consumed a few registers at a time.

The lanes of a register are neighbouring columns b, so nothing is reduced across lanes until a
column is finished. Down the column, a strip of rows is evaluated for every matrix and contracted
like a small matrix product. HSIC-ANOVA of one output has nothing to share between outputs, and
takes a shorter path that fuses the evaluation with the leave-one-out products.
"""

import numpy as np

cimport sobolev
cimport terms
from cpython.pycapsule cimport PyCapsule_New
from pairs cimport (
    ANOVA, ANOVA_SQUARES, PLAIN, SHAPLEY, SQUARES, Job, Pairs, TileLoops, linear_operands, operands,
)
from simd cimport (
    LANES, aligned, count_from, equal, keep, lane_sum, less, load_first, splat, store_first, vec,
)
from terms cimport BLOCK, MAXIMUM, ROWS, Matrices, Term, join_tile, plain_tile, run_in, term_tile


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
    "shapley": SHAPLEY,
}


cdef void matrix_tile(
    const Matrices* m, Py_ssize_t i, const double* a, const double* b, vec* out
) noexcept nogil:
    cdef vec value[ROWS]
    cdef vec earlier[ROWS]
    cdef vec factor[ROWS]
    cdef Py_ssize_t t
    cdef int r
    for r in range(ROWS):
        earlier[r] = splat(1.0)
        factor[r] = splat(1.0)
    for t in range(m.starts[i], m.starts[i + 1]):
        term_tile(table, m.terms + t, a, b, value)
        if m.starts[i + 1] == m.starts[i] + 1:
            for r in range(ROWS):
                out[r] = value[r]
            return
        join_tile(m.terms[t].join, value, earlier, factor)
    for r in range(ROWS):
        out[r] = earlier[r] * factor[r]


cdef void matrix_strip(
    const Matrices* m, Py_ssize_t i, Py_ssize_t a, Py_ssize_t b, Py_ssize_t height, vec* out
) noexcept nogil:
    cdef const double* column = run_in(m.columns, m.slots, b)
    cdef Py_ssize_t r
    for r from 0 <= r < height by ROWS:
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


cdef inline void add_products_without(
    const vec* k, Py_ssize_t d, Py_ssize_t stride, double t, double weight, vec* before, vec* out
) noexcept nogil:
    """out[i] += weight * prod_{j != i} (1 + t k[j]) on one tile. Leaves the full product after
    the d partial ones in `before`."""
    cdef vec running[ROWS]
    cdef Py_ssize_t i, r
    for r in range(ROWS):
        running[r] = splat(1.0)
    for i in range(d):
        for r in range(ROWS):
            before[i * ROWS + r] = running[r]
            running[r] *= 1.0 + t * k[i * stride + r]
    for r in range(ROWS):
        before[d * ROWS + r] = running[r]
        running[r] = splat(weight)
    for i in range(d - 1, -1, -1):
        for r in range(ROWS):
            out[i * ROWS + r] += before[i * ROWS + r] * running[r]
            running[r] *= 1.0 + t * k[i * stride + r]


cdef void product_operands(
    const Pairs* p, Py_ssize_t a, Py_ssize_t b, vec* left, vec* scratch
) noexcept nogil:
    """One tile of the operands of ANOVA, ANOVA_SQUARES or SHAPLEY."""
    cdef Py_ssize_t i, r, d = p.inputs.count
    cdef vec* k = scratch
    cdef vec* without = k + d * ROWS
    cdef vec* before = without + d * ROWS
    for i in range(d):
        matrix_strip(&p.inputs, i, a, b, ROWS, k + i * ROWS)
        for r in range(ROWS):
            without[i * ROWS + r] = splat(0.0)
    if p.job == SHAPLEY:
        for i in range(p.node_count):
            add_products_without(k, d, ROWS, p.nodes[2 * i], p.nodes[2 * i + 1], before, without)
        for i in range(d):
            for r in range(ROWS):
                left[i * STRIP + r] = k[i * ROWS + r] * without[i * ROWS + r]
        return
    add_products_without(k, d, ROWS, 1.0, 1.0, before, without)
    for i in range(d):
        for r in range(ROWS):
            left[i * STRIP + r] = k[i * ROWS + r]
            left[(d + i) * STRIP + r] = k[i * ROWS + r] * without[i * ROWS + r]
            left[(2 * d + 1 + i) * STRIP + r] = without[i * ROWS + r]
    for r in range(ROWS):
        left[2 * d * STRIP + r] = before[d * ROWS + r] - 1.0
        left[(3 * d + 1) * STRIP + r] = before[d * ROWS + r] - 1.0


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
    for r in range(height):
        times[r] = multiplicity(p, a + r, b, p.by_column)
        times_squared[r] = multiplicity(p, a + r, b, p.by_column and p.job == SQUARES)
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
    for r from 0 <= r < height by ROWS:
        product_operands(p, a + r, b, left + r, left + (3 * d + 2 + GROUP) * STRIP)
    contract(left, linear, right, q, height, sums)
    if squared:
        square(left + linear * STRIP, d + 1, height)
        contract(left + linear * STRIP, d + 1, right_squared, q, height, sums + linear * q)


cdef inline void add_anova_tile(
    const Pairs* p, Py_ssize_t a, Py_ssize_t b, bint squared, bint regular, vec* sums, vec* scratch
) noexcept nogil:
    """ANOVA for one output. `regular` says that input i is just term i, a MAXIMUM in slot 2i."""
    cdef Py_ssize_t i, r, d = p.inputs.count
    cdef const Matrices* inputs = &p.inputs
    cdef const Term* term = inputs.terms
    cdef const double* row = run_in(inputs.rows, inputs.slots, a)
    cdef const double* column = run_in(inputs.columns, inputs.slots, b)
    cdef vec* saved = scratch  # k_i, then the product of the inputs before i
    cdef vec output[ROWS]
    cdef vec running[ROWS]
    cdef vec k[ROWS]
    cdef vec total, energy, value

    matrix_strip(&p.outputs, 0, a, b, ROWS, saved)
    for r in range(ROWS):
        output[r] = saved[r] * multiplicity(p, a + r, b, p.by_column)
        running[r] = splat(1.0)
    for i in range(d):
        if regular:
            plain_tile(MAXIMUM, term + i, row + 2 * BLOCK * i, column + 2 * BLOCK * i, k)
        else:
            matrix_tile(inputs, i, row, column, saved)
            for r in range(ROWS):
                k[r] = saved[r]
        total = sums[i]
        for r in range(ROWS):
            saved[r] = k[r]
            saved[ROWS + r] = running[r]
            total += k[r] * output[r]
            running[r] += running[r] * k[r]
        sums[i] = total
        saved += 2 * ROWS

    for r in range(ROWS):
        value = (running[r] - 1.0) * output[r]
        sums[2 * d] += value
        if squared:
            sums[3 * d + 1] += value * value
    for i in range(d - 1, -1, -1):  # `output` gathers the product of the inputs after i
        saved -= 2 * ROWS
        total = sums[d + i]
        energy = sums[2 * d + 1 + i] if squared else total
        for r in range(ROWS):
            value = saved[ROWS + r] * output[r]
            total += value * saved[r]
            energy += value * value
            output[r] += output[r] * saved[r]
        sums[d + i] = total
        if squared:
            sums[2 * d + 1 + i] = energy


cdef bint is_regular(const Matrices* m) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(m.count):
        if m.starts[i + 1] != i + 1 or m.terms[i].formula != MAXIMUM or m.terms[i].slot != 2 * i:
            return False
    return True


cdef inline bint is_fused(Job job, Py_ssize_t q, bint by_column) noexcept nogil:
    return q == 1 and (job == ANOVA or (job == ANOVA_SQUARES and by_column))


cdef void add_column(
    const Pairs* p, Py_ssize_t b, bint regular, vec* sums, vec* scratch
) noexcept nogil:
    cdef Py_ssize_t a, rows = p.rows
    if not p.by_column:
        rows = min(rows, p.first_column + b + LANES - p.first_row)
    rows = (rows + ROWS - 1) // ROWS * ROWS
    if not is_fused(p.job, p.outputs.count, p.by_column):
        for a from 0 <= a < rows by STRIP:
            add_strip(p, a, b, min(rows - a, STRIP), sums, scratch)
        return
    for a from 0 <= a < rows by ROWS:
        if not regular:
            add_anova_tile(p, a, b, p.job == ANOVA_SQUARES, False, sums, scratch)
        elif p.job == ANOVA_SQUARES:
            add_anova_tile(p, a, b, True, True, sums, scratch)
        else:
            add_anova_tile(p, a, b, False, True, sums, scratch)


cdef Py_ssize_t pair_workspace(
    Job job, Py_ssize_t d, Py_ssize_t q, bint by_column
) noexcept nogil:
    """The doubles that `sum_pairs` needs."""
    cdef Py_ssize_t registers = operands(job, d) * q
    if is_fused(job, q, by_column):
        registers += 2 * ROWS * (d + 1)
    elif job == PLAIN or job == SQUARES:
        registers += (2 * q + GROUP) * STRIP
    else:
        registers += (2 * q + 3 * d + 2 + GROUP) * STRIP + (3 * d + 1) * ROWS
    return LANES * registers + 8


cdef void sum_pairs(const Pairs* p, double* out, double* workspace) noexcept nogil:
    """Add to out[operand][output], or out[operand][output][column]. The workspace starts zeroed."""
    cdef Py_ssize_t b, i, count = operands(p.job, p.inputs.count) * p.outputs.count
    cdef vec* sums = aligned(workspace)
    cdef bint regular = is_regular(&p.inputs)
    cdef double* target
    for b from 0 <= b < p.columns by LANES:
        add_column(p, b, regular, sums, sums + count)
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
    cdef vec tile[ROWS]
    cdef Py_ssize_t a, b, r
    for a from 0 <= a < rows by ROWS:
        for b from 0 <= b < columns by LANES:
            matrix_tile(m, i, run_in(m.rows, m.slots, a), run_in(m.columns, m.slots, b), tile)
            for r in range(min(rows - a, ROWS)):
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
    cdef vec tile[ROWS]
    cdef Py_ssize_t i, a, r
    with nogil:
        for i in range(m.count):
            for a in range(out.shape[1]):
                if a % min(ROWS, LANES) == 0:
                    matrix_strip(&m, i, a - a % ROWS, a - a % LANES, ROWS, tile)
                r = a % ROWS
                out[i, a] = (<double*>&tile[r])[a % LANES]


def pair_sums(
    Job job, tuple inputs, tuple outputs, slice rows, slice columns, double diagonal,
    bint by_column, const double[:, ::1] nodes,
):
    """The sums of a job over one rectangle: (operands, outputs, columns or 1)."""
    cdef Py_ssize_t height = rows.stop - rows.start, width = columns.stop - columns.start
    cdef Pairs p = Pairs(
        job, unpack(inputs, height, width), unpack(outputs, height, width), rows.start,
        columns.start, height, width, diagonal, by_column, &nodes[0, 0], nodes.shape[0],
    )
    result = np.zeros((operands(job, p.inputs.count), p.outputs.count, width if by_column else 1))
    cdef double[:, :, ::1] out = result
    cdef double[::1] workspace = np.zeros(
        pair_workspace(job, p.inputs.count, p.outputs.count, by_column)
    )
    with nogil:
        sum_pairs(&p, &out[0, 0, 0], &workspace[0])
    return result
