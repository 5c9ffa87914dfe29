"""The index over a point cloud."""

from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _nearfield
from ._arrays import coordinates, optional_vector
from ._devices import Device
from ._exchange import Exchange, on_gpu
from ._farthest import farthest_of
from ._frameworks import adapter_for
from ._numbers import optional_positive, optional_real, positive, real
from ._pickles import Index
from ._results import Nearest, Within
from ._shapes import PointsLike
from ._tracing import compiles, uncompiled


def _required(radius: float | None) -> float:
    if radius is None:
        raise TypeError("radius must be given, as in radius=0.1")
    return real(radius, "radius")


def _face_scanners(normals: Any, points: Any, scanners: Any, scans: Any) -> None:
    """Turns each normal towards the scanner of its point, or else towards the nearest."""
    if scans is None:
        scans = CloudIndex(scanners, "cpu").nearest(points).index[:, 0]
    # A scan that has no scanner takes the last row, and its normals stay.
    places = np.vstack([scanners, np.full(3, np.nan)])[np.minimum(scans, len(scanners))]
    normals[((places - points) * normals).sum(axis=1) < 0] *= -1


class CloudIndex(Index):
    """A BVH over a point cloud for kNN and radius search, built once for any number of queries.

    ``points`` is (p, 3), may be empty, and is copied. A ``device`` that is named and cannot be
    used raises ``RuntimeError``. ``threads`` defaults to one for each core. Any number of threads
    may query it at once.

    Queries are (n, 3) arrays of any layout, or one point, and give n rows. ``queries=None`` stands
    for the cloud's own points, and is faster than passing them again. With it, ``exclude_self``
    leaves point i out of row i; other points at its place stay.

    Rows are sorted by distance, and then by index. A radius is inclusive. A point that is not
    finite is never found and shifts no index, and such a query finds nothing. A result that
    cannot fit in memory raises ``MemoryError``.

    Arrays of PyTorch, CuPy and JAX give results of their own kind, and those on a CUDA GPU are
    indexed and answered there. With ``queries=None`` the results are of the kind of ``points``.
    """

    # Pickles name the class by this, so that its file can move.
    __module__ = "nearfield"
    _index: _nearfield.CloudIndex

    @uncompiled
    def __init__(
        self, points: PointsLike, device: Device = "auto", *, threads: int | None = None
    ) -> None:
        self._adopt(points, "points")
        self._build(points, device, threads)

    def _build(self, points: Any, device: Device, threads: int | None) -> None:
        threads = optional_positive(threads, "threads")
        adapter = adapter_for(points, "points")
        if adapter is not None and adapter.gpu is not None and device in ("auto", "cuda"):
            exchange = Exchange({"points": on_gpu(points, "points", adapter)})
            index = exchange.answer(_nearfield.CloudIndex, device, threads)
        else:
            index = _nearfield.CloudIndex([coordinates(points, "points")], device, threads)
            adapter = adapter if adapter is None or adapter.gpu is None else None
        self._set(index, device, threads)
        self._adapter, self._len = adapter, len(index)

    @compiles
    def nearest(
        self,
        queries: PointsLike | None = None,
        k: int = 1,
        radius: float | None = None,
        *,
        exclude_self: bool = False,
    ) -> Nearest:
        """kNN search: the ``k`` nearest points of each query, within ``radius`` if there is one.

        Missing entries end a row, with index -1 and an infinite distance.
        """
        settings = positive(k, "k"), optional_real(radius, "radius"), bool(exclude_self)
        return Nearest(
            **self._exchange(queries, exclude_self).answer(self._index.nearest, *settings)
        )

    @uncompiled
    def within(
        self,
        queries: PointsLike | None = None,
        radius: float | None = None,
        *,
        exclude_self: bool = False,
    ) -> Within:
        """Radius search: all the points within ``radius`` of each query, in CSR form.

        ``radius`` is required.
        """
        settings = _required(radius), bool(exclude_self)
        return Within(**self._exchange(queries, exclude_self).answer(self._index.within, *settings))

    @compiles
    def count_within(
        self,
        queries: PointsLike | None = None,
        radius: float | None = None,
        *,
        exclude_self: bool = False,
    ) -> NDArray[np.int64]:
        """The number of points within ``radius`` of each query. ``radius`` is required."""
        settings = _required(radius), bool(exclude_self)
        counts = self._exchange(queries, exclude_self).answer(self._index.count_within, *settings)
        return cast("NDArray[np.int64]", counts)

    @uncompiled
    def farthest(self, count: int, start: int = 0) -> NDArray[np.int64]:
        return farthest_of(self, count, start)

    @compiles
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

    @compiles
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
        distances = Exchange(self._admit(points, "points")).answer(
            self._index.distance, limit, plane
        )
        return cast("NDArray[np.float64]", distances)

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
        return f"<nearfield.CloudIndex: {len(self)} points, on {self.device}>"

    def _exchange(self, queries: PointsLike | None, exclude_self: bool = False) -> Exchange:
        if queries is None:
            return Exchange({}, self._adapter, len(self))
        if exclude_self:
            raise ValueError(
                "exclude_self needs queries=None: only the cloud's own points have an index in it"
            )
        return Exchange(self._admit(queries, "queries"))
