"""A mesh from a cloud."""

from numpy.typing import ArrayLike

from .._arrays import coordinates
from .._devices import Device
from .._geometry import Mesh
from ._call import Points, as_scan, run


def reconstruct(
    points: Points,
    spacing: float | None = None,
    *,
    viewpoint: ArrayLike | None = None,
    flip: bool = False,
    unit: str | None = None,
    override_units: str | None = None,
    allow_degrees: bool = False,
    device: Device = "auto",
    threads: int | None = None,
) -> Mesh:
    """Mesh the surfaces that a cloud's points lie on. A cloud with none raises ``ValueError``.

    The mesh keeps both sides of a thin wall, is open where there are no points, and has the
    cloud's coordinates and coordinate system. ``spacing`` is the size of its cells; by default it
    follows from the points' spacing and noise.

    The faces point to the side from which they were seen: towards ``viewpoint``, which is where
    one scanner stood or several, or else towards the cloud's own scanners or along its normals.
    With none of those, they point out of an object, into a room, and up from the ground. ``flip``
    turns them round.

    ``unit``, ``override_units`` and ``allow_degrees`` are as for :func:`distance`.
    """
    keywords = {
        "spacing": spacing,
        "viewpoint": [] if viewpoint is None else coordinates(viewpoint, "viewpoint").tolist(),
        "flip": flip,
        "unit": unit,
        "override_units": override_units,
        "allow_degrees": allow_degrees,
    }
    found = run("reconstruct", {"points": as_scan(points, "points")}, keywords, device, threads)
    return Mesh(**found["mesh"], crs=found["crs"])
