"""What the neighbour benchmarks ask of a cloud, and which of the answers they compare."""

import argparse

import numpy as np
from sources import Array

MEAN_NEIGHBOURS = 30
COMPARED_ROWS = 50_000


def parse(text: str) -> list[int | None]:
    """The searches of --k: each k, or None for the radius search."""
    words = text.split(",")
    if not all(word == "radius" or (word.isdecimal() and int(word) > 0) for word in words):
        raise argparse.ArgumentTypeError(f"expected positive numbers or 'radius', not {text!r}")
    return [None if word == "radius" else int(word) for word in words]


def queries_for(points: Array, k: int, size: float | None = None) -> Array:
    """The points themselves; for k = 1 a second epoch, as in cloud-to-cloud distance.

    Its noise is a thousandth of `size`, which defaults to the diagonal.
    """
    if k > 1:
        return points
    sigma = 0.001 * (size or np.linalg.norm(np.ptp(points, axis=0)))
    return np.asarray(points + np.random.default_rng(1).normal(0, sigma, points.shape))


def radius_for(points: Array) -> tuple[float, float]:
    """A radius that holds about MEAN_NEIGHBOURS points, and its mean count on a seeded sample."""
    from scipy.spatial import cKDTree

    tree = cKDTree(points, balanced_tree=False)
    sample = np.random.default_rng(2).choice(points, min(len(points), 50_000), replace=False)

    def mean_count(radius: float) -> float:
        return float(tree.query_ball_point(sample, radius, workers=-1, return_length=True).mean())

    reach = tree.query(sample, [min(MEAN_NEIGHBOURS, len(points))], workers=-1)[0]
    radius = float(np.quantile(reach, 0.1))
    for _ in range(30):
        mean = mean_count(radius)
        if abs(mean / MEAN_NEIGHBOURS - 1) < 0.01:
            return radius, mean
        # A count grows at most like a volume, so this step does not overshoot.
        radius *= (MEAN_NEIGHBOURS / mean) ** (1 / 3)
    return radius, mean_count(radius)


def stride(rows: int) -> int:
    """The step between compared rows. Two whole results might not fit in memory."""
    return max(1, rows // COMPARED_ROWS)
