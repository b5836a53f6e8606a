"""HSIC-ANOVA of one output, which is the usual case.

With one output there is nothing to share, so the operands are never stored: a pass forward over
the inputs builds the products before each, and a pass back those after it, and both add to the sums
as they go.
"""

from kernels.formulas cimport MAXIMUM
from kernels.matrices cimport PACK, Layer, run_in
from kernels.tiles cimport evaluate_strip
from libc.string cimport memset
from pairwise.pairs cimport ANOVA_SQUARES, count_pairs
from simd.registers cimport LANES, load, splat, vmax


cdef enum:
    GROUP = 2 + 2 * (LANES // 8)  # inputs whose columns and sums fit in the registers
    STORED = -1  # in place of a group's slot, if its tiles are evaluated once and kept

cdef struct Scratch:  # with the inputs padded to whole groups
    Py_ssize_t groups
    vec* first  # [input]: the sums of k_i L
    vec* total  # of k_i P_-i L
    vec* energy  # of (P_-i L)^2
    vec* joint  # of (P - 1) L, and of its square
    vec* before  # [group][row]: the product of the earlier groups
    vec* stored  # [stored input][row]
    Py_ssize_t* slots  # [group]: where its layers start, if they are plain MAXIMUM ones in a row


cdef Py_ssize_t fused_registers(Py_ssize_t d) noexcept nogil:
    return ((d + GROUP - 1) // GROUP + 1) * (3 * GROUP + PACK + GROUP * PACK + 1)


cdef inline Scratch lay_out(Py_ssize_t d, vec* scratch) noexcept nogil:
    cdef Scratch w
    w.groups = (d + GROUP - 1) // GROUP
    w.first = scratch
    w.total = w.first + w.groups * GROUP
    w.energy = w.total + w.groups * GROUP
    w.joint = w.energy + w.groups * GROUP
    w.before = w.joint + 2
    w.stored = w.before + (w.groups + 1) * PACK
    w.slots = <Py_ssize_t*>(w.stored + w.groups * GROUP * PACK)
    return w


cdef void prepare_fused(const Matrices* inputs, vec* scratch) noexcept nogil:
    cdef Py_ssize_t* slots = lay_out(inputs.count, scratch).slots
    cdef const Layer* layer
    cdef Py_ssize_t i
    for i in range(inputs.count):
        layer = inputs.layers + inputs.starts[i]
        if i % GROUP == 0:
            slots[i // GROUP] = layer.slot if i + GROUP <= inputs.count else STORED
        if not (
            inputs.starts[i + 1] == inputs.starts[i] + 1 and layer.formula == MAXIMUM
            and layer.weight == 1 and layer.slot == slots[i // GROUP] + 2 * (i % GROUP)
        ):
            slots[i // GROUP] = STORED


cdef inline vec group_kernel(
    const double* a, const vec* offsets, const vec* values, const vec* stored, int j, int r
) noexcept nogil:
    """Three operations make a MAXIMUM layer again, which is cheaper than a trip to the L2 cache."""
    if stored:
        return stored[j * PACK + r]
    a += 2 * PACK * j + r
    return (a[0] + offsets[j]) - vmax(splat(a[PACK]), values[j])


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
            offsets[j], values[j] = load(b + 2 * PACK * j), load(b + 2 * PACK * j + PACK)
    for r in range(PACK):
        products[0], after = before[r], output[r]
        for j in range(GROUP):
            k[j] = group_kernel(a, offsets, values, stored, j, r)
            products[j + 1] = products[j] + products[j] * k[j]
        if forward:
            before[PACK + r] = products[GROUP]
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


cdef inline void add_tile(
    const Pairs* p, const Scratch* w, Py_ssize_t a, Py_ssize_t b, bint squared
) noexcept nogil:
    cdef const double* row = run_in(p.inputs.rows, p.inputs.slots, a)
    cdef const double* column = run_in(p.inputs.columns, p.inputs.slots, b)
    cdef vec output[PACK]
    cdef vec value, total = splat(0.0), energy = splat(0.0)
    cdef vec* stored = w.stored
    cdef Py_ssize_t g, i, r, at
    evaluate_strip(&p.outputs, 0, a, b, PACK, output)
    count_pairs(p, a, b, PACK, p.by_column, w.before)
    for r in range(PACK):
        output[r] *= w.before[r]
        w.before[r] = splat(1.0)
    for g in range(w.groups):
        i, at = g * GROUP, w.slots[g] * PACK
        if w.slots[g] != STORED:
            pass_group(
                row + at, column + at, NULL, True, False, w.before + g * PACK, output,
                w.first + i, w.energy + i,
            )
            continue
        for r in range(min(GROUP, p.inputs.count - i)):
            evaluate_strip(&p.inputs, i + r, a, b, PACK, stored + r * PACK)
        pass_group(
            row, column, stored, True, False, w.before + g * PACK, output, w.first + i,
            w.energy + i,
        )
        stored += GROUP * PACK
    for r in range(PACK):
        value = (w.before[w.groups * PACK + r] - 1.0) * output[r]
        total += value
        energy += value * value
    w.joint[0] += total
    w.joint[1] += energy
    for g in range(w.groups - 1, -1, -1):
        i, at = g * GROUP, w.slots[g] * PACK
        if w.slots[g] != STORED:
            pass_group(
                row + at, column + at, NULL, False, squared, w.before + g * PACK, output,
                w.total + i, w.energy + i,
            )
            continue
        stored -= GROUP * PACK
        pass_group(
            row, column, stored, False, squared, w.before + g * PACK, output, w.total + i,
            w.energy + i,
        )


cdef void add_fused(
    const Pairs* p, Py_ssize_t rows, Py_ssize_t b, vec* sums, vec* scratch
) noexcept nogil:
    cdef Py_ssize_t a, i, d = p.inputs.count
    cdef Scratch w = lay_out(d, scratch)
    memset(w.first, 0, (w.before - w.first) * sizeof(vec))
    for a from 0 <= a < rows by PACK:
        if p.job == ANOVA_SQUARES:
            add_tile(p, &w, a, b, True)
        else:
            add_tile(p, &w, a, b, False)
    for i in range(d):
        sums[i] += w.first[i]
        sums[d + i] += w.total[i]
    sums[2 * d] += w.joint[0]
    if p.job == ANOVA_SQUARES:
        for i in range(d):
            sums[2 * d + 1 + i] += w.energy[i]
        sums[3 * d + 1] += w.joint[1]
