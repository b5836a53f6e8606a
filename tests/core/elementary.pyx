"""Exposes the core's inline exp, log, sin and cos, so that their accuracy can be tested."""

from simd.elementary cimport vcos, vexp, vlog, vsin
from simd.registers cimport lane, splat, vec


def evaluate(double x):
    cdef vec value = splat(x)
    return {
        "exp": lane(vexp(value), 0),
        "log": lane(vlog(value), 0),
        "sin": lane(vsin(value), 0),
        "cos": lane(vcos(value), 0),
    }
