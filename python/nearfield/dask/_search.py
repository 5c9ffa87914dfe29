"""The tasks that search a cloud in tiles.

A query first asks the tile that it lies in. Its k-th distance there bounds the true one, so it
then asks just the other tiles within that reach, and keeps the best by distance and then index.
"""

import threading
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _nearfield
from .._arrays import coordinates
from .._cloud import CloudIndex
from .._devices import Device
from ._cells import Cell, Floats, Rows
from ._cluster import worker_threads

# The bytes of a point in an index.
_INDEXED = 36


class Piece(NamedTuple):
    """Some points, with their places in their array."""

    rows: Rows
    points: Floats


class Found(NamedTuple):
    """The answers to some queries."""

    rows: Rows
    distance: Floats
    point: NDArray[np.int64]


def floats(block: Any) -> Floats:
    return coordinates(block, "points").astype(np.float64, copy=False)


def usable(points: Floats) -> Rows:
    """The rows that the engine would not pass over."""
    return np.flatnonzero((np.abs(points) <= _nearfield.LARGEST_COORDINATE).all(axis=1))


def cut(cells: Cell, first: int, block: Any) -> list[Piece]:
    """A block's points by their tiles, numbered from ``first``."""
    points = floats(block)
    return [Piece(first + rows, points[rows]) for rows in cells.sort(points, usable(points))]


class Tile:
    """The points of one cell, in the order of the cloud, so that ties fall as they do there."""

    def __init__(self, device: Device, pieces: list[Piece]) -> None:
        self._device = device
        self._rows = np.concatenate([np.empty(0, np.int64), *(piece.rows for piece in pieces)])
        self._points = np.concatenate([np.empty((0, 3)), *(piece.points for piece in pieces)])
        self._index: CloudIndex | None = None
        self._lock = threading.Lock()

    def search(self, queries: Piece, k: int, radius: float | None) -> Found:
        if len(queries.rows) == 0 or len(self._rows) == 0:
            return Found(queries.rows[:0], np.empty((0, k)), np.empty((0, k), np.int64))
        with self._lock:
            if self._index is None:
                self._index = CloudIndex(self._points, self._device, threads=worker_threads())
        found = self._index.nearest(queries.points, k, radius)
        numbers = np.where(found.index < 0, -1, self._rows[found.index])
        return Found(queries.rows, found.distance, numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tile, (self._device, [Piece(self._rows, self._points)])

    def __sizeof__(self) -> int:
        """By this the scheduler sends the queries to the tile, and not the tile to them."""
        return self._rows.nbytes + self._points.nbytes + _INDEXED * len(self._rows)


@dataclass(frozen=True)
class Search:
    """The steps for one block of queries, after it has been :func:`cut`."""

    cells: Cell
    k: int
    radius: float | None

    def ask(self, tile: Tile, queries: Piece) -> Found:
        return tile.search(queries, self.k, self.radius)

    def gather(self, block: Any, answers: list[Found]) -> Found:
        shape = len(block), self.k
        best = Found(np.empty(0, np.intp), np.full(shape, np.inf), np.full(shape, -1, np.int64))
        for rows, distance, point in answers:
            best.distance[rows], best.point[rows] = distance, point
        return best

    def widen(self, block: Any, best: Found) -> list[Piece]:
        """For each tile, the queries of other tiles that it may still improve."""
        points = floats(block)
        rows, reach = usable(points), best.distance[:, -1]
        if self.radius is not None:
            reach = np.minimum(reach, self.radius)
        home = np.empty(len(points), np.int32)
        for number, own in enumerate(self.cells.sort(points, rows)):
            home[own] = number
        near = enumerate(self.cells.reached(points, reach, rows))
        guests = (reached[home[reached] != number] for number, reached in near)
        return [Piece(guest, points[guest]) for guest in guests]

    def merge(self, first: Found, answers: list[Found]) -> tuple[Floats, NDArray[np.int64]]:
        distance, point = first.distance.copy(), first.point.copy()
        for rows, *others in answers:
            distances = np.hstack([distance[rows], others[0]])
            points = np.hstack([point[rows], others[1]])
            order = np.lexsort((points, distances))[:, : self.k]
            distance[rows] = np.take_along_axis(distances, order, 1)
            point[rows] = np.take_along_axis(points, order, 1)
        return distance, point
