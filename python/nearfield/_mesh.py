"""The index over a triangle mesh."""

import warnings
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _nearfield
from ._arrays import coordinates, indices
from ._devices import Device
from ._numbers import optional_positive
from ._results import Closest, MeshDescription, RayHits

Sign = Literal["auto", "normal", "winding", "none"]


class MeshWarning(UserWarning):
    """Something about a mesh bears on the signs that it gives."""


class MeshIndex:
    """A triangle mesh, prepared once for any number of queries from any number of threads.

    ``vertices`` is (v, 3) and ``faces`` is (f, 3), counting from zero; neither is kept. A
    ``device`` that is named and cannot be used raises ``RuntimeError``. ``threads`` defaults to
    one for each core.

    Queries are (n, 3) arrays of any layout, or one point, and give arrays of n rows. A query that
    is not finite, or that finds nothing, keeps its row with NaN and face -1.
    """

    def __init__(
        self,
        vertices: ArrayLike,
        faces: ArrayLike,
        device: Device = "auto",
        *,
        threads: int | None = None,
    ) -> None:
        threads = optional_positive(threads, "threads")
        arrays = coordinates(vertices, "vertices"), indices(faces, "faces")
        self._index = _nearfield.MeshIndex(*arrays, device, threads)
        self._asked = device, threads

    def distance(
        self, points: ArrayLike, sign: Sign = "auto", max_distance: float | None = None
    ) -> NDArray[np.float64]:
        """The distance from each point to the mesh, positive on the side of (b - a) x (c - a).

        ``sign`` is ``"normal"`` for the side of the pseudonormal at the closest point,
        ``"winding"`` for negative where :meth:`contains` holds, or ``"none"``. ``"auto"`` gives
        the answer of winding on a closed mesh, and of normal on an open one. A point farther
        than ``max_distance`` gets NaN.
        """
        self._warn(sign)
        return self._index.distance(coordinates(points, "points"), sign, max_distance)

    def closest(
        self, points: ArrayLike, sign: Sign = "auto", max_distance: float | None = None
    ) -> Closest:
        """As :meth:`distance`, with all about each closest point."""
        self._warn(sign)
        return Closest(**self._index.closest(coordinates(points, "points"), sign, max_distance))

    def winding_number(self, points: ArrayLike) -> NDArray[np.float64]:
        """1 inside a closed mesh and 0 outside, and a smooth blend near holes."""
        self._warn("winding")
        return self._index.winding_number(coordinates(points, "points"))

    def contains(self, points: ArrayLike) -> NDArray[np.bool_]:
        """Whether the winding number at each point has a magnitude of 0.5 or more."""
        self._warn("winding")
        return self._index.contains(coordinates(points, "points"))

    def raycast(self, origins: ArrayLike, directions: ArrayLike) -> RayHits:
        """The first hit of each ray, on either side of a face. No ray slips between two faces.

        Directions may have any length. A single origin or direction serves all the rays.
        """
        rays = coordinates(origins, "origins"), coordinates(directions, "directions")
        return RayHits(**self._index.raycast(*rays))

    def sign_rule(self, sign: Sign = "auto") -> str:
        """The rule whose answers ``sign`` gives on this mesh: never ``"auto"``."""
        return self._index.sign_rule(sign)

    @property
    def description(self) -> MeshDescription:
        """What kind of mesh this is."""
        return MeshDescription(**self._index.description())

    @property
    def device(self) -> str:
        """The device that answered the latest query: never ``"auto"``."""
        return self._index.device()

    @property
    def memory_bytes(self) -> int:
        """The bytes that the index holds on the host. The first query by rays adds a tree."""
        return self._index.memory_bytes()

    def __repr__(self) -> str:
        mesh = self.description
        state = "closed" if mesh.closed else "open"
        return f"<nearfield.MeshIndex: {mesh.triangles} triangles, {state}, on {self.device}>"

    def _warn(self, sign: Sign, stacklevel: int = 3) -> None:
        if not isinstance(sign, str):
            raise TypeError(f"sign must be 'auto', 'normal', 'winding' or 'none', not {sign!r}")
        for message in self._index.warnings(sign):
            warnings.warn(message, MeshWarning, stacklevel=stacklevel)
