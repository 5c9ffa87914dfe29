"""nearfield and its Python peers at neighbour search. Imports wait until first use.

A query returns a function that copies out the compared rows, outside the timing. Nothing else
holds the whole result.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from contenders import CORES, Contender, Steps
from searches import stride
from sources import Array


def distances(rows: Array) -> Callable[[], Array]:
    return lambda: rows[:: stride(len(rows))].copy()


def lengths(rows: Any) -> Callable[[], Array]:
    return lambda: np.array([len(rows[i]) for i in range(0, len(rows), stride(len(rows)))])


# A contender takes (points, queries, k), and finds the n x k sorted distances and their indices.


def pykdtree(p: Array, q: Array, k: int) -> Steps:
    from pykdtree.kdtree import KDTree

    return lambda: KDTree(p), lambda tree: distances(tree.query(q, k)[0])


def scipy(p: Array, q: Array, k: int) -> Steps:
    from scipy.spatial import cKDTree

    def query(tree: Any) -> Any:
        return distances(tree.query(q, k, workers=CORES)[0])

    return lambda: cKDTree(p, balanced_tree=False), query


def nanoflann(p: Array, q: Array, k: int) -> Steps:
    import napf

    def query(tree: Any) -> Any:
        squared = distances(tree.knn_search(q, k, CORES)[0])
        return lambda: np.sqrt(squared())

    return lambda: napf.KDT(p, nthread=CORES), query


def nearfield(p: Array, q: Array, k: int) -> Steps:
    import nearfield as nf

    def build() -> Any:
        index = nf.CloudIndex(p, device="cpu")
        index.nearest(q[:1], k)  # so that work put off until first use counts as build
        return index

    return build, lambda index: distances(index.nearest(q, k).distance)


# A radius contender takes (points, queries, radius), and lists the neighbours. Their numbers are
# compared.


def scipy_within(p: Array, q: Array, radius: float) -> Steps:
    """SciPy gives no distances here, and cannot sort by them."""

    def query(tree: Any) -> Any:
        return lengths(tree.query_ball_point(q, radius, workers=CORES, return_sorted=False))

    return scipy(p, q, 1)[0], query


def nanoflann_within(p: Array, q: Array, radius: float) -> Steps:
    def query(tree: Any) -> Any:
        found = tree.radius_search(q, radius**2, True, CORES)
        return lambda: lengths(found[0])()  # both lists live on, to be freed outside the timing

    return nanoflann(p, q, 1)[0], query


def nearfield_within(p: Array, q: Array, radius: float) -> Steps:
    def query(index: Any) -> Any:
        found = index.within(q, radius)
        return lambda: np.diff(found.offsets)[:: stride(len(q))]

    return nearfield(p, q, 1)[0], query


NEAREST: dict[str, Contender] = {c.__name__: c for c in (pykdtree, scipy, nanoflann, nearfield)}
WITHIN: dict[str, Contender] = {
    "scipy": scipy_within,
    "nanoflann": nanoflann_within,
    "nearfield": nearfield_within,
}
