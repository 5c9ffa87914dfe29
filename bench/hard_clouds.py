"""A usual cloud, and the variants of it that stall k-d trees. Without outliers, each has size 1.

All are in random order, so that no variant gains from its order.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from sources import Array


def usual(count: int) -> Array:
    """Uniform in the unit cube."""
    return np.random.default_rng(0).random((count, 3))


def shuffled(points: Array) -> Array:
    return np.random.default_rng(1).permutation(points)


def replacing(points: Array, rows: Array) -> Array:
    return shuffled(np.vstack([rows, points[len(rows) :]]))


def identical(count: int) -> Array:
    return np.full((count, 3), 0.5)


def duplicates(count: int) -> Array:
    """A fifth of the points are duplicates of one point."""
    return replacing(usual(count), identical(count // 5))


def repeated(count: int, times: int) -> Array:
    return shuffled(usual(count)[np.arange(count) // times])


def lattice(count: int, dimensions: int) -> Array:
    side = int(np.ceil(count ** (1 / dimensions) - 1e-9))
    points = np.zeros((count, 3))
    points[:, :dimensions] = np.transpose(np.unravel_index(np.arange(count), [side] * dimensions))
    return shuffled(points / side)


def flat(count: int) -> Array:
    return np.asarray(usual(count) * [1, 1, 0])


def collinear(count: int) -> Array:
    """On a line that follows no axis."""
    return np.outer(usual(count)[:, 0], [1, 0.7, 0.4])


def outliers(count: int, nearest: float, farthest: float) -> Array:
    """Ten points lie far away, each in its own direction."""
    directions = np.random.default_rng(2).normal(size=(10, 3))
    reach = np.geomspace(nearest, farthest, 10) / np.linalg.norm(directions, axis=1)
    return replacing(usual(count), directions * reach[:, None])


def lost_returns(count: int) -> Array:
    """In map coordinates, but one point in 200 lies at the origin."""
    on_map = usual(count) + np.array([636_000, 5_400_000, 420])
    return replacing(on_map, np.zeros((count // 200, 3)))


# Name -> function that returns that many points.
VARIANTS: dict[str, Callable[[int], Array]] = {
    "identical": identical,
    "duplicates": duplicates,
    **{f"repeated-{times}": partial(repeated, times=times) for times in (2, 10, 100)},
    "grid": partial(lattice, dimensions=2),
    "lattice": partial(lattice, dimensions=3),
    "flat": flat,
    "collinear": collinear,
    "outliers": partial(outliers, nearest=1e3, farthest=1e9),
    "outliers-1e30": partial(outliers, nearest=1e30, farthest=1e30),
    "lost-returns": lost_returns,
}
