"""How far two shapes are from each other, both ways."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._devices import Device
from .._parts import Patterns
from ._call import Path, Shape, as_shape, default, result, run
from ._summary import Statistics


@dataclass(frozen=True, eq=False)
class Comparison:
    """The unsigned distances between two shapes."""

    hausdorff: float
    """The highest distance of a point of either shape from the other."""
    hausdorff_bound: float
    """What the true value cannot exceed. It differs only for meshes, mostly by a millionth."""
    chamfer: float
    """The mean of the two mean distances, which are not squared."""
    f_score: float
    """The harmonic mean of precision and recall."""
    precision: float
    """The share of ``a`` within the threshold of ``b``."""
    recall: float
    """The share of ``b`` within the threshold of ``a``."""
    threshold: float
    """The distance that precision and recall were judged by."""
    a_to_b: Statistics
    """Of the distances from ``a`` to ``b``."""
    b_to_a: Statistics
    """Of the distances from ``b`` to ``a``."""
    farthest: NDArray[np.float64]
    """(2, 3) The point of ``a`` that is farthest from ``b``, and the reverse."""
    skipped: tuple[int, int]
    """The points of each that are withheld or not finite."""
    device: str
    """The device that did most of the work."""
    unit: str | None = None
    """The unit of the lengths, if an input declares one."""
    tessellation: float | None = None
    """The farthest that a triangle lies from its curved face, if an input has any."""


def compare(
    a: Shape,
    b: Shape,
    *,
    threshold: float | None = None,
    samples: int = default("compare", "samples"),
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
) -> Comparison:
    """Measure two meshes or clouds against each other.

    A cloud is measured at its points. A mesh is measured at ``samples`` points that are spread
    over its area, and at its farthest point, which is searched for. ``threshold`` defaults to 1%
    of the diagonal of the box around ``b``. ``report`` names an HTML file to write.

    ``parts``, ``skip_parts``, ``tessellation``, ``unit``, ``override_units`` and ``allow_degrees``
    are as for :func:`distance`.
    """
    keywords = {
        "threshold": threshold,
        "samples": samples,
        "parts": parts,
        "skip_parts": skip_parts,
        "tessellation": tessellation,
        "unit": unit,
        "override_units": override_units,
        "allow_degrees": allow_degrees,
    }
    inputs = {"a": as_shape(a, "a", device), "b": as_shape(b, "b", device)}
    found = run("compare", inputs, keywords, device, threads, report, overwrite)
    there, back = found["a_to_b"], found["b_to_a"]
    return result(
        Comparison,
        found,
        a_to_b=there["statistics"],
        b_to_a=back["statistics"],
        farthest=np.array([there["farthest"], back["farthest"]]),
        skipped=(there["skipped"], back["skipped"]),
    )
