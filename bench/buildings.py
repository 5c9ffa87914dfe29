#!/usr/bin/env python3
"""Check and time `inspect` on simulated scans of furnished buildings, whose truth is known.

Each is built with a wall 40 mm off, a partition 100 mm off and a wall missing. A trial is right if
exactly those are reported, with offsets right to 5 mm.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import command_line
import nearfield as nf
import numpy as np
import offices
import scanners
from manifold3d import Manifold, OpType
from scipy.spatial.transform import Rotation
from sources import Array
from timing import timed

NOISE, TOLERANCE, OFFSET_ERROR = 0.002, 0.02, 0.005


def faults(office: offices.Office, rng: np.random.Generator) -> dict[str, Array | None]:
    """The offset of each wall that is wrong, or `None` for the missing one."""
    plain = [own for own in office.elements if own.kind == "IfcWall" and not own.openings]
    rng.shuffle(plain)
    found: dict[str, Array | None] = {}
    for length, thickest in (0.1, offices.PARTITION), (0.04, offices.OUTER), (0, offices.OUTER):
        thin = (own for own in plain if own.size[own.across] < thickest + 0.001)
        wall = next(own for own in thin if own.name not in found)
        offset = np.eye(3)[wall.across] * length * rng.choice([-1, 1])
        found[wall.name] = offset if length else None
    return found


def scan(
    office: offices.Office, wrong: dict[str, Array | None], step: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The points, and the stations: one in each room. Windows let the laser through."""
    solids = [offices.furniture(room, rng) for room in office.rooms]
    for element in office.elements:
        offset = wrong.get(element.name, np.zeros(3))
        if offset is not None and element.kind != "IfcWindow":
            solids.append(element.moved(offset).solid())
    solids.append(scanners.box((-15, -15, -1), (35, 30, -0.4)))
    scene = nf.MeshIndex(scanners.as_mesh(Manifold.batch_boolean(solids, OpType.Add)))
    turn, up = np.radians(np.meshgrid(np.arange(0, 360, step), np.arange(-60, 90, step)))
    ways = np.stack([np.cos(turn) * np.cos(up), np.sin(turn) * np.cos(up), np.sin(up)], axis=-1)
    ways = ways.reshape(-1, 3)
    points, stations = [], []
    for low, high in office.rooms:
        places = rng.uniform(low + 0.8, high - 0.8, (50, 3)) * (1, 1, 0) + (0, 0, low[2] + 1.5)
        stations.append(places[np.argmax(scene.distance(places) > 0.5)])
        points.append(scanners.hits(scene, np.tile(stations[-1], (len(ways), 1)), ways, NOISE, 0.1))
    return np.vstack(points), np.array(stations)


def mistakes(parts: list[dict[str, Any]], wrong: dict[str, Array | None]) -> list[str]:
    found = []
    for part in parts:
        name, status, offset = part["name"], part["status"], part["offset"]
        if name not in wrong:
            is_right = status in ("within", "unseen")
        elif wrong[name] is None:
            is_right = status == "missing"
        else:
            is_right = bool(offset and np.linalg.norm(offset - wrong[name]) <= OFFSET_ERROR)
        if not is_right:
            found.append(f"{name} is {status}, worst {part['worst']}, offset {offset}")
    return found


def trial(seed: int, folder: Path, args: argparse.Namespace) -> bool:
    rng = np.random.default_rng(seed)
    office = offices.design(rng)
    wrong = faults(office, rng)
    points, stations = scan(office, wrong, args.step, rng)
    options = ["--no-align"]
    if not args.in_place:
        turn, shift = Rotation.from_rotvec([0, 0, rng.uniform(0, 6.3)]), rng.uniform(-50, 50, 3)
        points, stations, options = turn.apply(points) + shift, turn.apply(stations) + shift, []
    options += [f"--viewpoint={x},{y},{z}" for x, y, z in stations]
    cloud, model = folder / "scan.ply", folder / f"office.{args.format}"
    nf.write(cloud, nf.Cloud(points))
    getattr(offices, f"write_{args.format}")(model, office.elements)
    command = [sys.executable, "-m", "nearfield", "inspect", str(cloud), str(model), *options]
    command += ["--tolerance", str(TOLERANCE), "--json"]
    seconds, done = timed(lambda: subprocess.run(command, capture_output=True, text=True))
    if not done.stdout:
        print(f"seed {seed}: {done.stderr.strip()}")
        return False
    parts = json.loads(done.stdout)["parts"]
    moved = (own for own in parts if own["offset"] and wrong.get(own["name"]) is not None)
    error = max((np.linalg.norm(own["offset"] - wrong[own["name"]]) for own in moved), default=0)
    found = mistakes(parts, wrong)
    said = f"{len(parts)} elements, {len(points):,} points, {seconds:.1f} s"
    print(f"seed {seed}: {said}, offsets within {1e3 * error:.2f} mm", *found, sep="\n    ")
    return not found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=command_line.positive, default=20)
    parser.add_argument("--step", type=float, default=0.6, help="degrees between a scanner's rays")
    parser.add_argument("--format", choices=["ifc", "obj"], default="ifc")
    parser.add_argument("--in-place", action="store_true", help="do not move and align the scan")
    args = parser.parse_args()
    right = 0
    for seed in range(args.trials):
        with tempfile.TemporaryDirectory() as folder:
            right += trial(seed, Path(folder), args)
    print(f"{right} of {args.trials} are right")


if __name__ == "__main__":
    main()
