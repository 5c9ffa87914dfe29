"""Takes the meshes and clouds of trimesh, Open3D and PyVista as they are. None is imported here."""

import inspect
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._declaration import without_withheld
from ._geometry import Cloud, Mesh


class _HasPoints(Protocol):
    @property
    def points(self) -> Any: ...


class _HasVertices(Protocol):
    @property
    def vertices(self) -> Any: ...


# What stands for (n, 3) points: an array, or a cloud or a mesh of any of the libraries.
# To mypy, rows that mix whole and real numbers are a list of objects, and no `ArrayLike`.
PointsLike: TypeAlias = ArrayLike | Sequence[Any] | _HasPoints | _HasVertices


def _library(thing: object) -> str | None:
    if isinstance(thing, np.ndarray):
        return None
    roots = (kind.__module__.partition(".")[0] for kind in type(thing).__mro__)
    return next((root for root in roots if root in _CONVERTERS), None)


def native(thing: Any) -> Any:
    """A :class:`Mesh` if it has faces, a :class:`Cloud` if only points, and else what was given."""
    library = _library(thing)
    return thing if library is None else _CONVERTERS[library](thing)


def positions(thing: Any) -> Any:
    """The points of any cloud, the vertices of any mesh, and else what was given.

    A withheld point is NaN.
    """
    if _library(thing) == "pyvista" and hasattr(thing, "points"):
        return thing.points
    shape = native(thing)
    if isinstance(shape, Mesh):
        return shape.vertices
    return without_withheld(shape.points, shape.attributes) if isinstance(shape, Cloud) else shape


def _shape(points: Any, faces: Any, attributes: dict[str, Any]) -> Cloud | Mesh:
    points = np.asarray(points, np.float64).reshape(-1, 3)
    arrays = {name: np.asarray(values) for name, values in attributes.items()}
    kept = {name: array for name, array in arrays.items() if _fits(array, len(points))}
    if faces is None or len(faces) == 0:
        return Cloud(points, kept)
    return Mesh(points, np.asarray(faces, np.int64), kept)


def _fits(array: NDArray[Any], count: int) -> bool:
    return array.ndim in (1, 2) and len(array) == count > 0 and array.dtype.kind in "biufU"


def _of_trimesh(thing: Any) -> Any:
    if hasattr(thing, "to_geometry"):
        thing = thing.to_geometry()
    if not hasattr(thing, "vertices"):
        return thing
    attributes = dict(getattr(thing, "vertex_attributes", {}))
    if getattr(getattr(thing, "visual", None), "kind", None) == "vertex":
        attributes["colors"] = thing.visual.vertex_colors
    return _shape(thing.vertices, getattr(thing, "faces", None), attributes)


def _of_open3d(thing: Any) -> Any:
    if parts := getattr(thing, "meshes", None):
        thing = sum((part.mesh for part in parts[1:]), parts[0].mesh)
    if hasattr(thing, "triangles"):
        attributes = {"colors": thing.vertex_colors, "normals": thing.vertex_normals}
        return _shape(thing.vertices, thing.triangles, attributes)
    if hasattr(thing, "points") and hasattr(thing, "normals"):
        return _shape(thing.points, None, {"colors": thing.colors, "normals": thing.normals})
    # The classes of `open3d.t` keep tensors by name.
    if (table := getattr(thing, "vertex", getattr(thing, "point", None))) is None:
        return thing.cpu().numpy() if hasattr(thing, "numpy") else thing
    arrays = {name: tensor.cpu().numpy() for name, tensor in table.items()}
    arrays = {name: a[:, 0] if a.shape[1:] == (1,) else a for name, a in arrays.items()}
    has_faces = "indices" in getattr(thing, "triangle", ())
    faces = thing.triangle.indices.cpu().numpy() if has_faces else None
    return _shape(arrays.pop("positions", []), faces, arrays)


def _of_pyvista(thing: Any) -> Any:
    if hasattr(thing, "n_blocks"):
        thing = thing.combine()
    if not hasattr(thing, "point_data"):
        return thing
    faces = None
    if thing.n_cells > 0:
        # A volume is taken by its surface, and polygons are triangulated. Points keep their order.
        is_surface = hasattr(type(thing), "regular_faces")
        surface = thing if is_surface else _outer_surface(thing)
        if surface.GetNumberOfPolys() + surface.GetNumberOfStrips() > 0:
            surface = surface if surface.is_all_triangles else surface.triangulate()
            faces = surface.regular_faces
            faces = faces if is_surface else surface.point_data["vtkOriginalPointIds"][faces]
    return _shape(thing.points, faces, dict(thing.point_data.items()))


def _outer_surface(volume: Any) -> Any:
    # Versions of PyVista that offer a choice of algorithm warn unless one is named.
    has_choice = "algorithm" in inspect.signature(volume.extract_surface).parameters
    choice = {"algorithm": "dataset_surface"} if has_choice else {}
    return volume.extract_surface(pass_pointid=True, nonlinear_subdivision=0, **choice)


_CONVERTERS = {"trimesh": _of_trimesh, "open3d": _of_open3d, "pyvista": _of_pyvista}
