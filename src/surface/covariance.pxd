from simd.registers cimport SPARE
from surface.radial cimport REGISTERS, Radial


cdef struct Points:
    const double* at  # [count][k]
    Py_ssize_t count
    Py_ssize_t k


cdef inline Py_ssize_t radial_workspace(Py_ssize_t k) noexcept nogil:
    return (k * REGISTERS + 1) * SPARE


cdef extern void fill_radial "PER_ISA(fill_radial)"(
    const Radial* functions, Py_ssize_t count, const Points* rows, const Points* columns,
    double* out, double* workspace,
) noexcept nogil


# Runs at which a process is observed: all have its value, and the first `sloped` its derivatives.
cdef struct Sites:
    const double* along  # [directions][count]: each point's product with each direction
    Py_ssize_t count
    Py_ssize_t sloped
    Py_ssize_t directions


cdef inline Py_ssize_t observations(const Sites* sites) noexcept nogil:
    return sites.count + sites.directions * sites.sloped


cdef extern void fill_with_slopes "PER_ISA(fill_with_slopes)"(
    const double* radials, const double* overlaps, const Sites* rows, const Sites* columns,
    double* out,
) noexcept nogil
