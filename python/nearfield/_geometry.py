"""Clouds and meshes with all that their files hold."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _nearfield
from ._declaration import Declaration
from ._parts import Division


class FileWarning(UserWarning):
    """A file was read on an assumption, or does not keep all that it was given."""


class Metadata:
    """The records of a file's own format, such as a LAS header with its scale, offset and VLRs.

    :func:`write` keeps them in that format. They cannot be changed. A pickle leaves them out, but
    for the unit and the scanners.
    """

    # A pickle names the class by this, so it must not be a module that may move.
    __module__ = "nearfield"

    def __init__(self, native: _nearfield.Metadata | None = None) -> None:
        self._native = native
        # What the file declares apart from its coordinate system, which a user may replace.
        self._declared = tuple(Declaration()) if native is None else native.declared()

    def __deepcopy__(self, memo: object) -> "Metadata":
        return self

    def __copy__(self) -> "Metadata":
        return self

    def __reduce__(self) -> tuple[type["Metadata"], tuple[()], dict[str, Any]]:
        if self._native is not None and (lost := self._native.contents()):
            warnings.warn(f"a pickle does not keep {'; '.join(lost)}", FileWarning, stacklevel=2)
        return Metadata, (), {"_declared": self._declared}


class _Declaring:
    """What a cloud and a mesh tell of their file's declarations."""

    @property
    def unit(self) -> str | None:
        """The unit of x and y, such as ``"m"`` or ``"us-ft"``, if it is declared."""
        return Declaration.of(self).unit

    @property
    def scanners(self) -> NDArray[np.float64]:
        """(s, 3) Where the scanner stood for each value of the attribute ``scan``, if declared."""
        return np.array(Declaration.of(self).scanners, np.float64).reshape(-1, 3)

    def _converted(self, positions: Any, unit: str) -> tuple[NDArray[np.float64], str, float]:
        """The positions in a unit, a coordinate system that has only that, and the top factor."""
        declaration = Declaration.of(self)
        metres = _nearfield.metres_in(unit)
        _, (factors,) = _nearfield.reconcile([(type(self).__name__, declaration)], {}, metres)
        if declaration.metres is None:
            raise ValueError(f"this {type(self).__name__} declares no unit to convert from")
        converted = np.asarray(positions, np.float64) * factors
        return converted, _nearfield.unit_of(metres)[1], max(factors)


@dataclass(eq=False)
class Cloud(_Declaring):
    """Points with their attributes."""

    __module__ = "nearfield"

    points: NDArray[np.float64]
    """(n, 3) The positions in the order of the file, those that are not finite included."""
    attributes: dict[str, NDArray[Any]] = field(default_factory=dict)
    """(n,) arrays by name, each in the type that its file has it in."""
    crs: str | None = None
    """The coordinate system, as WKT or as ``EPSG:25832``."""
    metadata: Metadata | None = field(default=None, repr=False)
    """What else the file holds."""

    def in_unit(self, unit: str) -> "Cloud":
        """A copy with x, y and z in ``unit``. Of the system and the metadata, only that is left."""
        points, crs, _ = self._converted(self.points, unit)
        return replace(self, points=points, crs=crs, metadata=None)


@dataclass(eq=False)
class Mesh(_Declaring):
    """Triangles, with the attributes of their vertices and any named parts."""

    __module__ = "nearfield"

    vertices: NDArray[np.float64]
    """(n, 3) The positions."""
    faces: NDArray[np.int64]
    """(m, 3) The corners of each triangle, as rows of ``vertices``."""
    attributes: dict[str, NDArray[Any]] = field(default_factory=dict)
    """(n,) arrays by name, each in the type that its file has it in."""
    crs: str | None = None
    """The coordinate system, as WKT or as ``EPSG:25832``."""
    metadata: Metadata | None = field(default=None, repr=False)
    """What else the file holds."""
    parts: Sequence[str] = field(default_factory=list)
    """The names of its solids, elements, objects or groups. Those of a file are :class:`Part`."""
    # `Any` stands for None, so that a reader who knows that there are parts need not check.
    face_part: NDArray[np.int64] | Any = field(default=None, repr=False)
    """(m,) Each face's index into ``parts``; None if there are none."""
    parts_are_bodies: bool = field(default=False, repr=False)
    """Whether each part is a body for the sign, as in STEP, IFC and 3MF, and not only a name."""
    tessellation: float | None = None
    """The farthest that a face lies from the curved surface that it was cut from, if any was."""

    def in_unit(self, unit: str) -> "Mesh":
        """As :meth:`Cloud.in_unit`."""
        vertices, crs, factor = self._converted(self.vertices, unit)
        error = self.tessellation and self.tessellation * factor
        return replace(self, vertices=vertices, crs=crs, metadata=None, tessellation=error)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from before meshes had parts lacks their fields."""
        vars(self).update(Division().fields() | state)

    def _division(self) -> Division:
        own = Division.checked(self.parts, self.face_part, self.parts_are_bodies, self.tessellation)
        # Code that knows nothing of parts may have cut the faces down, and must go on working.
        if own.face_part is not None and len(own.face_part) != len(self.faces):
            counts = f"face_part has {len(own.face_part)} rows for {len(self.faces)} faces"
            warnings.warn(f"{counts}, so the parts are left out", FileWarning, stacklevel=4)
            return Division(tessellation=own.tessellation)
        return own
