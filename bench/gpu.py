"""The GPU part of compare.py: runs the `time_mesh` example on each workload."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sources import Source
from workloads import Workload

# Query ms of the faster of cuBQL and Warp 1.4.2 on an H200, with the real scans on the card.
H200_PEERS = {
    "scan": 0.35,
    "lab": 0.17,
    "dense": 0.95,
    "volume": 30.3,
    "cad": 3.51,
    "terrain": 0.46,
}
CARGO_RUN = [
    "cargo",
    "run",
    "--quiet",
    "--release",
    "-p",
    "nearfield-cuda",
    "--example",
    "time_mesh",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gpu-peers", type=Path, help="JSON: a peer's ms for each workload")
    parser.add_argument("--gpu-program", type=Path, help="the time_mesh example, if it is built")


def measure(workload: Workload, program: Path | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        parts = {"vertices": "f8", "faces": "u4", "points": "f8"}
        for (name, kind), array in zip(parts.items(), workload, strict=True):
            array.astype(kind).tofile(Path(folder) / name)
        command = [str(program.resolve())] if program else CARGO_RUN
        done = subprocess.run(
            [*command, folder], cwd=Path(__file__).parent, capture_output=True, text=True
        )
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return dict(json.loads(done.stdout))


def run(
    makers: dict[str, Callable[[Source], Workload]], source: Source, args: argparse.Namespace
) -> dict[str, Any]:
    """Print and return the figures of each workload. Times are medians."""
    results = {}
    for name, make in makers.items():
        title = f"{name} gpu"
        try:
            row = results[title] = measure(make(source), args.gpu_program)
        except (RuntimeError, FileNotFoundError) as error:
            print(f"{title:18} left out: {error}")
            break
        print(
            f"{title:18} {row['card']}: on the card {row['on_card_ms']:.3f} ms"
            f"  host to host {row['host_to_host_ms']:.2f} ms  build {row['build_ms']:.1f} ms"
            f"  {row['cpu_threads']} cores {row['cpu_ms']:.1f} ms"
            f"  rows unlike the CPU's {row['different']}"
        )
        if args.gpu_peers:
            peer, basis = json.loads(args.gpu_peers.read_text())[name], f"from {args.gpu_peers}"
        elif args.data and "H200" in row["card"]:
            peer, basis = H200_PEERS[name], "as recorded"
        else:
            print(f"{title:18} no lead: peers are recorded for an H200 and the real scans only")
            continue
        print(f"{title:18} lead: query {peer / row['on_card_ms']:.2f}x over {peer} ms, {basis}")
    return results
