"""The index over a point cloud."""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _nearfield
from ._arrays import coordinates, on_host, optional_vector, scalars
from ._axes import axes_of, padded
from ._devices import Device
from ._exchange import Exchange, on_gpu
from ._farthest import farthest_of
from ._frameworks import adapter_for
from ._numbers import optional_positive, optional_real, positive, real
from ._periodic import Cell, Pairs, as_cell
from ._pickles import Index
from ._reading import read
from ._results import Nearest, Within
from ._shapes import PointsLike
from ._tiles import as_path
from ._tracing import compiles, uncompiled

_Method = TypeVar("_Method", bound=Callable[..., Any])


def _is_list(radius: Any) -> bool:
    return isinstance(radius, list | tuple) or getattr(radius, "ndim", 0) > 0


def _radius(radius: Any) -> Any:
    """One float, or an array on the host with one for each query."""
    if radius is None:
        raise TypeError("radius must be given, as in radius=0.1")
    if not _is_list(radius):
        return real(radius, "radius")
    try:
        np.shape(on_host(radius, "radius"))
    except ValueError:
        raise ValueError("radius must be one number, or one for each query") from None
    return scalars(radius, "radius", 1)


def _compiles_if_plain(method: _Method) -> _Method:
    """As ``compiles``. A cell, fewer coordinates and a list of radii run between two graphs."""
    in_graph, between_graphs = compiles(method), uncompiled(method)
    names = method.__code__.co_varnames[1 : method.__code__.co_argcount]
    place = names.index("radius") if "radius" in names else len(names)

    @wraps(method)
    def query(index: "CloudIndex", *args: Any, **keywords: Any) -> Any:
        radius = args[place] if len(args) > place else keywords.get("radius")
        is_plain = index._is_plain and (radius is None or not _is_list(radius))
        return (in_graph if is_plain else between_graphs)(index, *args, **keywords)

    return cast("_Method", query)


def _face_scanners(normals: Any, points: Any, scanners: Any, scans: Any) -> None:
    """Turns each normal towards the scanner of its point, or else towards the nearest."""
    if scans is None:
        scans = CloudIndex(scanners, "cpu").nearest(points).index[:, 0]
    # A scan that has no scanner takes the last row, and its normals stay.
    places = np.vstack([scanners, np.full(3, np.nan)])[np.minimum(scans, len(scanners))]
    normals[((places - points) * normals).sum(axis=1) < 0] *= -1


