"""What queries return."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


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


@dataclass(frozen=True, eq=False)
class RayHits:
    """The first hits of rays: one row a ray, with NaN and -1 for a miss."""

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
class Nearest:
    """The k nearest points of a cloud: one row a query, sorted by distance and then by index."""

    distance: NDArray[np.float64]
    """(n, k) The distances, which are not squared; infinity for a missing entry."""
    index: NDArray[np.int64]
    """(n, k) The points' places in the cloud; -1 for a missing entry."""
    count: NDArray[np.int64]
    """(n,) The entries of each row that are not missing. They come first."""
    shift: NDArray[np.int32] | None = None
    """(n, k, 3) In a periodic cell, the image found is at ``points[index] + shift @ cell``."""


@dataclass(frozen=True, eq=False)
class Within:
    """All the points within a radius, in CSR form. A row is sorted by distance, then by index."""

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
    distinct_vertices: int
    """The distinct positions that faces use."""
    min: tuple[float, float, float]
    max: tuple[float, float, float]
    area: float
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
