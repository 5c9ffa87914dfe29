"""The named parts of a mesh, and the arguments that choose among them."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _nearfield
from ._numbers import optional_real

Patterns: TypeAlias = str | Iterable[str] | None


class Part(str):
    """The name of a part. That of an IFC element also has its ``type``, ``guid`` and ``storey``.

    >>> wall = Part("North wall", type="IfcWall", storey="Ground floor")
    >>> wall == "North wall", wall.type, wall.guid
    (True, 'IfcWall', None)
    """

    # Pickles name the class by this, so that its file can move.
    __module__ = "nearfield"

    type: str | None = None
    """The type of an IFC element."""
    guid: str | None = None
    """The GUID of an IFC element."""
    storey: str | None = None
    """The storey of an IFC element."""

    def __new__(
        cls, name: str, type: str | None = None, guid: str | None = None, storey: str | None = None
    ) -> "Part":
        part = super().__new__(cls, name)
        part.type, part.guid, part.storey = type, guid, storey
        return part


class Division(NamedTuple):
    """The parts and the tessellation of a mesh in plain values, so that they can travel."""

    labels: Any = ()
    """Each part's name, type, GUID and storey."""
    face_part: NDArray[np.uint32] | None = None
    are_bodies: bool = False
    tessellation: float | None = None

    @classmethod
    def checked(cls, parts: Any, face_part: Any, are_bodies: bool, tessellation: Any) -> "Division":
        """From the fields of a :class:`Mesh`, which a user may have set."""
        error = _tessellation(tessellation)
        if isinstance(parts, str) or not all(isinstance(name, str) for name in parts):
            raise TypeError(f"parts must be a list of names, not {parts!r}")
        if face_part is None:
            if len(parts) > 0:
                raise ValueError("a mesh with parts needs face_part, each face's index into them")
            return cls(tessellation=error)
        rows = np.asarray(face_part)
        if rows.ndim != 1 or rows.dtype.kind not in "iu":
            raise TypeError(f"face_part must be a row of integers, not {rows.shape} {rows.dtype}")
        if len(rows) > 0 and not 0 <= rows.min() <= rows.max() < len(parts):
            raise ValueError(f"face_part must count the {len(parts)} parts from zero")
        named = (name if isinstance(name, Part) else Part(name) for name in parts)
        labels = [(str(part), part.type, part.guid, part.storey) for part in named]
        return cls(labels, rows.astype(np.uint32), bool(are_bodies), error)

    def is_empty(self) -> bool:
        return self.face_part is None and self.tessellation is None

    def scaled(self, factors: Iterable[float]) -> "Division":
        """That of the mesh whose x, y and z have been multiplied."""
        return self._replace(tessellation=self.tessellation and self.tessellation * max(factors))

    def fields(self) -> dict[str, Any]:
        """Those of a :class:`Mesh`."""
        return {
            "parts": [Part(*labels) for labels in self.labels],
            "face_part": None if self.face_part is None else self.face_part.astype(np.int64),
            "parts_are_bodies": self.are_bodies,
            "tessellation": self.tessellation,
        }


class Choice(NamedTuple):
    """The arguments ``parts``, ``skip_parts`` and ``tessellation``, as the engine takes them."""

    parts: tuple[str, ...] = ()
    skip_parts: tuple[str, ...] = ()
    tessellation: float | str | None = None

    @classmethod
    def of(
        cls, parts: Patterns, skip_parts: Patterns, tessellation: float | str | None
    ) -> "Choice":
        wanted = _patterns(parts, "parts")
        if parts is not None and not wanted:
            raise ValueError("parts is empty, so nothing would be read; None reads all")
        skipped = _patterns(skip_parts, "skip_parts")
        if isinstance(tessellation, str):
            _tessellation(_nearfield.tessellation_number(tessellation))
            return cls(wanted, skipped, str(tessellation))
        return cls(wanted, skipped, _tessellation(tessellation))

    def check_in_memory(self) -> None:
        if self.parts or self.skip_parts:
            raise ValueError("parts can only be chosen as the file of a mesh is read")


def _patterns(given: Patterns, name: str) -> tuple[str, ...]:
    if given is None:
        return ()
    patterns = (
        tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise TypeError(f"{name} must be a pattern such as 'IfcWall*', or several, not {given!r}")
    return tuple(map(str, patterns))


def _tessellation(given: Any) -> float | None:
    error = optional_real(given, "tessellation")
    if error is not None and not 0 < error < math.inf:
        raise ValueError(f"tessellation must be finite and positive, not {error}")
    return error
