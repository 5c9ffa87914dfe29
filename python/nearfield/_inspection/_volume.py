"""Cut and fill between two states of the ground."""

import operator
import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._parts import Choice, Patterns
from ._call import Path, Shape, as_shape, as_transform, result, run
from ._polygon import Outline, as_polygon


@dataclass(frozen=True, eq=False)
class Volume:
    """The volumes, the areas in plan, and a raster of the differences."""

    fill: float
    """The volume by which the ground has risen."""
    cut: float
    """The volume by which it has sunk, which is positive too."""
    net: float
    """The fill less the cut."""
    uncertainty: float
    """Half the width of the 95% interval of each of the three."""
    area: float
    """The area that both epochs cover, over which they were compared."""
    fill_area: float
    """The part of that area which counts as fill."""
    cut_area: float
    """The part which counts as cut."""
    only_before: float
    """The area that only the first epoch covers."""
    only_after: float
    """The area that only the second epoch covers."""
    unseen: float | None
    """The area of the polygon that neither covers, if there is a polygon."""
    difference: NDArray[np.float64]
    """(rows, columns) Each cell's mean of after less before, or NaN. Row 0 is the northernmost."""
    significant: NDArray[np.bool_]
    """(rows, columns) Whether a cell counts as cut or fill."""
    north_west: tuple[float, float]
    """The x and y of the raster's outer corner."""
    cell: float
    """The side of its cells."""
    skipped: int
    """The points of both epochs that are withheld or not finite."""
    outliers: int
    """The points that were left out as they stand far above or below their surroundings."""
    unit: str | None = None
    """The unit of the lengths, if an input declares one. Areas and volumes are in its powers."""
    tessellation: float | None = None
    """The farthest that a triangle lies from its curved face, if an input has any."""


def volume(
    before: Shape,
    after: Shape,
    cell: float | None = None,
    *,
    polygon: Outline | None = None,
    registration_error: float = 0.0,
    classes: Iterable[int] | None = None,
    transform: ArrayLike | None = None,
    output: Path | None = None,
    report: Path | None = None,
    overwrite: bool = False,
    parts: Patterns = None,
    skip_parts: Patterns = None,
    before_parts: Patterns = None,
    after_parts: Patterns = None,
    tessellation: float | str | None = None,
    unit: str | None = None,
    override_units: str | None = None,
    allow_degrees: bool = False,
    threads: int | None = None,
) -> Volume:
    """Measure cut and fill between two clouds, meshes or rasters, with z up.

    Only significant change counts: what exceeds the noise and 1.96 times ``registration_error``.
    ``polygon`` limits the volumes to a region, and takes what :func:`filter` takes. ``cell`` is
    that of the raster, and does not change the volumes. ``classes`` chooses the LAS classes of
    clouds that are given as paths, and ``transform`` is a 4 x 4 matrix that moves ``after``.
    ``output`` names a GeoTIFF to write, and ``report`` an HTML file. If the epochs share no
    ground, ``ValueError`` is raised.

    ``parts``, ``skip_parts``, ``tessellation``, ``unit``, ``override_units`` and ``allow_degrees``
    are as for :func:`distance`. ``before_parts`` and ``after_parts`` take the place of ``parts``
    for one epoch, so that two surfaces of one file can be compared.
    """
    chosen = None if classes is None else [operator.index(own) for own in classes]
    if any(own not in range(256) for own in chosen or []):
        raise ValueError(f"classes must be from 0 to 255, not {chosen}")
    keywords = {
        "cell": cell,
        "polygon": as_polygon(polygon),
        "registration_error": registration_error,
        "classes": chosen,
        "transform": as_transform(transform),
        "output": None if output is None else os.fspath(output),
        "parts": parts,
        "skip_parts": skip_parts,
        "before_parts": list(Choice.of(before_parts, None, None).parts),
        "after_parts": list(Choice.of(after_parts, None, None).parts),
        "tessellation": tessellation,
        "unit": unit,
        "override_units": override_units,
        "allow_degrees": allow_degrees,
    }
    inputs = {
        "before": as_shape(before, "before", "auto"),
        "after": as_shape(after, "after", "auto"),
    }
    found = run("volume", inputs, keywords, "cpu", threads, report, overwrite)
    bands = {
        name: found[name].reshape(-1, found["columns"]) for name in ("difference", "significant")
    }
    return result(Volume, found, **bands)
