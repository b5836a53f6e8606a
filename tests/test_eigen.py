import numpy as np
import pytest

from kernsens._base import interruptible
from kernsens._base.eigen import eigenpairs, eigenpairs_of_rows
from plain import assert_close

pytestmark = pytest.mark.host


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
