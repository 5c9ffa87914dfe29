"""Clouds and meshes with all that their files hold."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _nearfield


class FileWarning(UserWarning):
    """A file was read on an assumption, or does not keep all that it was given."""


class Metadata:
    """The records of a file's own format, such as a LAS header with its scale, offset and VLRs.

    :func:`write` keeps them in that format. They cannot be changed, and a pickle leaves them out.
    """

    # A pickle names the class by this, so it must not be a module that may move.
    __module__ = "nearfield"

    def __init__(self, native: _nearfield.Metadata | None = None) -> None:
        self._native = native

    def __deepcopy__(self, memo: object) -> "Metadata":
        return self

    def __copy__(self) -> "Metadata":
        return self

    def __reduce__(self) -> tuple[type["Metadata"], tuple[()]]:
        if self._native is not None and (lost := self._native.contents()):
            warnings.warn(f"a pickle does not keep {'; '.join(lost)}", FileWarning, stacklevel=2)
        return Metadata, ()


@dataclass(eq=False)
class Cloud:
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


@dataclass(eq=False)
class Mesh:
    """Triangles, with the attributes of their vertices."""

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
