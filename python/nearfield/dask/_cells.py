"""Cuts space into cells that hold about as many points, and finds the cells near a query."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Rows: TypeAlias = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Cell:
    """A box that holds all its points. One with ``halves`` parts them at ``split`` on ``axis``."""

    low: Floats
    high: Floats
    axis: int = 0
    split: float = 0.0
    halves: "tuple[Cell, Cell] | None" = None

    @classmethod
    def around(cls, sample: Floats, low: Floats, high: Floats, count: int) -> "Cell":
        """Up to ``count`` leaves, with equal shares of a sample of the points in the box."""
        if count < 2 or len(sample) == 0:
            return cls(low, high)
        axis = int(np.ptp(sample, axis=0).argmax())
        values = np.sort(sample[:, axis])
        # The lower half must not be empty, however many points share the least value.
        rank = max(len(values) * (count // 2) // count, int((values == values[0]).sum()))
        if rank == len(values):
            return cls(low, high)
        split, is_axis = float(values[rank]), np.arange(3) == axis
        below = sample[:, axis] < split
        share = min(max(round(count * below.mean()), 1), count - 1)
        halves = (
            cls.around(sample[below], low, np.where(is_axis, split, high), share),
            cls.around(sample[~below], np.where(is_axis, split, low), high, count - share),
        )
        return cls(low, high, axis, split, halves)

    def leaves(self) -> Iterator["Cell"]:
        if self.halves is None:
            yield self
        for half in self.halves or ():
            yield from half.leaves()

    def sort(self, points: Floats, rows: Rows) -> Iterator[Rows]:
        """For each leaf, those of the ``rows`` that belong to it, in their order."""
        if self.halves is None:
            yield rows
            return
        below = points[rows, self.axis] < self.split
        yield from self.halves[0].sort(points, rows[below])
        yield from self.halves[1].sort(points, rows[~below])

    def reached(self, points: Floats, reach: Floats, rows: Rows) -> Iterator[Rows]:
        """For each leaf, those of the ``rows`` that may have a point of it within their reach.

        The gap takes the engine's own operations in their order. Rounding keeps order, so it is
        never more than the distance that the engine gives for a point in the box.
        """
        own = points[rows]
        x, y, z = (np.clip(own, self.low, self.high) - own).T
        rows = rows[np.sqrt(x * x + y * y + z * z) <= reach[rows]]
        if self.halves is None:
            yield rows
        for half in self.halves or ():
            yield from half.reached(points, reach, rows)
