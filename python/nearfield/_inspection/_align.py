"""Moves a cloud onto a mesh or another cloud."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arrays import coordinates
from .._devices import Device
from .._geometry import Cloud
from .._parts import Patterns
from ._call import Points, Shape, as_scan, as_shape, as_transform, default, result, run


@dataclass(frozen=True, eq=False)
class Alignment:
    """The motion that lays a cloud on its reference, and how well."""

    transform: NDArray[np.float64]
    """(4, 4) From the cloud to the reference, the start included. It multiplies (x, y, z, 1) as
    stored, and so converts between their units too."""
    rms: float
    """Of the inliers' distances. On a cloud, they include the gaps between its points."""
    converged: bool
    """Whether the steps came to rest, at a pose that fits."""
    count: int
    """The points that were fitted. Those of a table are not, nor all those of a scanner's lines."""
    inliers: int
    """Those within ``inlier_distance`` of the reference, and not beyond its free edges."""
    inlier_distance: float
    """The limit of the noise that was found: seven times the inliers' median distance."""
    iterations: int
    """The steps of the last stage."""
    free: list[tuple[str, tuple[float, float, float]]]
    """The motions that the shape leaves open: ``"slide"`` or ``"turn"``, with a direction."""
    device: str
    """The device that did most of the work."""
    unit: str | None = None
    """The unit of the lengths, if an input declares one."""
    tessellation: float | None = None
    """The farthest that a triangle lies from its curved face, if an input has any."""

    def apply(self, points: ArrayLike) -> NDArray[np.float64]:
        """(n, 3) Where some points go, to the same bits as the commands move them."""
        stored = points.points if isinstance(points, Cloud) else points
        x, y, z = coordinates(stored, "points").T[..., np.newaxis]
        along_x, along_y, along_z, shift = self.transform[:3].T
        return np.asarray(x * along_x + y * along_y + z * along_z + shift, np.float64)


def align(
    cloud: Points,
    reference: Shape,
    transform: ArrayLike | None = None,
    *,
    max_distance: float | None = None,
    samples: int = default("align", "samples"),
    iterations: int = default("align", "iterations"),
    parts: Patterns = None,
    skip_parts: Patterns = None,
    tessellation: float | str | None = None,
    unit: str | None = None,
    override_units: str | None = None,
    allow_degrees: bool = False,
    device: Device = "auto",
    threads: int | None = None,
) -> Alignment:
    """Find the rigid motion that lays ``cloud`` on ``reference``, by robust point-to-plane ICP.

    ``transform`` is a 4 x 4 start. With none, a coarse search finds one; ``numpy.eye(4)`` starts
    from where the cloud lies. Points farther than ``max_distance`` never count. At most
    ``samples`` points are fitted, in stages of at most ``iterations`` steps.

    A fit that did not converge, or a shape that leaves a motion free, gives an
    :class:`InspectionWarning`. Too few points, or no overlap, raise ``ValueError``.

    ``parts``, ``skip_parts``, ``tessellation``, ``unit``, ``override_units`` and ``allow_degrees``
    are as for :func:`distance`.
    """
    keywords = {
        "transform": as_transform(transform),
        "max_distance": max_distance,
        "samples": samples,
        "iterations": iterations,
        "parts": parts,
        "skip_parts": skip_parts,
        "tessellation": tessellation,
        "unit": unit,
        "override_units": override_units,
        "allow_degrees": allow_degrees,
    }
    inputs = {
        "cloud": as_scan(cloud, "cloud"),
        "reference": as_shape(reference, "reference", device),
    }
    return alignment(run("align", inputs, keywords, device, threads))


def alignment(found: dict[str, Any]) -> Alignment:
    return result(Alignment, found, free=[(free["kind"], free["axis"]) for free in found["free"]])
