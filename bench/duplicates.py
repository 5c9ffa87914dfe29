#!/usr/bin/env python3
"""Time `change` on clouds of growing size, of which half or all the points are duplicates.

The time for each point should not grow with the size.
"""

import argparse
import time
import warnings
from collections.abc import Callable

import nearfield as nf
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
POINTS_PER_SQUARE_METRE = 40


def ground(count: int, seed: int) -> Array:
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, np.sqrt(count / POINTS_PER_SQUARE_METRE), (2, count))
    return np.column_stack([x, y, 2 * np.sin(x / 9) * np.cos(y / 7) + rng.normal(0, 0.01, count)])


def heaped(count: int, seed: int, places: int) -> Array:
    """Half of the points are copies of a few of the others."""
    points = ground(count // 2, seed)
    return np.vstack([points, np.resize(points[:places], points.shape)])


SCENES: dict[str, Callable[[int, int], Array]] = {
    "no duplicates": ground,
    "half at one place": lambda count, seed: heaped(count, seed, 1),
    "half at 100 places": lambda count, seed: heaped(count, seed, 100),
    "each point 50 times": lambda count, seed: np.tile(ground(count // 50, seed), (50, 1)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[250_000, 1_000_000, 4_000_000])
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Microseconds a point |", " | ".join(f"{count:,}" for count in args.points), "|")
    print("|---" * (len(args.points) + 1) + "|")
    for name, scene in SCENES.items():
        cells = []
        for count in args.points:
            epochs = [
                np.random.default_rng(seed).permutation(scene(count, seed)) for seed in (0, 1)
            ]
            start = time.perf_counter()
            nf.change(epochs[0], epochs[1], device=args.device)
            cells.append(f"{1e6 * (time.perf_counter() - start) / count:.2f}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
