#!/usr/bin/env python3
"""Check and time `align` and `inspect` on simulated scans, whose truth is known.

`poses` aligns each part from random poses. `defects` inspects it as it is, and with planted flaws.
`whole` times the command from a file to a report. `lidar` aligns frames beside small_gicp.
"""

import argparse
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import command_line
import nearfield as nf
import numpy as np
import scanners
from scipy.spatial.transform import Rotation
from sources import Array
from timing import best, run_measured

NOISE, TOLERANCE = 0.03, 0.1


def posed(points: Array, rng: np.random.Generator) -> Array:
    return np.asarray(Rotation.random(rng=rng).apply(points) + rng.uniform(-300, 300, 3))


def scenes(args: argparse.Namespace) -> Iterator[tuple[str, nf.MeshIndex, Array]]:
    for name, part in scanners.parts().items():
        model = nf.MeshIndex(scanners.as_mesh(part))
        for where, scene in ("free", part), ("on a table", scanners.on_table(part)):
            if not args.only or name in args.only:
                yield f"{name}, {where}", model, scanners.light_scan(scene, 110, 0.7, NOISE)


def poses(args: argparse.Namespace) -> None:
    """A pose is right if every point of the part ends within three times the noise of its place."""
    rng = np.random.default_rng(0)
    for name, model, points in scenes(args):
        is_own = np.abs(model.distance(points)) < 5 * NOISE
        errors, silent = [], 0
        for _ in range(args.trials):
            scan = posed(points, rng)
            with warnings.catch_warnings(record=True) as said:
                warnings.simplefilter("always")
                found = nf.align(scan, model)
            errors.append(np.linalg.norm(found.apply(scan) - points, axis=1)[is_own].max())
            silent += bool(errors[-1] > 3 * NOISE and not said)
        right = np.less_equal(errors, 3 * NOISE).sum()
        usual = np.median(errors)
        print(f"{name}: {right} of {args.trials}, {silent} silent misses, median error {usual:.4f}")


def defects(args: argparse.Namespace) -> None:
    """Each trial plants a bump or a dent of twice the tolerance, at a random point."""
    rng = np.random.default_rng(0)
    for name, model, points in scenes(args):
        near = model.closest(points)
        is_own = (np.abs(near.distance) < 5 * NOISE) & (points[:, 2] > 5 * NOISE)
        passed = found = 0
        for trial in range(args.trials):
            passed += nf.inspect(posed(points, rng), model, TOLERANCE).verdict == "passed"
            row = rng.choice(np.flatnonzero(is_own))
            gaps = np.linalg.norm(points - points[row], axis=1)
            is_alike = is_own & (near.normal @ near.normal[row] > 0.5)
            height = (-1) ** trial * 2 * TOLERANCE * np.exp(-np.square(gaps / 2.5) / 2) * is_alike
            flawed = nf.inspect(
                posed(points + near.normal * height[:, None], rng), model, TOLERANCE
            )
            found += any(np.linalg.norm(own.place - points[row]) < 4 for own in flawed.defects)
        print(f"{name}: {passed} of {args.trials} good scans pass, {found} flaws are found")


def whole(args: argparse.Namespace) -> None:
    """Of the cast part, in a random pose."""
    part = scanners.parts()["cast"]
    for where, scene in ("free", part), ("on a table", scanners.on_table(part)):
        at_unit_step = len(scanners.light_scan(scene, 90, 1, NOISE))
        for count in args.points:
            points = scanners.light_scan(scene, 90, np.sqrt(at_unit_step / count), NOISE)
            with tempfile.TemporaryDirectory() as folder:
                scan, model, page = (Path(folder, name) for name in ("s.ply", "m.stl", "r.html"))
                nf.write(scan, nf.Cloud(posed(points, np.random.default_rng(0))))
                nf.write(model, scanners.as_mesh(part))
                command = [sys.executable, "-m", "nearfield", "inspect", scan, model, "--force"]
                command += ["--tolerance", str(TOLERANCE), "--report", page]
                seconds, megabytes = min(run_measured(command) for _ in range(3))
            print(f"{len(points):,} points, {where}: {seconds:.2f} s, {megabytes:.0f} MB")


def lidar(args: argparse.Namespace) -> None:
    """Both start from rest, with their defaults and every core."""
    import small_gicp

    for beams, ahead in (16, 0.5), (32, 0.6), (32, 1.5), (64, 1.2), (128, 0.3):
        scene = scanners.street(np.random.default_rng(beams))
        stations = np.array([(0, 0, 1.8), (ahead, 0.1, 1.8)])
        before, after = (scanners.lidar_frame(scene, at, beams) for at in stations)
        turn = Rotation.from_rotvec([0, 0, 0.04])
        after = turn.inv().apply(after)
        truth = turn.apply(after) + stations[1] - stations[0]
        our_s, ours = best(partial(nf.align, after, before, np.eye(4)))
        their_s, theirs = best(partial(small_gicp.align, before, after, num_threads=os.cpu_count()))
        said = []
        for seconds, matrix in (our_s, ours.transform), (their_s, theirs.T_target_source):
            gaps = np.linalg.norm(after @ matrix[:3, :3].T + matrix[:3, 3] - truth, axis=1)
            said.append(f"{1e3 * seconds:.1f} ms, off by {1e3 * gaps.mean():.2f} mm")
        print(f"{beams} beams, {ahead} m: nearfield {said[0]}; small_gicp {said[1]}")


def main() -> None:
    parts: dict[str, Any] = {part.__name__: part for part in (poses, defects, whole, lidar)}
    parser = argparse.ArgumentParser(description=__doc__)
    command_line.add_parts(parser, parts)
    parser.add_argument("--only", nargs="*", choices=list(scanners.parts()))
    parser.add_argument("--trials", type=command_line.positive, default=100)
    parser.add_argument("--points", type=int, nargs="*", default=[1_000_000, 10_000_000])
    args = parser.parse_args()
    for name in args.parts or parts:
        parts[name](args)


if __name__ == "__main__":
    main()
