"""The compiled loops of kernsens, for Cython and C. docs/embedding.md has examples.

Every function is serial, re-entrant, allocates nothing and needs no GIL. Arrays are row-major
doubles. `workspace` holds as many doubles as the matching *_workspace function says; it needs no
initial contents or alignment, and must not be shared by concurrent calls.

A *_workspace function returns 0 for sizes that would give KS_BAD_SIZE; otherwise its result times
sizeof(double) fits in a Py_ssize_t. With KS_OK every output is finite.
"""

cdef public enum:
    KS_OK = 0
    KS_BAD_SIZE = 1  # an empty or impossibly large array, under 4 runs, fewer features than inputs
    KS_BAD_KERNEL = 2  # an unknown kernel, a parameter out of range, or weights that don't span
    KS_BAD_VALUE = 3  # a NaN, an infinity, or a Sobolev kernel's point outside [0, 1]
    KS_UNDEFINED = 4  # y is constant or the joint HSIC is not positive, so the indices are NaN
    KS_NULL_POINTER = 5  # for an array other than r2
    KS_OVERFLOW = 6  # finite arguments whose results are out of a double's reach: rescale them

cdef public enum:  # kernels, and what their parameter is
    KS_GAUSSIAN = 0  # the bandwidth
    KS_LAPLACE = 1  # the bandwidth
    KS_MATERN32 = 2  # the bandwidth
    KS_MATERN52 = 3  # the bandwidth
    KS_RATIONAL_QUADRATIC = 4  # the bandwidth
    KS_LINEAR = 5  # ignored
    KS_DISTANCE = 6  # the exponent
    KS_CATEGORICAL = 7  # ignored
    KS_SOBOLEV = 8  # the order


# K = 1 + k at two points of [0, 1], and NaN elsewhere.
cdef api double sobolev(int order, double x, double z) noexcept nogil

# out[n][m] is the kernel between x[n] and z[m].
cdef api Py_ssize_t gram_workspace(Py_ssize_t n, Py_ssize_t m) noexcept nogil
cdef api int gram(
    int kernel, double parameter, const double* x, Py_ssize_t n, const double* z, Py_ssize_t m,
    double* out, double* workspace,
) noexcept nogil

# out[d] is the HSIC of each column of x[n][d], under its parameters[d], with y[n]: the
# U-statistic if `unbiased`, else V. r2[d] may be NULL, which halves the time.
# Here and in hsic_anova, a constant column gets exactly 0.
cdef api Py_ssize_t hsic_workspace(Py_ssize_t n, Py_ssize_t d) noexcept nogil
cdef api int hsic(
    int kernel, const double* parameters, const double* x, Py_ssize_t n, Py_ssize_t d,
    int output_kernel, double output_parameter, const double* y, int unbiased,
    double* out, double* r2, double* workspace,
) noexcept nogil

# first[d], total[d] and joint[1] for x[n][d], independent and uniform on [0, 1], under the
# Sobolev kernels 1 + weight * k. The workspace is that of hsic.
cdef api int hsic_anova(
    int order, double weight, const double* x, Py_ssize_t n, Py_ssize_t d,
    int output_kernel, double output_parameter, const double* y, int unbiased,
    double* first, double* total, double* joint, double* workspace,
) noexcept nogil

# The features amplitude * sqrt(2 / count) * cos(weights x + bias) of x[n][d], for
# weights[count][d] and bias[count].
cdef api Py_ssize_t fourier_workspace(Py_ssize_t count, Py_ssize_t d) noexcept nogil
# out[n][count]
cdef api int fourier_features(
    const double* weights, const double* bias, Py_ssize_t count, Py_ssize_t d, double amplitude,
    const double* x, Py_ssize_t n, double* out, double* workspace,
) noexcept nogil
# out[n][count][d]
cdef api int fourier_jacobians(
    const double* weights, const double* bias, Py_ssize_t count, Py_ssize_t d, double amplitude,
    const double* x, Py_ssize_t n, double* out, double* workspace,
) noexcept nogil
# out[n][q][count], from gradients[n][q][d]. The weights must span the d inputs.
cdef api int pseudo_gradients(
    const double* weights, const double* bias, Py_ssize_t count, Py_ssize_t d, double amplitude,
    const double* x, Py_ssize_t n, const double* gradients, Py_ssize_t q, double* out,
    double* workspace,
) noexcept nogil
