"""From a raw scan to a verdict on a part, an assembly or a building."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arrays import coordinates
from .._devices import Device
from .._parts import Patterns
from ._align import Alignment, alignment
from ._call import Path, Points, Shape, as_scan, as_shape, as_transform, result, run
from ._summary import Statistics


@dataclass(frozen=True)
class Defect:
    """A connected region whose deviation, with the noise averaged out, exceeds the tolerance."""

    worst: float
    """Its greatest deviation. Positive is excess material."""
    place: tuple[float, float, float]
    """Where that is on the model."""
    area: float
    """The area of the model that it takes."""
    part: str
    """The name of the model's part that it is on."""
    part_index: int = 0
    """Its place in :attr:`Inspection.parts`, as several may share a name."""


@dataclass(frozen=True)
class PartSummary:
    """A part of the model. One that names no parts is a single part, called as its file is."""

    name: str
    """Its name in the model."""
    status: str
    """``"within"``; ``"out"`` if it has a defect; ``"missing"`` if a scanner saw through its place;
    or ``"unseen"``."""
    coverage: float
    """The share of its outer area that was seen."""
    median: float
    """Of its points' deviations. For a displaced part, of those on the side that has most."""
    worst: float
    """Its greatest deviation, with the noise averaged out."""
    points: int = 0
    """The points that were measured against it."""
    # `Any` stands for None, so that a reader who knows that a part is displaced need not check.
    offset: tuple[float, float, float] | Any = None
    """From its place in the model to where it was found; None unless it is displaced as a whole."""
    type: str | None = None
    """The type of an IFC element."""
    guid: str | None = None
    """The GUID of an IFC element."""
    storey: str | None = None
    """The storey of an IFC element."""


@dataclass(frozen=True, eq=False)
class Inspection:
    """What a scan shows of a part. Lengths are in the model's unit."""

    verdict: Literal["passed", "failed", "incomplete"]
    """``"failed"`` with a defect or a missing part, else ``"incomplete"`` if too little is seen
    or a part seems to be absent."""
    coverage: float
    """The share of the model's outer area that was seen."""
    defects: list[Defect]
    """Worst first."""
    parts: list[PartSummary]
    """What was found of each part of the model."""
    transform: NDArray[np.float64]
    """(4, 4) From the scan to the model as they are stored, with any change of unit."""
    scale: float
    """The factor by which the scan was found to be in another unit, or 1."""
    alignment: Alignment | None
    """How well the scan was aligned, if it was."""
    distance: NDArray[np.float64]
    """(n,) Each point's deviation from its own side; NaN for one that is not of the model."""
    statistics: Statistics
    """Of those deviations, noise included."""
    tolerance: tuple[float, float]
    """The lower and the upper limit of a deviation."""
    noise: float
    """The standard deviation of the scanner's noise."""
    ignored: int
    """The points that are not of the model, such as those of a table or a clamp."""
    skipped: int
    """The points that are withheld or not finite."""
    device: str
    """The device that did most of the work."""
    unit: str | None
    """The unit of the lengths, if an input declares one."""
    subject: Literal["object", "building"] = "object"
    """What the scan was taken to be of."""
    tessellation: float | None = None
    """The farthest that a triangle of the model lies from its curved face, if it has any."""


def inspect(
    scan: Points,
    model: Shape,
    tolerance: float | tuple[float, float] | str,
    transform: ArrayLike | None = None,
    align: bool = True,
    coverage: float | None = None,
    viewpoint: ArrayLike | None = None,
    *,
    subject: Literal["object", "building"] | None = None,
    table: Path | None = None,
    report: Path | None = None,
    title: str | None = None,
    section: str | Sequence[str] = (),
    overwrite: bool = False,
    parts: Patterns = None,
    skip_parts: Patterns = None,
    tessellation: float | str | None = None,
    unit: str | None = None,
    override_units: str | None = None,
    allow_degrees: bool = False,
    device: Device = "auto",
    threads: int | None = None,
) -> Inspection:
    """Align ``scan`` with the mesh ``model``, set aside what is not of it, and judge the rest.

    ``tolerance`` is one number t for -t to t, a lower and an upper limit, or text with a unit such
    as ``"0.1mm"``. ``coverage`` is the share of the model that must be seen: by default 0.45,
    or 0.3 of a building. ``transform`` is a 4 x 4 start for the alignment, or with ``align=False``
    the pose itself. ``viewpoint`` is where the scanner stood in the scan's coordinates, or several
    such places. Without any, here or in the scan's file, no part is found to be missing.

    If the ``subject`` is ``"building"``, furniture and people are set aside. That is the default
    for IFC, and for a model of several parts that is scanned from within.

    ``table`` names a CSV file to write, with a row for each part. ``report`` names an HTML file,
    with a ``title`` and a magnified ``section`` through each plane such as ``"x=10"``. ``parts``,
    ``skip_parts``, ``tessellation``, ``unit``, ``override_units`` and ``allow_degrees`` are as for
    :func:`distance`.

    A scan that fits the model in no pose, or whose noise is too great for the tolerance, raises
    ``ValueError``.
    """
    keywords = {
        "tolerance": tolerance,
        "transform": as_transform(transform),
        "align": bool(align),
        "coverage": coverage,
        "viewpoint": [] if viewpoint is None else coordinates(viewpoint, "viewpoint").tolist(),
        "subject": subject,
        "table": None if table is None else os.fspath(table),
        "title": title,
        "section": [section] if isinstance(section, str) else list(section),
        "parts": parts,
        "skip_parts": skip_parts,
        "tessellation": tessellation,
        "unit": unit,
        "override_units": override_units,
        "allow_degrees": allow_degrees,
    }
    inputs = {"scan": as_scan(scan, "scan"), "model": as_shape(model, "model", device)}
    found = run("inspect", inputs, keywords, device, threads, report, overwrite)
    return result(
        Inspection,
        found,
        defects=[Defect(**defect) for defect in found["defects"]],
        parts=[PartSummary(**part) for part in found["parts"]],
        alignment=found["alignment"] and alignment(found["alignment"]),
    )
