"""The two centrings of a kernel matrix K, and the estimators of HSIC that go with them.

V: HKH with H = I - 11'/n. U: the matrix with a zero diagonal whose rows sum to zero (Szekely and
Rizzo 2014). HSIC is the inner product of two centred matrices, over `divisor`.
"""

cdef struct Norms:  # all zero for a constant variable
    double trace  # of HKH
    double diagonal_norm  # the sum of squares of its diagonal
    double norm  # and of all its entries
    double u_norm  # the same for the U-centred matrix; also zero if only one run differs


cdef inline double divisor(double n, bint unbiased) noexcept nogil:
    return n * (n - 3) if unbiased else n * n


cdef inline double u_product(
    double product, double diagonals, double traces, double n
) noexcept nogil:
    """The inner product of two U-centred matrices, from those of HKH and HLH, of their diagonals
    and of their traces."""
    return product - n / (n - 2) * diagonals + traces / ((n - 1) * (n - 2))


cdef extern Norms centre "PER_ISA(centre)"(
    double* rows, double squares, double* diagonal, Py_ssize_t n
) noexcept nogil

cdef extern void add_centring "PER_ISA(add_centring)"(
    const double* row_means, const double* diagonal, Py_ssize_t n, bint unbiased, double* offsets
) noexcept nogil
