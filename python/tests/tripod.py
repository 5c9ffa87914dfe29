"""Simulated laser scans of scenes made of boxes. Lengths are metres."""

from functools import cache

import nearfield as nf
import numpy as np
from scipy.spatial.transform import Rotation

WEST, EAST, NORTH = (2.5, 2.5, 1.5), (6.5, 1, 1.5), (5.5, 4.2, 1.4)
# Boxes, by their lowest and highest corners: a room, a partition and a desk.
ROOM = ((0, 0, 0, 8, 6, 3), (5, 0, 0, 5.12, 3, 3), (1, 4.6, 0, 2.6, 5.4, 0.75))
PERSON = (3.3, 3.6, 0, 3.7, 3.9, 1.75)
# Ground, a house and a thin pole.
YARD = ((-80, -80, -1, 80, 80, 0), (14, -6, 0, 22, 6, 7), (6, 6, 0, 6.12, 6.12, 6))
TRIPOD = (0, 0, 1.6)


def solid(boxes):
    corners = np.indices((2, 2, 2)).reshape(3, 8).T
    sides = "013 032 467 475 045 051 237 276 026 064 157 173"
    faces = np.array([[*map(int, face)] for face in sides.split()])
    return nf.Mesh(
        np.vstack([np.where(corners, box[3:], box[:3]) for box in boxes]).astype(float),
        np.vstack([faces + 8 * at for at in range(len(boxes))]),
    )


@cache
def scan(boxes, station, step=0.8, noise=0.003, rings=None):
    """The points that a scanner sees, and the box that each is on. Angles are degrees."""
    scene = nf.MeshIndex(solid(boxes))
    rings = np.arange(-60, 90, step) if rings is None else rings
    turn, up = np.radians(np.meshgrid(np.arange(0, 360, step), rings)).reshape(2, -1)
    rays = np.c_[np.cos(turn) * np.cos(up), np.sin(turn) * np.cos(up), np.sin(up)]
    hits = scene.raycast(np.tile(np.array(station, float), (len(rays), 1)), rays)
    seen = hits.face >= 0
    ranges = hits.distance[seen] + np.random.default_rng(len(boxes)).normal(0, noise, seen.sum())
    return station + rays[seen] * ranges[:, None], hits.face[seen] // 12


def on_a_map(points):
    """Tilted, in millimetres, and far from the origin."""
    return 1000 * Rotation.from_rotvec([0.4, 1, 2]).apply(points) + [5e8, 5e9, 3e5]
