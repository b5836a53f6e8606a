"""What a sum over a rectangle of pairs of runs is asked to do, and how often each pair counts.

With k_i the matrix of input i, P is the product of all 1 + k_i, and P_-i the same without i.
"""

from kernels.matrices cimport Matrices
from simd.registers cimport LANES, count_from, equal, keep, less, splat, vec


cdef enum Job:  # the operands that d inputs make, each of which is summed against each output L
    PLAIN  # k_i
    SQUARES  # k_i, then k_i^2 against L^2
    ANOVA  # k_i, then k_i P_-i, then P - 1
    ANOVA_SQUARES  # those, then P_-i^2 and (P - 1)^2 against L^2

cdef struct Pairs:
    Job job
    Matrices inputs
    Matrices outputs
    Py_ssize_t first_row  # the rectangle's place in the whole matrix
    Py_ssize_t first_column
    Py_ssize_t rows
    Py_ssize_t columns
    bint with_diagonal  # whether the pairs a = b count
    bint by_column  # one sum per column b over all a, or else one sum that counts a < b twice


cdef inline Py_ssize_t unsquared_operands(Job job, Py_ssize_t d) noexcept nogil:
    return 2 * d + 1 if job == ANOVA or job == ANOVA_SQUARES else d


cdef inline Py_ssize_t operands(Job job, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t squared = d if job == SQUARES else d + 1 if job == ANOVA_SQUARES else 0
    return unsquared_operands(job, d) + squared


cdef inline vec multiplicity(
    const Pairs* p, Py_ssize_t a, Py_ssize_t b, bint both_orders
) noexcept nogil:
    """How often the pairs (a, b), (a, b + 1), ... count. The padding counts zero times."""
    cdef vec row = splat(p.first_row + a)
    cdef vec columns = count_from(p.first_column + b)
    cdef vec count = keep(equal(row, columns), splat(p.with_diagonal))
    if both_orders:
        count += keep(~equal(row, columns), splat(1.0))
    else:
        count += keep(less(row, columns), splat(2.0))
    return keep(less(count_from(b), splat(p.columns if a < p.rows else 0)), count)


cdef inline void count_pairs(
    const Pairs* p, Py_ssize_t a, Py_ssize_t b, Py_ssize_t height, bint both_orders, vec* times
) noexcept nogil:
    """The multiplicities of a strip. Away from the diagonal and the edges they are all the same."""
    cdef Py_ssize_t r, gap = p.first_column + b - p.first_row - a
    cdef bint inside = a + height <= p.rows and b + LANES <= p.columns
    cdef bint alike = inside and (gap >= height or gap <= -LANES)
    cdef vec first = multiplicity(p, a, b, both_orders)
    for r in range(height):
        times[r] = first if alike else multiplicity(p, a + r, b, both_orders)
