"""The GPU part of compare.py: runs the `time_mesh` and `time_cloud` examples on each workload."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from sources import Array, Source
from workloads import Workload

# Query ms of the faster of cuBQL and Warp 1.4.2 on an H200, with the real scans on the GPU.
H200_PEERS = {
    "scan": 0.35,
    "lab": 0.17,
    "dense": 0.95,
    "volume": 30.3,
    "cad": 3.51,
    "terrain": 0.46,
}
# The same for build plus query of a cloud that searches itself at k = 8, 16 and 50: the faster of
# cuBQL and jz-tree 1.2, both in float32.
CLOUD_KS = (8, 16, 50)
H200_PEERS |= {
    f"{name} k={k}": ms
    for name, times in {
        "bunny": (1.3, 2.0, 7.0),
        "armadillo": (2.2, 3.6, 8.5),
        "lidar": (1.6, 2.7, 7.5),
        "cosmos": (19.3, 25.2, 81.5),
    }.items()
    for k, ms in zip(CLOUD_KS, times, strict=True)
}
CARGO_RUN = ["cargo", "run", "--quiet", "--release", "-p", "nearfield-cuda", "--example"]

Row = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gpu-peers", type=Path, help="JSON: a peer's ms for each workload")
    parser.add_argument("--gpu-programs", type=Path, help="the examples' folder, if they are built")


def measure(
    example: str, arrays: dict[str, Array], args: argparse.Namespace, *ks: int
) -> list[Row]:
    """Run an example on a folder of raw arrays. Each line that it prints is a row."""
    built = args.gpu_programs
    command = [str(built.resolve() / example)] if built else [*CARGO_RUN, example]
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            array.astype("u4" if name == "faces" else "f8").tofile(Path(folder) / name)
        command += [folder, *map(str, ks)]
        done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return [json.loads(line) for line in done.stdout.splitlines()]


def rows(
    meshes: dict[str, Callable[[Source], Workload]],
    clouds: dict[str, Callable[[Source], Array]],
    source: Source,
    args: argparse.Namespace,
) -> Iterator[tuple[str, Row]]:
    for name, make_mesh in meshes.items():
        arrays = dict(zip(["vertices", "faces", "points"], make_mesh(source), strict=True))
        yield name, measure("time_mesh", arrays, args)[0]
    for name, make_cloud in clouds.items():
        for row in measure("time_cloud", {"points": make_cloud(source)}, args, *CLOUD_KS):
            yield f"{name} k={row['k']}", row


def describe(name: str, row: Row, args: argparse.Namespace) -> None:
    """For a mesh the times are of the query. For a cloud they include the build."""
    title = f"{name + ' gpu':18}"
    given = f"  with the queries passed {row['given_ms']:.3f} ms" if "given_ms" in row else ""
    bvh = f", of which the BVH {row['bvh_ms']:.2f} ms" if row.get("bvh_ms") else ""
    print(
        f"{title} {row['gpu']}: on the GPU {row['on_gpu_ms']:.3f} ms{given}"
        f"  host to host {row['host_to_host_ms']:.2f} ms  build {row['build_ms']:.2f} ms{bvh}"
        f"  {row['cpu_threads']} cores {row['cpu_ms']:.1f} ms"
        f"  answers unlike the CPU's {row['different']}"
    )
    if args.gpu_peers:
        peer, basis = json.loads(args.gpu_peers.read_text()).get(name), f"from {args.gpu_peers}"
    else:
        peer = H200_PEERS[name] if args.data and "H200" in row["gpu"] else None
        basis = "as recorded"
    if peer:
        print(f"{title} lead: {peer / row['on_gpu_ms']:.2f}x over {peer} ms, {basis}")
    else:
        print(f"{title} no lead: peers are recorded for an H200 and the real scans only")


def run(
    meshes: dict[str, Callable[[Source], Workload]],
    clouds: dict[str, Callable[[Source], Array]],
    source: Source,
    args: argparse.Namespace,
) -> dict[str, Row]:
    """Print and return the figures of each workload. Times are medians."""
    results = {}
    try:
        for name, row in rows(meshes, clouds, source, args):
            results[f"{name} gpu"] = row
            describe(name, row, args)
    except (RuntimeError, FileNotFoundError) as error:
        print(f"{'gpu':18} left out: {error}")
    return results
