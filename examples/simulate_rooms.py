#!/usr/bin/env python3
"""Simulates the two tripod scans in `data/rooms/`, and writes them as PTX files."""

import gzip
from pathlib import Path

import nearfield as nf
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# Boxes, by their lowest and highest corners in metres.
ROOMS = [
    (0, 0, 0, 8, 5, 2.7),
    # The partition, 0.12 thick, on both sides of a doorway and above it.
    (4, 0, 0, 4.12, 1.9, 2.7),
    (4, 3.1, 0, 4.12, 5, 2.7),
    (4, 1.9, 2.1, 4.12, 3.1, 2.7),
    # A cabinet.
    (6.2, 4.5, 0, 7.4, 5, 0.9),
]
PASSER_BY = (3.1, 2.3, 0, 3.35, 2.7, 1.75)
STEP_DEGREES = 0.8
NOISE = 0.002
STRAYS = 60


def mesh_of(boxes: list[tuple[float, ...]]) -> nf.MeshIndex:
    corners = np.indices((2, 2, 2)).reshape(3, 8).T
    squares = "013 032 467 475 045 051 237 276 026 064 157 173"
    faces = np.array([list(map(int, face)) for face in squares.split()])
    vertices = np.vstack([np.where(corners, box[3:], box[:3]) for box in boxes])
    return nf.MeshIndex(vertices, np.vstack([faces + 8 * at for at in range(len(boxes))]))


def scan(scene: nf.MeshIndex, station: Array, rng: np.random.Generator) -> Array:
    """The points of each column, relative to the scanner."""
    angles = np.arange(0, 360, STEP_DEGREES), np.arange(-60, 90, STEP_DEGREES)
    turn, up = np.radians(np.meshgrid(*angles, indexing="ij"))
    rays = np.stack([np.cos(turn) * np.cos(up), np.sin(turn) * np.cos(up), np.sin(up)], axis=-1)
    flat = rays.reshape(-1, 3)
    ranges = scene.raycast(np.tile(station, (len(flat), 1)), flat).distance
    ranges = ranges + rng.normal(0, NOISE, len(flat))
    # Dust ends a few rays early.
    ranges[rng.choice(len(flat), STRAYS, replace=False)] *= rng.uniform(0.2, 0.8, STRAYS)
    return np.asarray(rays * ranges.reshape(*turn.shape, 1))


def write_ptx(path: Path, points: Array, station: Array) -> None:
    place = " ".join(map(str, station))
    axes = ["1 0 0", "0 1 0", "0 0 1"]
    header = [*map(str, points.shape[:2]), place, *axes, *(f"{a} 0" for a in axes), f"{place} 1"]
    rows = [f"{x:.3f} {y:.3f} {z:.3f} 0.5" for x, y, z in points.reshape(-1, 3)]
    path.write_bytes(gzip.compress("\n".join([*header, *rows, ""]).encode(), mtime=0))


def main() -> None:
    folder = Path(__file__).parent / "data/rooms"
    rng = np.random.default_rng(0)
    for name, place, boxes in [
        ("west", (1.9, 2.5, 1.5), [*ROOMS, PASSER_BY]),
        ("east", (6.1, 2.45, 1.4), [*ROOMS]),
    ]:
        station = np.array(place)
        write_ptx(folder / f"{name}.ptx.gz", scan(mesh_of(boxes), station, rng), station)


if __name__ == "__main__":
    main()
