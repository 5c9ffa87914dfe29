"""Where workloads get their shapes: real scans from a folder, or generated stand-ins."""

from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Source(Protocol):
    """Gives shapes by the names of their files."""

    def ply(self, name: str) -> tuple[Array, Array]:
        """Vertices and faces; a cloud has no faces."""

    def las(self, name: str) -> tuple[Array, Array]:
        """Points and their classes."""


class Scans:
    """The real scans."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __str__(self) -> str:
        return f"real scans from {self.folder}"

    def ply(self, name: str) -> tuple[Array, Array]:
        """Reads plain binary PLY: float x, y, z, and triangles of int."""
        head, body = (self.folder / name).read_bytes().split(b"end_header\n", 1)
        lines = [line.split() for line in head.decode().splitlines()]
        count = {words[1]: int(words[2]) for words in lines if words[0] == "element"}
        vertices = np.frombuffer(body, "<f4", 3 * count["vertex"]).reshape(-1, 3)
        row = np.dtype([("n", "u1"), ("index", "<i4", 3)])
        faces = np.frombuffer(body, row, count.get("face", 0), vertices.nbytes)["index"]
        return vertices.astype(np.float64), faces.astype(np.int64)

    def las(self, name: str) -> tuple[Array, Array]:
        import laspy

        las = laspy.read(self.folder / name)
        return np.ascontiguousarray(las.xyz), np.asarray(las.classification)


class StandIns:
    """Generated shapes of the scans' sizes and kinds."""

    def __str__(self) -> str:
        return "generated stand-ins; give --data DIR for the real scans"

    def ply(self, name: str) -> tuple[Array, Array]:
        if name == "bunny_scans_aligned.ply":
            rows = _lumpy_ring(602, 602)[:362_272]
            noise = np.random.default_rng(0).normal(0, 0.002, rows.shape)
            return rows + noise, np.empty((0, 3), np.int64)
        if name == "gears.ply":
            return _gear(883, 11), _ring_faces(883, 11)
        around, tube, faces = {
            "armadillo.ply": (329, 131, 86_198),
            "bunny.ply": (295, 118, 69_451),
            "dragon.ply": (488, 208, 202_520),
            "igea.ply": (649, 207, 268_686),
        }[name]
        return _lumpy_ring(around, tube), _ring_faces(around, tube)[:faces]

    def las(self, name: str) -> tuple[Array, Array]:
        count, ground = {"autzen_trim.laz": (110_000, 26_107), "lone-star.laz": (518_862, 0)}[name]
        rng = np.random.default_rng(0)
        x, y = rng.uniform(0, [1200, 600], (count, 2)).T
        classes = np.where(rng.permutation(count) < ground, 2, 1)
        z = 8 * np.sin(x / 90) * np.cos(y / 70) + rng.exponential(10, count) * (classes != 2)
        in_strips = np.lexsort((y, x // 5))
        return np.column_stack([x + 636_000, y + 849_000, z + 420])[in_strips], classes[in_strips]


def _angles(around: int, tube: int) -> tuple[Array, Array]:
    i, j = np.divmod(np.arange(around * tube), tube)
    return 2 * np.pi * i / around, 2 * np.pi * j / tube


def _ring_faces(around: int, tube: int) -> Array:
    a = np.arange(around * tube).reshape(around, tube)
    b, c, d = np.roll(a, -1, 0), np.roll(a, (-1, -1), (0, 1)), np.roll(a, -1, 1)
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


def _lumpy_ring(around: int, tube: int) -> Array:
    u, v = _angles(around, tube)
    radius = 0.5 + 0.1 * np.sin(3 * u + 2 * v) + 0.02 * np.sin(17 * u) * np.cos(11 * v)
    reach = 1 + radius * np.cos(v)
    return np.column_stack([reach * np.cos(u), reach * np.sin(u), radius * np.sin(v)])


def _gear(around: int, tube: int) -> Array:
    """A helical ring gear, whose faces are long and thin."""
    u, v = _angles(around, tube)
    z = 7.5 * np.clip(1.5 * np.sin(v), -1, 1)
    reach = 20 + 3 * np.cos(v) + np.clip(2 * np.sin(45 * u), -1, 1) * (np.cos(v) > 0)
    return np.column_stack([reach * np.cos(u + z / 40), reach * np.sin(u + z / 40), z])
