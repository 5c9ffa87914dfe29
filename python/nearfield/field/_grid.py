"""Values on a regular grid: as a field, in files, and their surface."""

import os
import warnings

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _nearfield
from .._arrays import scalars
from .._devices import Device, placement
from .._geometry import FileWarning, Mesh
from .._numbers import real
from ._base import Field
from ._layout import layout


class Grid(Field):
    """A copy of ``values``, whose ``[i, j, k]`` lies at ``origin + spacing * (i, j, k)``.

    It is trilinear between the samples. Beyond them, it is the value at the nearest point of their
    box plus the distance to that. ``spacing`` is one number or three.
    """

    def __init__(
        self,
        values: ArrayLike,
        origin: ArrayLike,
        spacing: ArrayLike,
        *,
        device: Device = "auto",
        threads: int | None = None,
    ) -> None:
        array = scalars(values, "values", 3)
        self._hold(_nearfield.Grid(array, layout(origin, spacing, array.shape)), device, threads)

    def _hold(self, grid: _nearfield.Grid, device: Device, threads: int | None) -> None:
        self._grid = grid
        self._field = _nearfield.Field.of_grid(grid, placement(device, threads))

    @classmethod
    def read(
        cls, path: str | os.PathLike[str], *, device: Device = "auto", threads: int | None = None
    ) -> "Grid":
        """Read NPY, NPZ or VTI. What is assumed gives a :class:`nearfield.FileWarning`."""
        grid = cls.__new__(cls)
        grid._hold(_nearfield.Grid.read(path), device, threads)
        for message in grid._grid.warnings():
            warnings.warn(message, FileWarning, stacklevel=2)
        return grid

    def write(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write .npz, .vti, or .npy with its layout in a JSON file beside it.

        An existing file raises ``FileExistsError`` unless ``overwrite`` is true.
        """
        self._grid.write(path, overwrite)

    @property
    def values(self) -> NDArray[np.float64]:
        """A read-only view of the values."""
        return self._grid.values().reshape(self._grid.layout()[2])

    @property
    def origin(self) -> NDArray[np.float64]:
        """(3,) The position of the first sample."""
        return np.array(self._grid.layout()[0])

    @property
    def spacing(self) -> NDArray[np.float64]:
        """(3,) The step along each axis."""
        return np.array(self._grid.layout()[1])


def marching_cubes(
    values: ArrayLike,
    level: float = 0,
    origin: ArrayLike = (0, 0, 0),
    spacing: ArrayLike = 1,
    *,
    cap: bool = False,
    device: Device = "auto",
    threads: int | None = None,
) -> Mesh:
    """The surface of a 3-D array at a level, as an indexed mesh that faces the higher values.

    ``values[i, j, k]`` lies at ``origin + spacing * (i, j, k)``, and ``spacing`` is one number or
    three. A value on the level counts as higher. NaN is unknown, and makes no surface.
    ``cap`` closes the surface where it meets
    the faces of the grid. A float64 array in C order is read in place, and any other is converted.

    Every device gives the same mesh, and ``"auto"`` is the CPU. A level with no surface raises
    ``ValueError``, which gives the range of the values.
    """
    array = scalars(values, "values", 3)
    on = placement(device, threads)
    grid = layout(origin, spacing, array.shape)
    return Mesh(**_nearfield.marching_cubes(array, grid, real(level, "level"), bool(cap), *on))
