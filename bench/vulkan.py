#!/usr/bin/env python3
"""Time the ray-tracing back end's methods on this machine's GPU, beside CUDA and the CPU.

Each cloud searches itself for 50 neighbours, within radii that hold about so many points in the
median. `plain` launches rays in the cloud's order through one radius, `scheduled` sorts them,
`partitioned` also gives them radii of their own, and `tuned` is what `--device vulkan` does: it
asks the cost model. Every answer is compared with the CPU's.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import command_line
import programs
import workloads
from sources import Array

METHODS = ["plain", "scheduled", "partitioned", "tuned", "cuda", "cpu"]
CARGO_RUN = ["cargo", "run", "--quiet", "--release", "-p", "nearfield", "--example", "time_vulkan"]

Row = dict[str, Any]


def measure(points: Array, args: argparse.Namespace) -> Iterator[Row]:
    """Run the `time_vulkan` example. Each line that it prints is a row."""
    with programs.raw_folder(points=points) as folder:
        command = [str(args.program.resolve())] if args.program else [*CARGO_RUN]
        command += [str(folder / "points"), ",".join(map(str, args.holds)), ",".join(args.methods)]
        with subprocess.Popen(command, cwd=programs.BENCH, stdout=subprocess.PIPE) as child:
            yield from map(json.loads, child.stdout or [])
    if child.returncode:
        sys.exit(child.returncode)


def cell(row: Row) -> str:
    if "error" in row:
        return "left out"
    return f"{row['build_ms']:,.0f} + {row['search_ms']:,.0f}"


def gain(rows: dict[str, Row]) -> str:
    """The plain method's time over the tuned one's."""
    if not all("build_ms" in rows.get(method, {}) for method in ("plain", "tuned")):
        return ""
    plain, tuned = (rows[name]["build_ms"] + rows[name]["search_ms"] for name in ("plain", "tuned"))
    return f"{plain / tuned:.1f}x"


def main() -> None:
    parser = command_line.parser(__doc__)
    clouds = ["bunny", "armadillo", "cosmos"]
    parser.add_argument("--only", nargs="+", choices=workloads.CLOUD, default=clouds)
    parser.add_argument("--holds", nargs="+", type=int, default=[50, 500, 5000])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--points", type=int, help="at most so many of each cloud")
    parser.add_argument("--program", type=Path, help="the example, if it is built")
    parser.add_argument("--json", type=Path, help="a file for all that was measured")
    args = parser.parse_args()
    source = command_line.source(args)

    print(f"Milliseconds of build + search, from host array to host array, on {source}.\n")
    print(f"| Cloud | The radius holds | {' | '.join(args.methods)} | plain / tuned |")
    print("|---" * (len(args.methods) + 3) + "|", flush=True)
    measured: list[Row] = []
    for name in args.only:
        points = workloads.CLOUD[name](source)[: args.points]
        for holds, case in groupby(measure(points, args), lambda row: int(row["holds"])):
            rows = {row["method"]: row | {"cloud": name} for row in case}
            cells = " | ".join(map(cell, rows.values()))
            print(f"| `{name}` | {holds:,} | {cells} | {gain(rows)} |", flush=True)
            measured += rows.values()
            if args.json:
                args.json.write_text(json.dumps(measured, indent=1))

    print()
    for error in sorted({row["error"] for row in measured if "error" in row}):
        print(f"Left out: {error}")
    if timed := [row for row in measured if "error" not in row]:
        longest = max(row["longest_ms"] for row in timed)
        different = sum(row["different"] for row in timed)
        print(
            f"{timed[0]['gpu']}, with {timed[0]['threads']} host threads. The longest launch took "
            f"{longest:,.0f} ms, and {different} entries differ from the CPU's."
        )
        sys.exit(1 if different else 0)


if __name__ == "__main__":
    main()
