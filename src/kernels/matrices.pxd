"""Kernel matrices that are described rather than stored, and how their data lie in memory.

A matrix is a short list of layers. A layer is weight * pair(x_a, x_b) + offset_a + offset_b.
Offsets are how a matrix gets centred, and how it gets its kernel's own parts.

A slot holds one number for each run. A layer's first slot has its offsets, and the next ones its
values. Slots are packed as [run // PACK][slot][run % PACK], so that all that a tile needs of its
runs is contiguous. A tile is PACK rows a by one register of columns b.
"""

from kernels.bernoulli cimport DISTINCT_ORDERS
from kernels.formulas cimport MAXIMUM, SOBOLEV, is_maximum
from libc.string cimport memcpy


cdef enum:
    PACK = 8

cdef enum Join:  # how a layer t joins its matrix, which is a product of factors
    START  # begin a new factor with t
    TIMES  # factor * t
    COMPOSE  # (1 + factor)(1 + t) - 1
    PLUS  # factor + t
    SHIFT  # the whole product so far + t

cdef struct Form:  # a kernel, as the core knows it
    int formula
    double parameter
    double weight

cdef struct Layer:
    int formula
    int join
    int slot
    int columns  # of values; only a Gaussian layer may have several
    double parameter
    double weight

cdef struct Matrices:
    const Layer* layers
    const Py_ssize_t* starts  # matrix i has the layers from starts[i] up to starts[i + 1]
    Py_ssize_t count
    Py_ssize_t slots
    const double* rows  # the packed slots of the runs a
    const double* columns  # and of the runs b


cdef inline Layer write_layer(
    Form form, int slot, double* offsets, double* values, Py_ssize_t n
) noexcept nogil:
    """The layer of one column, whose two slots it may adjust."""
    cdef Py_ssize_t a
    if is_maximum(form.formula, form.parameter):
        for a in range(n):
            values[a] *= form.weight
            offsets[a] += values[a] / 2
        return Layer(MAXIMUM, START, slot, 1, 0.0, 1.0)
    if form.formula == SOBOLEV:
        form.parameter = min(form.parameter, <double>DISTINCT_ORDERS)
    return Layer(form.formula, START, slot, 1, form.parameter, form.weight)


cdef inline Py_ssize_t pack_count(Py_ssize_t n) noexcept nogil:
    return (n + PACK - 1) // PACK


cdef inline void pack(
    const double* slots, Py_ssize_t count, Py_ssize_t n, Py_ssize_t slot_stride,
    Py_ssize_t run_stride, double* packed,
) noexcept nogil:
    """The last pack is padded with zeros."""
    cdef Py_ssize_t a, r, slot
    cdef const double* source
    for a from 0 <= a < n by PACK:
        for slot in range(count):
            source = slots + slot * slot_stride + a * run_stride
            if run_stride == 1 and a + PACK <= n:
                memcpy(packed, source, PACK * sizeof(double))
            else:
                for r in range(PACK):
                    packed[r] = source[r * run_stride] if a + r < n else 0.0
            packed += PACK


cdef inline const double* run_in(
    const double* packed, Py_ssize_t slots, Py_ssize_t run
) noexcept nogil:
    """Its place in slot 0. Slot s is s * PACK further on."""
    return packed + <size_t>run // PACK * slots * PACK + <size_t>run % PACK
