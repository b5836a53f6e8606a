# cython: language_level=3, boundscheck=False
"""A user's module. Every call releases the GIL, and gets a workspace full of NaN."""

import numpy as np

from kernsens cimport capi


def workspaces(Py_ssize_t first, Py_ssize_t second):
    return {
        "gram": capi.gram_workspace(first, second),
        "hsic": capi.hsic_workspace(first, second),
        "fourier": capi.fourier_workspace(first, second),
    }


def status_of(str function, sizes, int null=-1):
    """With ample arrays, of which the one at place `null` among the pointers is NULL."""
    cdef double[:, ::1] arrays = np.random.default_rng(0).random((6, 10_000))
    cdef double* p[6]
    for place in range(6):
        p[place] = NULL if place == null else &arrays[place, 0]
    if function == "gram":
        return capi.gram(capi.KS_GAUSSIAN, 1, p[0], sizes[0], p[1], sizes[1], p[2], p[3])
    if function == "hsic":
        return capi.hsic(0, p[0], p[1], sizes[0], sizes[1], 0, 1, p[2], False, p[3], NULL, p[4])
    if function == "hsic_anova":
        return capi.hsic_anova(
            1, 1, p[0], sizes[0], sizes[1], 0, 1, p[1], False, p[2], p[3], p[4], p[5]
        )
    if function == "fourier_features":
        return capi.fourier_features(p[0], p[1], sizes[0], sizes[1], 1, p[2], sizes[2], p[3], p[4])
    if function == "fourier_jacobians":
        return capi.fourier_jacobians(p[0], p[1], sizes[0], sizes[1], 1, p[2], sizes[2], p[3], p[4])
    return capi.pseudo_gradients(
        p[0], p[1], sizes[0], sizes[1], 1, p[2], sizes[2], p[3], sizes[3], p[4], p[5]
    )


def sobolev(int order, double x, double z):
    return capi.sobolev(order, x, z)


def gram(int kernel, double parameter, double[::1] x, double[::1] z):
    cdef double[:, ::1] out = np.empty((len(x), len(z)))
    cdef double[::1] work = np.full(capi.gram_workspace(len(x), len(z)), np.nan)
    with nogil:
        status = capi.gram(kernel, parameter, &x[0], len(x), &z[0], len(z), &out[0, 0], &work[0])
    return status, np.asarray(out)


def hsic(
    int kernel, double[::1] parameters, double[:, ::1] x, double[::1] y, double bandwidth,
    bint unbiased, bint normalised=True, int repeats=1,
):
    cdef Py_ssize_t n = x.shape[0], d = x.shape[1]
    cdef double[:, ::1] out = np.zeros((2, d))
    cdef double[::1] work = np.full(capi.hsic_workspace(n, d), np.nan)
    cdef int status = -1
    with nogil:
        for _ in range(repeats):
            status = capi.hsic(
                kernel, &parameters[0], &x[0, 0], n, d, capi.KS_GAUSSIAN, bandwidth, &y[0],
                unbiased, &out[0, 0], &out[1, 0] if normalised else NULL, &work[0],
            )
    return status, np.asarray(out)


def hsic_anova(
    int order, double weight, double[:, ::1] x, double[::1] y, double bandwidth, bint unbiased,
    int repeats=1,
):
    cdef Py_ssize_t n = x.shape[0], d = x.shape[1]
    cdef double[::1] out = np.zeros(2 * d + 1)
    cdef double[::1] work = np.full(capi.hsic_workspace(n, d), np.nan)
    cdef int status = -1
    with nogil:
        for _ in range(repeats):
            status = capi.hsic_anova(
                order, weight, &x[0, 0], n, d, capi.KS_GAUSSIAN, bandwidth, &y[0], unbiased,
                &out[0], &out[d], &out[2 * d], &work[0],
            )
    return status, np.asarray(out)


def fourier(
    const double[:, ::1] w, const double[::1] b, double amplitude, double[:, ::1] x,
    double[:, :, ::1] g, int repeats=1,
):
    cdef Py_ssize_t count = w.shape[0], d = w.shape[1], n = x.shape[0], q = g.shape[1]
    cdef double[:, ::1] z = np.empty((n, count))
    cdef double[:, :, ::1] jacobians = np.empty((n, count, d)), p = np.empty((n, q, count))
    cdef double[::1] work = np.full(capi.fourier_workspace(count, d), np.nan)
    cdef int status = -1
    with nogil:
        for _ in range(repeats):
            status = capi.fourier_features(
                &w[0, 0], &b[0], count, d, amplitude, &x[0, 0], n, &z[0, 0], &work[0]
            ) or capi.fourier_jacobians(
                &w[0, 0], &b[0], count, d, amplitude, &x[0, 0], n, &jacobians[0, 0, 0], &work[0]
            ) or capi.pseudo_gradients(
                &w[0, 0], &b[0], count, d, amplitude, &x[0, 0], n, &g[0, 0, 0], q, &p[0, 0, 0],
                &work[0],
            )
    return status, np.asarray(z), np.asarray(jacobians), np.asarray(p)
