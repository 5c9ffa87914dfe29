"""Drops the points of a cloud that are unwanted."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arrays import coordinates, scalars
from .._devices import Device
from .._geometry import Cloud, Mesh
from .._parts import Patterns
from .._reading import read
from .._shapes import native
from .._tiles import TileError, as_path
from ._call import Points, Shape, as_points, as_shape, default, result, run
from ._polygon import Outline, as_polygon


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
    OUTSIDE = 8
    MOVING = 9


@dataclass(frozen=True, eq=False)
class Filtered:
    """Which points pass a filter."""

    keep: NDArray[np.bool_]
    """(n,) Whether each passed every test."""
    fate: NDArray[np.uint8]
    """(n,) The :class:`Fate` of each."""
    outlier_threshold: float | None
    """The mean distance to its neighbours above which a point was an outlier, with ``sigma``."""
    device: str
    """The device that did most of the work."""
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
        # This is several times faster than a mask on two axes.
        points = np.compress(chosen, cloud.points, axis=0)
        return replace(cloud, points=points, attributes=attributes)


def filter(
    cloud: Points,
    reference: Shape | None = None,
    *,
    box: ArrayLike | None = None,
    polygon: Outline | None = None,
    within: float | None = None,
    beyond: float | None = None,
    plane: int | None = None,
    moving: float | None = None,
    viewpoint: ArrayLike | None = None,
    duplicates: bool = False,
    outliers: bool = False,
    k: int = default("filter", "k"),
    sigma: float | None = None,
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

    ``box`` keeps the points from a lowest to a highest corner, each of two or three numbers.
    ``polygon`` keeps those inside an outline: a file of GeoJSON, WKT or corners, an (n, 2) array,
    or anything with ``__geo_interface__``.

    ``within`` keeps the points at most that far from ``reference``, and ``beyond`` those that are
    farther. With ``plane`` they measure to a plane through that many nearest points of a cloud.
    ``moving`` drops the points that the reference's scanner saw through, with that much room
    around them. ``viewpoint`` is where it stood, or several such places, if the reference does not
    say. Without a reference, each station of the cloud is held against the others.

    ``duplicates`` keeps the first of the points at one place. ``outliers`` drops those whose mean
    distance to their ``k`` nearest others is far above the usual one around them, and small clumps.
    With ``sigma`` it drops those where it lies that many standard deviations above the mean of all.
    ``radius`` drops those with fewer than ``min_neighbors`` others within it. ``thin`` drops each
    point that is nearer than that to an earlier one that is kept.

    ``parts``, ``skip_parts``, ``tessellation``, ``unit``, ``override_units`` and ``allow_degrees``
    are as for :func:`distance`.
    """
    keywords = {
        "box": None if box is None else _limits(box),
        "polygon": as_polygon(polygon),
        "within": within,
        "beyond": beyond,
        "plane": plane,
        "moving": moving,
        "viewpoint": [] if viewpoint is None else coordinates(viewpoint, "viewpoint").tolist(),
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
    path = as_path(cloud)
    given = cloud
    failed: dict[str, str] = {}
    if path is not None:
        own: dict[str, Any] = {}
        if reference is None:
            own = {"parts": parts, "skip_parts": skip_parts}
            keywords |= dict.fromkeys(own)
        try:
            given = read(path, tessellation=tessellation, **own)
        except TileError as error:
            given, failed = error.result, error.failed
    inputs = {"cloud": as_points(given, "cloud")._replace(path=path)}
    if reference is not None:
        inputs["reference"] = as_shape(reference, "reference", device)
    whole = Cloud(inputs["cloud"].data)
    if isinstance(shape := native(given), Cloud | Mesh):
        stored = coordinates(shape.vertices if isinstance(shape, Mesh) else shape.points, "cloud")
        whole = Cloud(stored, shape.attributes, shape.crs, shape.metadata)
    found = run("filter", inputs, keywords, device, threads)
    found["failed_tiles"] |= failed
    return result(Filtered, found, keep=found["fate"] == Fate.KEPT.value, _cloud=whole)


def _limits(box: ArrayLike) -> list[float]:
    """The lowest corner and then the highest, from two rows or from one."""
    limits = scalars(box, "box", 2 if np.ndim(box) > 1 else 1)
    if limits.ndim == 2 and len(limits) != 2:
        raise ValueError(f"box must be a lowest and a highest corner, not of shape {limits.shape}")
    return [float(limit) for limit in limits.flat]
