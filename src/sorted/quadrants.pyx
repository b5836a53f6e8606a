"""<K, L> for two running-sum kernels in O(n log n).

The runs are split by their rank in y into WAYS buckets, one per lane. A pass in the order of x
then covers the pairs that lie in different buckets, and each bucket is split again.
"""

from simd.elementary cimport vexp
from libc.string cimport memset
from sorted.running cimport MOST_STATES, Chunk, basis, follow_anchor, next_chunk
from simd.registers cimport (
    LANES, aligned, count_from, equal, keep, lane_sum, less, load, splat, vabs, vec, vmax, vmin,
)
from watch cimport stops_after


cdef enum:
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
    Watch* watch


cdef inline double across_buckets(
    const Problem* p, Runs runs, Py_ssize_t start, Py_ssize_t stop, int shift,
    Py_ssize_t k_states, Py_ssize_t l_states,
) noexcept nogil:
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
    while done < stop and not p.watch.stopped:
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
        stops_after(p.watch, chunk.count * (k_states + l_states) * l_states * WAYS)
    return result


cdef double below_and_left(
    const Problem* p, Runs runs, Runs spare, Py_ssize_t start, Py_ssize_t stop, int shift
) noexcept nogil:
    """The sum of k l over the pairs in which one run comes before the other in both x and y,
    among the runs whose ranks go from start to stop."""
    cdef Py_ssize_t fill[WAYS]
    cdef Py_ssize_t a, i, place
    cdef double total
    if p.k.states == 2 and p.l.states == 2:
        total = across_buckets(p, runs, start, stop, shift, 2, 2)
    else:
        total = across_buckets(p, runs, start, stop, shift, p.k.states, p.l.states)
    if shift == 0 or p.watch.stopped:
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


cdef double concordant_sum(
    const Running* k, const Running* l, const double* x, const Py_ssize_t* rank,
    const double* sorted_y, Py_ssize_t n, double* workspace, Watch* watch,
) noexcept nogil:
    """`below_and_left` of all runs. x is ascending, and run a has the y sorted_y[rank[a]]."""
    cdef Runs runs = Runs(workspace, workspace + n, <Py_ssize_t*>(workspace + 2 * n))
    cdef Runs spare = Runs(workspace + 3 * n, workspace + 4 * n, <Py_ssize_t*>(workspace + 5 * n))
    cdef Chunk chunk
    cdef Problem p = Problem(k[0], l[0], sorted_y, aligned(workspace + 6 * n), &chunk, watch)
    cdef Py_ssize_t a
    cdef int shift = 0  # a bucket holds 2^shift ranks
    while (n - 1) >> shift >= WAYS:
        shift += WAY_BITS
    for a in range(n):
        runs.x[a], runs.y[a], runs.rank[a] = x[a], sorted_y[rank[a]], rank[a]
    return below_and_left(&p, runs, spare, 0, n, shift)
