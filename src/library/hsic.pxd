from loops cimport Loops


cdef extern Py_ssize_t workspace_size "ks_hsic_size"(
    const Loops* loops, Py_ssize_t n, Py_ssize_t d
) noexcept nogil

cdef extern int hsic "ks_hsic_with"(
    const Loops* loops, int kernel, const double* parameters, const double* x, Py_ssize_t n,
    Py_ssize_t d, int output_kernel, double output_parameter, const double* y, bint unbiased,
    double* out, double* r2, double* workspace,
) noexcept nogil

cdef extern int hsic_anova "ks_hsic_anova_with"(
    const Loops* loops, int order, double weight, const double* x, Py_ssize_t n, Py_ssize_t d,
    int output_kernel, double output_parameter, const double* y, bint unbiased, double* first,
    double* total, double* joint, double* workspace,
) noexcept nogil
