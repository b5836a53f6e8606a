"""What a sum over pairs of runs is asked to do."""

from kernels.matrices cimport Matrices


cdef enum Job:  # which operands, for d input matrices, are summed against each output matrix L
    PLAIN  # K_i
    SQUARES  # K_i, then K_i^2 against L^2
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
    double diagonal  # the weight of the pairs a = b
    bint by_column  # one sum per column b over all a, or else one sum that counts a < b twice

cdef struct TileLoops:  # how the C API reaches the instruction set that was chosen at import
    Py_ssize_t (*pair_workspace)(Job, Py_ssize_t, Py_ssize_t, bint) noexcept nogil
    void (*sum_pairs)(const Pairs*, double*, double*) noexcept nogil
    void (*fill_gram)(
        const Matrices*, Py_ssize_t, Py_ssize_t, Py_ssize_t, double*, Py_ssize_t
    ) noexcept nogil


cdef inline Py_ssize_t linear_operands(Job job, Py_ssize_t d) noexcept nogil:
    return 2 * d + 1 if job == ANOVA or job == ANOVA_SQUARES else d


cdef inline Py_ssize_t operands(Job job, Py_ssize_t d) noexcept nogil:
    return linear_operands(job, d) + (d if job == SQUARES else d + 1 if job == ANOVA_SQUARES else 0)
