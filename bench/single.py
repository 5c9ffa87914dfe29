#!/usr/bin/env python3
"""Time one query a call on a built index, from Rust, beside parry and kiddo.

One thread asks for a sample of each workload's queries, in random order, with default options. Our
distances to a mesh are signed, and parry's are not. kiddo's time is that of its fastest
configuration. A time is the mean over the queries, in the best of five turns. The error is a peer's
largest difference in magnitude from our distances. cargo builds the program in single/.
"""

import argparse
import json
import math
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import command_line
import numpy as np
import programs
import workloads
from searches import queries_for
from sources import Array, Source
from timing import Unavailable

KS = (1, 8)
NAMES = [*workloads.MESH, *workloads.CLOUD]

# A title, the arrays, and the program's arguments after their folder.
Case = tuple[str, dict[str, Array], list[str]]


def cases(name: str, source: Source, count: int) -> Iterator[Case]:
    def sample(queries: Array) -> Array:
        return np.random.default_rng(3).choice(queries, min(count, len(queries)), replace=False)

    if name in workloads.MESH:
        vertices, faces, points = workloads.MESH[name](source)
        yield name, {"vertices": vertices, "faces": faces, "queries": sample(points)}, []
        return
    points = workloads.CLOUD[name](source)
    for k in KS:
        arrays = {"points": points, "queries": sample(queries_for(points, k))}
        yield f"{name} k={k}", arrays, [str(k)]


def race(case: Case, args: argparse.Namespace) -> None:
    title, arrays, arguments = case
    program = args.program or programs.built("single")
    with programs.raw_folder(**arrays) as folder:
        if args.keep:
            shutil.copytree(folder, args.keep / title.replace(" k=", "-"), dirs_exist_ok=True)
        lines = programs.output_of([str(program), str(folder), *arguments]).splitlines()
    ours, *peers = map(json.loads, lines)
    fastest = min(peers, key=lambda peer: peer["query_ns"])
    # JSON has null for an answer that is missing or not finite.
    error = max(math.inf if peer["difference"] is None else peer["difference"] for peer in peers)
    print(
        f"{title:14} nearfield {ours['query_ns']:7,.0f} ns"
        f"  {fastest['name']:19} {fastest['query_ns']:7,.0f} ns"
        f"  lead {fastest['query_ns'] / ours['query_ns']:5.2f}x  error {error:.0e}",
        flush=True,
    )


def main() -> None:
    parser = command_line.parser(__doc__)
    usual = [name for name in NAMES if name != "cosmos"]
    parser.add_argument(
        "--only", nargs="+", choices=NAMES, default=usual, help="by default all but cosmos"
    )
    parser.add_argument(
        "--points", type=command_line.positive, default=50_000, help="the size of the sample"
    )
    parser.add_argument("--program", type=os.path.abspath, help="time-single, if it is built")
    parser.add_argument("--keep", type=Path, help="also write each case's arrays here, to profile")
    args = parser.parse_args()
    source = command_line.announced_source(args)
    try:
        for name in args.only:
            for case in cases(name, source, args.points):
                race(case, args)
    except Unavailable as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
