"""Which runs are so alike that predicting one from another proves nothing."""

import numpy as np
import scipy
from numpy.typing import NDArray

from kernsens._base.types import Floats, Indices

_FEWEST_FAMILIES = 5
_FEWEST_COLUMNS = 3  # with fewer, a single shared value would make two runs relatives
_AT_THE_BASE = 0.6  # the share of values above which runs vary one input at a time
_LARGEST_SHARE = 0.3  # of the runs in one family; more means a grid, in which all are linked


def replicates(x: Floats) -> Indices:
    """A number from 0 for each row, the same for equal rows, in the order of first occurrence."""
    return _numbered(_hashes(x).sum(axis=1, dtype=np.uint64))


def families(x: Floats) -> Indices:
    """The same, but rows also go together if they differ in one column only.

    That joins the seeds of a point, the policies of a scenario, and the runs of one Saltelli or
    Morris block. Only replicates count where it would join nearly everything, as on a grid, or
    where all runs vary one base point, so that no family could stand in for another.
    """
    hashes = _hashes(x := x[:, np.ptp(x, axis=0) > 0])
    whole, n = hashes.sum(axis=1, dtype=np.uint64), len(x)
    if x.shape[1] >= _FEWEST_COLUMNS and np.mean(x == np.median(x, axis=0)) < _AT_THE_BASE:
        others = whole - hashes.T
        order = np.argsort(others, axis=1)
        linked = np.diff(np.take_along_axis(others, order, axis=1)) == 0
        pairs = order[:, :-1][linked], order[:, 1:][linked]
        graph = scipy.sparse.coo_array((np.ones(linked.sum()), pairs), shape=(n, n))
        count, family = scipy.sparse.csgraph.connected_components(graph, directed=False)
        if count >= _FEWEST_FAMILIES and np.bincount(family).max() <= _LARGEST_SHARE * n:
            return family.astype(np.intp)
    return _numbered(whole)


def _hashes(x: Floats) -> NDArray[np.uint64]:
    """Of each value and its column, so that sums of them tell rows apart."""
    salts = np.random.default_rng(0).integers(2**63, size=(2, x.shape[1]), dtype=np.uint64)
    bits = (x + 0.0).view(np.uint64) ^ salts[0]  # adding zero makes −0 equal to 0
    for _ in range(2):  # multiplying carries bits upwards, and shifting brings them down
        bits ^= bits >> np.uint64(32)
        bits *= salts[1] * np.uint64(2) + np.uint64(1)
    return np.asarray(bits ^ bits >> np.uint64(32))


def _numbered(keys: NDArray[np.uint64]) -> Indices:
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]
