"""Routines on triangular factors that leave the GIL to other threads, as SciPy's wrappers don't.

They are the same LAPACK, reached through the pointers that SciPy exports for Cython. Each works in
place on the lower triangle of a Fortran-ordered matrix.
"""

import ctypes
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from kernsens._base.types import Floats


def factor(matrix: Floats) -> bool:
    """Cholesky's. False if the matrix is not positive definite."""
    return _on_triangle("dpotrf", [b"L"], matrix) == 0


def invert_from_factor(triangle: Floats) -> None:
    _on_triangle("dpotri", [b"L"], triangle)


def invert(triangle: Floats) -> None:
    _on_triangle("dtrtri", [b"L", b"N"], triangle)


def clear_above(triangle: Floats) -> None:
    """Zeros above the diagonal: in the upper triangle of all columns but the first."""
    order, size = (ctypes.byref(ctypes.c_int(len(triangle) - less)) for less in (1, 0))
    zero, rest = ctypes.byref(ctypes.c_double(0)), triangle[:, 1:]
    _routine("lapack", "dlaset")(b"U", order, order, zero, zero, _address(rest, rest.shape), size)


def multiply(triangle: Floats, columns: Floats) -> None:
    """columns = triangle @ columns."""
    rows, count = (ctypes.byref(ctypes.c_int(size)) for size in columns.shape)
    left, right = _address(triangle, (len(columns),) * 2), _address(columns, columns.shape)
    one = ctypes.byref(ctypes.c_double(1))
    _routine("blas", "dtrmm")(b"L", b"L", b"N", b"N", rows, count, one, left, rows, right, rows)


def _on_triangle(name: str, flags: list[bytes], matrix: Floats) -> int:
    size, status = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int()
    address = _address(matrix, (len(matrix),) * 2)
    _routine("lapack", name)(*flags, size, address, size, ctypes.byref(status))
    return status.value


def _address(matrix: Floats, shape: tuple[int, ...]) -> ctypes.c_void_p:
    if matrix.dtype != np.float64 or matrix.shape != shape or not matrix.flags.f_contiguous:
        raise ValueError(f"LAPACK needs {shape} doubles in Fortran's order")
    return ctypes.c_void_p(matrix.ctypes.data)


@cache
def _routine(library: str, name: str) -> Any:
    capsule = import_module(f"scipy.linalg.cython_{library}").__pyx_capi__[name]
    api, pointer = ctypes.pythonapi, ctypes.c_void_p
    label = ctypes.PYFUNCTYPE(pointer, ctypes.py_object)(("PyCapsule_GetName", api))(capsule)
    opened = ctypes.PYFUNCTYPE(pointer, ctypes.py_object, pointer)(("PyCapsule_GetPointer", api))
    return ctypes.CFUNCTYPE(None)(opened(capsule, label))
