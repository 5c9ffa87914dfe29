"""The classes. They give SciPy's shapes and containers to what the compiled tree finds."""

import pickle
from collections.abc import Sequence
from math import inf
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _nearfield
from .._devices import Device, placement
from .._extras import extra
from .._numbers import real
from . import _arguments as read
from ._arguments import Floats

_PICKLE_FORMAT = 1
_RECORD = np.dtype([("i", np.int64), ("j", np.int64), ("v", np.float64)], align=True)
_SPARSE_TYPES = ("dok_matrix", "dok_array", "coo_matrix", "coo_array")
# The most neighbours that are held at once, of which a list of ranks keeps only some.
_PART_ENTRIES = 1 << 22

_Array = TypeVar("_Array", bound=NDArray[Any])


def _frozen(array: _Array) -> _Array:
    array.setflags(write=False)
    return array


class cKDTree:
    """``scipy.spatial.cKDTree``, for (n, m) ``data`` with m from 1 to 3, and for ``p=2``.

    ``boxsize`` is the length of a periodic box from the origin, for all axes or for each. An axis
    of length 0 is open. The data must lie in the box, and queries are wrapped into it.

    Searches are exact and use every core, so ``leafsize``, ``compact_nodes``, ``balanced_tree``
    and ``workers`` change nothing. ``threads`` limits the cores, and ``device`` is as for
    ``nearfield.CloudIndex``. Any number of threads may query a tree at once.
    """

    # Pickles name the classes by this, so that their file can move.
    __module__ = "nearfield.spatial"

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 16,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
        *,
        device: Device = "auto",
        threads: int | None = None,
    ) -> None:
        points = read.floats(data, "data")
        if points.ndim != 2:
            raise ValueError(f"data must be of shape (n, m), not {points.shape}")
        self.__data = _frozen(points.copy() if copy_data else points.view())
        self.__leafsize = read.leaf_size(leafsize)
        self.__placement = placement(device, threads)
        self.__boxsize = None
        if boxsize is not None:
            self.__boxsize = _frozen(read.spread(boxsize, points.shape[1:], "boxsize"))
        self.__m: int = points.shape[1]
        self.__tree = _nearfield.KDTree(self.__data, self.__m, self.__boxsize, *self.__placement)
        self.__derived: dict[str, NDArray[Any]] = {}

    @property
    def data(self) -> Floats:
        """The points: a read-only view of the given array, if that is float64 in C order."""
        return self.__data

    @property
    def n(self) -> int:
        """The number of points."""
        return len(self.__data)

    @property
    def m(self) -> int:
        """The number of coordinates."""
        return self.__m

    @property
    def leafsize(self) -> int:
        """As it was given."""
        return self.__leafsize

    @property
    def boxsize(self) -> Floats | None:
        """The length of the periodic box on each axis."""
        return self.__boxsize

    @property
    def mins(self) -> Floats:
        """The least coordinate on each axis, or zeros if there is no point."""
        return self.__extreme("min")

    @property
    def maxes(self) -> Floats:
        """The greatest coordinate on each axis, or zeros if there is no point."""
        return self.__extreme("max")

    @property
    def indices(self) -> NDArray[np.int64]:
        """The indices in the order of the leaves, in which neighbours lie close together."""
        if "indices" not in self.__derived:
            self.__derived["indices"] = _frozen(self.__tree.leaf_order())
        return self.__derived["indices"]

    @property
    def size(self) -> int:
        """The number of nodes."""
        return self.__tree.node_count()

    @property
    def tree(self) -> NoReturn:
        """Not offered: the index is a BVH, which has no splitting planes."""
        raise AttributeError(
            "nearfield's KDTree is a BVH, and has no view of k-d tree nodes; use "
            "scipy.spatial.KDTree for its internals"
        )

    def __extreme(self, name: str) -> Floats:
        if name not in self.__derived:
            values = getattr(self.__data, name)(axis=0) if self.n else np.zeros(self.__m)
            self.__derived[name] = _frozen(values)
        return self.__derived[name]

    def query(
        self,
        x: ArrayLike,
        k: int | Sequence[int] | NDArray[np.integer[Any]] = 1,
        eps: float = 0.0,
        p: float = 2.0,
        distance_upper_bound: float = inf,
        workers: int | None = 1,
    ) -> tuple[Any, Any]:
        """The distances and the indices of the ``k`` nearest points of each of ``x``, (..., m).

        Both are (..., k), and lack the last axis if ``k`` is 1. A sequence ``k`` lists the ranks
        that are wanted, from 1. Only points nearer than ``distance_upper_bound`` count. A missing
        neighbour has the distance inf and the index ``n``. Ties go to the lowest index.
        """
        read.check_norm(p)
        read.check_workers(workers)
        ranks = k if type(k) is int and 0 < k < 2**60 else read.ranks(k)
        points = read.queries(x, self.__m)
        shape, bound = points.shape[:-1], real(distance_upper_bound, "distance_upper_bound")
        if isinstance(ranks, int):
            distance, index = self.__tree.nearest(points, ranks, bound)
            if ranks > 1:
                shape += (ranks,)
            elif not shape:
                return distance.item(), self._single_index(index.item())
        else:
            distance, index = self.__ranked(points.reshape(-1, self.__m), ranks, bound)
            shape += ranks.shape
        return distance.reshape(shape), index.reshape(shape)

    _single_index: type[Any] = int

    def __ranked(
        self, points: Floats, ranks: NDArray[np.intp], bound: float
    ) -> tuple[Floats, NDArray[np.int64]]:
        # Every rank beyond the last point is as missing as the first of them.
        columns = np.minimum(ranks - 1, self.n)
        k = int(columns.max()) + 1
        shape, step = (len(points), len(ranks)), max(_PART_ENTRIES // k, 1)
        results = np.empty(shape), np.empty(shape, np.int64)
        for start in range(0, len(points), step):
            found = self.__tree.nearest(points[start : start + step], k, bound)
            for result, values in zip(results, found, strict=True):
                values.reshape(-1, k).take(columns, 1, result[start : start + step], "clip")
        return results

    def query_ball_point(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float = 2.0,
        eps: float = 0.0,
        workers: int | None = 1,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """The indices of the points within ``r`` of each of ``x``, which is (..., m).

        One query gives a list, and several an array of lists. ``r`` may differ between queries.
        The lists of several queries are sorted unless ``return_sorted`` is false, and that of one
        only if it is true. ``return_length`` gives the lengths instead.
        """
        read.check_norm(p)
        read.check_workers(workers)
        points = read.queries(x, self.__m)
        shape = points.shape[:-1]
        radii = float(r) if isinstance(r, (float, int)) else read.spread(r, shape, "r")
        if eps:
            radii = radii * read.widening(eps)
        if return_length:
            counts = self.__tree.ball_counts(points, radii)
            return counts.reshape(shape) if shape else counts[0]
        is_sorted = bool(shape if return_sorted is None else return_sorted)
        lists = self.__tree.balls(points, radii, is_sorted)
        return np.fromiter(lists, object, len(lists)).reshape(shape) if shape else lists[0]

    def query_ball_tree(
        self, other: "cKDTree", r: float, p: float = 2.0, eps: float = 0.0
    ) -> list[list[int]]:
        """For each point of this tree, the sorted indices of those of ``other`` within ``r``."""
        lists: list[list[int]] = self.__links(other, real(r, "r"), p, eps, "lists")
        return lists

    def query_pairs(
        self, r: float, p: float = 2.0, eps: float = 0.0, output_type: str = "set"
    ) -> Any:
        """The pairs (i, j) with i < j within ``r``, as a ``"set"`` or an (n, 2) ``"ndarray"``."""
        if output_type not in ("set", "ndarray"):
            raise ValueError(f"output_type must be 'set' or 'ndarray', not {output_type!r}")
        return self.__links(self, real(r, "r"), p, eps, "set" if output_type == "set" else "pairs")

    def count_neighbors(
        self,
        other: "cKDTree",
        r: ArrayLike,
        p: float = 2.0,
        weights: ArrayLike | tuple[ArrayLike | None, ArrayLike | None] | None = None,
        cumulative: bool = True,
    ) -> Any:
        """The number of pairs of a point of this tree and one of ``other`` within each of ``r``.

        Unless it is ``cumulative``, ``r`` must not fall, and a count leaves out the pairs of the
        radii before it. A pair counts as the product of its ``weights``: a tuple with an array or
        None for each tree, or one array if ``other`` is this tree.
        """
        read.check_norm(p)
        tree, radii = self.__tree_of(other), read.floats(r, "r")
        if radii.ndim > 1:
            raise ValueError(f"r must be one value or a list of them, but has shape {radii.shape}")
        if not isinstance(weights, tuple):
            if weights is not None and other is not self:
                raise ValueError("for two different trees, weights must be a tuple of two")
            weights = weights, weights
        if len(weights) != 2:
            raise ValueError(f"a tuple of weights has one item for each tree, not {len(weights)}")
        sides = read.weights(weights[0]), read.weights(weights[1])
        if len(radii) == 1 or not cumulative:
            counts = self.__tree.pair_histogram(tree, radii, *sides)
        else:
            order = np.where(radii > -inf, abs(radii), -1).argsort()
            shells = self.__tree.pair_histogram(tree, radii[order], *sides)
            counts = np.empty_like(shells)
            counts[order] = shells.cumsum()
        if len(radii) != 1 or not (isinstance(r, float) or np.ndim(r) == 0):
            return counts
        return counts.item() if counts.dtype.kind == "i" else counts[0]

    def sparse_distance_matrix(
        self, other: "cKDTree", max_distance: float, p: float = 2.0, output_type: str = "dok_matrix"
    ) -> Any:
        """The distances up to ``max_distance`` from each point i to each point j of ``other``.

        ``output_type`` is one of SciPy's ``"dok_matrix"``, ``"dok_array"``, ``"coo_matrix"`` and
        ``"coo_array"``, a ``"dict"`` by (i, j), or an ``"ndarray"`` with the fields i, j and v.
        """
        radius = real(max_distance, "max_distance")
        if output_type == "dict":
            return self.__links(other, radius, p, 0, "dict")
        if output_type == "ndarray":
            return self.__links(other, radius, p, 0, "records").view(_RECORD)
        if output_type not in _SPARSE_TYPES:
            names = ", ".join(map(repr, (*_SPARSE_TYPES, "dict", "ndarray")))
            raise ValueError(f"output_type must be one of {names}, not {output_type!r}")
        with extra("spatial"):
            import scipy.sparse
        # SciPy narrows the indices of a matrix, and keeps those of an array.
        is_matrix = output_type.endswith("matrix")
        entries = self.__links(other, radius, p, 0, "coo32" if is_matrix else "coo64")
        container = scipy.sparse.coo_matrix if is_matrix else scipy.sparse.coo_array
        coo = container(entries, shape=(self.n, other.n))
        return coo.todok() if output_type.startswith("dok") else coo

    def __links(self, other: "cKDTree", radius: float, p: float, eps: float, output: str) -> Any:
        read.check_norm(p)
        radius = radius * read.widening(eps) if eps else radius
        return self.__tree.links(self.__tree_of(other), radius, output)

    @staticmethod
    def __tree_of(other: "cKDTree") -> _nearfield.KDTree:
        if not isinstance(other, cKDTree):
            kind = f"{type(other).__module__}.{type(other).__qualname__}"
            raise TypeError(f"other must be a nearfield.spatial.KDTree, not a {kind}")
        return other.__tree

    def __getstate__(self) -> dict[str, Any]:
        """A tree pickles as its arguments, and the attributes that its user has added."""
        added = {name: value for name, value in vars(self).items() if "_cKDTree__" not in name}
        device, threads = self.__placement
        arguments = {"data": self.__data, "leafsize": self.__leafsize, "boxsize": self.__boxsize}
        arguments |= {"device": device, "threads": threads}
        return {"format": _PICKLE_FORMAT, "arguments": arguments, "attributes": added}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] != _PICKLE_FORMAT:
            raise pickle.UnpicklingError(
                f"the tree was pickled in format {state['format']}, which this release of "
                "nearfield cannot read; upgrade it with `pip install --upgrade nearfield`"
            )
        cKDTree.__init__(self, **state["arguments"])
        vars(self).update(state["attributes"])


class KDTree(cKDTree):
    """``scipy.spatial.KDTree``, for (n, m) ``data`` with m from 1 to 3, and for ``p=2``.

    As in SciPy, it differs from ``cKDTree`` only in its default ``leafsize``, and in that the index
    of a single neighbour is a NumPy integer. ``help(cKDTree)`` describes the arguments.
    """

    __module__ = "nearfield.spatial"
    _single_index = np.intp

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
        *,
        device: Device = "auto",
        threads: int | None = None,
    ) -> None:
        modes = compact_nodes, copy_data, balanced_tree
        super().__init__(data, leafsize, *modes, boxsize, device=device, threads=threads)
