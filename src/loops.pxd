"""All that the core offers, as one table of functions for each instruction set.

A .pxd is the header of the .pyx of its name: it has the types, and the functions for other files.
No loop allocates, keeps state or touches Python. Arrays are row-major. A workspace needs no
alignment, and starts zeroed unless its loop says otherwise.
"""

from fourier.waves cimport Quantity, Waves
from kernels.centring cimport Norms
from kernels.matrices cimport Matrices
from levels.counts cimport Scale
from levels.modes cimport Sheets
from pairwise.pairs cimport Job, Pairs
from simd.processor cimport AVX2, AVX512, InstructionSet
from sorted.factors cimport Factor
from sorted.running cimport Running
from sorted.samples cimport Sorted
from surface.covariance cimport Points, Sites
from surface.process cimport Process
from surface.radial cimport Radial
from watch cimport Watch

cimport libc.stdint

ctypedef Py_ssize_t Size

cdef struct Loops:
    # kernels/
    void fill_gram(const Matrices*, Size i, Size rows, Size columns, double* out) noexcept nogil
    void fill_diagonal(const Matrices*, Size i, Size n, double* out) noexcept nogil
    Norms centre(double* row_sums, double squares, double* diagonal, Size n) noexcept nogil
    void add_centring(
        const double* row_means, const double* diagonal, Size n, bint unbiased, double* offsets
    ) noexcept nogil

    # pairwise/
    Size pair_workspace(Job, Size d, Size q, bint by_column) noexcept nogil
    void sum_pairs(const Pairs*, double* out, double* workspace) noexcept nogil

    # sorted/
    void make_keys(const double* x, Size n, libc.stdint.uint64_t* keys) noexcept nogil
    bint finish_sort(const double* x, Size n, Size* order, double* ascending) noexcept nogil
    void unsort(const double* values, const Size* order, Size n, double* out) noexcept nogil
    void mid_ranks(const double* ascending, Size n, double* out) noexcept nogil
    double deviation(const double* ascending, Size n, double* workspace) noexcept nogil
    double trimmed_deviation(const double* ascending, Size n, double* workspace) noexcept nogil
    double median_distance(const double* ascending, Size n, double* workspace) noexcept nogil
    void extremes(const double* x, Size n, Size d, double* out, double* workspace) noexcept nogil
    double running_sums(
        const Running*, const Running* squared, const double* ascending, Size n, double* row_sums,
        double* diagonal, Watch*,
    ) noexcept nogil
    double gaussian_sums(
        const double* ascending, Size n, double* row_sums, double* workspace, Size size, Watch*
    ) noexcept nogil
    void write_records(Factor*, const Sorted*, Watch*) noexcept nogil
    void find_mean(Factor*, Size n, double* workspace, Watch*) noexcept nogil
    void sweep(
        const Running*, const Sorted*, const Factor*, double* out, double* workspace, Watch*
    ) noexcept nogil
    double concordant_sum(
        const Running* k, const Running* l, const double* x, const Size* rank,
        const double* sorted_y, Size n, double* workspace, Watch*,
    ) noexcept nogil

    # fourier/
    Size fourier_workspace(Quantity, Size count, Size d) noexcept nogil
    void evaluate_waves(
        const Waves*, Quantity, const double* x, Size n, double* out, double* workspace
    ) noexcept nogil
    void pseudo_gradients(
        const Waves*, const double* x, const double* gradients, Size n, Size q, double* out,
        double* workspace,
    ) noexcept nogil
    void normal_product(
        const double* p, Size n, Size count, const double* vectors, double* out, double* workspace
    ) noexcept nogil

    # surface/
    void fill_radial(
        const Radial*, Size count, const Points* rows, const Points* columns, double* out,
        double* workspace,
    ) noexcept nogil
    void fill_with_slopes(
        const double* radials, const double* overlaps, const Sites* rows, const Sites* columns,
        double* out,
    ) noexcept nogil
    void surface_mean(
        const Process*, const double* x, Size n, double* out, double* workspace
    ) noexcept nogil

    # design/
    void hash_rows(
        const double* x, Size n, Size d, Size first_column, libc.stdint.uint64_t* hashes
    ) noexcept nogil
    void count_agreements(
        const double* columns, Size n, Size d, double* pairs, double* ties, double* workspace
    ) noexcept nogil

    # levels/
    void find_levels(
        const double* x, Size n, Size d, const double* edges, libc.stdint.uint8_t* out
    ) noexcept nogil
    void sum_modes(
        const Sheets*, const libc.stdint.uint8_t* levels, Size n, Size d, const double* weights,
        Size width, double* out,
    ) noexcept nogil
    bint code_values(
        const Scale*, const double* x, Size n, Size d, Size row_step, Size column_step,
        libc.stdint.uint16_t* codes, Size codes_step,
    ) noexcept nogil
    void count_pairs_of_levels(
        const libc.stdint.uint16_t* x, Size height, bint labels,
        const libc.stdint.uint16_t* y_levels, Size width, Size n, libc.stdint.int64_t* table,
        libc.stdint.int64_t* places,
    ) noexcept nogil


# loops.pyx, as built for each instruction set. Where only the baseline is, it has all three names.
cdef extern void offer_all "PER_ISA(offer_all)"(Loops* loops) noexcept nogil
cdef extern void offer_baseline "ks_offer_all_baseline"(Loops* loops) noexcept nogil
cdef extern void offer_avx2 "ks_offer_all_avx2"(Loops* loops) noexcept nogil
cdef extern void offer_avx512 "ks_offer_all_avx512"(Loops* loops) noexcept nogil


cdef inline Loops loops_for(InstructionSet isa) noexcept nogil:
    cdef Loops loops
    if isa == AVX512:
        offer_avx512(&loops)
    elif isa == AVX2:
        offer_avx2(&loops)
    else:
        offer_baseline(&loops)
    return loops