class CloudIndex(Index):
    """A BVH over a point cloud for kNN and radius search, built once for any number of queries.

    ``points`` is (p, 3), (p, 2) or (p, 1), or the path of a file. It may be empty, and is copied. A
    ``device`` that is named and cannot be used raises ``RuntimeError``. ``threads`` defaults to one
    for each core. Any number of threads may query it at once.

    Queries are arrays of as many columns and of any layout, or one point, and give n rows.
    ``queries=None`` stands for the cloud's own points, and is faster than passing them again. With
    it, ``exclude_self`` leaves point i out of row i; other points at its place stay.

    Rows are sorted by distance, and then by index. A radius is inclusive, and is one number or one
    for each query. A point that is not finite is never found and shifts no index, and such a query
    finds nothing. A result that cannot fit in memory raises ``MemoryError``.

    With a ``cell`` the cloud is periodic. That is a length for each axis, or the lattice vectors as
    rows, and ``periodic`` can leave some of them open, as in ``(True, True, False)``. Points may
    lie outside it. Queries then find images, which are at ``points[index] + shift @ cell``. A row
    may hold several of one point, and ``exclude_self`` leaves a point's own images in.

    Arrays of PyTorch, CuPy and JAX give results of their own kind, and those on a CUDA GPU are
    indexed and answered there. With ``queries=None`` the results are of the kind of ``points``.
    """

    # Pickles name the class by this, so that its file can move.
    __module__ = "nearfield"
    _index: _nearfield.CloudIndex
    _latest_format = 2
    _axes = 3
    _cell: Cell | None = None
    _is_plain = True

    @uncompiled
    def __init__(
        self,
        points: PointsLike | str | os.PathLike[str],
        device: Device = "auto",
        *,
        threads: int | None = None,
        cell: ArrayLike | None = None,
        periodic: ArrayLike | None = None,
    ) -> None:
        if not isinstance(device, str):
            raise TypeError("device must be a name, such as 'cpu'; a cell is given as cell=...")
        if (path := as_path(points)) is not None:
            points = read(path)
        self._adopt(points, "points")
        axes = axes_of(points)
        space = axes, as_cell(cell, periodic, axes)
        self._build(padded(points, "points", axes), device, threads, space)

    def _build(
        self, points: Any, device: Device, threads: int | None, space: Any = (3, None)
    ) -> None:
        self._axes, self._cell = space[0], space[1] and Cell(*space[1])
        self._is_plain = self._axes == 3 and self._cell is None
        threads = optional_positive(threads, "threads")
        adapter = adapter_for(points, "points")
        if adapter is not None and adapter.gpu is not None and device in ("auto", "cuda"):
            exchange = Exchange({"points": on_gpu(points, "points", adapter)})
            index = exchange.answer(_nearfield.CloudIndex, device, threads, self._cell)
        else:
            index = _nearfield.CloudIndex(
                [coordinates(points, "points")], device, threads, self._cell
            )
            adapter = adapter if adapter is None or adapter.gpu is None else None
        self._set(index, device, threads)
        self._adapter, self._len = adapter, len(index)

    @_compiles_if_plain
    def nearest(
        self,
        queries: PointsLike | None = None,
        k: int = 1,
        radius: ArrayLike | None = None,
        *,
        exclude_self: bool = False,
    ) -> Nearest:
        """kNN search: the ``k`` nearest points of each query, within ``radius`` if there is one.

        Missing entries end a row, with index -1 and an infinite distance.
        """
        settings = positive(k, "k"), None if radius is None else _radius(radius), bool(exclude_self)
        found = self._exchange(queries, exclude_self).answer(self._index.nearest, *settings)
        return Nearest(**self._in_own_axes(found))

    @uncompiled
    def within(
        self,
        queries: PointsLike | None = None,
        radius: ArrayLike | None = None,
        *,
        exclude_self: bool = False,
    ) -> Within:
        """Radius search: all the points within ``radius`` of each query, in CSR form.

        ``radius`` is required.
        """
        settings = _radius(radius), bool(exclude_self)
        found = self._exchange(queries, exclude_self).answer(self._index.within, *settings)
        return Within(**self._in_own_axes(found))

    @uncompiled
    def pairs(self, radius: float, full: bool = False) -> Pairs:
        """The neighbour list: every pair of the cloud's points within ``radius``.

        A pair comes once, with ``first < second``, or both ways if ``full``. In a cell, a point is
        also paired with its own images: once, with the shift whose first number that is not zero is
        positive. Pairs that cannot fit in memory raise ``MemoryError`` before any is listed.
        """
        found = self._exchange(None).answer(self._index.pairs, real(radius, "radius"), bool(full))
        return Pairs(**self._in_own_axes(found))

    @_compiles_if_plain
    def count_within(
        self,
        queries: PointsLike | None = None,
        radius: ArrayLike | None = None,
        *,
        exclude_self: bool = False,
    ) -> NDArray[np.int64]:
        """The number of points within ``radius`` of each query. ``radius`` is required."""
        settings = _radius(radius), bool(exclude_self)
        counts = self._exchange(queries, exclude_self).answer(self._index.count_within, *settings)
        return cast("NDArray[np.int64]", counts)

    @uncompiled
    def farthest(self, count: int, start: int = 0) -> NDArray[np.int64]:
        """Farthest point sampling: the indices of ``count`` points.

        The first is ``start``, and each of the others is the point that is farthest from all those
        before it; in a periodic cell, from their nearest images. A tie goes to the lowest index. No
        index comes twice, and a point that is not finite is never chosen. ``ValueError`` is raised
        if ``start`` is such a point, or if the cloud has fewer than ``count`` finite points.
        """
        return farthest_of(self, count, start)

    @_compiles_if_plain
    def normals(
        self,
        queries: PointsLike | None = None,
        k: int = _nearfield.NORMAL_K,
        radius: float | None = None,
        *,
        viewpoint: ArrayLike | None = None,
        axis: ArrayLike | None = None,
    ) -> NDArray[np.float64]:
        """(n, 3) The unit normal of the least-squares (PCA) plane through each query's neighbours.

        The neighbours are those of :meth:`nearest`, and ``k`` is at least 3. A normal points
        towards ``viewpoint``, such as the scanner's position, or along ``axis``; by default
        towards the :attr:`Cloud.scanners`, and with none to one side of each surface: out of an
        object, into a room, and up from the ground. It is NaN where the neighbours determine no
        plane: they are fewer than three, lie at one place or on one line, or have no one direction
        in which they spread least.
        """
        self._check_three_axes("normals")
        sizes = positive(k, "k"), optional_real(radius, "radius")
        scanners = np.reshape(
            self._declaration.scanners if viewpoint is axis is None else [], (-1, 3)
        )
        if len(scanners) == 1:
            viewpoint = scanners[0]
        sides = optional_vector(viewpoint, "viewpoint"), optional_vector(axis, "axis")
        normals = self._exchange(queries).answer(self._index.normals, *sizes, *sides)
        if len(scanners) > 1 and isinstance(normals, np.ndarray):
            own = (
                self._index.input()["points"]
                if queries is None
                else coordinates(queries, "queries")
            )
            _face_scanners(normals, own, scanners, self._scans if queries is None else None)
        return cast("NDArray[np.float64]", normals)

    @_compiles_if_plain
    def distance(
        self, points: PointsLike, max_distance: float | None = None, *, plane: int | None = None
    ) -> NDArray[np.float64]:
        """The unsigned distance from each point to the cloud; NaN if none is in ``max_distance``.

        With ``plane``, at least 3, it is the distance to the plane that is fitted to that many
        nearest points, which does not count the gaps between them. The distance to the nearest
        point stands where that is less, or where they determine no plane. The plane ends at the
        circle around those points. The command's default, 12, suits most scans.
        """
        limit = optional_real(max_distance, "max_distance")
        plane = optional_positive(plane, "plane")
        if plane is not None:
            self._check_three_axes("plane")
        distances = self._exchange_of(points, "points").answer(self._index.distance, limit, plane)
        return cast("NDArray[np.float64]", distances)

    @property
    def cell(self) -> NDArray[np.float64] | None:
        """The lattice vectors as rows, or None."""
        if self._cell is None:
            return None
        return np.array(self._cell.vectors, np.float64)[: self._axes, : self._axes]

    @property
    def periodic(self) -> tuple[bool, ...]:
        """For each axis, whether the cloud repeats along that vector of the cell."""
        return tuple(self._cell.periodic if self._cell else [False] * 3)[: self._axes]

    @property
    def device(self) -> str:
        """The device that answered the latest query: never ``"auto"``."""
        return self._index.device()

    @property
    def memory_bytes(self) -> int:
        """The bytes that the index holds. The first query that fits planes adds the points."""
        return self._index.memory_bytes()

    def __len__(self) -> int:
        """The number of points, those that are not finite included."""
        return self._len

    def __repr__(self) -> str:
        where = " in a periodic cell" if any(self.periodic) else ""
        return f"<nearfield.CloudIndex: {len(self)} points{where}, on {self.device}>"

    def __getstate__(self) -> dict[str, Any]:
        if self._is_plain:
            return super().__getstate__()
        space = self._axes, self._cell and tuple(self._cell)
        return super().__getstate__() | {"format": self._latest_format, "space": space}

    def _check_plain(self, what: str) -> None:
        """For what knows nothing of images or of fewer coordinates."""
        self._check_three_axes(what)
        if any(self.periodic):
            raise ValueError(f"{what} takes no index with a periodic cell")

    def _check_three_axes(self, what: str) -> None:
        if self._axes != 3:
            raise ValueError(f"{what} needs points of three coordinates, not of {self._axes}")

    def _in_own_axes(self, found: dict[str, Any]) -> dict[str, Any]:
        if self._axes < 3 and "shift" in found:
            found["shift"] = found["shift"][..., : self._axes]
        return found

    def _exchange_of(self, points: Any, name: str) -> Exchange:
        return Exchange({name: padded(self._admit(points, name)[name], name, self._axes)})

    def _exchange(self, queries: PointsLike | None, exclude_self: bool = False) -> Exchange:
        if queries is None:
            return Exchange({}, self._adapter, len(self))
        if exclude_self:
            raise ValueError(
                "exclude_self needs queries=None: only the cloud's own points have an index in it"
            )
        return self._exchange_of(queries, "queries")
