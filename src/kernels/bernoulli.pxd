"""The Sobolev kernels, from Bernoulli polynomials in the centred variable s = x - 1/2."""

from simd.registers cimport splat, vabs, vec


cdef enum:
    # B_j / j! is about 2 / (2 pi)^j, so orders above this one add less than 1e-20 to the kernel.
    DISTINCT_ORDERS = 12
    DEGREES = 2 * DISTINCT_ORDERS + 1

ctypedef double Bernoulli[DEGREES][DEGREES]


cdef inline void tabulate(Bernoulli table) noexcept nogil:
    """table[j][i] is the coefficient of s^i in B_j / j!, which is the zero-mean primitive of the
    polynomial before it."""
    cdef int i, j
    cdef double mean, power
    table[0][0] = 1.0
    for j in range(1, DEGREES):
        mean, power = 0.0, 1.0
        for i in range(1, j + 1):
            table[j][i] = table[j - 1][i - 1] / i
            power *= 0.5
            if i % 2 == 0:
                mean += table[j][i] * power / (i + 1)
        table[j][0] = -mean


cdef inline vec bernoulli(const Bernoulli table, int j, vec s) noexcept nogil:
    """B_j(s + 1/2) / j!, in which only the powers with j's parity occur."""
    cdef vec value = splat(table[j][j])
    cdef int i
    for i in range(j - 2, -1, -2):
        value = value * (s * s) + table[j][i]
    return value * s if j % 2 else value


cdef inline vec sobolev_distance_part(const Bernoulli table, int order, vec gap) noexcept nogil:
    """(-1)^(order + 1) B_2order(|gap|) / (2 order)!"""
    cdef vec value = bernoulli(table, 2 * order, vabs(gap) - 0.5)
    return value if order % 2 else -value
