"""Periodic cells as users give them, and the pairs of a cloud."""

import reprlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import on_host


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs within a radius, sorted by ``first``, then ``second``, then ``shift``.

    A pair's vector is ``points[second] - points[first] + shift @ cell``.
    """

    first: NDArray[np.int64]
    """(m,) The place of one point in the cloud."""
    second: NDArray[np.int64]
    """(m,) The place of the other."""
    distance: NDArray[np.float64]
    """(m,) The distances, which are not squared."""
    shift: NDArray[np.int32]
    """(m, 3) The lattice vectors from the second point to its image; zero with no cell."""

    def __len__(self) -> int:
        """The number of pairs."""
        return len(self.first)


class Cell(NamedTuple):
    """As the engine takes it: in three dimensions, of which those that the points lack are open."""

    vectors: list[list[float]]
    periodic: list[bool]


def as_cell(cell: Any, periodic: Any, axes: int) -> Cell | None:
    """For points of so many ``axes``. Whether it is flat or finite is the engine's to check."""
    flags = _flags(periodic, axes)
    if cell is None:
        if periodic is not None and any(flags):
            raise ValueError("periodic needs a cell, as in cell=[10, 10, 10]")
        return None
    form = f"a length, {axes} lengths or {axes} lattice vectors as rows"
    try:
        array = np.asarray(on_host(cell, "cell"))
    except ValueError:
        raise ValueError(f"cell must be {form}, not {reprlib.repr(cell)}") from None
    if array.dtype.kind not in "fiu":
        raise TypeError(f"cell must be {form}, not {reprlib.repr(cell)}")
    if array.shape not in ((), (axes,), (axes, axes)):
        raise ValueError(f"cell must be {form}, not of shape {array.shape}")
    rows: Any = array.tolist()
    if array.ndim < 2:
        lengths = rows if array.ndim else [rows] * axes
        if any(length < 0 for length in lengths):
            raise ValueError(f"cell must have no negative length, not {rows}")
        rows = [[0.0] * axis + [length] for axis, length in enumerate(lengths)]
    zeros = [0.0] * 3
    return Cell([[*row, *zeros][:3] for row in [*rows, zeros, zeros][:3]], flags)


def _flags(periodic: Any, axes: int) -> list[bool]:
    """Numbers other than 0 and 1, or too few of them, are more likely meant as axes' numbers."""
    if periodic is None or isinstance(periodic, bool):
        flags = [periodic is not False] * axes
    else:
        given = np.asarray(on_host(periodic, "periodic"))
        flags = given.tolist() if given.ndim else [given.item()] * axes
        if len(flags) != axes or any(flag not in (0, 1) for flag in flags):
            raise ValueError(
                f"periodic must be True, False, or one of them for each of the {axes} axes, not "
                f"{reprlib.repr(periodic)}"
            )
    return [bool(flag) for flag in [*flags, False, False][:3]]
