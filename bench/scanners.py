"""Made parts, a street, and the scanners that see them. Lengths of parts are millimetres."""

from itertools import pairwise
from typing import Any

import nearfield as nf
import numpy as np
from manifold3d import CrossSection, Manifold
from sources import Array

FROM_ABOVE = [
    *((np.cos(turn), np.sin(turn), 1) for turn in np.arange(6) * 1.047 + 0.3),
    (0, 0.01, 1),
]


def box(low: Any, high: Any) -> Any:
    return Manifold.cube(tuple(np.subtract(high, low))).translate(low)


def rod(radius: float, low: float, high: float, at: Any = (0, 0), top: float = -1) -> Any:
    return Manifold.cylinder(high - low, radius, top, 96).translate((*at, low))


def folded(path: list[Any], wall: float, width: float) -> Any:
    ends = [CrossSection.circle(wall / 2, 16).translate(place) for place in path]
    legs = [CrossSection.batch_hull(list(pair)) for pair in pairwise(ends)]
    upright = Manifold.extrude(sum(legs[1:], legs[0]), width).rotate((90, 0, 0))
    return upright.translate((0, width / 2, wall / 2))


def parts() -> dict[str, Any]:
    """Three are thin, two are turned, and one is cast. Each stands on z = 0."""
    hat = folded([(-50, 0), (-25, 0), (-20, 18), (15, 18), (20, 0), (55, 0)], 1, 70)
    fold = folded([(-40, 0), (0, 0), (0, 25), (30, 25), (30, 15)], 0.6, 90)
    flange = rod(45, 0, 10) + rod(22, 10, 30, top=19) - rod(12, -1, 40) - rod(2.5, 4, 11, (32, 17))
    for turn in np.arange(6) * np.pi / 3:
        flange -= rod(4, -1, 11, (35 * np.cos(turn), 35 * np.sin(turn)))
    shaft = rod(10, -60, 60) + rod(15, -20, 25) - box((-3, 11, -10), (3, 20, 15))
    knobs = [(-40, -25, 6), (40, -20, 6), (35, 28, 6), (-35, 20, 6), (-25, -10, 25), (20, 5, 30)]
    cast = Manifold.batch_hull([Manifold.sphere(8, 32).translate(place) for place in knobs])
    cast += rod(12, 10, 45, (10, 0), 10) + box((-45, -2, 0), (0, 2, 36))
    return {
        "hat": hat - rod(4, -1, 30, (-38, 20)) - rod(6, -1, 30, (0, -10)) - rod(3, -1, 30, (40, 5)),
        "fold": fold - rod(5, -1, 30, (-20, 25)),
        "cup": rod(30, 0, 35, top=36) - rod(29, 1, 35.01, top=35) - box((25, -5, 27), (40, 5, 40)),
        "flange": flange,
        "shaft": shaft.rotate((90, 0, 0)).translate((0, 0, 15)),
        "cast": (cast - rod(6, -5, 50, (10, 0))).trim_by_plane((0, 0, 1), 0),
    }


def on_table(part: Any) -> Any:
    """With a clamp at its side."""
    left = part.bounding_box()[0]
    return part + box((-200, -200, -20), (200, 200, 0)) + box((left - 25, -12, 0), (left, 12, 15))


def as_mesh(solid: Any) -> nf.Mesh:
    mesh = solid.to_mesh()
    return nf.Mesh(mesh.vert_properties[:, :3].astype(float), mesh.tri_verts.astype(int))


def hits(scene: nf.MeshIndex, origins: Array, ways: Array, noise: float, grazing: float) -> Array:
    found = scene.raycast(origins, ways)
    reach = found.distance + np.random.default_rng(len(ways)).normal(0, noise, len(ways))
    seen = np.abs((found.normal * ways).sum(axis=1)) > grazing
    return np.asarray((origins + ways * reach[:, None])[seen])


def light_scan(solid: Any, half_width: float, step: float, noise: float) -> Array:
    """By parallel rays from seven views above."""
    scene, seen = nf.MeshIndex(as_mesh(solid)), []
    for number, view in enumerate(FROM_ABOVE / np.linalg.norm(FROM_ABOVE, axis=1, keepdims=True)):
        steps = np.arange(-half_width - number * step, half_width, step)
        u, v = (grid.reshape(-1, 1) for grid in np.meshgrid(steps, steps))
        across = np.cross(view, [0.13, 0.21, 1])
        across /= np.linalg.norm(across)
        origins = (0, 0, 15) + 400 * view + u * across + v * np.cross(view, across)
        seen.append(hits(scene, origins, np.tile(-view, (len(u), 1)), noise, 0.2))
    return np.vstack(seen)


def street(rng: np.random.Generator) -> nf.MeshIndex:
    """Houses and cars on both sides, in metres."""
    scene = box((-80, -80, -1), (80, 80, 0))
    for x in range(-40, 40, 11):
        for y in rng.uniform(7, 11), -rng.uniform(13, 17):
            scene += box((x, y, 0), (x + rng.uniform(5, 9), y + 6, rng.uniform(4, 9)))
        left, lane = x + rng.uniform(0, 5), rng.choice([-6, 4])
        scene += box((left, lane, 0), (left + 4.2, lane + 1.8, 1.5))
    return nf.MeshIndex(as_mesh(scene))


def lidar_frame(scene: nf.MeshIndex, station: Array, beams: int) -> Array:
    """One turn of a spinning sensor with 1 cm of noise, about the sensor."""
    turn, up = np.radians(np.meshgrid(np.arange(0, 360, 0.2), np.linspace(-30, 10, beams)))
    ways = np.stack([np.cos(turn) * np.cos(up), np.sin(turn) * np.cos(up), np.sin(up)], axis=-1)
    ways = ways.reshape(-1, 3)
    return np.asarray(hits(scene, np.tile(station, (len(ways), 1)), ways, 0.01, 0.03) - station)
