"""<K, L> for two running-sum kernels in O(n log n).

The runs are split by their rank in y into WAYS buckets, one per lane. A pass in the order of x
then covers the pairs that lie in different buckets, and each bucket is split again.
"""

import numpy as np

from simd.elementary cimport vexp
from watch cimport count_work
from libc.string cimport memset
from sorted.running cimport MOST_STATES, Chunk, Running, basis, follow_anchor, next_chunk
from simd.registers cimport (
    LANES, aligned, count_from, equal, keep, lane_sum, less, load, splat, vabs, vec, vmax, vmin,
)


cdef enum:
    WAY_BITS = 3
    WAYS = 1 << WAY_BITS
    REGISTERS = WAYS // LANES

cdef struct Runs:  # in the order of x
    double* x
    double* y
    Py_ssize_t* rank

cdef struct Problem:
    Running k
    Running l
    const double* sorted_y
    vec* sums  # [state of k][state of l][bucket]
    Chunk* chunk
    Py_ssize_t* unchecked  # for `count_work`


cdef inline double across_buckets(
    const Problem* p, Runs runs, Py_ssize_t start, Py_ssize_t stop, int shift,
    Py_ssize_t k_states, Py_ssize_t l_states,
) except? -1 nogil:
    cdef double anchors[WAYS]  # a damped kernel is measured from the top of each bucket
    cdef vec u[MOST_STATES]
    cdef vec v[MOST_STATES]
    cdef vec t, own, ways, product, total, damping = splat(1.0)
    cdef vec* sums
    cdef Chunk* chunk = p.chunk
    cdef Py_ssize_t a, i, j, r, done = start
    cdef double result = 0.0
    for i in range(WAYS):
        anchors[i] = p.sorted_y[min(start + ((i + 1) << shift), stop) - 1] if p.l.rate else 0.0
    memset(p.sums, 0, k_states * l_states * WAYS * sizeof(double))
    while done < stop:
        next_chunk(&p.k, runs.x + done, 1, stop - done, done == start, chunk)
        follow_anchor(&p.k, chunk.moved, <double*>p.sums, l_states * WAYS)
        total = splat(0.0)
        for a in range(chunk.count):
            own = splat((runs.rank[done + a] - start) >> shift)
            for r in range(REGISTERS):
                t = runs.y[done + a] - load(anchors + r * LANES)
                if p.l.rate:
                    t = vmax(splat(-1e3), vmin(t, splat(1e3)))
                    damping = vexp(-p.l.rate * vabs(t))
                ways = count_from(r * LANES)
                basis(
                    &p.l, l_states, t, keep(less(ways, own), damping),
                    keep(equal(ways, own), damping), u, v,
                )
                for i in range(k_states):
                    sums = p.sums + i * l_states * REGISTERS + r
                    product = splat(0.0)
                    for j in range(l_states):
                        product += u[j] * sums[j * REGISTERS]
                        sums[j * REGISTERS] += chunk.v[i][a] * v[j]
                    total += chunk.u[i][a] * product
        result += lane_sum(total)
        done += chunk.count
        count_work(p.unchecked, chunk.count * (k_states + l_states) * l_states * WAYS)
    return result


cdef double below_and_left(
    const Problem* p, Runs runs, Runs spare, Py_ssize_t start, Py_ssize_t stop, int shift
) except? -1 nogil:
    """The sum of k l over the pairs in which one run comes before the other in both x and y,
    among the runs whose ranks go from start to stop."""
    cdef Py_ssize_t fill[WAYS]
    cdef Py_ssize_t a, i, place
    cdef double total
    if p.k.states == 2 and p.l.states == 2:
        total = across_buckets(p, runs, start, stop, shift, 2, 2)
    else:
        total = across_buckets(p, runs, start, stop, shift, p.k.states, p.l.states)
    if shift == 0:
        return total
    for i in range(WAYS):
        fill[i] = min(start + (i << shift), stop)
    for a in range(start, stop):
        i = (runs.rank[a] - start) >> shift
        place = fill[i]
        fill[i] += 1
        spare.x[place], spare.y[place], spare.rank[place] = runs.x[a], runs.y[a], runs.rank[a]
    for i in range(WAYS):
        if fill[i] - start > (i << shift) + 1:
            total += below_and_left(
                p, spare, runs, start + (i << shift), fill[i], max(shift - WAY_BITS, 0)
            )
    return total


def concordant_sum(
    const double[::1] x, const Py_ssize_t[::1] rank, const double[::1] sorted_y,
    double k_rate, const double[:, ::1] k_table, double l_rate, const double[:, ::1] l_table,
):
    """`below_and_left` of all runs. x is ascending, and run a has the y sorted_y[rank[a]]."""
    cdef Py_ssize_t a, unchecked = 0, n = x.shape[0]
    cdef double[:, ::1] values = np.empty((4, n))
    cdef Py_ssize_t[:, ::1] ranks = np.empty((2, n), np.intp)
    cdef double[::1] sums = np.empty(k_table.shape[0] * l_table.shape[0] * WAYS + 8)
    cdef Chunk chunk
    cdef Problem p = Problem(
        Running(&k_table[0, 0], k_table.shape[0], k_rate),
        Running(&l_table[0, 0], l_table.shape[0], l_rate),
        &sorted_y[0], aligned(&sums[0]), &chunk, &unchecked,
    )
    cdef int shift = max((int(n) - 1).bit_length() - 1, 0) // WAY_BITS * WAY_BITS
    cdef double total
    with nogil:
        for a in range(n):
            values[0, a], values[1, a], ranks[0, a] = x[a], sorted_y[rank[a]], rank[a]
        total = below_and_left(
            &p, Runs(&values[0, 0], &values[1, 0], &ranks[0, 0]),
            Runs(&values[2, 0], &values[3, 0], &ranks[1, 0]), 0, n, shift,
        )
    return total
