"""Bernoulli polynomials in the centred variable s = x - 1/2, where only one parity occurs."""

from simd.registers cimport splat, vec


cdef enum:
    # B_j / j! is about 2 / (2 pi)^j, so higher orders add less than 1e-20 to a Sobolev kernel.
    DISTINCT_ORDERS = 12

cdef extern from * nogil:
    """
    /* Written out, because no module-level code runs where the core is linked without Python. */
    static const double AT_MIDDLE[] = {
        1.0, -0.041666666666666664, 0.0012152777777777778, -3.2035383597883595e-05,
        8.202608300264551e-07, -2.0835982071876168e-08, 5.281609967721337e-10,
        -1.3380902920268335e-11, 3.389576851489321e-13, -8.585996549822947e-15,
        2.174864550325223e-16, -5.509000201462976e-18, 1.3954463022310702e-19,
    };
    static const double INVERSE_FACTORIALS[] = {
        1.0, 1.0, 0.5, 0.16666666666666666, 0.041666666666666664, 0.008333333333333333,
        0.001388888888888889, 0.0001984126984126984, 2.48015873015873e-05,
        2.7557319223985893e-06, 2.755731922398589e-07, 2.505210838544172e-08,
        2.08767569878681e-09, 1.6059043836821613e-10, 1.1470745597729725e-11,
        7.647163731819816e-13, 4.779477332387385e-14, 2.8114572543455206e-15,
        1.5619206968586225e-16, 8.22063524662433e-18, 4.110317623312165e-19,
        1.9572941063391263e-20, 8.896791392450574e-22, 3.868170170630684e-23,
        1.6117375710961184e-24,
    };
    """
    const double* AT_MIDDLE  # B_k(1/2) / k!, for k = 0, 2, ..., 2 DISTINCT_ORDERS
    const double* INVERSE_FACTORIALS


cdef inline double coefficient(int j, int power) noexcept nogil:
    """Of s^power in B_j / j!, by Taylor's formula: the derivative of each is the one before."""
    return 0.0 if (j - power) % 2 else AT_MIDDLE[(j - power) // 2] * INVERSE_FACTORIALS[power]


cdef inline vec bernoulli(int j, vec s) noexcept nogil:
    """B_j(s + 1/2) / j!"""
    cdef vec value = splat(coefficient(j, j))
    cdef int power
    for power in range(j - 2, -1, -2):
        value = value * (s * s) + coefficient(j, power)
    return value * s if j % 2 else value
