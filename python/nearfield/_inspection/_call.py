"""What the jobs do alike with their inputs, their warnings and their report."""

import os
import warnings
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _nearfield
from .._arrays import coordinates
from .._cloud import CloudIndex
from .._devices import Device
from .._geometry import Cloud, Mesh
from .._mesh import MeshIndex
from .._numbers import optional_positive
from .._reading import read
from .._shapes import PointsLike, native
from ._summary import Check, Statistics

Path: TypeAlias = str | os.PathLike[str]
Points: TypeAlias = PointsLike | Path
Shape: TypeAlias = Points | MeshIndex | CloudIndex


class InspectionWarning(UserWarning):
    """A result needs a second look."""


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


class Call:
    """One call of a job, with the report that it may write."""

    def __init__(
        self,
        job: str,
        device: Device,
        threads: int | None,
        report: Path | None = None,
        overwrite: bool = False,
    ) -> None:
        self.on = device, optional_positive(threads, "threads")
        self.reports = report is not None
        self._job, self._report, self._overwrite = job, report, bool(overwrite)
        self._files: list[tuple[str, Path]] = []
        self._arguments: list[str] = []
        self._systems: list[tuple[str, str]] = []
        if report is not None:
            _nearfield.Report.check_path(report, self._overwrite)

    def load(self, given: Any, name: str) -> Any:
        """The content of a file, or else what was given. The report names it."""
        spelt = repr(os.fspath(given)) if _is_path(given) else name
        self._arguments.append(f"{name}={spelt}")
        if _is_path(given):
            self._files.append((name.capitalize(), given))
            given = read(given)
        if isinstance(given, Cloud | Mesh) and isinstance(given.crs, str):
            self._systems.append((name, given.crs))
        return given

    def points(self, given: Points, name: str) -> NDArray[Any]:
        """The points of a cloud, or the vertices of a mesh."""
        return points_of(self.load(given, name), name)

    def index(self, given: Shape, name: str) -> _nearfield.MeshIndex | _nearfield.CloudIndex:
        """A mesh if it has faces, and otherwise a cloud."""
        shape = native(self.load(given, name))
        if isinstance(shape, Mesh):
            shape = MeshIndex(shape, device=self.on[0], threads=self.on[1])
        if isinstance(shape, MeshIndex):
            self._check_device(shape, name)
            return shape._index
        return self._cloud(shape, name)

    def cloud(self, given: Points | CloudIndex, name: str) -> _nearfield.CloudIndex:
        return self._cloud(self.load(given, name), name)

    def _cloud(self, shape: Any, name: str) -> _nearfield.CloudIndex:
        if not isinstance(shape, CloudIndex):
            return _nearfield.CloudIndex([points_of(shape, name)], *self.on)
        self._check_device(shape, name)
        return shape._index

    def _check_device(self, index: MeshIndex | CloudIndex, name: str) -> None:
        asked, own = self.on[0], index._asked[0]
        if asked not in ("auto", own):
            raise ValueError(f"{name} is an index for the device {own!r}, not {asked!r}")

    def finish(self, found: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
        """Gives the warnings, writes the report, and returns the fields of the result."""
        doubts = [
            f"`{name}` is in {both[0]}, but `{other}` is in {both[1]}; nothing is reprojected"
            for (name, own), (other, theirs) in pairwise(self._systems)
            if (both := _nearfield.differing_systems(own, theirs))
        ]
        for message in doubts + found.pop("warnings"):
            warnings.warn(message, InspectionWarning, stacklevel=3)
        if (page := found.pop("report", None)) is not None and self._report is not None:
            for message in doubts:
                page = page.warning(message)
            chosen = [f"{key}={value!r}" for key, value in settings.items() if value is not None]
            command = f"nearfield.{self._job}({', '.join(self._arguments + chosen)})"
            page.write((self._report, self._overwrite), self._files, command, *self.on)
        for key, value in found.items():
            if isinstance(value, _nearfield.Statistics):
                found[key] = Statistics._of(value)
        if found.get("check") is not None:
            found["check"] = Check(**found["check"])
        return found


def points_of(shape: Any, name: str) -> NDArray[Any]:
    if isinstance(shape, tuple) and len(shape) == 2 and np.ndim(shape[1]) == 2:
        raise TypeError(f"{name} must be points or a Mesh; pass Mesh(vertices, faces), not a pair")
    return coordinates(shape, name)
