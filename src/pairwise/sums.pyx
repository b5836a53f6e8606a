"""Sums over a rectangle of pairs of runs, one register of columns at a time.

The lanes of a register are neighbouring columns b, so nothing is added across lanes until those
columns are finished.
"""

from kernels.matrices cimport PACK, pack_count
from pairwise.fused cimport add_fused, fused_registers, prepare_fused
from pairwise.pairs cimport ANOVA, ANOVA_SQUARES, operands
from pairwise.strips cimport add_strips, strip_registers
from simd.registers cimport LANES, SPARE, aligned, lane_sum, load_first, splat, store_first, vec


cdef inline bint is_fused(Job job, Py_ssize_t q, bint by_column) noexcept nogil:
    """The fused loop squares each term with its multiplicity, which must then be 0 or 1."""
    return q == 1 and (job == ANOVA or (job == ANOVA_SQUARES and by_column))


cdef Py_ssize_t pair_workspace(Job job, Py_ssize_t d, Py_ssize_t q, bint by_column) noexcept nogil:
    cdef bint fused = is_fused(job, q, by_column)
    cdef Py_ssize_t scratch = fused_registers(d) if fused else strip_registers(job, d, q)
    return LANES * (operands(job, d) * q + scratch) + SPARE


cdef void sum_pairs(const Pairs* p, double* out, double* workspace) noexcept nogil:
    """Add to out[operand][output], or to out[operand][output][column]."""
    cdef Py_ssize_t b, i, rows, count = operands(p.job, p.inputs.count) * p.outputs.count
    cdef vec* sums = aligned(workspace)
    cdef bint fused = is_fused(p.job, p.outputs.count, p.by_column)
    cdef double* target
    if fused:
        prepare_fused(&p.inputs, sums + count)
    for b from 0 <= b < p.columns by LANES:
        rows = p.rows if p.by_column else min(p.rows, p.first_column + b + LANES - p.first_row)
        if fused:
            add_fused(p, pack_count(rows) * PACK, b, sums, sums + count)
        else:
            add_strips(p, pack_count(rows) * PACK, b, sums, sums + count)
        for i in range(count):
            if p.by_column:
                target = out + i * p.columns + b
                store_first(target, load_first(target, p.columns - b) + sums[i], p.columns - b)
            else:
                out[i] += lane_sum(sums[i])
            sums[i] = splat(0.0)
