#!/usr/bin/env python3
"""Time nearfield beside its peers on the workloads, in one run, and print each lead.

Every contender gets the same arrays and all cores. A figure is the best of a few runs. The error
is the largest difference in magnitude from the first contender, over the rows that both answer;
for clouds over a sample of the rows, and for a radius between their counts. A contender that
cannot run is named and left out. Peers come from requirements.txt, and kiddo is built by cargo.
"""

import argparse
import json
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cloud_contenders
import command_line
import contenders
import hard
import hard_clouds
import kiddo_peer
import numpy as np
import searches
import workloads
from sources import Array, Source
from timing import Timing, Unavailable, best

Rows = dict[str, dict[str, float]]
Entrants = dict[str, Callable[..., Timing]]
Race = tuple[str, Entrants, tuple[Any, ...]]


def measure(contender: contenders.Contender, *inputs: Any) -> Timing:
    build, query = contender(*inputs)
    build_s, index = best(build)
    query_s, found = best(partial(query, index))
    query_s -= build_s if contender.__name__ in contenders.REBUILDS else 0
    found = np.asarray(found() if callable(found) else found, float)
    return Timing(build_s, query_s, found, getattr(index, "memory_bytes", None))


def timed(table: dict[str, contenders.Contender]) -> Entrants:
    return {name: partial(measure, contender) for name, contender in table.items()}


def race(title: str, entrants: Entrants, inputs: tuple[Any, ...], unit: str) -> Rows:
    """Time each contender on one workload; print and return {name: figures}.

    The index's size is given for each `unit`: a face of a mesh, or a point of a cloud.
    """
    rows = {}
    reference = None
    width = max([10, *map(len, entrants)])
    for name, entrant in entrants.items():
        try:
            timing = entrant(*inputs)
        except (ImportError, Unavailable) as error:
            print(f"{title:18} {name:{width}} left out: {error}")
            continue
        found = np.abs(timing.found).ravel()
        reference = found if reference is None else reference
        both = np.isfinite(found) & np.isfinite(reference)
        largest = float(np.max(np.abs(found[both] - reference[both]), initial=0))
        rows[name] = {"build_s": timing.build_s, "query_s": timing.query_s, "error": largest}
        units = len(inputs[1 if unit == "face" else 0])
        size = f"  {timing.memory_bytes / units:.0f} B/{unit}" if timing.memory_bytes else ""
        print(
            f"{title:18} {name:{width}} build {timing.build_s * 1e3:8.1f} ms"
            f"  query {timing.query_s * 1e3:9.1f} ms  error {largest:.0e}{size}",
            flush=True,
        )
    if has_lead(rows):
        print(f"{title:18} lead: query {lead(rows, 'query_s'):.2f}x", end="")
        print(f", build + query {lead(rows, 'build_s', 'query_s'):.2f}x")
    return rows


def has_lead(rows: Rows) -> bool:
    return "nearfield" in rows and len(rows) > 1


def lead(rows: Rows, *parts: str) -> float:
    """The fastest peer's time over nearfield's."""
    cost = {name: sum(row[part] for part in parts) for name, row in rows.items()}
    ours = cost.pop("nearfield")
    return min(cost.values()) / ours


def ray_races(name: str, v: Array, f: Array, p: Array) -> Iterator[Race]:
    yield f"{name} winding", timed(contenders.WINDING), (v, f, p)
    yield f"{name} contains", timed(contenders.CONTAINS), (v, f, p)
    directions = np.random.default_rng(1).normal(size=p.shape)
    yield f"{name} rays", timed(contenders.RAYCAST), (v, f, workloads.rays(p, directions))
    yield f"{name} camera", timed(contenders.RAYCAST), (v, f, workloads.camera_rays(v))


def cloud_races(name: str, points: Array, args: argparse.Namespace) -> Iterator[Race]:
    if args.points and args.points < len(points):
        points = points[np.arange(args.points) * len(points) // args.points]
    for k in args.k:
        if k:
            entrants = timed(cloud_contenders.NEAREST) | kiddo_peer.entrants("k", args)
            yield f"{name} k={k}", entrants, (points, searches.queries_for(points, k), k)
        else:
            title = f"{name} radius"
            radius, mean = searches.radius_for(points)
            print(f"{title:18} {radius:.4g} holds a mean of {mean:.1f} points")
            entrants = timed(cloud_contenders.WITHIN) | kiddo_peer.entrants("radius", args)
            yield title, entrants, (points, points, radius)


def chosen(table: dict[str, Any], names: str | None) -> dict[str, Any]:
    """The entries whose first word is among the names, and nearfield."""
    if not names:
        return table
    keep = [*names.split(","), "nearfield"]
    return {name: value for name, value in table.items() if name.split()[0] in keep}


def races(kind: str, source: Source, args: argparse.Namespace) -> Iterator[Race]:
    if kind == "cloud":
        for name, make in chosen(workloads.CLOUD, args.only).items():
            yield from cloud_races(name, make(source), args)
        return
    for name, make in chosen(workloads.MESH, args.only).items():
        if kind == "mesh":
            yield name, timed(contenders.MESH), make(source)
        else:
            yield from ray_races(name, *make(source))


def summarise(kind: str, done: dict[str, Rows]) -> None:
    """A mesh is indexed once for many queries; a cloud is often indexed for one."""
    contested = [rows for rows in done.values() if has_lead(rows)]
    if kind == "mesh" and contested:
        mean = statistics.geometric_mean(lead(rows, "query_s") for rows in contested)
        print(f"geometric mean of the query leads: {mean:.2f}x")
    if kind == "cloud" and contested:
        leads = [lead(rows, "build_s", "query_s") for rows in contested]
        mean = statistics.geometric_mean(leads)
        print(f"build + query leads: geometric mean {mean:.2f}x, least {min(leads):.2f}x")


def main() -> None:
    parser = command_line.parser(__doc__)
    parser.add_argument(
        "kind",
        nargs="?",
        choices=["mesh", "rays", "cloud", "hard"],
        help="by default all but hard, which times nearfield alone on hard clouds and larger ones",
    )
    parser.add_argument("--only", help="workload names, with commas")
    parser.add_argument("--peers", help="peer names, with commas")
    parser.add_argument(
        "--k",
        type=searches.parse,
        default="1,8,50,radius",
        help="the neighbours to find, with commas; radius finds about 30",
    )
    parser.add_argument("--points", type=int, help="the size of the clouds, for a quick trial")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    kiddo_peer.add_arguments(parser)
    hard.add_arguments(parser)
    args = parser.parse_args()
    if args.points is not None and args.points < 100:
        parser.error("--points must be 100 or more")

    source = command_line.source(args)
    if args.kind != "hard":
        print(f"data: {source}")
    results: dict[str, Any] = {}
    for kind in [args.kind] if args.kind else ["mesh", "rays", "cloud"]:
        if kind == "hard":
            results |= hard.run(chosen(hard_clouds.VARIANTS, args.only), args)
            continue
        unit = "point" if kind == "cloud" else "face"
        done = {
            title: race(title, chosen(entrants, args.peers), inputs, unit)
            for title, entrants, inputs in races(kind, source, args)
        }
        summarise(kind, done)
        results |= done
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
