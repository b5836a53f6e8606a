from itertools import product

import numpy as np

from kernsens.runs.design.families import families, replicates

rng = np.random.default_rng(0)


def groups(numbers):
    return sorted(np.flatnonzero(numbers == number).tolist() for number in set(numbers))


def test_replicates_are_equal_rows():
    x = rng.integers(-1, 2, (300, 4)) * np.array([1.0, -1.0, 1e300, 2.0**-1070])
    assert groups(replicates(x)) == groups(np.unique(x + 0.0, axis=0, return_inverse=True)[1])


def test_the_runs_of_a_saltelli_block_are_one_family():
    A, B = rng.random((2, 10, 4))
    x = np.stack([A, *(np.where(np.arange(4) == j, B, A) for j in range(4))], axis=1).reshape(-1, 4)
    assert groups(families(x)) == np.arange(50).reshape(10, 5).tolist()


def test_independent_runs_a_grid_and_sweeps_have_no_relatives():
    grid = np.array(list(product(range(4), repeat=3)), float)
    sweeps = np.where(np.eye(8).repeat(8, axis=0), rng.random((64, 8)), 0.5)
    for x in rng.random((64, 3)), grid, sweeps, np.column_stack([rng.random(64), np.ones((64, 3))]):
        assert len(set(families(x))) == 64
