"""Any job, for any number of outputs, as a small matrix product.

A strip of rows is evaluated for every operand and every output, and the two sets are contracted.
So each is evaluated once, however many there are of the other.
"""

from kernels.matrices cimport PACK
from kernels.tiles cimport evaluate_strip
from pairwise.pairs cimport ANOVA_SQUARES, PLAIN, SQUARES, count_pairs, unsquared_operands
from simd.registers cimport LANES, splat


cdef enum:
    STRIP = 32  # rows evaluated between contractions
    GROUP = 4  # operands contracted at once
    OUTPUT_GROUP = 2 + 2 * (LANES // 8)  # and outputs: as many accumulators as registers allow


cdef Py_ssize_t strip_registers(Job job, Py_ssize_t d, Py_ssize_t q) noexcept nogil:
    """Strips of the outputs, their squares, and one group of inputs or all operands of ANOVA."""
    return (2 * q + GROUP + (0 if job == PLAIN or job == SQUARES else 3 * d + 2)) * STRIP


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
    """One tile of the operands of ANOVA_SQUARES, not yet squared. Each P_-i is the product of the
    factors before i and of those after it, which avoids a division."""
    cdef Py_ssize_t i, r, d = p.inputs.count
    cdef vec* total = left + d * STRIP
    cdef vec* without = left + (2 * d + 1) * STRIP
    cdef vec running[PACK]
    for r in range(PACK):
        running[r] = splat(1.0)
    for i in range(d):
        evaluate_strip(&p.inputs, i, a, b, PACK, left + i * STRIP)
        for r in range(PACK):
            without[i * STRIP + r] = running[r]
            running[r] += running[r] * left[i * STRIP + r]
    for r in range(PACK):
        total[d * STRIP + r] = running[r] - 1.0
        without[d * STRIP + r] = running[r] - 1.0
        running[r] = splat(1.0)
    for i in range(d - 1, -1, -1):
        for r in range(PACK):
            without[i * STRIP + r] *= running[r]
            total[i * STRIP + r] = without[i * STRIP + r] * left[i * STRIP + r]
            running[r] += running[r] * left[i * STRIP + r]


cdef void add_strip(
    const Pairs* p, Py_ssize_t a, Py_ssize_t b, Py_ssize_t height, vec* sums, vec* scratch
) noexcept nogil:
    cdef Py_ssize_t i, j, o, r, count, d = p.inputs.count, q = p.outputs.count
    cdef Py_ssize_t unsquared = unsquared_operands(p.job, d)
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
        evaluate_strip(&p.outputs, o, a, b, height, right + o * STRIP)
        for r in range(o * STRIP, o * STRIP + height):
            if squared:
                right_squared[r] = right[r] * right[r] * times_squared[r - o * STRIP]
            right[r] *= times[r - o * STRIP]

    if p.job == PLAIN or p.job == SQUARES:
        for i from 0 <= i < d by GROUP:
            count = min(d - i, GROUP)
            for j in range(count):
                evaluate_strip(&p.inputs, i + j, a, b, height, left + j * STRIP)
            contract(left, count, right, q, height, sums + i * q)
            if squared:
                square(left, count, height)
                contract(left, count, right_squared, q, height, sums + (d + i) * q)
        return
    for r from 0 <= r < height by PACK:
        anova_operands(p, a + r, b, left + r)
    contract(left, unsquared, right, q, height, sums)
    if squared:
        square(left + unsquared * STRIP, d + 1, height)
        contract(left + unsquared * STRIP, d + 1, right_squared, q, height, sums + unsquared * q)


cdef void add_strips(
    const Pairs* p, Py_ssize_t rows, Py_ssize_t b, vec* sums, vec* scratch
) noexcept nogil:
    cdef Py_ssize_t a
    for a from 0 <= a < rows by STRIP:
        add_strip(p, a, b, min(rows - a, STRIP), sums, scratch)
