"""Reads a file, whole or in chunks."""

import operator
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from . import _nearfield
from ._geometry import Cloud, FileWarning, Mesh, Metadata
from ._parts import Choice, Division, Patterns
from ._tiles import Paths, complete, one_path, skipping_failed

Columns = Sequence[str | int]

if TYPE_CHECKING:

    class CloudOrMesh(Cloud, Mesh):
        """Only the file says which it is. A union would have every caller prove that."""

        def in_unit(self, unit: str) -> "CloudOrMesh": ...

else:
    CloudOrMesh = Cloud | Mesh


def read(
    path: Paths,
    *,
    columns: Columns | None = None,
    labels: Columns = (),
    decimal: str | None = None,
    separator: str | None = None,
    skip_lines: int = 0,
    parts: Patterns = None,
    skip_parts: Patterns = None,
    tessellation: float | str | None = None,
) -> CloudOrMesh:
    """Read a whole file: a :class:`Mesh` if it has faces, and otherwise a :class:`Cloud`.

    The content decides the format: LAS, LAZ, COPC, E57, PLY, PCD, PTS, PTX, NPY, NPZ, delimited
    text, KITTI's sweeps, COLMAP's points, STEP, IFC, 3MF, STL, OBJ, OFF, glTF or VTK, with or
    without gzip. What is assumed or left out gives a :class:`FileWarning`.

    A folder, a pattern such as ``"old/*.laz"`` or a list of paths gives all its tiles as one. If
    one cannot be read, :class:`TileError` names it and holds the cloud of the others.

    ``parts`` reads only the parts of a mesh whose name, type, GUID or storey matches a pattern,
    such as ``"IfcWall*"``, or one of several; ``skip_parts`` leaves such parts out. Curved faces
    are cut into triangles that lie within ``tessellation`` of them, such as ``0.01`` or
    ``"0.01mm"``: by default a ten-thousandth of the diagonal. STEP and 3MF are read in millimetres,
    and IFC in metres.

    The other arguments give the layout of delimited text, where that is ambiguous. ``columns``
    are those of x, y and z, by name or by number from 1, and ``labels`` those that are read as text
    even if their first rows are numbers. ``decimal`` is ``"."`` or ``","``; the other sign may then
    separate thousands. ``separator`` is the sign between cells, and ``skip_lines`` the number of
    lines to pass over at the top.
    """
    layout = _layout(columns, labels, decimal, separator, skip_lines)
    choice = Choice.of(parts, skip_parts, tessellation)
    found, failed = skipping_failed(_nearfield.read, one_path(path), layout, choice)
    for message in found["warnings"]:
        warnings.warn(message, FileWarning, stacklevel=2)
    cloud = _cloud(found)
    if "faces" not in found:
        return cast("CloudOrMesh", complete(cloud, failed))
    named = Division(*found["division"]).fields()
    mesh = Mesh(cloud.points, found["faces"], cloud.attributes, cloud.crs, cloud.metadata, **named)
    return cast("CloudOrMesh", mesh)


def read_chunks(
    path: Paths,
    size: int = 1_000_000,
    *,
    columns: Columns | None = None,
    labels: Columns = (),
    decimal: str | None = None,
    separator: str | None = None,
    skip_lines: int = 0,
) -> Iterator[Cloud]:
    """Read a cloud of any size, or the vertices of a mesh, ``size`` points at a time.

    Only the last chunk is shorter. The other arguments are those of :func:`read` for text.
    Tiles come as one cloud, and the first that cannot be read raises.
    """
    if operator.index(size) < 1:
        raise ValueError(f"size must be at least 1, not {size}")
    # Opened here, so that a missing file raises before the first chunk is asked for.
    layout = _layout(columns, labels, decimal, separator, skip_lines)
    return _chunks(_nearfield.CloudReader(one_path(path), layout), min(size, 2**62))


def _chunks(reader: _nearfield.CloudReader, size: int) -> Iterator[Cloud]:
    given: set[str] = set()
    while True:
        parts = reader.read(size)
        for message in reader.warnings():
            if message not in given:
                given.add(message)
                warnings.warn(message, FileWarning, stacklevel=2)
        if parts is None:
            return
        yield _cloud(parts)


def _layout(
    columns: Columns | None,
    labels: Columns,
    decimal: str | None,
    separator: str | None,
    skip_lines: int,
) -> tuple[Any, ...]:
    if columns is not None and (isinstance(columns, str) or len(columns) != 3):
        raise ValueError("columns must be three names or numbers, those of x, y and z")
    if operator.index(skip_lines) < 0:
        raise ValueError(f"skip_lines must be 0 or more, not {skip_lines}")
    names = None if columns is None else [str(column) for column in columns]
    texts = [labels] if isinstance(labels, str | int) else labels
    return names, [str(column) for column in texts], decimal, separator, skip_lines


def _cloud(parts: dict[str, Any]) -> Cloud:
    attributes = {
        name: np.array(values, str) if isinstance(values, list) else values
        for name, values in parts["attributes"].items()
    }
    return Cloud(parts["points"], attributes, parts["crs"], Metadata(parts["metadata"]))
