"""What queries return."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, fields
from enum import IntEnum
from itertools import pairwise
from typing import Any, Generic, SupportsIndex, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

_Row = TypeVar("_Row")


class _Ragged(Generic[_Row]):
    """A result in CSR form, as a sequence of its rows."""

    offsets: NDArray[np.int64]
    _row_class: type[Any]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def row(self, query: SupportsIndex) -> _Row:
        """What one query found, as slices of the arrays. ``found[query]`` is the same."""
        if not isinstance(query, SupportsIndex):
            raise TypeError(f"a row is chosen by one query's number, an integer, not by {query!r}")
        place, rows = operator.index(query), len(self)
        if not -rows <= place < rows:
            raise IndexError(f"there is no row {place} among {rows} queries")
        return self._entries(*self.offsets[place % rows : place % rows + 2].tolist())

    def __getitem__(self, query: SupportsIndex) -> _Row:
        return self.row(query)

    def __iter__(self) -> Iterator[_Row]:
        # Offsets on a GPU are fetched once, and not for each row.
        return (self._entries(start, end) for start, end in pairwise(self.offsets.tolist()))

    def _entries(self, start: int, end: int) -> _Row:
        columns = (getattr(self, field.name) for field in fields(self._row_class))
        slices = (None if column is None else column[start:end] for column in columns)
        return cast("_Row", self._row_class(*slices))


class Feature(IntEnum):
    """The part of a face that holds a closest point. Its number is its dimension."""

    NONE = -1
    VERTEX = 0
    EDGE = 1
    FACE = 2


@dataclass(frozen=True, eq=False)
class Closest:
    """The closest points of a mesh: one row a query, with NaN and -1 where nothing was found."""

    distance: NDArray[np.float64]
    """(n,) The signed distance."""
    point: NDArray[np.float64]
    """(n, 3) The closest point."""
    face: NDArray[np.int64]
    """(n,) The face that holds it; of faces at the same distance, the lowest."""
    barycentric: NDArray[np.float64]
    """(n, 3) Its weights on that face's corners, in their order."""
    normal: NDArray[np.float64]
    """(n, 3) The unit normal of the face, or the pseudonormal of the edge or vertex, or zero."""
    feature: NDArray[np.int8]
    """(n,) The :class:`Feature` that holds it."""
    on_boundary: NDArray[np.bool_]
    """(n,) Whether it lies on an edge that has only one face."""
    # Not typed as optional, which would make every reader check what a query always gives.
    gradient: NDArray[np.float64] = None  # type: ignore[assignment]
    """(n, 3) The unit vector along which the distance grows. On the surface, that is the normal on
    the positive side. It is None in a result that was pickled before this field existed."""


@dataclass(frozen=True, eq=False)
class RayHits:
    """The first hits of rays: one row a ray, with NaN and -1 for a miss.

    As a row of :class:`AllHits`, it has the hits of one ray instead.
    """

    distance: NDArray[np.float64]
    """(n,) The distance from the origin, in the mesh's units whatever the direction's length."""
    point: NDArray[np.float64]
    """(n, 3) The point that is hit."""
    face: NDArray[np.int64]
    """(n,) The face that is hit; of faces at the same distance, the lowest."""
    barycentric: NDArray[np.float64]
    """(n, 3) The point's weights on that face's corners, in their order."""
    normal: NDArray[np.float64]
    """(n, 3) That face's unit normal."""


@dataclass(frozen=True, eq=False)
class AllHits(_Ragged[RayHits]):
    """All the hits of rays, in CSR form. A row is sorted by distance, then by face.

    ``found[i]`` gives the :class:`RayHits` of ray i, and a loop gives those of each ray.
    """

    _row_class = RayHits

    offsets: NDArray[np.int64]
    """(n + 1,) Ray i has the entries ``offsets[i]:offsets[i + 1]``."""
    distance: NDArray[np.float64]
    """(offsets[n],) The distance from the origin, in the mesh's units."""
    point: NDArray[np.float64]
    """(offsets[n], 3) The point that is hit."""
    face: NDArray[np.int64]
    """(offsets[n],) The face that is hit."""
    barycentric: NDArray[np.float64]
    """(offsets[n], 3) The point's weights on that face's corners, in their order."""
    normal: NDArray[np.float64]
    """(offsets[n], 3) That face's unit normal."""


