"""The index over a point cloud."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _nearfield
from ._arrays import coordinates, optional_vector
from ._devices import Device
from ._exchange import FLOAT, VECTOR, WHOLE, Columns, Exchange, on_gpu
from ._homes import home_of
from ._numbers import optional_positive, optional_real, positive, real
from ._pickles import Index
from ._results import Nearest, Within
from ._shapes import PointsLike


class _Settings(NamedTuple):
    """What a query on a GPU may ask for."""

    k: int | None = None
    radius: float | None = None
    exclude_self: bool = False
    viewpoint: list[float] | None = None
    axis: list[float] | None = None
    gpu: int | None = None


def _required(radius: float | None) -> float:
    if radius is None:
        raise TypeError("radius must be given, as in radius=0.1")
    return real(radius, "radius")


class CloudIndex(Index):
    """A point cloud, prepared once for any number of queries from any number of threads.

    ``points`` is (p, 3), may be empty, and is copied. A ``device`` that is named and cannot be
    used raises ``RuntimeError``. ``threads`` defaults to one for each core.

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

    def __init__(
        self, points: PointsLike, device: Device = "auto", *, threads: int | None = None
    ) -> None:
        self._build(points, device, threads)

    def _build(self, points: Any, device: Device, threads: int | None) -> None:
        self._asked = on = device, optional_positive(threads, "threads")
        self._home = home = home_of(points, "points")
        if home is None or home.gpu is None or device not in ("auto", "cuda"):
            self._index = _nearfield.CloudIndex(coordinates(points, "points"), *on)
            self._home = home if home is None or home.gpu is None else None
            return
        exchange = Exchange({"points": on_gpu(points, "points", home)})
        self._index = exchange.lend(lambda given, _: _nearfield.cloud_from_gpu(given[0], *on), [])

    def nearest(
        self,
        queries: PointsLike | None = None,
        k: int = 1,
        radius: float | None = None,
        *,
        exclude_self: bool = False,
    ) -> Nearest:
        """The ``k`` nearest points of each query, of those within ``radius`` if there is one.

        Missing entries end a row, with index -1 and an infinite distance.
        """
        k, radius = positive(k, "k"), optional_real(radius, "radius")
        settings = k, radius, bool(exclude_self)
        columns = {"distance": ((k,), "float64"), "index": ((k,), "int64"), "count": WHOLE}
        return Nearest(**self._ask("nearest", queries, settings, _Settings(*settings), columns))

    def within(
        self,
        queries: PointsLike | None = None,
        radius: float | None = None,
        *,
        exclude_self: bool = False,
    ) -> Within:
        """All the points within ``radius`` of each query, however many. ``radius`` is required."""
        settings, exchange = (_required(radius), bool(exclude_self)), self._exchange(queries)
        if exchange.gpu is None:
            given = exchange.arrays[0] if exchange.arrays else None
            return Within(**exchange.returned(self._index.within(given, *settings)))
        asked = _Settings(None, *settings, gpu=exchange.gpu)
        rows = exchange.lend(self._on_gpu("rows", asked), [])
        results, entries = Exchange({}, exchange.home), (rows.entries(),)
        offsets, distance, index = results.empty(
            ((self._rows(exchange) + 1,), "int64"), (entries, "float64"), (entries, "int64")
        )
        results.lend(lambda _, to: rows.fill(to, self._index), [offsets, distance, index])
        return Within(offsets, index, distance)

    def count_within(
        self,
        queries: PointsLike | None = None,
        radius: float | None = None,
        *,
        exclude_self: bool = False,
    ) -> NDArray[np.int64]:
        """The number of points within ``radius`` of each query. ``radius`` is required."""
        settings = _required(radius), bool(exclude_self)
        return cast(
            "NDArray[np.int64]",
            self._ask("count_within", queries, settings, _Settings(None, *settings), {"": WHOLE}),
        )

    def normals(
        self,
        queries: PointsLike | None = None,
        k: int = _nearfield.NORMAL_K,
        radius: float | None = None,
        *,
        viewpoint: ArrayLike | None = None,
        axis: ArrayLike | None = None,
    ) -> NDArray[np.float64]:
        """(n, 3) The unit normal of the least-squares plane through each query's neighbours.

        The neighbours are those of :meth:`nearest`, and ``k`` is at least 3. A normal points
        towards ``viewpoint``, such as the scanner's position, or along ``axis``; by default up,
        along z. It is NaN where the neighbours determine no plane: they are fewer than three, lie
        at one place or on one line, or have no one direction in which they spread least.
        """
        k, radius = positive(k, "k"), optional_real(radius, "radius")
        sides = optional_vector(viewpoint, "viewpoint"), optional_vector(axis, "axis")
        asked = _Settings(k, radius, False, *sides)
        return cast(
            "NDArray[np.float64]",
            self._ask("normals", queries, (k, radius, *sides), asked, {"": VECTOR}),
        )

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
        exchange = Exchange({"points": points})
        distances: NDArray[np.float64] = exchange.answer(
            lambda given: self._index.distance(given, limit, plane),
            self._on_gpu("distance", _Settings(plane, limit, gpu=exchange.gpu)),
            {"": FLOAT},
        )
        return distances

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
        return len(self._index)

    def __repr__(self) -> str:
        return f"<nearfield.CloudIndex: {len(self)} points, on {self.device}>"

    def _exchange(self, queries: PointsLike | None) -> Exchange:
        return Exchange({}, self._home) if queries is None else Exchange({"queries": queries})

    def _rows(self, exchange: Exchange) -> int:
        return exchange.rows if exchange.arrays else len(self)

    def _on_gpu(self, query: str, asked: _Settings) -> Callable[[list[Any], list[Any]], Any]:
        return lambda given, to: _nearfield.cloud_on_gpu(given, to, self._index, query, asked)

    def _ask(
        self,
        query: str,
        queries: PointsLike | None,
        on_host: tuple[Any, ...],
        on_gpu: _Settings,
        columns: Columns,
    ) -> Any:
        exchange = self._exchange(queries)
        return exchange.answer(
            lambda given=None: getattr(self._index, query)(given, *on_host),
            self._on_gpu(query, on_gpu._replace(gpu=exchange.gpu)),
            columns,
            self._rows(exchange),
        )
