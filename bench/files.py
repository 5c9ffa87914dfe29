#!/usr/bin/env python3
"""Time nearfield on files, beside the programs that users have, and measure its memory.

`dense` runs the command line and CloudCompare's from file to file. `text` times nf.read against
numpy.loadtxt. `stream` takes a large LAZ file to another, and reports the peak of resident memory.
A time is the best of five runs that take turns, with the files in the page cache.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import command_line
import nearfield as nf
import numpy as np
import workloads
from sources import Array, Source
from timing import PROGRAM, in_turns, run_measured

BLOCK = 1_000_000


def race(title: str, ours: Callable[[], object], peer: str, theirs: Callable[[], object]) -> None:
    our_s, their_s = map(min, in_turns([ours, theirs], rounds=(5, 5)))
    print(
        f"{title:28} nearfield {our_s:.3f} s  {peer} {their_s:.3f} s  lead {their_s / our_s:.1f}x"
    )


def dense(source: Source, folder: Path, args: argparse.Namespace) -> None:
    peer = shutil.which("CloudCompare")
    if peer is None:
        print("dense left out: CloudCompare is not installed")
        return
    vertices, faces, points = workloads.dense(source)
    nf.write(folder / "mesh.ply", nf.Mesh(vertices, faces))
    nf.write(folder / "cloud.ply", points)
    quiet = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    run = partial(subprocess.run, check=True, capture_output=True, cwd=folder, env=quiet)
    ours = [args.program, "distance", "cloud.ply", "mesh.ply", "-o", "ours.ply", "--force"]
    steps = "-SILENT -AUTO_SAVE OFF -C_EXPORT_FMT PLY -PLY_EXPORT_FMT BINARY_LE"
    steps += " -O cloud.ply -O mesh.ply -C2M_DIST -SAVE_CLOUDS FILE theirs.ply"
    race(
        "dense, PLY to PLY",
        partial(run, ours),
        "CloudCompare",
        partial(run, [peer, *steps.split()]),
    )

    name = "scalar_C2M_signed_distances"
    a, b = (np.abs(nf.read(folder / f"{who}.ply").attributes[name]) for who in ["ours", "theirs"])
    print(f"{'':28} the magnitudes differ by at most {np.abs(a - b).max():.1e}")


def text(source: Source, folder: Path, args: argparse.Namespace) -> None:
    points = workloads.dense(source)[2][: args.points]
    on_map = 1000 * points + [500_000, 5_400_000, 300]
    values = np.random.default_rng(0).integers(0, 256, (len(points), 4))
    layouts: dict[str, tuple[Array, str, str | list[str]]] = {
        "x y z, in millimetres": (on_map, " ", "%.3f"),
        "x,y,z, with 17 digits": (points, ",", "%.17g"),
        "x y z i r g b": (np.hstack([on_map, values]), " ", ["%.3f"] * 3 + ["%d"] * 4),
    }
    for title, (table, separator, digits) in layouts.items():
        path = folder / "cloud.txt"
        np.savetxt(path, table, digits, separator)
        load = partial(np.loadtxt, path, delimiter=separator.strip() or None)
        cloud = nf.read(path)
        assert isinstance(cloud, nf.Cloud) and np.array_equal(cloud.points, load()[:, :3])
        race(title, partial(nf.read, path), "loadtxt", load)


def scan(vertices: Array, faces: Array, count: int) -> Iterator[nf.Cloud]:
    """Noisy points near a mesh, with an intensity, a class, a time and a colour."""
    for start in range(0, count, BLOCK):
        size = min(BLOCK, count - start)
        rng = np.random.default_rng(start)
        names = ["intensity", "red", "green", "blue"]
        attributes: dict[str, Array] = {name: rng.integers(0, 4096, size, "u2") for name in names}
        attributes["classification"] = rng.integers(1, 7, size, "u1")
        attributes["gps_time"] = 1e5 + 1e-5 * np.arange(start, start + size)
        yield nf.Cloud(workloads.near(vertices, faces, size, 0.002, start).round(6), attributes)


def stream(source: Source, folder: Path, args: argparse.Namespace) -> None:
    vertices, faces = source.ply("bunny.ply")
    count = args.points or 100_000_000
    mesh, cloud, output = (folder / name for name in ["bunny.ply", "scan.laz", "measured.laz"])
    nf.write(mesh, nf.Mesh(vertices, faces))
    nf.write(cloud, scan(vertices, faces, count))
    command = [args.program, "distance", cloud, mesh, "-o", output, "--device", args.device]
    seconds, megabytes = run_measured(command)
    assert sum(len(chunk.points) for chunk in nf.read_chunks(output)) == count
    sizes = " to ".join(f"{path.stat().st_size / 1e9:.2f}" for path in [cloud, output])
    print(f"{count:,} points, LAZ to LAZ ({sizes} GB): {seconds:.0f} s, peak {megabytes:.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (dense, text, stream)}
    parser = command_line.parser(__doc__)
    parser.add_argument("part", nargs="?", choices=list(parts), help="by default all")
    parser.add_argument("--program", type=os.path.abspath, default=PROGRAM, help="our command")
    parser.add_argument("--points", type=int, help="for a quick trial of text or stream")
    parser.add_argument("--device", default="cpu", help="where stream searches")
    args = parser.parse_args()
    source = command_line.announced_source(args)
    for name in [args.part] if args.part else parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](source, Path(folder), args)


if __name__ == "__main__":
    main()