@dataclass(frozen=True, eq=False)
class Nearest:
    """The k nearest points of a cloud: one row a query, sorted by distance and then by index.

    It unpacks as ``distance, index``.
    """

    distance: NDArray[np.float64]
    """(n, k) The distances, which are not squared; infinity for a missing entry."""
    index: NDArray[np.int64]
    """(n, k) The points' places in the cloud; -1 for a missing entry."""
    count: NDArray[np.int64]
    """(n,) The entries of each row that are not missing. They come first."""
    shift: NDArray[np.int32] | None = None
    """(n, k, 3) In a periodic cell, the image found is at ``points[index] + shift @ cell``."""

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.distance, self.index))

    def __getitem__(self, place: int) -> NDArray[Any]:
        return (self.distance, self.index)[place]


@dataclass(frozen=True, eq=False)
class WithinRow:
    """The points within the radius of one query, nearest first.

    It unpacks as ``distance, index``.
    """

    distance: NDArray[np.float64]
    """(m,) The distances, which are not squared."""
    index: NDArray[np.int64]
    """(m,) The points' places in the cloud."""
    shift: NDArray[np.int32] | None = None
    """(m, 3) In a periodic cell, the image is at ``points[index] + shift @ cell``."""

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.distance, self.index))

    def __getitem__(self, place: int) -> NDArray[Any]:
        return (self.distance, self.index)[place]


@dataclass(frozen=True, eq=False)
class Within(_Ragged[WithinRow]):
    """All the points within a radius, in CSR form. A row is sorted by distance, then by index.

    ``found[i]`` gives the :class:`WithinRow` of query i, and a loop gives that of each query.
    """

    _row_class = WithinRow

    offsets: NDArray[np.int64]
    """(n + 1,) Query i found the entries ``offsets[i]:offsets[i + 1]``."""
    index: NDArray[np.int64]
    """(offsets[n],) The points' places in the cloud."""
    distance: NDArray[np.float64]
    """(offsets[n],) The distances, which are not squared."""
    shift: NDArray[np.int32] | None = None
    """(offsets[n], 3) In a periodic cell, the image is at ``points[index] + shift @ cell``."""


@dataclass(frozen=True)
class MeshDescription:
    """What a mesh is like. Vertices at the same position count as one.

    A field is None only in a description that was pickled before that field existed.
    """

    triangles: int
    """The faces."""
    distinct_vertices: int
    """The distinct positions that faces use."""
    min: tuple[float, float, float]
    """The lowest coordinates of the faces."""
    max: tuple[float, float, float]
    """The highest coordinates of the faces."""
    area: float
    """The sum of the faces' areas."""
    closed: bool
    """Whether the faces, once turned, traverse every edge as often one way as the other."""
    inside_out: bool
    """Whether the mesh is closed or solid, and its faces point inwards."""
    shells: int
    """The sets of faces that are joined by edges of exactly two faces."""
    boundary_edges: int
    """The edges that have only one face."""
    non_manifold_edges: int
    """The edges that have more than two faces."""
    degenerate_faces: int
    """The faces that have no area."""
    repeated_faces: int
    """The faces that repeat an earlier one, corner for corner."""
    turned_faces: int
    """The faces that disagree with most of their shell, and count the other way for signs."""
    solid: bool | None = None
    """Whether every piece is a solid: closed, but perhaps for cracks, holes and isolated faces."""
    solids: int | None = None
    """The pieces that have an inside. A cavity counts as one."""
    sheets: int | None = None
    """The pieces that have only a front and a back."""
    cracks: int | None = None
    """The connected seams along which boundary edges nearly meet, T-junctions included."""
    holes: int | None = None
    """The other boundary loops, but for the outer borders of sheets and of isolated faces."""
    self_intersecting: bool | None = None
    """Whether two faces of one shell cut through each other."""
