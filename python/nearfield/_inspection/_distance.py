"""Distances to a reference, judged against a tolerance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._devices import Device
from .._mesh import Sign
from .._parts import Patterns
from ._call import Path, Points, Shape, as_points, as_scan, as_shape, result, run, with_faces
from ._summary import Check, Statistics


@dataclass(frozen=True, eq=False)
class Deviation:
    """The distances of a cloud from its reference, and their summary."""

    distance: NDArray[np.float64]
    """(n,) NaN where it was not measured."""
    statistics: Statistics
    """Of the distances that were measured."""
    check: Check | None
    """The verdict, if there is a tolerance."""
    skipped: int
    """The points that are withheld or not finite."""
    beyond: int
    """The points beyond the cut-off."""
    boundary: int
    """The points that were left out as their closest point is on a free edge."""
    sign: str
    """The rule that gave the signs."""
    device: str
    """The device that did most of the work."""
    sign_summary: str = ""
    """How the signs were decided, in one line for people."""
    unit: str | None = None
    """The unit of the lengths, if an input declares one."""
    wrong_side: int = 0
    """The points that are close only to the far side of a thin wall, and so not within."""
    tessellation: float | None = None
    """The farthest that a triangle lies from its curved face, if an input has any."""
    outside: int = 0
    """The points that have no height, as they are over a hole or off the edge."""
    faces: int = 0
    """The faces that the lowest and the highest distance and the verdict cover; none of a cloud."""
    min_at: tuple[float, float, float] | None = None
    """Where a mesh has its lowest distance."""
    max_at: tuple[float, float, float] | None = None
    """Where a mesh has its highest distance."""
    area_share: float | None = None
    """The share of a mesh's area that is within the tolerance: under 1 if any point is not."""


def distance(
    cloud: Points,
    reference: Shape,
    *,
    tolerance: float | tuple[float, float] | str | None = None,
    require: float | None = None,
    max_distance: float | None = None,
    exclude_boundary: bool = False,
    sign: Sign = "auto",
    flip: bool = False,
    vertical: bool = False,
    plane: int | None = None,
    report: Path | None = None,
    overwrite: bool = False,
    parts: Patterns = None,
    skip_parts: Patterns = None,
    tessellation: float | str | None = None,
    unit: str | None = None,
    override_units: str | None = None,
    allow_degrees: bool = False,
    device: Device = "auto",
    threads: int | None = None,
) -> Deviation:
    """Measure ``cloud`` against a mesh or a cloud, and sum the distances up.

    ``tolerance`` is one number t for -t to t, or a lower and an upper limit. ``require`` is the
    share that must be within it, from 0 to 1. A point beyond ``max_distance`` is never within,
    nor is one that is close only to the far side of a thin wall.
    ``exclude_boundary`` leaves out the points whose closest point is on a free edge. ``sign`` and
    ``plane`` are as for the indexes' ``distance``. ``report`` names an HTML file to write.

    A mesh as ``cloud`` has a row for each vertex, but its lowest and highest distance cover its
    faces too, and ``require`` holds for its area as well. Pass its vertices to measure only those.

    ``vertical`` measures heights above a mesh, or above a raster that is given by its path. Of
    several layers, the nearest that faces up counts. A point over a hole or off the edge gets NaN,
    and is never within. If no point is over the reference, ``ValueError`` is raised.

    For a reference that is a path, ``parts``, ``skip_parts`` and ``tessellation`` are as for
    :func:`read`, but with a tolerance, curved faces are cut to a tenth of it by default.

    Lengths are in the cloud's horizontal unit: heights and a reference that are declared in another
    are converted. ``unit`` names that of inputs that declare none, and a ``tolerance`` may carry
    its own, as in ``"0.1mm"``. Degrees raise ``ValueError``, unless ``allow_degrees`` is true.
    ``override_units`` overrules what the inputs declare; ``"m,ft"`` has heights in feet.
    """
    keywords = {
        "tolerance": tolerance,
        "require": require,
        "max_distance": max_distance,
        "exclude_boundary": exclude_boundary,
        "sign": sign,
        "flip": flip,
        "vertical": vertical,
        "plane": plane,
        "parts": parts,
        "skip_parts": skip_parts,
        "tessellation": tessellation,
        "unit": unit,
        "override_units": override_units,
        "allow_degrees": allow_degrees,
    }
    points = as_points(cloud, "cloud") if tolerance is None else as_scan(cloud, "cloud")
    inputs = {
        "cloud": with_faces(points, cloud),
        "reference": as_shape(reference, "reference", device),
    }
    return result(Deviation, run("distance", inputs, keywords, device, threads, report, overwrite))
