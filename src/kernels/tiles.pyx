"""Evaluates described matrices, a tile at a time.

`a` points at a pack of rows and `b` at a register of columns, both in a layer's first slot.
"""

cimport kernels.formulas as formulas
from kernels.matrices cimport COMPOSE, PACK, PLUS, START, TIMES, Layer, run_in
from simd.registers cimport LANES, lane, load, splat, store_first, vabs


cdef inline void finish(
    const Layer* layer, const vec* pairs, const double* a, const double* b, vec* out
) noexcept nogil:
    cdef double weight = layer.weight
    cdef vec offsets = load(b)
    cdef int r
    for r in range(PACK):
        out[r] = weight * pairs[r] + (a[r] + offsets)


cdef inline void pair_tile(
    int formula, const Layer* layer, const double* a, const double* b, vec* out
) noexcept nogil:
    cdef vec pairs[PACK]
    cdef int r
    for r in range(PACK):
        pairs[r] = formulas.pair(formula, layer.parameter, a[PACK + r], load(b + PACK))
    finish(layer, pairs, a, b, out)


cdef void power_tile(const Layer* layer, const double* a, const double* b, vec* out) noexcept nogil:
    pair_tile(formulas.POWER, layer, a, b, out)


cdef void sobolev_tile(
    const Layer* layer, const double* a, const double* b, vec* out
) noexcept nogil:
    cdef vec pairs[PACK]
    if layer.parameter == 2:  # the usual order gets its coefficients as constants
        formulas.sobolev(2, a + PACK, load(b + PACK), pairs, PACK)
    else:
        formulas.sobolev(<int>layer.parameter, a + PACK, load(b + PACK), pairs, PACK)
    finish(layer, pairs, a, b, out)


cdef void stationary_tile(
    const Layer* layer, const double* a, const double* b, vec* out
) noexcept nogil:
    cdef vec pairs[PACK]
    cdef int r
    for r in range(PACK):
        pairs[r] = vabs(a[PACK + r] - load(b + PACK))
    formulas.stationary(layer.formula, pairs, PACK)
    finish(layer, pairs, a, b, out)


cdef void radial_tile(
    const Layer* layer, const double* a, const double* b, vec* out
) noexcept nogil:
    """A product of Gaussian kernels costs one exponential."""
    cdef vec pairs[PACK]
    cdef vec gap
    cdef Py_ssize_t j
    cdef int r
    for r in range(PACK):
        pairs[r] = splat(0.0)
    for j in range(1, layer.columns + 1):
        for r in range(PACK):
            gap = a[j * PACK + r] - load(b + j * PACK)
            pairs[r] += gap * gap
    for r in range(PACK):
        pairs[r] = formulas.gaussian(pairs[r])
    finish(layer, pairs, a, b, out)


cdef inline void layer_tile(
    const Layer* layer, const double* rows, const double* columns, vec* out
) noexcept nogil:
    """The long formulas stay out of line, or the short ones would pay for their set-up."""
    cdef const double* a = rows + <Py_ssize_t>layer.slot * PACK
    cdef const double* b = columns + <Py_ssize_t>layer.slot * PACK
    if layer.formula == formulas.MAXIMUM:
        pair_tile(formulas.MAXIMUM, layer, a, b, out)
    elif layer.formula == formulas.ZERO:
        pair_tile(formulas.ZERO, layer, a, b, out)
    elif layer.formula == formulas.PRODUCT:
        pair_tile(formulas.PRODUCT, layer, a, b, out)
    elif layer.formula == formulas.EQUAL:
        pair_tile(formulas.EQUAL, layer, a, b, out)
    elif layer.formula == formulas.POWER:
        power_tile(layer, a, b, out)
    elif layer.formula == formulas.SOBOLEV:
        sobolev_tile(layer, a, b, out)
    elif layer.columns > 1:
        radial_tile(layer, a, b, out)
    else:
        stationary_tile(layer, a, b, out)


cdef void joined_tile(
    const Layer* layers, Py_ssize_t count, const double* rows, const double* columns, vec* factor
) noexcept nogil:
    cdef vec t[PACK]
    cdef vec earlier[PACK]  # the product of the finished factors
    cdef Py_ssize_t i
    cdef int r, join
    layer_tile(layers, rows, columns, factor)
    for r in range(PACK):
        earlier[r] = splat(1.0)
    for i in range(1, count):
        layer_tile(layers + i, rows, columns, t)
        join = layers[i].join
        for r in range(PACK):
            if join == TIMES:
                factor[r] *= t[r]
            elif join == COMPOSE:
                factor[r] += t[r] + factor[r] * t[r]
            elif join == PLUS:
                factor[r] += t[r]
            elif join == START:
                earlier[r] *= factor[r]
                factor[r] = t[r]
            else:
                factor[r] = earlier[r] * factor[r] + t[r]
                earlier[r] = splat(1.0)
    for r in range(PACK):
        factor[r] *= earlier[r]


cdef inline void matrix_tile(
    const Matrices* m, Py_ssize_t i, Py_ssize_t a, Py_ssize_t b, vec* out
) noexcept nogil:
    cdef const double* rows = run_in(m.rows, m.slots, a)
    cdef const double* columns = run_in(m.columns, m.slots, b)
    if m.starts[i + 1] == m.starts[i] + 1:
        layer_tile(m.layers + m.starts[i], rows, columns, out)
    else:
        joined_tile(m.layers + m.starts[i], m.starts[i + 1] - m.starts[i], rows, columns, out)


cdef void evaluate_strip(
    const Matrices* m, Py_ssize_t i, Py_ssize_t a, Py_ssize_t b, Py_ssize_t height, vec* out
) noexcept nogil:
    cdef Py_ssize_t r
    for r from 0 <= r < height by PACK:
        matrix_tile(m, i, a + r, b, out + r)


cdef void fill_gram(
    const Matrices* m, Py_ssize_t i, Py_ssize_t rows, Py_ssize_t columns, double* out
) noexcept nogil:
    """out[rows][columns] = matrix i."""
    cdef vec tile[PACK]
    cdef Py_ssize_t a, b, r
    for a from 0 <= a < rows by PACK:
        for b from 0 <= b < columns by LANES:
            matrix_tile(m, i, a, b, tile)
            for r in range(PACK):
                if a + r < rows:
                    store_first(out + (a + r) * columns + b, tile[r], columns - b)


cdef void fill_diagonal(const Matrices* m, Py_ssize_t i, Py_ssize_t n, double* out) noexcept nogil:
    cdef vec tile[PACK]
    cdef Py_ssize_t a
    for a in range(n):
        if a % LANES == 0:
            evaluate_strip(m, i, a - a % PACK, a, PACK, tile)
        out[a] = lane(tile[a % PACK], a % LANES)
