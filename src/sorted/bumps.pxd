"""The Gaussian kernel as a sum over local features.

exp(-(x - x')^2 / 2) = sum_j phi_j(x) phi_j(x') to within 2 exp(-pi^2 / 2h^2), for the bumps
phi_j(x) = (2/pi)^(1/4) sqrt(h) exp(-(x - jh)^2): it is the trapezoidal rule for a convolution.
A point needs only the window of bumps around it, however far the data range. Windows move by whole
cells of CELL bumps, so that registers stay aligned, and empty stretches of the axis are skipped.
"""

from simd.elementary cimport vexp
from libc.math cimport M_2_PI, floor, pow, sqrt
from simd.registers cimport LANES, count_from, splat, store, vec


cdef enum:
    CELL = 8
    WINDOW = 32  # for sums against another variable: the kernel to 1e-12
    FINE_WINDOW = 40  # for a kernel's own moments, which cancel more: to rounding error
    MOST_TERMS = 16
    LONGEST_PIECE = 1024

cdef struct Grid:
    Py_ssize_t window
    double spacing
    double amplitude
    double origin
    Py_ssize_t base  # the first bump of the window at the origin
    Py_ssize_t start  # and of the window last asked for


cdef inline double bump_spacing(Py_ssize_t window) noexcept nogil:
    """h, at which the error of the rule matches that of cutting off the window."""
    return 0.415 if window == WINDOW else 0.36


cdef inline Grid make_grid(Py_ssize_t window, double origin) noexcept nogil:
    cdef double spacing = bump_spacing(window)
    return Grid(window, spacing, sqrt(sqrt(M_2_PI) * spacing), origin, 0, 0)


cdef inline double locate(Grid* grid, double x) noexcept nogil:
    """Move the window forward to x, and return x's distance from the window's middle."""
    cdef double width = CELL * grid.spacing
    cdef double cell = floor((x - grid.origin) / width)
    if grid.base + cell * CELL > grid.start + grid.window:
        grid.origin, grid.base, cell = x, grid.start + grid.window, 0.0
    grid.start = grid.base + CELL * <Py_ssize_t>cell
    return (x - grid.origin) - (cell + 0.5) * width


cdef inline vec bump_centres(const Grid* grid, Py_ssize_t j) noexcept nogil:
    return count_from(j - (grid.window - 1) / 2.0) * grid.spacing


cdef inline double piece_width(Py_ssize_t terms, double tolerance) noexcept nogil:
    """How wide a piece may be: Taylor's remainder is at most (w / sqrt 2)^terms / sqrt(terms!)."""
    cdef Py_ssize_t k
    for k in range(2, terms + 1):
        tolerance *= sqrt(k)
    return sqrt(2.0) * pow(tolerance, 1.0 / terms)


cdef inline Py_ssize_t piece_length(const double* x, Py_ssize_t left, double width) noexcept nogil:
    """How many of the next sorted values share one expansion."""
    cdef Py_ssize_t low = 1, high = min(left, LONGEST_PIECE), middle
    while low < high:
        middle = (low + high + 1) // 2
        if x[middle - 1] - x[0] <= width:
            low = middle
        else:
            high = middle - 1
    return low


cdef inline double piece_centre(const double* x, Py_ssize_t count) noexcept nogil:
    return x[0] + (x[count - 1] - x[0]) / 2


cdef inline void expand(Grid* grid, double centre, Py_ssize_t terms, double* taylor) noexcept nogil:
    """taylor[k][j], in rows of FINE_WINDOW: the coefficient of (x - centre)^k in bump j of the
    window, by the recurrence of the Hermite functions."""
    cdef double offset = locate(grid, centre)
    cdef Py_ssize_t j, k
    cdef vec z, earlier, current
    for j from 0 <= j < grid.window by LANES:
        z = offset - bump_centres(grid, j)
        earlier, current = splat(0.0), grid.amplitude * vexp(-z * z)
        for k in range(terms):
            store(taylor + k * FINE_WINDOW + j, current)
            earlier, current = current, (z * current + earlier) * (-2.0 / (k + 1))
