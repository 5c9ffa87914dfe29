"""Writes a cloud, chunks of one, or a mesh."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _nearfield
from ._arrays import coordinates, indices, on_host
from ._frameworks import is_masked_array
from ._geometry import Cloud, FileWarning, Mesh, Metadata
from ._shapes import PointsLike, native

# The points that are copied at a time.
_BLOCK_POINTS = 1 << 19
# The column names that viewers expect for an (n, k) attribute, by its name and k.
_COLUMN_NAMES = {("normal", 3): ["nx", "ny", "nz"]} | {
    (name, width): ["red", "green", "blue", "alpha"][:width]
    for name in ["color", "colour", "rgb", "rgba"]
    for width in [3, 4]
}


def write(
    path: str | os.PathLike[str],
    data: PointsLike | Iterable[Cloud],
    *,
    overwrite: bool = False,
) -> None:
    """Write a cloud, a mesh, chunks of a cloud or an (n, 3) array, as the extension says.

    Clouds go to .las, .laz, .e57, .ply, .pcd, .csv, .xyz, .txt, .npy or .npz, and meshes to .ply,
    .stl, .obj, .off or .glb. Chunks are written as they come, and the first sets the metadata and
    the attributes. An (n, k) attribute becomes ``name[0]``, ``name[1]`` and so on, except that
    ``colors`` becomes ``red``, ``green`` and ``blue``, and ``normals`` ``nx``, ``ny`` and ``nz``.
    The values of the colours tell whether they run to 1, 255 or 65,535. A mesh keeps its parts
    where the format has any.

    The file appears whole or not at all. An existing one raises ``FileExistsError`` unless
    ``overwrite`` is true. One :class:`FileWarning` says what the format does not keep.
    """
    data = native(data)
    if isinstance(data, Mesh):
        arrays = parts_of(data), indices(data.faces, "faces")
        lost = _nearfield.write_mesh(path, *arrays, data._division(), overwrite)
    else:
        lost = write_chunks(path, _chunks(data), overwrite)
    if lost is not None:
        warnings.warn(lost, FileWarning, stacklevel=2)


def write_chunks(
    path: str | os.PathLike[str], chunks: Iterable[Cloud], overwrite: bool
) -> str | None:
    """Writes the chunks, and returns the warning about what the format does not keep."""
    with closing(_nearfield.CloudWriter(path, overwrite)) as writer:
        for chunk in chunks:
            for block in _blocks(chunk, "points", _BLOCK_POINTS):
                writer.write(block)
        return writer.finish()


def parts_of(data: Cloud | Mesh) -> tuple[Any, ...]:
    """A whole cloud, or the vertices of a mesh, as the compiled module takes them."""
    if isinstance(data, Cloud):
        return next(_blocks(data, "points", 2**62))
    vertices = Cloud(data.vertices, data.attributes, data.crs, data.metadata)
    return next(_blocks(vertices, "vertices", 2**62))


def _chunks(data: Any) -> Iterator[Cloud]:
    if isinstance(data, Sequence):
        has_chunks = len(data) > 0 and isinstance(data[0], Cloud)
    else:
        has_chunks = isinstance(data, Iterable) and not any(
            hasattr(data, name) for name in ("__array__", "__dlpack__")
        )
    if not has_chunks:
        yield data if isinstance(data, Cloud) else Cloud(coordinates(data, "data"))
        return
    for chunk in data:
        if not isinstance(chunk, Cloud):
            raise TypeError(f"a chunk must be a Cloud, not {type(chunk).__name__}")
        yield chunk


def _blocks(cloud: Cloud, what: str, size: int) -> Iterator[tuple[Any, ...]]:
    """A cloud in parts, as the compiled module takes them. An empty one gives one part."""
    points = coordinates(cloud.points, what)
    if not isinstance(cloud.attributes, Mapping):
        raise TypeError(f"attributes must be a dict, not {type(cloud.attributes).__name__}")
    if not isinstance(cloud.metadata, Metadata | None):
        raise TypeError("metadata must be that of a file which was read, or None")
    named = cloud.attributes.items()
    columns = [column for name, values in named for column in _columns(name, values, len(points))]
    if not isinstance(cloud.crs, str | None):
        raise TypeError(f'crs must be WKT or a text such as "EPSG:25832", not {cloud.crs!r}')
    records = None if cloud.metadata is None else cloud.metadata._native
    for start in range(0, max(len(points), 1), size):
        rows = slice(start, start + size)
        parts = [(name, _plain(values[rows])) for name, values in columns]
        yield np.require(points[rows], np.float64, ["C", "A"]), parts, cloud.crs, records


def _columns(name: str, values: ArrayLike, count: int) -> list[tuple[str, NDArray[Any]]]:
    if not isinstance(name, str):
        raise TypeError(f"the name of an attribute must be a string, not {name!r}")
    array = np.asarray(on_host(values, name))
    is_text = array.dtype.kind == "O" and all(isinstance(item, str) for item in array.flat)
    is_number = array.dtype.kind in "biuf" and array.itemsize <= 8
    if not (is_number or is_text or array.dtype.kind in "UST"):
        raise TypeError(f"{name!r} must hold real numbers or strings, not {array.dtype}")
    if array.ndim not in (1, 2) or len(array) != count:
        raise ValueError(f"{name!r} must have the shape ({count},), not {array.shape}")
    if is_masked_array(values) and np.ma.is_masked(values):
        if array.dtype.kind != "f":
            raise ValueError(f"{name!r} has masked entries, which only floats can hold, as NaN")
        array = np.ma.filled(values, np.nan)
    if array.ndim == 1:
        return [(name, array)]
    parts = _COLUMN_NAMES.get((name.lower().removesuffix("s"), array.shape[1]))
    if parts is not None:
        return list(zip(parts, array.T, strict=True))
    return [(f"{name}[{i}]", column) for i, column in enumerate(array.T)]


def _plain(values: NDArray[Any]) -> NDArray[Any] | list[str]:
    if values.dtype.kind == "S":
        return [item.decode() for item in values.tolist()]
    if values.dtype.kind in "UTO":
        return list(values.tolist())
    kind = {"b1": "u1", "f2": "f4"}.get(values.dtype.str[1:], values.dtype.str[1:])
    return np.require(values, kind, ["C", "A"])
