#!/usr/bin/env python3
"""Time Vulkan on this machine's GPU beside CUDA and the CPU, from host array to host array.

A mesh has its signed distances, with the index built. A cloud has its build and its search of
itself for k neighbours, within radii that hold about so many points in the median. `vulkan` is
what `--device vulkan` does, `integers` is that with none of the device's float64, and `rays` has
ray tracing find the leaves. Every answer is compared with the CPU's.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import command_line
import programs
import workloads
from sources import Array, Source

METHODS = ["vulkan", "integers", "rays", "cuda", "cpu"]
CLOUDS = ["bunny", "armadillo", "cosmos"]
CARGO_RUN = ["cargo", "run", "--quiet", "--release", "-p", "nearfield", "--example", "time_vulkan"]

Row = dict[str, Any]


def run_example(args: argparse.Namespace, lists: list[Any], **arrays: Array) -> Iterator[Row]:
    """Each line that the `time_vulkan` example prints is a row."""
    environment = os.environ | ({"NEARFIELD_PROFILE": "1"} if args.profile else {})
    with programs.raw_folder(**arrays) as folder:
        command = [str(args.program.resolve())] if args.program else [*CARGO_RUN]
        command += [str(folder), *(",".join(map(str, values)) for values in lists)]
        with subprocess.Popen(
            command, cwd=programs.BENCH, env=environment, stdout=subprocess.PIPE
        ) as child:
            yield from map(json.loads, child.stdout or [])
    if child.returncode:
        sys.exit(child.returncode)


def measure(name: str, source: Source, args: argparse.Namespace) -> Iterator[Row]:
    if name in workloads.CLOUD:
        points = workloads.CLOUD[name](source)[: args.points]
        return run_example(args, [args.methods, [args.k], args.holds], points=points)
    vertices, faces, points = workloads.MESH[name](source)
    methods = [method for method in args.methods if method != "rays"]
    return run_example(
        args, [methods], vertices=vertices, faces=faces, points=points[: args.points]
    )


def cell(row: Row | None) -> str:
    if row is None or "error" in row:
        return ""
    return f"{row['ms']:,.{2 if row['ms'] < 10 else 0}f}"


def own_share(row: Row | None) -> str:
    """The host's time that goes neither into copying nor into waiting."""
    if row is None or "error" in row:
        return ""
    return f"{1 - (row['copying_ms'] + row['waiting_ms']) / row['ms']:.0%}"


def print_profile(row: Row) -> None:
    shaders = sorted(row["on_gpu_ms"].items(), key=lambda shader: -shader[1])
    on_gpu = ", ".join(f"{name} {ms:.2f}" for name, ms in shaders if ms > row["ms"] / 200)
    print(
        f"{row['workload']} {row['holds']} {row['method']}: copying {row['copying_ms']:.2f}, "
        f"waiting {row['waiting_ms']:.2f}, longest submission {row['longest_ms']:.2f}, "
        f"{row['resumptions']} resumptions, {row['structures']} structures; {on_gpu}"
    )


def main() -> None:
    parser = command_line.parser(__doc__)
    names = [*workloads.MESH, *workloads.CLOUD]
    parser.add_argument("--only", nargs="+", choices=names, default=[*workloads.MESH, *CLOUDS])
    parser.add_argument("--k", type=command_line.positive, default=50)
    parser.add_argument("--holds", nargs="+", type=int, default=[50, 500, 5000])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--points", type=int, help="at most so many of each workload")
    parser.add_argument("--profile", action="store_true", help="also time each shader")
    parser.add_argument("--program", type=Path, help="the example, if it is built")
    args = parser.parse_args()
    source = command_line.source(args)

    print(f"Median milliseconds on {source}.\n")
    print(f"| Workload | The radius holds | {' | '.join(args.methods)} | Host's own share |")
    print("|---" * (len(args.methods) + 3) + "|", flush=True)
    measured: list[Row] = []
    for name in args.only:
        for holds, case in groupby(measure(name, source, args), lambda row: row["holds"]):
            rows = {row["method"]: row | {"workload": name} for row in case}
            cells = " | ".join(cell(rows.get(method)) for method in args.methods)
            print(f"| `{name}` | {holds} | {cells} | {own_share(rows.get('vulkan'))} |", flush=True)
            measured += rows.values()

    print()
    for error in sorted({row["error"] for row in measured if "error" in row}):
        print(f"Left out: {error}")
    on_vulkan = [row for row in measured if "gpu" in row]
    for row in on_vulkan if args.profile else []:
        print_profile(row)
    if not on_vulkan:
        sys.exit("Vulkan was not timed.")
    native = ", ".join(max((row["native"] for row in on_vulkan), key=len)) or "none"
    different = sum(row.get("different", 0) for row in measured)
    print(
        f"{on_vulkan[0]['gpu']}, with {on_vulkan[0]['threads']} host threads. Its own float64 "
        f"operations: {native}. {different} values differ from the CPU's."
    )
    sys.exit(1 if different else 0)


if __name__ == "__main__":
    main()
