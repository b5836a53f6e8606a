"""kernsens.capi: the library's functions, on the loops that were chosen at import."""

cimport library.fourier as fourier_library
cimport library.gram as gram_library
cimport library.hsic as hsic_library
from cpython.pycapsule cimport PyCapsule_Import
from fourier.waves cimport COSINES, JACOBIANS, PSEUDO_GRADIENTS, Waves
from loops cimport Loops

cdef const Loops* loops = <Loops*>PyCapsule_Import("kernsens._core.LOOPS", False)


cdef api double sobolev(int order, double x, double z) noexcept nogil:
    return gram_library.sobolev(order, x, z)


cdef api Py_ssize_t gram_workspace(Py_ssize_t n, Py_ssize_t m) noexcept nogil:
    return gram_library.workspace_size(n, m)


cdef api int gram(
    int kernel, double parameter, const double* x, Py_ssize_t n, const double* z, Py_ssize_t m,
    double* out, double* workspace,
) noexcept nogil:
    return gram_library.gram(loops, kernel, parameter, x, n, z, m, out, workspace)


cdef api Py_ssize_t hsic_workspace(Py_ssize_t n, Py_ssize_t d) noexcept nogil:
    return hsic_library.workspace_size(loops, n, d)


cdef api int hsic(
    int kernel, const double* parameters, const double* x, Py_ssize_t n, Py_ssize_t d,
    int output_kernel, double output_parameter, const double* y, int unbiased,
    double* out, double* r2, double* workspace,
) noexcept nogil:
    return hsic_library.hsic(
        loops, kernel, parameters, x, n, d, output_kernel, output_parameter, y, unbiased != 0, out,
        r2, workspace,
    )


cdef api int hsic_anova(
    int order, double weight, const double* x, Py_ssize_t n, Py_ssize_t d,
    int output_kernel, double output_parameter, const double* y, int unbiased,
    double* first, double* total, double* joint, double* workspace,
) noexcept nogil:
    return hsic_library.hsic_anova(
        loops, order, weight, x, n, d, output_kernel, output_parameter, y, unbiased != 0, first,
        total, joint, workspace,
    )


cdef api Py_ssize_t fourier_workspace(Py_ssize_t count, Py_ssize_t d) noexcept nogil:
    return fourier_library.workspace_size(loops, count, d)


cdef api int fourier_features(
    const double* weights, const double* bias, Py_ssize_t count, Py_ssize_t d, double amplitude,
    const double* x, Py_ssize_t n, double* out, double* workspace,
) noexcept nogil:
    cdef Waves f = Waves(weights, bias, count, d, amplitude)
    return fourier_library.evaluate(loops, COSINES, f, x, n, NULL, 1, out, workspace)


cdef api int fourier_jacobians(
    const double* weights, const double* bias, Py_ssize_t count, Py_ssize_t d, double amplitude,
    const double* x, Py_ssize_t n, double* out, double* workspace,
) noexcept nogil:
    cdef Waves f = Waves(weights, bias, count, d, amplitude)
    return fourier_library.evaluate(loops, JACOBIANS, f, x, n, NULL, 1, out, workspace)


cdef api int pseudo_gradients(
    const double* weights, const double* bias, Py_ssize_t count, Py_ssize_t d, double amplitude,
    const double* x, Py_ssize_t n, const double* gradients, Py_ssize_t q, double* out,
    double* workspace,
) noexcept nogil:
    cdef Waves f = Waves(weights, bias, count, d, amplitude)
    return fourier_library.evaluate(loops, PSEUDO_GRADIENTS, f, x, n, gradients, q, out, workspace)
