"""Sorting and ranking a column.

Libraries sort integers three times faster than they argsort. So each value's leading bits and its
index make one key, the caller sorts the keys, and `finish_sort` mends what those bits left open.
"""

from libc.stdint cimport int64_t
from libc.string cimport memcpy
from simd.registers cimport prefetch


cdef enum:
    AHEAD = 48  # how far a gather looks ahead


cdef inline uint64_t ordinal(double x) noexcept nogil:
    """An integer that sorts as x does."""
    cdef int64_t raw
    x += 0.0  # no negative zero
    memcpy(&raw, &x, 8)
    return <uint64_t>(raw ^ (raw >> 63)) ^ (<uint64_t>(~raw) & (<uint64_t>1 << 63))


cdef inline int bit_length(uint64_t x) noexcept nogil:
    cdef int length = 0
    while x:
        x >>= 1
        length += 1
    return length


cdef void make_keys(const double* x, Py_ssize_t n, uint64_t* keys) noexcept nogil:
    cdef uint64_t low = ordinal(x[0]), high = low
    cdef Py_ssize_t a
    for a in range(n):
        low = min(low, ordinal(x[a]))
        high = max(high, ordinal(x[a]))
    cdef int index_bits = bit_length(n)
    cdef int dropped = max(0, bit_length(high - low) + index_bits - 64)
    for a in range(n):
        keys[a] = (ordinal(x[a]) - low) >> dropped << index_bits | <uint64_t>a


cdef bint finish_sort(
    const double* x, Py_ssize_t n, Py_ssize_t* order, double* ascending
) noexcept nogil:
    """Turn sorted keys into indices, and order by insertion the few values that their leading
    bits could not tell apart. False if they were not few."""
    cdef Py_ssize_t mask = (<Py_ssize_t>1 << bit_length(n)) - 1
    cdef Py_ssize_t a, b, index, budget = 4 * n
    cdef double value
    for a in range(n):
        prefetch(x + (order[min(a + AHEAD, n - 1)] & mask))
        index = order[a] & mask
        value = x[index]
        b = a
        while b and ascending[b - 1] > value:
            ascending[b] = ascending[b - 1]
            order[b] = order[b - 1]
            b -= 1
        ascending[b] = value
        order[b] = index
        budget -= a - b
        if budget < 0:
            return False
    return True


cdef void unsort(
    const double* values, const Py_ssize_t* order, Py_ssize_t n, double* out
) noexcept nogil:
    """From sorted order back to that of the runs."""
    cdef Py_ssize_t a
    for a in range(n):
        out[order[a]] = values[a]


cdef void mid_ranks(const double* ascending, Py_ssize_t n, double* out) noexcept nogil:
    """(rank - 1/2) / n, with tied values sharing their mean rank."""
    cdef Py_ssize_t a, stop, start = 0
    for stop in range(1, n + 1):
        if stop == n or ascending[stop] != ascending[start]:
            for a in range(start, stop):
                out[a] = (start + stop) / (2.0 * n)
            start = stop
