"""Which rows of a table are equal, in all their columns or in some."""

from libc.string cimport memcpy, memset
from simd.registers cimport LANES, equal, keep, lane_sum, load, splat, store, vec


cdef inline uint64_t hashed(double value, uint64_t column) noexcept nogil:
    """The mixing steps of Vigna's SplitMix64."""
    cdef uint64_t z
    value += 0.0  # which makes -0 equal to 0
    memcpy(&z, &value, sizeof(double))
    z += (column + 1) * 0x9E3779B97F4A7C15ULL
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef void hash_rows(
    const double* x, Py_ssize_t n, Py_ssize_t d, Py_ssize_t first_column, uint64_t* hashes
) noexcept nogil:
    """The sum of a hash of each value and its column, so that a column can be taken out again."""
    cdef Py_ssize_t a, j
    cdef uint64_t total
    for a in range(n):
        total = 0
        for j in range(d):
            total += hashed(x[a * d + j], first_column + j)
        hashes[a] = total


cdef void count_agreements(
    const double* columns, Py_ssize_t n, Py_ssize_t d, double* pairs, double* ties,
    double* workspace,
) noexcept nogil:
    """Adds up the pairs of rows: pairs[c] agree in c > d / 2 columns, and ties[j] in column j.

    The values are columns[d][n], and the workspace has n doubles.
    """
    cdef Py_ssize_t a, b, j, whole
    cdef const double* column
    cdef double most = d // 2 + 1, before, after
    cdef vec same, found, value
    for a in range(1, n):
        memset(workspace, 0, a * sizeof(double))
        whole, before, after = a - a % LANES, 0, 0
        for j in range(d):
            column = columns + j * n
            value, found = splat(column[a]), splat(0.0)
            for b from 0 <= b < whole by LANES:
                same = keep(equal(load(column + b), value), splat(1.0))
                store(workspace + b, load(workspace + b) + same)
                found += same
            before += ties[j]
            ties[j] += lane_sum(found)
            for b in range(whole, a):
                if column[b] == column[a]:
                    workspace[b] += 1
                    ties[j] += 1
            after += ties[j]
        if after - before >= most:
            for b in range(a):
                if workspace[b] >= most:
                    pairs[<Py_ssize_t>workspace[b]] += 1
