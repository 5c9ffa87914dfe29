"""Mesh against mesh."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _nearfield
from ._arrays import on_host


@dataclass(frozen=True, eq=False)
class Clearance:
    """Where two meshes are nearest, in the coordinates of the mesh that stays.

    A stack of n transforms gives each field n rows. If the meshes intersect, the two points are one
    that they have in common. Of a shell that lies within a solid and touches none of its faces,
    that is a point of it, and the solid's face is -1.
    """

    distance: Any
    """A float, or (n,): the least distance between the meshes; zero if they intersect."""
    point: NDArray[np.float64]
    """(3,) or (n, 3): the nearest point of this mesh."""
    other_point: NDArray[np.float64]
    """(3,) or (n, 3): the nearest point of the other mesh, once that is moved."""
    face: Any
    """An int, or (n,): the face that holds ``point``; of faces at the same distance, the lowest."""
    other_face: Any
    """An int, or (n,): the face that holds ``other_point``; the lowest that is as near ``face``."""
    intersects: Any
    """A bool, or (n,): whether they cross or touch, or a shell of one is within the other."""


def _matrices(transform: ArrayLike) -> NDArray[np.float64]:
    expected = "transform must have the shape (4, 4), or (n, 4, 4) for a path"
    try:
        array = np.asarray(on_host(transform, "transform"))
    except ValueError as error:
        raise ValueError(f"{expected}: {error}") from None
    if array.dtype.kind not in "fiu":
        found = type(transform).__name__ if array.ndim == 0 else array.dtype
        raise TypeError(f"transform must be an array of real numbers, not {found}")
    if array.shape == (0,):
        return np.empty((0, 4, 4))
    if array.ndim > 3 or array.shape[-2:] != (4, 4):
        raise ValueError(f"{expected}, not {array.shape}")
    return np.require(array, np.float64, ["C", "A"])


def clearance_between(
    index: Any, other: Any, transform: ArrayLike | None, surfaces_only: bool
) -> Clearance:
    """The work of :meth:`MeshIndex.clearance`."""
    if not isinstance(getattr(other, "_index", None), _nearfield.MeshIndex):
        raise TypeError(
            f"other must be a MeshIndex, not {type(other).__name__}; pass MeshIndex(other)"
        )
    if index._declaration.metres != other._declaration.metres:
        unit, theirs = index._declaration.unit, other._declaration.unit
        if unit is not None and theirs not in (None, unit):
            raise ValueError(
                f"the index is in {unit} and `other` in {theirs}; build `other` from "
                f"mesh.in_unit({unit!r})"
            )
    matrices = None if transform is None else _matrices(transform)
    if matrices is not None and matrices.ndim == 3:
        return Clearance(
            **_nearfield.clearance_along(index._index, other._index, matrices, surfaces_only)
        )
    rows = None if matrices is None else matrices.tolist()
    distance, point, other_point, *rest = _nearfield.clearance(
        index._index, other._index, rows, surfaces_only
    )
    return Clearance(distance, np.array(point), np.array(other_point), *rest)
