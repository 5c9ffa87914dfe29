"""Hands a call to the engine's pipeline, which opens the inputs, warns and writes the report."""

import dataclasses
import os
import warnings
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _nearfield
from .._arrays import coordinates, indices, scalars
from .._cloud import CloudIndex
from .._declaration import Declaration, scans_of
from .._devices import Device, placement
from .._geometry import Cloud, FileWarning, Mesh
from .._mesh import MeshIndex
from .._parts import Choice, Division
from .._shapes import PointsLike, native
from .._tiles import Paths, as_path, complete, skipping_failed, spelt
from ._summary import Check, Statistics

Path: TypeAlias = str | os.PathLike[str]
Points: TypeAlias = PointsLike | Paths
Shape: TypeAlias = Points | MeshIndex | CloudIndex

_Result = TypeVar("_Result")


class InspectionWarning(UserWarning):
    """A result needs a second look."""


class Input(NamedTuple):
    """A cloud or a mesh as the pipeline takes it."""

    data: Any
    """A path, points, vertices with faces and their division, or a compiled index."""
    path: Path | None = None
    """The file that it is or that it was read from, which messages name."""
    declaration: Declaration = Declaration()
    """That of data in memory."""
    scans: NDArray[np.uint32] | None = None
    normals: Any = None


def as_points(given: Any, name: str) -> Input:
    """The points of a cloud, or the vertices of a mesh."""
    if (path := as_path(given)) is not None:
        return Input(path, path)
    if isinstance(given, tuple) and len(given) == 2 and np.ndim(given[1]) == 2:
        raise TypeError(f"{name} must be points or a Mesh; pass Mesh(vertices, faces), not a pair")
    return _in_memory(coordinates(given, name), given)


def as_scan(given: Any, name: str) -> Input:
    """As :func:`as_points`, with any normals that it has."""
    points = as_points(given, name)
    attributes = getattr(native(given), "attributes", {})
    floats = {
        name: values
        for name, values in attributes.items()
        if isinstance(name, str) and np.asarray(values).dtype.kind == "f"
    }
    columns = [values for values in floats.values() if np.ndim(values) == 1]
    found = _nearfield.find_normal([name for name in floats if np.ndim(floats[name]) == 1])
    normals = floats.get("normals") if found is None else np.stack([columns[i] for i in found], 1)
    fits = normals is not None and np.shape(normals) == np.shape(points.data)
    return points._replace(normals=coordinates(normals, "normals")) if fits else points


def with_faces(points: Input, given: Any) -> Input:
    """The points of ``given`` with its faces between them, if it is a mesh in memory."""
    shape = None if points.path is not None else native(given)
    if not isinstance(shape, Mesh):
        return points
    faces = indices(shape.faces, "faces")
    return points._replace(data=(points.data, faces, Division())) if len(faces) else points


def as_transform(given: ArrayLike | None) -> list[list[float]] | None:
    """The rows of a 4 x 4 matrix, whose last may be left out."""
    if given is None:
        return None
    matrix = scalars(given, "transform", 2)
    if matrix.shape not in ((3, 4), (4, 4)):
        raise ValueError(f"transform must have the shape (4, 4) or (3, 4), not {matrix.shape}")
    return [*matrix.tolist(), [0.0, 0.0, 0.0, 1.0]][:4]


def as_cloud(given: Any, name: str, device: Device) -> Input:
    """As :func:`as_points`, or else the index of a cloud."""
    return (
        _as_index(given, name, device) if isinstance(given, CloudIndex) else as_points(given, name)
    )


def as_shape(given: Any, name: str, device: Device) -> Input:
    """A mesh if it has faces, and otherwise a cloud."""
    shape = native(given)
    if isinstance(shape, MeshIndex):
        return _as_index(shape, name, device)
    if not isinstance(shape, Mesh):
        return as_cloud(shape, name, device)
    arrays = coordinates(shape.vertices, "vertices"), indices(shape.faces, "faces")
    return _in_memory((*arrays, shape._division()), shape)


def _as_index(index: MeshIndex | CloudIndex, name: str, device: Device) -> Input:
    if isinstance(index, CloudIndex):
        index._check_plain("an inspection")
    own = index._placement[0]
    if device not in ("auto", own):
        raise ValueError(f"{name} is an index for the device {own!r}, not {device!r}")
    return Input(index._index, None, index._declaration, index._scans)


def _in_memory(data: Any, given: Any) -> Input:
    if not isinstance(given, Cloud | Mesh):
        return Input(data)
    declaration = Declaration.of(given)
    return Input(data, None, declaration, scans_of(given, declaration))


def default(task: str, option: str) -> Any:
    """The engine's default, for a signature."""
    return _nearfield.TASKS[task].defaults[option]


def run(
    task: str,
    inputs: dict[str, Input],
    keywords: dict[str, Any],
    device: Device,
    threads: int | None,
    report: Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Runs a task and gives its warnings at the user's line. Returns the fields of its result."""
    device, threads = placement(device, threads)
    compiled = _nearfield.TASKS[task]
    keywords = compiled.plain(keywords)
    choice = None
    if "parts" in keywords:
        choice = Choice.of(*(keywords[name] for name in Choice._fields))
        keywords |= {name: own or None for name, own in choice._asdict().items()}
    arguments = [
        f"{name}={name if given.path is None else spelt(given.path)}"
        for name, given in inputs.items()
    ]
    texts = {key: repr(value) for key, value in keywords.items()}
    arguments += [f"{key}={text}" for key, text in texts.items() if text not in ("None", "[]")]
    arguments = [argument for argument in arguments if argument != "allow_degrees=False"]
    (found, of_readers), failed = skipping_failed(
        compiled.run,
        {
            "inputs": list(inputs.values()),
            "keywords": keywords,
            "choice": choice,
            "device": device,
            "threads": threads,
            "report": None if report is None else os.fspath(report),
            "command": f"nearfield.{task}({', '.join(arguments)})",
            "overwrite": bool(overwrite),
        },
    )
    for message in found["warnings"]:
        category = FileWarning if message in of_readers else InspectionWarning
        warnings.warn(message, category, stacklevel=3)
    return found | {"failed_tiles": failed}


def result(kind: type[_Result], found: dict[str, Any], **others: Any) -> _Result:
    """A dataclass, with those of the fields that it declares. Raises if tiles have failed."""
    found = found | others
    fields = {field.name: found[field.name] for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    for name, value in fields.items():
        if isinstance(value, _nearfield.Statistics):
            fields[name] = Statistics._of(value)
        elif name == "check" and value is not None:
            fields[name] = Check(**value)
    return complete(kind(**fields), found.get("failed_tiles", {}))
