"""Takes the outline of a region of the map in the forms that users have it."""

import os
from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import scalars


class Geometry(Protocol):
    """A shape of Shapely, GeoPandas, Fiona or the like."""

    @property
    def __geo_interface__(self) -> Mapping[str, Any]: ...


Outline: TypeAlias = str | os.PathLike[str] | Geometry | Mapping[str, Any] | ArrayLike


def as_polygon(given: Outline | None) -> str | dict[str, Any] | list[list[float]] | None:
    """The keyword ``polygon`` in built-in values: a path, GeoJSON, or a list of corners."""
    shape: Any = getattr(given, "__geo_interface__", given)
    if shape is None:
        return None
    if isinstance(shape, str | os.PathLike):
        return os.fsdecode(shape)
    if isinstance(shape, Mapping):
        return _geometry_of(shape)
    corners = scalars(shape, "polygon", 2)
    if corners.shape[1] not in (2, 3):
        raise ValueError(f"polygon must have the shape (n, 2), not {corners.shape}")
    return [[float(x), float(y)] for x, y in corners[:, :2]]


def _geometry_of(shape: Mapping[str, Any]) -> dict[str, Any]:
    """Without the properties, which may be of any type."""
    keys = ("type", "features", "geometry", "geometries", "coordinates")
    return {key: _built_in(shape[key]) for key in keys if key in shape}


def _built_in(value: Any) -> Any:
    value = getattr(value, "__geo_interface__", value)
    if isinstance(value, Mapping):
        return _geometry_of(value)
    if isinstance(value, list | tuple | np.ndarray):
        return [_built_in(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
