"""Centres a matrix from its row sums, without its entries."""

from simd.registers cimport LANES, lane_sum, load_first, splat, vec


cdef enum:
    LEAF = 256  # values that are summed in a row; longer sums are halved, to keep their digits


cdef double total(const double* x, Py_ssize_t n, bint squared) noexcept nogil:
    cdef Py_ssize_t a, half = n // 2 // LANES * LANES
    cdef vec value, sums = splat(0.0)
    if n > LEAF:
        return total(x, half, squared) + total(x + half, n - half, squared)
    for a from 0 <= a < n by LANES:
        value = load_first(x + a, n - a)
        sums += value * value if squared else value
    return lane_sum(sums)


cdef Norms centre(double* rows, double squares, double* diagonal, Py_ssize_t n) noexcept nogil:
    """Given K's row sums, sum of squares and diagonal, leave its row means and HKH's diagonal."""
    cdef double rounding = 3e-14 * squares  # what is left of a norm that cancels to zero
    cdef double mean, spread, trace, diagonal_norm, norm, u_norm
    cdef Py_ssize_t a
    mean = total(rows, n, False) / n / n
    for a in range(n):
        rows[a] = rows[a] / n - mean
        diagonal[a] = (diagonal[a] - mean) - 2 * rows[a]
    spread = total(rows, n, True)
    for a in range(n):
        rows[a] += mean
    norm = squares - n * (2 * spread + n * mean * mean)
    if norm <= rounding:
        for a in range(n):
            diagonal[a] = 0.0
        return Norms(0.0, 0.0, 0.0, 0.0)
    trace, diagonal_norm = total(diagonal, n, False), total(diagonal, n, True)
    u_norm = u_product(norm, diagonal_norm, trace * trace, max(n, 3))
    return Norms(trace, diagonal_norm, norm, 0.0 if u_norm <= 10 * rounding else u_norm)


cdef void add_centring(
    const double* row_means, const double* diagonal, Py_ssize_t n, bint unbiased, double* offsets
) noexcept nogil:
    """Add the o for which K + o_a + o_b is centred, from what `centre` left."""
    cdef double level = total(row_means, n, False) / (2 * n), share = 0.0
    cdef Py_ssize_t a
    if unbiased:
        share = 1.0 / (n - 2)
        level -= share * total(diagonal, n, False) / (2 * (n - 1))
    for a in range(n):
        offsets[a] += (level - row_means[a]) + share * diagonal[a]
