"""The index over a triangle mesh."""

import os
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _nearfield
from ._arrays import coordinates, indices
from ._clearance import Clearance, clearance_between
from ._devices import Device
from ._exchange import Exchange, faces_on_gpu, on_gpu
from ._frameworks import Adapter, adapter_for
from ._geometry import Mesh
from ._numbers import optional_positive, optional_real, real
from ._parts import Choice, Division, Part, Patterns
from ._pickles import Index
from ._reading import read
from ._results import AllHits, Closest, MeshDescription, RayHits
from ._shapes import PointsLike, native
from ._tiles import as_path
from ._tracing import compiles, uncompiled

Sign = Literal["auto", "normal", "winding", "none"]


class MeshWarning(UserWarning):
    """Something about a mesh bears on the signs that it gives."""


def _gpu_of(vertices: Any, device: Device) -> Adapter | None:
    """The adapter of vertices that are on a GPU, if the index is to be built there."""
    adapter = adapter_for(vertices, "vertices")
    return adapter if adapter and adapter.gpu is not None and device in ("auto", "cuda") else None


def check_sign(sign: Sign) -> None:
    if not isinstance(sign, str):
        raise TypeError(f"sign must be 'auto', 'normal', 'winding' or 'none', not {sign!r}")


class MeshIndex(Index):
    """A BVH over a triangle mesh, built once for any number of queries from any number of threads.

    ``vertices`` is (v, 3) and ``faces`` is (f, 3), counting from zero; both are copied. A
    :class:`Mesh`, or one of trimesh, Open3D or PyVista, stands for both. So does a path, with
    ``parts``, ``skip_parts`` and ``tessellation`` as for :func:`read`. A ``device`` that is named
    and cannot be used raises ``RuntimeError``. ``threads`` defaults to one for each core.

    Queries are (n, 3) arrays of any layout, or one point, and give arrays of n rows. A query that
    is not finite, or that finds nothing, keeps its row with NaN and face -1. Arrays of PyTorch,
    CuPy and JAX give results of their own kind, and those on a CUDA GPU are indexed and
    answered there.
    """

    # Pickles name the class by this, so that its file can move.
    __module__ = "nearfield"
    _index: _nearfield.MeshIndex

    @uncompiled
    def __init__(
        self,
        vertices: PointsLike | str | os.PathLike[str],
        faces: ArrayLike | None = None,
        device: Device = "auto",
        *,
        threads: int | None = None,
        parts: Patterns = None,
        skip_parts: Patterns = None,
        tessellation: float | str | None = None,
    ) -> None:
        if isinstance(faces, str):
            raise TypeError(f"faces must be an array; a device is given as device={faces!r}")
        if faces is None and (path := as_path(vertices)) is not None:
            vertices = read(path, parts=parts, skip_parts=skip_parts, tessellation=tessellation)
        else:
            Choice.of(parts, skip_parts, tessellation).check_in_memory()
        self._adopt(vertices, "mesh")
        division = Division()
        if faces is None:
            mesh = native(vertices)
            if not isinstance(mesh, Mesh):
                raise TypeError(f"faces must be given: this {type(vertices).__name__} has none")
            vertices, faces, division = mesh.vertices, mesh.faces, mesh._division()
        self._build(vertices, faces, device, threads, division)

    def _build(
        self, vertices: Any, faces: Any, device: Device, threads: int | None, division: Any = ()
    ) -> None:
        division = Division(*division)
        threads = optional_positive(threads, "threads")
        if (adapter := _gpu_of(vertices, device)) is None:
            arrays = [coordinates(vertices, "vertices")], indices(faces, "faces")
            index = _nearfield.MeshIndex(*arrays, division, device, threads)
        else:
            exchange = Exchange({"vertices": on_gpu(vertices, "vertices", adapter)})
            exchange.arrays.append(faces_on_gpu(faces, adapter))
            index = exchange.answer(_nearfield.MeshIndex, None, division, device, threads)
        self._set(index, device, threads)

    def _set(self, index: Any, device: Device, threads: int | None) -> None:
        super()._set(index, device, threads)
        self._known_warnings: dict[Sign, list[str]] = {}

    @uncompiled
    def moved(self, vertices: PointsLike) -> "MeshIndex":
        """The index of the same faces on as many other vertices. This one stays as it is.

        It gives the answers of a new index, but only refits the BVH and keeps the topology. Either
        is built anew where that is due: once the BVH has decayed, or vertices have parted or met.
        Vertices on a CUDA GPU stay there.
        """
        self._admit(vertices, "vertices")
        mesh = native(vertices)
        if isinstance(mesh, Mesh):
            if not np.array_equal(mesh.faces, self._index.input()["faces"]):
                raise ValueError("this mesh has other faces than the index; build a new MeshIndex")
            vertices = mesh.vertices
        if (adapter := _gpu_of(vertices, self._placement[0])) is None:
            index = self._index.moved([coordinates(vertices, "vertices")])
        else:
            exchange = Exchange({"vertices": on_gpu(vertices, "vertices", adapter)})
            index = exchange.answer(self._index.moved)
        moved = object.__new__(MeshIndex)
        moved._set(index, *self._placement)
        moved._declaration = self._declaration
        return moved

    @compiles
    def distance(
        self, points: PointsLike, sign: Sign = "auto", max_distance: float | None = None
    ) -> NDArray[np.float64]:
        """The distance from each point to the mesh, positive on the side of (b - a) x (c - a).

        By default it is negative inside a solid, whatever its cracks and holes, and behind a sheet
        such as terrain. ``sign`` may instead be ``"normal"`` for the side of the pseudonormal at
        the closest point, ``"winding"`` for negative where the winding number has a magnitude of
        0.5 or more, or ``"none"``. A point farther than ``max_distance`` gets NaN.
        """
        found = self._measure(self._index.distance, points, sign, max_distance)
        return cast("NDArray[np.float64]", found)

    @compiles
    def closest(
        self, points: PointsLike, sign: Sign = "auto", max_distance: float | None = None
    ) -> Closest:
        """As :meth:`distance`, with its gradient, and each closest point's face and normal."""
        return Closest(**self._measure(self._index.closest, points, sign, max_distance))

    @uncompiled
    def closest_facing(
        self,
        points: PointsLike,
        normals: PointsLike,
        max_angle: float = 60.0,
        max_distance: float | None = None,
    ) -> Closest:
        """As :meth:`closest`, but only among the faces that face as each point's normal does.

        So a point keeps to its own side of a thin wall. A face counts if its outward normal is
        less than ``max_angle`` degrees from the point's, and the distance is negative behind it.
        The arrays are on the host.
        """
        rows = coordinates(self._admit(points, "points")["points"], "points")
        limits = real(max_angle, "max_angle"), optional_real(max_distance, "max_distance")
        return Closest(**self._index.closest_facing(rows, coordinates(normals, "normals"), *limits))

    @compiles
    def winding_number(
        self, points: PointsLike, tolerance: float | None = None
    ) -> NDArray[np.float64]:
        """1 inside a closed mesh and 0 outside, and a smooth blend near holes.

        With a ``tolerance``, the error is proven to be no larger. That is far faster on a mesh
        with many cracks or holes.
        """
        limit = optional_real(tolerance, "tolerance")
        numbers = Exchange(self._admit(points, "points")).answer(self._index.winding_number, limit)
        self._warn("winding")
        return cast("NDArray[np.float64]", numbers)

    @compiles
    def contains(self, points: PointsLike) -> NDArray[np.bool_]:
        """Whether each point is inside a solid, as the default sign has it.

        On a mesh with no solid, whether the winding number has a magnitude of 0.5 or more.
        """
        inside = Exchange(self._admit(points, "points")).answer(self._index.contains)
        self._warn("winding")
        return cast("NDArray[np.bool_]", inside)

    @compiles
    def raycast(
        self, origins: PointsLike, directions: PointsLike, min_distance: float = 0.0
    ) -> RayHits:
        """The first hit of each ray, on either side of a face. No ray slips between two faces.

        Directions may have any length. A single origin or direction serves all the rays. A hit
        that is nearer than ``min_distance``, in the mesh's units, does not count. So a ray can
        leave the surface that it starts on.
        """
        return RayHits(**self._cast(self._index.raycast, origins, directions, min_distance))

    @uncompiled
    def raycast_all(
        self, origins: PointsLike, directions: PointsLike, min_distance: float = 0.0
    ) -> AllHits:
        """As :meth:`raycast`, but every hit of each ray, starting with that first one.

        A crossing at an edge or a vertex counts once, and so does a repeated face. So a ray from
        outside a closed mesh has an even number of hits, and one from inside an odd number.
        """
        return AllHits(**self._cast(self._index.raycast_all, origins, directions, min_distance))

    @uncompiled
    def clearance(
        self, other: "MeshIndex", transform: ArrayLike | None = None, *, surfaces_only: bool = False
    ) -> Clearance:
        """The least distance to another mesh, with the nearest point and face of each.

        They intersect, at distance zero, if their surfaces cross or touch, or any of one lies
        within a solid of the other. ``transform`` is a rigid (4, 4) matrix that moves ``other``. A
        stack (n, 4, 4) checks a path with no rebuild, and gives a row for each pose. This index's
        device answers, and the result is on the host.

        With ``surfaces_only`` a solid holds nothing, so a rod in a pipe or a part in a housing gets
        its distance to the walls.
        """
        return clearance_between(self, other, transform, bool(surfaces_only))

    def sign_rule(self, sign: Sign = "auto") -> str:
        """The rule whose answers ``sign`` gives here; ``"auto"`` if no other gives the same."""
        return self._index.sign_rule(sign)

    def sign_summary(self, sign: Sign = "auto") -> str:
        """How ``sign`` decides on this mesh, in one line for people."""
        return self._index.sign_summary(sign)

    @property
    def parts(self) -> list[Part]:
        """The names of the mesh's parts, if it has any."""
        return [Part(*labels) for labels in self._division().labels]

    @cached_property
    def face_part(self) -> NDArray[np.int64] | None:
        """(f,) Each face's index into :attr:`parts`, if there are any. It is read-only."""
        if (rows := self._division().face_part) is None:
            return None
        widened = rows.astype(np.int64)
        widened.flags.writeable = False
        return widened

    @property
    def tessellation(self) -> float | None:
        """The farthest that a face lies from the curved surface that it was cut from, if any."""
        return self._division().tessellation

    def _division(self) -> Division:
        return Division(*self._index.division())

    def __getstate__(self) -> dict[str, Any]:
        own = self._division()
        return super().__getstate__() | ({} if own.is_empty() else {"division": tuple(own)})

    @property
    def description(self) -> MeshDescription:
        """What kind of mesh this is. The first use works that out."""
        return MeshDescription(**self._index.description())

    @property
    def device(self) -> str:
        """The device that answered the latest query: never ``"auto"``."""
        return self._index.device()

    @property
    def memory_bytes(self) -> int:
        """The bytes that the index holds on the host. Signs and rays add to it on first use."""
        return self._index.memory_bytes()

    def __repr__(self) -> str:
        faces = self._index.face_count()
        state = "closed" if self._index.is_closed() else "open"
        return f"<nearfield.MeshIndex: {faces} triangles, {state}, on {self.device}>"

    def _measure(
        self, query: Callable[..., Any], points: Any, sign: Sign, max_distance: float | None
    ) -> Any:
        check_sign(sign)
        limit = optional_real(max_distance, "max_distance")
        # The query goes first, as it prepares the signs faster than the warnings would.
        found = Exchange(self._admit(points, "points")).answer(query, sign, limit)
        self._warn(sign, stacklevel=5)
        return found

    def _cast(
        self, query: Callable[..., Any], origins: Any, directions: Any, min_distance: float
    ) -> Any:
        start = real(min_distance, "min_distance")
        rays = Exchange(self._admit(origins, "origins") | {"directions": directions})
        return rays.answer(query, start)

    def _warn(self, sign: Sign, stacklevel: int = 4) -> None:
        check_sign(sign)
        for message in self._warnings(sign):
            warnings.warn(message, MeshWarning, stacklevel=stacklevel)

    def _warnings(self, sign: Sign) -> list[str]:
        if sign not in self._known_warnings:
            self._known_warnings[sign] = self._index.warnings(sign)
        return self._known_warnings[sign]
