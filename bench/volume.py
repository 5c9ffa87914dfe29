#!/usr/bin/env python3
"""Measure the time, the peak memory and the error of `nearfield volume` on large clouds.

Both epochs are noisy hills of 100 points to the square metre, and the second has a heap and a
hollow. The points come in random order, which is the hardest. The polygon holds the heap alone.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nearfield as nf
import numpy as np
from timing import PROGRAM, run_measured

BLOCK = 1_000_000
DENSITY = 100
NOISE = 0.02
CORNER = np.array([500_000, 5_400_000, 300])
# The place and the width as shares of the side, and the height.
BUMPS = [(0.3, 0.025, 4.0), (0.7, 0.04, -1.0)]


def epoch(count: int, side: float, is_after: bool) -> Iterator[nf.Cloud]:
    for start in range(0, count, BLOCK):
        rng = np.random.default_rng([start, is_after])
        x, y = rng.uniform(0, side, (2, min(BLOCK, count - start)))
        z = 5 * np.sin(x / 40) * np.cos(y / 30) + rng.normal(0, NOISE, len(x))
        for place, width, height in BUMPS if is_after else []:
            z += height * np.exp(
                -((x / side - place) ** 2 + (y / side - place) ** 2) / (2 * width**2)
            )
        yield nf.Cloud((np.c_[x, y, z] + CORNER).round(3), crs="EPSG:25832")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=os.path.abspath, default=PROGRAM, help="our command")
    parser.add_argument("--points", type=int, default=100_000_000, help="in each epoch")
    parser.add_argument("--format", choices=["laz", "las"], default="laz")
    args = parser.parse_args()
    side = (args.points / DENSITY) ** 0.5
    fill, cut = (2 * np.pi * abs(height) * (width * side) ** 2 for _, width, height in BUMPS)
    corners = CORNER[:2] + side * np.array([[0.18, 0.18], [0.42, 0.18], [0.42, 0.42], [0.18, 0.42]])
    polygon = ["--polygon", ",".join(map(str, corners.ravel()))]
    print("| Points | Region | Time | Peak memory | Cell | Error of fill | Error of cut |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        epochs = [Path(folder, f"{name}.{args.format}") for name in ["before", "after"]]
        for path, is_after in zip(epochs, [False, True], strict=True):
            nf.write(path, epoch(args.points, side, is_after))
        outputs = [
            "-o",
            Path(folder, "change.tif"),
            "--report",
            Path(folder, "change.html"),
            "--force",
        ]
        for region, flags, own_cut in [("All", [], cut), ("Polygon", polygon, 0.0)]:
            command = [args.program, "volume", *epochs, *flags]
            seconds, megabytes = run_measured([*command, *outputs])
            found = json.loads(subprocess.check_output([*command, "--json"]))
            errors = [found["fill"] / fill - 1, (found["cut"] - own_cut) / cut]
            row = [f"{args.points:,}", region, f"{seconds:.0f} s", f"{megabytes:.0f} MB"]
            row += [str(found["cell"]), *(f"{error:+.2%}" for error in errors)]
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
