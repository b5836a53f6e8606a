"""Running-sum kernels: for x >= x', k = exp(-rate (x - x')) sum_ij table[i][j] x^i x'^j.

That is sum_j u_j(x) v_j(x'), so one pass over sorted values, with a running sum for each v_j,
visits every pair. A damped kernel must be stationary: its values are measured from an anchor that
follows the pass, so that the exponentials stay near 1.
"""

from simd.elementary cimport vexp
from libc.math cimport exp
from simd.registers cimport LANES, load, splat, store, vec


cdef enum:
    MOST_STATES = 49  # the square of the highest Sobolev kernel
    CHUNK = 64  # values whose u and v are made at once

cdef struct Running:
    const double* table
    Py_ssize_t states
    double rate

cdef struct Chunk:
    vec alignment
    double u[MOST_STATES][CHUNK]
    double v[MOST_STATES][CHUNK]
    Py_ssize_t count
    double anchor
    double moved  # how far the anchor came since the last chunk


cdef inline void basis(
    const Running* kernel, Py_ssize_t states, vec t, vec decay, vec growth, vec* u, vec* v
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef vec value
    for j in range(states):
        value = splat(kernel.table[(states - 1 - j) * states + j])  # the total degree is < states
        for i in range(states - 2 - j, -1, -1):
            value = value * t + kernel.table[i * states + j]
        u[j] = value * decay
        v[j] = growth
        growth *= t


cdef inline void next_chunk(
    const Running* kernel, const double* x, Py_ssize_t step, Py_ssize_t left, bint first,
    Chunk* chunk,
) noexcept nogil:
    """Take the next of the `left` values x[0], x[step], ... A step of -1 mirrors them."""
    cdef double t[CHUNK]
    cdef vec u[MOST_STATES]
    cdef vec v[MOST_STATES]
    cdef vec growth = splat(1.0), decay = splat(1.0)
    cdef Py_ssize_t a, j, count = min(left, CHUNK)
    chunk.moved = 0.0
    if first:
        chunk.anchor = step * x[0] if kernel.rate else 0.0
    if kernel.rate * (step * x[0] - chunk.anchor) > 1.0:
        chunk.moved = step * x[0] - chunk.anchor
        chunk.anchor = step * x[0]
    while kernel.rate * (step * x[(count - 1) * step] - chunk.anchor) > 4.0:
        count = (count + 1) // 2
    chunk.count = count
    if step == 1:
        for a in range(count):
            t[a] = x[a] - chunk.anchor
    else:
        for a in range(count):
            t[a] = -x[-a] - chunk.anchor
    for a in range(count, (count + LANES - 1) // LANES * LANES):
        t[a] = 0.0
    for a from 0 <= a < count by LANES:
        if kernel.rate:
            growth = vexp(kernel.rate * load(t + a))
            decay = splat(1.0) / growth
        basis(kernel, kernel.states, load(t + a), decay, growth, u, v)
        for j in range(kernel.states):
            store(&chunk.u[j][a], u[j])
            store(&chunk.v[j][a], v[j])


cdef inline void follow_anchor(
    const Running* kernel, double moved, double* sums, Py_ssize_t width
) noexcept nogil:
    """Re-express sums[state][width] about the new anchor, by the binomial theorem."""
    cdef Py_ssize_t i, j, c
    if moved == 0.0:
        return
    cdef double damping = exp(-kernel.rate * moved) if kernel.rate * moved < 100.0 else 0.0
    for c in range(kernel.states * width):
        sums[c] *= damping
    for i in range(1, kernel.states if damping else 0):
        for j in range(kernel.states - 1, i - 1, -1):
            for c in range(width):
                sums[j * width + c] -= moved * sums[(j - 1) * width + c]
