"""Exposes the inline functions of elementary.pxd, so that their accuracy can be tested."""

from simd.elementary cimport vcos, vexp, vlog, vsin
from simd.registers cimport LANES, load_first, store_first, vec


def evaluate(const double[::1] x, double[:, ::1] out):
    """Fill the four rows of `out` with exp, log, sin and cos of x."""
    cdef Py_ssize_t a, left
    cdef vec value
    for a from 0 <= a < x.shape[0] by LANES:
        left = x.shape[0] - a
        value = load_first(&x[a], left)
        store_first(&out[0, a], vexp(value), left)
        store_first(&out[1, a], vlog(value), left)
        store_first(&out[2, a], vsin(value), left)
        store_first(&out[3, a], vcos(value), left)
