"""The change between two scans of one place, along its normals."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arrays import optional_vector
from .._cloud import CloudIndex
from .._devices import Device
from ._call import Path, Points, as_cloud, as_points, result, run
from ._summary import Statistics


@dataclass(frozen=True, eq=False)
class Change:
    """One row a core point, with NaN where a value could not be measured."""

    distance: NDArray[np.float64]
    """(n,) The mean position along the normal after, less that before."""
    level_of_detection: NDArray[np.float64]
    """(n,) 1.96 (sqrt(s1^2 / n1 + s2^2 / n2) + the registration error)."""
    significant: NDArray[np.bool_]
    """(n,) Whether the distance's magnitude exceeds that level."""
    spread: NDArray[np.float64]
    """(n, 2) The standard deviations s1 and s2 along the normal, with n - 1 in the divisor."""
    count: NDArray[np.int64]
    """(n, 2) The points n1 and n2 in the cylinder, before and after."""
    normal: NDArray[np.float64]
    """(n, 3) The unit normal."""
    statistics: Statistics
    """Of the distances."""
    skipped: int
    """The core points that are withheld or not finite."""
    degenerate: int
    """The core points that have no normal."""
    beyond: int
    """The core points whose cylinder holds no point of one epoch."""
    normal_radius: list[float]
    """The radii that were used for the normals."""
    cylinder_radius: float
    """The radius that was used for the cylinders."""
    max_distance: float
    """How far the cylinders reached to either side."""
    device: str
    """The device that did most of the work."""
    unit: str | None = None
    """The unit of the lengths, if an input declares one."""
    farther: int = 0
    """The core points that were measured beyond ``max_distance``, as none was given."""
    cell: float | None = None
    """The size of the cells, if there is a raster or a report."""


def change(
    before: Points | CloudIndex,
    after: Points | CloudIndex,
    core: Points | None = None,
    *,
    normal_radius: float | Sequence[float] | None = None,
    cylinder_radius: float | None = None,
    max_distance: float | None = None,
    registration_error: float = 0.0,
    viewpoint: ArrayLike | None = None,
    axis: ArrayLike | None = None,
    output: Path | None = None,
    cell: float | None = None,
    report: Path | None = None,
    overwrite: bool = False,
    unit: str | None = None,
    override_units: str | None = None,
    allow_degrees: bool = False,
    device: Device = "auto",
    threads: int | None = None,
) -> Change:
    """Measure the change by M3C2 at the ``core`` points, or else at every point of ``before``.

    A normal is fitted to ``before`` within ``normal_radius``; of several radii, within the most
    planar. It points towards ``viewpoint`` or along ``axis``: by default towards
    the scanner, if the file says where that stood, and else to one side of each surface, as for
    :meth:`CloudIndex.normals`. Both epochs are
    gathered in a cylinder of ``cylinder_radius`` along it, which reaches ``max_distance`` to either
    side. Sizes are radii, not diameters, and default to what suits the points' spacing.
    Unless ``max_distance`` is given, a core point that finds nothing of ``after`` looks farther.
    If no core point can be measured, ``ValueError`` is raised.

    ``output`` names a GeoTIFF (``.tif``) of the change in plan, with cells of the size ``cell``.
    ``report`` names an HTML file to write.

    ``unit``, ``override_units`` and ``allow_degrees`` are as for :func:`distance`.
    """
    keywords = {
        "normal_radius": normal_radius,
        "cylinder_radius": cylinder_radius,
        "max_distance": max_distance,
        "registration_error": registration_error,
        "viewpoint": optional_vector(viewpoint, "viewpoint"),
        "axis": optional_vector(axis, "axis"),
        "output": None if output is None else os.fspath(output),
        "cell": cell,
        "unit": unit,
        "override_units": override_units,
        "allow_degrees": allow_degrees,
    }
    inputs = {
        "before": as_cloud(before, "before", device),
        "after": as_cloud(after, "after", device),
    }
    if core is not None:
        inputs["core"] = as_points(core, "core")
    return result(Change, run("change", inputs, keywords, device, threads, report, overwrite))
