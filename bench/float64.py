#!/usr/bin/env python3
"""Count the float64 instructions that a query takes on a CUDA GPU, with Nsight Compute.

Most GPUs run float64 at 1/64 of float32's speed. A warp's instruction takes as long however few
of its lanes work, so each counts as 32. The counts cover every kernel of one call on a built
index, with sorting and the default sign.
"""

import argparse
import csv
import ctypes
import sys

import command_line
import nearfield as nf
import programs
import workloads
from sources import Source
from timing import Unavailable

METRICS = ("smsp__inst_executed_pipe_fp64.sum", "smsp__inst_executed.sum")
# Counts need no fixed clocks, so the GPU's are left alone.
NCU = ["ncu", "--csv", "--clock-control", "none", "--profile-from-start", "off"]
NCU += ["--metrics", ",".join(METRICS)]
LANES, K = 32, 8


def start_profiler() -> None:
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    if (
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        or driver.cuCtxSetCurrent(context)
        or driver.cuProfilerStart()
    ):
        sys.exit("the profiler did not start")


def profiled_call(name: str, source: Source) -> int:
    """Returns the number of queries."""
    if name in workloads.MESH:
        vertices, faces, points = workloads.MESH[name](source)
        mesh = nf.MeshIndex(vertices, faces, device="cuda")
        for _ in range(2):  # the second call prepares the last of the signs
            mesh.distance(points[:1])
        start_profiler()
        return len(mesh.distance(points))
    points = workloads.CLOUD[name](source)
    cloud = nf.CloudIndex(points, device="cuda")
    start_profiler()
    return len(cloud.nearest(points, K).index)


def count(name: str, args: argparse.Namespace) -> None:
    data = ["--data", str(args.data.resolve())] if args.data else []
    lines = programs.output_of([*NCU, sys.executable, __file__, "--call", name, *data]).splitlines()
    (queries,) = (int(line) for line in lines if line.isdigit())
    totals = dict.fromkeys(METRICS, 0)
    for row in csv.DictReader(line for line in lines if line.startswith('"')):
        totals[row["Metric Name"]] += int(row["Metric Value"].replace(",", ""))
    wide, every = (LANES * total / queries for total in totals.values())
    print(f"{name:10} {wide:8,.0f} float64 of {every:8,.0f} instructions a query", flush=True)


def main() -> None:
    names = [*workloads.MESH, *workloads.CLOUD]
    parser = command_line.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--call", choices=names, help=argparse.SUPPRESS)
    args = parser.parse_args()
    source = command_line.announced_source(args)
    if args.call:
        return print(profiled_call(args.call, source))
    try:
        for name in args.only:
            count(name, args)
    except Unavailable as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
