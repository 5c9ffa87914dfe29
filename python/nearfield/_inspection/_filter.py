"""Drops the points of a cloud that are unwanted."""

import os
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from .._arrays import coordinates
from .._devices import Device
from .._geometry import Cloud, Mesh
from .._parts import Patterns
from .._reading import read
from .._shapes import native
from ._call import Points, Shape, as_points, as_shape, default, result, run


class Fate(IntEnum):
    """Whether a point is kept, or else which test dropped it."""

    KEPT = 0
    NOT_FINITE = 1
    FAR = 2
    NEAR = 3
    DUPLICATE = 4
    OUTLIER = 5
    ISOLATED = 6
    THINNED = 7


@dataclass(frozen=True, eq=False)
class Filtered:
    """Which points pass a filter."""

    keep: NDArray[np.bool_]
    """(n,) Whether each passed every test."""
    fate: NDArray[np.uint8]
    """(n,) The :class:`Fate` of each."""
    outlier_threshold: float | None
    """The mean distance to its neighbours above which a point was an outlier."""
    device: str
    _cloud: Cloud = field(repr=False)
    unit: str | None = None
    """The unit of the lengths, if an input declares one."""
    tessellation: float | None = None
    """The farthest that a triangle lies from its curved face, if an input has any."""

    @property
    def kept(self) -> Cloud:
        """A copy of the points that passed, with their attributes."""
        return self._rows(self.keep)

    @property
    def rejected(self) -> Cloud:
        """A copy of the others."""
        return self._rows(~self.keep)

    def _rows(self, chosen: NDArray[np.bool_]) -> Cloud:
        cloud = self._cloud
        attributes = {name: np.asarray(values)[chosen] for name, values in cloud.attributes.items()}
        return replace(cloud, points=cloud.points[chosen], attributes=attributes)


def filter(
    cloud: Points,
    reference: Shape | None = None,
    *,
    within: float | None = None,
    beyond: float | None = None,
    duplicates: bool = False,
    outliers: bool = False,
    k: int = default("filter", "k"),
    sigma: float = default("filter", "sigma"),
    radius: float | None = None,
    min_neighbors: int = default("filter", "min_neighbors"),
    thin: float | None = None,
    parts: Patterns = None,
    skip_parts: Patterns = None,
    tessellation: float | str | None = None,
    unit: str | None = None,
    override_units: str | None = None,
    allow_degrees: bool = False,
    device: Device = "auto",
    threads: int | None = None,
) -> Filtered:
    """Decide which points to keep. Each test sees only what the earlier ones have kept.

    ``within`` keeps the points at most that far from ``reference``, and ``beyond`` those that are
    farther. ``duplicates`` keeps the first of the points at one place. ``outliers`` drops those
    whose mean distance to their ``k`` nearest others lies ``sigma`` standard deviations above the
    mean of all. ``radius`` drops those with fewer than ``min_neighbors`` others within it. ``thin``
    drops each point that is nearer than that to an earlier one that is kept.

    ``parts``, ``skip_parts``, ``tessellation``, ``unit``, ``override_units`` and ``allow_degrees``
    are as for :func:`distance`.
    """
    keywords = {
        "within": within,
        "beyond": beyond,
        "duplicates": duplicates,
        "outliers": bool(outliers),
        "k": k,
        "sigma": sigma,
        "radius": radius,
        "min_neighbors": min_neighbors,
        "thin": thin,
        "parts": parts,
        "skip_parts": skip_parts,
        "tessellation": tessellation,
        "unit": unit,
        "override_units": override_units,
        "allow_degrees": allow_degrees,
    }
    # The result holds the whole cloud with its attributes, so a file is read here.
    path = cloud if isinstance(cloud, str | os.PathLike) else None
    given = cloud
    if path is not None and reference is None:
        given = read(path, parts=parts, skip_parts=skip_parts, tessellation=tessellation)
        keywords |= {"parts": None, "skip_parts": None}
    elif path is not None:
        given = read(path, tessellation=tessellation)
    inputs = {"cloud": as_points(given, "cloud")._replace(path=path)}
    if reference is not None:
        inputs["reference"] = as_shape(reference, "reference", device)
    whole = Cloud(inputs["cloud"].data)
    if isinstance(shape := native(given), Cloud | Mesh):
        stored = coordinates(shape.vertices if isinstance(shape, Mesh) else shape.points, "cloud")
        whole = Cloud(stored, shape.attributes, shape.crs, shape.metadata)
    found = run("filter", inputs, keywords, device, threads)
    return result(Filtered, found, keep=found["fate"] == Fate.KEPT.value, _cloud=whole)
