"""What every field can do."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _nearfield
from .._exchange import Exchange
from .._geometry import Mesh
from .._mesh import MeshWarning
from .._numbers import optional_real, real, whole
from .._shapes import PointsLike
from .._tracing import uncompiled
from ._layout import corners, layout, lengths


@dataclass(frozen=True, eq=False)
class Band:
    """The samples of a grid whose values lie near zero."""

    index: NDArray[np.int64]
    """(n, 3) Their places in the grid, in rising order."""
    values: NDArray[np.float64]
    """(n,) Their values."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Points with a field's values."""

    points: NDArray[np.float64]
    """(n, 3) First the points near the surface, and then the uniform ones."""
    values: NDArray[np.float64]
    """(n,) The value at each."""
    near: int
    """How many lie near the surface."""


class Field:
    """A function of position, on a device. Any number of threads may use it, and Ctrl-C stops it.

    A ``device`` that is named and cannot run the field raises ``RuntimeError``. ``threads``
    defaults to one for each core. A ``box`` is (2, 3): its lowest and its highest corner. A result
    that cannot fit in memory raises ``MemoryError``.
    """

    _field: _nearfield.Field

    def __init__(self) -> None:
        raise TypeError("a field of one's own is an Expression, a Grid or a CudaField")

    @uncompiled
    def __call__(self, points: PointsLike) -> NDArray[np.float64]:
        """The value at each of (n, 3) points; NaN at one that is not finite.

        An array of PyTorch, CuPy or JAX gives an array of the same framework, and stays on its GPU.
        """
        values: NDArray[np.float64] = Exchange({"points": points}).answer(self._field.values)
        return values

    def sample(
        self, origin: ArrayLike, spacing: ArrayLike, shape: Sequence[int], band: float | None = None
    ) -> NDArray[np.float64]:
        """A grid whose ``[i, j, k]`` is the value at ``origin + spacing * (i, j, k)``, bit for bit.

        ``spacing`` is one number or three. With ``band``, values are clamped to that distance from
        zero, and blocks that lie beyond it are not evaluated.
        """
        return self._field.sample(layout(origin, spacing, shape), optional_real(band, "band"))

    def sample_band(
        self, origin: ArrayLike, spacing: ArrayLike, shape: Sequence[int], band: float
    ) -> Band:
        """Only the samples within ``band`` of zero, so the whole grid need not fit in memory."""
        return Band(**self._field.sample_band(layout(origin, spacing, shape), real(band, "band")))

    def surface(
        self,
        level: float | None = None,
        *,
        resolution: int | None = None,
        spacing: ArrayLike | None = None,
        shape: Sequence[int] | None = None,
        box: ArrayLike | None = None,
        padding: float | None = None,
        origin: ArrayLike | None = None,
        cap: bool = True,
    ) -> Mesh:
        """The surface at a level, by marching cubes, facing out of the solid.

        The grid covers ``box``, by default :meth:`box` with ``padding``. It has ``resolution``
        samples along its longest side, or cubes of size ``spacing``, or the ``shape``. With none,
        it has a :class:`Grid`'s own samples, or else 256, and more if a mesh has thin walls. With
        ``origin``, ``spacing`` and ``shape`` together, it is that of :meth:`sample`. ``cap``
        closes the surface where it meets the faces of the grid.

        A level with no surface raises ``ValueError``, which gives the field's range. So do walls
        that are too thin for a default grid, with the resolution that they need.
        """
        level, padding = optional_real(level, "level"), optional_real(padding, "padding")
        if origin is None:
            if box is not None and padding is not None:
                raise ValueError("give box or padding, not both")
            fineness = _fineness(resolution, spacing, shape)
            grid, thin = self._field.layout(level, fineness, corners(box), padding)
            if thin is not None:
                warnings.warn(thin, MeshWarning, stacklevel=2)
        elif spacing is None or shape is None:
            raise ValueError("origin needs spacing and shape")
        elif any(other is not None for other in (resolution, box, padding)):
            raise ValueError("origin, spacing and shape leave no resolution, box or padding to set")
        else:
            grid = layout(origin, spacing, shape)
        return Mesh(**self._field.surface(grid, level, bool(cap)))

    def training_samples(
        self,
        count: int,
        seed: int = 0,
        *,
        near: float | None = None,
        spread: float | None = None,
        box: ArrayLike | None = None,
    ) -> Samples:
        """``count`` points with their values. A seed gives the same points on every machine.

        The share ``near`` (0.9) lies around the surface, with the standard deviation ``spread`` on
        each axis (0.5% of the box's diagonal), and starts from the part of it within ``box``. The
        rest is uniform in ``box``.
        """
        count, seed = whole(count, "count"), whole(seed, "seed", most=2**64 - 1)
        near, spread = optional_real(near, "near"), optional_real(spread, "spread")
        return Samples(**self._field.training_samples(count, seed, near, spread, corners(box)))

    def box(self, level: float | None = None, padding: float | None = None) -> NDArray[np.float64]:
        """The box around the surface, with ``padding`` (0.05) times its diagonal on every side.

        A :class:`Grid` keeps its own box. A field with no known extent gets -2 to 2.
        """
        level, padding = optional_real(level, "level"), optional_real(padding, "padding")
        return np.array(self._field.corners(level, padding))

    @property
    def level(self) -> float:
        """The level that is meant when none is named: 0.5 for a winding number, and else 0."""
        return self._field.level()

    @property
    def device(self) -> str:
        """The device that did the latest work: never ``"auto"``."""
        return self._field.device()

    def __repr__(self) -> str:
        return f"<nearfield.field.{type(self).__name__} on {self.device}>"


def _fineness(
    resolution: int | None, spacing: ArrayLike | None, shape: Sequence[int] | None
) -> dict[str, Any] | None:
    if sum(choice is not None for choice in (resolution, spacing, shape)) > 1:
        raise ValueError("without origin, give only one of resolution, spacing and shape")
    if resolution is not None:
        return {"resolution": whole(resolution, "resolution")}
    if spacing is not None:
        return {"spacing": real(spacing, "without origin, spacing")}
    return None if shape is None else {"shape": lengths(shape)}
