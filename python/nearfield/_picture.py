"""Pictures of fields, meshes and clouds, with no display."""

import os
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _nearfield
from ._arrays import coordinates, indices, optional_vector, scalars
from ._devices import Device, placement
from ._geometry import Cloud, Mesh
from ._mesh import MeshIndex
from ._numbers import optional_real, real, several, whole
from ._shapes import PointsLike, native
from ._writing import parts_of
from .field._base import Field
from .field._builtin import Expression
from .field._layout import corners

ColorMap = Literal["auto", "viridis", "inferno", "turbo", "gray", "blue-red", "spectral"]
View = Literal["oblique", "front", "back", "left", "right", "top", "bottom"]
_Thing = Field | Mesh | MeshIndex | Cloud


class Picture:
    """What :func:`render` draws. A notebook shows it."""

    def __init__(self, picture: _nearfield.Picture) -> None:
        self._picture = picture

    @cached_property
    def pixels(self) -> NDArray[np.uint8]:
        """(height, width, 4) Red, green, blue and alpha, from the top row down. Read-only."""
        pixels = self._picture.pixels()
        pixels.flags.writeable = False
        return pixels

    @property
    def range(self) -> tuple[float, float] | None:
        """The values at the ends of the colour bar, if there is one."""
        return self._picture.range()

    @property
    def device(self) -> str:
        """The device that traced it: never ``"auto"``."""
        return self._picture.device()

    def to_png(self) -> bytes:
        """The bytes of a PNG file."""
        return self._picture.to_png()

    _repr_png_ = to_png

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a .png file. An existing one raises ``FileExistsError`` unless ``overwrite``."""
        self._picture.save(path, overwrite)


def render(
    *things: Field | MeshIndex | PointsLike,
    size: Sequence[int] | None = None,
    level: float | None = None,
    box: ArrayLike | None = None,
    color_by: str | None = None,
    values: Field | ArrayLike | None = None,
    label: str = "value",
    color_map: ColorMap = "auto",
    range: Sequence[float] | None = None,
    view: View = "oblique",
    up: ArrayLike | None = None,
    eye: ArrayLike | None = None,
    target: ArrayLike | None = None,
    zoom: float = 1,
    orthographic: bool = False,
    point_size: float | None = None,
    background: Sequence[int] | None = None,
    antialias: int | None = None,
    device: Device = "auto",
    threads: int | None = None,
) -> Picture:
    """Draw fields, meshes, clouds and (n, 3) arrays together, as ``nearfield render`` does.

    A field is ray-traced at ``level`` within ``box``, by default its own. ``size`` is the width and
    the height (1600, 1000), and ``background`` is RGB or RGBA from 0 to 255 (white). The camera
    frames the scene from the side ``view``, with ``up`` (z) as the vertical, unless it has an
    ``eye``. ``docs/pictures.md`` describes the other options.

    ``color_by`` is ``"x"``, ``"y"``, ``"z"``, the name of an attribute, or ``"none"``; it leaves a
    :class:`MeshIndex` plain. ``values`` colours the first thing, under the title ``label``. It is a
    field, or an array with a number for each point, each vertex, or else each face.

    A :class:`MeshIndex` is traced on its own device, and so is a field unless ``device`` is named.
    """
    on = placement(device, threads)
    settings: dict[str, Any] = {
        "size": None if size is None else _wholes(size, "size", "a width and a height", 32, 2),
        "color_map": color_map,
        "range": None if range is None else _ends(range),
        "view": view,
        "up": optional_vector(up, "up"),
        "eye": optional_vector(eye, "eye"),
        "target": optional_vector(target, "target"),
        "zoom": real(zoom, "zoom"),
        "orthographic": bool(orthographic),
        "point_size": point_size,
        "background": None if background is None else _rgba(background),
        "device": on[0],
        "threads": on[1],
    }
    if antialias is not None:
        settings["antialias"] = antialias
    scene = [_thing(thing) for thing in things]
    if not scene:
        raise TypeError("render needs a field, a mesh or a cloud to draw")
    layers = _layers(scene, optional_real(level, "level"), corners(box), color_by, on)
    if values is not None:
        layers[0] = _painted(layers[0], scene[0], label, values)
    picture, messages = _nearfield.render(layers, settings)
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return Picture(picture)


def _wholes(values: Sequence[int], name: str, form: str, bits: int, *counts: int) -> list[int]:
    return [whole(item, name, most=2**bits - 1) for item in several(values, name, form, *counts)]


def _rgba(color: Sequence[int]) -> list[int]:
    return [*_wholes(color, "background", "RGB or RGBA, from 0 to 255", 8, 3, 4), 255][:4]


def _ends(values: Sequence[float]) -> list[float]:
    return [real(end, "range") for end in several(values, "range", "a low and a high value", 2)]


def _thing(thing: Any) -> _Thing:
    if isinstance(thing, str | os.PathLike):
        raise TypeError("render takes no paths; pass what nearfield.read or Grid.read gives")
    shape = native(thing)
    return shape if isinstance(shape, _Thing) else Cloud(coordinates(shape, "points"))


def _layers(
    scene: list[_Thing],
    level: float | None,
    box: list[list[float]] | None,
    color_by: str | None,
    on: tuple[Device, int | None],
) -> list[_nearfield.Layer]:
    if not isinstance(color_by, str | None):
        raise TypeError("color_by must be a name; an array or a field is given as values")
    geometry = [
        (parts_of(thing), indices(thing.faces, "faces") if isinstance(thing, Mesh) else None)
        for thing in scene
        if isinstance(thing, Mesh | Cloud)
    ]
    has_field = any(isinstance(thing, Field) for thing in scene)
    if not has_field and (level is not None or box is not None):
        raise ValueError("only a field has a level or a box, and there is none")
    axis = color_by if has_field and color_by in ("x", "y", "z") else None
    if not (geometry or axis or color_by in (None, "none")):
        raise ValueError(f"nothing here has {color_by!r} to colour by; pass a field as values")
    models = iter(_nearfield.Layer.of_geometry(geometry, color_by, *on) if geometry else [])

    def layer(thing: _Thing) -> _nearfield.Layer:
        if isinstance(thing, MeshIndex):
            return _nearfield.Layer.of_index(thing._index)
        if not isinstance(thing, Field):
            return next(models)
        field = thing._field.on(on)
        plain = _nearfield.Layer.of_field(field, level, box)
        return plain if axis is None else _painted(plain, thing, axis, Expression(axis))

    return [layer(thing) for thing in scene]


def _painted(
    layer: _nearfield.Layer, thing: _Thing, label: str, values: Field | ArrayLike
) -> _nearfield.Layer:
    if isinstance(values, Field):
        if isinstance(thing, Field):
            return layer.with_field(label, values._field)
        if isinstance(thing, MeshIndex):
            raise TypeError("a MeshIndex keeps no vertices for a field to colour; pass the Mesh")
        values = values(thing.vertices if isinstance(thing, Mesh) else thing.points)
    numbers = scalars(values, "values", 1)
    if isinstance(thing, Mesh) and len(numbers) == len(thing.vertices):
        return layer.with_values(label, numbers, indices(thing.faces, "faces"))
    if isinstance(thing, Mesh) and len(numbers) != len(thing.faces):
        raise ValueError(
            f"values must have {len(thing.vertices)} entries, one for each vertex, "
            f"or {len(thing.faces)}, one for each face, not {len(numbers)}"
        )
    return layer.with_values(label, numbers, None)
