"""Distances to a reference, judged against a tolerance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _nearfield
from .._devices import Device
from .._mesh import Sign
from .._numbers import optional_positive, optional_real, real, several
from ._call import Call, Path, Points, Shape
from ._summary import Check, Statistics


@dataclass(frozen=True, eq=False)
class Deviation:
    """The distances of a cloud from its reference, and their summary."""

    distance: NDArray[np.float64]
    """(n,) NaN where it was not measured."""
    statistics: Statistics
    check: Check | None
    """The verdict, if there is a tolerance."""
    skipped: int
    """The points that are not finite."""
    beyond: int
    """The points beyond the cut-off."""
    boundary: int
    """The points that were left out as their closest point is on a free edge."""
    sign: str
    """The rule that gave the signs."""
    device: str
    sign_summary: str = ""
    """How the signs were decided, in one line for people."""


def _limits(tolerance: float | tuple[float, float] | None) -> float | tuple[float, ...] | None:
    if not np.iterable(tolerance):
        return optional_real(tolerance, "tolerance")
    ends = several(tolerance, "tolerance", "one number, or a lower and an upper limit", 2)
    return tuple(real(end, "tolerance") for end in ends)


def deviation_settings(
    tolerance: float | tuple[float, float] | None,
    require: float | None,
    max_distance: float | None,
    exclude_boundary: bool,
    sign: Sign,
    flip: bool,
    plane: int | None,
) -> dict[str, Any]:
    return {
        "tolerance": _limits(tolerance),
        "require": optional_real(require, "require"),
        "max_distance": optional_real(max_distance, "max_distance"),
        "exclude_boundary": bool(exclude_boundary),
        "sign": sign,
        "flip": bool(flip),
        "plane": optional_positive(plane, "plane"),
    }


def distance(
    cloud: Points,
    reference: Shape,
    *,
    tolerance: float | tuple[float, float] | None = None,
    require: float | None = None,
    max_distance: float | None = None,
    exclude_boundary: bool = False,
    sign: Sign = "auto",
    flip: bool = False,
    plane: int | None = None,
    report: Path | None = None,
    overwrite: bool = False,
    device: Device = "auto",
    threads: int | None = None,
) -> Deviation:
    """Measure ``cloud`` against a mesh or a cloud, and sum the distances up.

    ``tolerance`` is one number t for -t to t, or a lower and an upper limit. ``require`` is the
    share that must be within it, from 0 to 1. A point beyond ``max_distance`` is never within.
    ``exclude_boundary`` leaves out the points whose closest point is on a free edge. ``sign`` and
    ``plane`` are as for the indexes' ``distance``. ``report`` names an HTML file to write.
    """
    call = Call("distance", device, threads, report, overwrite)
    settings = deviation_settings(
        tolerance, require, max_distance, exclude_boundary, sign, flip, plane
    )
    inputs = call.points(cloud, "cloud"), call.index(reference, "reference")
    return Deviation(**call.finish(_nearfield.distance(*inputs, settings, call.reports), settings))
