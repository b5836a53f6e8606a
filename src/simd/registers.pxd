"""Registers of LANES doubles. Arithmetic mixes them freely with scalars; assignment needs splat."""

from libc.stdint cimport uint64_t


cdef extern from "simd/registers.h" nogil:
    enum: LANES
    ctypedef double vec
    ctypedef double loose
    ctypedef uint64_t bits

    bits as_bits(vec x)
    vec as_vec(bits x)
    double lane(vec x, Py_ssize_t i)
    vec splat(double x)
    bits less(vec a, vec b)
    bits equal(vec a, vec b)
    vec vmin(vec a, vec b)
    vec vmax(vec a, vec b)
    vec vsqrt(vec a)
    void prefetch(const void* address)

cdef enum:
    SPARE = 8  # doubles in a cache line, which is also the widest register


cdef inline vec load(const double* source) noexcept nogil:
    return (<const loose*>source)[0]


cdef inline void store(double* target, vec x) noexcept nogil:
    (<loose*>target)[0] = x


cdef inline vec load_first(const double* source, Py_ssize_t count) noexcept nogil:
    """Read min(count, LANES) values; the other lanes are zero."""
    cdef double padded[LANES]
    cdef Py_ssize_t i
    if count >= LANES:
        return load(source)
    for i in range(LANES):
        padded[i] = source[i] if i < count else 0.0
    return load(padded)


cdef inline void store_first(double* target, vec x, Py_ssize_t count) noexcept nogil:
    """Write min(count, LANES) values."""
    cdef Py_ssize_t i
    if count >= LANES:
        store(target, x)
    else:
        for i in range(count):
            target[i] = lane(x, i)


cdef inline vec count_from(double start) noexcept nogil:
    """start, start + 1, ..."""
    cdef double steps[LANES]
    cdef int i
    for i in range(LANES):
        steps[i] = i
    return load(steps) + start


cdef inline vec keep(bits mask, vec x) noexcept nogil:
    """x where the mask is set, and zero elsewhere."""
    return as_vec(mask & as_bits(x))


cdef inline vec vabs(vec x) noexcept nogil:
    return keep(~as_bits(splat(-0.0)), x)


cdef inline double lane_sum(vec x) noexcept nogil:
    cdef double total = lane(x, 0)
    cdef int i
    for i in range(1, LANES):
        total += lane(x, i)
    return total


cdef inline vec* aligned(void* memory) noexcept nogil:
    """The first cache line within a buffer that has SPARE doubles too many."""
    return <vec*>((<size_t>memory + 63) & ~(<size_t>63))
