"""The thickness of a solid's walls, or of a room's."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .._devices import Device
from .._geometry import Mesh
from .._parts import Patterns
from .._shapes import native
from .._tiles import as_path
from ._call import Path, as_shape, default, result, run
from ._summary import Check, Statistics


@dataclass(frozen=True, eq=False)
class Thickness:
    """A mesh's walls, with NaN where no sample could be measured."""

    vertex: NDArray[np.float64]
    """(v,) The least of the samples that are nearest to each vertex."""
    face: NDArray[np.float64]
    """(f,) The least of each face's samples."""
    statistics: Statistics
    """By area."""
    check: Check | None
    """The verdict, if there is a minimum."""
    thinnest: tuple[float, float, float]
    """Where the least sample lies."""
    skipped: int
    """The samples that are on no wall: they are buried or stray, or have open space behind."""
    beyond: int
    """The samples that have no thickness, as on a sheet beside a solid."""
    device: str
    """The device that did most of the work."""
    unit: str | None = None
    """The unit of the lengths, if an input declares one."""
    tessellation: float | None = None
    """The farthest that a triangle lies from its curved face, if an input has any."""


def thickness(
    mesh: Mesh | Path,
    method: Literal["ray", "sphere"] = "ray",
    *,
    minimum: float | None = None,
    require: float | None = None,
    samples: int = default("thickness", "samples"),
    angle: float = default("thickness", "angle"),
    flip: bool = False,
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
) -> Thickness:
    """Measure the walls of a solid or a room, cracked or not. A mere sheet raises ``ValueError``.

    ``"ray"`` follows the inward normal until it leaves the solid. ``"sphere"`` gives the diameter
    of the largest ball that touches from inside. A contact less than ``angle`` degrees round
    from there only limits it to the solid's width, so that it does not collapse at edges. Faces
    are sampled at their centroids, and large ones are first cut until there are about ``samples``.
    ``require`` is the share of the area that must reach ``minimum``: by default all. ``flip``
    measures the other side of the faces. ``report`` names an HTML file to write.

    ``parts``, ``skip_parts``, ``tessellation``, ``unit``, ``override_units`` and ``allow_degrees``
    are as for :func:`distance`.
    """
    keywords = {
        "method": method,
        "minimum": minimum,
        "require": require,
        "samples": samples,
        "angle": angle,
        "flip": flip,
        "parts": parts,
        "skip_parts": skip_parts,
        "tessellation": tessellation,
        "unit": unit,
        "override_units": override_units,
        "allow_degrees": allow_degrees,
    }
    if not isinstance(solid := native(mesh), Mesh) and as_path(solid) is None:
        raise TypeError(f"mesh must be a Mesh(vertices, faces), not {type(solid).__name__}")
    inputs = {"mesh": as_shape(solid, "mesh", device)}
    return result(Thickness, run("thickness", inputs, keywords, device, threads, report, overwrite))
