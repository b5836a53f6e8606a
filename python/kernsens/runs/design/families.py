"""Which runs are so alike that predicting one from another proves nothing."""

from collections.abc import Iterator

import numpy as np
import scipy
from numpy.typing import NDArray

from kernsens import _core
from kernsens._base.schedule import checkpoint, spans
from kernsens._base.types import Floats, Indices
from kernsens.runs.table import Table, as_table

_FEWEST_FAMILIES = 5
_FEWEST_COLUMNS = 3  # with fewer, a single shared value would make two runs relatives
_AT_THE_BASE = 0.6  # the share of values above which runs vary one input at a time
_LARGEST_SHARE = 0.3  # of the runs in one family; more means a grid, in which all are linked
_STRIP_VALUES = 2**18


def replicates(x: Floats) -> Indices:
    """A number from 0 for each row, the same for equal rows, in the order of first occurrence."""
    return numbered(row_hashes(as_table(x, check=False)))


def families(x: Floats) -> Indices:
    """The same, but rows also go together if they differ in one column only.

    That joins the seeds of a point, the policies of a scenario, and the runs of one Saltelli or
    Morris block. Only replicates count where it would join nearly everything, as on a grid, or
    where all runs vary one base point, so that no family could stand in for another.
    """
    varying, n = x[:, np.ptp(x, axis=0) > 0], len(x)
    if (
        varying.shape[1] >= _FEWEST_COLUMNS
        and np.mean(varying == np.median(varying, axis=0)) < _AT_THE_BASE
    ):
        pairs = np.hstack(list(equal_but_for_one(as_table(varying, check=False))))
        graph = scipy.sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(n, n))
        count, family = scipy.sparse.csgraph.connected_components(graph, directed=False)
        if count >= _FEWEST_FAMILIES and np.bincount(family).max() <= _LARGEST_SHARE * n:
            return family.astype(np.intp)
    return replicates(x)


def scenarios(x: Floats) -> Indices:
    """The same, for the rows that are equal in the largest set of columns that change together."""
    alike: dict[bytes, list[int]] = {}
    for j in np.flatnonzero(np.ptp(x, axis=0)).tolist():
        checkpoint()
        alike.setdefault(replicates(x[:, [j]]).tobytes(), []).append(j)
    return replicates(x[:, max(alike.values(), key=len)])


def equal_but_for_one(table: Table) -> Iterator[Indices]:
    """For each column, (2, pairs) that chain together the rows that are equal in all the others."""
    whole = row_hashes(table)
    for j in range(table.d):
        checkpoint()
        others = whole - _core.hash_rows(table.select([j]).by_row(), j)
        order = np.argsort(others)
        linked = np.flatnonzero(np.diff(others[order]) == 0)
        yield order[[linked, linked + 1],]


def row_hashes(table: Table) -> NDArray[np.uint64]:
    strips = spans(table.n, max(_STRIP_VALUES // table.d, 1))
    return np.concatenate([_core.hash_rows(table.by_row(rows)) for rows in strips])


def numbered(keys: NDArray[np.uint64]) -> Indices:
    """From 0, in the order of first occurrence."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]
