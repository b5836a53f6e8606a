"""How widely a column spreads: the bandwidth rules, on sorted values, and the range.

The rules give zero for a constant column. Each takes a workspace of n doubles.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from simd.registers cimport LANES, lane_sum, load, splat, vec


cdef enum:
    QUARTILE_RANGES = 10  # from the median, beyond which a value is trimmed


cdef double deviation(const double* x, Py_ssize_t n, double* unused) noexcept nogil:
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


cdef double trimmed_deviation(const double* x, Py_ssize_t n, double* spare) noexcept nogil:
    """The quartiles are those of the distinct values, so that ties can't shrink them to nothing."""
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
    cdef double reach = quantile(distinct, count, 0.75) - quantile(distinct, count, 0.25)
    reach *= QUARTILE_RANGES
    if count <= 4:  # so few values that a quartile would interpolate towards an outlier
        for a in range(1, count):
            reach = min(reach, 1e3 * (distinct[a] - distinct[a - 1]))
    while start < stop and fabs(x[start] - median) > reach:
        start += 1
    while start < stop and fabs(x[stop - 1] - median) > reach:
        stop -= 1
    return deviation(x + start, stop - start, NULL) if start < stop else deviation(x, n, NULL)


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


cdef double median_distance(const double* x, Py_ssize_t n, double* unused) noexcept nogil:
    """Over all pairs or, if most are tied, over the others."""
    cdef Py_ssize_t pairs = n * (n - 1) // 2, skipped = pairs_within(x, n, 0.0)
    if 2 * skipped <= pairs:
        skipped = 0
    cdef Py_ssize_t ends = skipped + pairs - 1
    return (nth_distance(x, n, ends // 2) + nth_distance(x, n, (ends + 1) // 2)) / 2


cdef void extremes(
    const double* x, Py_ssize_t n, Py_ssize_t d, double* out, double* workspace
) noexcept nogil:
    """out[2][d]: the least and greatest value in each column of x; NaN if any is not finite."""
    cdef Py_ssize_t a, j, width = extremes_width(n, d)
    cdef double* low = workspace
    cdef double* high = low + width
    cdef double* poison = high + width
    for j in range(width):
        low[j], high[j], poison[j] = x[j], x[j], 0.0
    for a from 0 <= a < n * d by width:
        for j in range(min(width, n * d - a)):
            low[j] = min(low[j], x[a + j])
            high[j] = max(high[j], x[a + j])
            poison[j] += 0.0 * x[a + j]
    for j in range(width - 1, d - 1, -1):
        low[j - d], high[j - d] = min(low[j - d], low[j]), max(high[j - d], high[j])
        poison[j - d] += poison[j]
    for j in range(d):
        out[j], out[d + j] = low[j] + poison[j], high[j] + poison[j]
