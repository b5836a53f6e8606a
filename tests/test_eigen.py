from concurrent.futures import CancelledError

import numpy as np
import pytest

from kernsens._base import eigen, interruptible
from kernsens._base.eigen import eigenpairs, eigenpairs_of_rows, leading_eigenpairs, top_eigenvector
from plain import assert_close


@pytest.mark.parametrize("n", [1, 7, 20, 21, 40, 300])
def test_eigenpairs_of_rows(n, monkeypatch):
    monkeypatch.setattr(interruptible, "_STEP_SECONDS", 1e-6)
    rows = np.random.default_rng(0).standard_normal((n, 40))
    values, vectors = eigenpairs_of_rows(rows)
    expected_values, expected_vectors = eigenpairs(rows.T @ rows)
    assert_close(values, expected_values)
    assert_close(vectors[:, :n], expected_vectors[:, :n], 1e-10)
    assert_close(vectors.T @ vectors, np.eye(40))
    assert (vectors.max(axis=0) >= -vectors.min(axis=0)).all()


SPECTRA = {
    "decaying": 0.5 ** np.arange(200.0),
    "repeated": np.r_[np.ones(8), 0.9 * 0.97 ** np.arange(192)],
    "clustered": 1 - 1e-3 * np.linspace(0, 1, 200) ** 2,
    "low rank": np.r_[3.0, 2.0, np.zeros(198)],
    "zero": np.zeros(200),
    "small": np.array([2.0, 1.0]),
    "single": np.ones(1),
}


@pytest.mark.parametrize("name", SPECTRA)
def test_leading_eigenpairs_of_known_spectra(name):
    values = SPECTRA[name]
    size, count = len(values), min(len(values), 10)
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((size, size))).Q
    matrix = (basis * values) @ basis.T
    found, vectors = leading_eigenpairs(matrix.dot, size, count)
    np.testing.assert_allclose(found, values[:count], atol=1e-12)
    np.testing.assert_allclose(matrix @ vectors, vectors * found, atol=1e-9)
    top, again = (top_eigenvector(matrix.dot, size, 1e-10) for _ in range(2))
    np.testing.assert_allclose(matrix @ top, values[0] * top, atol=1e-9)
    assert top @ top == pytest.approx(1)
    assert np.array_equal(top, again)


def test_arpack_can_be_stopped_at_each_product(monkeypatch):
    products = []

    def checkpoint():
        if len(products) == 3:
            raise CancelledError

    monkeypatch.setattr(eigen, "checkpoint", checkpoint)
    with pytest.raises(CancelledError):
        top_eigenvector(lambda v: products.append(v.shape) or SPECTRA["decaying"] * v, 200, 1e-9)
    assert products == [(200,)] * 3
