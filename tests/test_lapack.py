import numpy as np
import pytest

from kernsens._base import lapack
from plain import assert_close

ROOT = np.random.default_rng(0).normal(size=(9, 9))
MATRIX = ROOT @ ROOT.T + np.eye(9)


def test_each_routine():
    triangle, columns = np.array(MATRIX, order="F"), np.array(ROOT[:, :4], order="F")
    assert lapack.factor(triangle)
    expected, inverse = np.linalg.cholesky(MATRIX), triangle.copy(order="F")
    lapack.multiply(triangle, columns)
    assert_close(columns, expected @ ROOT[:, :4])
    lapack.invert_from_factor(inverse)
    assert_close(np.tril(inverse), np.tril(np.linalg.inv(MATRIX)))
    lapack.invert(triangle)
    assert_close(np.tril(triangle), np.linalg.inv(expected))
    assert not lapack.factor(np.asfortranarray(-MATRIX))


@pytest.mark.parametrize("matrix", [MATRIX, MATRIX.T[:, :5], MATRIX.T.astype(np.float32)])
def test_memory_that_it_would_misread_is_refused(matrix):
    with pytest.raises(ValueError, match="Fortran's order"):
        lapack.factor(matrix)
