"""Makes the closest points of a mesh into vertices of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _nearfield
from ._arrays import coordinates, indices
from ._devices import Device
from ._numbers import optional_positive, optional_real


@dataclass(frozen=True, eq=False)
class Insertion:
    """A mesh with the same surface as before, and a vertex for each point."""

    vertices: NDArray[np.float64]
    """(v, 3) The old vertices under their old numbers, then the new ones in the points' order."""
    faces: NDArray[np.int64]
    """(f, 3) The old rows, some of them changed, and then the new ones."""
    vertex: NDArray[np.int64]
    """(n,) Each point's vertex, which may be old or shared; -1 for a point that is not finite."""
    changed_faces: NDArray[np.int64]
    """The rows of ``faces`` that were made or changed, in ascending order."""
    snap: float
    """The ``snap`` that was used."""


def insert_points(
    vertices: ArrayLike,
    faces: ArrayLike,
    points: ArrayLike,
    snap: float | None = None,
    *,
    device: Device = "auto",
    threads: int | None = None,
) -> Insertion:
    """Insert the closest point on the mesh of each of ``points`` as a vertex.

    One within ``snap`` of a corner of its face takes that corner. One within ``snap`` of an edge
    moves onto it, and splits every face that has it. Any other splits its face. Points that come
    within ``snap`` of each other on an edge or in a face share the vertex of the first. Edges
    within a plane are then flipped towards Delaunay. Faces keep their winding, and a closed mesh
    stays closed. ``snap`` defaults to a tenth of the smallest inradius of a face.

    >>> mesh = insert_points([[0, 0, 0], [4, 0, 0], [0, 4, 0]], [[0, 1, 2]], [[1, 1, 5], [9, 0, 0]])
    >>> mesh.vertex, mesh.vertices[3], len(mesh.faces)
    (array([3, 1]), array([1., 1., 0.]), 3)
    """
    arrays = (
        coordinates(vertices, "vertices"),
        indices(faces, "faces"),
        coordinates(points, "points"),
    )
    settings = optional_real(snap, "snap"), device, optional_positive(threads, "threads")
    return Insertion(**_nearfield.insert_points(*arrays, *settings))
