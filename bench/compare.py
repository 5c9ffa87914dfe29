#!/usr/bin/env python3
"""Time nearfield beside its peers on the workloads, in one run, and print each lead.

Every contender gets the same arrays and all cores. A figure is the best of a few runs. The error
is the largest difference in magnitude from the first contender, over the rows that both answer.
A contender that is not installed is named and left out. Peers come from requirements.txt.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import contenders
import gpu
import numpy as np
import workloads
from sources import Array, Scans, Source, StandIns

Rows = dict[str, dict[str, float]]
Race = tuple[str, dict[str, contenders.Contender], tuple[Any, ...]]


def best(run: Callable[[], Any]) -> tuple[float, Any]:
    """The least time of up to five runs, stopping once two seconds are spent."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 2:
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def race(title: str, entrants: dict[str, contenders.Contender], inputs: tuple[Any, ...]) -> Rows:
    """Time each contender on one workload; print and return {name: figures}."""
    rows, reference = {}, None
    for name, contender in entrants.items():
        try:
            build, query = contender(*inputs)
        except ImportError as error:
            print(f"{title:18} {name:10} left out: {error}")
            continue
        build_s, index = best(build)
        query_s, found = best(partial(query, index))
        query_s -= build_s if contender.__name__ in contenders.REBUILDS else 0
        found = np.abs(np.asarray(found() if callable(found) else found, float)).ravel()
        reference = found if reference is None else reference
        both = np.isfinite(found) & np.isfinite(reference)
        largest = float(np.max(np.abs(found[both] - reference[both]), initial=0))
        rows[name] = {"build_s": build_s, "query_s": query_s, "error": largest}
        size = f"  {index.memory_bytes / len(inputs[1]):.0f} B/face" if name == "nearfield" else ""
        print(
            f"{title:18} {name:10} build {build_s * 1e3:8.1f} ms"
            f"  query {query_s * 1e3:9.1f} ms  error {largest:.0e}{size}",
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


def rays(origins: Array, directions: Array) -> Array:
    return np.hstack([origins, directions / np.linalg.norm(directions, axis=1, keepdims=True)])


def camera_rays(vertices: Array, side: int = 1000) -> Array:
    """The pixels of a camera that looks down on the mesh from aside."""
    centre, size = vertices.mean(axis=0), np.ptp(vertices, axis=0)
    eye = centre + np.array([0.3, 0.4, 1.5]) * size.max()
    x, y = np.meshgrid(*[np.linspace(-0.5, 0.5, side)] * 2)
    targets = centre + np.column_stack([x.ravel(), y.ravel(), np.zeros(side * side)]) * size
    return rays(np.broadcast_to(eye, targets.shape), targets - eye)


def ray_races(name: str, v: Array, f: Array, p: Array) -> Iterator[Race]:
    yield f"{name} winding", contenders.WINDING, (v, f, p)
    yield f"{name} contains", contenders.CONTAINS, (v, f, p)
    directions = np.random.default_rng(1).normal(size=p.shape)
    yield f"{name} rays", contenders.RAYCAST, (v, f, rays(p, directions))
    yield f"{name} camera", contenders.RAYCAST, (v, f, camera_rays(v))


def queries_for(points: Array, k: int) -> Array:
    """The points themselves; for k = 1 a second epoch, as in cloud-to-cloud distance."""
    if k > 1:
        return points
    sigma = 0.001 * np.linalg.norm(np.ptp(points, axis=0))
    return np.asarray(points + np.random.default_rng(1).normal(0, sigma, points.shape))


def chosen(table: dict[str, Any], names: str | None) -> dict[str, Any]:
    keep = [*names.split(","), "nearfield"] if names else table
    return {name: value for name, value in table.items() if name in keep}


def races(kind: str, source: Source, args: argparse.Namespace) -> Iterator[Race]:
    if kind == "cloud":
        for name, make in chosen(workloads.CLOUD, args.only).items():
            points = make(source)
            for k in map(int, args.k.split(",")):
                yield f"{name} k={k}", contenders.CLOUD, (points, queries_for(points, k), k)
        return
    for name, make in chosen(workloads.MESH, args.only).items():
        if kind == "mesh":
            yield name, contenders.MESH, make(source)
        else:
            yield from ray_races(name, *make(source))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "kind",
        nargs="?",
        choices=["mesh", "rays", "gpu", "cloud"],
        help="by default the first three; cloud times the peers' neighbour search alone",
    )
    parser.add_argument("--data", type=Path, help="the folder with the real scans")
    parser.add_argument("--only", help="workload names, with commas")
    parser.add_argument("--peers", help="peer names, with commas")
    parser.add_argument("--k", default="1,8,50", help="the neighbours to find")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    gpu.add_arguments(parser)
    args = parser.parse_args()

    source: Source = Scans(args.data) if args.data else StandIns()
    print(f"data: {source}")
    results: dict[str, Any] = {}
    for kind in [args.kind] if args.kind else ["mesh", "rays", "gpu"]:
        if kind == "gpu":
            results |= gpu.run(chosen(workloads.MESH, args.only), source, args)
            continue
        done = {
            title: race(title, chosen(entrants, args.peers), inputs)
            for title, entrants, inputs in races(kind, source, args)
        }
        leads = [lead(rows, "query_s") for rows in done.values() if has_lead(rows)]
        if kind == "mesh" and leads:
            print(f"geometric mean of the query leads: {statistics.geometric_mean(leads):.2f}x")
        results |= done
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
