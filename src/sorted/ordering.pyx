"""Sorting columns, and the statistics that are read off sorted columns. Rows here are columns
of the user's table."""

import numpy as np

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy
from simd.registers cimport LANES, lane_sum, load, prefetch, splat, vec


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


def sort(const double[:, ::1] values):
    """The stable argsort of each row, and the sorted rows.

    NumPy sorts integers three times faster than it argsorts, so each value's leading bits and its
    index are sorted as one integer.
    """
    cdef Py_ssize_t j, count = values.shape[0], n = values.shape[1]
    packed, result = np.empty((count, n), np.uint64), np.empty((count, n))
    indices, finished = packed.view(np.intp), np.empty(count, np.uint8)
    cdef uint64_t[:, ::1] keys = packed
    cdef Py_ssize_t[:, ::1] order = indices
    cdef double[:, ::1] ascending = result
    cdef unsigned char[::1] done = finished
    with nogil:
        for j in range(count):
            make_keys(&values[j, 0], n, &keys[j, 0])
    packed.sort()
    with nogil:
        for j in range(count):
            done[j] = finish_sort(&values[j, 0], n, &order[j, 0], &ascending[j, 0])
    for j in range(count):
        if not done[j]:
            indices[j] = np.argsort(values[j], kind="stable")
            result[j] = np.asarray(values[j])[indices[j]]
    return indices, result


def unsort(const double[:, ::1] values, const Py_ssize_t[:, ::1] order):
    """Rows that were given in sorted order, back in the order of the runs."""
    result = np.empty((values.shape[0], values.shape[1]))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t j, a
    with nogil:
        for j in range(values.shape[0]):
            for a in range(values.shape[1]):
                out[j, order[j, a]] = values[j, a]
    return result


def mid_ranks(const double[:, ::1] ascending):
    """(rank - 1/2) / n, with tied values sharing their mean rank."""
    cdef Py_ssize_t j, a, start, stop, n = ascending.shape[1]
    result = np.empty((ascending.shape[0], n))
    cdef double[:, ::1] out = result
    with nogil:
        for j in range(ascending.shape[0]):
            start = 0
            for stop in range(1, n + 1):
                if stop == n or ascending[j, stop] != ascending[j, start]:
                    for a in range(start, stop):
                        out[j, a] = (start + stop) / (2.0 * n)
                    start = stop
    return result


cdef double deviation(const double* x, Py_ssize_t n) noexcept nogil:
    """The standard deviation of sorted values, scaled so that no square overflows."""
    cdef double middle = x[n // 2], unit = max(x[n - 1] - middle, middle - x[0])
    cdef vec sums = splat(0.0), squares = splat(0.0), z
    cdef Py_ssize_t a
    if unit < 1e-307:
        return unit
    for a from 0 <= a < n - n % LANES by LANES:
        z = (load(x + a) - middle) * (1.0 / unit)
        sums += z
        squares += z * z
    cdef double total = lane_sum(sums), total_squares = lane_sum(squares)
    for a in range(n - n % LANES, n):
        total += (x[a] - middle) / unit
        total_squares += ((x[a] - middle) / unit) ** 2
    return unit * sqrt((total_squares - total * total / n) / (n - 1))


cdef inline double quantile(const double* x, Py_ssize_t n, double level) noexcept nogil:
    cdef double place = level * (n - 1)
    cdef Py_ssize_t a = <Py_ssize_t>place
    return x[a] + (place - a) * (x[min(a + 1, n - 1)] - x[a])


cdef double robust_deviation(const double* x, Py_ssize_t n, double* spare) noexcept nogil:
    cdef const double* distinct = x
    cdef Py_ssize_t a, count = 1, start = 0, stop = n
    for a in range(1, n):
        count += x[a] != x[a - 1]
    if count < n:
        distinct, count = spare, 0
        for a in range(n):
            spare[count] = x[a]
            count += a == n - 1 or x[a] != x[a + 1]
    cdef double median = quantile(distinct, count, 0.5)
    cdef double reach = 10 * (quantile(distinct, count, 0.75) - quantile(distinct, count, 0.25))
    if count <= 4:  # so few values that a quartile would interpolate towards an outlier
        for a in range(1, count):
            reach = min(reach, 1e3 * (distinct[a] - distinct[a - 1]))
    while start < stop and fabs(x[start] - median) > reach:
        start += 1
    while start < stop and fabs(x[stop - 1] - median) > reach:
        stop -= 1
    return deviation(x + start, stop - start) if start < stop else deviation(x, n)


cdef Py_ssize_t pairs_within(const double* x, Py_ssize_t n, double distance) noexcept nogil:
    cdef Py_ssize_t a, b = 0, count = 0
    for a in range(n):
        while x[a] - x[b] > distance:
            b += 1
        count += a - b
    return count


cdef double nth_distance(const double* x, Py_ssize_t n, Py_ssize_t rank) noexcept nogil:
    """By bisection on the bits, which order positive doubles."""
    cdef double distance = x[n - 1] - x[0]
    cdef uint64_t low = 0, high, middle
    memcpy(&high, &distance, 8)
    while low < high:
        middle = low + (high - low) // 2
        memcpy(&distance, &middle, 8)
        if pairs_within(x, n, distance) > rank:
            high = middle
        else:
            low = middle + 1
    memcpy(&distance, &low, 8)
    return distance


cdef double median_distance(const double* x, Py_ssize_t n) noexcept nogil:
    """Over all pairs or, if most are tied, over the others."""
    cdef Py_ssize_t pairs = n * (n - 1) // 2, skipped = pairs_within(x, n, 0.0)
    if 2 * skipped <= pairs:
        skipped = 0
    cdef Py_ssize_t ends = skipped + pairs - 1
    return (nth_distance(x, n, ends // 2) + nth_distance(x, n, (ends + 1) // 2)) / 2


def spreads(const double[:, ::1] ascending, str rule):
    """The "auto", "std" or "median" bandwidth of each row; zero for a constant one."""
    cdef Py_ssize_t j, n = ascending.shape[1]
    cdef bint robust = rule == "auto", median = rule == "median"
    result = np.empty(ascending.shape[0])
    cdef double[::1] out = result, spare = np.empty(n)
    with nogil:
        for j in range(ascending.shape[0]):
            if robust:
                out[j] = robust_deviation(&ascending[j, 0], n, &spare[0])
            elif median:
                out[j] = median_distance(&ascending[j, 0], n)
            else:
                out[j] = deviation(&ascending[j, 0], n)
    return result


def extremes(const double[:, ::1] rows):
    """The least and the greatest value in each column; NaN if any is not finite.

    Several rows are read as one, so that even a few columns fill the registers.
    """
    cdef Py_ssize_t a, j, d = rows.shape[1], size = rows.shape[0] * d
    cdef Py_ssize_t width = d * min(rows.shape[0], (64 + d - 1) // d)
    cdef const double* x = &rows[0, 0]
    result = np.empty((3, width))
    cdef double[:, ::1] state = result
    cdef double* low = &state[0, 0]
    cdef double* high = &state[1, 0]
    cdef double* poison = &state[2, 0]
    with nogil:
        for j in range(width):
            low[j], high[j], poison[j] = x[j], x[j], 0.0
        for a from 0 <= a < size by width:
            for j in range(min(width, size - a)):
                low[j] = min(low[j], x[a + j])
                high[j] = max(high[j], x[a + j])
                poison[j] += 0.0 * x[a + j]
    lows, highs = (result[:2] + result[2]).reshape(2, -1, d)
    return np.array([lows.min(axis=0), highs.max(axis=0)])
