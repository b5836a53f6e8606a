from sorted.bumps cimport FINE_WINDOW
from sorted.running cimport Running
from watch cimport Watch


cdef inline Py_ssize_t gaussian_workspace(double extent, Py_ssize_t n) noexcept nogil:
    """For values that span `extent`: two totals for each bump. A window moves by at most its own
    length per run, and by under 4 bumps per unit of x."""
    return 2 * (<Py_ssize_t>min(4 * extent, <double>n * FINE_WINDOW) + 2 * FINE_WINDOW)


cdef extern double running_sums "PER_ISA(running_sums)"(
    const Running* kernel, const Running* squared, const double* x, Py_ssize_t n, double* sums,
    double* diagonal, Watch* watch,
) noexcept nogil

cdef extern double gaussian_sums "PER_ISA(gaussian_sums)"(
    const double* x, Py_ssize_t n, double* sums, double* workspace, Py_ssize_t size, Watch* watch
) noexcept nogil
